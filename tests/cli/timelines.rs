//! Tests Nsight Systems timelines, which tell triage how much of the application's time each kernel takes.

use serde_json::{Value, json};

use crate::harness::*;

/// Creates a timeline by running these SQL statements, and returns its path.
fn timeline(scratch: &Scratch, statements: &str) -> String {
    let path = scratch.path("timeline.sqlite");
    rusqlite::Connection::open(&path).unwrap().execute_batch(statements).unwrap();
    path
}

/// A timeline with 1% of its time in `transpose_naive`, 69% in `stencil_tight` and 30% in `solver`.
const THREE_KERNELS: &str = "
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    INSERT INTO StringIds VALUES
        (1, 'transpose_naive(const float *, float *, int)'), (2, '_Z15transpose_naivePKfPfi'),
        (3, 'stencil_tight(const float *, float *, int)'), (4, '_Z13stencil_tightPKfPfi'),
        (5, 'solver(int)'), (6, '_Z6solveri');
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, demangledName, mangledName);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (0, 10, 1, 2), (10, 400, 3, 4), (400, 700, 3, 4), (700, 1000, 5, 6);";

/// A timeline with 1% of its time in `transpose_naive`, and the rest in graphs whose kernels it does not list.
const MOSTLY_GRAPHS: &str = "
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    INSERT INTO StringIds VALUES (1, 'transpose_naive(const float *, float *, int)');
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, demangledName);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (0, 10, 1);
    CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end);
    INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (10, 500), (500, 1000);";

#[test]
fn a_timeline_gives_each_kernel_its_share_and_names_what_is_unprofiled() {
    let scratch = Scratch::new();
    let answer = json(&[TRANSPOSE, STENCIL_RAW, &timeline(&scratch, THREE_KERNELS)]);
    let launches = list(&answer["launches"]);
    assert_eq!(
        column(launches, "kernel"),
        [NAIVE, "transpose_padded", "transpose_swizzled", "stencil_tight", "stencil_padded"]
    );
    assert_eq!(
        column(launches, "application_share"),
        [json!(0.01), Value::Null, Value::Null, json!(0.69), Value::Null]
    );
    let unprofiled = only(list(&answer["unprofiled"]));
    assert_eq!(unprofiled["kernel"], "solver");
    assert_eq!(unprofiled["share"], 0.3);
}

#[test]
fn a_timeline_changes_which_kernel_triage_puts_first() {
    let scratch = Scratch::new();
    let first_row = |inputs: &[&str]| text(inputs).lines().nth(1).unwrap().to_owned();
    assert_starts_with(&first_row(&[TRANSPOSE, STENCIL_RAW]), NAIVE);
    assert_starts_with(&first_row(&[TRANSPOSE, STENCIL_RAW, &timeline(&scratch, THREE_KERNELS)]), "stencil_tight");
}

#[test]
fn graphs_count_into_the_applications_time() {
    let scratch = Scratch::new();
    let timeline = timeline(&scratch, MOSTLY_GRAPHS);
    let answer = json(&[TRANSPOSE, &timeline]);
    assert_eq!(find_launch(list(&answer["launches"]), NAIVE)["application_share"], 0.01);
    assert_eq!(answer["graph_share"], 0.99);
    assert_eq!(answer["unprofiled"], json!([]));
    assert_says(&text(&[TRANSPOSE, &timeline]), "--cuda-graph-trace=node");
}
