//! Tests the causes and the layouts that `explain` gives. `patches.rs` tests the edits that `fix` makes of them.

use serde_json::{Value, json};

use crate::harness::*;

/// Returns the first fix for each array of a launch, which is the one that is recommended.
fn best_fixes(launch: &Value) -> Vec<&Value> {
    list(&launch["fixes"]).chunk_by(|a, b| a["array"] == b["array"]).map(|fixes| &fixes[0]).collect()
}

#[test]
fn replay_verifies_what_does_not_depend_on_data() {
    for name in [
        "transpose",
        "reduce",
        "reduce.debug",
        "scan",
        "sgemm",
        "hgemm",
        "particles",
        "stencil",
        "runtime_pitch",
        "clean",
        "triton",
        "histogram",
    ] {
        for instruction in explain(&[&report(name)]).iter().flat_map(|launch| list(&launch["instructions"])) {
            let allowed: &[&str] = match string(&instruction["opcode"]).split('.').next().unwrap() {
                "HGMMA" => &["not-modelled"],
                "ATOMS" => &["data-dependent", "bounded"],
                _ => &["verified"],
            };
            let status = string(&instruction["replay"]["status"]);
            assert!(allowed.contains(&status), "{name}: expected one of {allowed:?} for {instruction}");
        }
    }
}

