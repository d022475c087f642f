//! Assembles a source page's sections into launches.
//!
//! The page does not mark launches. It gives a callee a section like a kernel's, splits a function
//! by file, and in ncu 2025.3 repeats sections and rows.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use strum::IntoEnumIterator;

use super::listing::{self, ListedInstruction};
use crate::input::formats::counts::{ExecutionBuilder, MAX_INSTRUCTIONS, PerMetric, tell_excess};
use crate::input::formats::{ImportError, MAX_LAUNCHES};
use crate::profile::{
    Execution, Function, FunctionCode, InputForm, KernelName, Launch, LineCost, Location, Metric, Offset, Profile,
    Provenance, SourceMetric, SourceText, Sources, known_total,
};

/// The rows of one function in one launch, so far.
struct OpenSection {
    position: usize,
    files: FxHashSet<Option<Arc<str>>>,
    rows: Vec<ListedInstruction>,
    /// Whether rows are missing where a cut cannot have taken them.
    is_edited: bool,
}

/// One function in one launch.
struct FunctionSection {
    name: KernelName,
    execution: Execution,
    totals: PerMetric<Option<u64>>,
    /// Of every count, stall samples included, in which two real launches differ.
    fingerprint: u64,
    by_file: bool,
    shape: listing::CallRole,
}

#[derive(Default)]
pub struct FunctionSections {
    pub line_costs: Option<Vec<LineCost>>,
    current: Option<Arc<str>>,
    open: FxHashMap<Arc<str>, OpenSection>,
    closed: BTreeMap<usize, FunctionSection>,
    opened: usize,
    functions: FxHashSet<Arc<Function>>,
    sources: BTreeMap<Arc<str>, BTreeMap<u32, String>>,
    /// Why the first section that had to be dropped was.
    fault: Option<ImportError>,
}

impl FunctionSections {
    /// Starts a function's section. A file that comes again belongs to its next launch.
    pub fn open(&mut self, name: &str, file: Option<Arc<str>>) -> Result<(), ImportError> {
        let name: Arc<str> = name.into();
        if self.open.get(&name).is_some_and(|open| open.files.contains(&file)) {
            self.close(&name, false)?;
        } else if let Some(previous) = self.current.take().filter(|_| file.is_none()) {
            self.close(&previous, false)?;
        }
        if self.opened == MAX_LAUNCHES {
            return Err(ImportError::limit("sections", MAX_LAUNCHES as u64));
        }
        self.opened += 1;
        let fresh =
            OpenSection { position: self.opened, files: FxHashSet::default(), rows: Vec::new(), is_edited: false };
        self.open.entry(name.clone()).or_insert(fresh).files.insert(file);
        self.current = Some(name);
        Ok(())
    }

    pub fn add(&mut self, row: ListedInstruction) -> Result<(), ImportError> {
        if self.current.is_none() {
            self.open(KernelName::UNKNOWN, None)?;
        }
        self.adopt_unnamed(row.address);
        let open = self
            .current
            .as_ref()
            .and_then(|name| self.open.get_mut(name))
            .filter(|open| open.rows.len() < MAX_INSTRUCTIONS);
        open.ok_or_else(|| ImportError::limit("instructions in one function", MAX_INSTRUCTIONS as u64))?.rows.push(row);
        Ok(())
    }

    /// A table that lost its first rows has an unnamed first file. It belongs to the function whose
    /// first instruction, at `address`, falls in one of its holes.
    fn adopt_unnamed(&mut self, address: u64) {
        let Some(name) = self
            .current
            .as_ref()
            .filter(|name| self.open.len() == 2 && self.open.get(*name).is_some_and(|open| open.rows.is_empty()))
        else {
            return;
        };
        let fits = |open: &OpenSection| listing::has_holes_around(&open.rows, address);
        if self.open.get(KernelName::UNKNOWN).is_some_and(fits)
            && let Some((unnamed, named)) = self.open.remove(KernelName::UNKNOWN).zip(self.open.get_mut(name))
        {
            named.rows = unnamed.rows;
        }
    }

