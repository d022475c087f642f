//! Gathers what the detection of a finding may look at. `launch_analysis` passes it to each finding's `find`.

use crate::analysis::explain::figures::LaunchFigures;
use crate::analysis::explain::lines::{EditPlace, LineSummary};
use crate::analysis::explain::savings::LaunchSavings;
use crate::analysis::explain::sweep::Sweep;
use crate::profile::{Launch, Profile};
use crate::replay::evidence::{Evidence, NeededArgument};
use crate::sass::SharedAccesses;

/// All that the earlier steps of `explain` have worked out about one launch.
pub struct LaunchFacts<'a> {
    pub launch: &'a Launch,
    pub profile: &'a Profile,
    pub figures: &'a LaunchFigures,
    pub savings: &'a LaunchSavings,
    pub lines: &'a [LineSummary],
    pub accesses: &'a SharedAccesses<'a>,
    pub evidence: &'a Evidence,
    /// The kernel's launches at other grid sizes.
    pub sweep: Option<&'a Sweep>,
}

impl LaunchFacts<'_> {
    /// Whether the counter or replay shows masked conflicts: those of wide loads, which the Source page counts as
    /// ideal.
    pub(super) fn has_masked_conflicts(&self) -> bool {
        self.figures.has_masked_conflicts() || self.lines.iter().any(LineSummary::has_masked_conflicts)
    }

    /// The kernel arguments whose values the user must give before a conflict's cause or a predicted count can be
    /// known.
    pub fn needed_arguments(&self) -> Vec<NeededArgument> {
        match &self.launch.prediction {
            Some(prediction) => {
                prediction.needed.iter().map(|&name| NeededArgument { name, candidates: Vec::new() }).collect()
            }
            None => self.evidence.needed.clone(),
        }
    }

    /// The places of the lines that a finding `concerns`, the most excess first. None if there are none.
    pub(super) fn places(&self, concerns: impl Fn(&LineSummary) -> bool) -> Option<Vec<EditPlace>> {
        let places: Vec<_> = self.lines.iter().filter(|line| concerns(line)).map(|line| line.place.clone()).collect();
        (!places.is_empty()).then_some(places)
    }
}
