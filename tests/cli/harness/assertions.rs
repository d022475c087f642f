//! Assertions on text and JSON whose failures show what was found.

use std::fmt::Display;

use serde_json::Value;

use super::launches::{column, finding_codes, list, number};

/// The keys of a launch that every complete input for the same run must agree on.
pub const TOTALS: &[&str] =
    &["verdict", "wavefronts", "ideal", "excess", "hardware_conflicts", "grid", "block", "duration_ns"];

/// Asserts that a text, or a JSON value as it prints, contains `words`.
#[track_caller]
pub fn assert_says(text: &(impl Display + ?Sized), words: &str) {
    assert!(text.to_string().contains(words), "{words:?} is not in:\n{text}");
}

/// Asserts that a text, or a JSON value as it prints, does not contain `words`.
#[track_caller]
pub fn assert_lacks(text: &(impl Display + ?Sized), words: &str) {
    assert!(!text.to_string().contains(words), "{words:?} is in:\n{text}");
}

/// Asserts that a text starts with `words`.
#[track_caller]
pub fn assert_starts_with(text: &str, words: &str) {
    assert!(text.starts_with(words), "{words:?} is not at the start of:\n{text}");
}

/// Asserts that a launch has the finding with this code.
#[track_caller]
pub fn assert_finding(launch: &Value, code: &str) {
    let codes = finding_codes(launch);
    assert!(codes.contains(&code), "{} lacks `{code}`; it has {codes:?}", launch["kernel"]);
}

/// Asserts that a launch does not have the finding with this code.
#[track_caller]
pub fn assert_no_finding(launch: &Value, code: &str) {
    let codes = finding_codes(launch);
    assert!(!codes.contains(&code), "{} should not have `{code}`; it has {codes:?}", launch["kernel"]);
}

/// Asserts that two lists have equally many objects, which agree on each of `keys`. `case` names the comparison.
#[track_caller]
pub fn assert_same(found: &[Value], expected: &[Value], keys: &[&str], case: &str) {
    for key in keys {
        assert_eq!(column(found, key), column(expected, key), "`{key}` of {case}");
    }
}

/// Asserts that two lists of launches have the same instructions, which agree on each of `keys`.
#[track_caller]
pub fn assert_same_instructions(found: &[Value], expected: &[Value], keys: &[&str], case: &str) {
    assert_eq!(found.len(), expected.len(), "the launches of {case}");
    for (found, expected) in found.iter().zip(expected) {
        let case = format!("the instructions of {} in {case}", expected["kernel"]);
        assert_same(&instructions_by_function(found), &instructions_by_function(expected), keys, &case);
    }
}

/// Sorts a launch's instructions by function, since a page by lines lists a range's kernels in an order of its own.
fn instructions_by_function(launch: &Value) -> Vec<Value> {
    let mut instructions = list(&launch["instructions"]).to_vec();
    instructions.sort_by_key(|instruction| instruction["function"].to_string());
    instructions
}

/// Tells whether `value` lies between an estimate's `low` and `high`, both included.
#[track_caller]
pub fn is_in_range(estimate: &Value, value: f64) -> bool {
    (number(&estimate["low"])..=number(&estimate["high"])).contains(&value)
}

/// Asserts that `value` lies between an estimate's `low` and `high`, both included.
#[track_caller]
pub fn assert_in_range(estimate: &Value, value: f64) {
    assert!(is_in_range(estimate, value), "{value} is outside {estimate}");
}
