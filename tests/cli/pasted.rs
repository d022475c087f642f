//! A warning or a few metrics, as someone who asks about them has them.

use serde_json::Value;

use crate::harness::*;

const CONFLICTS: &str = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared";
const WAVEFRONTS: &str = "l1tex__data_pipe_lsu_wavefronts_mem_shared";

/// The one launch of a text, which never has a verdict, and what it suggests.
#[track_caller]
fn undetermined(text: &str, words: &[&str]) -> Value {
    let [launch] = &triage_of(text)[..] else { panic!("not one launch in {text}") };
    assert_eq!(launch["verdict"], "undetermined");
    words.iter().chain(&["-f -o report"]).for_each(|words| assert_says(&launch["findings"], words));
    assert_eq!(finish(&mut command(&["check", "-"]), text.as_bytes()).status, 3);
    launch.clone()
}

#[test]
fn ncus_warning_gives_all_of_its_figures() {
    let warning = "> The memory access pattern for shared loads might not be optimal and causes on average a 16.0 - way bank\n\
                   > conflict across all 2000 shared load requests.This results in 30000 bank conflicts,  which represent\n\
                   > 93.75% of the overall 32000 wavefronts for shared loads.";
    let words = ["30,000 conflicts on loads", "94% of their wavefronts", "16 wavefronts a request", "near certain"];
    assert_eq!(undetermined(warning, &words)["hardware_conflicts"], 30_000);
}

#[test]
fn metrics_say_what_they_suggest() {
    let loads = |conflicts, wavefronts| {
        format!(
            "{CONFLICTS}_op_ld.sum  {conflicts}\n{WAVEFRONTS}_op_ld.sum: {wavefronts}\nsass__inst_executed_shared_loads inst 1,000"
        )
    };
    undetermined(&loads("31,000", "32,000"), &["32 wavefronts a request", "near certain"]);
    undetermined(&loads("1,000", "2,000"), &["suggests address conflicts"]);
    undetermined(&loads("50", "1,050"), &["other L1 traffic alone can cause"]);
    let lost = format!("{CONFLICTS}_op_st.sum 9000\nl1tex__data_bank_conflicts_type_arbitration.sum 9000\n");
    undetermined(&lost, &["points to other L1 traffic"]);
    undetermined(
        "sm__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_ldsm.sum 4,200\n",
        &["4,200 conflicts on ldmatrix"],
    );
}

#[test]
fn a_table_without_its_heading_or_its_end_is_one_unnamed_launch() {
    let table = format!("---- ----\nMetric Name Metric Unit Metric Value\n---- ----\n{CONFLICTS}.sum   256\n");
    assert_eq!(
        pick(&[undetermined(&table, &[])], &["kernel", "hardware_conflicts"]),
        [[Value::from("(unnamed kernel)"), 256.into()]]
    );
    assert_eq!(triage_of(&format!("{CONFLICTS}.sum 1\n{CONFLICTS}.sum 2\n")).len(), 2);
}

#[test]
fn impossible_counts_get_no_verdict() {
    undetermined(&format!("{WAVEFRONTS}.sum 0\nsmsp__inst_executed_op_ldsm.sum inst 4\n"), &["impossible"]);
    undetermined("memory_l1_wavefronts_shared 5\nderived__memory_l1_wavefronts_shared_excessive 9\n", &["impossible"]);
    let page = "Address,Source,Instructions Executed,Predicated-On Thread Instructions Executed,L1 Wavefronts Shared,L1 Wavefronts Shared Ideal\n\
                0x100,\"LDS R0, [R1]\",10,320,0,0\n0x110,EXIT,10,320,0,0\n";
    undetermined(page, &["impossible"]);
}

#[test]
fn a_failed_launch_is_called_so_in_a_log_too() {
    let log = "  staged() (1, 1, 1)x(32, 1, 1), Context 1, Stream 7\n    gpu__time_duration.sum  (!) nan\n";
    assert_says(&triage_of(log)[0]["findings"], "failed under ncu");
}
