//! Verdicts and findings: plain data, no printing.

mod answer;
mod cause;
mod findings;
mod interference;
mod launch;
mod ledger;
mod lines;
mod picture;
pub mod predict;
mod ranking;
mod sweep;
pub mod words;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::answer::{Answer, Instruction, Line, Verdict};
pub use self::findings::{Code, Finding};
pub use self::interference::Projection;
pub use self::ledger::{Ledger, Obscurity};
pub use self::picture::{BankMap, PhaseMap};
pub use self::ranking::{Group, Unprofiled};
pub use self::sweep::{Point, Sweep};
use crate::profile::{Dim3, Launch, Location, Offset, Profile};
use crate::replay::Argument;

/// The version of the JSON. Keys may be added without changing it.
const SCHEMA: u32 = 1;

/// How much to work out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// What follows from the counts.
    Counts,
    /// Also replay the code, for the cause on each line.
    Causes,
    /// Also list instructions, and search for fixes.
    #[default]
    Fixes,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub depth: Depth,
    pub arguments: Vec<Argument>,
    /// A grid size to predict the counts for.
    pub grid: Option<Dim3>,
}

/// The answers for a set of inputs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    pub(crate) schema: u32,
    /// In the order of the inputs.
    pub(crate) launches: Vec<Answer>,
    /// Kernels that were launched at several grid sizes.
    pub(crate) sweeps: Vec<Sweep>,
    /// Kernels that take much of the time in an Nsight Systems export and that ncu has not profiled.
    pub(crate) unprofiled: Vec<Unprofiled>,
    /// Source files that were read from the local disk.
    pub(crate) sources_read: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// Alike launches, the most time at stake first.
    #[serde(skip)]
    pub(crate) groups: Vec<Group>,
}

impl Report {
    /// One answer for each launch, in the order of the inputs.
    pub fn launches(&self) -> &[Answer] {
        &self.launches
    }

    /// What the readers skipped or had to assume.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The sweep that a launch belongs to.
    pub(crate) fn sweep_of(&self, launch: usize) -> Option<&Sweep> {
        self.sweeps.iter().find(|sweep| sweep.launches.binary_search(&launch).is_ok())
    }

    /// What to plot against the grid size for a launch: its sweep, or else the model's outlook.
    pub(crate) fn points_of(&self, launch: usize) -> &[Point] {
        self.sweep_of(launch).map_or(&self.launches[launch].outlook, |sweep| &sweep.points)
    }

    /// Keeps the lines whose instructions come from, or were inlined at, a `wanted` place. Says whether any does.
    pub(crate) fn focus(&mut self, wanted: impl Fn(Option<&Location>, Option<Offset>) -> bool) -> bool {
        self.launches.iter_mut().for_each(|answer| answer.focus(&wanted));
        self.groups.retain(|group| !self.launches[group.worst].lines.is_empty());
        !self.groups.is_empty()
    }
}

/// `done` is told how many launches have just been answered.
pub fn diagnose(profiles: &[Profile], options: &Options, done: &(dyn Fn(usize) + Sync)) -> Report {
    let launches: Vec<_> =
        profiles.iter().flat_map(|profile| profile.launches.iter().map(move |launch| (profile, launch))).collect();
    let alike = alike(launches.iter().map(|&(_, launch)| launch), options.depth);
    let answer_all = |positions: &Vec<usize>| {
        let study = launch::Study::new(launches[positions[0]].1, options);
        let answers: Vec<_> =
            positions.par_iter().map(|&n| (n, study.answer(launches[n].0, launches[n].1, options))).collect();
        done(answers.len());
        answers
    };
    let mut answers: Vec<_> = alike.par_iter().flat_map_iter(answer_all).collect();
    answers.sort_by_cached_key(|&(position, _)| position);
    let mut answers: Vec<_> = answers.into_iter().map(|(_, answer)| answer).collect();

    let sweeps = sweep::sweeps(&answers);
    sweeps.iter().for_each(|sweep| findings::add_growth(sweep, &mut answers));
    let unprofiled = ranking::weigh(&mut answers, profiles);
    let mut sources_read: Vec<_> =
        launches.iter().flat_map(|(_, launch)| launch.sources.read_from_disk()).map(str::to_owned).collect();
    sources_read.sort();
    sources_read.dedup();
    let warnings = profiles
        .iter()
        .flat_map(|profile| profile.warnings.iter().map(|warning| format!("{}: {warning}", profile.input)))
        .collect();
    Report {
        schema: SCHEMA,
        groups: ranking::groups(&answers),
        launches: answers,
        sweeps,
        unprofiled,
        sources_read,
        warnings,
    }
}

/// Launches with the same code, shape and counts replay alike, so they are studied once.
fn alike<'a>(launches: impl Iterator<Item = &'a Launch>, depth: Depth) -> Vec<Vec<usize>> {
    if depth == Depth::Counts {
        return launches.enumerate().map(|(position, _)| vec![position]).collect();
    }
    let mut groups: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    for (position, launch) in launches.enumerate() {
        let runs = launch
            .executions
            .iter()
            .map(|run| (std::sync::Arc::as_ptr(&run.function), &run.executed, &run.threads, &run.shared));
        groups
            .entry((runs.collect::<Vec<_>>(), launch.grid, launch.block, launch.shared_bytes()))
            .or_default()
            .push(position);
    }
    groups.into_values().collect()
}
