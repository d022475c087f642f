//! From one launch to its answer.

use std::sync::Arc;

use super::answer::{Answer, Instruction, Line, ReplayResult, Verdict};
use super::findings::{self, Facts};
use super::interference::Interference;
use super::ledger::Ledger;
use super::{Depth, Options, lines, sweep};
use crate::correlate::{Access, accesses};
use crate::fix::{self, Fix};
use crate::model::time::{self, Load};
use crate::model::{Estimate, occupancy};
use crate::profile::{AccessKind, Launch, Metric, Profile, known_total, total};
use crate::replay::{Replay, Status, replay};
use crate::sass;

/// What follows from a launch's code and Source counts, and so holds for every launch that shares them.
pub struct Study<'a> {
    accesses: Vec<Access<'a>>,
    replay: Replay,
    lines: Vec<Line>,
    instructions: Option<Arc<[Instruction]>>,
    fixes: Option<Arc<[Fix]>>,
}

impl<'a> Study<'a> {
    pub fn new(launch: &'a Launch, options: &Options) -> Self {
        let accesses = accesses(launch);
        let has_excess = accesses.iter().any(|access| access.cost.excess > 0);
        let in_full = options.depth == Depth::Fixes;
        let replay = if in_full || options.depth == Depth::Causes && has_excess {
            replay(launch, &options.arguments)
        } else {
            Replay::default()
        };
        let arrays = if has_excess { fix::arrays(launch, &accesses, &replay) } else { Vec::new() };
        Self {
            lines: lines::lines(launch, &accesses, &replay, &arrays),
            instructions: in_full.then(|| {
                accesses.iter().enumerate().map(|(position, access)| instruction(position, access, &replay)).collect()
            }),
            fixes: in_full.then(|| fix::fixes(launch, &accesses, &replay, &arrays, &options.arguments).into()),
            accesses,
            replay,
        }
    }

    pub fn answer(&self, profile: &Profile, launch: &Launch, options: &Options) -> Answer {
        let (cost, count) = (launch.cost(), |metric| launch.metrics.count(metric));
        let ledger = Ledger::total(launch, &self.accesses);
        let interference = Interference::new(launch, &self.accesses, ledger.as_ref());
        let verdict = self.verdict(launch, ledger.as_ref());
        let saving = cost.and_then(|cost| self.saving(launch, cost.excess, 0..self.accesses.len()));
        let mut lines = if launch.executions.is_empty() {
            lines::lines(launch, &[], &self.replay, &[])
        } else {
            self.lines.clone()
        };
        for line in lines.iter_mut().filter(|line| line.cost.excess > 0) {
            line.time_saved =
                self.saving(launch, line.cost.excess, line.accesses.iter().copied()).map(|saving| saving.share);
        }
        let resident_warps = occupancy::blocks_per_sm(launch, 0)
            .zip(launch.block)
            .map(|(blocks, block)| blocks as f64 * block.warps() as f64);
        let has_excess = verdict == Verdict::AddressConflicts;

        let mut answer = Answer {
            input: profile.input.clone(),
            id: launch.id,
            kernel: launch.name.plain.clone(),
            workload: launch.workload,
            grid: launch.grid,
            block: launch.block,
            device: launch.device.clone(),
            arch: launch.arch,
            nvtx: launch.nvtx.clone(),
            averaged_over: launch.averaged_over,
            duration_ns: count(Metric::Duration),
            application_share: None,
            registers: count(Metric::Registers),
            shared_bytes: launch.shared_bytes(),
            occupancy: resident_warps
                .zip(launch.metrics.get(Metric::WarpsPerSm))
                .map(|(resident, most)| (resident / most).min(1.0)),
            waves: launch.metrics.get(Metric::Waves),
            verdict,
            requests: known_total(self.accesses.iter().map(Access::requests)).filter(|_| !launch.executions.is_empty()),
            wavefronts: cost.and_then(|cost| cost.wavefronts),
            ideal: cost.and_then(|cost| cost.ideal),
            excess: cost.map(|cost| cost.excess),
            hardware_conflicts: ledger.as_ref().map(|ledger| ledger.counter),
            ledger,
            arbitration: interference.arbitration,
            time_saved: if has_excess {
                saving.map(|saving| saving.share)
            } else {
                (verdict != Verdict::Undetermined).then_some(Estimate::ZERO)
            },
            next_limit: saving.filter(|_| has_excess).map(|saving| saving.next_limit),
            shared_stalls: shared_stalls(launch),
            findings: Vec::new(),
            lines,
            inferred_arguments: if has_excess { self.replay.inferred.clone() } else { Vec::new() },
            at_grid: options.grid.and_then(|grid| interference.project(grid)),
            instructions: self.instructions.clone(),
            fixes: self.fixes.clone(),
            outlook: Vec::new(),
            name: launch.name.clone(),
            sources: launch.sources.clone(),
        };
        answer.findings = findings::find(&Facts {
            answer: &answer,
            launch,
            form: profile.form,
            accesses: &self.accesses,
            replay: &self.replay,
        });
        if options.depth == Depth::Fixes {
            answer.outlook = sweep::outlook(&answer, &interference);
        }
        answer
    }

