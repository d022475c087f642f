//! Gets launches as JSON from `triage` and `explain`, and picks one by the name of its kernel.
//!
//! A test that picked a launch by number would silently test another kernel once its report was captured again. The
//! functions here fail instead, unless exactly one launch fits.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::files::report;
use super::process::{json, run_with_stdin, text};

/// Says which launch a test means. A `&str` converts to [`Pick::Only`].
#[derive(Clone, Copy, Debug)]
pub enum Pick<'a> {
    /// The only launch of the kernel with this name, as smemlens prints it.
    Only(&'a str),
    /// The only launch of this kernel with this grid.
    WithGrid(&'a str, [u32; 3]),
    /// One of a kernel's launches that differ only in their arguments or data. It must have exactly `count` launches,
    /// and `index` counts them from 0.
    Repeat { kernel: &'a str, index: usize, count: usize },
}

impl<'a> From<&'a str> for Pick<'a> {
    fn from(kernel: &'a str) -> Self {
        Self::Only(kernel)
    }
}

/// The conflicted kernel of the `transpose` reports.
pub const NAIVE: &str = "transpose_naive";
/// The `hgemm` report's kernel whose ldmatrix loads conflict.
pub const HGEMM_UNPADDED: &str = "tc::hgemm<tc::Unpadded>";
/// The `hgemm` report's kernel whose padding mends the loads and gives its cp.async copies excess.
pub const HGEMM_PADDED: &str = "tc::hgemm<tc::Padded>";
/// The `hgemm` report's kernel without excess.
pub const HGEMM_SWIZZLED: &str = "tc::hgemm<tc::Swizzled>";
/// The `histogram` report's conflicted kernel on uniform samples.
pub const HISTOGRAM_UNIFORM: Pick<'_> = Pick::Repeat { kernel: "histogram_packed", index: 0, count: 2 };
/// The `histogram` report's conflicted kernel on skewed samples.
pub const HISTOGRAM_SKEWED: Pick<'_> = Pick::Repeat { kernel: "histogram_packed", index: 1, count: 2 };
/// The `runtime_pitch` report's launch that conflicts. The other has a pitch of 33.
pub const PITCH_32: Pick<'_> = Pick::Repeat { kernel: "cosine_rows", index: 0, count: 2 };
/// The `traps` report's kernel in which data decides which lanes take part, but not their addresses.
pub const COMPARE_EXCHANGE: &str = "compare_exchange<(bool)0>";

/// Picks the launch with this grid from a `grid_gap` report, which runs one kernel at six sizes.
pub const fn grid_gap_launch(grid: [u32; 3]) -> Pick<'static> {
    Pick::WithGrid("stage_and_reverse", grid)
}

/// Returns the picked launch. Panics if no launch fits, or several do.
#[track_caller]
pub fn find_launch<'a>(launches: &[Value], pick: impl Into<Pick<'a>>) -> Value {
    let pick = pick.into();
    let (kernel, grid, index, count) = match pick {
        Pick::Only(kernel) => (kernel, None, 0, 1),
        Pick::WithGrid(kernel, grid) => (kernel, Some(json!(grid)), 0, 1),
        Pick::Repeat { kernel, index, count } => (kernel, None, index, count),
    };
    let fitting: Vec<_> = launches
        .iter()
        .filter(|launch| launch["kernel"] == kernel && grid.as_ref().is_none_or(|grid| launch["grid"] == *grid))
        .collect();
    assert_eq!(fitting.len(), count, "the launches that fit {pick:?}, among {}", json!(column(launches, "kernel")));
    fitting[index].clone()
}

/// Returns all launches that `triage` gives for these arguments.
#[track_caller]
pub fn triage(arguments: &[&str]) -> Vec<Value> {
    list(&json(&[&["triage"], arguments].concat())["launches"]).to_vec()
}

