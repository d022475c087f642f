//! Gathers evidence for small SASS programs, whose wavefronts can be worked out by hand from the bank rule.

use std::sync::Arc;

use super::*;
use crate::profile::{
    Arch, Argument, ArgumentName, Cost, Dim3, Execution, Function, FunctionCode, Launch, Metric, Offset, SharedCounts,
};

/// Returns a profiled launch of one warp. Each line is an instruction, how often it ran, and its measured wavefronts,
/// which are 0 unless it is a shared access.
fn launch(lines: &[(&str, u64, u64)]) -> Launch {
    let code = FunctionCode::Text { base: 0, lines: lines.iter().map(|(text, ..)| (*text).to_owned()).collect() };
    let mut shared = Vec::new();
    for (index, &(_, executed, wavefronts)) in lines.iter().enumerate() {
        if wavefronts > 0 {
            let cost = Cost::from_parts(Some(wavefronts), Some(executed), None).unwrap();
            shared.push(SharedCounts { offset: Offset::of_index(index), cost });
        }
    }
    let execution = Execution {
        function: Arc::new(Function { code, ..Function::default() }),
        executed: lines.iter().map(|&(_, executed, _)| executed).collect(),
        threads: Vec::new(),
        shared,
    };
    Launch {
        grid: Some(Dim3([1; 3])),
        block: Some(Dim3([32, 1, 1])),
        arch: Some(Arch(86)),
        executions: vec![execution],
        ..Launch::default()
    }
}

fn statuses(evidence: &Evidence) -> Vec<ReplayStatus> {
    evidence.accesses.values().map(|judgement| judgement.status).collect()
}

/// Returns the status of a load from the address in R1, for which ncu counted `wavefronts`. The `setup` instructions
/// compute that address from the thread's index in R0.
fn status(setup: &[&str], wavefronts: u64) -> ReplayStatus {
    let mut lines = vec![("S2R R0, SR_TID.X", 1, 0)];
    lines.extend(setup.iter().map(|&line| (line, 1, 0)));
    lines.extend([("LDS R9, [R1]", 1, wavefronts), ("EXIT", 1, 0)]);
    *statuses(&Evidence::gather(&launch(&lines), &[])).last().unwrap()
}

#[test]
fn only_the_measured_count_verifies() {
    // Lanes that are 16 bytes apart put 4 words in each bank that they use.
    assert_eq!(status(&["IMAD.SHL.U32 R1, R0, 0x10, RZ"], 4), ReplayStatus::Verified);
    assert_eq!(status(&["IMAD.SHL.U32 R1, R0, 0x10, RZ"], 2), ReplayStatus::Unverified);
}

#[test]
fn an_addend_common_to_the_warp_does_not_matter() {
    assert_eq!(status(&["LDG.E R2, [R4.64]", "R2UR UR4, R2", "LEA R1, R0, UR4, 0x3"], 2), ReplayStatus::Verified);
}

#[test]
fn loaded_indexes_depend_on_data_even_where_the_count_would_match() {
    assert_eq!(status(&["LDG.E R2, [R0.64]", "LOP3.LUT R1, R2, 0xfc, RZ, 0xc0, !PT"], 1), ReplayStatus::DataDependent);
}

#[test]
fn arithmetic_that_is_not_computed_is_not_guessed() {
    // `FUTURE` stands for an opcode that the decoder does not know.
    assert_eq!(status(&["FUTURE R1, R0"], 1), ReplayStatus::Unverified);
}

#[test]
fn an_unknown_opcode_costs_only_what_it_can_write() {
    assert_eq!(status(&["SHF.L.U32 R1, R0, 0x3, RZ", "FUTURE R20, R0"], 2), ReplayStatus::Verified);
}

