//! Tests pages that have been through a CI log, a job launcher, gzip, `cat`, a spreadsheet, pandas or SQLite. Each must
//! answer as the clean page does.

use std::io::Write;

use serde_json::Value;

use crate::harness::*;

/// A Details page as text, which is what ncu prints by default.
const LOG: &str = "sample-reports/scan.details.txt";
/// A Details page as CSV.
const DETAILS: &str = "sample-reports/reduce.details.csv";

/// Asserts that `input`, on standard input, gives launches with the kernels and totals of `expected`.
#[track_caller]
fn assert_reads_as(input: impl AsRef<[u8]>, expected: &[Value], case: &str) {
    assert_same(&triage_stdin(input), expected, &[TOTALS, &["kernel"]].concat(), case);
}

/// Rewrites each line of a page.
fn map_lines(page: &str, change: impl Fn(&str) -> String) -> String {
    page.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn behind_prefixes_and_in_colour() {
    for path in [LOG, DETAILS, STENCIL_RAW, STENCIL_SOURCE] {
        let (page, expected) = (read_text(path), triage(&[path]));
        for (prefix, suffix) in
            [("2026-03-01T10:00:00.1234567Z ", ""), ("[1,0]<stdout>:", ""), (" 0: ", ""), ("\x1b[32m", "\x1b[0m")]
        {
            let wrapped = map_lines(&page, |line| format!("{prefix}{line}{suffix}"));
            assert_reads_as(wrapped, &expected, &format!("{path} behind {prefix:?}"));
        }
    }
}

#[test]
fn interleaved_ranks_are_read_apart() {
    let (log, details) = (read_text(LOG), read_text(DETAILS));
    let mut ranks = [log.lines(), details.lines()];
    let mut mixed = String::new();
    for _ in 0..log.lines().count().max(details.lines().count()) {
        for (rank, lines) in ranks.iter_mut().enumerate() {
            if let Some(line) = lines.next() {
                mixed += &format!("{rank}: {line}\n");
            }
        }
    }
    assert_reads_as(mixed, &[triage(&[LOG]), triage(&[DETAILS])].concat(), "two ranks");
}

fn gzipped(path: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&read_bytes(path)).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn gzipped_and_concatenated() {
    let expected = [triage(&[DETAILS]), triage(&[LOG])].concat();
    assert_reads_as([gzipped(DETAILS), gzipped(LOG)].concat(), &expected, "two gzip members");
}

#[test]
fn concatenated() {
    let expected = [triage(&[LOG]), triage(&[DETAILS])].concat();
    assert_reads_as(read_text(LOG) + &read_text(DETAILS), &expected, "a log and then CSV");
}

#[test]
fn two_runs_with_one_process_number_stay_two() {
    for path in [DETAILS, LOG] {
        let first = read_text(path);
        let slower =
            map_lines(&first, |line| if line.contains("Duration") { line.replace("us", "ms") } else { line.into() });
        let expected = [triage(&[path]), triage_stdin(&slower)].concat();
        assert_reads_as(first + &slower, &expected, path);
    }
}

/// Splits a line of ncu's CSV into its cells, each quoted again so that it can stand anywhere in a line.
fn quoted_cells(line: &str) -> Vec<String> {
    let inner = line.trim_end_matches(',').strip_prefix('"').unwrap().strip_suffix('"').unwrap();
    inner.split("\",\"").map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).collect()
}

#[test]
fn columns_in_another_order() {
    for path in [DETAILS, STENCIL_RAW, STENCIL_SOURCE] {
        let page = read_text(path);
        let width = page.lines().map(|line| quoted_cells(line).len()).max().unwrap();
        let reversed = map_lines(&page, |line| {
            let mut cells = quoted_cells(line);
            cells.resize(width, String::new());
            cells.reverse();
            cells.join(",")
        });
        assert_reads_as(reversed, &triage(&[path]), path);
    }
}

#[test]
fn titles_in_upper_case() {
    for path in [DETAILS, STENCIL_RAW, STENCIL_SOURCE] {
        let upper_case = map_lines(&read_text(path), |line| {
            let is_header = line.starts_with("\"ID\"") || line.starts_with("\"Line No\"");
            if is_header { line.to_uppercase() } else { line.into() }
        });
        assert_reads_as(upper_case, &triage(&[path]), path);
    }
}

#[test]
fn with_pandas_row_numbers() {
    let path = page("hgemm.sass.2026.csv.zst");
    let whole = read_text(&path);
    // The first line names the first kernel, and has to be skipped for pandas to find the header.
    let mut lines = whole.lines().skip(1);
    let mut numbered = format!(",{}\n", lines.next().unwrap());
    for (row, line) in lines.enumerate() {
        numbered += &format!("{row},{line}\n");
    }
    let (found, expected) = (triage_stdin(numbered), triage(&[&path]));
    assert_same(&found, &expected, &["wavefronts"], "the numbered page");
    assert_eq!(found.last().unwrap()["kernel"], HGEMM_SWIZZLED);
}

#[test]
fn a_log_may_end_with_the_table_of_a_rule() {
    let table = "    WRN   A rule.\n\n    ------ ------ ------\n    Metric Name   Value   Guidance\n    \
                 ------ ------ ------\n    some__metric  12.000000  Lower it\n\n";
    let scratch = Scratch::new();
    let path = scratch.write("log.txt", read_text(LOG) + table);
    assert_same(&triage(&[&path]), &triage(&[LOG]), TOTALS, "the log with a table");
}

