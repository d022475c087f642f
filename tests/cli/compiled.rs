//! What is predicted of compiled code. Expected counts are measured ones, or follow from `launches.cu` by hand.

use serde_json::{Value, json};

use crate::harness::*;

/// The excess of one request for a column.
const COLUMN: u64 = 31;

fn sides(size: &Value) -> String {
    list(size).iter().map(Value::to_string).collect::<Vec<_>>().join(",")
}

fn flags(arguments: &str) -> Vec<&str> {
    arguments.split_whitespace().flat_map(|argument| ["--arg", argument]).collect()
}

/// What the code alone gives for a measured launch's shape. ncu spells constants in names with a cast.
fn predicted(code: &str, measured: &Value, arguments: &str) -> Value {
    let name = measured["kernel"].as_str().unwrap().replace("(int)", "");
    let (block, grid, pattern) = (sides(&measured["block"]), sides(&measured["grid"]), name.split('<').next().unwrap());
    let all = triage(&[&[code, "-k", pattern, "--block", &block, "--grid", &grid], &flags(arguments)[..]].concat());
    all.iter().find(|launch| launch["kernel"] == name).unwrap_or(&all[0]).clone()
}

fn of_kernel(kernel: &str, more: &str) -> Value {
    let (code, pattern) = (code("launches.cubin"), format!("^{kernel}$"));
    explain(&[&[&*code, "-k", &pattern, "--block", "64"], &more.split_whitespace().collect::<Vec<_>>()[..]].concat())
        .remove(0)
}

#[test]
fn code_shape_and_arguments_give_the_measured_totals() {
    let scratch = Scratch::new();
    for row in &rows("tests/data/arguments.tsv")[1..] {
        let code = program(&scratch, &row[0]);
        for measured in triage(&[&report(&row[0]), "-k", &row[1]]) {
            let keys = ["wavefronts", "ideal", "excess", "requests", "registers", "shared_bytes"];
            let predicted = predicted(&code, &measured, &row[2]);
            let keys = if predicted["shared_bytes"].is_null() { &keys[..5] } else { &keys };
            assert_eq!(pick(&[predicted], keys), pick(std::slice::from_ref(&measured), keys), "{}", measured["kernel"]);
        }
    }
}

#[test]
#[ignore = "takes a minute in a debug build: cargo test --release -- --ignored"]
fn on_held_out_kernels_totals_are_within_two_percent_or_left_out() {
    let scratch = Scratch::new();
    let (code, passed) =
        (program(&scratch, "arguments_heldout"), rows("validation/arguments/held-out/arguments_heldout.tsv"));
    let (mut close, mut left_out) = (0, 0);
    for measured in triage(&[&report("arguments_heldout")]) {
        let kernel = measured["kernel"].as_str().unwrap().split('<').next().unwrap();
        let is_passed = |row: &&Vec<String>| row[0] == kernel && !row[1].starts_with('c');
        let arguments: String = passed.iter().filter(is_passed).map(|row| format!("{}={} ", row[1], row[2])).collect();
        let predicted = predicted(&code, &measured, &arguments);
        for key in ["wavefronts", "excess"] {
            let truth = measured[key].as_f64().unwrap();
            assert!(predicted[key].as_f64().is_none_or(|count| (count - truth).abs() <= 0.02 * truth), "{kernel}");
        }
        *if predicted["excess"].is_null() { &mut left_out } else { &mut close } += 1;
    }
    println!("{close} launches are within 2%, and {left_out} have no totals");
    assert!(close >= 30);
}

#[test]
fn a_prediction_says_that_it_is_one_in_every_format() {
    let scratch = Scratch::new();
    let (code, page, picture) = (program(&scratch, "transpose"), scratch.path("page.html"), scratch.path("lines.svg"));
    let with = |command: &[&str]| run(&[command, &[&code, "--block", "32,8"]].concat()).stdout;
    for command in [&["triage"][..], &["explain"], &["heatmap"], &["check"], &["check", "--format", "sarif"]] {
        let answer = with(command);
        assert!(answer.contains("predicted") && !answer.contains("measurement"), "{answer}");
    }
    for file in [page, picture] {
        with(&["heatmap", "-o", &file]);
        assert!(string(&file).contains("predicted"), "{file}");
    }
    let naive = &explain(&[&code, "--block", "32,8", "-k", "naive", "--source-root", "sample-reports/kernels"])[0];
    assert_eq!((&naive["basis"], statuses(naive)), (&json!("predicted"), vec!["predicted"]));
    assert!(["duration_ns", "time_saved", "hardware_conflicts"].iter().all(|key| naive[key].is_null()));
    assert_eq!(naive["lines"][0]["line"], 19);
    assert_says(&naive["fixes"][0]["change"], "`[32][33]`");
    assert_eq!(triage(&[TRANSPOSE])[0]["basis"], "measured");
}

