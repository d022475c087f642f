//! Which threads of a block read what which threads wrote. A change of layout must leave that as it is.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::gpu::banks::{LaneRequest, lanes};
use crate::profile::{AccessKind, LANES, SharedOp};

/// The time between two barriers, counted from 0.
type BarrierInterval = u32;

struct LoggedAccess {
    phase: BarrierInterval,
    warp: u32,
    op: SharedOp,
    request: LaneRequest,
    /// False if an unknown decides which lanes make it.
    is_sure: bool,
}

/// The accesses of one block whose addresses are exact.
#[derive(Default)]
pub struct AccessLog {
    events: Vec<LoggedAccess>,
    warp: u32,
    phase: BarrierInterval,
    /// The first phase in which some warp ran out of steps.
    cut_at: Option<BarrierInterval>,
    /// Whether some access has addresses or lanes that are not known.
    pub has_gaps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct WritingThread {
    thread: u32,
    phase: BarrierInterval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ThreadRead {
    thread: u32,
    phase: BarrierInterval,
    /// None for bytes that no known access wrote.
    from: Option<WritingThread>,
}

pub struct Dataflow {
    /// Without those of a thread's own bytes, which the compiler may keep in registers.
    readings: FxHashSet<ThreadRead>,
    cut_at: Option<BarrierInterval>,
    /// The first address past all accesses.
    pub end: u32,
    /// Whether two threads store to one byte with no barrier between.
    pub has_race: bool,
    /// Whether some access has addresses or lanes that are not known.
    pub has_gaps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataflowDifference {
    ReadsUnwritten,
    OtherWriters,
}

impl AccessLog {
    pub fn start_warp(&mut self, warp: u32) {
        (self.warp, self.phase) = (warp, 0);
    }

    pub fn pass_barrier(&mut self) {
        self.phase += 1;
    }

    pub fn cut(&mut self) {
        self.cut_at = Some(self.cut_at.map_or(self.phase, |earlier| earlier.min(self.phase)));
    }

    pub fn accessed(&mut self, op: SharedOp, request: LaneRequest, is_sure: bool) {
        self.has_gaps |= !is_sure;
        if self.cut_at.is_none_or(|cut_at| self.phase < cut_at) {
            self.events.push(LoggedAccess { phase: self.phase, warp: self.warp, op, request, is_sure });
        }
    }

    /// A warp sees its own writes at once, and those of the others after the next barrier.
    pub fn dataflow(mut self) -> Dataflow {
        self.events.sort_by_key(|event| event.phase);
        let mut dataflow = Dataflow {
            readings: FxHashSet::default(),
            cut_at: self.cut_at,
            end: 0,
            has_race: false,
            has_gaps: self.has_gaps,
        };
        let mut settled: FxHashMap<u32, WritingThread> = FxHashMap::default();
        for of_phase in self.events.chunk_by(|a, b| a.phase == b.phase) {
            let mut written = FxHashMap::default();
            for of_warp in of_phase.chunk_by(|a, b| a.warp == b.warp) {
                let mut own = FxHashMap::default();
                for event in of_warp {
                    dataflow.add(event, &mut own, &settled);
                }
                dataflow.has_race |= own.keys().any(|byte| written.contains_key(byte));
                written.extend(own);
            }
            settled.extend(written);
        }
        dataflow
    }
}

impl Dataflow {
    fn add(
        &mut self,
        event: &LoggedAccess,
        own: &mut FxHashMap<u32, WritingThread>,
        settled: &FxHashMap<u32, WritingThread>,
    ) {
        let &LoggedAccess { phase, warp, op, ref request, is_sure } = event;
        let writes = matches!(op.kind, AccessKind::Store | AccessKind::MatrixStore) || op.kind.is_copy();
        for lane in lanes(request.active) {
            let thread = warp * LANES as u32 + lane as u32;
            let bytes = request.addresses[lane]..request.addresses[lane].saturating_add(op.bytes);
            self.end = self.end.max(bytes.end);
            for byte in bytes.step_by(op.bytes.clamp(1, 2) as usize) {
                if writes {
                    let earlier = own.insert(byte, WritingThread { thread, phase });
                    self.has_race |= earlier.is_some_and(|earlier| earlier.thread != thread);
                    continue;
                }
                let from = own.get(&byte).or(settled.get(&byte)).copied();
                if is_sure && from.is_none_or(|writer| writer.thread != thread) {
                    self.readings.insert(ThreadRead { thread, phase, from });
                }
            }
        }
    }

    pub fn reads_unwritten(&self) -> bool {
        self.readings.iter().any(|reading| reading.from.is_none())
    }

    /// In the phases that both replays finished.
    pub fn difference_from(&self, before: &Self) -> Option<DataflowDifference> {
        let cut_at = self.cut_at.into_iter().chain(before.cut_at).min();
        let is_compared = |reading: &&ThreadRead| cut_at.is_none_or(|cut_at| reading.phase < cut_at);
        if self.readings.difference(&before.readings).filter(is_compared).any(|reading| reading.from.is_none()) {
            return Some(DataflowDifference::ReadsUnwritten);
        }
        self.readings.symmetric_difference(&before.readings).find(is_compared).map(|_| DataflowDifference::OtherWriters)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two warps store a word each, and after a barrier load one.
    fn dataflow(stored: fn(u32) -> u32, loaded: fn(u32) -> u32) -> Dataflow {
        let mut log = AccessLog::default();
        for warp in 0..2 {
            let request = |word: fn(u32) -> u32| LaneRequest {
                addresses: std::array::from_fn(|lane| 4 * word(warp * 32 + lane as u32)),
                active: u32::MAX,
            };
            log.start_warp(warp);
            log.accessed(SharedOp { kind: AccessKind::Store, bytes: 4, lanes: 32 }, request(stored), true);
            log.pass_barrier();
            log.accessed(SharedOp { kind: AccessKind::Load, bytes: 4, lanes: 32 }, request(loaded), true);
        }
        log.dataflow()
    }

    #[test]
    fn two_threads_that_store_to_one_word_race() {
        assert!(!dataflow(|thread| thread, |_| 0).has_race);
        assert!(dataflow(|thread| thread / 2, |_| 0).has_race, "within a warp");
        assert!(dataflow(|thread| thread % 32, |_| 0).has_race, "between warps");
    }

    #[test]
    fn a_layout_must_be_followed_by_both_sides() {
        let before = dataflow(|thread| thread, |thread| 63 - thread);
        assert_eq!(dataflow(|thread| 2 * thread, |thread| 2 * (63 - thread)).difference_from(&before), None);
        assert_eq!(
            dataflow(|thread| 2 * thread, |thread| 63 - thread).difference_from(&before),
            Some(DataflowDifference::ReadsUnwritten)
        );
        assert_eq!(
            dataflow(|thread| thread ^ 1, |thread| 63 - thread).difference_from(&before),
            Some(DataflowDifference::OtherWriters)
        );
    }
}
