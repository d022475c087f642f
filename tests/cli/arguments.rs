//! Tests the search for kernel arguments, which no report holds, and the `--arg` flag that supplies them. The true
//! values are those that the programs in `validation/` pass.

use serde_json::{Value, json};

use crate::harness::*;

/// Returns a launch's inferred arguments as they would be typed after `--arg`, such as `2=9`, `+16=4` or `c+0=32`.
fn inferred_arguments(launch: &Value) -> Vec<String> {
    let mut arguments = Vec::new();
    for argument in list(&launch["inferred_arguments"]) {
        let (name, value) = (&argument["name"], &argument["value"]);
        arguments.push(match (&name["position"], &name["offset"]) {
            (Value::Number(position), _) => format!("{position}={value}"),
            (_, Value::Number(offset)) => format!("+{offset}={value}"),
            _ => format!("c+{}={value}", name["constant"]),
        });
    }
    arguments
}

#[test]
fn execution_counts_tell_what_wavefronts_cannot() {
    let groups_of_four = Pick::Repeat { kernel: "group_prefix", index: 1, count: 2 };
    for (pick, argument) in
        [(Pick::Only("box_sum"), "2=9"), (groups_of_four, "2=4"), (Pick::Only("constant_pitch"), "c+0=32")]
    {
        let launch = explain_kernel("traps", pick);
        assert_eq!(inferred_arguments(&launch), [argument], "{pick:?}");
        assert_eq!(replay_statuses(&launch), ["verified"], "{pick:?}");
    }
}

#[test]
fn a_group_of_one_gets_no_other_value() {
    let launch = explain_kernel("traps", Pick::Repeat { kernel: "group_prefix", index: 0, count: 2 });
    for argument in inferred_arguments(&launch) {
        assert!(argument.ends_with("=1"), "inferred {argument}");
    }
}

#[test]
fn alternatives_are_named_and_none_is_inferred() {
    let launch = explain_kernel("traps", "any_step");
    assert_eq!(launch["inferred_arguments"], json!([]));
    assert_eq!(launch["needed_arguments"], json!([{"name": {"position": 2}, "candidates": [2, 6, 10, 14]}]));
    assert_says(&launch["findings"], "`--arg 2=VALUE`");
    assert_lacks(&launch["lines"][0]["cause"], "apart");
}

#[test]
fn a_given_alternative_gives_the_stride() {
    let launch = explain_kernel_with("traps", "any_step", &["--arg", "2=6"]);
    assert_says(&launch["lines"][0]["cause"], "24 bytes apart");
}

#[test]
fn each_kind_of_parameter_is_asked_for_by_its_own_name() {
    // The pitch comes after a pointer alone, before and after 4 KB of struct, after two smaller structs, beside a
    // `char`, as 64 bits, and from constant memory.
    for (kernel, name) in [
        ("plain", "1"),
        ("big", "1"),
        ("big2", "2"),
        ("mid", "2"),
        ("map", "2"),
        ("shrt", "2"),
        ("sz", "1"),
        ("cst", "c+0"),
    ] {
        assert_says(&explain_kernel("forms", kernel)["findings"], &format!("`--arg {name}=VALUE`"));
        let given = explain_kernel_with("forms", kernel, &["--arg", &format!("{name}=24")]);
        assert_eq!(replay_statuses(&given), ["verified"], "{kernel}");
    }
}

#[test]
fn a_swizzle_that_claims_to_hold_for_every_alternative_did_on_the_gpu() {
    assert_says(&explain_kernel("traps", "any_step")["fixes"][0]["index"], "i ^ ((i >> 5) & 1)");
    // The kernel ran with steps of 2, 6, 10 and 14, each time without the swizzle and then with it.
    let applied = triage(&[&report("applied_traps"), "--kernel", "any_step"]);
    assert_eq!(column(&applied, "excess"), [8192, 0].repeat(4));
}

#[test]
fn a_pitch_formula_that_claims_to_hold_for_other_values_did_on_the_gpu() {
    assert_says(&explain_kernel("traps", "box_sum")["fixes"][0]["change"], "`p + ((16 - p) & 31)`");
    // The first two of the three launches have widths of 9 and 4.
    for index in [0, 1] {
        let before = explain_kernel("applied_traps", Pick::Repeat { kernel: "box_sum<(bool)0>", index, count: 3 });
        let after = explain_kernel("applied_traps", Pick::Repeat { kernel: "box_sum<(bool)1>", index, count: 3 });
        assert_eq!(before["fixes"][0]["excess_after"], after["excess"], "launch {index} of box_sum");
    }
}

/// Tells whether a row of a table of true values (kernel, name, value, needed) is this inferred argument.
fn is_true_value(row: &[String], kernel: &str, argument: &str) -> bool {
    let (name, value) = argument.split_once('=').unwrap();
    // The table cannot know where the linker puts a constant.
    let is_same_name = row[1] == name || (row[1].starts_with('c') && name.starts_with('c'));
    row[0] == kernel && is_same_name && row[2] == value
}

#[test]
fn on_held_out_kernels_most_values_are_found_and_none_is_wrong() {
    let truth = &read_rows("validation/arguments/held-out/arguments_heldout.tsv")[1..];
    let mut found = 0;
    // Triage would not search for the arguments of launches that have no conflict.
    for launch in explain(&[&report("arguments_heldout")]) {
        let kernel = base_name(&launch);
        for argument in inferred_arguments(&launch) {
            let Some(row) = truth.iter().find(|row| is_true_value(row, kernel, &argument)) else {
                panic!("{kernel}: {argument} is wrong")
            };
            if row[3] == "yes" {
                found += 1;
            }
        }
    }
    let needed = truth.iter().filter(|row| row[3] == "yes").count();
    println!("found {found} of the {needed} values that addresses need");
    assert!(found * 10 >= needed * 7, "{found} of {needed} is under 70%");
}
