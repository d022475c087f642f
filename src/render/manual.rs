//! The manual pages of the findings.

use strum::IntoEnumIterator;

use super::document::{Column, Document};
use super::findings;
use crate::analysis::explain::Code;

pub fn page(code: Code) -> Document {
    let mut document = Document::default();
    document.heading(code.to_string(), "");
    for paragraph in findings::manual(code) {
        document.say(paragraph);
        document.gap();
    }
    document
}

pub fn index() -> Document {
    let mut document = Document::default();
    document.say("`smemlens help CODE` explains a finding:");
    document.depth = 1;
    let row = |code: Code| vec![code.to_string().into(), findings::manual(code).next().unwrap_or_default().into()];
    document.table(&[("", Column::Words), ("", Column::Words)], Code::iter().map(row).collect());
    document
}
