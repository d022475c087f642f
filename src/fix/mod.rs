//! The search for a better layout. It rests on verified accesses alone, and tries each candidate
//! against every one of them that touches the array.

mod advice;
mod array;
mod candidates;
mod declaration;
mod layout;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::array::{Array, arrays};
use self::candidates::Candidates;
pub use self::layout::{Demand, Layout, Price, Workload};
use crate::correlate::Access;
use crate::model::{banks, occupancy};
use crate::profile::{AccessKind, Launch, Metric, total};
use crate::replay::{Argument, Replay, Status};

/// A layout that removes less of an array's verified excess than this is not worth typing.
const LEAST_GAIN: f64 = 0.25;
/// Layouts within this share of the excess of each other are ranked by their other costs.
const CLOSE: f64 = 0.05;
/// From this use of the issue slots on, a swizzle's arithmetic can cost more than it saves.
const ISSUE_BOUND: f64 = 0.6;

/// A change of one array's layout, and what it would do.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fix {
    #[serde(flatten)]
    pub layout: Layout,
    /// Null where neither the source nor the cubin names it.
    pub array: Option<String>,
    /// The array's measured excess.
    pub excess_before: u64,
    /// Predicted for verified accesses; the others are taken to stay as they are.
    pub excess_after: u64,
    /// For each block.
    pub extra_bytes: u32,
    /// Blocks that fit on an SM, before and after.
    pub blocks_per_sm: Option<[u64; 2]>,
    /// What to do, in words.
    pub change: String,
    /// The new place of element `i` of the flat array, as a C expression.
    pub index: String,
    /// The size of an element in `index` and `cute`.
    pub element_bytes: u32,
    /// The same swizzle in CuTe.
    pub cute: Option<String>,
    /// Whether some vector accesses become narrower ones.
    pub splits_vectors: bool,
    /// Instructions that may touch the array and against which the fix could not be checked.
    pub unchecked: usize,
    pub cautions: Vec<String>,
    /// The array's first address.
    #[serde(skip)]
    pub start: u32,
    /// The positions of its accesses among the launch's.
    #[serde(skip)]
    pub members: Vec<usize>,
}

/// The fixes for every array, the array with the most to gain first, and within it the best.
pub fn fixes(
    launch: &Launch,
    accesses: &[Access<'_>],
    replay: &Replay,
    arrays: &[Array],
    given: &[Argument],
) -> Vec<Fix> {
    let arguments = [given, &replay.inferred].concat();
    let for_array = |array| Problem { launch, accesses, replay, array, arguments: &arguments }.solve();
    let mut groups: Vec<_> = arrays.iter().map(for_array).filter(|fixes| !fixes.is_empty()).collect();
    groups.sort_by_key(|fixes| std::cmp::Reverse(fixes[0].excess_before.saturating_sub(fixes[0].excess_after)));
    groups.concat()
}

struct Problem<'a> {
    launch: &'a Launch,
    accesses: &'a [Access<'a>],
    replay: &'a Replay,
    array: &'a Array,
    arguments: &'a [Argument],
}