#[test]
fn division_by_a_constant_and_by_a_run_time_value() {
    // t / 3 * 128 puts 11 words in one bank.
    assert_eq!(
        status(&["IMAD.HI.U32 R2, R0, 0x55555556, RZ", "SHF.L.U32 R1, R2, 0x7, RZ"], 11),
        ReplayStatus::Verified
    );
    // The compiler's reciprocal of the block's width, 32, is short of 2^27 by a little; (8t + 7) / 32 takes 8 values.
    let reciprocal = [
        "I2F.U32.RP R2, c[0x0][0x0]",
        "MUFU.RCP R2, R2",
        "IADD3 R2, R2, 0xffffffe, RZ",
        "F2I.FTZ.U32.TRUNC.NTZ R2, R2",
    ];
    let quotient = ["LEA R3, R0, 0x7, 0x3", "IMAD.HI.U32 R3, R2, R3, RZ", "SHF.L.U32 R1, R3, 0x7, RZ"];
    assert_eq!(status(&[&reciprocal[..], &quotient].concat(), 8), ReplayStatus::Verified);
}

#[test]
fn shuffles_and_spills_carry_addresses() {
    // Each group of 8 lanes takes its first lane's index, which leaves 4 words in one bank.
    let setup = [
        "SHFL.IDX PT, R2, R0, RZ, 0x181f",
        "MOV R5, 0x40",
        "STL [R5+0x4], R2",
        "LDL R3, [R5+0x4]",
        "SHF.L.U32 R1, R3, 0x7, RZ",
    ];
    assert_eq!(status(&setup, 4), ReplayStatus::Verified);
}

#[test]
fn a_long_loop_is_left_to_reach_the_epilogue() {
    let iterations = 10_000_000;
    let launch = launch(&[
        ("S2R R0, SR_TID.X", 1, 0),
        ("MOV R2, RZ", 1, 0),
        ("LDS R3, [R0.X4]", iterations, iterations),
        ("IADD3 R2, R2, 0x1, RZ", iterations, 0),
        ("ISETP.LT.AND P0, PT, R2, 0x989680, PT", iterations, 0),
        ("@P0 BRA 0x20", iterations, 0),
        ("STS [R0.X16], R3", 1, 4),
        ("EXIT", 1, 0),
    ]);
    assert_eq!(statuses(&Evidence::gather(&launch, &[])), [ReplayStatus::Verified; 2]);
}

#[test]
fn a_pitch_is_inferred_only_if_the_shared_size_rules_out_the_alternatives() {
    let mut launch = launch(&[
        ("S2R R0, SR_TID.X", 1, 0),
        ("IMAD R1, R0, c[0x0][0x168], RZ", 1, 0),
        ("LDS R2, [R1.X4]", 1, 8),
        ("EXIT", 1, 0),
    ]);
    launch.name = crate::profile::KernelName::new("f(float *, int)", None);
    launch.metrics.offer(Metric::StaticShared, 0.0);
    let pitch = |value| Argument { name: ArgumentName::Position(1), value };
    // A pitch of 8 floats gives the 8 wavefronts. With room for only 32 such rows, a larger one is out of bounds.
    let mut small = launch.clone();
    small.metrics.offer(Metric::DynamicShared, 32.0 * 8.0 * 4.0);
    assert_eq!(Evidence::gather(&small, &[]).inferred, [pitch(8)]);

    // Every odd multiple of 8 puts 8 lanes in a bank, so with room for 32 rows of 24 floats, both 8 and 24 fit.
    launch.metrics.offer(Metric::DynamicShared, 32.0 * 24.0 * 4.0);
    let ambiguous = Evidence::gather(&launch, &[]);
    assert_eq!((&ambiguous.inferred[..], &ambiguous.needed[0].candidates[..]), (&[][..], &[8, 24][..]));
    let given = Evidence::gather(&launch, &[pitch(8)]);
    assert_eq!((statuses(&given)[0], given.inferred.len()), (ReplayStatus::Verified, 0));
    assert_eq!(statuses(&Evidence::gather(&launch, &[pitch(33)]))[0], ReplayStatus::Unverified);
}
