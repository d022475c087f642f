//! What ncu prints without `--csv`: details, raw and summary pages as aligned text, or a part that someone pasted.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use rustc_hash::FxHashSet;

use super::drafts::LaunchDrafts;
use super::number::{unit_size, whole_number};
use super::pages::PageReader;
use super::prefix::is_process;
use super::property::LaunchProperty;
use super::rules::quotes;
use crate::input::formats::ImportError;
use crate::profile::Metric;

/// `name (grid)x(block), Context 1, …`; before 2023 a date stood in place of the sizes.
static LAUNCH: LazyLock<Regex> = LazyLock::new(|| {
    let sizes = r"(?: (?<grid>\([\d, ]+\))x(?<block>\([\d, ]+\)))?";
    let rest = r"(?<rest>(?:Context|Device|Invocations) \d.*)";
    Regex::new(&format!(r"^\s*(?<name>\S.*?){sizes}(?:, \d{{4}}-\w+-\d+ [\d:]+)?, {rest}$")).expect("valid")
});
/// Rules are a few lines; anything longer is the program's output.
const MAX_RULE_BYTES: usize = 4096;
const RULE_KINDS: [&str; 4] = ["OPT ", "INF ", "WRN ", "ERR "];

#[derive(Default)]
pub struct LogReader {
    process: Option<u32>,
    /// Those of the current run. One that comes again starts the next.
    processes: FxHashSet<u32>,
    /// A summary by GPU gives it once, above its kernels.
    capability: String,
    open: Option<OpenLaunch>,
    /// Lines of dashes since the last blank line. A table has two, or three with its titles.
    dashes: usize,
    titled: bool,
    /// A blank line ends the table, in place of dashes: that of a raw page, which has none above it, or a rule's.
    unruled: bool,
    paragraph: String,
}

/// The launch that figures belong to, by its position among the drafts.
#[derive(Clone, Copy)]
enum OpenLaunch {
    Headed(usize),
    /// Its figures came without a heading.
    Pasted(usize),
}

fn launch_heading(line: &str) -> Option<Captures<'_>> {
    let may_be =
        !line.starts_with('"') && [", Context ", ", Device ", ", Invocations "].iter().any(|word| line.contains(word));
    may_be.then(|| LAUNCH.captures(line)).flatten()
}

/// Whether the line names a process or a launch, even in the middle of a table of CSV.
pub fn is_heading(line: &str) -> bool {
    is_process(line.trim_start()) || launch_heading(line).is_some()
}

impl LogReader {
    pub fn push(&mut self, line: &str, number: u64, pages: &mut PageReader) -> Result<(), ImportError> {
        // A mail or a forum quotes with `>`.
        let text = line.trim_start_matches(['>', ' ', '\t']).trim_end();
        if is_process(text) {
            self.end_launch(number, &mut pages.drafts)?;
            self.start_process(text, pages);
        } else if let Some(heading) = launch_heading(text) {
            self.end_launch(number, &mut pages.drafts)?;
            pages.end_table();
            self.start_launch(&heading, number, &mut pages.drafts)?;
        } else if let Some((_, capability)) = text.strip_prefix("Device ").and_then(|rest| rest.split_once(", CC ")) {
            self.capability = capability.into();
        } else {
            self.push_body(text, number, &mut pages.drafts)?;
        }
        Ok(())
    }

    fn start_process(&mut self, text: &str, pages: &mut PageReader) {
        self.process = text[1..].split(']').next().and_then(whole_number);
        if let Some(process) = self.process.filter(|_| !pages.has_table())
            && !self.processes.insert(process)
        {
            self.processes = FxHashSet::from_iter([process]);
            pages.drafts.start_run();
        }
    }

    fn start_launch(
        &mut self,
        heading: &Captures<'_>,
        number: u64,
        drafts: &mut LaunchDrafts,
    ) -> Result<(), ImportError> {
        self.open = Some(OpenLaunch::Headed(drafts.len()));
        let draft = drafts.start()?;
        draft.launch.process = self.process;
        let part = |name| heading.name(name).map_or("", |part| part.as_str());
        let after = |label| part("rest").split(", ").find_map(|item| item.strip_prefix(label));
        let properties = [
            (LaunchProperty::Signature, part("name")),
            (LaunchProperty::Grid, part("grid")),
            (LaunchProperty::Block, part("block")),
            (LaunchProperty::Capability, after("CC ").unwrap_or(&self.capability)),
            (LaunchProperty::Invocations, after("Invocations ").unwrap_or("")),
        ];
        properties.into_iter().try_for_each(|(property, text)| draft.set(property, "", text, number))
    }

