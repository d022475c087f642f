//! The analyses of all launches, and what follows from them together.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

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

#[derive(Clone, Debug, Default)]
pub struct DiagnosisOptions {
    pub depth: AnalysisDepth,
    pub arguments: Vec<Argument>,
    /// A grid size to predict the counts for.
    pub grid: Option<Dim3>,
    pub surroundings: Arc<ProjectContext>,
}

#[derive(Clone, Debug)]
pub struct Diagnosis<'a> {
    pub profiles: &'a [Profile],
    /// In the order of the inputs.
    pub launches: Vec<LaunchAnalysis<'a>>,
    /// Alike launches, the most time at stake first.
    pub groups: Vec<LaunchGroup>,
    /// Kernels that were launched at several grid sizes.
    pub sweeps: Vec<Sweep>,
    /// For each launch that is in one, the position of its sweep.
    sweep_positions: FxHashMap<usize, usize>,
    /// Kernels that take much of the time in an Nsight Systems export and that ncu has not profiled.
    pub unprofiled: Vec<Unprofiled>,
    /// The share of that export's time in graphs, whose kernels it does not name.
    pub graph_share: Option<f64>,
    /// Source files that were read from the local disk.
    pub sources_read: Vec<&'a str>,
    /// A grid size to predict the counts for.
    pub grid: Option<Dim3>,
}

impl Diagnosis<'_> {
    /// The launch that speaks for each group.
    pub fn worst_launches(&self) -> impl Iterator<Item = &LaunchAnalysis<'_>> + Clone {
        self.groups.iter().map(|group| &self.launches[group.worst])
    }

    /// The sweep that a launch belongs to.
    pub fn sweep_of(&self, launch: usize) -> Option<&Sweep> {
        self.sweep_positions.get(&launch).map(|&position| &self.sweeps[position])
    }

    /// What to plot against the grid size for a launch: its sweep, or else the model's outlook.
    pub fn points_of(&self, launch: usize) -> Cow<'_, [SweepPoint]> {
        match self.sweep_of(launch) {
            Some(sweep) => Cow::Borrowed(&sweep.points),
            None => Cow::Owned(sweep::outlook(self.launches[launch].launch, &self.launches[launch].figures)),
        }
    }

    /// With only the lines whose instructions come from, or were inlined at, a `wanted` place, if there are any.
    pub fn focused(self, wanted: impl Fn(Option<&Location>, Option<Offset>) -> bool) -> Option<Self> {
        let launches: Vec<_> = self.launches.into_iter().map(|analysis| analysis.focused(&wanted)).collect();
        let groups: Vec<_> = self.groups.into_iter().filter(|group| !launches[group.worst].lines.is_empty()).collect();
        (!groups.is_empty()).then_some(Self { launches, groups, ..self })
    }
}

/// `done` is told how many launches have just been analysed.
pub fn diagnose<'a>(
    profiles: &'a [Profile],
    options: &DiagnosisOptions,
    done: &(dyn Fn(usize) + Sync),
) -> Diagnosis<'a> {
    let launches: Vec<_> =
        profiles.iter().flat_map(|profile| profile.launches.iter().map(move |launch| (profile, launch))).collect();
    let alike = alike(launches.iter().map(|&(_, launch)| launch));
    let launch = |position: usize| launches[position].1;

    let figures = for_each_launch(&alike, |members| {
        let accesses = accesses(launch(members[0]));
        members.par_iter().map(|&member| LaunchFigures::new(launch(member), &accesses)).collect()
    });
    let sweeps = sweep::sweeps(&launches, &figures);
    let members =
        sweeps.iter().enumerate().flat_map(|(at, sweep)| sweep.launches.iter().map(move |&member| (member, at)));
    let sweep_positions: FxHashMap<_, _> = members.collect();
    let timeline = Timeline::new(profiles);
    let units = UnitCache::new(options.surroundings.clone());

    // A study holds every replayed request, so each is dropped as soon as its launches are analysed.
    let analyses = for_each_launch(&alike, |members| {
        let kernel_analysis =
            KernelAnalysis::new(launch(members[0]), &figures[members[0]], options.depth, &options.arguments, &units);
        let worths =
            worths(members, &launch, |member| LaunchSavings::new(launch(member), &figures[member], &kernel_analysis));
        let analyse = |(&member, savings): (&usize, Arc<LaunchSavings>)| {
            let (profile, launch) = launches[member];
            let (sweep, application_share) =
                (sweep_positions.get(&member).map(|&at| &sweeps[at]), timeline.share(&launch.name));
            LaunchAnalysis::new(
                LaunchContext { profile, launch, figures: &figures[member], savings, sweep, application_share },
                &kernel_analysis,
            )
        };
        let analyses = members.par_iter().zip(worths).map(analyse).collect();
        done(members.len());
        analyses
    });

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

/// Launches with the same code, shape and counts replay alike, so they are studied once.
fn alike<'a>(launches: impl Iterator<Item = &'a Launch>) -> Vec<Vec<usize>> {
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

/// One for each of alike launches. Pricing runs a model, so those that also ran alike share the first one's.
fn worths<'a>(
    members: &[usize],
    launch: &dyn Fn(usize) -> &'a Launch,
    price: impl Fn(usize) -> LaunchSavings + Sync,
) -> Vec<Arc<LaunchSavings>> {
    /// Only the latest are searched, so that the time stays linear.
    const SEARCHED: usize = 64;
    let mut firsts: Vec<usize> = Vec::new();
    let mut positions = Vec::with_capacity(members.len());
    for &member in members {
        let mut latest = (0..firsts.len()).rev().take(SEARCHED);
        let found = latest.find(|&position| cost_alike(launch(firsts[position]), launch(member)));
        positions.push(found.unwrap_or(firsts.len()));
        if found.is_none() {
            firsts.push(member);
        }
    }
    let worths: Vec<_> = firsts.par_iter().map(|&member| Arc::new(price(member))).collect();
    positions.into_iter().map(|position| worths[position].clone()).collect()
}

/// `work` gives a result for each member of a group. They come back in the order of the launches.
fn for_each_launch<T: Send>(groups: &[Vec<usize>], work: impl Fn(&[usize]) -> Vec<T> + Sync) -> Vec<T> {
    let mut results: Vec<_> = groups.par_iter().flat_map_iter(|members| members.iter().zip(work(members))).collect();
    results.sort_by_cached_key(|&(&position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}
