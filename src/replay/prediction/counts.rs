//! Turns the census of a planned launch into the counts that a report would have.

use std::sync::Arc;

use super::branch_profile::branch_profile;
use super::launch_plan::PlannedLaunch;
use crate::gpu::banks::LaneRequest;
use crate::gpu::occupancy::SmLimits;
use crate::gpu::request::Sectors;
use crate::profile::{
    AccessId, Argument, BranchProfile, Cost, Dim3, Launch, MAX_BLOCK_THREADS, Metric, Misalignment, Offset, Overrun,
    PerAccess, Prediction, PredictionLimit, SharedCounts, UnknownAddresses,
};
use crate::replay::evidence::{infer_arguments, static_count, unknown_addresses};
use crate::replay::interpreter::{
    AccessTrace, AddressCertainty, ConditionOwner, GuessedCondition, Replayer, StaticCount, Taint,
};
use crate::replay::kernel::{Kernel, Measurement, first_shared_address};
use crate::sass::Listing;

/// Large enough to have edges and an inside.
const PROBE_GRID: Dim3 = Dim3([3, 3, 2]);
/// The driver's kilobyte has its users, such as cooperative groups, but they keep to its start.
const UNUSED_RESERVED_BYTES: i32 = 512;
const UNSEEN: Cost = Cost { wavefronts: None, ideal: None, excess: 0 };

/// A launch without a block stays without counts.
pub fn count(PlannedLaunch { mut launch, model }: PlannedLaunch<'_>) -> Launch {
    let mut prediction = Arc::unwrap_or_clone(launch.prediction.take().unwrap_or_default());
    if !may_use_shared_memory(&launch) && model.is_none() {
        launch.metrics.offer(Metric::DynamicShared, 0.0);
        return Launch { prediction: Some(Arc::new(prediction)), ..launch };
    }
    prediction.lacks_block = launch.block.is_none_or(|block| block.count() > MAX_BLOCK_THREADS);
    // An argument's position means nothing once the parameters have changed.
    let model = model.filter(|model| has_same_parameters(model, &launch));
    let mut static_count = count_statically(&launch, &mut prediction, model);
    // The search for arguments can take a second, so it waits until one is missed.
    if let Some(model) = model.filter(|_| !prediction.needed.is_empty()) {
        prediction.inferred = infer_arguments(model, &prediction.arguments);
        if !prediction.inferred.is_empty() {
            prediction.arguments.extend(&prediction.inferred);
            static_count = count_statically(&launch, &mut prediction, Some(model));
        }
    }
    if let Some(static_count) = static_count {
        check_bounds(&mut launch, &mut prediction, &static_count);
        fill_in(&mut launch, &static_count);
        prediction.misalignments = misalignments(&static_count);
        prediction.fetches = fetches(&static_count);
    }
    Launch { prediction: Some(Arc::new(prediction)), ..launch }
}

/// Notes in `prediction` what the census rests on and what it leaves open.
fn count_statically(launch: &Launch, prediction: &mut Prediction, model: Option<&Launch>) -> Option<StaticCount> {
    let kernel = Kernel::of(launch, &prediction.arguments).ok()?;
    let replayer = Replayer::new(&kernel, None);
    if let Some(model) = model.filter(|model| (model.grid, model.block) == (launch.grid, launch.block)) {
        prediction.branch_profile = branch_profile_of(model, &replayer, &prediction.arguments).unwrap_or_default();
    }
    let static_count = static_count(&replayer, &[], &prediction.branch_profile);
    note_doubts(prediction, &static_count, &replayer);
    Some(static_count)
}

fn may_use_shared_memory(launch: &Launch) -> bool {
    launch.executions.iter().any(|execution| {
        let listing = Listing::new(&execution.function.code, launch.arch);
        (0..listing.len())
            .any(|index| listing.at(Offset::of_index(index)).is_none_or(|each| each.shared_op().is_some()))
    })
}

