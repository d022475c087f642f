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
    pub placeholder: u32,
    pub branch_profile: &'a BranchProfile,
}

/// An unknown condition that replay came to.
#[derive(Clone, Debug)]
pub struct GuessedCondition {
    pub at: InstructionId,
    pub owner: ConditionOwner,
    pub taint: Taint,
    /// Whether all lanes agree on it.
    pub is_uniform: bool,
    /// The most lanes that it applied to.
    pub lanes: u32,
    /// Whether the way with the work on it is the taken one.
    pub is_main_edge_taken: bool,
    /// Those that a loop would make if the stand-ins were true.
    pub implied_iterations: Option<f64>,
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
    interpreter: Interpreter<'a>,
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
        assumptions: CountAssumptions<'a>,
    ) -> Self {
        let mut counter = StaticCounter::new(program, environment, assumptions);
        let (grid, mut tally) = (environment.kernel.grid, EventCounts::default());
        let any_block = counter.block(None, WeightSource::Blocks);
        let (mut spread, mut typical) = (None, None);
        if any_block.events().any(depends_on_block) {
            counter = StaticCounter::new(program, environment, assumptions);
            for steps in SAMPLING_STEPS {
                (tally, spread) = counter.sample(steps);
                if spread.is_none_or(|spread| spread <= COARSE_SPREAD) {
                    break;
                }
            }
            typical = Some(grid.0.map(|side| side / 2));
        } else {
            tally.add(&any_block, grid.count() as f64);
        }
        counter.make_detours(typical, &mut tally);
        Self { spread, ..counter.sum_up(&tally, assumptions.branch_profile) }
    }
}

fn variance(values: &[f64]) -> f64 {
    let count = values.len().max(1) as f64;
    let mean = values.iter().sum::<f64>() / count;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count
}

