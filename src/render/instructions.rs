//! This words a line's instructions, for `explain --line`, `heatmap --sass` and the HTML page.

use super::document::{ColumnKind, Document, TextSpan};
use super::phrases::{self, or_unknown};
use super::words::{count, ratio};
use crate::analysis::explain::{InstructionSummary, LaunchAnalysis, LineSummary};

/// Adds a table with a row for each of a line's instructions.
pub fn table(document: &mut Document, analysis: &LaunchAnalysis<'_>, line: &LineSummary) {
    let columns = [
        ("offset", ColumnKind::Number),
        ("instruction", ColumnKind::Code),
        ("requests", ColumnKind::Number),
        ("wavefronts each", ColumnKind::Number),
        ("of ideal", ColumnKind::Number),
        ("replay", ColumnKind::Words),
        ("from", ColumnKind::Code),
    ];
    let rows = analysis.instructions_of(line).map(|instruction| InstructionCells::new(instruction).into_row());
    document.gap();
    document.table(&columns, rows.map(|row| row.map(TextSpan::from).into()).collect());
}

/// The text that is shown for one instruction.
pub struct InstructionCells {
    pub offset: String,
    pub sass: String,
    pub requests: String,
    pub wavefronts_per_request: String,
    pub multiple_of_ideal: String,
    pub replay_status: String,
    /// Its source line, followed by the calls that it was inlined into.
    pub call_chain: String,
}

impl InstructionCells {
    pub fn new(instruction: &InstructionSummary) -> Self {
        Self {
            offset: instruction.id.offset().to_string(),
            sass: or_unknown(instruction.sass.clone(), String::from),
            requests: or_unknown(instruction.requests, count),
            wavefronts_per_request: or_unknown(instruction.wavefronts_per_request, ratio),
            multiple_of_ideal: phrases::multiple(instruction.cost),
            replay_status: <&str>::from(instruction.status).to_owned(),
            call_chain: instruction.chain.iter().map(|place| place.to_string()).collect::<Vec<_>>().join(" ← "),
        }
    }

    /// The cells in the order of the columns of a table of instructions.
    pub fn into_row(self) -> [String; 7] {
        [
            self.offset,
            self.sass,
            self.requests,
            self.wavefronts_per_request,
            self.multiple_of_ideal,
            self.replay_status,
            self.call_chain,
        ]
    }
}
