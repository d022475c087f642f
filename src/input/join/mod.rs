//! Joins the pages of one run into the same launches.

mod hosts;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::hosts::HostIndex;
use crate::profile::{
    Cost, Execution, Function, FunctionCode, InputForm, KernelName, Launch, Metric, Profile, Workload,
};

/// Pages that fit no other input stay profiles of their own. Two reports never join.
pub fn join(profiles: Vec<Profile>) -> Vec<Profile> {
    if !profiles.iter().any(|profile| profile.form.is_page()) {
        return profiles;
    }
    let mut arrivals: Vec<_> = profiles.into_iter().enumerate().collect();
    arrivals.sort_by_key(|(_, profile)| profile.form);
    let mut joined: Vec<(usize, Profile)> = Vec::new();
    let mut hosts = HostIndex::default();
    for (position, mut page) in arrivals {
        let is_page = page.form.is_page();
        let candidates = if is_page { hosts.near(&page) } else { BTreeSet::new() };
        let fits = candidates.into_iter().map(|at| (pairs(&joined[at].1, &page), at));
        // Runs of the same code have the same counts, so the names of the files come first.
        let likeness =
            |(pairs, at): &(Vec<LaunchMatch>, usize)| (shared_prefix(&joined[*at].1.input, &page.input), pairs.len());
        if let Some((pairs, at)) = fits.filter(|(pairs, _)| !pairs.is_empty()).rev().max_by_key(likeness) {
            absorb(&mut joined[at].1, &mut page, &pairs);
        }
        if !is_page || !page.launches.is_empty() {
            hosts.add(&page, joined.len());
            joined.push((position, page));
        }
    }
    joined.sort_by_key(|&(position, _)| position);
    joined.into_iter().map(|(_, profile)| profile).collect()
}

/// How many leading parts, between dots and slashes, two paths share.
fn shared_prefix(a: &str, b: &str) -> usize {
    a.split(['.', '/']).zip(b.split(['.', '/'])).take_while(|(a, b)| a == b).count()
}

/// A launch of the host, and the launches of the page that belong to it.
type LaunchMatch = (usize, std::ops::Range<usize>);

fn pairs(host: &Profile, page: &Profile) -> Vec<LaunchMatch> {
    if page.form == InputForm::CounterPage {
        let by_id: FxHashMap<_, _> = page.launches.iter().enumerate().map(|(at, launch)| (launch.id, at)).collect();
        let twin = |(at, launch): (usize, &Launch)| {
            by_id
                .get(&launch.id)
                .filter(|&&other| same_launch(launch, &page.launches[other]))
                .map(|&other| (at, other..other + 1))
        };
        return host.launches.iter().enumerate().filter_map(twin).collect();
    }
    // Both list launches in order, though either may have been filtered.
    let mut by_name: FxHashMap<&str, (Vec<usize>, usize)> = FxHashMap::default();
    for (at, launch) in page.launches.iter().enumerate() {
        by_name.entry(launch.name.function()).or_default().0.push(at);
    }
    let (mut pairs, mut next) = (Vec::new(), 0);
    for (at, launch) in host.launches.iter().enumerate() {
        let sections = if launch.workload == Workload::Kernel {
            [launch.name.function(), KernelName::UNKNOWN].into_iter().find_map(|name| {
                let (sections, used) = by_name.get_mut(name)?;
                // A report holds all that was collected, so a page with more is from another run.
                let has_more = |section: &Launch| {
                    host.form == InputForm::Whole && launch.cost().is_none() && section.cost().is_some()
                };
                let fits = |&section: &usize| {
                    same_counts(launch, &page.launches[section]) && !has_more(&page.launches[section])
                };
                if let Some(skipped) = sections[*used..].iter().take(LOOK_AHEAD).position(fits) {
                    *used += skipped + 1;
                } else if launch.cost().is_none() && launch.warps().is_none() {
                    return None;
                }
                // Launches that the page could not tell from ncu's repeats share a section.
                used.checked_sub(1).map(|last| sections[last]).filter(fits).map(|section| section..section + 1)
            })
        } else {
            kernels_of_range(launch, &page.launches, next)
        };
        next = sections.as_ref().map_or(next, |sections| sections.end);
        pairs.extend(sections.map(|sections| (at, sections)));
    }
    pairs
}

/// How many sections of a kernel are tried for a launch, which keeps two unrelated pages cheap.
const LOOK_AHEAD: usize = 256;

fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

fn same_launch(a: &Launch, b: &Launch) -> bool {
    // The Details page rounds a duration to three or four digits.
    let close = |(a, b): (f64, f64)| (a - b).abs() <= 0.005 * a.max(b);
    let count = |launch: &Launch, metric| launch.metrics.count(metric);
    a.process.is_some()
        && a.process == b.process
        && a.name.resembles(&b.name)
        && agree(a.grid, b.grid)
        && a.averaged_over.unwrap_or(1) == b.averaged_over.unwrap_or(1)
        && a.metrics.get(Metric::Duration).zip(b.metrics.get(Metric::Duration)).is_none_or(close)
        && [Metric::Conflicts, Metric::LoadConflicts]
            .into_iter()
            .all(|metric| agree(count(a, metric), count(b, metric)))
}

