//! Searches for the padding and the swizzle that suit all accesses of a question, or for a padding to drop.
//!
//! It uses the same layout search as `fix` does for replayed kernels, and keeps only layouts that can be written in the
//! user's notation. If the question has a swizzle already, the search starts from the indexes without it.

use super::cute::{CuteLayout, LayoutNotation, SwizzleSpelling, TypedSwizzle};
use super::element::ElementSize;
use super::own_swizzle::{OwnSwizzle, UnswizzledQuestion};
use super::question::{Addresses, Occurrence, Question};
use super::rows::RowLengths;
use crate::cuda::index::NameLookup;
use crate::fix::{
    ArrayWorkload, CandidateLayouts, CuteSwizzle, Layout, MATRIX_PITCH_BYTES, RepeatedRequest, SwizzleKey,
};
use crate::gpu::request::Request;
use crate::profile::AccessKind;

/// A layout that leaves fewer wavefronts, in all accesses together, than the user's.
#[derive(Clone, Debug)]
pub struct Remedy {
    /// The proposed layout, with its lengths in elements and not in bytes. None if it is enough to drop the user's
    /// swizzle.
    pub layout: Option<Layout>,
    /// Whether the user's index has rows of the length that `layout` assumes. If not, the array is taken as flat.
    pub is_row: bool,
    /// The user's `--layout`, changed to the proposed layout.
    pub rewritten: Option<CuteLayout>,
    /// What the array's length must be a multiple of, in elements, for the swizzle to stay inside it. None if there is
    /// no such need, or it is known to be met.
    pub length_unit: Option<u32>,
    /// The wavefronts of each access's worst request under this layout.
    pub wavefronts: Vec<u32>,
    /// The wavefronts of all requests under this layout, by which remedies are ranked.
    total_wavefronts: f64,
}

impl Remedy {
    /// Whether the remedy brings each access down to the wavefronts in `ideals`.
    pub fn reaches(&self, ideals: impl Iterator<Item = u32>) -> bool {
        self.wavefronts.iter().zip(ideals).all(|(&left, ideal)| left <= ideal)
    }

    /// Whether the worst request of some access takes fewer wavefronts than that access's goal.
    fn meets_one_of(&self, goals: &[u32]) -> bool {
        self.wavefronts.iter().zip(goals).any(|(left, goal)| left < goal)
    }
}

/// The layouts that are proposed for a question.
#[derive(Clone, Debug, Default)]
pub struct Remedies {
    /// The remedies, the better first. If they replace a swizzle, there is at most one.
    pub all: Vec<Remedy>,
    /// The user's own swizzle, which a remedy takes the place of.
    pub replaced: Option<OwnSwizzle>,
    /// The index without that swizzle, if there is only one access and the swizzle is written in its index.
    pub plain_index: Option<String>,
    /// Whether the question uses CuTe's notation, so that the remedies should too.
    pub is_in_cute: bool,
    /// Whether the replaced swizzle is on the pointer, as those of TMA and wgmma are.
    pub was_on_pointer: bool,
}

/// Finds the layouts that improve on the question as it was `asked`. `requests` are those that it makes, and `goals`
/// has the wavefronts that each access must get below for a remedy to show a gain there. Without `may_pad`, no padding
/// is proposed.
pub(super) fn remedies(
    asked: &Question,
    requests: &[Vec<Occurrence>],
    constants: NameLookup<'_>,
    goals: &[u32],
    may_pad: bool,
) -> Remedies {
    let Some((UnswizzledQuestion { question: plain, requests: plain_requests }, swizzle)) =
        asked.without_swizzle(requests, constants)
    else {
        return remedies_without_swizzle(asked, requests, constants, goals, may_pad);
    };

    let search = RemedySearch::new(asked, &plain, &plain_requests, constants);
    let asked_wavefronts = all_wavefronts(asked, requests);
    let padding = if may_pad { search.padding() } else { None };
    let candidates = [search.swizzle(), Some(search.unchanged()), padding, search.unpadding()].into_iter().flatten();
    // A flawed swizzle gives wrong results, so it is replaced even by a slower layout.
    let is_better = |remedy: &Remedy| remedy.total_wavefronts < asked_wavefronts && remedy.meets_one_of(goals);
    let better = candidates.filter(|remedy| is_better(remedy) || swizzle.flaw.is_some());
    let all = better.min_by(|a, b| a.total_wavefronts.total_cmp(&b.total_wavefronts)).into_iter().collect();
    let plain_index = match (&plain.accesses[..], &asked.accesses[..]) {
        ([(_, plain @ Addresses::Indexed(_))], [(_, asked)]) if plain.text() != asked.text() => plain.text(),
        _ => None,
    };
    Remedies {
        all,
        replaced: Some(swizzle),
        plain_index,
        was_on_pointer: asked.layout_swizzle().is_some_and(|swizzle| swizzle.is_on_bytes),
        is_in_cute: search.is_in_cute,
    }
}

