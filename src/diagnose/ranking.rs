//! Which kernels to look at first.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::answer::Answer;
use crate::profile::{KernelName, KernelTime, Profile, total};

/// A kernel with less of the application's time than this is not worth profiling.
const HEAVY: f64 = 0.02;

/// Launches of one kernel with one shape and one verdict.
#[derive(Clone, Debug)]
pub struct Group {
    /// Positions among the answers.
    pub members: Vec<usize>,
    /// The member with the most excess, or else the highest counter.
    pub worst: usize,
    /// The estimated fraction of the whole application's kernel time that fixing them saves.
    pub application_stake: Option<f64>,
    stake_ns: f64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unprofiled {
    pub kernel: Arc<str>,
    pub launches: u64,
    /// Of all kernel time.
    pub share: f64,
    /// What `ncu --kernel-name` takes.
    pub function: String,
}

pub fn groups(answers: &[Answer]) -> Vec<Group> {
    let mut members: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    let mut profiled_ns: FxHashMap<&str, f64> = FxHashMap::default();
    let duration =
        |n: usize| answers[n].duration_ns.unwrap_or(0) as f64 * f64::from(answers[n].averaged_over.unwrap_or(1));
    for (position, answer) in answers.iter().enumerate() {
        members
            .entry((&answer.input, &answer.kernel, answer.grid, answer.block, answer.shared_bytes, answer.verdict))
            .or_default()
            .push(position);
        *profiled_ns.entry(&answer.kernel).or_default() += duration(position);
    }
    let group = |members: Vec<usize>| {
        let worst = members
            .iter()
            .copied()
            .rev()
            .max_by_key(|&n| (answers[n].excess, answers[n].hardware_conflicts))
            .unwrap_or_default();
        let stake_ns = members
            .iter()
            .map(|&n| answers[n].time_saved.map_or(0.0, |saved| saved.estimate) * duration(n))
            .sum::<f64>();
        let share = answers[worst].application_share.filter(|_| answers[worst].time_saved.is_some());
        Group {
            application_stake: share.map(|share| share * stake_ns / profiled_ns[&*answers[worst].kernel].max(1.0)),
            members,
            worst,
            stake_ns,
        }
    };
    let mut groups: Vec<_> = members.into_values().map(group).collect();
    groups.sort_by(|a, b| {
        let (first, second) = (&answers[a.worst], &answers[b.worst]);
        let larger_first = |a: Option<f64>, b: Option<f64>| b.unwrap_or(0.0).total_cmp(&a.unwrap_or(0.0));
        (first.verdict.cmp(&second.verdict))
            .then(larger_first(a.application_stake, b.application_stake))
            .then(b.stake_ns.total_cmp(&a.stake_ns))
            .then(second.excess.cmp(&first.excess))
            .then(larger_first(first.application_share, second.application_share))
            .then(a.members[0].cmp(&b.members[0]))
    });
    groups
}

/// Gives each answer its kernel's share of the timeline, and returns the heavy kernels that have no answer.
pub fn weigh(answers: &mut [Answer], profiles: &[Profile]) -> Vec<Unprofiled> {
    let timeline: &[_] = &profiles.iter().flat_map(|profile| &profile.timeline).collect::<Vec<_>>();
    let all_ns = total(timeline.iter().map(|kernel| kernel.total_ns)).max(1) as f64;
    let mut profiled = vec![false; timeline.len()];
    let mut found: FxHashMap<KernelName, Vec<usize>> = FxHashMap::default();
    for answer in answers.iter_mut().filter(|_| !timeline.is_empty()) {
        let matches = found.entry(answer.name.clone()).or_insert_with(|| matching(&answer.name, timeline));
        matches.iter().for_each(|&n| profiled[n] = true);
        answer.application_share =
            (!matches.is_empty()).then(|| total(matches.iter().map(|&n| timeline[n].total_ns)) as f64 / all_ns);
    }
    profiles
        .iter()
        .flat_map(|profile| &profile.filtered_out)
        .flat_map(|name| matching(name, timeline))
        .for_each(|n| profiled[n] = true);
    let unprofiled = |(kernel, _): (&&KernelTime, _)| Unprofiled {
        kernel: kernel.name.plain.clone(),
        launches: kernel.launches,
        share: kernel.total_ns as f64 / all_ns,
        function: kernel.name.function().to_owned(),
    };
    timeline
        .iter()
        .zip(profiled)
        .filter(|(_, profiled)| !profiled)
        .map(unprofiled)
        .filter(|kernel| kernel.share >= HEAVY)
        .collect()
}

/// A page has no mangled names, so there a kernel matches only where no other can be meant.
fn matching(name: &KernelName, timeline: &[&KernelTime]) -> Vec<usize> {
    let mut alike: Vec<_> = (0..timeline.len()).filter(|&n| timeline[n].name.resembles(name)).collect();
    if alike.iter().any(|&n| timeline[n].name.plain != timeline[alike[0]].name.plain) {
        alike.retain(|&n| timeline[n].name.unqualified() == name.unqualified());
    }
    alike
}
