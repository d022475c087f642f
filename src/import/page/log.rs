//! What ncu prints without `--csv`: details, raw and summary pages as aligned text.

use std::sync::LazyLock;

use regex::Regex;

use super::drafts::{Drafts, Property, whole_number};
use crate::import::ImportError;

/// `name (grid)x(block), Context 1, …`; before 2023 a date stood in place of the sizes.
static LAUNCH: LazyLock<Regex> = LazyLock::new(|| {
    let sizes = r"(?: (?<grid>\([\d, ]+\))x(?<block>\([\d, ]+\)))?";
    Regex::new(&format!(r"^\s*(?<name>\S.*?){sizes}(?:, \d{{4}}-\w+-\d+ [\d:]+)?, (?<rest>(?:Context|Device) \d.*)$"))
        .expect("valid")
});
/// Rules are a few lines; anything longer is the program's output.
const MAX_RULE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Log {
    process: Option<u32>,
    /// Whether a launch has begun in this form.
    open: bool,
    /// Rules of dashes since the last blank line. A table has two, or three with its titles.
    rules: usize,
    titled: bool,
    /// A raw page has no rule above its titles, and a blank line in place of one below its rows.
    unruled: bool,
    paragraph: String,
}

impl Log {
    pub fn push(&mut self, line: &str, number: u64, drafts: &mut Drafts) -> Result<(), ImportError> {
        let text = line.trim();
        if let Some((process, _)) =
            text.strip_prefix('[').and_then(|rest| rest.split_once("] ")).filter(|_| text.contains('@'))
        {
            self.process = whole_number(process);
        } else if let Some(launch) =
            (text.contains(", Context ") || text.contains(", Device ")).then(|| LAUNCH.captures(line)).flatten()
        {
            self.end_paragraph(number, drafts)?;
            (self.open, self.rules) = (true, 0);
            let draft = drafts.start()?;
            draft.launch.process = self.process;
            let part = |name| launch.name(name).map_or("", |part| part.as_str());
            let after = |label| part("rest").split(", ").find_map(|item| item.strip_prefix(label)).unwrap_or("");
            let properties = [
                (Property::Signature, part("name")),
                (Property::Grid, part("grid")),
                (Property::Block, part("block")),
                (Property::Capability, after("CC ")),
                (Property::Invocations, after("Invocations ")),
            ];
            properties.into_iter().try_for_each(|(property, text)| draft.set(property, "", text, number))?;
        } else if text.starts_with("---") {
            self.rules += 1;
        } else if text.is_empty() || text.starts_with("Section:") {
            self.end_paragraph(number, drafts)?;
            if self.unruled || !self.in_table() {
                (self.rules, self.titled) = (0, false);
            }
        } else if text.starts_with("Metric Name") {
            (self.unruled, self.rules, self.titled) = (self.rules == 0, 1, true);
        } else if self.open && self.in_table() {
            metric(text, number, drafts)?;
        } else if self.open && self.paragraph.len() < MAX_RULE_BYTES {
            self.paragraph.extend([text, " "]);
        }
        Ok(())
    }

    /// Whether the last table still lacks its closing rule.
    pub fn in_table(&self) -> bool {
        self.open && self.rules > 0 && self.rules < 2 + usize::from(self.titled)
    }

    pub fn end_paragraph(&mut self, number: u64, drafts: &mut Drafts) -> Result<(), ImportError> {
        let paragraph = std::mem::take(&mut self.paragraph);
        drafts.last().map_or(Ok(()), |draft| draft.read_rule(&paragraph, number))
    }
}

/// `name [unit] value`, where a name may hold spaces and a summary has three values, the mean last.
fn metric(text: &str, number: u64, drafts: &mut Drafts) -> Result<(), ImportError> {
    let words: Vec<_> = text.split_ascii_whitespace().collect();
    let is_summary = drafts.last().is_some_and(|draft| draft.launch.averaged_over.is_some());
    let Some(label) = words.len().checked_sub(if is_summary { 3 } else { 1 }).map(|length| &words[..length]) else {
        return Ok(());
    };
    let value = words[words.len() - 1];
    drafts.witness(value);
    let with_unit = || label.split_last().and_then(|(unit, name)| Some((Property::titled(&name.join(" "))?, *unit)));
    match (Property::titled(&label.join(" ")).map(|property| (property, "")).or_else(with_unit), drafts.last()) {
        (
            Some((property @ (Property::Metric(_) | Property::GridSide(_) | Property::BlockSide(_)), unit)),
            Some(draft),
        ) if unit != "(!)" && value.contains(|c: char| c.is_ascii_digit()) => draft.set(property, unit, value, number),
        _ => Ok(()),
    }
}