/// The best padding and the best swizzle for a question that has no swizzle. In a tie the padding comes first, unless
/// the question is in CuTe's notation.
fn remedies_without_swizzle(
    asked: &Question,
    requests: &[Vec<Occurrence>],
    constants: NameLookup<'_>,
    goals: &[u32],
    may_pad: bool,
) -> Remedies {
    let search = RemedySearch::new(asked, asked, requests, constants);
    let padding = if may_pad { search.padding() } else { None };
    let mut all: Vec<_> = [padding, search.swizzle()].into_iter().flatten().collect();
    if search.is_in_cute {
        all.reverse();
    }
    // Dropping a padding is the plainest change of all, unless a swizzle must take its place.
    if let Some(unpadding) = search.unpadding() {
        let is_bare = matches!(unpadding.layout, Some(Layout::Unpad { bits: 0, .. }));
        if is_bare || all.iter().all(|other| unpadding.total_wavefronts < other.total_wavefronts) {
            all.insert(0, unpadding);
        }
    }
    all.retain(|remedy| remedy.meets_one_of(goals));
    all.sort_by(|a, b| a.total_wavefronts.total_cmp(&b.total_wavefronts));
    // A further remedy must gain at least half as much as the best one does.
    if let Some(best) = all.first() {
        let most_wavefronts = f64::midpoint(best.total_wavefronts, all_wavefronts(asked, requests));
        all.retain(|remedy| remedy.total_wavefronts <= most_wavefronts);
    }
    Remedies { all, is_in_cute: search.is_in_cute, ..Remedies::default() }
}

fn all_wavefronts(question: &Question, requests: &[Vec<Occurrence>]) -> f64 {
    let accesses = question.accesses.iter().zip(requests);
    let served = accesses
        .flat_map(|(&(op, _), all)| all.iter().filter_map(move |occurrence| question.serve(op, &occurrence.request)));
    served.map(|service| f64::from(service.wavefronts)).sum()
}

/// Finds a swizzle of elements for a question whose CuTe swizzle misaligns an access. It returns `None` if the swizzle
/// is not to blame, and `Some(None)` if it is to blame but no other swizzle helps.
pub(super) fn in_place_of_splitting(asked: &Question, constants: NameLookup<'_>) -> Option<Option<CuteSwizzle>> {
    let plain = asked.without_cute_swizzle()?;
    let better = RemedySearch::new(asked, &plain, &plain.requests().ok()?, constants).swizzle();
    Some(better.and_then(|remedy| remedy.layout?.cute(1)))
}

/// The search for a better layout of one question's array.
struct RemedySearch<'a> {
    asked: &'a Question,
    /// The question without its swizzle.
    plain: &'a Question,
    constants: NameLookup<'a>,
    /// The requests that each access of `plain` makes.
    demands: Vec<Vec<RepeatedRequest>>,
    candidates: CandidateLayouts,
    is_in_cute: bool,
}

