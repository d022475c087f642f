//! Runs the steps of `explain` for all launches, in parallel, and collects the results in a [`Diagnosis`]. Work is
//! shared between launches that have the same code and counts, since a report may hold thousands of them.
//!
//! Launches are put together in three ways here:
//!
//! - A *batch* (`alike_launches`) has the same code, shape and counts, so it is replayed once.
//! - Within a batch, launches whose timing is close too (`cost_alike`) share one estimate of the savings.
//! - A [`LaunchGroup`] has one kernel, shape and verdict, and answers report it as one. Its counts may differ.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::counter_and_code::CounterAndCode;
use super::figures::LaunchFigures;
use super::kernel_analysis::{AnalysisDepth, KernelAnalysis};
use super::launch_analysis::{LaunchAnalysis, LaunchContext};
use super::ranking::{self, LaunchGroup};
use super::savings::{LaunchSavings, cost_alike};
use super::sweep::{self, Sweep, SweepPoint};
use super::timeline::{Timeline, Unprofiled};
use crate::cuda::{ProjectContext, UnitCache};
use crate::gpu::occupancy::chosen_carve_out;
use crate::profile::{Argument, Dim3, Launch, Location, Offset, Profile};
use crate::sass::accesses;

/// What the caller of [`diagnose`] asks for, and what it knows beyond the profiles.
#[derive(Clone, Debug, Default)]
pub struct DiagnosisOptions {
    pub depth: AnalysisDepth,
    /// The kernel arguments that the user gave.
    pub arguments: Vec<Argument>,
    /// A grid size to predict the counts for.
    pub grid: Option<Dim3>,
    /// What is known of the project around the kernels' source files.
    pub project: Arc<ProjectContext>,
}

/// The answer for all launches of all inputs.
#[derive(Clone, Debug)]
pub struct Diagnosis<'a> {
    pub profiles: &'a [Profile],
    /// The analysis of each launch, in the order of the inputs.
    pub launches: Vec<LaunchAnalysis<'a>>,
    /// The repeated launches that answers report as one, the most urgent group first.
    pub groups: Vec<LaunchGroup>,
    /// Kernels that were launched at several grid sizes.
    pub sweeps: Vec<Sweep>,
    /// Maps a position in `launches` to the position in `sweeps` of the sweep that it belongs to.
    sweep_positions: FxHashMap<usize, usize>,
    /// Kernels that take much of the time in an Nsight Systems export and that ncu has not profiled.
    pub unprofiled: Vec<Unprofiled>,
    /// The share of an Nsight Systems export's time that is in graphs, whose kernels it does not name.
    pub graph_share: Option<f64>,
    /// Source files that were read from the local disk.
    pub sources_read: Vec<&'a str>,
    /// A grid size to predict the counts for.
    pub grid: Option<Dim3>,
}

impl Diagnosis<'_> {
    /// The worst launch of each group, which stands for the group in answers.
    pub fn worst_launches(&self) -> impl Iterator<Item = &LaunchAnalysis<'_>> + Clone {
        self.groups.iter().map(|group| &self.launches[group.worst])
    }

    /// The sweep that a launch belongs to. `launch` is its position in `launches`.
    pub fn sweep_of(&self, launch: usize) -> Option<&Sweep> {
        self.sweep_positions.get(&launch).map(|&position| &self.sweeps[position])
    }

    /// The points to plot against the grid size for a launch. They are those of its sweep. If it has none, they are its
    /// own point and estimates for smaller and larger grids, from the model of competing traffic.
    pub fn points_of(&self, launch: usize) -> Cow<'_, [SweepPoint]> {
        match self.sweep_of(launch) {
            Some(sweep) => Cow::Borrowed(&sweep.points),
            None => Cow::Owned(sweep::outlook(self.launches[launch].launch, &self.launches[launch].figures)),
        }
    }

    /// Keeps only the lines whose instructions come from, or were inlined at, a `wanted` place. `wanted` is given
    /// either a source line or an instruction's offset. None if there are no such lines.
    pub fn focused(self, wanted: impl Fn(Option<&Location>, Option<Offset>) -> bool) -> Option<Self> {
        let launches: Vec<_> = self.launches.into_iter().map(|analysis| analysis.focused(&wanted)).collect();
        let groups: Vec<_> = self.groups.into_iter().filter(|group| !launches[group.worst].lines.is_empty()).collect();
        (!groups.is_empty()).then_some(Self { launches, groups, ..self })
    }
}