    pub fn add_text(&mut self, location: &Location, text: &str) {
        if !matches!(text.trim(), "" | "<Unable to open source file>") {
            self.sources.entry(location.file.clone()).or_default().entry(location.line).or_insert_with(|| text.into());
        }
    }

    /// Drops the section that a cut left incomplete.
    pub fn cut(&mut self) {
        match self.current.take() {
            Some(name) => drop(self.open.remove(&name)),
            None => self.line_costs = None,
        }
    }

    /// Notes that someone has deleted rows of the current section.
    pub fn mark_edited(&mut self) {
        if let Some(open) = self.current.as_ref().and_then(|name| self.open.get_mut(name)) {
            open.is_edited = true;
        }
    }

    /// Drops a section that lacks rows. Only the page's `last` can be cut off.
    fn close(&mut self, name: &str, is_last: bool) -> Result<(), ImportError> {
        let Some(OpenSection { position, files, mut rows, is_edited }) = self.open.remove(name) else { return Ok(()) };
        if rows.is_empty() && !is_last {
            return Ok(());
        }
        let (name, by_file) = (KernelName::from_page(name), !files.contains(&None));
        rows.sort_by_key(|row| row.address);
        let has_holes = listing::has_holes(&rows);
        let ends_well = listing::ends_well(&rows) && (by_file || !is_last || listing::has_exit(&rows));
        if has_holes || !ends_well {
            // A page by file lists instructions out of order, so there a cut leaves holes too.
            let is_cut = is_last && if by_file { !is_edited } else { !has_holes };
            self.fault.get_or_insert(if is_cut { ImportError::CutOff } else { ImportError::LacksRows(name.plain) });
            return Ok(());
        }
        let (function, shape) = listing::function(&name, &rows)?;
        let function = self.functions.get(&function).cloned().unwrap_or_else(|| Arc::new(function));
        self.functions.insert(function.clone());

        rows.dedup_by_key(|row| row.address);
        let collected = collected(&rows);
        let (mut counts, mut totals) =
            (ExecutionBuilder::new(function, MAX_INSTRUCTIONS), collected.map(|is| is.then_some(0_u64)));
        for row in &rows {
            for (metric, total) in SourceMetric::iter().zip(&mut totals) {
                let Some(total) = total else { continue };
                let value = row.counts[metric as usize].unwrap_or(0);
                *total = total.saturating_add(value);
                // Of the rows without a count, only those with an address can be shared accesses.
                if value > 0 || row.text.contains('[') {
                    counts.set(Offset((row.address - rows[0].address) as u32), metric, value);
                }
            }
        }
        let fingerprint = hash(rows.iter().map(|row| (row.address, row.counts)).collect::<Vec<_>>());
        let execution = counts.finish(&collected, None);
        self.closed.insert(position, FunctionSection { name, execution, totals, fingerprint, by_file, shape });
        Ok(())
    }

    /// The launches that are whole, and why any other is not.
    pub fn finish(mut self) -> (Profile, Option<ImportError>) {
        let mut open: Vec<_> = self.open.iter().map(|(name, open)| (open.position, name.clone())).collect();
        open.sort_unstable();
        let last = self.current.take().map(|name| (name, true));
        for (name, is_last) in last.into_iter().chain(open.into_iter().map(|(_, name)| (name, false))) {
            if let Err(error) = self.close(&name, is_last) {
                self.fault.get_or_insert(error);
            }
        }
        let text = |(path, lines)| (path, Arc::new(SourceText { lines, provenance: Provenance::Excerpt }));
        let sources = Arc::new(Sources(self.sources.into_iter().map(text).collect()));
        let mut profile = Profile { form: InputForm::SourcePage, ..Profile::default() };
        let mut groups = group(self.closed.into_values());
        let listed = groups.len();
        groups.dedup_by_key(|group| hash(group.iter().map(|section| section.fingerprint).collect::<Vec<_>>()));
        let lacks_samples =
            groups.iter().flatten().any(|section| section.totals[SourceMetric::Samples as usize].is_none());
        if groups.len() < listed && lacks_samples {
            let doubt = "identical sections count once: without stall samples, only the raw page tells ncu's repeats from launches";
            profile.warnings.push(doubt.into());
        }
        profile.launches = groups.into_iter().map(launch).collect();
        if let Some(line_costs) = self.line_costs {
            if profile.launches.is_empty() {
                profile.launches.push(Launch { name: KernelName::unknown(), ..Launch::default() });
            }
            profile.launches[0].line_costs = line_costs;
        }
        for (id, launch) in (0..).zip(&mut profile.launches) {
            (launch.id, launch.sources) = (id, sources.clone());
        }
        (profile, self.fault)
    }
}