impl<'a> RemedySearch<'a> {
    fn new(asked: &'a Question, plain: &'a Question, requests: &[Vec<Occurrence>], constants: NameLookup<'a>) -> Self {
        let of_access = |(&(op, _), requests): (&(_, _), &Vec<Occurrence>)| {
            requests.iter().map(|occurrence| RepeatedRequest { op, request: occurrence.request, times: 1.0 }).collect()
        };
        let demands: Vec<Vec<_>> = plain.accesses.iter().zip(requests).map(of_access).collect();
        // The user chose the width of each access, so none is split.
        let widest = plain.widest_bytes();
        let last = demands.iter().flatten().filter_map(|demand| demand.request.lanes()?.active_addresses().max()).max();
        let RowLengths { rows, others } = RowLengths::of(plain, constants);
        let candidates = CandidateLayouts {
            bytes: (last.unwrap_or(0) + widest).next_power_of_two(),
            unit: widest,
            widest,
            bank_cycle: plain.generation.banks() * plain.generation.word_bytes(),
            declared: rows,
            seen: others,
            is_transposable: false,
        };
        let is_in_cute = asked.layout().is_some() || asked.has_cute_swizzle();
        Self { asked, plain, constants, demands, candidates, is_in_cute }
    }

    /// Whether the layout's rows have a length that the question's indexes use.
    fn is_row(&self, layout: Layout) -> bool {
        self.candidates.declared.contains(&layout.row_bytes())
    }

    /// The remedy that only drops the user's swizzle.
    fn unchanged(&self) -> Remedy {
        let served = |demand: &RepeatedRequest| Some(self.plain.serve(demand.op, &demand.request)?.wavefronts);
        Remedy {
            layout: None,
            is_row: false,
            rewritten: self.plain_layout(),
            length_unit: None,
            wavefronts: self.demands.iter().map(|access| access.iter().filter_map(served).max().unwrap_or(0)).collect(),
            total_wavefronts: self.demands.iter().flatten().filter_map(served).map(f64::from).sum(),
        }
    }

