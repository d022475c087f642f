//! Decides which launches of a page are the same as which launches of a possible host. The *host* is the profile that
//! the page would be merged into. Nothing here changes either profile.
//!
//! A counter page is matched by launch id and process. A source page has neither, so its launches, called sections
//! here, are matched by kernel name, order and counts. A figure that only one side has counts as agreement.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::profile::{Cost, InputForm, KernelName, Launch, Metric, Profile, Workload};

/// How many of a kernel's sections are tried for one launch. The limit keeps two unrelated pages cheap to compare.
const LOOK_AHEAD: usize = 256;
/// The fraction by which two durations of one launch may differ. The Details page rounds to three or four digits.
const DURATION_TOLERANCE: f64 = 0.005;

/// A launch of the host, and the launches of the page that belong to it.
pub struct LaunchMatch {
    /// The position among the host's launches.
    pub host_launch: usize,
    /// The positions among the page's launches: one for a kernel, and possibly several for a range, which ncu measures
    /// as one launch.
    pub page_launches: Range<usize>,
}

/// Pairs the launches of `page` with those of `host`, in the host's order.
pub fn match_launches(host: &Profile, page: &Profile) -> Vec<LaunchMatch> {
    if page.form == InputForm::CounterPage { match_by_id(host, page) } else { match_in_order(host, page) }
}

/// Matches a counter page, which numbers its launches as the report does.
fn match_by_id(host: &Profile, page: &Profile) -> Vec<LaunchMatch> {
    let by_id: FxHashMap<_, _> =
        page.launches.iter().enumerate().map(|(position, launch)| (launch.id, position)).collect();
    let mut matches = Vec::new();
    for (host_launch, launch) in host.launches.iter().enumerate() {
        if let Some(&position) = by_id.get(&launch.id)
            && is_same_launch(launch, &page.launches[position])
        {
            matches.push(LaunchMatch { host_launch, page_launches: position..position + 1 });
        }
    }
    matches
}

/// Matches a source page, which has no ids. Both inputs list launches in order, though either may have been filtered.
fn match_in_order(host: &Profile, page: &Profile) -> Vec<LaunchMatch> {
    let mut by_name: FxHashMap<&str, KernelSections> = FxHashMap::default();
    for (position, section) in page.launches.iter().enumerate() {
        by_name.entry(section.name.function()).or_default().positions.push(position);
    }
    let mut matches: Vec<LaunchMatch> = Vec::new();
    for (host_launch, launch) in host.launches.iter().enumerate() {
        let page_launches = if launch.workload == Workload::Kernel {
            [launch.name.function(), KernelName::UNKNOWN]
                .into_iter()
                .find_map(|name| by_name.get_mut(name)?.take(launch, host.form, &page.launches))
                .map(|position| position..position + 1)
        } else {
            let first_free = matches.last().map_or(0, |last| last.page_launches.end);
            kernels_of_range(launch, &page.launches, first_free)
        };
        if let Some(page_launches) = page_launches {
            matches.push(LaunchMatch { host_launch, page_launches });
        }
    }
    matches
}

/// The sections of a source page that have one kernel's name.
#[derive(Default)]
struct KernelSections {
    /// The sections' positions among the page's launches.
    positions: Vec<usize>,
    /// How many of `positions` have been matched or passed over.
    used: usize,
}

impl KernelSections {
    /// Returns the position in `sections` of this kernel's next section that fits `launch`. If none does, it returns
    /// the section that was matched last, provided that it fits too.
    fn take(&mut self, launch: &Launch, host_form: InputForm, sections: &[Launch]) -> Option<usize> {
        let fits = |&position: &usize| section_fits(launch, host_form, &sections[position]);
        if let Some(skipped) = self.positions[self.used..].iter().take(LOOK_AHEAD).position(fits) {
            self.used += skipped + 1;
        } else if launch.cost().is_none() && launch.warps().is_none() {
            // Without counts, nothing shows that the launch is like the last one.
            return None;
        }
        // ncu prints some sections twice, so the page's reader keeps only one of several identical ones. Identical
        // launches must therefore share a section.
        let last = self.positions[self.used.checked_sub(1)?];
        fits(&last).then_some(last)
    }
}

/// Whether two figures are equal, or at least one is missing.
fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

/// Whether two launches with the same id come from one process, and no figure of theirs disagrees.
fn is_same_launch(a: &Launch, b: &Launch) -> bool {
    let durations = a.metrics.get(Metric::Duration).zip(b.metrics.get(Metric::Duration));
    let counts_agree = |metric| agree(a.metrics.count(metric), b.metrics.count(metric));
    a.process.is_some()
        && a.process == b.process
        && a.name.resembles(&b.name)
        && agree(a.grid, b.grid)
        && a.averaged_over.unwrap_or(1) == b.averaged_over.unwrap_or(1)
        && durations.is_none_or(|(a, b)| (a - b).abs() <= DURATION_TOLERANCE * a.max(b))
        && counts_agree(Metric::Conflicts)
        && counts_agree(Metric::LoadConflicts)
}

/// Whether a source page's `section` can show the host's `launch`, judging by their counts.
fn section_fits(launch: &Launch, host_form: InputForm, section: &Launch) -> bool {
    let (launch_cost, section_cost) = (launch.cost(), section.cost());
    // A report holds all that was collected, so a page with more is from another run.
    if host_form == InputForm::Whole && launch_cost.is_none() && section_cost.is_some() {
        return false;
    }
    // The GUI's view of source lines names no kernel, so only its counts can place it.
    let is_view_of_lines = !section.line_costs.is_empty() && section.executions.is_empty();
    if is_view_of_lines && (launch_cost.is_none() || section_cost.is_none()) {
        return false;
    }
    // Every warp executes a kernel's first instruction once.
    let section_warps = section.executions.first().and_then(|kernel| kernel.executed.first().copied());
    let wavefronts = |cost: Option<Cost>| cost?.wavefronts;
    let excess = |cost: Option<Cost>| Some(cost?.excess);
    agree(wavefronts(launch_cost), wavefronts(section_cost))
        && agree(excess(launch_cost), excess(section_cost))
        && agree(launch.warps(), section_warps)
}

/// The consecutive sections from `first` on whose executed instructions add up to exactly those of `range`.
fn kernels_of_range(range: &Launch, sections: &[Launch], first: usize) -> Option<Range<usize>> {
    let wanted = range.instructions_executed()?;
    let mut sum = 0_u64;
    for (position, section) in (first..).zip(sections.get(first..)?) {
        sum = sum.saturating_add(section.instructions_executed().unwrap_or(0));
        if sum >= wanted {
            return (sum == wanted).then_some(first..position + 1);
        }
    }
    None
}
