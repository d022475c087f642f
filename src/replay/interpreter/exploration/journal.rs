//! What a warp did, in order, so that a round of a loop can be compared, multiplied or taken back.

use rustc_hash::FxHashMap;

use crate::gpu::banks::Mask;
use crate::replay::interpreter::program::Position;
use crate::replay::interpreter::taint::Origins;
use crate::replay::interpreter::trace::Priced;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Way {
    pub branch: Position,
    pub is_taken: bool,
}

/// What gives the weight of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stretch {
    /// The blocks that the replayed one stands for.
    Blocks,
    /// Nothing: the block is replayed again, to see code that it left out.
    Detour,
    /// How often the profiled launch went this way.
    After(Way),
}

/// A condition that replay does not know.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Unknown {
    pub origins: Origins,
    /// Whether all lanes agree on it.
    pub is_uniform: bool,
    pub lanes: u32,
}

impl Unknown {
    pub fn or(self, other: Self) -> Self {
        Self {
            origins: self.origins | other.origins,
            is_uniform: self.is_uniform && other.is_uniform,
            lanes: self.lanes.max(other.lanes),
        }
    }
}

/// One execution of a shared instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Visit {
    pub at: Position,
    pub threads: u32,
    /// None without lanes, or without known addresses.
    pub priced: Option<Priced>,
    /// A hash of its lanes and their distances.
    pub shape: u64,
    pub address_origins: Origins,
    /// Those of an addend common to the warp too.
    pub base_origins: Origins,
    pub source_origins: Origins,
    pub lane_origins: Origins,
    pub guard: Option<Unknown>,
    /// Its lowest and its highest byte, if they are exact and do not rest on a guessed number of rounds.
    pub bytes: Option<(i32, i32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Event {
    Ran {
        start: Position,
        end: Position,
        mask: Mask,
    },
    Accessed(Visit),
    Guessed(Way, Unknown),
    /// The extremes, over the lanes, of the difference between two known integers.
    Compared {
        at: Position,
        least: i64,
        most: i64,
    },
}

impl Event {
    /// Without what changes from round to round and costs nothing.
    pub fn work(self) -> Self {
        match self {
            Self::Accessed(visit) => Self::Accessed(Visit {
                priced: visit.priced.map(|priced| Priced { pattern: None, ..priced }),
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
pub struct Entry {
    pub stretch: Stretch,
    pub event: Event,
    pub times: f64,
}

pub fn is_same_work(a: &[Entry], b: &[Entry]) -> bool {
    let work = |entry: &Entry| (entry.stretch, entry.event.work(), entry.times);
    a.len() == b.len() && a.iter().map(work).eq(b.iter().map(work))
}

/// Of entries that do the same work.
pub fn are_same_shapes(a: &[Entry], b: &[Entry]) -> bool {
    a.iter().zip(b).all(|(a, b)| match (a.event, b.event) {
        (Event::Accessed(a), Event::Accessed(b)) => a.shape == b.shape,
        _ => true,
    })
}

/// The least and the most difference of each.
pub fn comparisons(entries: &[Entry]) -> impl Iterator<Item = [i64; 2]> {
    entries.iter().filter_map(|entry| match entry.event {
        Event::Compared { least, most, .. } => Some([least, most]),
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
pub fn rounds_to_turn(earlier: &[Entry], later: &[Entry]) -> Option<i64> {
    if !is_same_work(earlier, later) {
        return None;
    }
    comparisons(earlier).zip(comparisons(later)).filter_map(|(was, is)| periods_alike(was, is)).min()
}

/// How often each event happened.
#[derive(Clone, Default)]
pub struct Tally(pub FxHashMap<(Stretch, Event), f64>);

impl Tally {
    pub fn take_in(&mut self, journal: &mut Vec<Entry>) {
        for Entry { stretch, event, times } in journal.drain(..) {
            let kept = if matches!(event, Event::Compared { .. }) { event.work() } else { event };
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

    pub fn sum(&self, count: fn(Priced) -> u32) -> f64 {
        let of_event = |event: &Event| match event {
            Event::Accessed(Visit { priced: Some(priced), .. }) => f64::from(count(*priced)),
            _ => 0.0,
        };
        self.0.iter().map(|((_, event), times)| of_event(event) * times).sum()
    }

    pub fn events(&self) -> impl Iterator<Item = Event> {
        self.0.keys().map(|&(_, event)| event)
    }
}
