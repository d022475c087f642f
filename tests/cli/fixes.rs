use serde_json::{Value, json};

use crate::harness::*;

fn best_fixes(launch: &Value) -> Vec<&Value> {
    list(&launch["fixes"]).chunk_by(|a, b| a["array"] == b["array"]).map(|alternatives| &alternatives[0]).collect()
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
            let allowed: &[&str] = match instruction["opcode"].as_str().unwrap().split('.').next().unwrap() {
                "HGMMA" => &["not-modelled"],

                "ATOMS" => &["data-dependent", "bounded"],
                _ => &["verified"],
            };
            assert!(allowed.contains(&instruction["replay"]["status"].as_str().unwrap()), "{name}: {instruction}");
        }
    }
}

#[test]
fn conflicted_samples_get_their_cause_and_a_whole_fix() {
    for (name, cause, fix) in [
        ("transpose", "128 bytes (1 row of `tile`) apart", "`[32][33]`"),
        ("stencil", "spans 2 rows of 16 lanes at a pitch of 80 bytes", "`[20][48]`"),
        ("sgemm", "(4 rows of `a_tile`) apart", "`a_tile`"),
        ("hgemm", "Matrix rows are 128 bytes apart", "`i ^ (((i >> 6) & 7) << 3)`"),
        ("scan", "doubles from step to step", "`i + (i >> 5)`"),
        ("particles", "array of structs", "padding after each `Particle`"),
        ("runtime_pitch", "with inferred arguments", "a pitch of 33 where argument 3 is 32"),
    ] {
        let launches = explain(&[&report(name)]);
        let best = best_fixes(&launches[0]);
        assert!(launches[0]["lines"][0]["cause"].as_str().unwrap().contains(cause), "{}", launches[0]["lines"][0]);
        assert!(best[0]["change"].as_str().unwrap().contains(fix), "{}", best[0]);
        assert_eq!(
            best.iter().map(|fix| fix["excess_before"].as_u64().unwrap()).sum::<u64>(),
            launches[0]["excess"],
            "{name}"
        );
        assert!(
            best.iter()
                .all(|fix| fix["excess_after"] == 0 && fix["splits_vectors"] == matches!(name, "scan" | "particles")),
            "{name}"
        );
        assert!(launches.iter().all(|launch| launch["excess"] != 0 || launch["fixes"] == json!([])), "{name}");
    }
}

#[test]
fn printed_fixes_left_the_predicted_excess_on_the_gpu() {
    let (before, after) = (explain(&[&report("applied_before")]), explain(&[&report("applied_after")]));
    // What validation/fixes/applied_after.cu does to each kernel.
    let applied = [
        "`i ^ (((i >> 4) & 1) * 15)`",
        "`i + (i >> 8)`",
        "to `[24][128]`",
        "4 bytes of padding after each `Body`",
        "`[128][130]`",
        "a pitch of 49",
    ];
    assert_eq!(before.len(), applied.len());
    for ((before, after), change) in before.iter().zip(&after).zip(applied) {
        let fix =
            list(&before["fixes"]).iter().find(|fix| fix["change"].as_str().unwrap().contains(change)).expect(change);
        assert_eq!(fix["excess_after"], after["excess"], "{change}");
        assert_eq!(
            fix["extra_bytes"],
            after["shared_bytes"].as_u64().unwrap() - before["shared_bytes"].as_u64().unwrap(),
            "{change}"
        );
    }
}

#[test]
fn a_wrong_argument_gives_no_cause_and_no_fix() {
    let launch = &explain(&[&report("runtime_pitch"), "--launch", "0", "--arg", "3=33"])[0];
    assert_eq!((codes(launch), &launch["fixes"]), (vec!["address-conflict", "unverified"], &json!([])));
    let launch = &explain(&[&report("runtime_pitch"), "--launch", "0", "--arg", "3=32"])[0];
    assert_eq!((&launch["inferred_arguments"], &launch["fixes"][0]["pad_bytes"]), (&json!([]), &json!(4)));
}

#[test]
fn no_layout_is_offered_for_data_and_a_swizzle_comes_first_under_cp_async() {
    assert_eq!(explain(&[&report("histogram"), "--launch", "0"])[0]["fixes"], json!([]));
    let fixes = &explain(&[&report("hgemm"), "--launch", "0"])[0]["fixes"];
    assert_eq!(
        pick(&list(fixes)[..2], &["kind", "cute"]),
        [[json!("swizzle"), json!("Swizzle<3,3,3>")], [json!("pad"), Value::Null]]
    );
    // The twin pads both tiles so, and its copies were measured to have this excess.
    let padded = &triage(&[&report("hgemm")])[1];
    assert_eq!(fixes[1]["pad_bytes"], 16);
    assert_eq!(padded["excess"], fixes[1]["excess_after"]);
}

/// On an H100 the padding gave wrong results, and this swizzle with `CU_TENSOR_MAP_SWIZZLE_128B` right ones.
#[test]
fn an_array_that_tma_stores_gets_only_a_swizzle_that_tma_has() {
    let fixes = &explain(&[&report("hopper")])[0]["fixes"];
    assert_eq!(pick(list(fixes), &["cute"]), [[json!("Swizzle<3,3,3>")]]);
    assert!(fixes[0]["cautions"].to_string().contains("128-byte mode"), "{fixes}");
}
