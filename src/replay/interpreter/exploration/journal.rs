//! The journal: what a warp did, in order, during path exploration.
//!
//! The explorer writes events here and does not count them at once. That lets `loop_skipping` compare iterations,
//! multiply them or take them back, and lets `static_count` weight each event after all blocks have been replayed.

use rustc_hash::FxHashMap;

use crate::gpu::banks::LaneMask;
use crate::replay::interpreter::program::ProgramPosition;
use crate::replay::interpreter::taint::Taint;
use crate::replay::interpreter::trace::PricedRequest;

/// One of the two edges of a branch: the jump, or the fall-through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BranchEdge {
    pub branch: ProgramPosition,
    pub is_taken: bool,
}

impl BranchEdge {
    /// The other edge of the same branch.
    pub fn opposite(self) -> Self {
        Self { is_taken: !self.is_taken, ..self }
    }
}

/// Where `static_count` gets the number of real executions that a replayed event stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WeightSource {
    /// The event is on the main path, a block's first replay, and happens once in each block that the replayed block
    /// stands for.
    Blocks,
    /// The block is being replayed again, to see code that it left out. The event counts only if it lies in code whose
    /// count an unknown condition decides, since the main path has counted all other code.
    AlternatePath,
    /// The event follows this guessed edge, and happens as often as the branch profile says that the edge was used.
    After(BranchEdge),
}

/// The condition of a branch or guard that the interpreter could not compute.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UnknownCondition {
    pub taint: Taint,
    /// Whether all lanes agree on it.
    pub is_uniform: bool,
    /// The number of lanes that it applied to.
    pub lanes: u32,
}

impl UnknownCondition {
    /// Describes two occurrences of one condition together.
    pub fn merged(self, other: Self) -> Self {
        Self {
            taint: self.taint | other.taint,
            is_uniform: self.is_uniform && other.is_uniform,
            lanes: self.lanes.max(other.lanes),
        }
    }
}

/// The lowest and the highest byte that an access touches. They are signed, since a faulty address can be below zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ByteRange {
    pub lowest: i32,
    pub highest: i32,
}

/// The smallest and the largest value, over the exact lanes, of `a - b` in a comparison of two integers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ComparedDifference {
    pub least: i64,
    pub most: i64,
}

impl ComparedDifference {
    /// The difference `periods` periods later, if it goes on changing as it did in the period since `earlier`. A period
    /// is a run of one or more iterations that a loop repeats.
    pub fn extrapolated(self, earlier: Self, periods: i64) -> Self {
        let extrapolate = |was: i64, is: i64| is.saturating_add((is - was).saturating_mul(periods));
        Self { least: extrapolate(earlier.least, self.least), most: extrapolate(earlier.most, self.most) }
    }

    /// For how many more periods the comparison is sure to give the same result in every lane, if the difference goes
    /// on changing as it did in the period since `earlier`. It is `None` if the result never changes.
    fn unchanged_periods(self, earlier: Self) -> Option<i64> {
        if self == earlier {
            return None;
        }
        // The lane that is nearest to zero changes its result first.
        let (distance, approach) = if earlier.least > 0 && self.least > 0 {
            (self.least, earlier.least - self.least)
        } else if earlier.most < 0 && self.most < 0 {
            (-self.most, self.most - earlier.most)
        } else {
            return Some(0);
        };
        if approach > 0 { Some((distance - 1) / approach) } else { None }
    }
}

/// One execution of a shared instruction by a group of lanes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct AccessVisit {
    pub position: ProgramPosition,
    /// The number of active lanes.
    pub threads: u32,
    /// The cost of its request. It is `None` if no lane was active or the addresses are unknown.
    pub priced: Option<PricedRequest>,
    /// A hash of its active lanes and the distances between their addresses.
    pub shape: u64,
    /// What keeps its addresses from being known. A uniform offset does not count.
    pub address_taint: Taint,
    /// The whole taint of its addresses, including that of a uniform offset.
    pub base_taint: Taint,
    /// For a cp.async, what keeps its global addresses from being known.
    pub source_taint: Taint,
    /// The unknowns that decide which lanes run it.
    pub lane_taint: Taint,
    /// Its guard, if that was unknown and assumed to hold.
    pub guard: Option<UnknownCondition>,
    /// The bytes that it touches, if they are exact and do not rest on a guessed number of iterations.
    pub bytes: Option<ByteRange>,
}

