//! The gate's ruling for a pull request: GitHub's workflow commands, and SARIF.

use std::collections::BTreeSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::document::printable;
use super::names::ShortNames;
use super::{check, findings, fix};
use crate::analysis::compare::check::{GateRemark, GateResult};
use crate::analysis::explain::FindingCode;
use crate::cuda::FilePosition;
use crate::fix::{LayoutFix, Replacement};
use crate::profile::{Location, Sources};

/// Turns a recorded path into one that the repository knows.
pub type Relocate<'a> = &'a dyn Fn(&str) -> String;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Each remark with its level and its whole message.
fn remarks<'a>(ruling: &'a GateResult<'_>) -> Vec<(&'static str, &'a GateRemark<'a>, String)> {
    let all = || {
        ruling
            .violations
            .iter()
            .map(|remark| ("error", remark))
            .chain(ruling.undetermined.iter().map(|remark| ("warning", remark)))
    };
    let names = ShortNames::new(all().map(|(_, remark)| &**remark.analysis.kernel()));
    all()
        .map(|(level, remark)| {
            (level, remark, format!("{}: {}", names.short(remark.analysis.kernel()), check::message(remark)))
        })
        .collect()
}

pub fn write_github(ruling: &GateResult<'_>, relocate: Relocate<'_>, mut output: impl Write) -> io::Result<()> {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    for (level, remark, message) in remarks(ruling) {
        let place = remark
            .location()
            .map_or(String::new(), |at| format!("file={},line={},", property(&relocate(&at.file)), at.line));
        writeln!(output, "::{level} {place}title=smemlens {}::{}", remark.code(), data(&message))?;
    }
    for error in ruling.input_errors {
        writeln!(output, "::error title=smemlens bad input::{}", data(error))?;
    }
    let (verdict, sentence) = check::summary(ruling);
    writeln!(output, "{verdict} {sentence}")
}

/// A fix as SARIF has it, whose columns count UTF-16 units from 1.
fn edits(best: &LayoutFix, sources: &Sources, relocate: Relocate<'_>) -> Value {
    let replacement = |Replacement { file, range, text }: &Replacement| {
        let column = |FilePosition { line, column }| {
            let before = sources.line(&Location { file: file.clone(), line }).and_then(|line| line.get(..column));
            before.map_or(column, |before| before.encode_utf16().count()) + 1
        };
        let region = json!({"startLine": range.start.line, "startColumn": column(range.start), "endLine": range.end.line, "endColumn": column(range.end)});
        json!({"deletedRegion": region, "insertedContent": {"text": text}})
    };
    let change = |replacements: &[Replacement]| {
        let uri = uri(&relocate(&replacements[0].file));
        json!({"artifactLocation": {"uri": uri}, "replacements": replacements.iter().map(replacement).collect::<Vec<_>>()})
    };
    let changes: Vec<_> = best.replacements().chunk_by(|a, b| a.file == b.file).map(change).collect();
    json!({"description": {"text": without_links(&fix::brief(best))}, "artifactChanges": changes})
}

/// Plain text has no escapes, but `[text](target)` is a link in it.
fn without_links(text: &str) -> String {
    text.replace("](", "] (")
}

/// A relative path stays a relative reference.
fn uri(path: &str) -> String {
    let encoded = |path: &str| utf8_percent_encode(&path.replace('\\', "/"), NOT_IN_PATH).to_string();
    match path.as_bytes() {
        [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => {
            format!("file:///{}{}", &path[..2], encoded(&path[2..]))
        }
        [b'/', ..] => format!("file://{}", encoded(path)),
        _ => encoded(path),
    }
}

pub fn sarif(ruling: &GateResult<'_>, relocate: Relocate<'_>) -> Value {
    let remarks = remarks(ruling);
    let rule = |code: FindingCode| {
        let paragraphs: Vec<_> = findings::manual(code).collect();
        json!({"id": code, "shortDescription": {"text": paragraphs.first()}, "fullDescription": {"text": paragraphs.get(1).or(paragraphs.first())}, "help": {"text": paragraphs.join("\n\n")}})
    };
    let result = |(level, remark, message): &(&str, &GateRemark<'_>, String)| {
        // Code scanning drops a result without a place, so one about a whole launch points at its input.
        let (path, line) =
            remark.location().map_or((remark.analysis.input().to_owned(), 1), |at| (relocate(&at.file), at.line));
        let uri = uri(&path);
        let place = json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}});
        let text = without_links(message);
        let mut result =
            json!({"ruleId": remark.code(), "level": level, "message": {"text": text}, "locations": [place]});
        let best = remark.line().and_then(|line| remark.analysis.fixes_of(line).next());
        if let Some(best) = best.filter(|best| best.needs_no_compiler()) {
            result["fixes"] = json!([edits(best, &remark.analysis.launch.sources, relocate)]);
        }
        result
    };
    let rules: Vec<_> =
        remarks.iter().map(|(_, remark, _)| remark.code()).collect::<BTreeSet<_>>().into_iter().map(rule).collect();
    let errors =
        ruling.input_errors.iter().map(|error| json!({"level": "error", "message": {"text": without_links(error)}}));
    let invocation = json!({"executionSuccessful": ruling.input_errors.is_empty(), "toolExecutionNotifications": errors.collect::<Vec<_>>()});
    let driver = json!({"name": "smemlens", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "results": remarks.iter().map(result).collect::<Vec<_>>()}],
    })
}
