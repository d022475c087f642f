//! The counts of a whole grid, from the kernel alone.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::block_sampling::{self, BlockIndex, BlockReplayer};
use super::environment::Environment;
use super::execution::Interpreter;
use super::exploration::{
    AccessVisit, BranchEdge, ConditionOwner, EventCounts, JournalEvent, PathExplorer, UnknownCondition, WeightSource,
};
use super::loop_skipping::LoopSkipper;
use super::program::{Program, ProgramPosition};
use super::taint::Taint;
use super::trace::{PricedRequest, Trace};
use crate::profile::{AccessId, BranchProfile, BranchWeights, InstructionId, PerAccess};
use crate::replay::kernel::Assignment;
use crate::sass::{Action, Instruction};

/// For one block. Beyond them, loops are cut short.
const BLOCK_STEPS: usize = 2_000_000;
/// After so many, no further box of the grid is split. The second is for a sample that is too coarse.
const SAMPLING_STEPS: [usize; 2] = [400_000, 3_000_000];
const COARSE_SPREAD: f64 = 0.02;
/// After so many, the blocks that were replayed stand in for any others, and no detour is begun.
const ALL_STEPS: usize = 4_000_000;
const MAX_DETOURS: usize = 16;
/// What starting a warp costs, in steps.
const WARP_STEPS: usize = 32;
/// A smaller error from sampling is not worth a word.
const LEAST_SPREAD: f64 = 0.002;
/// Larger counts could overflow when they are added up.
const MOST_WARPS: f64 = (1_u64 << 50) as f64;

#[derive(Clone, Copy)]
pub struct CountAssumptions<'a> {
    pub assumed: &'a [Assignment],
    /// For the other arguments. Unless it is 0, the sources of copies are taken as it makes them.
    pub stand_in: u32,
    pub precedents: &'a BranchProfile,
}

/// An unknown condition that replay came to.
#[derive(Clone, Debug)]
pub struct GuessedCondition {
    pub at: InstructionId,
    pub doubted: ConditionOwner,
    pub origins: Taint,
    /// Whether all lanes agree on it.
    pub is_uniform: bool,
    /// The most lanes that it applied to.
    pub lanes: u32,
    /// Whether the way with the work on it is the taken one.
    pub is_main_way_taken: bool,
    /// Those that a loop would make if the stand-ins were true.
    pub implied_rounds: Option<f64>,
    /// Whether a precedent tells how often it holds.
    pub is_settled: bool,
    /// Whether it is not, and decides how often some shared access runs.
    pub leaves_uncounted: bool,
}

/// The bytes that an access touches.
#[derive(Clone, Copy, Debug)]
pub struct ByteRange {
    pub lowest: i32,
    pub highest: i32,
}

#[derive(Debug, Default)]
pub struct StaticCount {
    /// With the counts of the whole grid.
    pub trace: Trace,
    /// Warps that come to each instruction.
    pub executed: BTreeMap<InstructionId, u64>,
    /// In the order of the code.
    pub guesses: Vec<GuessedCondition>,
    /// An unknown decides how often these run.
    pub uncounted: BTreeSet<AccessId>,
    /// It may lead to these too, but replay never came to them.
    pub unreached: BTreeSet<AccessId>,
    pub reaches: PerAccess<ByteRange>,
    pub was_cut_short: bool,
    /// Whether some threads are sure to trap.
    pub traps: bool,
    /// By what share the wavefronts or the excess may be off, if the blocks could not all be sorted into kinds.
    pub spread: Option<f64>,
    /// Accesses that a call through a pointer or a `switch` may or may not lead to.
    unfollowed: BTreeSet<AccessId>,
    /// Whether later rounds of a loop with an unknown bound go another way than those that were replayed.
    pub has_changing_loop: bool,
}