/// Returns all launches that `triage` finds in `input`, which it reads from standard input.
#[track_caller]
pub fn triage_stdin(input: impl AsRef<[u8]>) -> Vec<Value> {
    list(&run_with_stdin(&["-", "--format", "json"], input).assert_status(0).json()["launches"]).to_vec()
}

/// Returns all launches that `explain` gives for these arguments. Unlike triage's, they have instructions and fixes.
#[track_caller]
pub fn explain(arguments: &[&str]) -> Vec<Value> {
    list(&json(&[&["explain"], arguments].concat())["launches"]).to_vec()
}

/// Returns one launch from the triage of the whole report called `report_name`.
#[track_caller]
pub fn triage_kernel<'a>(report_name: &str, pick: impl Into<Pick<'a>>) -> Value {
    find_launch(&triage(&[&report(report_name)]), pick)
}

/// Returns ncu's number for one launch of the file `input`, to pass to `--launch` or `--pair`.
#[track_caller]
pub fn launch_id<'a>(input: &str, pick: impl Into<Pick<'a>>) -> String {
    find_launch(&triage(&[input]), pick)["id"].to_string()
}

/// Explains one launch of the report called `report_name`, apart from its other launches.
#[track_caller]
pub fn explain_kernel<'a>(report_name: &str, pick: impl Into<Pick<'a>>) -> Value {
    explain_kernel_with(report_name, pick, &[])
}

/// Does what [`explain_kernel`] does, with further flags for `explain`.
#[track_caller]
pub fn explain_kernel_with<'a>(report_name: &str, pick: impl Into<Pick<'a>>, flags: &[&str]) -> Value {
    let path = report(report_name);
    let id = launch_id(&path, pick);
    only(&explain(&[&[&*path, "--launch", &id], flags].concat())).clone()
}

/// Returns the text that `explain` prints for one launch of the report called `report_name`.
#[track_caller]
pub fn explain_kernel_text<'a>(report_name: &str, pick: impl Into<Pick<'a>>) -> String {
    let path = report(report_name);
    text(&["explain", &path, "--launch", &launch_id(&path, pick)])
}

/// Returns the elements of a JSON array.
#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    let Some(elements) = value.as_array() else { panic!("expected an array, found {value}") };
    elements
}

/// Returns a JSON number as a float.
#[track_caller]
pub fn number(value: &Value) -> f64 {
    let Some(number) = value.as_f64() else { panic!("expected a number, found {value}") };
    number
}

/// Returns the contents of a JSON string.
#[track_caller]
pub fn string(value: &Value) -> &str {
    let Some(contents) = value.as_str() else { panic!("expected a string, found {value}") };
    contents
}

/// Returns the one element of a list. Panics if it has none, or several.
#[track_caller]
pub fn only(values: &[Value]) -> &Value {
    let [value] = values else { panic!("expected one element, found {}", json!(values)) };
    value
}

/// Returns the first object whose `key` has this value. Panics if there is none.
#[track_caller]
pub fn first_with<'a>(objects: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    let Some(object) = list(objects).iter().find(|object| object[key] == value) else {
        panic!("no object has `{key}` = {value} in {objects}")
    };
    object
}

/// Returns the value that each object has for `key`.
pub fn column(objects: &[Value], key: &str) -> Vec<Value> {
    objects.iter().map(|object| object[key].clone()).collect()
}

/// Returns the name of a launch's kernel without its template arguments.
pub fn base_name(launch: &Value) -> &str {
    string(&launch["kernel"]).split('<').next().unwrap()
}

/// Returns the codes of a launch's findings, in the order that they are reported.
pub fn finding_codes(launch: &Value) -> Vec<&str> {
    list(&launch["findings"]).iter().map(|finding| string(&finding["code"])).collect()
}

/// Returns the distinct replay statuses of a launch's instructions, in alphabetical order.
pub fn replay_statuses(launch: &Value) -> Vec<&str> {
    let statuses = list(&launch["instructions"]).iter().map(|instruction| string(&instruction["replay"]["status"]));
    statuses.collect::<BTreeSet<_>>().into_iter().collect()
}