#[test]
fn a_spoilt_capability_does_not_split_a_launch() {
    let page = read_text(DETAILS);
    let spoilt = page.replacen("\"9.0\"", "\"#VALUE!\"", 1);
    assert_ne!(spoilt, page);
    assert_reads_as(&spoilt, &triage(&[DETAILS]), "the spoilt page");
    assert_eq!(find_launch(&triage_stdin(&spoilt), "reduce_interleaved")["arch"], 90);
}

#[test]
fn renamed_metrics_are_named_as_the_cause() {
    run_with_stdin(&["-"], read_text(STENCIL_RAW).replace("__", " ")).assert_error("the metrics were renamed");
}

/// Asserts that the stencil's Raw and Source pages give the same answer after `save` has rewritten both.
#[track_caller]
fn assert_survives_saving<Saved: AsRef<[u8]>>(save: impl Fn(&str) -> Saved) {
    let scratch = Scratch::new();
    let raw = scratch.write("raw.csv", save(&read_text(STENCIL_RAW)));
    let source = scratch.write("source.csv", save(&read_text(STENCIL_SOURCE)));
    let (found, expected) = (explain(&[&raw, &source]), explain(&[STENCIL_RAW, STENCIL_SOURCE]));
    assert_same(&found, &expected, &[TOTALS, &["time_saved"]].concat(), "the saved pages");
    assert_same_instructions(&found, &expected, &["wavefronts", "line", "replay"], "the saved pages");
}

#[test]
fn as_utf16() {
    assert_survives_saving(|page| {
        format!("\u{feff}{page}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    });
}

#[test]
fn with_a_byte_order_mark_and_windows_line_ends() {
    assert_survives_saving(|page| format!("\u{feff}{}", page.replace('\n', "\r\n")));
}

#[test]
fn after_notes_and_with_empty_rows() {
    assert_survives_saving(|page| {
        format!("My \"profile\n\n==PROF== Connected\nID, of sorts\n{}", page.replace('\n', "\n\n,,,\n"))
    });
}

#[test]
fn with_windows_paths() {
    assert_survives_saving(|page| page.replace("/src/kernels/", "C:\\Users\\me\\"));
}

/// Rewrites a page as a spreadsheet in a decimal-comma locale saves it: without quotes, and with `;` between cells.
fn with_decimal_commas(page: &str) -> String {
    let mut saved = String::new();
    for line in page.replace(';', "").lines() {
        if line.starts_with("\"\",") {
            // Trimming all quotes would lose this row's empty first cell.
            saved += &line[1..line.len() - 1].replace("\",\"", ";");
        } else {
            let cells = line.trim_end_matches(',').trim_matches('"').split("\",\"");
            let cells: Vec<_> = cells
                .map(|cell| if cell.parse::<f64>().is_ok() { cell.replace('.', ",") } else { cell.to_owned() })
                .collect();
            saved += &cells.join(";");
        }
        saved += "\r\n";
    }
    saved
}

#[test]
fn from_a_spreadsheet_with_decimal_commas() {
    assert_survives_saving(with_decimal_commas);
}

/// Makes of a page the table that `sqlite3 .import --csv --skip N` would.
fn import_table(database: &rusqlite::Connection, table: &str, page: &str, skip: usize) {
    let rows: Vec<Vec<&str>> = page
        .lines()
        .skip(skip)
        .map(|line| line.trim_end_matches(',')[1..].trim_end_matches('"').split("\",\"").collect())
        .collect();
    let header = &rows[0];
    // A table holds 2,000 columns, and the Raw page of `--set full` has more.
    let kept: Vec<usize> = (0..header.len()).filter(|&index| !header[index].starts_with("sm__ops_")).collect();

    let mut titles = Vec::new();
    for (position, &index) in kept.iter().enumerate() {
        let title = header[index];
        // sqlite3 tells columns with the same title apart by their position.
        if header.iter().filter(|other| **other == title).count() > 1 {
            titles.push(format!("\"{title}_{}\"", position + 1));
        } else {
            titles.push(format!("\"{title}\""));
        }
    }
    database.execute(&format!("CREATE TABLE {table} ({})", titles.join(",")), []).unwrap();

    let placeholders = vec!["?"; kept.len()].join(",");
    let mut insert = database.prepare(&format!("INSERT INTO {table} VALUES ({placeholders})")).unwrap();
    for row in &rows[1..] {
        insert.execute(rusqlite::params_from_iter(kept.iter().map(|&index| row.get(index)))).unwrap();
    }
}

/// Imports the stencil's pages into a database, without the first `skip` lines of the Source page. Returns its path.
fn stencil_database(scratch: &Scratch, skip: usize) -> String {
    let path = scratch.path("pages.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    database.execute_batch("PRAGMA synchronous = OFF").unwrap();
    import_table(&database, "counters", &read_text(STENCIL_RAW), 0);
    import_table(&database, "code", &read_text(STENCIL_SOURCE), skip);
    path
}

#[test]
fn in_a_database() {
    let scratch = Scratch::new();
    let (found, expected) = (explain(&[&stencil_database(&scratch, 2)]), explain(&[STENCIL_RAW, STENCIL_SOURCE]));
    assert_same(&found, &expected, TOTALS, "the database");
    assert_same_instructions(&found, &expected, &["wavefronts", "line"], "the database");
}

/// The first line of a Source page has two cells, so a table that takes it as its header drops all other columns.
#[test]
fn a_table_that_lost_its_columns_says_how_to_import_it() {
    let scratch = Scratch::new();
    run(&[&stencil_database(&scratch, 0)]).assert_error("--skip");
}