struct StaticCounter<'a> {
    program: &'a Program<'a>,
    environment: Environment<'a>,
    machine: Interpreter<'a>,
    /// Each replayed block's position among the kinds.
    replayed: BTreeMap<BlockIndex, usize>,
    /// The first block of each kind, and its work.
    kinds: Vec<(EventCounts, EventCounts)>,
    /// Over all replayed blocks.
    reaches: PerAccess<ByteRange>,
    was_cut_short: bool,
    sampling_steps: usize,
}

impl StaticCount {
    pub(super) fn take<'a>(
        program: &'a Program<'a>,
        environment: Environment<'a>,
        premises: CountAssumptions<'a>,
    ) -> Self {
        let mut taker = StaticCounter::new(program, environment, premises);
        let (grid, mut tally) = (environment.kernel.grid, EventCounts::default());
        let any_block = taker.block(None, WeightSource::Blocks);
        let (mut spread, mut typical) = (None, None);
        if any_block.events().any(depends_on_block) {
            taker = StaticCounter::new(program, environment, premises);
            for steps in SAMPLING_STEPS {
                (tally, spread) = taker.sample(steps);
                if spread.is_none_or(|spread| spread <= COARSE_SPREAD) {
                    break;
                }
            }
            typical = Some(grid.0.map(|side| side / 2));
        } else {
            tally.add(&any_block, grid.count() as f64);
        }
        taker.make_detours(typical, &mut tally);
        Self { spread, ..taker.sum_up(&tally, premises.precedents) }
    }
}

fn variance(values: &[f64]) -> f64 {
    let count = values.len().max(1) as f64;
    let mean = values.iter().sum::<f64>() / count;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count
}

/// Whether knowing the block would settle something.
fn depends_on_block(event: JournalEvent) -> bool {
    let would_settle = |origins: Taint| origins == Taint::BLOCK;
    match event {
        JournalEvent::Guessed(_, unknown) => would_settle(unknown.origins),
        JournalEvent::Accessed(visit) => {
            [visit.base_origins, visit.source_origins, visit.lane_origins].into_iter().any(would_settle)
        }
        JournalEvent::Ran { .. } | JournalEvent::Compared { .. } => false,
    }
}

impl BlockReplayer for StaticCounter<'_> {
    fn kind(&mut self, block: BlockIndex) -> usize {
        if let Some(&kind) = self.replayed.get(&block) {
            return kind;
        }
        let distance =
            |other: &BlockIndex| (0..3).map(|axis| u64::from(other[axis].abs_diff(block[axis]))).sum::<u64>();
        if self.machine.trace.steps > ALL_STEPS
            && let Some((_, &kind)) = self.replayed.iter().min_by_key(|(other, _)| distance(other))
        {
            return kind;
        }
        let tally = self.block(Some(block), WeightSource::Blocks);
        let work = tally.work();
        let kind = self.kinds.iter().position(|(_, other)| other.0 == work.0).unwrap_or(self.kinds.len());
        if kind == self.kinds.len() {
            self.kinds.push((tally, work));
        }
        self.replayed.insert(block, kind);
        kind
    }

    fn blocks_left(&self) -> u64 {
        let steps = self.machine.trace.steps;
        (self.sampling_steps.saturating_sub(steps) * self.replayed.len() / steps.max(1)) as u64
    }
}

impl<'a> StaticCounter<'a> {
    fn new(program: &'a Program<'a>, environment: Environment<'a>, premises: CountAssumptions<'a>) -> Self {
        let mut machine = Interpreter::new(program, None, None);
        machine.survey = Some(PathExplorer::new(program, premises.precedents, premises.stand_in != 0));
        Self {
            program,
            environment,
            machine,
            replayed: BTreeMap::new(),
            kinds: Vec::new(),
            reaches: PerAccess::new(),
            was_cut_short: false,
            sampling_steps: 0,
        }
    }