/// The conflicted samples: a report, its conflicted launch, words of its cause, and words of its best fix.
const CONFLICTED_SAMPLES: [(&str, Pick<'_>, &str, &str); 7] = [
    ("transpose", Pick::Only(NAIVE), "128 bytes (1 row of `tile`) apart", "`[32][33]`"),
    ("stencil", Pick::Only("stencil_tight"), "spans 2 rows of 16 lanes at a pitch of 80 bytes", "`[20][48]`"),
    ("sgemm", Pick::Only("sgemm_transposed"), "(4 rows of `a_tile`) apart", "`a_tile`"),
    ("hgemm", Pick::Only(HGEMM_UNPADDED), "Matrix rows are 128 bytes apart", "`i ^ (((i >> 6) & 7) << 3)`"),
    ("scan", Pick::Only("scan_unpadded"), "doubles from step to step", "`i + (i >> 5)`"),
    ("particles", Pick::Only("particles_aos"), "array of structs", "padding after each `Particle`"),
    ("runtime_pitch", PITCH_32, "with inferred arguments", "a pitch of 33 where argument 3 is 32"),
];

#[test]
fn conflicted_samples_get_their_cause_and_their_fix() {
    for (name, pick, cause, change) in CONFLICTED_SAMPLES {
        let launch = find_launch(&explain(&[&report(name)]), pick);
        assert_says(string(&launch["lines"][0]["cause"]), cause);
        assert_says(string(&launch["fixes"][0]["change"]), change);
    }
}

#[test]
fn the_best_fixes_remove_all_excess_of_the_samples() {
    for (name, pick, _, _) in CONFLICTED_SAMPLES {
        let launch = find_launch(&explain(&[&report(name)]), pick);
        let fixes = best_fixes(&launch);
        let covered: u64 = fixes.iter().map(|fix| fix["excess_before"].as_u64().unwrap()).sum();
        assert_eq!(covered, launch["excess"], "the excess that the fixes of {name} cover");
        for fix in fixes {
            assert_eq!(fix["excess_after"], 0, "{name}: {fix}");
            assert_eq!(fix["splits_vectors"], matches!(name, "scan" | "particles"), "{name}: {fix}");
        }
    }
}

#[test]
fn a_launch_without_excess_gets_no_fix() {
    for (name, _, _, _) in CONFLICTED_SAMPLES {
        for launch in explain(&[&report(name)]).iter().filter(|launch| launch["excess"] == 0) {
            assert_eq!(launch["fixes"], json!([]), "{}", launch["kernel"]);
        }
    }
}

#[test]
fn printed_fixes_left_the_predicted_excess_on_the_gpu() {
    // These are the changes that validation/fixes/applied_after.cu makes.
    let applied = [
        ("butterflies", "`i ^ (((i >> 4) & 1) * 15)`"),
        ("turn_cube", "`i + (i >> 8)`"),
        ("sweep_systems", "to `[24][128]`"),
        ("touching_bodies", "4 bytes of padding after each `Body`"),
        ("rotate_pixels", "`[128][130]`"),
        ("row_maxima", "a pitch of 49"),
    ];
    let (original, fixed) = (explain(&[&report("applied_before")]), explain(&[&report("applied_after")]));
    assert_eq!(original.len(), applied.len(), "the kernels of the report");
    for (kernel, change) in applied {
        let (before, after) = (find_launch(&original, kernel), find_launch(&fixed, kernel));
        let Some(fix) = list(&before["fixes"]).iter().find(|fix| string(&fix["change"]).contains(change)) else {
            panic!("no fix of {kernel} says {change:?}: {}", before["fixes"])
        };
        assert_eq!(fix["excess_after"], after["excess"], "{kernel}");
        let growth = after["shared_bytes"].as_u64().unwrap() - before["shared_bytes"].as_u64().unwrap();
        assert_eq!(fix["extra_bytes"], growth, "{kernel}");
    }
}

#[test]
fn a_wrong_argument_gives_no_cause_and_no_fix() {
    let launch = explain_kernel_with("runtime_pitch", PITCH_32, &["--arg", "3=33"]);
    assert_eq!(finding_codes(&launch), ["address-conflict", "unverified"]);
    assert_eq!(launch["fixes"], json!([]));
}

#[test]
fn the_right_argument_gives_a_fix_without_inference() {
    let launch = explain_kernel_with("runtime_pitch", PITCH_32, &["--arg", "3=32"]);
    assert_eq!(launch["inferred_arguments"], json!([]));
    assert_eq!(launch["fixes"][0]["pad_bytes"], 4);
}

#[test]
fn no_layout_is_offered_where_data_picks_the_bank() {
    assert_eq!(explain_kernel("histogram", HISTOGRAM_UNIFORM)["fixes"], json!([]));
}

#[test]
fn under_cp_async_a_swizzle_comes_before_a_padding() {
    let fixes = &explain_kernel("hgemm", HGEMM_UNPADDED)["fixes"];
    assert_eq!(fixes[0]["kind"], "swizzle");
    assert_eq!(fixes[0]["cute"], "Swizzle<3,3,3>");
    assert_eq!(fixes[1]["kind"], "pad");
    assert_eq!(fixes[1]["cute"], Value::Null);
}

#[test]
fn under_cp_async_a_padding_leaves_the_excess_that_was_measured() {
    let padding = &explain_kernel("hgemm", HGEMM_UNPADDED)["fixes"][1];
    // The padded kernel pads both tiles by this much.
    assert_eq!(padding["pad_bytes"], 16);
    assert_eq!(padding["excess_after"], triage_kernel("hgemm", HGEMM_PADDED)["excess"]);
}

/// On an H100 the padding gave wrong results, and this swizzle with `CU_TENSOR_MAP_SWIZZLE_128B` gave right ones.
#[test]
fn an_array_that_tma_stores_gets_only_a_swizzle_that_tma_has() {
    let launch = explain_kernel("hopper", "hopper_gemm");
    let fix = only(list(&launch["fixes"]));
    assert_eq!(fix["cute"], "Swizzle<3,3,3>");
    assert_says(&fix["cautions"], "128-byte mode");
}

/// Explains a kernel of `validation/replay/padded_tiles.cu`.
#[track_caller]
fn explain_padded_tile(kernel: &str, block: &str) -> Value {
    let (cubin, pattern) = (compiled_file("padded_tiles.cubin"), format!("^{kernel}$"));
    find_launch(&explain(&[&cubin, "-k", &pattern, "--block", block, "--source-root", "validation/replay"]), kernel)
}

#[test]
fn a_padding_that_no_other_betters_is_dropped_for_a_swizzle() {
    let fixes = &explain_padded_tile("flip", "16,16")["fixes"];
    assert_says(&fixes[0]["change"], "a pitch of 16 elements, and write `x ^ (y & 15)`");
    assert_eq!(fixes[0]["excess_after"], 0);
    assert_lacks(&fixes[0]["cautions"], "aligned");
    assert_says(&fixes[1]["change"], "`[16][18]`");
}

#[test]
fn a_column_that_data_may_pick_is_not_taken_for_a_padding() {
    assert_eq!(only(list(&explain_padded_tile("flip_and_pick", "16,16")["fixes"]))["kind"], "pad");
}

#[test]
fn a_patch_names_the_better_layout_that_it_cannot_write() {
    let flags = ["-k", "^flip$", "--block", "16,16", "--no-compile"];
    let plan = fix_plan(&compiled_file("padded_tiles.cubin"), "validation/replay", &flags);
    assert_says(&only(list(&plan["patches"]))["cautions"], "By hand you can do better: drop the 4 bytes of padding");
}

#[test]
fn an_array_that_wmma_reads_is_never_advised_a_swizzle() {
    for kernel in ["store_for_wmma", "copy_for_wmma"] {
        let launch = explain_padded_tile(kernel, "32");
        assert_eq!(launch["fixes"], json!([]), "{kernel}");
        assert_lacks(&launch["findings"], "swizzle");
    }
    assert_says(&explain_padded_tile("copy_for_wmma", "32")["findings"], "`cp.async.ca`");
}

#[test]
fn a_store_that_no_layout_helps_gets_advice_on_its_lanes() {
    let flags = ["-k", "store_for_wmma", "--block", "32", "--no-compile"];
    let plan = fix_plan(&compiled_file("padded_tiles.cubin"), "validation/replay", &flags);
    assert_eq!(only(list(&plan["unpatched"]))["advice"], "change which lane takes which element.");
}

#[test]
fn pages_with_their_source_place_an_array_whose_first_bytes_are_untouched() {
    let pages = ["sample-reports/stencil.raw.csv", "sample-reports/stencil.source.csv"];
    let launch =
        find_launch(&explain(&[&pages[..], &["--source-root", "sample-reports/kernels"]].concat()), "stencil_tight");
    assert_says(&launch["fixes"][0]["change"], "`[20][48]`");
    // `stencil_padded` has that layout, and was measured without excess.
    assert_eq!(launch["fixes"][0]["excess_after"], 0);
}