#[test]
fn long_loops_are_counted_without_being_run() {
    for (kernel, rounds, requests) in
        [("rounds", 1_000_000_003, 1_000_000_003_u64), ("stages", 30_000_001, 10_000_001), ("seldom", 5000, 50)]
    {
        assert_eq!(of_kernel(kernel, &format!("--arg 1={rounds}"))["excess"], 2 * requests * COLUMN, "{kernel}");
    }
    let too_long = of_kernel("seldom", "--arg 1=1000000000");
    assert!(too_long["excess"].is_null() || too_long["excess"] == 2 * 10_000_000 * COLUMN);
}

#[test]
fn blocks_that_differ_each_count_for_their_kind() {
    // 31,250 whole warps, and one of 5 lanes.
    assert_eq!(of_kernel("strided", "--grid 1000 --arg 1=1000005")["excess"], 31_250 * COLUMN + 4);
    assert_eq!(of_kernel("later_blocks", "--grid 500,3")["excess"], 499 * 3 * 2 * COLUMN);
    assert_eq!(of_kernel("one_block", "--grid 100000")["excess"], 2 * COLUMN);
    assert_eq!(of_kernel("one_in_four", "--grid 101")["excess"], 26 * 2 * COLUMN);
    assert_eq!(of_kernel("one_in_four", "--grid 90,60")["excess"], 23 * 60 * 2 * COLUMN);
    let sampled = of_kernel("one_in_four", "--grid 1000000");
    assert!((sampled["excess"].as_f64().unwrap() / (250_000 * 2 * COLUMN) as f64 - 1.0).abs() < 0.05);
    assert_says(&sampled["findings"], "an estimate from a sample");
    let one_block = of_kernel("later_blocks", "");
    assert_eq!(one_block["verdict"], "undetermined");
    assert_says(&one_block["findings"], "`--grid`");
}

#[test]
fn an_unknown_bound_leaves_the_wavefronts_of_a_request_and_no_totals() {
    let rounds = of_kernel("rounds", "");
    assert_eq!(rounds["verdict"], "address-conflicts");
    for counts in [&rounds, &rounds["lines"][0], &rounds["instructions"][0]] {
        assert!(["requests", "wavefronts", "ideal", "excess"].iter().all(|key| counts[key].is_null()), "{counts}");
    }
    assert!(list(&rounds["instructions"]).iter().all(|each| each["replay"]["wavefronts_per_request"] == 32.0));
    assert_says(&rounds["findings"], "`--arg 1=VALUE`");
}

#[test]
fn both_ways_of_an_unknown_branch_are_looked_at() {
    let verdict = |more| of_kernel("either", more)["verdict"].clone();
    assert_eq!(
        ["", "--arg 1=0", "--arg 1=1"].map(verdict),
        ["address-conflicts", "conflict-free", "address-conflicts"]
    );
}

#[test]
fn what_an_unknown_may_hide_is_not_called_free_of_conflicts() {
    for (kernel, given, requests) in [("late", "--arg 1=600", 100), ("any_space", "--arg 1=1", 1)] {
        assert_eq!(of_kernel(kernel, "")["verdict"], "undetermined", "{kernel}");
        assert_eq!(of_kernel(kernel, given)["excess"], 2 * requests * COLUMN, "{kernel}");
    }
    let overflowing = of_kernel("rounds", "--grid 2000000000,65535,65535 --arg 1=2000000000");
    assert!(overflowing["verdict"] == "address-conflicts" && overflowing["excess"].is_null());
}

#[test]
fn a_float_argument_is_given_as_a_number() {
    assert_eq!(of_kernel("scaled", "--arg 1=1")["excess"], 2 * COLUMN);
    assert_eq!(of_kernel("scaled", "--arg 1=0.5")["excess"], 2 * 15);
}