/// Analyses every launch of `profiles`. For a progress bar, `done` is called with the number of launches just finished.
pub fn diagnose<'a>(
    profiles: &'a [Profile],
    options: &DiagnosisOptions,
    done: &(dyn Fn(usize) + Sync),
) -> Diagnosis<'a> {
    let launches: Vec<_> =
        profiles.iter().flat_map(|profile| profile.launches.iter().map(move |launch| (profile, launch))).collect();
    let launch = |position: usize| launches[position].1;
    let mut alike = alike_launches(launches.iter().map(|&(_, launch)| launch));
    // The kernels of one file come together, so that it is parsed once and then dropped.
    alike.sort_by_cached_key(|members| (launch(members[0]).kernel_file(), members[0]));

    let figures = for_each_launch(&alike, |members| {
        let accesses = accesses(launch(members[0]));
        members.par_iter().map(|&member| LaunchFigures::new(launch(member), &accesses)).collect()
    });
    let sweeps = sweep::sweeps(&launches, &figures);
    let mut sweep_positions = FxHashMap::default();
    for (position, sweep) in sweeps.iter().enumerate() {
        sweep_positions.extend(sweep.launches.iter().map(|&member| (member, position)));
    }
    let timeline = Timeline::new(profiles);
    let units = UnitCache::new(options.project.clone());

    // A kernel analysis holds every replayed request, so each is dropped as soon as its launches are analysed.
    let mut analyses = for_each_launch(&alike, |members| {
        let kernel_analysis =
            KernelAnalysis::new(launch(members[0]), &figures[members[0]], options.depth, &options.arguments, &units);
        let savings = shared_savings(members, &launch, |member| {
            LaunchSavings::new(launch(member), &figures[member], &kernel_analysis)
        });
        let analyses = members
            .par_iter()
            .zip(savings)
            .map(|(&member, savings)| {
                let (profile, launch) = launches[member];
                let sweep = sweep_positions.get(&member).map(|&position| &sweeps[position]);
                let application_share = timeline.share(&launch.name);
                let context =
                    LaunchContext { profile, launch, figures: &figures[member], savings, sweep, application_share };
                LaunchAnalysis::new(context, &kernel_analysis)
            })
            .collect();
        done(members.len());
        analyses
    });

    compare_counters_with_code(&mut analyses);

    let mut sources_read: Vec<_> = launches.iter().flat_map(|(_, launch)| launch.sources.read_from_disk()).collect();
    sources_read.sort_unstable();
    sources_read.dedup();
    Diagnosis {
        profiles,
        groups: ranking::groups(&analyses),
        launches: analyses,
        sweeps,
        sweep_positions,
        unprofiled: timeline.unprofiled(),
        graph_share: timeline.graph_share(),
        sources_read,
        grid: options.grid,
    }
}

/// Links each launch that has only ncu's counter with the prediction that takes after it, if there is one.
fn compare_counters_with_code(analyses: &mut [LaunchAnalysis<'_>]) {
    let mut counted = FxHashMap::default();
    for (position, analysis) in analyses.iter().enumerate().filter(|(_, analysis)| analysis.counter_hint().is_some()) {
        counted.insert((analysis.input(), analysis.launch.id), position);
    }
    for position in 0..analyses.len() {
        let launch = analyses[position].launch;
        if let Some(like) = launch.prediction.as_ref().and_then(|prediction| prediction.like.as_ref())
            && let Some(&measured) = counted.get(&(&*like.input, like.id))
            && (launch.grid, launch.block) == (analyses[measured].launch.grid, analyses[measured].launch.block)
            && let Some(ledger) = &analyses[measured].figures.ledger
            && let Some(excess) = analyses[position].figures.excess()
        {
            let comparison = CounterAndCode::new(analyses[measured].launch, ledger, launch, excess);
            analyses[measured].counter_and_code = comparison;
            analyses[position].counter_and_code = comparison;
        }
    }
}

/// Sorts launches into batches with the same code, shape and counts, and returns the positions in each batch. Replay
/// gives the same result for all launches of a batch.
fn alike_launches<'a>(launches: impl Iterator<Item = &'a Launch>) -> Vec<Vec<usize>> {
    let mut groups: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    for (position, launch) in launches.enumerate() {
        let runs = launch.executions.iter();
        let runs: Vec<_> =
            runs.map(|run| (Arc::as_ptr(&run.function), &run.executed, &run.threads, &run.shared)).collect();
        let prediction = launch.prediction.as_ref().map(Arc::as_ptr);
        groups
            .entry((runs, launch.grid, launch.block, launch.shared_bytes(), chosen_carve_out(launch), prediction))
            .or_default()
            .push(position);
    }
    groups.into_values().collect()
}

/// The savings of each launch of the batch `members`. `price` estimates those of one launch with the timing model,
/// which is slow, so a launch whose timing is close to that of an earlier one shares its savings.
fn shared_savings<'a>(
    members: &[usize],
    launch: &dyn Fn(usize) -> &'a Launch,
    price: impl Fn(usize) -> LaunchSavings + Sync,
) -> Vec<Arc<LaunchSavings>> {
    /// A launch is compared with only this many of the latest launches that got an estimate of their own, so that the
    /// time stays linear.
    const SEARCHED: usize = 64;
    let mut priced: Vec<usize> = Vec::new();
    let mut positions = Vec::with_capacity(members.len());
    for &member in members {
        let mut latest = (0..priced.len()).rev().take(SEARCHED);
        let found = latest.find(|&position| cost_alike(launch(priced[position]), launch(member)));
        positions.push(found.unwrap_or(priced.len()));
        if found.is_none() {
            priced.push(member);
        }
    }
    let savings: Vec<_> = priced.par_iter().map(|&member| Arc::new(price(member))).collect();
    positions.into_iter().map(|position| savings[position].clone()).collect()
}

/// Runs `work` in parallel on each of `groups`, which are the batches. `work` gives a result for each launch of its
/// batch, and the results of all batches are returned in the order of the launches.
fn for_each_launch<T: Send>(groups: &[Vec<usize>], work: impl Fn(&[usize]) -> Vec<T> + Sync) -> Vec<T> {
    let mut results: Vec<_> = groups.par_iter().flat_map_iter(|members| members.iter().zip(work(members))).collect();
    results.sort_by_cached_key(|&(&position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}
