//! Tests pasted text: one of ncu's warnings or a few metrics, as someone who asks about them has them.

use serde_json::Value;

use crate::harness::*;

/// The name of ncu's conflict counter, without its suffixes.
const CONFLICTS: &str = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared";
/// The name of ncu's count of shared wavefronts, without its suffixes.
const WAVEFRONTS: &str = "l1tex__data_pipe_lsu_wavefronts_mem_shared";

/// Asserts that a text gives one launch without a verdict, whose findings say each of `phrases` and how to capture a
/// report, and that the gate cannot decide on it. Returns the launch.
#[track_caller]
fn assert_undetermined(text: &str, phrases: &[&str]) -> Value {
    let launch = only(&triage_stdin(text)).clone();
    assert_eq!(launch["verdict"], "undetermined");
    for words in phrases {
        assert_says(&launch["findings"], words);
    }
    assert_says(&launch["findings"], "-f -o report");
    run_with_stdin(&["check", "-"], text).assert_status(3);
    launch
}

#[test]
fn ncus_warning_gives_all_of_its_figures() {
    let warning = "> The memory access pattern for shared loads might not be optimal and causes on average a 16.0 - way bank\n\
                   > conflict across all 2000 shared load requests.This results in 30000 bank conflicts,  which represent\n\
                   > 93.75% of the overall 32000 wavefronts for shared loads.";
    let phrases = ["30,000 conflicts on loads", "94% of their wavefronts", "16 wavefronts a request", "near certain"];
    assert_eq!(assert_undetermined(warning, &phrases)["hardware_conflicts"], 30_000);
}

#[test]
fn the_conflicts_of_a_request_say_how_likely_address_conflicts_are() {
    for (conflicts, wavefronts, phrases) in [
        ("31,000", "32,000", &["32 wavefronts a request", "near certain"][..]),
        ("1,000", "2,000", &["suggests address conflicts"]),
        ("50", "1,050", &["may be other L1 traffic"]),
    ] {
        let metrics = format!(
            "{CONFLICTS}_op_ld.sum  {conflicts}\n\
             {WAVEFRONTS}_op_ld.sum: {wavefronts}\n\
             sass__inst_executed_shared_loads inst 1,000"
        );
        assert_undetermined(&metrics, phrases);
    }
}

#[test]
fn the_arbitration_counter_points_to_other_traffic() {
    let metrics = format!("{CONFLICTS}_op_st.sum 9000\nl1tex__data_bank_conflicts_type_arbitration.sum 9000\n");
    assert_undetermined(&metrics, &["points to other L1 traffic"]);
}

#[test]
fn the_counter_of_ldmatrix_is_read() {
    let metric = "sm__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_ldsm.sum 4,200\n";
    assert_undetermined(metric, &["4,200 conflicts on ldmatrix"]);
}

#[test]
fn a_table_without_its_heading_or_its_end_is_one_unnamed_launch() {
    let table = format!("---- ----\nMetric Name Metric Unit Metric Value\n---- ----\n{CONFLICTS}.sum   256\n");
    let launch = assert_undetermined(&table, &[]);
    assert_eq!(launch["kernel"], "(unnamed kernel)");
    assert_eq!(launch["hardware_conflicts"], 256);
}

#[test]
fn a_repeated_metric_starts_another_launch() {
    assert_eq!(triage_stdin(format!("{CONFLICTS}.sum 1\n{CONFLICTS}.sum 2\n")).len(), 2);
}

#[test]
fn impossible_counts_get_no_verdict() {
    let loads_without_wavefronts = format!("{WAVEFRONTS}.sum 0\nsmsp__inst_executed_op_ldsm.sum inst 4\n");
    assert_undetermined(&loads_without_wavefronts, &["impossible"]);

    for requests in ["smsp__inst_executed_op_ldsm.sum", "smsp__inst_executed_op_shared_ld.sum"] {
        assert_undetermined(&format!("{}{requests} 1\n", log_of_loads(0, 0)), &["impossible"]);
    }
    assert_undetermined(&log_of_loads(5000, 100), &["more conflicts than wavefronts"]);

    let excess_above_wavefronts = "memory_l1_wavefronts_shared 5\nderived__memory_l1_wavefronts_shared_excessive 9\n";
    assert_undetermined(excess_above_wavefronts, &["impossible"]);

    let row_without_wavefronts = "Address,Source,Instructions Executed,Predicated-On Thread Instructions Executed,\
                                  L1 Wavefronts Shared,L1 Wavefronts Shared Ideal\n\
                                  0x100,\"LDS R0, [R1]\",10,320,0,0\n\
                                  0x110,EXIT,10,320,0,0\n";
    assert_undetermined(row_without_wavefronts, &["impossible"]);
}

#[test]
fn a_failed_launch_is_called_so_in_a_log_too() {
    let log = "  staged() (1, 1, 1)x(32, 1, 1), Context 1, Stream 7\n    gpu__time_duration.sum  (!) nan\n";
    assert_says(&find_launch(&triage_stdin(log), "staged")["findings"], "failed under ncu");
}

/// A launch as ncu prints it, with these rows of metrics.
fn log_with(rows: &[String]) -> String {
    let dashes = "    ------------------------ ----------- ------------\n";
    let rows: String = rows.iter().map(|row| format!("    {row}\n")).collect();
    format!(
        "  tile(float *, int) (64, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.6\n    \
         Section: Command line profiler metrics\n\
         {dashes}    Metric Name              Metric Unit Metric Value\n{dashes}{rows}{dashes}"
    )
}