    fn push_body(&mut self, text: &str, number: u64, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        let starts_rule = RULE_KINDS.iter().any(|kind| text.starts_with(kind));
        if starts_rule || text.is_empty() || text.starts_with("Section:") {
            self.end_paragraph(number, drafts)?;
            // The dashes between two rules open no table.
            if !text.is_empty() || self.unruled || !self.is_in_table() {
                (self.dashes, self.titled) = (0, false);
            }
        }
        if text.starts_with("---") {
            self.dashes += 1;
        } else if text.starts_with("Metric Name") {
            (self.unruled, self.dashes, self.titled) = (self.dashes == 0 || text.ends_with("Guidance"), 1, true);
        } else if self.is_in_table() && (self.titled || matches!(self.open, Some(OpenLaunch::Headed(_)))) {
            self.push_metric(text, number, drafts)?;
        } else if text.split_ascii_whitespace().next().is_some_and(|first| first.contains('_')) {
            self.push_metric(&text.replace([':', '='], " "), number, drafts)?;
            self.extend_paragraph(text);
        } else {
            self.extend_paragraph(text);
        }
        Ok(())
    }

    fn extend_paragraph(&mut self, text: &str) {
        if self.paragraph.len() < MAX_RULE_BYTES && !text.is_empty() {
            self.paragraph.extend([text, " "]);
        }
    }

    /// Whether the last table still lacks its closing dashes.
    fn is_in_table(&self) -> bool {
        self.dashes > 0 && self.dashes < 2 + usize::from(self.titled)
    }

    /// `name [unit] value`, where a name may hold spaces and a summary has three values, the mean last.
    fn push_metric(&mut self, text: &str, number: u64, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        let words: Vec<_> = without_instances(text).split_ascii_whitespace().collect();
        let is_summary =
            self.position().and_then(|at| drafts.get(at)).is_some_and(|draft| draft.launch.averaged_over.is_some());
        let Some((&value, label)) = words.split_last() else { return Ok(()) };
        let label = &label[..label.len().saturating_sub(if is_summary { 2 } else { 0 })];
        drafts.witness(value);
        let with_unit =
            || label.split_last().and_then(|(unit, name)| Some((LaunchProperty::titled(&name.join(" "))?, *unit)));
        let Some((property, unit)) =
            LaunchProperty::titled(&label.join(" ")).map(|property| (property, "")).or_else(with_unit)
        else {
            return Ok(());
        };
        let is_number = value.starts_with(|c: char| c.is_ascii_digit());
        let metric = match property {
            // A failed launch has `(!) nan`.
            LaunchProperty::Metric(Metric::Duration) if value.ends_with("nan") => Some(Metric::Duration),
            // Outside a table, a sentence may start with a metric's name.
            LaunchProperty::Metric(metric)
                if is_number && (self.is_in_table() && unit != "(!)" || unit_size(unit).is_some()) =>
            {
                Some(metric)
            }
            LaunchProperty::Side(_) if is_number => None,
            _ => return Ok(()),
        };
        let position = self.launch_for(metric, drafts)?;
        drafts.get(position).map_or(Ok(()), |draft| draft.set(property, unit, value, number))
    }

    fn position(&self) -> Option<usize> {
        self.open.map(|(OpenLaunch::Headed(position) | OpenLaunch::Pasted(position))| position)
    }

    /// Without headings, only a figure that comes again shows that another launch has begun.
    fn launch_for(&mut self, metric: Option<Metric>, drafts: &mut LaunchDrafts) -> Result<usize, ImportError> {
        let mut has_it = |position| drafts.get(position).zip(metric).is_some_and(|(draft, metric)| draft.has(metric));
        match self.open {
            Some(OpenLaunch::Headed(position)) => Ok(position),
            Some(OpenLaunch::Pasted(position)) if !has_it(position) => Ok(position),
            _ => {
                let position = drafts.len();
                drafts.start()?;
                self.open = Some(OpenLaunch::Pasted(position));
                Ok(position)
            }
        }
    }

    fn end_paragraph(&mut self, number: u64, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        let paragraph = std::mem::take(&mut self.paragraph);
        for quote in quotes(&paragraph) {
            if quote.counts.is_empty() && self.open.is_none() {
                continue;
            }
            let position = self.launch_for(quote.counts.first().map(|&(metric, _)| metric), drafts)?;
            drafts.get(position).map_or(Ok(()), |draft| draft.take_quote(quote, number))?;
        }
        Ok(())
    }

    pub fn end_launch(&mut self, number: u64, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        self.end_paragraph(number, drafts)?;
        (self.open, self.dashes, self.titled) = (None, 0, false);
        Ok(())
    }

    pub fn finish(mut self, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        if let Some(OpenLaunch::Headed(position)) = self.open.filter(|_| self.is_in_table()) {
            drafts.truncate(position);
            return Err(ImportError::CutOff);
        }
        self.end_paragraph(0, drafts)
    }
}

/// `--print-metric-instances` adds them after the value, in parentheses.
fn without_instances(text: &str) -> &str {
    let follows_value = |&(at, _): &(usize, &str)| {
        let value = text[..at].rsplit(' ').next().unwrap_or("");
        value.starts_with(|c: char| c.is_ascii_digit()) && text[at + 2..].starts_with(|c: char| c.is_ascii_digit())
    };
    text.match_indices(" (").find(follows_value).map_or(text, |(at, _)| &text[..at])
}