#[test]
fn bounds_are_checked_in_every_block_and_at_both_ends_but_not_behind_an_unknown_guard() {
    let is_out =
        |kernel, more: &str| codes(&of_kernel(kernel, &format!("--shared 0 {more}"))).contains(&"out-of-bounds");
    assert!(!is_out("global_index", "") && is_out("global_index", "--grid 2") && is_out("halo", ""));
    assert!(!is_out("guarded", "") && !is_out("guarded", "--arg 1=16") && is_out("guarded", "--arg 1=17"));
}

#[test]
fn an_access_past_the_shared_memory_is_found_to_the_byte() {
    let check = |bytes| run(&["check", &code("launches.cubin"), "-k", "dynamic", "--block", "64", "--shared", bytes]);
    assert_eq!(check("4224").status, 0);
    let short = check("4223");
    assert!(
        short.status == 1 && short.stdout.contains("needs at least 4,224, 1 more. [out-of-bounds]"),
        "{}",
        short.stdout
    );
    let unknown = of_kernel("dynamic", "");
    assert!(unknown["shared_bytes"].is_null() && !codes(&unknown).contains(&"out-of-bounds"));
    assert_says(&unknown["findings"], "at least 4,224 bytes");
}

#[test]
fn the_gate_does_not_pass_what_only_data_can_tell() {
    let scratch = Scratch::new();
    let check = ["check", &program(&scratch, "histogram"), "--like", &report("histogram")];
    assert_eq!(run(&check).status, 3);
    assert_eq!(run(&[&check[..], &["--ignore", "data-dependent"]].concat()).status, 0);
    assert_eq!(run(&[&check[..], &["-k", "per_lane"]].concat()).status, 0);
}

#[test]
fn a_report_lends_its_shapes_arguments_and_loop_counts() {
    let scratch = Scratch::new();
    let keys = ["id", "kernel", "grid", "block", "excess", "shared_bytes", "occupancy"];
    for name in ["runtime_pitch", "sgemm", "fa.before", "limits"] {
        let like = triage(&[&program(&scratch, name), "--like", &report(name)]);
        assert_eq!(pick(&like, &keys), pick(&triage(&[&report(name)]), &keys), "{name}");
    }
}

#[test]
fn diff_names_split_loads_and_gives_the_counts_that_were_then_measured() {
    let scratch = Scratch::new();
    let (before, edited) = (report("sgemm.before"), program(&scratch, "sgemm.literal"));
    let (predicted, measured) = (json(&["diff", &before, &edited]), json(&["diff", &before, &report("sgemm.literal")]));
    let (predicted, measured) = (&predicted["kernels"][0], &measured["kernels"][0]);
    for key in ["wavefronts", "excess", "widths", "instructions", "local_accesses", "registers", "blocks_per_sm"] {
        assert!(predicted["after"][key] == measured["after"][key] && !measured["after"][key].is_null(), "{key}");
    }
    assert!(predicted["change"] == "regressed" && measured["change"] == "regressed");
    assert!(predicted["predicted_saving"]["high"].as_f64().unwrap() < 0.0 && predicted["time_saved"].is_null());
    assert!(text(&["diff", &before, &edited]).contains("128-bit loads were split into 32-bit ones"));
}

#[test]
fn diff_names_an_overrun() {
    let scratch = Scratch::new();
    let diff = ["diff", &report("fa.before"), &program(&scratch, "fa.literal")];
    // 192 rows of 144 bytes, without the last one's padding.
    let answer = text(&diff);
    assert!(answer.contains("Out of bounds at fa") && answer.contains("needs at least 27,632"), "{answer}");
    assert!(!text(&[&diff[..], &["--shared", "27648"]].concat()).contains("Out of bounds"));
}