fn same_counts(launch: &Launch, section: &Launch) -> bool {
    let (ours, theirs) = (launch.cost(), section.cost());
    // Every warp executes a kernel's first instruction once.
    let warps = section.executions.first().and_then(|kernel| kernel.executed.first().copied());
    // A view of lines names no kernel, so its counts alone can place it.
    let is_placed =
        section.line_costs.is_empty() || !section.executions.is_empty() || ours.is_some() && theirs.is_some();
    let excess = |cost: Option<Cost>| cost.map(|cost| cost.excess);
    agree(ours.and_then(|cost| cost.wavefronts), theirs.and_then(|cost| cost.wavefronts))
        && agree(excess(ours), excess(theirs))
        && is_placed
        && agree(launch.warps(), warps)
}

/// The run of sections from `first` on that adds up to a range.
fn kernels_of_range(range: &Launch, sections: &[Launch], first: usize) -> Option<std::ops::Range<usize>> {
    let wanted = range.instructions_executed()?;
    let mut sum = 0_u64;
    let last = sections.get(first..)?.iter().position(|section| {
        sum = sum.saturating_add(section.instructions_executed().unwrap_or(0));
        sum >= wanted
    })?;
    (sum == wanted).then_some(first..first + last + 1)
}

/// Moves the paired launches of `page` into `host`.
fn absorb(host: &mut Profile, page: &mut Profile, pairs: &[LaunchMatch]) {
    let mut merged = MergedFunctions::default();
    let mut taken = vec![false; page.launches.len()];
    for (at, parts) in pairs {
        let launch = &mut host.launches[*at];
        let sections = &page.launches[parts.clone()];
        taken[parts.clone()].fill(true);
        let executions = sections.iter().flat_map(|section| &section.executions);
        if launch.executions.is_empty() {
            launch.executions = executions.cloned().collect();
        } else {
            executions.for_each(|theirs| merged.add(launch, theirs));
        }
        if let [other] = sections {
            fill(launch, other);
        }
        if launch.sources.0.is_empty() {
            launch.sources = sections[0].sources.clone();
        }
    }
    let mut taken = taken.into_iter();
    page.launches.retain(|_| taken.next() != Some(true));
    if host.form == InputForm::SourcePage {
        host.warnings.append(&mut page.warnings);
    }
    // A page that has given all its launches away is dropped, but not what was wrong with it.
    if page.launches.is_empty()
        && let Some(fault) = page.fault.take()
    {
        host.warnings.extend(page.warnings.drain(..).filter(|warning| *warning == fault));
        host.fault.get_or_insert(fault);
    }
}

fn fill(launch: &mut Launch, other: &Launch) {
    // The Details page rounds what the raw page gives in full.
    if other.metrics.iter().count() > launch.metrics.iter().count() {
        let ours = std::mem::replace(&mut launch.metrics, other.metrics.clone());
        launch.metrics.fill_from(&ours);
    } else {
        launch.metrics.fill_from(&other.metrics);
    }
    // The raw page leaves out the namespaces that the source page has.
    let is_fuller =
        other.name.plain.len() > launch.name.plain.len() && other.name.unqualified() == launch.name.unqualified();
    if is_fuller && launch.name.mangled.is_none() {
        launch.name = other.name.clone();
    }
    launch.grid = launch.grid.or(other.grid);
    launch.block = launch.block.or(other.block);
    launch.arch = launch.arch.or(other.arch);
    launch.device = launch.device.take().or(other.device.clone());
    launch.ncu_rules.extend(&other.ncu_rules);
    if launch.line_costs.is_empty() {
        launch.line_costs.clone_from(&other.line_costs);
    }
}

/// Functions known from two inputs, so that their launches still share one copy.
#[derive(Default)]
struct MergedFunctions(FxHashMap<[*const Function; 2], [Arc<Function>; 2]>);

impl MergedFunctions {
    /// Takes ncu's own disassembly, which covers opcodes that we cannot decode, and any missing lines.
    fn add(&mut self, launch: &mut Launch, theirs: &Execution) {
        let Some(ours) = launch.executions.iter_mut().find(|ours| ours.executed == theirs.executed) else { return };
        let key = [&ours.function, &theirs.function].map(Arc::as_ptr);
        let [merged, _kept_alive] = self.0.entry(key).or_insert_with(|| {
            let mut function = Function::clone(&ours.function);
            if matches!(&theirs.function.code, FunctionCode::Text { lines, .. } if lines.iter().all(|line| !line.is_empty())) {
                function.code = theirs.function.code.clone();
            }
            if function.lines.rows.is_empty() {
                function.lines = theirs.function.lines.clone();
            }
            [Arc::new(function), ours.function.clone()]
        });
        ours.function = merged.clone();
    }
}
