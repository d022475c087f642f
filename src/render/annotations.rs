//! This writes the result of `smemlens check` in the two formats that put remarks on the lines of a pull request:
//! GitHub's workflow commands, and SARIF 2.1. The words come from `check`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::escape::printable;
use super::names::ShortNames;
use super::{check, findings, fix};
use crate::analysis::compare::gate_result::{GateRemark, GateResult};
use crate::analysis::explain::FindingCode;
use crate::fix::{LayoutFix, Replacement};
use crate::profile::FilePosition;
use crate::profile::{Location, Sources};

/// Turns a path that the compiler recorded into one relative to the checkout, where it can.
pub type Relocate<'a> = &'a dyn Fn(&str) -> String;

/// The characters of a path that are percent-encoded in a URI.
const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A remark of the gate, worded for a CI system.
struct CiAnnotation<'a> {
    /// `error` for a violation, and `warning` for what could not be judged. Both formats use these names.
    level: &'static str,
    remark: &'a GateRemark<'a>,
    /// The kernel's name and the remark's text.
    message: String,
}

fn annotations<'a>(result: &'a GateResult<'_>) -> Vec<CiAnnotation<'a>> {
    let remarks = result.violations.iter().chain(&result.undetermined);
    let names = ShortNames::new(remarks.map(|remark| &**remark.analysis.kernel()));
    let mut annotations = Vec::new();
    for (level, remarks) in [("error", &result.violations), ("warning", &result.undetermined)] {
        for remark in remarks {
            let message = format!("{}: {}", names.short(remark.analysis.kernel()), check::message(remark));
            annotations.push(CiAnnotation { level, remark, message });
        }
    }
    annotations
}

/// Writes a workflow command for each remark and input error, and then the summary as plain text.
pub fn write_github(result: &GateResult<'_>, relocate: Relocate<'_>, mut output: impl Write) -> io::Result<()> {
    for CiAnnotation { level, remark, message } in annotations(result) {
        let place = match remark.location() {
            Some(location) => format!("file={},line={},", escape_property(&relocate(&location.file)), location.line),
            None => String::new(),
        };
        writeln!(output, "::{level} {place}title=smemlens {}::{}", remark.code(), escape_message(&message))?;
    }
    for error in check::unseen_inputs(result) {
        writeln!(output, "::error title=smemlens bad input::{}", escape_message(&error))?;
    }
    let (verdict, sentence) = check::summary(result);
    writeln!(output, "{verdict} {sentence}")
}

/// Escapes the message of a workflow command.
fn escape_message(text: &str) -> String {
    printable(text).replace('%', "%25")
}

/// Escapes the value of a workflow command's property, which a colon or a comma would end.
fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}

/// A fix's edits, in the form that lets code scanning offer them.
fn sarif_fix(best: &LayoutFix, sources: &Sources, relocate: Relocate<'_>) -> Value {
    let mut changes = Vec::new();
    for in_file in best.replacements().chunk_by(|a, b| a.file == b.file) {
        let uri = uri(&relocate(&in_file[0].file));
        let replacements: Vec<_> = in_file.iter().map(|replacement| sarif_replacement(replacement, sources)).collect();
        changes.push(json!({"artifactLocation": {"uri": uri}, "replacements": replacements}));
    }
    json!({"description": {"text": sarif_text(&fix::brief(best))}, "artifactChanges": changes})
}

fn sarif_replacement(Replacement { file, range, text }: &Replacement, sources: &Sources) -> Value {
    // Our columns count bytes from 0, and SARIF's count UTF-16 units from 1.
    let column = |FilePosition { line, column }| {
        let before = sources.line(&Location { file: file.clone(), line }).and_then(|line| line.get(..column));
        before.map_or(column, |before| before.encode_utf16().count()) + 1
    };
    let region = json!({
        "startLine": range.start.line,
        "startColumn": column(range.start),
        "endLine": range.end.line,
        "endColumn": column(range.end),
    });
    json!({"deletedRegion": region, "insertedContent": {"text": text}})
}