/// Something that a warp did.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum JournalEvent {
    /// The lanes of `mask` came to each instruction in `start..end`.
    Ran {
        start: ProgramPosition,
        end: ProgramPosition,
        mask: LaneMask,
    },
    Accessed(AccessVisit),
    /// An edge was chosen at a branch with an unknown condition.
    Guessed(BranchEdge, UnknownCondition),
    /// Two integers were compared, and some lanes knew both exactly.
    Compared {
        position: ProgramPosition,
        difference: ComparedDifference,
    },
}

impl JournalEvent {
    /// The event's *work*, which is the event without the details that change from one iteration or block to the next
    /// and cost nothing: the addresses of a request, and all but the signs of a comparison.
    pub fn work(self) -> Self {
        match self {
            Self::Accessed(visit) => Self::Accessed(AccessVisit {
                priced: visit.priced.map(|priced| PricedRequest { pattern: None, ..priced }),
                bytes: None,
                shape: 0,
                ..visit
            }),
            Self::Compared { position, difference: ComparedDifference { least, most } } => Self::Compared {
                position,
                difference: ComparedDifference { least: least.signum(), most: most.signum() },
            },
            Self::Ran { .. } | Self::Guessed(..) => self,
        }
    }
}

/// An event in its place in the journal.
#[derive(Clone, Copy)]
pub struct JournalEntry {
    pub weight_source: WeightSource,
    pub event: JournalEvent,
    /// How often the warp really does this. It is more than 1 if the entry stands for skipped iterations too.
    pub times: f64,
}

/// Whether two parts of a journal run the same instructions in the same lanes, at the same cost.
pub fn is_same_work(a: &[JournalEntry], b: &[JournalEntry]) -> bool {
    let work = |entry: &JournalEntry| (entry.weight_source, entry.event.work(), entry.times);
    a.len() == b.len() && a.iter().map(work).eq(b.iter().map(work))
}

/// Whether, in two parts of a journal that do the same work, the distances between lanes' addresses are the same too.
pub fn are_same_shapes(a: &[JournalEntry], b: &[JournalEntry]) -> bool {
    a.iter().zip(b).all(|(a, b)| match (a.event, b.event) {
        (JournalEvent::Accessed(a), JournalEvent::Accessed(b)) => a.shape == b.shape,
        _ => true,
    })
}

/// The differences of the comparisons among the entries, in order.
pub fn comparisons(entries: &[JournalEntry]) -> impl Iterator<Item = ComparedDifference> {
    entries.iter().filter_map(|entry| match entry.event {
        JournalEvent::Compared { difference, .. } => Some(difference),
        _ => None,
    })
}

/// Given two consecutive periods of a loop that did the same work, how many more can follow before any comparison may
/// change its result. It is `None` if none ever does.
pub fn periods_until_change(earlier: &[JournalEntry], later: &[JournalEntry]) -> Option<i64> {
    let pairs = comparisons(earlier).zip(comparisons(later));
    pairs.filter_map(|(earlier, later)| later.unchanged_periods(earlier)).min()
}

/// How often each event happened, without their order.
#[derive(Clone, Default)]
pub struct EventCounts(pub FxHashMap<(WeightSource, JournalEvent), f64>);

impl EventCounts {
    /// Counts the entries of a journal, and empties it. Of a comparison, only the signs are kept.
    pub fn drain_journal(&mut self, journal: &mut Vec<JournalEntry>) {
        for JournalEntry { weight_source, event, times } in journal.drain(..) {
            let event = if matches!(event, JournalEvent::Compared { .. }) { event.work() } else { event };
            *self.0.entry((weight_source, event)).or_default() += times;
        }
    }

    /// Adds `weight` times the counts of `other`.
    pub fn add(&mut self, other: &Self, weight: f64) {
        for (&key, times) in &other.0 {
            *self.0.entry(key).or_default() += times * weight;
        }
    }

    /// The counts of the events' work alone, by which two blocks can be compared.
    pub fn work(&self) -> Self {
        let mut work = Self::default();
        for (&(weight_source, event), times) in &self.0 {
            *work.0.entry((weight_source, event.work())).or_default() += times;
        }
        work
    }

    /// Adds up one figure, such as the wavefronts, over all requests whose cost is known.
    pub fn sum(&self, count: fn(PricedRequest) -> u32) -> f64 {
        let of_event = |event: &JournalEvent| match event {
            JournalEvent::Accessed(AccessVisit { priced: Some(priced), .. }) => f64::from(count(*priced)),
            _ => 0.0,
        };
        self.0.iter().map(|((_, event), times)| of_event(event) * times).sum()
    }

    /// The events that happened, in no particular order. One that has several weight sources comes once for each.
    pub fn events(&self) -> impl Iterator<Item = JournalEvent> {
        self.0.keys().map(|&(_, event)| event)
    }
}