    /// The work of the whole grid, and its spread. Blocks that were replayed before cost nothing.
    fn sample(&mut self, steps: usize) -> (EventCounts, Option<f64>) {
        self.sampling_steps = steps;
        let sample = block_sampling::sample(self.environment.kernel.grid, self);
        let mut tally = EventCounts::default();
        for (&block, &weight) in &sample.weights {
            let kind = self.kind(block);
            tally.add(&self.kinds[kind].0, weight);
        }
        let of_wavefronts = self.spread(&sample.unsorted, &tally, |priced| priced.wavefronts);
        let of_excess = self.spread(&sample.unsorted, &tally, |priced| priced.wavefronts.saturating_sub(priced.ideal));
        (tally, Some(of_wavefronts.max(of_excess)).filter(|&spread| spread > LEAST_SPREAD))
    }

    fn block(&mut self, block_index: Option<BlockIndex>, stretch: WeightSource) -> EventCounts {
        let warps = self.environment.kernel.block.warps() as usize;
        let mut tally = EventCounts::default();
        for warp in 0..warps as u32 {
            let environment = &Environment { block_index, warp, ..self.environment };
            self.machine.trace.steps += WARP_STEPS;
            let hurry_at = self.machine.trace.steps + BLOCK_STEPS / warps.max(4);
            let mut runner = LoopSkipper { machine: &mut self.machine, environment, hurry_at };
            self.was_cut_short |= !runner.run_warp(stretch, self.program.len());
            tally.take_in(&mut self.machine.surveyor().journal);
            // Each block will be replayed for itself.
            if block_index.is_none() && stretch == WeightSource::Blocks && tally.events().any(depends_on_block) {
                break;
            }
        }
        for event in tally.events() {
            if let JournalEvent::Accessed(AccessVisit { at, bytes: Some((lowest, highest)), .. }) = event {
                let reach = self.reaches.entry(AccessId(self.program.id(at))).or_insert(ByteRange { lowest, highest });
                *reach = ByteRange { lowest: reach.lowest.min(lowest), highest: reach.highest.max(highest) };
            }
        }
        tally
    }

    /// Two standard errors of a count, as a share of its total.
    fn spread(&self, unsorted: &[(usize, f64)], total: &EventCounts, count: fn(PricedRequest) -> u32) -> f64 {
        let of_kinds: Vec<_> = self.kinds.iter().map(|(tally, _)| tally.sum(count)).collect();
        let of_stand_ins: Vec<_> = unsorted.iter().map(|&(kind, _)| of_kinds[kind]).collect();
        let of_replayed: Vec<_> = self.replayed.values().map(|&kind| of_kinds[kind]).collect();
        // Unsorted boxes lie where blocks differ most, but may be too few to show by how much.
        let of_one_block = variance(&of_stand_ins).max(variance(&of_replayed));
        let of_total = of_one_block * unsorted.iter().map(|(_, blocks)| blocks * blocks).sum::<f64>();
        2.0 * of_total.sqrt() / total.sum(count).max(1.0)
    }

    /// Replays a block again, by other ways, for as long as that shows more of the code.
    fn make_detours(&mut self, block_index: Option<BlockIndex>, tally: &mut EventCounts) {
        for _ in 0..MAX_DETOURS {
            let discoveries = self.machine.surveyor().discoveries();
            if self.was_cut_short || self.machine.trace.steps > ALL_STEPS || !self.machine.surveyor().wants_detour() {
                return;
            }
            tally.add(&self.block(block_index, WeightSource::Detour), 1.0);
            if self.machine.surveyor().discoveries() == discoveries {
                return;
            }
        }
    }

    /// A generic access counts once it has been seen to reach shared memory.
    fn is_access(&self, at: ProgramPosition) -> bool {
        match self.program.instruction(at).map(Instruction::action) {
            Some(Action::Generic(_)) => self
                .machine
                .trace
                .accesses
                .get(&AccessId(self.program.id(at)))
                .is_some_and(|access| !access.patterns.is_empty()),
            action => matches!(action, Some(Action::Shared(_))),
        }
    }