    fn verdict(&self, launch: &Launch, ledger: Option<&Ledger>) -> Verdict {
        let Some(cost) = launch.cost() else {
            let idle = launch.metrics.count(Metric::Wavefronts) == Some(0) && launch.shared_bytes().is_none();
            return if idle || launch.shared_bytes() == Some(0) {
                Verdict::NoSharedMemory
            } else {
                Verdict::Undetermined
            };
        };
        let untouched = self.accesses.is_empty()
            && (cost.wavefronts == Some(0) || !launch.executions.is_empty() || launch.shared_bytes() == Some(0));
        match (cost.excess, ledger) {
            (1.., _) => Verdict::AddressConflicts,
            _ if untouched => Verdict::NoSharedMemory,
            (_, Some(Ledger { counter: 1.., .. })) => Verdict::CounterOnly,
            _ => Verdict::ConflictFree,
        }
    }

    /// What removing `excess`, which belongs to the accesses at `positions`, saves.
    fn saving(&self, launch: &Launch, excess: u64, positions: impl Iterator<Item = usize>) -> Option<time::Saving> {
        let (cycles, used) = (launch.metrics.elapsed_cycles()?, |metric| launch.metrics.fraction(metric));
        let copies =
            positions.map(|n| &self.accesses[n]).filter(|access| access.kind().is_some_and(AccessKind::is_copy));
        Some(time::saving(Load {
            excess: excess as f64 / cycles,
            copy_excess: total(copies.map(|access| access.cost.excess)) as f64 / cycles,
            l1: used(Metric::L1Use).or(used(Metric::L1Throughput))?,
            dram: used(Metric::DramUse)?,
            l2: used(Metric::L2Use)?,
            sm: used(Metric::SmUse)?,
            stalls: shared_stalls(launch),
        }))
    }
}

fn shared_stalls(launch: &Launch) -> Option<f64> {
    /// With fewer samples, a share of them is noise.
    const ENOUGH: f64 = 100.0;
    let metric = |metric| launch.metrics.get(metric);
    let samples = metric(Metric::Samples).filter(|&samples| samples >= ENOUGH)?;
    Some(((metric(Metric::ShortScoreboardSamples)? + metric(Metric::MioThrottleSamples)?) / samples).min(1.0))
}

fn instruction(position: usize, access: &Access<'_>, replay: &Replay) -> Instruction {
    let (sass, own) = (access.listing.text(access.offset), access.site.chain.first());
    let unreplayed =
        if access.kind() == Some(AccessKind::TensorRead) { Status::NotModelled } else { Status::Unverified };
    let replayed = replay.accesses.get(position);
    Instruction {
        function: access.execution.function.name.clone(),
        offset: access.offset,
        opcode: sass.as_deref().and_then(sass::opcode).map(str::to_owned),
        sass,
        requests: access.requests(),
        cost: access.cost,
        file: own.map(|place| place.file.clone()),
        line: own.map(|place| place.line),
        inlined_at: access.site.chain.iter().skip(1).cloned().collect(),
        replay: ReplayResult {
            status: replayed.map_or(unreplayed, |replayed| replayed.status),
            wavefronts_per_request: replayed.and_then(|replayed| replayed.wavefronts_per_request),
        },
        position,
    }
}