/// A launch whose loads have this many conflicts and wavefronts.
fn log_of_loads(conflicts: u64, wavefronts: u64) -> String {
    log_with(&[format!("{CONFLICTS}_op_ld.sum   {conflicts}"), format!("{WAVEFRONTS}_op_ld.sum   {wavefronts}")])
}

#[test]
fn a_quoted_or_commented_page_reads_as_the_clean_one() {
    let marks = ["// ", "//", "    # ", "#", "> ", "> > ", " * ", "-- ", "- "];
    let log = log_of_loads(800_000, 1_000_000);
    let csv = read_text(&page("transpose.live.csv"));
    let details = read_text(&in_repository("sample-reports/scan.details.txt").to_string_lossy());
    for (clean, marks) in [(&log, &marks[..]), (&details, &["# ", "> ", "// "]), (&csv, &["# ", "> ", "// "])] {
        let expected = triage_stdin(clean);
        assert!(expected[0]["hardware_conflicts"].as_u64() > Some(0));
        for mark in marks {
            let marked: String = clean.lines().map(|line| format!("{mark}{line}\n")).collect();
            assert_eq!(triage_stdin(marked), expected, "after `{mark}`");
        }
    }
    for changed in
        [log.replace(' ', "\u{a0}"), log.replace("  ", "\u{a0} "), format!("# Notes\n```\n{log}```\n\n---\nDone.\n")]
    {
        assert_eq!(triage_stdin(&changed), triage_stdin(&log), "{changed}");
    }
}

#[test]
fn a_metric_in_markdown_is_read() {
    for text in [
        format!("| metric | value |\n|---|--:|\n| `{CONFLICTS}.sum` | 4,096 |\n"),
        format!("| Bank conflicts | `{CONFLICTS}.sum` | **4096** |\n"),
        format!("* **{CONFLICTS}.sum**: 4096\n"),
        format!("`{CONFLICTS}.sum = 33.5M`\n{CONFLICTS}.sum = 4,096  <- was 8192\n"),
        format!("{}: 4096\n", CONFLICTS.replace('_', "\\_")),
    ] {
        assert_eq!(only(&triage_stdin(&text))["hardware_conflicts"], 4096, "{text}");
    }
}

#[test]
fn the_counters_of_single_kinds_of_instruction_are_read_under_both_units() {
    for unit in ["sm", "smsp"] {
        for (kind, noun) in [("st", "stores"), ("ldsm", "ldmatrix"), ("ldgsts", "cp.async")] {
            let row = format!("{unit}__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_{kind}.sum   4096");
            assert_undetermined(&log_with(&[row]), &[&format!("4,096 conflicts on {noun}")]);
        }
    }
    // Of two names for the stores' counter, the one that covers all stores counts. The other starts no launch.
    let both = format!("sm__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum 7\n{CONFLICTS}_op_st.sum 9\n");
    assert_eq!(only(&triage_stdin(both))["hardware_conflicts"], 9);
}

#[test]
fn a_page_that_gives_no_figure_gets_a_warning() {
    for (row, warning) in [
        (format!("{CONFLICTS}.avg   31.5"), format!("line 6 names `{CONFLICTS}.avg`, which smemlens does not read")),
        (format!("{CONFLICTS}.sum   4096 or so"), "no value could be read".into()),
        ("dram__bytes.sum   byte   4096".into(), "no figure could be read".into()),
    ] {
        run_with_stdin(&["-"], log_with(&[row])).assert_stderr_says(&warning);
    }
}

#[test]
fn the_headline_says_what_a_counter_alone_makes_likely() {
    for (log, headline) in [
        (log_of_loads(800_000, 1_000_000), "Likely address conflicts: loads took 5 times the wavefronts"),
        (log_of_loads(50_000, 1_000_000), "Undetermined: other L1 traffic alone could"),
        // The H100 counted these for a kernel without excess, in which cp.async lost the turns.
        (
            log_with(&[
                format!("{CONFLICTS}.sum 118820"),
                format!("{CONFLICTS}_op_ld.sum 0"),
                format!("{CONFLICTS}_op_st.sum 0"),
                format!("{WAVEFRONTS}_op_ld.sum 262144"),
                format!("{WAVEFRONTS}_op_st.sum 0"),
            ]),
            "Undetermined",
        ),
        (log_of_loads(0, 200_000), "Undetermined: ncu's counter is 0, but covers only some"),
        (log_with(&[format!("{CONFLICTS}.sum   0")]), "Likely conflict-free"),
    ] {
        run_with_stdin(&["explain", "-"], &log).assert_stdout_says(headline);
        assert_undetermined(&log, &[]);
    }
    run_with_stdin(&["-"], log_of_loads(800_000, 1_000_000)).assert_stdout_says("likely address conflicts");
}

#[test]
fn diff_compares_counters_where_their_change_is_beyond_other_traffic() {
    let scratch = Scratch::new();
    let page = |name, conflicts, wavefronts| scratch.write(name, log_of_loads(conflicts, wavefronts));
    let (strided, clean, noisy) = (page("a", 800_000, 1_000_000), page("b", 0, 200_000), page("c", 30_000, 230_000));
    assert_says(
        &text(&["diff", &strided, &clean]),
        "Improved: shared accesses went from 1,000,000 wavefronts to 200,000",
    );
    for (before, after, change) in
        [(&clean, &strided, "regressed"), (&clean, &noisy, "unknown"), (&noisy, &clean, "unknown")]
    {
        assert_eq!(json(&["diff", before, after])["kernels"][0]["change"], change, "from {before} to {after}");
    }
    check(&[&clean, "--baseline", &strided]).assert_status(3);
}