/// Breaks up `[text](target)` and `{0}`, which are a link and a placeholder even in SARIF's plain text.
fn sarif_text(text: &str) -> String {
    text.replace("](", "] (").replace('{', "{{").replace('}', "}}")
}

/// Writes an absolute path, of Unix or Windows, as a `file:` URI. A relative path stays a relative reference.
fn uri(path: &str) -> String {
    let encoded = |path: &str| utf8_percent_encode(&path.replace('\\', "/"), ESCAPED_IN_URI).to_string();
    match path.as_bytes() {
        [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => {
            format!("file:///{}{}", &path[..2], encoded(&path[2..]))
        }
        [b'/', ..] => format!("file://{}", encoded(path)),
        _ => encoded(path),
    }
}

/// The SARIF log: a result for each remark, and a rule for each finding that occurs.
pub fn sarif(result: &GateResult<'_>, relocate: Relocate<'_>) -> Value {
    let annotations = annotations(result);
    let codes: BTreeSet<_> = annotations.iter().map(|annotation| annotation.remark.code()).collect();
    let rules: Vec<_> = codes.into_iter().map(sarif_rule).collect();
    let mut results = Vec::new();
    let mut occurrences: FxHashMap<u64, u32> = FxHashMap::default();
    for annotation in &annotations {
        let hash = fingerprint(annotation.remark);
        let occurrence = occurrences.entry(hash).or_default();
        *occurrence += 1;
        let mut result = sarif_result(annotation, relocate);
        result["partialFingerprints"] = json!({"primaryLocationLineHash": format!("{hash:016x}:{occurrence}")});
        results.push(result);
    }
    let errors = check::unseen_inputs(result).into_iter();
    let errors: Vec<_> =
        errors.map(|error| json!({"level": "error", "message": {"text": sarif_text(&error)}})).collect();
    let invocation = json!({"executionSuccessful": errors.is_empty(), "toolExecutionNotifications": errors});
    let driver = json!({"name": "smemlens", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "columnKind": "utf16CodeUnits", "results": results}],
    })
}

/// Recognises a remark from one commit to the next, by its kernel and the text of its line. So it stays the same when
/// the line moves, or when its counts change.
fn fingerprint(remark: &GateRemark<'_>) -> u64 {
    let text = remark.line().and_then(|line| line.text.as_deref()).unwrap_or_default();
    let words: String = text.split_whitespace().collect();
    xxh3_64(format!("{} {} {words}", remark.code(), remark.analysis.launch.name.unqualified()).as_bytes())
}

/// Describes a finding with the paragraphs of its manual page.
fn sarif_rule(code: FindingCode) -> Value {
    let paragraphs: Vec<_> = findings::manual(code).collect();
    json!({
        "id": code,
        "shortDescription": {"text": paragraphs.first()},
        "fullDescription": {"text": paragraphs.get(1).or(paragraphs.first())},
        "help": {"text": paragraphs.join("\n\n")},
    })
}

/// One remark with its place, and with its best fix if that is safe without a compiler's check.
fn sarif_result(CiAnnotation { level, remark, message }: &CiAnnotation<'_>, relocate: Relocate<'_>) -> Value {
    // Code scanning drops a result without a place, so one about a whole launch points at its input.
    let (path, line) = match remark.location() {
        Some(location) => (relocate(&location.file), location.line),
        None => (remark.analysis.input().to_owned(), 1),
    };
    let place = json!({"physicalLocation": {"artifactLocation": {"uri": uri(&path)}, "region": {"startLine": line}}});
    let text = sarif_text(message);
    let mut result = json!({"ruleId": remark.code(), "level": level, "message": {"text": text}, "locations": [place]});
    if let Some(line) = remark.line()
        && let Some(best) = remark.analysis.fixes_of(line).next()
        && best.needs_no_compiler()
    {
        result["fixes"] = json!([sarif_fix(best, &remark.analysis.launch.sources, relocate)]);
    }
    result
}