impl Problem<'_> {
    fn is_verified(&self, access: usize) -> bool {
        self.replay.accesses[access].status == Status::Verified
    }

    fn excess(&self, verified: bool) -> u64 {
        total(
            self.array
                .members
                .iter()
                .filter(|&&n| self.is_verified(n) == verified)
                .map(|&n| self.accesses[n].cost.excess),
        )
    }

    fn count(&self, wanted: impl Fn(AccessKind) -> bool) -> usize {
        self.array.members.iter().filter(|&&n| self.accesses[n].kind().is_some_and(&wanted)).count()
    }

    /// A swizzle adds instructions, which costs time where issuing them is the limit.
    fn hurts_issue(&self, layout: Layout) -> bool {
        matches!(layout, Layout::Swizzle { .. })
            && self.launch.metrics.fraction(Metric::IssueUse).is_some_and(|used| used >= ISSUE_BOUND)
    }

    /// cp.async.cg slows down when rows stop starting at multiples of 128 bytes.
    fn hurts_copies(&self, layout: Layout) -> bool {
        !matches!(layout, Layout::Swizzle { .. }) && self.count(|kind| kind == AccessKind::BypassCopy) > 0
    }

    fn solve(&self) -> Vec<Fix> {
        // Where most of its excess is out of sight, mending the rest would mislead.
        let named = self
            .array
            .suspects
            .iter()
            .map(|&n| &self.accesses[n])
            .filter(|access| array::mentions(access, self.array.name.as_deref().unwrap_or("")));
        let unseen = total(named.map(|access| access.cost.excess).chain([self.excess(false)]));
        if self.excess(true) <= unseen / 3 {
            return Vec::new();
        }
        let mut demands = Vec::new();
        for (op, replayed) in
            self.array.members.iter().filter_map(|&n| Some((self.accesses[n].op?, &self.replay.accesses[n])))
        {
            demands.extend(replayed.verified().iter().map(|pattern| Demand {
                op,
                request: pattern.request,
                times: f64::from(pattern.count) * replayed.weight,
            }));
        }
        let workload = Workload { start: self.array.addresses.start, demands, rule: &banks::source_page };
        let ops = self.array.members.iter().chain(&self.array.suspects).filter_map(|&n| self.accesses[n].op);
        let widths: Vec<_> = ops.map(|op| (op.kind, op.bytes)).collect();
        let candidates = Candidates::new(self.array, &widths, &workload);

        let now = workload.price(None);
        let families = [candidates.paddings(), candidates.transpositions(), candidates.swizzles()];
        let mut found: Vec<_> = families.into_iter().filter_map(|family| workload.best(family)).collect();
        let least = found.iter().map(|(_, price)| price.wavefronts).fold(now.wavefronts, f64::min);
        let gain = |price: &Price| now.wavefronts - price.wavefronts;
        found.retain(|(_, price)| gain(price) >= (LEAST_GAIN * now.excess).max((now.wavefronts - least) / 2.0));

        let mut ranked: Vec<_> =
            found.into_iter().map(|(layout, price)| (price, self.describe(layout, price, &widths))).collect();
        ranked.sort_by_key(|(price, fix)| {
            let behind = ((price.wavefronts - least) / (CLOSE * now.excess)) as u64;
            let loses_blocks = fix.blocks_per_sm.is_some_and(|[before, after]| after < before);

            (
                self.hurts_copies(fix.layout),
                behind,
                self.overflows(fix.extra_bytes),
                self.hurts_issue(fix.layout),
                loses_blocks,
                fix.splits_vectors,
            )
        });
        ranked.into_iter().map(|(_, fix)| fix).collect()
    }

    fn overflows(&self, extra_bytes: u32) -> bool {
        let fixed =
            self.launch.metrics.count(Metric::StaticShared).filter(|_| !self.array.is_dynamic && extra_bytes > 0);
        fixed.is_some_and(|bytes| bytes.saturating_add(extra_bytes.into()) > occupancy::MAX_STATIC_BYTES)
    }

    fn describe(&self, layout: Layout, price: Price, widths: &[(AccessKind, u32)]) -> Fix {
        let array = self.array;
        let advice = advice::advise(array, layout, self.arguments);
        let extra_bytes = layout.extra_bytes(array.bytes());
        let splits_vectors = widths.iter().any(|&(_, bytes)| bytes > layout.whole_bytes());
        let hurt = |n: usize| self.hurts_copies(layout) && self.accesses[n].kind() == Some(AccessKind::BypassCopy);
        let mut unchecked: Vec<_> =
            array.members.iter().filter(|&&n| !self.is_verified(n) || hurt(n)).chain(&array.suspects).collect();
        unchecked.sort_by_key(|&&n| self.accesses[n].site.charged());
        let mut places: Vec<_> =
            unchecked.iter().filter_map(|&&n| Some(self.accesses[n].site.charged()?.to_string())).collect();
        places.dedup();
        places.truncate(3);

        let reads = self.count(AccessKind::is_load);
        let one_sided = (reads == 0 || reads == array.members.len())
            && self.count(AccessKind::is_atomic) == 0
            && array.suspects.is_empty();
        let cautions = [
            splits_vectors.then(|| {
                format!("Wider accesses must split into {}-byte ones, which adds instructions.", layout.whole_bytes())
            }),
            self.hurts_copies(layout)
                .then(|| "cp.async.cg fills this array, and takes more wavefronts once rows are padded.".into()),
            (!unchecked.is_empty()).then(|| {
                let at = if places.is_empty() { String::new() } else { format!(" ({})", places.join(", ")) };
                format!("Unchecked for {} of the instructions that may touch it{at}.", unchecked.len())
            }),
            one_sided.then(|| {
                "Something that replay does not see, such as TMA, also uses this array and must follow.".into()
            }),
            self.hurts_issue(layout)
                .then(|| "The kernel is bound by instruction issue, so the XOR may cost more than it saves.".into()),
            self.overflows(extra_bytes)
                .then(|| "Static shared memory would pass 48 KB, so the array must become dynamic.".into()),
            (array.is_dynamic && extra_bytes > 0)
                .then(|| "Add the extra bytes to the launch's dynamic shared size.".into()),
        ];
        Fix {
            layout,
            array: array.name.clone(),
            excess_before: self.excess(true).saturating_add(self.excess(false)),
            excess_after: (price.excess.round() as u64).saturating_add(self.excess(false)),
            extra_bytes,
            blocks_per_sm: occupancy::blocks_per_sm(self.launch, 0)
                .zip(occupancy::blocks_per_sm(self.launch, extra_bytes.into()))
                .map(Into::into),
            change: advice.change,
            index: advice.index,
            element_bytes: advice.element_bytes,
            cute: advice.cute,
            splits_vectors,
            unchecked: unchecked.len(),
            cautions: cautions.into_iter().flatten().collect(),
            start: array.addresses.start,
            members: array.members.clone(),
        }
    }
}
