//! Gathers per-instruction metrics, from a report or a page, into an execution.

use std::collections::BTreeMap;
use std::sync::Arc;

use strum::EnumCount;

use crate::profile::{
    AccessKind, Arch, Cost, Execution, Function, INSTRUCTION_BYTES, Offset, SharedCounts, SourceMetric,
};
use crate::sass::{Action, Listing};

/// Twenty times the largest kernel that we have met.
pub const MAX_INSTRUCTIONS: usize = 1 << 20;

/// A value for each per-instruction metric.
pub type PerMetric<T> = [T; SourceMetric::COUNT];

/// Wavefronts, ideal and excess.
type WavefrontColumnValues = [u64; 3];
const PARTS: [SourceMetric; 3] = [SourceMetric::Wavefronts, SourceMetric::Ideal, SourceMetric::Excess];

/// Whether these metrics tell each instruction's excess.
pub fn tell_excess(collected: &PerMetric<bool>) -> bool {
    cost(collected, WavefrontColumnValues::default()).is_some()
}

fn cost(collected: &PerMetric<bool>, parts: WavefrontColumnValues) -> Option<Cost> {
    let [wavefronts, ideal, excess] = [0, 1, 2].map(|n| collected[PARTS[n] as usize].then_some(parts[n]));
    Cost::from_parts(wavefronts, ideal, excess)
}

pub struct ExecutionBuilder {
    execution: Execution,
    /// Execution counts are kept for this many instructions.
    length: usize,
    parts: BTreeMap<Offset, WavefrontColumnValues>,
    /// Before sm_70 instructions are shorter, so that positions cannot be told from offsets.
    misaligned: bool,
}

impl ExecutionBuilder {
    pub fn new(function: Arc<Function>, length: usize) -> Self {
        let execution = Execution { function, ..Execution::default() };
        Self { execution, length: length.min(MAX_INSTRUCTIONS), parts: BTreeMap::new(), misaligned: false }
    }

    pub fn set(&mut self, offset: Offset, metric: SourceMetric, value: u64) {
        self.misaligned |= !offset.0.is_multiple_of(INSTRUCTION_BYTES);
        let counts = match metric {
            SourceMetric::Executed => &mut self.execution.executed,
            SourceMetric::Threads => &mut self.execution.threads,
            _ => {
                if let Some(part) = PARTS.iter().position(|&part| part == metric) {
                    self.parts.entry(offset).or_default()[part] = value;
                }
                return;
            }
        };
        if value > 0 && offset.index() < self.length {
            counts.resize(counts.len().max(offset.index() + 1), 0);
            counts[offset.index()] = value;
        }
    }

    pub fn finish(self, collected: &PerMetric<bool>, arch: Option<Arch>) -> Execution {
        let mut execution = self.execution;
        if self.misaligned {
            execution.executed.clear();
            execution.threads.clear();
        }
        execution.executed.shrink_to_fit();
        execution.threads.shrink_to_fit();
        let listing = Listing::new(&execution.function.code, arch);
        let has_no_wavefronts = self.parts.values().all(|parts| *parts == WavefrontColumnValues::default());
        let touches_shared = |&SharedCounts { offset, cost }: &SharedCounts| {
            let ran = || execution.active_threads(offset).or(execution.requests(offset)) != Some(0);
            let kind = || match listing.at(offset)?.action() {
                Action::Shared(kind) => Some(kind),
                _ => None,
            };
            match cost.wavefronts {
                // ncu can fail to measure a cp.async or a whole kernel, and then gives no wavefronts.
                Some(0) if !ran() => false,
                Some(0) => kind().is_some_and(|kind| {
                    let is_plain = matches!(kind, AccessKind::Load | AccessKind::Store | AccessKind::MatrixLoad);
                    kind.is_copy() || is_plain && has_no_wavefronts && execution.active_threads(offset).is_some()
                }),
                Some(_) => true,
                None => cost.excess > 0 || ran() && kind().is_some(),
            }
        };
        let counts = self
            .parts
            .iter()
            .filter_map(|(&offset, &parts)| Some(SharedCounts { offset, cost: cost(collected, parts)? }));
        execution.shared = counts.filter(touches_shared).collect();
        execution
    }
}
