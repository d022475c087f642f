//! Launches in the making, from any page of counters. Values stay text until the whole page has
//! shown which decimal mark it uses.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::number::{Cell, DecimalMark, unit_size};
use crate::import::{ImportError, MAX_LAUNCHES};
use crate::profile::{Dim3, KernelName, Launch, Metric, NcuRule, Workload};

/// What a column or row of a counter page holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Property {
    Id,
    Process,
    Signature,
    FunctionName,
    Mangled,
    Grid,
    Block,
    GridSide(usize),
    BlockSide(usize),
    Device,
    Capability,
    Nvtx,
    Invocations,
    Metric(Metric),
}

impl Property {
    pub fn titled(title: &str) -> Option<Self> {
        let axis = |prefix| ["x", "y", "z"].iter().position(|&axis| title.strip_prefix(prefix) == Some(axis));
        Some(match title {
            "ID" => Self::Id,
            "Process ID" | "Process" => Self::Process,
            "Kernel Name" | "Original Demangled Name" => Self::Signature,
            "Function Name" | "Demangled Name" => Self::FunctionName,
            "Mangled Name" => Self::Mangled,
            "Grid Size" => Self::Grid,
            "Block Size" => Self::Block,
            "Device Name" | Metric::DEVICE_NAME => Self::Device,
            "CC" => Self::Capability,
            "Invocations" => Self::Invocations,
            _ if title.contains("Push/Pop_Range") || title.contains("Start/Stop_Range") => Self::Nvtx,
            _ => Metric::named(title)
                .map(Self::Metric)
                .or(axis("launch__grid_dim_").map(Self::GridSide))
                .or(axis("launch__block_dim_").map(Self::BlockSide))?,
        })
    }
}

struct Value {
    metric: Metric,
    line: u64,
    unit: f64,
    text: String,
}

#[derive(Default)]
pub struct Draft {
    pub launch: Launch,
    values: Vec<Value>,
}

impl Draft {
    pub fn set(&mut self, property: Property, unit: &str, text: &str, line: u64) -> Result<(), ImportError> {
        let launch = &mut self.launch;
        let set_side = |size: &mut Option<Dim3>, axis: usize| {
            if let Some(side) = whole_number(text).filter(|&side| side > 0) {
                size.get_or_insert(Dim3([1; 3])).0[axis] = side;
            }
        };
        match property {
            _ if text.is_empty() => {}
            Property::Id => launch.id = whole_number(text).unwrap_or(launch.id),
            Property::Process => {
                launch.process = whole_number(text.trim_start_matches('[').split(']').next().unwrap_or(text))
            }
            // The GUI's shortened names have dots in place of what they leave out.
            Property::FunctionName if text.contains("..") => {}
            Property::Signature | Property::FunctionName => {
                launch.name = KernelName::new(text, launch.name.mangled.as_deref());
                launch.workload = text.parse().unwrap_or(Workload::Kernel);
            }
            Property::Mangled => launch.name.mangled = Some(text.into()),
            // The Details page also has a metric of each name, which is the product of the sides.
            Property::Grid | Property::Block if text.split([',', ';']).count() != 3 || !text.contains([' ', '(']) => {}
            Property::Grid => launch.grid = text.parse().ok(),
            Property::Block => launch.block = text.parse().ok(),
            Property::GridSide(axis) => set_side(&mut launch.grid, axis),
            Property::BlockSide(axis) => set_side(&mut launch.block, axis),
            Property::Device => launch.device = Some(text.into()),
            Property::Capability => launch.arch = text.parse().ok(),
            // Each range reads `"domain:name:payload…"`.
            Property::Nvtx => {
                launch.nvtx.extend(text.split('"').filter_map(|range| range.split(':').nth(1)).map(str::to_owned))
            }
            Property::Invocations => launch.averaged_over = whole_number(text),
            Property::Metric(metric) if self.values.iter().any(|value| value.metric == metric) => {}
            // ncu scales times and sizes, so without their units they are unknown.
            Property::Metric(metric) if unit.is_empty() && metric.is_scaled() => {}
            Property::Metric(metric) => {
                let unit = unit_size(unit).ok_or_else(|| ImportError::Unit {
                    line,
                    what: metric.name(),
                    found: unit.into(),
                })?;
                self.values.push(Value { metric, line, unit, text: text.into() });
            }
        }
        Ok(())
    }

