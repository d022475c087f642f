//! Groups repeated launches, and orders the groups so that the kernel to look at first comes first. It is the last step
//! of `diagnose`.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::launch_analysis::LaunchAnalysis;

/// Launches of one kernel with one shape and one verdict.
#[derive(Clone, Debug)]
pub struct LaunchGroup {
    /// The positions of the group's launches in `Diagnosis::launches`.
    pub members: Vec<usize>,
    /// The position of the member with the most excess. The hardware counter breaks a tie, and after that the earliest
    /// launch wins.
    pub worst: usize,
    /// The estimated fraction of the whole application's kernel time that the members' conflicts cost.
    pub application_stake: Option<f64>,
    /// The time at stake: what the conflicts are estimated to cost, in all members together.
    pub stake_ns: f64,
}

/// Groups the launches, and returns the groups in the order in which to look at them.
pub fn groups(analyses: &[LaunchAnalysis<'_>]) -> Vec<LaunchGroup> {
    let mut members: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    let mut profiled_ns: FxHashMap<&str, f64> = FxHashMap::default();
    for (position, analysis) in analyses.iter().enumerate() {
        let launch = analysis.launch;
        let key =
            (analysis.input(), analysis.kernel(), launch.grid, launch.block, launch.shared_bytes(), analysis.verdict());
        members.entry(key).or_default().push(position);
        *profiled_ns.entry(analysis.kernel()).or_default() += total_ns(analysis);
    }
    let mut groups: Vec<_> = members.into_values().map(|members| group(members, analyses, &profiled_ns)).collect();
    groups.sort_by(|a, b| by_urgency(a, b, analyses));
    groups
}

/// Sums up one group. `profiled_ns` is the time of all profiled launches of each kernel.
fn group(members: Vec<usize>, analyses: &[LaunchAnalysis<'_>], profiled_ns: &FxHashMap<&str, f64>) -> LaunchGroup {
    let badness = |&member: &usize| (analyses[member].figures.excess(), analyses[member].figures.hardware_conflicts());
    let worst = members.iter().copied().rev().max_by_key(badness).unwrap_or_default();
    let stake_ns: f64 = members.iter().map(|&member| stake_ns(&analyses[member])).sum();
    let analysis = &analyses[worst];
    let application_stake = match (analysis.application_share, analysis.savings.excess_cost) {
        (Some(share), Some(_)) => Some(share * stake_ns / profiled_ns[&**analysis.kernel()].max(1.0)),
        _ => None,
    };
    LaunchGroup { members, worst, application_stake, stake_ns }
}

/// Puts first the kernels that are sure to fault, by an out-of-bounds or misaligned access, and then goes by the
/// verdict, and then by the time at stake. No two groups are equal.
fn by_urgency(a: &LaunchGroup, b: &LaunchGroup, analyses: &[LaunchAnalysis<'_>]) -> Ordering {
    let (first, second) = (&analyses[a.worst], &analyses[b.worst]);
    let larger_first = |a: Option<f64>, b: Option<f64>| b.unwrap_or(0.0).total_cmp(&a.unwrap_or(0.0));
    (second.sure_fault().is_some().cmp(&first.sure_fault().is_some()))
        .then(first.verdict().cmp(&second.verdict()))
        .then(second.has_harmful_conflicts().cmp(&first.has_harmful_conflicts()))
        .then(larger_first(a.application_stake, b.application_stake))
        .then(b.stake_ns.total_cmp(&a.stake_ns))
        .then(second.figures.excess().cmp(&first.figures.excess()))
        .then(larger_first(first.application_share, second.application_share))
        .then(a.members[0].cmp(&b.members[0]))
}

/// The time of all the launches that an analysis stands for. A row of a summary page is the mean of many.
fn total_ns(analysis: &LaunchAnalysis<'_>) -> f64 {
    analysis.duration_ns().unwrap_or(0) as f64 * f64::from(analysis.launch.averaged_over.unwrap_or(1))
}

/// The estimated part of [`total_ns`] that the conflicts cost.
fn stake_ns(analysis: &LaunchAnalysis<'_>) -> f64 {
    analysis.savings.excess_cost.map_or(0.0, |cost| cost.estimate) * total_ns(analysis)
}