    fn sum_up(mut self, tally: &EventCounts, precedents: &BranchProfile) -> StaticCount {
        let mut gone: FxHashMap<BranchEdge, f64> = FxHashMap::default();
        let mut unknowns: BTreeMap<ProgramPosition, UnknownCondition> = BTreeMap::new();
        for (&(_, event), &times) in &tally.0 {
            let (at, unknown) = match event {
                JournalEvent::Guessed(way, unknown) => {
                    *gone.entry(way).or_default() += times;
                    (way.branch, unknown)
                }
                JournalEvent::Accessed(AccessVisit { at, guard: Some(unknown), .. }) => (at, unknown),
                _ => continue,
            };
            unknowns.entry(at).and_modify(|other| *other = other.or(unknown)).or_insert(unknown);
        }
        let mut open = FxHashSet::default();
        let guesses =
            unknowns.into_iter().map(|(at, unknown)| self.guess(at, unknown, &gone, precedents, &mut open)).collect();

        let program = self.program;
        let weight = |stretch, at| match stretch {
            WeightSource::Blocks => 1.0,
            WeightSource::Detour => f64::from(open.contains(&at)),
            WeightSource::After(way) => precedents.branches[&program.id(way.branch)].count(way.is_taken) / gone[&way],
        };
        let mut executed = vec![0.0; program.len()];
        let mut visits: FxHashMap<AccessVisit, f64> = FxHashMap::default();
        for (&(stretch, event), &times) in &tally.0 {
            match event {
                JournalEvent::Ran { start, end, .. } => {
                    (start..end).for_each(|at| executed[at] += times * weight(stretch, at))
                }
                JournalEvent::Accessed(visit) => *visits.entry(visit).or_default() += times * weight(stretch, visit.at),
                JournalEvent::Guessed(..) | JournalEvent::Compared { .. } => {}
            }
        }

        let most = executed.iter().copied().fold(0.0, f64::max);
        if most > MOST_WARPS {
            executed.iter_mut().chain(visits.values_mut()).for_each(|times| *times *= MOST_WARPS / most);
            open.extend(0..program.len());
        }

        let has_changing_loop = !self.machine.surveyor().changing_loops.is_empty();
        let unfollowed = self.unfollowed(&executed);
        let mut census = StaticCount {
            guesses,
            was_cut_short: self.was_cut_short,
            has_changing_loop,
            unfollowed,
            ..StaticCount::default()
        };
        census.trace = std::mem::take(&mut self.machine.trace);
        // What rounding takes from one request of an access goes to the next.
        let mut remainders = vec![0.0; program.len()];
        for (visit, times) in visits.into_iter().filter(|&(_, times)| times > 0.0) {
            let id = AccessId(program.id(visit.at));
            let share = visit.guard.and(precedents.guards.get(&id).copied()).unwrap_or(1.0);
            if share > 0.0 {
                let due = times * share + remainders[visit.at];
                remainders[visit.at] = due - due.round().max(1.0);
                census.count(id, visit, due.round().max(1.0) as u64);
            }
        }
        for (at, &warps) in executed.iter().enumerate() {
            let id = program.id(at);
            if warps > 0.0 {
                census.executed.insert(id, warps.round().max(1.0) as u64);
            }
            let is_open = open.contains(&at) || census.was_cut_short;
            let is_trap = |instruction: &Instruction| instruction.is_trap() && !instruction.is_conditional();
            census.traps |= warps > 0.0 && !is_open && program.instruction(at).is_some_and(is_trap);
            match census.trace.accesses.get_mut(&AccessId(id)).filter(|_| warps > 0.0) {
                Some(access) => {
                    access.requests = census.executed[&id];
                    census.uncounted.extend(is_open.then_some(AccessId(id)));
                }
                None => census.unreached.extend((is_open && self.is_access(at)).then_some(AccessId(id))),
            }
        }
        census.unreached.extend(census.unfollowed.iter().filter(|id| !census.executed.contains_key(&id.0)));
        census.trace.accesses.retain(|id, access| {
            if census.unfollowed.contains(id) && access.wavefronts > 0 {
                access.address_origins |= Taint::UNCOMPUTED;
            }
            access.close();
            access.wavefronts > 0 || access.address_origins != Taint::NONE
        });
        census.uncounted.retain(|access| census.trace.accesses.contains_key(access));
        census.reaches = std::mem::take(&mut self.reaches);
        census
            .reaches
            .retain(|access, _| census.trace.accesses.contains_key(access) && !census.unfollowed.contains(access));
        census
    }