    /// A Details page has none of the shared counts, but ncu's rules quote some.
    pub fn read_rule(&mut self, text: &str, line: u64) -> Result<(), ImportError> {
        static EXCESS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"uncoalesced shared accesses resulting in a total of (\d+) excessive wavefronts \(\d+% of the total (\d+) ").expect("valid")
        });
        if text.contains("memory access pattern for shared") && !self.launch.ncu_rules.contains(&NcuRule::Counter) {
            self.launch.ncu_rules.push(NcuRule::Counter);
        }
        if let Some(counts) = EXCESS.captures(text) {
            self.launch.ncu_rules.push(NcuRule::Source);
            self.set(Property::Metric(Metric::SourceExcess), "", &counts[1], line)?;
            self.set(Property::Metric(Metric::SourceWavefronts), "", &counts[2], line)?;
        }
        Ok(())
    }

    fn finish(self, mark: Option<DecimalMark>) -> Result<Launch, ImportError> {
        let mut launch = self.launch;
        for Value { metric, line, unit, text } in &self.values {
            let cell = Cell { line: *line, what: metric.name(), text };
            let value = if metric.is_count() {
                cell.count(*unit)?.map(|count| count as f64)
            } else {
                cell.real(mark)?.map(|value| value * unit)
            };
            launch.has_failed |= *metric == Metric::Duration && text.trim().to_ascii_lowercase().ends_with("nan");
            if let Some(value) = value {
                launch.metrics.offer(*metric, value);
            }
        }
        launch.arch = launch.arch.or(launch.metrics.arch());
        if launch.workload != Workload::Kernel {
            // Its sizes are the largest of its kernels'.
            (launch.grid, launch.block) = (None, None);
        }
        Ok(launch)
    }
}

pub fn whole_number(text: &str) -> Option<u32> {
    Cell { line: 0, what: "", text }.count(1.0).ok()??.try_into().ok()
}

#[derive(Default)]
pub struct Drafts {
    drafts: Vec<Draft>,
    by_key: FxHashMap<String, usize>,
    mark: Option<DecimalMark>,
}

impl Drafts {
    pub fn len(&self) -> usize {
        self.drafts.len()
    }

    pub fn start(&mut self) -> Result<&mut Draft, ImportError> {
        let id = self.drafts.len();
        if id == MAX_LAUNCHES {
            return Err(ImportError::limit("launches", MAX_LAUNCHES as u64));
        }
        self.drafts.push(Draft { launch: Launch { id: id as u32, ..Launch::default() }, values: Vec::new() });
        Ok(&mut self.drafts[id])
    }

    /// The launch that `key` names, and whether it is new. A sorted sheet scatters a launch's rows.
    pub fn keyed(&mut self, key: String) -> Result<(&mut Draft, bool), ImportError> {
        let next = self.drafts.len();
        match *self.by_key.entry(key).or_insert(next) {
            known if known < next => Ok((&mut self.drafts[known], false)),
            _ => Ok((self.start()?, true)),
        }
    }

    pub fn get(&mut self, position: usize) -> Option<&mut Draft> {
        self.drafts.get_mut(position)
    }

    pub fn last(&mut self) -> Option<&mut Draft> {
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

    /// `usual` is the mark to assume where no value shows it.
    pub fn finish(self, usual: Option<DecimalMark>) -> Result<Vec<Launch>, ImportError> {
        self.drafts.into_iter().map(|draft| draft.finish(self.mark.or(usual))).collect()
    }
}