fn has_same_parameters(a: &Launch, b: &Launch) -> bool {
    let parameters = |launch: &Launch| launch.executions.first().map(|kernel| kernel.function.parameters.clone());
    parameters(a) == parameters(b)
}

fn branch_profile_of(model: &Launch, edited: &Replayer<'_>, arguments: &[Argument]) -> Option<BranchProfile> {
    Some(branch_profile(edited, &Kernel::of(model, arguments).ok()?, Measurement::of(model)?))
}

fn note_doubts(prediction: &mut Prediction, static_count: &StaticCount, replayer: &Replayer<'_>) {
    let mut needed = Taint::NONE;
    prediction.unseen.clear();
    for (&id, access) in &static_count.trace.accesses {
        if let Some(unknown_addresses) = unknown_addresses(access) {
            prediction.unseen.insert(id, unknown_addresses);
            if unknown_addresses == UnknownAddresses::NeedsArgument {
                needed |= access.address_taint | access.source_taint;
            }
        }
    }
    prediction.unseen.extend(static_count.unreached.iter().map(|&id| (id, UnknownAddresses::NotFollowed)));
    for guess in
        static_count.guesses.iter().filter(|guess| guess.leaves_uncounted && !guess.taint.include(Taint::UNFOLLOWED))
    {
        needed |= guess.taint;
    }
    prediction.needed = replayer.words(needed).into_iter().map(|word| replayer.kernel.parameters.name(word)).collect();
    prediction.uncounted = static_count.uncounted.union(&static_count.unreached).copied().collect();
    prediction.counts_instructions = !static_count.was_cut_short && static_count.guesses.iter().all(is_minor);
    prediction.was_cut_short = static_count.was_cut_short && !prediction.uncounted.is_empty();
    prediction.spread = static_count.spread;
    prediction.shortfall = shortfall(prediction, static_count, replayer.kernel);
}

fn shortfall(prediction: &Prediction, static_count: &StaticCount, kernel: &Kernel<'_>) -> Option<PredictionLimit> {
    let is_known = |id: &AccessId| static_count.executed.contains_key(&id.0) || static_count.unreached.contains(id);
    let missed: Vec<_> = kernel.shared_instructions().filter(|id| !is_known(id)).collect();
    let in_larger_grid = || {
        let larger = Kernel { grid: PROBE_GRID, ..kernel.clone() };
        let reached = self::static_count(&Replayer::new(&larger, None), &[], &BranchProfile::default()).trace.accesses;
        missed.iter().any(|id| reached.contains_key(id))
    };
    let has_too_many_threads = prediction.most_threads.is_some_and(|most| kernel.block.count() > most);
    if has_too_many_threads || SmLimits::of(kernel.arch).is_some_and(|sm| kernel.shared_bytes > Some(sm.block_limit()))
    {
        Some(PredictionLimit::TooLarge)
    } else if static_count.traps {
        Some(PredictionLimit::Trap)
    } else if static_count.has_changing_loop {
        Some(PredictionLimit::LaterIterations)
    } else if missed.is_empty() {
        None
    } else if prediction.lacks_grid && in_larger_grid() {
        Some(PredictionLimit::OneBlock)
    } else {
        (static_count.trace.accesses.is_empty() && static_count.unreached.is_empty() && prediction.like.is_none())
            .then_some(PredictionLimit::NoAccess)
    }
}

/// Whether a wrong guess would change the count of instructions little, as for a wait or the slow path of a division.
fn is_minor(guess: &GuessedCondition) -> bool {
    let is_long = guess.owner == ConditionOwner::Loop && !guess.taint.include(Taint::UNCOMPUTED);
    let is_size = guess.taint.include(Taint::ARGUMENTS) && !guess.taint.include(Taint::UNFOLLOWED);
    guess.is_settled || !(guess.leaves_uncounted || is_long || is_size)
}