#[test]
fn a_renamed_kernel_takes_after_its_pair_and_a_baseline_lends_its_shapes() {
    let scratch = Scratch::new();
    let code = program(&scratch, "transpose");
    let diff = json(&["diff", TRANSPOSE, &code, "--pair", "transpose_naive=transpose_padded"]);
    let paired = list(&diff["kernels"]).iter().find(|each| each["after"]["kernel"] == "transpose_padded").unwrap();
    assert_eq!((&paired["before"]["kernel"], &paired["change"]), (&json!("transpose_naive"), &json!("improved")));
    let saving = |key: &str| paired["predicted_saving"][key].as_f64().unwrap();
    assert!((saving("low")..saving("high")).contains(&(1.0 - 43.5 / 85.8)));
    assert_eq!(run(&["check", &code, "--baseline", TRANSPOSE]).status, 0);
    assert_eq!(run(&["check", &code, "--like", TRANSPOSE]).status, 1);
}

#[test]
fn a_carve_out_that_the_user_set_limits_the_blocks() {
    // ncu's own limits for the plain and the padded kernel, by default and with 25% and 50% of L1.
    for (id, blocks) in [(0, [14, 13]), (2, [4, 3]), (4, [8, 8])] {
        let launches = explain(&[&report("limits")]);
        let padding = list(&launches[id]["fixes"]).iter().find(|fix| fix["kind"] == "pad").unwrap();
        assert_eq!(padding["blocks_per_sm"], json!(blocks));
    }
}

#[test]
fn replay_follows_the_code_of_each_architecture() {
    // As measured on an H100, for one block.
    let measured = triage(&[&report("forms")]);
    let excess_of = |kernel: &Value| {
        measured.iter().find(|each| each["kernel"] == *kernel).unwrap()["excess"].as_u64().unwrap() / 64
    };
    for arch in ["75", "80", "86", "89", "90", "100", "120"] {
        let with = |name, more: &[&str]| triage(&[&[&*code(name), "--arch", arch, "--block", "256"], more].concat());
        let pitched = [("plain|big$|sz", "1=24"), ("big2|mid|shrt", "2=24"), ("cst", "c+0=24"), ("bdiv|wide", "0=0")];
        let mut launches = with("indexes.fatbin", &[]);
        launches.extend(
            pitched.iter().flat_map(|(kernels, pitch)| with("arguments.fatbin", &["-k", kernels, "--arg", pitch])),
        );
        assert_eq!(launches.len(), 14);
        for launch in launches {
            assert_eq!(launch["excess"], excess_of(&launch["kernel"]), "{} on sm_{arch}", launch["kernel"]);
        }
    }
}

#[test]
fn rare_opcodes_cost_no_address() {
    for (name, arch) in [
        ("tensor_cores", "90"),
        ("tensor_cores", "100"),
        ("rare_opcodes", "90"),
        ("rare_opcodes", "100"),
        ("rare_opcodes", "120"),
    ] {
        for launch in explain(&[&code(&format!("{name}.fatbin")), "--arch", arch, "--block", "128"]) {
            // Each stores a column, or reads the rows of a matrix from one.
            let worst = list(&launch["instructions"])
                .iter()
                .filter_map(|each| each["replay"]["wavefronts_per_request"].as_f64());
            let expected = if name == "tensor_cores" && launch["kernel"] == "ldsm8" { 16.0 } else { 32.0 };
            assert_eq!(worst.fold(0.0, f64::max), expected, "{} on sm_{arch}", launch["kernel"]);
            assert!(!statuses(&launch).contains(&"data-dependent"), "{launch}");
        }
    }
}

#[test]
fn a_vector_in_a_row_of_33_floats_is_misaligned_and_fails_the_gate() {
    for arch in ["sm_86", "sm_90", "sm_120"] {
        let check =
            |kernel| run(&["check", &code("misaligned.fatbin"), "--arch", arch, "--block", "32", "--kernel", kernel]);
        let odd = check("33");
        assert_eq!(odd.status, 1, "{arch}");
        assert!(odd.stdout.contains("16 bytes starts 4 bytes past a multiple of 16"), "{}", odd.stdout);
        assert_eq!(check("36").status, 0, "{arch}");
    }
}

#[test]
fn replay_knows_the_dynamic_shared_size() {
    for arch in ["sm_86", "sm_90", "sm_120"] {
        let flags = ["--arch", arch, "--block", "32", "--shared", "4096", "--kernel", "pitch_from_size"];
        let launch = explain(&[&[code("misaligned.fatbin").as_str()], &flags[..]].concat()).remove(0);
        assert_eq!(launch["wavefronts"], 32, "{arch}");
    }
}
