//! Pages after a CI log, a job launcher, gzip, `cat` or pandas. Each must answer as the clean page does.

use std::io::Write;

use serde_json::{Value, json};

use crate::harness::*;

const LOG: &str = "sample-reports/scan.details.txt";
const DETAILS: &str = "sample-reports/reduce.details.csv";
const PAGES: [&str; 4] = [LOG, DETAILS, STENCIL_RAW, STENCIL_SOURCE];

fn figures(page: &(impl AsRef<[u8]> + ?Sized)) -> Vec<Vec<Value>> {
    pick(&triage_of(page), &[TOTALS, &["kernel"]].concat())
}

fn each_line(page: &str, change: impl Fn(usize, &str) -> String) -> String {
    page.lines().enumerate().map(|(number, line)| change(number, line) + "\n").collect()
}

#[test]
fn behind_prefixes_and_in_colour() {
    for page in PAGES.map(string) {
        for (before, after) in
            [("2026-03-01T10:00:00.1234567Z ", ""), ("[1,0]<stdout>:", ""), (" 0: ", ""), ("\x1b[32m", "\x1b[0m")]
        {
            assert_eq!(
                figures(&each_line(&page, |_, line| format!("{before}{line}{after}"))),
                figures(&page),
                "{before}"
            );
        }
    }
}

#[test]
fn interleaved_ranks_are_read_apart() {
    let [first, second] = [LOG, DETAILS].map(string);
    let mut ranks = [first.lines(), second.lines()];
    let mut mixed = String::new();
    for turn in 0..2 * first.lines().count().max(second.lines().count()) {
        mixed.extend(ranks[turn % 2].next().map(|line| format!("{}: {line}\n", turn % 2)));
    }
    assert_eq!(figures(&mixed), [figures(&first), figures(&second)].concat());
}

#[test]
fn gzipped_and_concatenated() {
    let gzip = |page: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(page.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let [log, details] = [LOG, DETAILS].map(string);
    assert_eq!(figures(&[gzip(&details), gzip(&log)].concat()), [figures(&details), figures(&log)].concat());
    assert_eq!(figures(&(log.clone() + &details)), [figures(&log), figures(&details)].concat());
}

#[test]
fn two_runs_with_one_process_number_stay_two() {
    for path in [DETAILS, LOG] {
        let first = string(path);
        let second =
            each_line(&first, |_, line| if line.contains("Duration") { line.replace("us", "ms") } else { line.into() });
        assert_eq!(figures(&(first.clone() + &second)), [figures(&first), figures(&second)].concat(), "{path}");
    }
}

/// The cells of a line of ncu's, each with its quotes.
fn cells(line: &str) -> Vec<String> {
    let inner = line.trim_end_matches(',').strip_prefix('"').unwrap().strip_suffix('"').unwrap();
    inner.split("\",\"").map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).collect()
}

#[test]
fn columns_in_another_order_or_case() {
    for page in [DETAILS, STENCIL_RAW, STENCIL_SOURCE].map(string) {
        let width = page.lines().map(|line| cells(line).len()).max().unwrap();
        let reversed = each_line(&page, |_, line| {
            let mut cells = cells(line);
            cells.resize(width, String::new());
            cells.reverse();
            cells.join(",")
        });
        let is_header = |line: &str| line.starts_with("\"ID\"") || line.starts_with("\"Line No\"");
        let shouted = each_line(&page, |_, line| if is_header(line) { line.to_uppercase() } else { line.into() });
        assert_eq!([figures(&reversed), figures(&shouted)], [figures(&page), figures(&page)]);
    }
}

#[test]
fn with_pandas_row_numbers() {
    let whole = string(&page("hgemm.sass.2026.csv.zst"));
    let table = whole.split_once('\n').unwrap().1;
    let numbered = each_line(table, |number, line| {
        number.checked_sub(1).map_or(format!(",{line}"), |row| format!("{row},{line}"))
    });
    assert_eq!(pick(&triage_of(&numbered), &["wavefronts"]), pick(&triage_of(&whole), &["wavefronts"]));
    assert_eq!(triage_of(&numbered)[2]["kernel"], json!("tc::hgemm<tc::Swizzled>"));
}

#[test]
fn a_log_may_end_with_the_table_of_a_rule() {
    let table = "    WRN   A rule.\n\n    ------ ------ ------\n    Metric Name   Value   Guidance\n    ------ ------ ------\n    \
                 some__metric  12.000000  Lower it\n\n";
    let scratch = Scratch::new();
    let path = scratch.write("log.txt", string(LOG) + table);
    assert_eq!(pick(&triage(&[&path]), TOTALS), pick(&triage(&[LOG]), TOTALS));
}

#[test]
fn a_spoilt_capability_does_not_split_a_launch() {
    let page = string(DETAILS);
    let spoilt = page.replacen("\"9.0\"", "\"#VALUE!\"", 1);
    assert_ne!(spoilt, page);
    assert_eq!(figures(&spoilt), figures(&page));
    assert_eq!(triage_of(&spoilt)[0]["arch"], 90);
}

#[test]
fn renamed_metrics_are_named_as_the_cause() {
    let run = finish(&mut command(&["-"]), string(STENCIL_RAW).replace("__", " ").as_bytes());
    assert!(run.status == 2 && run.stderr.contains("the metrics were renamed"), "{}", run.stderr);
}