fn check_bounds(launch: &mut Launch, prediction: &mut Prediction, static_count: &StaticCount) {
    let (Some(static_bytes), Some(arch)) = (launch.metrics.count(Metric::StaticShared), launch.arch) else { return };
    let needed =
        |highest: i32| u64::try_from(i64::from(highest) + 1 - i64::from(first_shared_address(arch))).unwrap_or(0);
    if launch.shared_bytes().is_none() {
        let beyond = static_count
            .reaches
            .values()
            .map(|reach| needed(reach.highest).saturating_sub(static_bytes))
            .max()
            .unwrap_or(0);
        let arrays = &launch.executions[0].function.arrays;
        // Only line information comes with the list of arrays.
        let has_dynamic = if arrays.is_empty() {
            beyond > 0 || static_bytes == 0 && !static_count.trace.accesses.is_empty()
        } else {
            arrays.iter().any(|array| array.bytes.is_none())
        };
        if has_dynamic {
            prediction.least_dynamic_bytes = Some(beyond as u32);
        } else {
            launch.metrics.set(Metric::DynamicShared, 0.0);
        }
    }
    for (&id, reach) in &static_count.reaches {
        let is_sure = !static_count.uncounted.contains(&id);
        // An unknown that picks the lanes is most likely what keeps them in bounds.
        if !is_sure && static_count.trace.accesses[&id].lane_taint != Taint::NONE {
            continue;
        }
        let first = first_shared_address(arch) as i32;
        if reach.lowest < 0 || (first - UNUSED_RESERVED_BYTES..first).contains(&reach.lowest) {
            prediction.overruns.insert(id, Overrun { needed_bytes: None, is_sure });
        } else if launch.shared_bytes().is_some_and(|bytes| needed(reach.highest) > bytes) {
            prediction.overruns.insert(id, Overrun { needed_bytes: Some(needed(reach.highest) as u32), is_sure });
        }
    }
}

fn misalignments(static_count: &StaticCount) -> PerAccess<Misalignment> {
    let mut found = PerAccess::new();
    for (&id, access) in &static_count.trace.accesses {
        let access_bytes = access.op.bytes;
        let exact = access.patterns.iter().filter(|pattern| pattern.certainty == AddressCertainty::Exact);
        let addresses = exact.filter_map(|pattern| pattern.request.lanes()).flat_map(LaneRequest::active_addresses);
        if let Some(bytes_off) = addresses.filter_map(|address| address.checked_rem(access_bytes)).find(|&off| off != 0)
        {
            found.insert(id, Misalignment { access_bytes, bytes_off, is_sure: !static_count.uncounted.contains(&id) });
        }
    }
    found
}

fn fetches(static_count: &StaticCount) -> PerAccess<f64> {
    let of_access = |(&id, access): (&AccessId, &AccessTrace)| {
        let requests = access.patterns.iter().map(|pattern| (pattern.request, pattern.count as f64));
        Some((id, Sectors::of(access.op, requests)?.fetches()))
    };
    static_count.trace.accesses.iter().filter_map(of_access).collect()
}

fn fill_in(launch: &mut Launch, static_count: &StaticCount) {
    for (id, &warps) in &static_count.executed {
        let executed = &mut launch.executions[id.function.index()].executed;
        executed.resize(id.offset.index(), 0);
        executed.push(warps);
    }
    let mut add = |id: &AccessId, cost| {
        launch.executions[id.0.function.index()].shared.push(SharedCounts { offset: id.offset(), cost })
    };
    for (id, access) in &static_count.trace.accesses {
        let known = Cost::from_parts(Some(access.wavefronts), Some(access.ideal), None);
        add(id, known.filter(|_| unknown_addresses(access).is_none()).unwrap_or(UNSEEN));
    }
    for id in &static_count.unreached {
        add(id, UNSEEN);
    }
    for execution in &mut launch.executions {
        execution.shared.sort_by_key(|counts| counts.offset);
    }
}
