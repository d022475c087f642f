//! Adds a launch's instructions up by the line that each is charged to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::adjacent_calls::neighbours;
use super::bank_map::SavedRequest;
use super::cause::{Cause, Conflict};
use super::parts::{AccessEvidence, CountSource, InstructionTotals, LinePart};
use crate::gpu::Estimate;
use crate::profile::{AccessId, AccessKind, Cost, Launch, Location, Offset, known_total, total};
use crate::sass::{SharedAccess, SharedAccesses};

/// Where a person would edit. Without line information, an instruction stands in for a line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EditPlace {
    Source(Location),
    Instruction(AccessId),
}

impl EditPlace {
    fn of(access: &SharedAccess<'_>) -> Self {
        access.site.charged().cloned().map_or(Self::Instruction(access.id), Self::Source)
    }

    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::Source(location) => Some(location),
            Self::Instruction(_) => None,
        }
    }

    pub fn file(&self) -> Option<&Arc<str>> {
        Some(&self.location()?.file)
    }

    pub fn line(&self) -> Option<u32> {
        Some(self.location()?.line)
    }

    pub fn offset(&self) -> Option<Offset> {
        match self {
            Self::Source(_) => None,
            Self::Instruction(access) => Some(access.offset()),
        }
    }
}

/// `transpose.cu:19`, or the offset of the instruction.
impl fmt::Display for EditPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(location) => location.fmt(f),
            Self::Instruction(access) => access.offset().fmt(f),
        }
    }
}

#[derive(Clone, Debug)]
pub struct LineSummary {
    pub place: EditPlace,
    /// The source text, or else the instruction.
    pub text: Option<Arc<str>>,
    pub requests: Option<u64>,
    /// Where an unknown decides the requests, only its ratios hold.
    pub cost: Cost,
    /// Whether `cost` is all that it takes.
    pub is_total: bool,
    /// Its fraction of the launch's excess, if that is known.
    pub share: Option<f64>,
    /// What removing its excess alone saves.
    pub time_saved: Option<Estimate>,
    /// Of its instructions with excess, or of all if none has any. A page of lines alone has none.
    pub tally: Option<Arc<InstructionTotals>>,
    /// Its excess by cause, that which the Source page shows first.
    pub parts: Arc<[LinePart]>,
    /// The lines, with this one, whose calls the line table cannot tell apart. Mostly there are none.
    pub neighbours: Arc<[u32]>,
    /// Sorted.
    pub accesses: Arc<[AccessId]>,
    /// Its worst verified request.
    pub picture: Option<Arc<SavedRequest>>,
}

impl LineSummary {
    pub fn has_excess(&self) -> bool {
        self.cost.excess > 0
    }

    /// Whether the Source page shows it or not.
    pub fn has_any_excess(&self) -> bool {
        self.has_excess() || self.hidden_excess() > 0
    }

    /// Its multiple of the ideal, or where some of its accesses are unknown that of the others with excess.
    pub fn ratio(&self) -> Option<f64> {
        self.cost.ratio().or_else(|| self.tally.as_ref()?.cost.ratio())
    }

    /// Whether a prediction has no wavefronts for some of its accesses.
    pub fn is_unknown(&self) -> bool {
        !self.is_total && self.cost.wavefronts.is_none()
    }

    pub fn excess(&self) -> Option<u64> {
        self.is_total.then_some(self.cost.excess)
    }

    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.parts.iter().map(|part| &part.cause)
    }

    /// The patterns behind its excess, where replay confirmed any.
    pub fn conflicts(&self) -> impl Iterator<Item = &Conflict> {
        self.causes().filter_map(Cause::conflict)
    }

    pub fn has_masked_conflicts(&self) -> bool {
        self.parts.iter().any(|part| part.counted == CountSource::Masked)
    }

    /// Excess that replay shows and the Source page does not.
    pub fn hidden_excess(&self) -> u64 {
        total(self.parts.iter().filter(|part| part.counted != CountSource::Measured).map(|part| part.tally.cost.excess))
    }

    /// Whether an instruction of a `wanted` kind has excess.
    pub fn has_excess_in(&self, wanted: fn(AccessKind) -> bool) -> bool {
        let mut kinds = self.tally.iter().flat_map(|tally| tally.kinds.keys().flatten());
        self.has_excess() && kinds.any(|&kind| wanted(kind))
    }

    fn bare(launch: &Launch, place: EditPlace, cost: Cost, all_excess: u64) -> Self {
        Self {
            text: place.location().and_then(|location| launch.sources.line(location)).map(|text| text.trim().into()),
            place,
            requests: None,
            cost,
            is_total: true,
            share: launch.has_totals().then(|| cost.excess as f64 / all_excess.max(cost.excess).max(1) as f64),
            time_saved: None,
            tally: None,
            parts: Arc::default(),
            neighbours: Arc::default(),
            accesses: Arc::default(),
            picture: None,
        }
    }
}

/// The most excess first, then in the order of the source.
pub fn lines(accesses: &SharedAccesses<'_>, knowledge: &AccessEvidence<'_>) -> Vec<LineSummary> {
    let launch = knowledge.launch;
    let neighbours = neighbours(accesses);
    let all_excess = launch.cost().map_or(0, |cost| cost.excess);
    let mut by_place: BTreeMap<EditPlace, Vec<&SharedAccess<'_>>> = BTreeMap::new();
    for access in accesses.values() {
        by_place.entry(EditPlace::of(access)).or_default().push(access);
    }

    let mut lines = Vec::new();
    if launch.line_costs.is_empty() || by_place.keys().any(|place| place.location().is_some()) {
        for (place, members) in by_place {
            let line = LineSummary::bare(launch, place, members.iter().map(|access| access.cost).sum(), all_excess);
            let neighbours =
                line.place.location().and_then(|location| neighbours.get(location)).cloned().unwrap_or_default();
            lines.push(with_instructions(LineSummary { neighbours, ..line }, &members, knowledge));
        }
    } else {
        for line in &launch.line_costs {
            lines.push(LineSummary::bare(launch, EditPlace::Source(line.location.clone()), line.cost, all_excess));
        }
    }
    lines.sort_by_key(|line| Reverse((line.cost.excess, line.hidden_excess())));
    lines
}

fn with_instructions(line: LineSummary, members: &[&SharedAccess<'_>], knowledge: &AccessEvidence<'_>) -> LineSummary {
    let launch = knowledge.launch;
    let tallied: Vec<_> =
        members.iter().copied().filter(|access| access.cost.excess > 0 || !line.has_excess()).collect();

    LineSummary {
        text: match line.place {
            EditPlace::Source(_) => line.text,
            EditPlace::Instruction(id) => members[0].listing.text(id.offset()).map(Arc::from),
        },
        requests: known_total(members.iter().map(|access| access.requests().filter(|_| launch.counts(access.id)))),
        is_total: members
            .iter()
            .all(|access| launch.counts(access.id) && launch.unknown_addresses(access.id).is_none()),
        tally: Some(Arc::new(InstructionTotals::of(&tallied))),
        parts: knowledge.parts(members).into(),
        accesses: members.iter().map(|access| access.id).collect(),
        picture: knowledge.picture(members).map(Arc::new),
        ..line
    }
}