/// The metrics that have a number wherever they need one.
fn collected(rows: &[ListedInstruction]) -> PerMetric<bool> {
    let mut collected = PerMetric::<bool>::default();
    let is_counted = |metric: SourceMetric| rows.iter().all(|row| row.counts[metric as usize].is_some());
    for metric in SourceMetric::iter() {
        let is_missing = |row: &ListedInstruction| row.counts[metric as usize].is_none() && row.may_touch_shared();
        // ncu drops the columns of a cost for a function that has no use for them.
        let is_needless = metric.is_cost() && is_counted(SourceMetric::Executed) && !rows.iter().any(is_missing);
        collected[metric as usize] = is_counted(metric) || is_needless;
    }
    collected
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Puts each kernel first among its callees, which precede it on the SASS page and follow it on the other.
fn group(sections: impl Iterator<Item = FunctionSection>) -> Vec<Vec<FunctionSection>> {
    let (mut groups, mut waiting): (Vec<Vec<FunctionSection>>, Vec<FunctionSection>) = Default::default();
    for section in sections {
        let same = |other: &FunctionSection| other.fingerprint == section.fingerprint;
        match groups.last_mut() {
            _ if !section.shape.is_callee => groups.push(std::iter::once(section).chain(waiting.drain(..)).collect()),
            Some(group) if section.by_file && !group[0].shape.calls.is_empty() => group.push(section),
            _ if waiting.last().is_some_and(same) => {}
            _ => waiting.push(section),
        }
    }
    groups.extend(waiting.into_iter().map(|section| vec![section]));
    groups
}

fn launch(mut group: Vec<FunctionSection>) -> Launch {
    let mut launch = Launch { name: group[0].name.clone(), ..Launch::default() };
    let mut collected = PerMetric::<bool>::default();
    for metric in SourceMetric::iter() {
        let total = known_total(group.iter().map(|section| section.totals[metric as usize]));
        collected[metric as usize] = total.is_some();
        if let Some((metric, total)) = Metric::named(metric.name()).zip(total) {
            launch.metrics.offer(metric, total as f64);
        }
    }
    if group.len() > 1 {
        link(&mut group);
    }
    if tell_excess(&collected) {
        launch.executions = group.into_iter().map(|section| section.execution).collect();
    }
    launch
}

/// Names the callee of each call. ncu prints a target whole, or shifted left by a byte with junk above.
fn link(group: &mut [FunctionSection]) {
    let base = |section: &FunctionSection| match section.execution.function.code {
        FunctionCode::Text { base, .. } => Some((base as u32, section.execution.function.name.clone())),
        FunctionCode::Binary(_) | FunctionCode::Absent => None,
    };
    let names: FxHashMap<u32, String> = group.iter().filter_map(base).collect();
    for section in group.iter_mut().filter(|section| !section.shape.calls.is_empty()) {
        let callee = |target: u64| names.get(&(target as u32)).or(names.get(&((target >> 8) as u32))).cloned();
        let calls = section.shape.calls.iter().filter_map(|&(offset, target)| Some((offset, callee(target)?)));
        Arc::make_mut(&mut section.execution.function).calls = calls.collect();
    }
}
