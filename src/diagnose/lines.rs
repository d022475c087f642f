//! Adds a launch's instructions up by the line that each is charged to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::cause::{Cause, Conflict};
use super::inquiry::Inquiry;
use super::picture::Picture;
use crate::correlate::{Access, Accesses};
use crate::evidence::Evidence;
use crate::fix::Array;
use crate::model::Estimate;
use crate::profile::{AccessId, AccessKind, Cost, Launch, Location, Offset, known_total};

/// Where a person would edit. Without line information, an instruction stands in for a line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Source(Location),
    Instruction(AccessId),
}

impl Place {
    fn of(access: &Access<'_>) -> Self {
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
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(location) => location.fmt(f),
            Self::Instruction(access) => access.offset().fmt(f),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Line {
    pub place: Place,
    /// The source text, or else the instruction.
    pub text: Option<Arc<str>>,
    pub requests: Option<u64>,
    pub cost: Cost,
    /// Its fraction of the launch's excess.
    pub share: f64,
    /// What removing its excess alone saves.
    pub time_saved: Option<Estimate>,
    /// Of its instructions with excess, or of all if none has any. A page of lines alone has none.
    pub tally: Option<Arc<Tally>>,
    pub cause: Option<Arc<Cause>>,
    /// Sorted.
    pub accesses: Arc<[AccessId]>,
    /// Its worst verified request.
    pub picture: Option<Arc<Picture>>,
}

/// Some instructions, added up.
#[derive(Debug)]
pub struct Tally {
    /// How many there are of each kind; that is unknown without the code.
    pub kinds: BTreeMap<Option<AccessKind>, u64>,
    pub requests: Option<u64>,
    pub cost: Cost,
}

impl Tally {
    fn of(accesses: &[&Access<'_>]) -> Self {
        let mut kinds = BTreeMap::new();
        for access in accesses {
            *kinds.entry(access.kind()).or_default() += 1;
        }
        Self {
            kinds,
            requests: known_total(accesses.iter().map(|access| access.requests())),
            cost: accesses.iter().map(|access| access.cost).sum(),
        }
    }
}

impl Line {
    pub fn has_excess(&self) -> bool {
        self.cost.excess > 0
    }

    /// The pattern behind its excess, where replay confirmed one.
    pub fn conflict(&self) -> Option<&Conflict> {
        self.cause.as_ref()?.conflict()
    }

    /// Whether an instruction of a `wanted` kind has excess.
    pub fn has_excess_in(&self, wanted: fn(AccessKind) -> bool) -> bool {
        let mut kinds = self.tally.iter().flat_map(|tally| tally.kinds.keys().flatten());
        self.has_excess() && kinds.any(|&kind| wanted(kind))
    }

    fn bare(launch: &Launch, place: Place, cost: Cost, all_excess: u64) -> Self {
        Self {
            text: place.location().and_then(|location| launch.sources.line(location)).map(|text| text.trim().into()),
            place,
            requests: None,
            cost,
            share: cost.excess as f64 / all_excess.max(cost.excess).max(1) as f64,
            time_saved: None,
            tally: None,
            cause: None,
            accesses: Arc::default(),
            picture: None,
        }
    }
}

/// The most excess first, then in the order of the source.
pub fn lines(launch: &Launch, accesses: &Accesses<'_>, evidence: &Evidence, arrays: &[Arc<Array>]) -> Vec<Line> {
    let all_excess = launch.cost().map_or(0, |cost| cost.excess);
    let mut by_place: BTreeMap<Place, Vec<&Access<'_>>> = BTreeMap::new();
    for access in accesses.values() {
        by_place.entry(Place::of(access)).or_default().push(access);
    }

    let mut lines = Vec::new();
    if launch.line_costs.is_empty() || by_place.keys().any(|place| place.location().is_some()) {
        for (place, members) in by_place {
            let line = Line::bare(launch, place, members.iter().map(|access| access.cost).sum(), all_excess);
            lines.push(with_instructions(line, &Inquiry { members: &members, evidence, arrays }));
        }
    } else {
        for line in &launch.line_costs {
            lines.push(Line::bare(launch, Place::Source(line.location.clone()), line.cost, all_excess));
        }
    }
    lines.sort_by_key(|line| Reverse(line.cost.excess));
    lines
}

fn with_instructions(line: Line, inquiry: &Inquiry<'_>) -> Line {
    let members = inquiry.members;
    let tallied: Vec<_> =
        members.iter().copied().filter(|access| access.cost.excess > 0 || !line.has_excess()).collect();
    let worst = inquiry.worst_request();
    Line {
        text: match line.place {
            Place::Source(_) => line.text,
            Place::Instruction(id) => members[0].listing.text(id.offset()).map(Arc::from),
        },
        requests: known_total(members.iter().map(|access| access.requests())),
        tally: Some(Arc::new(Tally::of(&tallied))),
        cause: inquiry.cause(worst.as_ref()).map(Arc::new),
        accesses: members.iter().map(|access| access.id).collect(),
        picture: worst.map(|worst| Arc::new(worst.picture)),
        ..line
    }
}