    fn unfollowed(&mut self, executed: &[f64]) -> BTreeSet<AccessId> {
        let program = self.program;
        let first = |action| {
            (0..program.len()).find(|&at| {
                executed[at] > 0.0
                    && program.target(at).is_none()
                    && program.instruction(at).is_some_and(|each| each.action() == action)
            })
        };
        let mut positions = Vec::new();
        if let Some(switch) = first(Action::IndirectBranch) {
            positions.extend(self.machine.surveyor().control().controlled_by(switch));
            positions.retain(|&at| self.is_access(at));
        }
        if first(Action::Call).is_some() {
            let may_be_shared = |instruction: &Instruction| match instruction.action() {
                Action::Generic(_) => program.has_shared_pointers(),
                action => matches!(action, Action::Shared(_)),
            };
            let orphans = self.machine.surveyor().control().orphans();
            positions.extend(orphans.filter(|&at| program.instruction(at).is_some_and(may_be_shared)));
        }
        positions.into_iter().map(|at| AccessId(program.id(at))).collect()
    }

    /// Adds what it leaves in doubt to `open`.
    fn guess(
        &mut self,
        at: ProgramPosition,
        UnknownCondition { origins, is_uniform, lanes }: UnknownCondition,
        gone: &FxHashMap<BranchEdge, f64>,
        precedents: &BranchProfile,
        open: &mut FxHashSet<ProgramPosition>,
    ) -> GuessedCondition {
        let id = self.program.id(at);
        let mut guess = GuessedCondition {
            at: id,
            doubted: ConditionOwner::Branch,
            origins,
            is_uniform,
            lanes,
            is_main_way_taken: false,
            implied_rounds: None,
            is_settled: false,
            leaves_uncounted: false,
        };
        let controlled = if let Some(op) = self.program.instruction(at).and_then(Instruction::shared_op) {
            guess.doubted = ConditionOwner::Guard { is_load: op.kind.is_load() };
            guess.is_settled = precedents.guards.contains_key(&AccessId(id));
            FxHashSet::from_iter([at])
        } else {
            let surveyor = self.machine.surveyor();
            let branching = surveyor.branching(at);
            guess.is_main_way_taken = branching.main_way();
            if branching.is_in_loop() {
                (guess.doubted, guess.implied_rounds) = (ConditionOwner::Loop, surveyor.implied_rounds(at));
            }
            let is_seen = |ways: BranchWeights, is_taken| {
                ways.count(is_taken) == 0.0 || gone.contains_key(&BranchEdge { branch: at, is_taken })
            };
            guess.is_settled = surveyor.precedent(at).is_some_and(|ways| is_seen(ways, true) && is_seen(ways, false))
                && !surveyor.changing_loops.contains(&at);
            surveyor.control().controlled_by(at)
        };
        if !guess.is_settled {
            guess.leaves_uncounted = controlled.iter().any(|&at| self.is_access(at));
            open.extend(controlled);
        }
        guess
    }
}

impl StaticCount {
    fn count(&mut self, id: AccessId, visit: AccessVisit, times: u64) {
        let Some(access) = self.trace.accesses.get_mut(&id) else { return };

        access.threads = access.threads.saturating_add(times.saturating_mul(visit.threads.into()));
        access.address_origins |= visit.address_origins;
        access.source_origins |= visit.source_origins;
        access.lane_origins |= visit.lane_origins;
        if let Some(priced) = visit.priced {
            access.add(priced, times);
        }
    }
}