    /// The best of the layouts that `list` gives, if it improves on the plain indexes.
    fn best(&self, list: impl FnOnce(&ArrayWorkload<'_>) -> Vec<Layout>) -> Option<Remedy> {
        let rule = |op, request: &Request| self.plain.serve(op, request);
        let workload = ArrayWorkload { start: 0, requests: self.demands.concat(), rule: &rule };
        let (layout, price) =
            workload.best(list(&workload).into_iter().filter(|&layout| self.can_be_written(layout)))?;
        let placement = layout.placed_at(0);
        let after = |demand: &RepeatedRequest| workload.cost_when_moved(&placement, demand).wavefronts as u32;
        Some(Remedy {
            layout: Some(self.plain.element.count_in_elements(layout)),
            is_row: self.is_row(layout),
            rewritten: self.rewritten(layout),
            length_unit: self.length_unit(layout),
            wavefronts: self.demands.iter().map(|access| access.iter().map(after).max().unwrap_or(0)).collect(),
            total_wavefronts: price.wavefronts,
        })
    }

    /// Whether the user's notation can express a layout, and all accesses can follow it.
    fn can_be_written(&self, layout: Layout) -> bool {
        if self.plain.has_wmma {
            let pitch = match layout {
                Layout::Pad { row_bytes, pad_bytes } => row_bytes + pad_bytes,
                Layout::Unpad { row_bytes, pad_bytes, bits: 0, .. } => row_bytes - pad_bytes,
                _ => return false,
            };
            return self.is_row(layout) && pitch.is_multiple_of(MATRIX_PITCH_BYTES);
        }
        match layout {
            _ if self.plain.layout().is_some() => self
                .rewritten(layout)
                .is_some_and(|new| new.notation != LayoutNotation::Gluon || new.in_gluon().is_some()),
            Layout::Pad { .. } => self.plain.row.is_none() || self.is_row(layout),
            Layout::Unpad { .. } => self.is_row(layout),
            _ => !self.is_in_cute || layout.cute(1).is_some(),
        }
    }

    /// The best padding, if any helps.
    fn padding(&self) -> Option<Remedy> {
        // What padding does to cp.async.cg depends on its source.
        let has_bypass = self.plain.accesses.iter().any(|(op, _)| op.kind == AccessKind::BypassCopy);
        if has_bypass && self.plain.source.is_none() {
            return None;
        }
        self.best(|_| self.candidates.paddings())
    }

    /// The best swizzle, if any helps.
    fn swizzle(&self) -> Option<Remedy> {
        self.best(|_| self.candidates.swizzles())
    }

    /// The best way to drop the padding that the rows have, if any helps.
    fn unpadding(&self) -> Option<Remedy> {
        self.best(|workload| [self.candidates.unpaddings(workload), self.shorter_paddings()].concat())
    }

    /// The shorter paddings for a padded layout of Gluon's. It pads only by powers of two, so a little more is rarely allowed.
    fn shorter_paddings(&self) -> Vec<Layout> {
        let Some(layout) = self.plain.layout().filter(|layout| layout.notation == LayoutNotation::Gluon) else {
            return Vec::new();
        };
        let bytes =
            |elements: Option<i64>| u32::try_from(elements?.checked_mul(self.plain.element.bits().into())? / 8).ok();
        let pitch = bytes(layout.strides(self.constants).into_iter().max());
        let (Some(row_bytes), Some(width)) = (pitch, bytes(layout.longest_run(self.constants))) else {
            return Vec::new();
        };
        let unit = self.candidates.unit;
        let shorter = self.candidates.powers_of_two(unit).take_while(|&pad| pad < row_bytes.saturating_sub(width));
        shorter
            .map(|pad| Layout::Unpad {
                row_bytes,
                pad_bytes: row_bytes - width - pad,
                chunk_bytes: unit,
                bits: 0,
                rows_per_key: 1,
            })
            .collect()
    }

    /// The user's CuTe layout without its swizzle, as a remedy shows it.
    fn plain_layout(&self) -> Option<CuteLayout> {
        Some(self.plain.layout()?.with_formulas_folded(self.constants))
    }

    /// The user's CuTe layout with `layout` applied. None if the user gave no CuTe layout, or CuTe cannot express the
    /// change.
    fn rewritten(&self, layout: Layout) -> Option<CuteLayout> {
        let plain = self.plain_layout()?;
        let elements = |bytes| i64::from(self.plain.element.elements_in(bytes));
        match layout {
            Layout::Pad { row_bytes, pad_bytes } => {
                plain.padded(elements(row_bytes), elements(pad_bytes), self.constants)
            }
            Layout::Unpad { row_bytes, pad_bytes, chunk_bytes, bits, rows_per_key } => {
                let bare = plain.padded(elements(row_bytes), -elements(pad_bytes), self.constants)?;
                if bits == 0 {
                    return Some(bare);
                }
                let row_bytes = (row_bytes - pad_bytes) * rows_per_key;
                self.swizzled(bare, Layout::Swizzle { row_bytes, chunk_bytes, bits, key: SwizzleKey::Low })
            }
            _ => self.swizzled(plain, layout),
        }
    }

    /// A CuTe layout behind `swizzle`, which is spelled and placed as the user's own. None if CuTe has no such swizzle.
    fn swizzled(&self, mut layout: CuteLayout, swizzle: Layout) -> Option<CuteLayout> {
        let asked_swizzle = self.asked.layout_swizzle();
        let is_on_bytes = asked_swizzle.is_some_and(|swizzle| swizzle.is_on_bytes);
        let unit = if is_on_bytes { ElementSize::BYTE } else { self.plain.element };
        let CuteSwizzle { bits, base, shift } = unit.count_in_elements(swizzle).cute(1)?;
        let spelling = asked_swizzle.map_or(SwizzleSpelling::Printed, |swizzle| swizzle.spelling);
        layout.swizzle = Some(TypedSwizzle { spelling, parameters: [bits, base, shift].map(Into::into), is_on_bytes });
        Some(layout)
    }

    /// The number of elements in the groups that a swizzle permutes, since the array must hold whole groups. None if
    /// the array is known to hold whole groups, or the layout is no swizzle.
    fn length_unit(&self, layout: Layout) -> Option<u32> {
        let Layout::Swizzle { chunk_bytes, bits, .. } = layout else { return None };
        let unit = self.plain.element.elements_in(chunk_bytes << bits);
        let is_whole = match self.plain.layout() {
            Some(cute) => cute.extent(self.constants).is_some_and(|extent| extent % i64::from(unit) == 0),
            None => self.is_row(layout),
        };
        (!is_whole).then_some(unit)
    }
}
