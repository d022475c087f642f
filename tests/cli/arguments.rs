//! Kernel arguments, which no report holds. The true values are those that the programs in `validation/arguments` pass.

use serde_json::{Value, json};

use crate::harness::*;

fn inferred(launch: &Value) -> Vec<(String, String)> {
    let as_typed = |argument: &Value| {
        let name = &argument["name"];
        let name = match (&name["position"], &name["offset"]) {
            (Value::Number(position), _) => position.to_string(),
            (_, Value::Number(offset)) => format!("+{offset}"),
            _ => format!("c+{}", name["constant"]),
        };
        (name, argument["value"].to_string())
    };
    list(&launch["inferred_arguments"]).iter().map(as_typed).collect()
}

#[test]
fn execution_counts_tell_what_wavefronts_cannot() {
    for (id, name, value) in [(0, "2", "9"), (2, "2", "4"), (8, "c+0", "32")] {
        let launch = launch("traps", id);
        assert_eq!(inferred(&launch), [(name.to_owned(), value.to_owned())], "{}", launch["kernel"]);
        assert_eq!(statuses(&launch), ["verified"]);
    }
    let group_of_one = inferred(&launch("traps", 1));
    assert!(group_of_one.iter().all(|(_, value)| value == "1"), "{group_of_one:?}");
}

#[test]
fn rivals_are_named_and_none_is_inferred() {
    let any_step = launch("traps", 3);
    assert_eq!(inferred(&any_step), []);
    assert_eq!(any_step["needed_arguments"], json!([{"name": {"position": 2}, "candidates": [2, 6, 10, 14]}]));
    assert_says(&any_step["findings"], "`--arg 2=VALUE`");
    assert!(!any_step["lines"][0]["cause"].to_string().contains("apart"));

    let given = explain(&[&report("traps"), "--launch", "3", "--arg", "2=6"]);
    assert_says(&given[0]["lines"][0]["cause"], "24 bytes apart");
}

#[test]
fn each_kind_of_parameter_is_asked_for_by_its_own_name() {
    // After nothing, before and after 4 KB of struct, after smaller structs, beside a `char`, and 64 bits wide.
    for (id, flag) in ["1", "1", "2", "2", "2", "2", "1", "c+0"].into_iter().enumerate() {
        assert_says(&launch("forms", id)["findings"], &format!("`--arg {flag}=VALUE`"));
        let given = explain(&[&report("forms"), "--launch", &id.to_string(), "--arg", &format!("{flag}=24")]);
        assert_eq!(statuses(&given[0]), ["verified"], "{}", given[0]["kernel"]);
    }
}

#[test]
fn fixes_that_claim_to_hold_for_other_values_did_on_the_gpu() {
    // Launches come in pairs, before and after.
    let applied = triage(&[&report("applied_traps"), "--kernel", "any_step"]);
    assert_says(&launch("traps", 3)["fixes"][0]["index"], "i ^ ((i >> 5) & 1)");
    assert_eq!(pick(&applied, &["excess"]), [[[8192], [0]]; 4].concat());

    assert_says(&launch("traps", 0)["fixes"][0]["change"], "`p + ((16 - p) & 31)`");
    for id in [0, 2] {
        let (before, after) = (launch("applied_traps", id), launch("applied_traps", id + 1));
        assert_eq!(before["fixes"][0]["excess_after"], after["excess"]);
    }
}

#[test]
#[ignore = "takes a minute in a debug build: cargo test --release -- --ignored"]
fn on_held_out_kernels_most_values_are_found_and_none_is_wrong() {
    let truth = &rows("validation/arguments/held-out/arguments_heldout.tsv")[1..];
    // The table cannot know where the linker puts a constant.
    let is_same = |row: &Vec<String>, kernel: &str, (name, value): &(String, String)| {
        row[0] == kernel && row[2] == *value && (row[1] == *name || row[1].starts_with('c') && name.starts_with('c'))
    };
    let mut found = 0;
    for launch in triage(&[&report("arguments_heldout")]) {
        let kernel = launch["kernel"].as_str().unwrap().split('<').next().unwrap();
        for argument in inferred(&launch) {
            let row = truth.iter().find(|row| is_same(row, kernel, &argument));
            found += usize::from(row.unwrap_or_else(|| panic!("{kernel}: {argument:?} is wrong"))[3] == "yes");
        }
    }
    let needed = truth.iter().filter(|row| row[3] == "yes").count();
    println!("found {found} of the {needed} values that addresses need");
    assert!(found * 10 >= needed * 7);
}
