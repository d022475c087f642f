//! The gate's outcome for a pull request: GitHub's workflow commands, and SARIF.

use std::collections::BTreeSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::check::summary;
use super::document::printable;
use super::names::Names;
use crate::compare::check::{Outcome, Remark};
use crate::diagnose::Code;

/// Turns a recorded path into one that the repository knows.
pub type Relocate<'a> = &'a dyn Fn(&str) -> String;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Each remark with its level and its whole message.
fn remarks(outcome: &Outcome) -> Vec<(&'static str, &Remark, String)> {
    let all = || {
        outcome
            .violations
            .iter()
            .map(|remark| ("error", remark))
            .chain(outcome.undetermined.iter().map(|remark| ("warning", remark)))
    };
    let names = Names::new(all().map(|(_, remark)| &*remark.kernel));
    all()
        .map(|(level, remark)| (level, remark, format!("{}: {}", names.short(&remark.kernel), remark.message)))
        .collect()
}

pub fn write_github(outcome: &Outcome, relocate: Relocate<'_>, mut output: impl Write) -> io::Result<()> {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    for (level, remark, message) in remarks(outcome) {
        let place = remark
            .location
            .as_ref()
            .map_or(String::new(), |at| format!("file={},line={},", property(&relocate(&at.file)), at.line));
        writeln!(output, "::{level} {place}title=smemlens {}::{}", remark.code, data(&message))?;
    }
    let (verdict, sentence) = summary(outcome);
    writeln!(output, "{verdict} {sentence}")
}

pub fn sarif(outcome: &Outcome, relocate: Relocate<'_>) -> Value {
    let remarks = remarks(outcome);
    let rule = |code: Code| {
        let paragraphs: Vec<_> = code.manual().collect();
        json!({"id": code, "shortDescription": {"text": paragraphs.first()}, "help": {"text": paragraphs.join("\n\n")}})
    };
    let result = |(level, remark, message): &(&str, &Remark, String)| {
        // Code scanning drops a result without a place, so one about a whole launch points at its input.
        let (path, line) =
            remark.location.as_ref().map_or((remark.input.clone(), 1), |at| (relocate(&at.file), at.line));
        let uri = utf8_percent_encode(&path, NOT_IN_PATH).to_string();
        let place = json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}});
        // Square brackets would start a link.
        let text = message.replace('[', "\\[").replace(']', "\\]");
        json!({"ruleId": remark.code, "level": level, "message": {"text": text}, "locations": [place]})
    };
    let rules: Vec<_> =
        remarks.iter().map(|(_, remark, _)| remark.code).collect::<BTreeSet<_>>().into_iter().map(rule).collect();
    let driver = json!({"name": "smemlens", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": remarks.iter().map(result).collect::<Vec<_>>()}],
    })
}
