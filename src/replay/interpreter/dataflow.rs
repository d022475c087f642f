//! Works out which threads of a block read what which threads wrote to shared memory.
//!
//! A change of layout moves data, but must not change who reads whose data. `analysis::patch` therefore replays a
//! kernel before and after a patch, and compares the two results. The interpreter fills an [`AccessLog`], one warp
//! after the other, and the log is then read again in the order of the barriers to give a [`Dataflow`].
//!
//! ```text
//! thread t stores word    after a barrier it loads word    thread 0 reads from
//! t                       63 - t                           thread 63
//! 2 * t                   2 * (63 - t)                     thread 63: the same dataflow
//! 2 * t                   63 - t                           nobody: the patch missed the load
//! ```
//!
//! A read is described by threads and barriers alone, with no address or instruction, so two builds can be compared.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::gpu::banks::{LaneRequest, lanes};
use crate::profile::{AccessKind, LANES, SharedOp};

/// The time between two `__syncthreads`, named by the number of them that came before it.
type BarrierInterval = u32;

/// The thread that last wrote to each address.
type LastWriters = FxHashMap<u32, WritingThread>;

/// One request whose addresses are exact.
struct LoggedAccess {
    interval: BarrierInterval,
    warp: u32,
    op: SharedOp,
    request: LaneRequest,
    /// False if an unknown decides which lanes make the request.
    has_known_lanes: bool,
}

/// The requests of one block whose addresses are exact, in the order in which the interpreter made them.
#[derive(Default)]
pub struct AccessLog {
    accesses: Vec<LoggedAccess>,
    warp: u32,
    interval: BarrierInterval,
    /// The first interval in which some warp ran out of steps.
    incomplete_from: Option<BarrierInterval>,
    /// Whether some access has addresses or lanes that are not known.
    pub has_gaps: bool,
}

/// A thread that wrote to shared memory, and when it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct WritingThread {
    thread: u32,
    interval: BarrierInterval,
}

/// The fact that a thread, in some interval, read what a certain thread wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ThreadRead {
    thread: u32,
    interval: BarrierInterval,
    /// The last writer of those bytes, or `None` if no known access wrote them.
    writer: Option<WritingThread>,
}

/// Who read from whom in one block's shared memory.
pub struct Dataflow {
    /// The distinct reads. Those of a thread's own writes are left out, since the compiler may keep such values in
    /// registers in one build and not in another.
    reads: FxHashSet<ThreadRead>,
    /// The first interval in which some warp ran out of steps.
    incomplete_from: Option<BarrierInterval>,
    /// The first address past all accesses.
    pub end: u32,
    /// Whether two threads store to one byte with no barrier between.
    pub has_race: bool,
    /// Whether some access has addresses or lanes that are not known.
    pub has_gaps: bool,
}

/// How a patch has changed a kernel's dataflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataflowDifference {
    /// Some thread reads bytes that nothing wrote, which it did not do before the patch.
    ReadsUnwritten,
    /// Some thread reads from other threads, or in other intervals, than before the patch.
    OtherWriters,
}

impl AccessLog {
    pub fn start_warp(&mut self, warp: u32) {
        (self.warp, self.interval) = (warp, 0);
    }

    /// Notes that the current warp has passed a `__syncthreads`.
    pub fn pass_barrier(&mut self) {
        self.interval += 1;
    }

    /// Notes that the current warp ran out of steps, so that the log is incomplete from its current interval on.
    pub fn mark_incomplete(&mut self) {
        if self.incomplete_from.is_none_or(|earlier| self.interval < earlier) {
            self.incomplete_from = Some(self.interval);
        }
    }

    /// Logs a request of the current warp. `has_known_lanes` is false if an unknown decides which lanes make it.
    pub fn record(&mut self, op: SharedOp, request: LaneRequest, has_known_lanes: bool) {
        self.has_gaps |= !has_known_lanes;
        if self.incomplete_from.is_none_or(|incomplete_from| self.interval < incomplete_from) {
            self.accesses.push(LoggedAccess { interval: self.interval, warp: self.warp, op, request, has_known_lanes });
        }
    }

