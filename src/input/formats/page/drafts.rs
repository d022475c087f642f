//! Launches in the making, from any page of counters. Values stay text until the whole page has
//! shown which decimal mark it uses.

use rustc_hash::FxHashMap;

use super::number::{DecimalMark, NumberCell, unit_size, whole_number};
use super::property::LaunchProperty;
use super::rules::QuotedCounts;
use crate::input::formats::shape::ShapeBuilder;
use crate::input::formats::{ImportError, MAX_LAUNCHES};
use crate::profile::{KernelName, Launch, Metric, Workload};

struct UnparsedMetric {
    metric: Metric,
    line: u64,
    unit: f64,
    text: String,
}

#[derive(Default)]
pub struct LaunchDraft {
    pub launch: Launch,
    values: Vec<UnparsedMetric>,
    sides: ShapeBuilder,
}

impl LaunchDraft {
    pub fn set(&mut self, property: LaunchProperty, unit: &str, text: &str, line: u64) -> Result<(), ImportError> {
        let launch = &mut self.launch;
        match property {
            _ if text.is_empty() => {}
            LaunchProperty::Id => launch.id = whole_number(text).unwrap_or(launch.id),
            LaunchProperty::Process => {
                launch.process = whole_number(text.trim_start_matches('[').split(']').next().unwrap_or(text))
            }
            // The GUI's shortened names have dots in place of what they leave out.
            LaunchProperty::FunctionName if text.contains("..") => {}
            LaunchProperty::Signature | LaunchProperty::FunctionName => {
                let name = KernelName::from_page(text);
                launch.name = KernelName { mangled: launch.name.mangled.take().or(name.mangled), ..name };
                launch.workload = text.parse().unwrap_or(Workload::Kernel);
            }
            LaunchProperty::Mangled => launch.name.mangled = Some(text.into()),
            // The Details page also has a metric of each name, which is the product of the sides.
            LaunchProperty::Grid | LaunchProperty::Block
                if text.split([',', ';']).count() != 3 || !text.contains([' ', '(']) => {}
            LaunchProperty::Grid => launch.grid = text.parse().ok(),
            LaunchProperty::Block => launch.block = text.parse().ok(),
            LaunchProperty::Side(side) => self.sides.set(side, whole_number(text)),
            LaunchProperty::Grouping => {}
            LaunchProperty::Device => launch.device = Some(text.into()),
            LaunchProperty::Capability => launch.arch = text.parse().ok(),
            // Each range reads `"domain:name:payload…"`.
            LaunchProperty::Nvtx => {
                launch.nvtx.extend(text.split('"').filter_map(|range| range.split(':').nth(1)).map(str::to_owned))
            }
            LaunchProperty::Invocations => launch.averaged_over = whole_number(text),
            LaunchProperty::Metric(Metric::Duration) if text.trim().to_ascii_lowercase().ends_with("nan") => {
                launch.has_failed = true
            }
            LaunchProperty::Metric(metric) if self.values.iter().any(|value| value.metric == metric) => {}
            // ncu scales times and sizes, so without their units they are unknown.
            LaunchProperty::Metric(metric) if unit.is_empty() && metric.is_scaled() => {}
            LaunchProperty::Metric(metric) => {
                let unit = unit_size(unit).ok_or_else(|| ImportError::Unit {
                    line,
                    what: metric.name(),
                    found: unit.into(),
                })?;
                self.values.push(UnparsedMetric { metric, line, unit, text: text.into() });
            }
        }
        Ok(())
    }

    pub fn has(&self, metric: Metric) -> bool {
        self.values.iter().any(|value| value.metric == metric)
    }

    pub fn take_quote(
        &mut self,
        QuotedCounts { rule, counts }: QuotedCounts<'_>,
        line: u64,
    ) -> Result<(), ImportError> {
        if !self.launch.ncu_rules.contains(&rule) {
            self.launch.ncu_rules.push(rule);
        }
        counts.into_iter().try_for_each(|(metric, count)| self.set(LaunchProperty::Metric(metric), "", count, line))
    }

    fn finish(self, mark: Option<DecimalMark>) -> Result<Launch, ImportError> {
        let mut launch = self.launch;
        for UnparsedMetric { metric, line, unit, text } in &self.values {
            let cell = NumberCell { line: *line, what: metric.name(), text };
            let value = if metric.is_count() {
                cell.count(*unit)?.map(|count| count as f64)
            } else {
                cell.real(mark)?.map(|value| value * unit)
            };
            if let Some(value) = value {
                launch.metrics.offer(*metric, value);
            }
        }
        launch.arch = launch.arch.or(launch.metrics.arch());
        self.sides.apply(&mut launch);
        if launch.workload != Workload::Kernel {
            // Its sizes are the largest of its kernels'.
            (launch.grid, launch.block) = (None, None);
        }
        Ok(launch)
    }
}

#[derive(Default)]
pub struct LaunchDrafts {
    drafts: Vec<LaunchDraft>,
    /// The position at which each run but the first begins.
    runs: Vec<usize>,
    /// Of the last run.
    by_key: FxHashMap<String, usize>,
    mark: Option<DecimalMark>,
}

impl LaunchDrafts {
    pub fn len(&self) -> usize {
        self.drafts.len()
    }

    pub fn start(&mut self) -> Result<&mut LaunchDraft, ImportError> {
        let position = self.drafts.len();
        if position == MAX_LAUNCHES {
            return Err(ImportError::limit("launches", MAX_LAUNCHES as u64));
        }
        let id = position.saturating_sub(self.runs.last().copied().unwrap_or(0)) as u32;
        let launch = Launch { id, name: KernelName::unknown(), ..Launch::default() };
        self.drafts.push(LaunchDraft { launch, ..LaunchDraft::default() });
        Ok(&mut self.drafts[position])
    }

    /// The launches to come are of another page, which may number and name them as the last did.
    pub fn start_run(&mut self) {
        if self.runs.last().copied().unwrap_or(0) < self.drafts.len() {
            self.runs.push(self.drafts.len());
            self.by_key = FxHashMap::default();
        }
    }

    /// The launch that `key` names, and whether it is new. A sorted sheet scatters a launch's rows.
    pub fn keyed(&mut self, key: String) -> Result<(&mut LaunchDraft, bool), ImportError> {
        let next = self.drafts.len();
        match *self.by_key.entry(key).or_insert(next) {
            known if known < next => Ok((&mut self.drafts[known], false)),
            _ => Ok((self.start()?, true)),
        }
    }

    pub fn get(&mut self, position: usize) -> Option<&mut LaunchDraft> {
        self.drafts.get_mut(position)
    }

    pub fn last(&mut self) -> Option<&mut LaunchDraft> {
        self.drafts.last_mut()
    }

    /// Drops the launches from this position on, which a cut left incomplete.
    pub fn truncate(&mut self, position: usize) {
        self.drafts.truncate(position);
    }

    /// Any value can show the decimal mark, whether we use its metric or not.
    pub fn witness(&mut self, value: &str) {
        self.mark = self.mark.or_else(|| DecimalMark::shown_by(value));
    }

    /// The launches of each run. `usual` is the mark to assume where no value shows it.
    pub fn finish(self, usual: Option<DecimalMark>) -> Result<Vec<Vec<Launch>>, ImportError> {
        let mut runs = vec![Vec::new(); self.runs.len() + 1];
        for (position, draft) in self.drafts.into_iter().enumerate() {
            runs[self.runs.partition_point(|&start| start <= position)].push(draft.finish(self.mark.or(usual))?);
        }
        Ok(runs)
    }
}
