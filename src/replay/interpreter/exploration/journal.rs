//! What a warp did, in order, so that a round of a loop can be compared, multiplied or taken back.

use rustc_hash::FxHashMap;

use crate::gpu::banks::LaneMask;
use crate::replay::interpreter::program::ProgramPosition;
use crate::replay::interpreter::taint::Taint;
use crate::replay::interpreter::trace::PricedRequest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BranchEdge {
    pub branch: ProgramPosition,
    pub is_taken: bool,
}

/// What gives the weight of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WeightSource {
    /// The blocks that the replayed one stands for.
    Blocks,
    /// Nothing: the block is replayed again, to see code that it left out.
    AlternatePath,
    /// How often the profiled launch went this way.
    After(BranchEdge),
}

/// A condition that replay does not know.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UnknownCondition {
    pub taint: Taint,
    /// Whether all lanes agree on it.
    pub is_uniform: bool,
    pub lanes: u32,
}

impl UnknownCondition {
    pub fn or(self, other: Self) -> Self {
        Self {
            taint: self.taint | other.taint,
            is_uniform: self.is_uniform && other.is_uniform,
            lanes: self.lanes.max(other.lanes),
        }
    }
}

/// One execution of a shared instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct AccessVisit {
    pub at: ProgramPosition,
    pub threads: u32,
    /// None without lanes, or without known addresses.
    pub priced: Option<PricedRequest>,
    /// A hash of its lanes and their distances.
    pub shape: u64,
    pub address_taint: Taint,
    /// Those of an addend common to the warp too.
    pub base_taint: Taint,
    pub source_taint: Taint,
    pub lane_taint: Taint,
    pub guard: Option<UnknownCondition>,
    /// Its lowest and its highest byte, if they are exact and do not rest on a guessed number of rounds.
    pub bytes: Option<(i32, i32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum JournalEvent {
    Ran {
        start: ProgramPosition,
        end: ProgramPosition,
        mask: LaneMask,
    },
    Accessed(AccessVisit),
    Guessed(BranchEdge, UnknownCondition),
    /// The extremes, over the lanes, of the difference between two known integers.
    Compared {
        at: ProgramPosition,
        least: i64,
        most: i64,
    },
}

impl JournalEvent {
    /// Without what changes from round to round and costs nothing.
    pub fn work(self) -> Self {
        match self {
            Self::Accessed(visit) => Self::Accessed(AccessVisit {
                priced: visit.priced.map(|priced| PricedRequest { pattern: None, ..priced }),
                bytes: None,
                shape: 0,
                ..visit
            }),
            Self::Compared { at, least, most } => Self::Compared { at, least: least.signum(), most: most.signum() },
            Self::Ran { .. } | Self::Guessed(..) => self,
        }
    }
}

#[derive(Clone, Copy)]
pub struct JournalEntry {
    pub stretch: WeightSource,
    pub event: JournalEvent,
    pub times: f64,
}

pub fn is_same_work(a: &[JournalEntry], b: &[JournalEntry]) -> bool {
    let work = |entry: &JournalEntry| (entry.stretch, entry.event.work(), entry.times);
    a.len() == b.len() && a.iter().map(work).eq(b.iter().map(work))
}

/// Of entries that do the same work.
pub fn are_same_shapes(a: &[JournalEntry], b: &[JournalEntry]) -> bool {
    a.iter().zip(b).all(|(a, b)| match (a.event, b.event) {
        (JournalEvent::Accessed(a), JournalEvent::Accessed(b)) => a.shape == b.shape,
        _ => true,
    })
}

/// The least and the most difference of each.
pub fn comparisons(entries: &[JournalEntry]) -> impl Iterator<Item = [i64; 2]> {
    entries.iter().filter_map(|entry| match entry.event {
        JournalEvent::Compared { least, most, .. } => Some([least, most]),
        _ => None,
    })
}

/// For how many more periods a comparison gives the same result in every lane; none if it always does.
pub fn periods_alike(was @ [was_least, was_most]: [i64; 2], is @ [least, most]: [i64; 2]) -> Option<i64> {
    let (distance, approach) = if was == is {
        return None;
    } else if was_least > 0 && least > 0 {
        (least, was_least - least)
    } else if was_most < 0 && most < 0 {
        (-most, most - was_most)
    } else {
        return Some(0);
    };
    (approach > 0).then(|| (distance - 1) / approach)
}

/// Of two rounds that did the same work, how many more there are before a comparison gives another result.
pub fn iterations_to_turn(earlier: &[JournalEntry], later: &[JournalEntry]) -> Option<i64> {
    if !is_same_work(earlier, later) {
        return None;
    }
    comparisons(earlier).zip(comparisons(later)).filter_map(|(was, is)| periods_alike(was, is)).min()
}

/// How often each event happened.
#[derive(Clone, Default)]
pub struct EventCounts(pub FxHashMap<(WeightSource, JournalEvent), f64>);

impl EventCounts {
    pub fn take_in(&mut self, journal: &mut Vec<JournalEntry>) {
        for JournalEntry { stretch, event, times } in journal.drain(..) {
            let kept = if matches!(event, JournalEvent::Compared { .. }) { event.work() } else { event };
            *self.0.entry((stretch, kept)).or_default() += times;
        }
    }

    pub fn add(&mut self, other: &Self, weight: f64) {
        for (&key, times) in &other.0 {
            *self.0.entry(key).or_default() += times * weight;
        }
    }

    pub fn work(&self) -> Self {
        let mut work = Self::default();
        for (&(stretch, event), times) in &self.0 {
            *work.0.entry((stretch, event.work())).or_default() += times;
        }
        work
    }

    pub fn sum(&self, count: fn(PricedRequest) -> u32) -> f64 {
        let of_event = |event: &JournalEvent| match event {
            JournalEvent::Accessed(AccessVisit { priced: Some(priced), .. }) => f64::from(count(*priced)),
            _ => 0.0,
        };
        self.0.iter().map(|((_, event), times)| of_event(event) * times).sum()
    }

    pub fn events(&self) -> impl Iterator<Item = JournalEvent> {
        self.0.keys().map(|&(_, event)| event)
    }
}