/// Whether knowing the block would settle something.
fn depends_on_block(event: JournalEvent) -> bool {
    let would_settle = |taint: Taint| taint == Taint::BLOCK;
    match event {
        JournalEvent::Guessed(_, unknown) => would_settle(unknown.taint),
        JournalEvent::Accessed(visit) => {
            [visit.base_taint, visit.source_taint, visit.lane_taint].into_iter().any(would_settle)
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
        if self.interpreter.trace.steps > ALL_STEPS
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
        let steps = self.interpreter.trace.steps;
        (self.sampling_steps.saturating_sub(steps) * self.replayed.len() / steps.max(1)) as u64
    }
}

impl<'a> StaticCounter<'a> {
    fn new(program: &'a Program<'a>, environment: Environment<'a>, assumptions: CountAssumptions<'a>) -> Self {
        let mut interpreter = Interpreter::new(program, None, None);
        interpreter.explorer =
            Some(PathExplorer::new(program, assumptions.branch_profile, assumptions.placeholder != 0));
        Self {
            program,
            environment,
            interpreter,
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
            self.interpreter.trace.steps += WARP_STEPS;
            let hurry_at = self.interpreter.trace.steps + BLOCK_STEPS / warps.max(4);
            let mut runner = LoopSkipper { interpreter: &mut self.interpreter, environment, hurry_at };
            self.was_cut_short |= !runner.run_warp(stretch, self.program.len());
            tally.take_in(&mut self.interpreter.explorer().journal);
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
        let of_placeholders: Vec<_> = unsorted.iter().map(|&(kind, _)| of_kinds[kind]).collect();
        let of_replayed: Vec<_> = self.replayed.values().map(|&kind| of_kinds[kind]).collect();
        // Unsorted boxes lie where blocks differ most, but may be too few to show by how much.
        let of_one_block = variance(&of_placeholders).max(variance(&of_replayed));
        let of_total = of_one_block * unsorted.iter().map(|(_, blocks)| blocks * blocks).sum::<f64>();
        2.0 * of_total.sqrt() / total.sum(count).max(1.0)
    }

    /// Replays a block again, by other ways, for as long as that shows more of the code.
    fn make_detours(&mut self, block_index: Option<BlockIndex>, tally: &mut EventCounts) {
        for _ in 0..MAX_DETOURS {
            let discoveries = self.interpreter.explorer().discoveries();
            if self.was_cut_short
                || self.interpreter.trace.steps > ALL_STEPS
                || !self.interpreter.explorer().wants_alternate_path()
            {
                return;
            }
            tally.add(&self.block(block_index, WeightSource::AlternatePath), 1.0);
            if self.interpreter.explorer().discoveries() == discoveries {
                return;
            }
        }
    }

    /// A generic access counts once it has been seen to reach shared memory.
    fn is_access(&self, at: ProgramPosition) -> bool {
        match self.program.instruction(at).map(Instruction::action) {
            Some(Action::Generic(_)) => self
                .interpreter
                .trace
                .accesses
                .get(&AccessId(self.program.id(at)))
                .is_some_and(|access| !access.patterns.is_empty()),
            action => matches!(action, Some(Action::Shared(_))),
        }
    }

    fn sum_up(mut self, tally: &EventCounts, branch_profile: &BranchProfile) -> StaticCount {
        let mut gone: FxHashMap<BranchEdge, f64> = FxHashMap::default();
        let mut unknowns: BTreeMap<ProgramPosition, UnknownCondition> = BTreeMap::new();
        for (&(_, event), &times) in &tally.0 {
            let (at, unknown) = match event {
                JournalEvent::Guessed(edge, unknown) => {
                    *gone.entry(edge).or_default() += times;
                    (edge.branch, unknown)
                }
                JournalEvent::Accessed(AccessVisit { at, guard: Some(unknown), .. }) => (at, unknown),
                _ => continue,
            };
            unknowns.entry(at).and_modify(|other| *other = other.or(unknown)).or_insert(unknown);
        }
        let mut open = FxHashSet::default();
        let guesses = unknowns
            .into_iter()
            .map(|(at, unknown)| self.guess(at, unknown, &gone, branch_profile, &mut open))
            .collect();

        let program = self.program;
        let weight = |stretch, at| match stretch {
            WeightSource::Blocks => 1.0,
            WeightSource::AlternatePath => f64::from(open.contains(&at)),
            WeightSource::After(edge) => {
                branch_profile.branches[&program.id(edge.branch)].count(edge.is_taken) / gone[&edge]
            }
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

        let has_changing_loop = !self.interpreter.explorer().changing_loops.is_empty();
        let unfollowed = self.unfollowed(&executed);
        let mut static_count = StaticCount {
            guesses,
            was_cut_short: self.was_cut_short,
            has_changing_loop,
            unfollowed,
            ..StaticCount::default()
        };
        static_count.trace = std::mem::take(&mut self.interpreter.trace);
        // What rounding takes from one request of an access goes to the next.
        let mut remainders = vec![0.0; program.len()];
        for (visit, times) in visits.into_iter().filter(|&(_, times)| times > 0.0) {
            let id = AccessId(program.id(visit.at));
            let share = visit.guard.and(branch_profile.guards.get(&id).copied()).unwrap_or(1.0);
            if share > 0.0 {
                let due = times * share + remainders[visit.at];
                remainders[visit.at] = due - due.round().max(1.0);
                static_count.count(id, visit, due.round().max(1.0) as u64);
            }
        }
        for (at, &warps) in executed.iter().enumerate() {
            let id = program.id(at);
            if warps > 0.0 {
                static_count.executed.insert(id, warps.round().max(1.0) as u64);
            }
            let is_open = open.contains(&at) || static_count.was_cut_short;
            let is_trap = |instruction: &Instruction| instruction.is_trap() && !instruction.is_conditional();
            static_count.traps |= warps > 0.0 && !is_open && program.instruction(at).is_some_and(is_trap);
            match static_count.trace.accesses.get_mut(&AccessId(id)).filter(|_| warps > 0.0) {
                Some(access) => {
                    access.requests = static_count.executed[&id];
                    static_count.uncounted.extend(is_open.then_some(AccessId(id)));
                }
                None => static_count.unreached.extend((is_open && self.is_access(at)).then_some(AccessId(id))),
            }
        }
        static_count
            .unreached
            .extend(static_count.unfollowed.iter().filter(|id| !static_count.executed.contains_key(&id.0)));
        static_count.trace.accesses.retain(|id, access| {
            if static_count.unfollowed.contains(id) && access.wavefronts > 0 {
                access.address_taint |= Taint::UNCOMPUTED;
            }
            access.close();
            access.wavefronts > 0 || access.address_taint != Taint::NONE
        });
        static_count.uncounted.retain(|access| static_count.trace.accesses.contains_key(access));
        static_count.reaches = std::mem::take(&mut self.reaches);
        static_count.reaches.retain(|access, _| {
            static_count.trace.accesses.contains_key(access) && !static_count.unfollowed.contains(access)
        });
        static_count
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
            positions.extend(self.interpreter.explorer().control().controlled_by(switch));
            positions.retain(|&at| self.is_access(at));
        }
        if first(Action::Call).is_some() {
            let may_be_shared = |instruction: &Instruction| match instruction.action() {
                Action::Generic(_) => program.has_shared_pointers(),
                action => matches!(action, Action::Shared(_)),
            };
            let orphans = self.interpreter.explorer().control().orphans();
            positions.extend(orphans.filter(|&at| program.instruction(at).is_some_and(may_be_shared)));
        }
        positions.into_iter().map(|at| AccessId(program.id(at))).collect()
    }

    /// Adds what it leaves in doubt to `open`.
    fn guess(
        &mut self,
        at: ProgramPosition,
        UnknownCondition { taint, is_uniform, lanes }: UnknownCondition,
        gone: &FxHashMap<BranchEdge, f64>,
        branch_profile: &BranchProfile,
        open: &mut FxHashSet<ProgramPosition>,
    ) -> GuessedCondition {
        let id = self.program.id(at);
        let mut guess = GuessedCondition {
            at: id,
            owner: ConditionOwner::Branch,
            taint,
            is_uniform,
            lanes,
            is_main_edge_taken: false,
            implied_iterations: None,
            is_settled: false,
            leaves_uncounted: false,
        };
        let controlled = if let Some(op) = self.program.instruction(at).and_then(Instruction::shared_op) {
            guess.owner = ConditionOwner::Guard { is_load: op.kind.is_load() };
            guess.is_settled = branch_profile.guards.contains_key(&AccessId(id));
            FxHashSet::from_iter([at])
        } else {
            let explorer = self.interpreter.explorer();
            let branching = explorer.branching(at);
            guess.is_main_edge_taken = branching.main_edge();
            if branching.is_in_loop() {
                (guess.owner, guess.implied_iterations) = (ConditionOwner::Loop, explorer.implied_iterations(at));
            }
            let is_seen = |edges: BranchWeights, is_taken| {
                edges.count(is_taken) == 0.0 || gone.contains_key(&BranchEdge { branch: at, is_taken })
            };
            guess.is_settled =
                explorer.branch_weights(at).is_some_and(|edges| is_seen(edges, true) && is_seen(edges, false))
                    && !explorer.changing_loops.contains(&at);
            explorer.control().controlled_by(at)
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
        access.address_taint |= visit.address_taint;
        access.source_taint |= visit.source_taint;
        access.lane_taint |= visit.lane_taint;
        if let Some(priced) = visit.priced {
            access.add(priced, times);
        }
    }
}
