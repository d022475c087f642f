//! This fills a store's rows from a `Report`, for `import`, `query` and `export`. Going through the JSON's types keeps
//! each column equal to its JSON key.

use super::counts::CountsJson;
use super::details::InstructionJson;
use super::{Answer, Fix, Line, Report};
use crate::replay::evidence::ReplayStatus;
use crate::store::{AnswerRow, InstructionRow, LineRow, WavefrontColumns};

/// Gives a row for each launch of the report, in order.
pub fn store_rows(report: &Report) -> impl Iterator<Item = AnswerRow<'_>> {
    report.launches().iter().map(answer_row)
}

fn answer_row(answer: &Answer) -> AnswerRow<'_> {
    let mut finding_codes: Vec<&str> = answer.findings.iter().map(|finding| finding.code.into()).collect();
    finding_codes.dedup();
    AnswerRow {
        kernel: &answer.kernel,
        verdict: answer.verdict.into(),
        duration_ns: answer.duration_ns,
        requests: answer.requests,
        cost: WavefrontColumns { wavefronts: answer.wavefronts, ideal: answer.ideal, excess: answer.excess },
        hardware_conflicts: answer.hardware_conflicts,
        other_traffic: answer.arbitration.total.observed,
        expected_other_traffic: answer.arbitration.total.predicted,
        time_saved: answer.time_saved.map(|saved| saved.estimate),
        time_saved_low: answer.time_saved.map(|saved| saved.low),
        time_saved_high: answer.time_saved.map(|saved| saved.high),
        waves: answer.waves,
        registers: answer.registers,
        shared_bytes: answer.shared_bytes,
        occupancy: answer.occupancy,
        finding_codes,
        fix: answer.fixes().first().map(Fix::change),
        lines: answer.lines.iter().map(line_row).collect(),
        instructions: answer.instructions.as_deref().unwrap_or_default().iter().map(instruction_row).collect(),
    }
}

fn line_row(line: &Line) -> LineRow<'_> {
    LineRow {
        file: line.file(),
        line: line.line,
        text: line.text(),
        requests: line.requests,
        cost: wavefront_columns(line.cost),
        ratio: line.cost.ratio(),
        time_saved: line.time_saved.map(|saved| saved.estimate),
        cause: line.cause(),
    }
}

fn instruction_row(instruction: &InstructionJson) -> InstructionRow<'_> {
    InstructionRow {
        offset: instruction.offset.0,
        opcode: instruction.opcode.as_deref(),
        sass: instruction.sass.as_deref(),
        file: instruction.file.as_deref(),
        line: instruction.line,
        requests: instruction.requests,
        cost: wavefront_columns(instruction.cost),
        replay_status: instruction.replay.status.into(),
        is_verified: instruction.replay.status == ReplayStatus::Verified,
    }
}

fn wavefront_columns(CountsJson { wavefronts, ideal, excess }: CountsJson) -> WavefrontColumns {
    WavefrontColumns { wavefronts, ideal, excess }
}
