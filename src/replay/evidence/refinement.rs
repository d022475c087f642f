//! Replays a launch with growing effort under one set of argument values, until its counts are explained.
//!
//! Most accesses cost the same in every iteration and every block, so a quick replay of one block verifies them. Only
//! for the others does [`refine`] run loops for longer, add more blocks, and at last count the whole grid. `gather`
//! calls it once for the inferred arguments, and once for each other set of values that fits the counts.

use super::copy_sources::find_sources;
use super::judge::AccessJudge;
use super::judgement::{AccessJudgement, AccessJudgements, ReplayGap, ReplayStatus};
use super::logging::log_unverified;
use super::sampling::{self, THOROUGH_STEPS};
use super::static_count::static_count;
use crate::profile::{AccessId, BranchProfile};
use crate::replay::kernel::Assignment;

/// Returns the best judgements under the `assumed` values. `initial` are those of a quick replay that assumed nothing.
pub fn refine(judge: &AccessJudge<'_>, assumed: &[Assignment], initial: &AccessJudgements) -> AccessJudgements {
    let mut judgements =
        if assumed.is_empty() { initial.clone() } else { judge.judge(sampling::quick_trace(judge.replayer, assumed)) };
    replay_more_blocks(judge, assumed, &mut judgements);
    count_whole_grid(judge, assumed, &mut judgements);
    // An access that was verified without any assumption stays verified.
    for (judgement, unassuming) in judgements.values_mut().zip(initial.values()) {
        if unassuming.is_verified() && !judgement.is_verified() {
            *judgement = unassuming.clone();
        }
    }
    find_sources(judge, assumed, &mut judgements);
    log_unverified(judge, assumed, &judgements);
    judgements
}

/// Replays up to four blocks thoroughly, one after another into one trace, since iterations and blocks can differ in
/// cost. It stops as soon as no access needs more.
fn replay_more_blocks(judge: &AccessJudge<'_>, assumed: &[Assignment], judgements: &mut AccessJudgements) {
    let kernel = judge.replayer.kernel;
    let mut run = judge.replayer.start(assumed);
    for (blocks_done, block) in sampling::spread_blocks(kernel.grid).enumerate() {
        let is_needed = judgements.iter().any(|(id, judgement)| needs_another_block(judge, id, judgement, blocks_done));
        if !is_needed || run.trace().steps > THOROUGH_STEPS {
            return;
        }
        run.run_block(block, sampling::thorough(kernel.block));
        let thorough = judge.judge(run.trace().clone());
        for (judgement, later) in judgements.values_mut().zip(thorough.into_values()) {
            if !judgement.is_verified() && later.gap != ReplayGap::NotReached {
                *judgement = later;
            }
        }
    }
}

/// Tells whether an access could gain from one more block, after `blocks_done` have been replayed thoroughly.
fn needs_another_block(
    judge: &AccessJudge<'_>,
    id: &AccessId,
    judgement: &AccessJudgement,
    blocks_done: usize,
) -> bool {
    match judgement.status {
        ReplayStatus::Unverified => true,
        // A few requests are enough to bound an access, but a fix must suit all of them. So it gets one thorough block.
        ReplayStatus::Bounded => blocks_done == 0 && judge.measured[id].cost.excess > 0,
        _ => false,
    }
}

/// Counts the whole grid, for accesses whose addresses are known but whose wavefronts still differ. A few blocks give
/// the wrong mix of requests where those at the grid's edge have fewer lanes or iterations.
fn count_whole_grid(judge: &AccessJudge<'_>, assumed: &[Assignment], judgements: &mut AccessJudgements) {
    if !judgements.values().any(has_wrong_wavefronts) {
        return;
    }
    let whole_grid = judge.judge(static_count(judge.replayer, assumed, &BranchProfile::default()).trace);
    for (judgement, later) in judgements.values_mut().zip(whole_grid.into_values()) {
        if has_wrong_wavefronts(judgement) && later.is_verified() {
            *judgement = later;
        }
    }
}

/// Tells whether replay knows an access's addresses, but they do not give the measured wavefronts.
fn has_wrong_wavefronts(judgement: &AccessJudgement) -> bool {
    judgement.status == ReplayStatus::Unverified && judgement.wavefronts_per_request.is_some()
}