    /// Matches each read with its writer. A warp sees its own writes at once, and those of other warps after the next
    /// barrier.
    pub fn into_dataflow(mut self) -> Dataflow {
        self.accesses.sort_by_key(|access| access.interval);
        let mut dataflow = Dataflow {
            reads: FxHashSet::default(),
            incomplete_from: self.incomplete_from,
            end: 0,
            has_race: false,
            has_gaps: self.has_gaps,
        };
        let mut earlier_writes: LastWriters = FxHashMap::default();
        for interval_accesses in self.accesses.chunk_by(|a, b| a.interval == b.interval) {
            let mut interval_writes = FxHashMap::default();
            for warp_accesses in interval_accesses.chunk_by(|a, b| a.warp == b.warp) {
                let mut warp_writes = FxHashMap::default();
                for access in warp_accesses {
                    dataflow.add(access, &mut warp_writes, &earlier_writes);
                }
                dataflow.has_race |= warp_writes.keys().any(|byte| interval_writes.contains_key(byte));
                interval_writes.extend(warp_writes);
            }
            earlier_writes.extend(interval_writes);
        }
        dataflow
    }
}

impl Dataflow {
    /// Follows one request, given the writes of its warp in this interval and those of all earlier intervals.
    fn add(&mut self, access: &LoggedAccess, warp_writes: &mut LastWriters, earlier_writes: &LastWriters) {
        let &LoggedAccess { interval, warp, op, ref request, has_known_lanes } = access;
        let is_write = matches!(op.kind, AccessKind::Store | AccessKind::MatrixStore) || op.kind.is_copy();
        for lane in lanes(request.active) {
            let thread = warp * LANES as u32 + lane as u32;
            let bytes = request.addresses[lane]..request.addresses[lane].saturating_add(op.bytes);
            self.end = self.end.max(bytes.end);
            // Looking at every second byte is enough for accesses that are aligned to two.
            for byte in bytes.step_by(op.bytes.clamp(1, 2) as usize) {
                if is_write {
                    let earlier = warp_writes.insert(byte, WritingThread { thread, interval });
                    self.has_race |= earlier.is_some_and(|earlier| earlier.thread != thread);
                    continue;
                }
                let writer = warp_writes.get(&byte).or(earlier_writes.get(&byte)).copied();
                if has_known_lanes && writer.is_none_or(|writer| writer.thread != thread) {
                    self.reads.insert(ThreadRead { thread, interval, writer });
                }
            }
        }
    }

    /// Whether any thread reads bytes that no known access wrote.
    pub fn reads_unwritten(&self) -> bool {
        self.reads.iter().any(|read| read.writer.is_none())
    }

    /// How this dataflow differs from the one `before` a patch, in the intervals that both replays finished.
    pub fn difference_from(&self, before: &Self) -> Option<DataflowDifference> {
        let incomplete_from = self.incomplete_from.into_iter().chain(before.incomplete_from).min();
        let is_compared = |read: &ThreadRead| incomplete_from.is_none_or(|first| read.interval < first);
        if self.reads.difference(&before.reads).any(|read| is_compared(read) && read.writer.is_none()) {
            Some(DataflowDifference::ReadsUnwritten)
        } else if self.reads.symmetric_difference(&before.reads).any(is_compared) {
            Some(DataflowDifference::OtherWriters)
        } else {
            None
        }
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
            log.record(SharedOp { kind: AccessKind::Store, bytes: 4, lanes: 32 }, request(stored), true);
            log.pass_barrier();
            log.record(SharedOp { kind: AccessKind::Load, bytes: 4, lanes: 32 }, request(loaded), true);
        }
        log.into_dataflow()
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
