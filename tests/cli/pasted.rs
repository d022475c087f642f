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
        ("50", "1,050", &["other L1 traffic alone can cause"]),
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
