//! This lays out the findings' manual pages for `smemlens help`. Their text is in `findings`.

use strum::IntoEnumIterator;

use super::document::{ColumnKind, Document};
use super::findings;
use crate::analysis::explain::FindingCode;

/// The manual page of one finding.
pub fn page(code: FindingCode) -> Document {
    let mut document = Document::default();
    document.heading(code.to_string(), "");
    for paragraph in findings::manual(code) {
        document.say(paragraph);
        document.gap();
    }
    document
}

/// The list of all findings, each with the first paragraph of its page.
pub fn index() -> Document {
    let mut document = Document::default();
    document.say("`smemlens help CODE` explains a finding:");
    document.depth = 1;
    let row =
        |code: FindingCode| vec![code.to_string().into(), findings::manual(code).next().unwrap_or_default().into()];
    document.table(&[("", ColumnKind::Words), ("", ColumnKind::Words)], FindingCode::iter().map(row).collect());
    document
}
