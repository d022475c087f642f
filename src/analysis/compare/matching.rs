//! Finds a kernel, and its lines, again in another run, for `diff` and `check`.
//!
//! Kernels are matched by name, or by the user's `--pair`, and then by shape. Lines are matched by their text and not
//! by their numbers, which an edit moves: first those with equal text, then those that are most alike.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;
use similar::TextDiff;

use super::launch_index::LaunchIndex;
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, LaunchGroup, LineSummary};

/// Two lines count as one edited line only if they have this share of their tokens in common.
const LEAST_LIKENESS: f32 = 0.6;
/// With more pairs of unmatched lines than this, the kernel counts as rewritten, and edited lines are not paired.
const MOST_COMPARISONS: usize = 2500;
/// Only this many tokens of a line are compared.
const MOST_TOKENS: usize = 128;

/// The user's `--pair A=B`: kernel A of the earlier run is kernel B of the later one. A number names a launch.
#[derive(Clone, Debug)]
pub struct RenamedKernel {
    pub before: String,
    pub after: String,
}

impl std::str::FromStr for RenamedKernel {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (before, after) =
            text.split_once('=').ok_or("expected two kernels or launch numbers, as in naive=padded")?;
        Ok(Self { before: before.trim().into(), after: after.trim().into() })
    }
}

/// What this module calls a kernel: a group of repeated launches in one run, which is compared as one.
#[derive(Clone, Copy)]
pub struct ComparedKernel<'a> {
    diagnosis: &'a Diagnosis<'a>,
    /// The positions of its launches in the diagnosis.
    members: &'a [usize],
    /// The position of the launch with the most excess.
    worst: usize,
}

impl<'a> ComparedKernel<'a> {
    /// The kernels of a run, in the order of their first launches. A group is split into single launches if `names`,
    /// which come from `--pair`, include the number of one of its launches.
    pub fn all<'n>(diagnosis: &'a Diagnosis<'a>, names: impl Iterator<Item = &'n String>) -> Vec<Self> {
        let numbers: Vec<u32> = names.filter_map(|name| name.parse().ok()).collect();
        let mut kernels = Vec::new();
        for LaunchGroup { members, worst, .. } in &diagnosis.groups {
            if members.iter().any(|&member| numbers.contains(&diagnosis.launches[member].launch.id)) {
                kernels.extend(members.chunks(1).map(|members| Self { diagnosis, members, worst: members[0] }));
            } else {
                kernels.push(Self { diagnosis, members, worst: *worst });
            }
        }
        kernels.sort_by_key(|kernel| kernel.members[0]);
        kernels
    }

    pub fn worst(self) -> &'a LaunchAnalysis<'a> {
        &self.diagnosis.launches[self.worst]
    }

    pub fn launches(self) -> impl ExactSizeIterator<Item = &'a LaunchAnalysis<'a>> {
        self.members.iter().map(|&position| &self.diagnosis.launches[position])
    }

    /// The median of a figure over the launches that have it.
    pub fn median(self, figure: impl Fn(&LaunchAnalysis<'_>) -> Option<u64>) -> Option<u64> {
        let mut figures: Vec<_> = self.launches().filter_map(figure).collect();
        figures.sort_unstable();
        figures.get(figures.len() / 2).copied()
    }

    /// The median duration of the launches.
    pub fn duration_ns(self) -> Option<u64> {
        self.median(|analysis| analysis.duration_ns())
    }

    /// Pairs each launch, the most excess first, with the launch of the same rank in `earlier`. If the number of
    /// launches has changed, all are paired with the worst earlier one.
    pub fn beside(
        self,
        earlier: Option<Self>,
    ) -> impl Iterator<Item = (&'a LaunchAnalysis<'a>, Option<&'a LaunchAnalysis<'a>>)> {
        let counterparts: Vec<_> = match earlier {
            Some(earlier) if earlier.members.len() == self.members.len() => {
                earlier.by_excess().into_iter().map(Some).collect()
            }
            _ => vec![earlier.map(Self::worst); self.members.len()],
        };
        self.by_excess().into_iter().zip(counterparts)
    }

    fn by_excess(self) -> Vec<&'a LaunchAnalysis<'a>> {
        let mut launches: Vec<_> = self.launches().collect();
        launches.sort_by_key(|launch| std::cmp::Reverse(launch.figures.excess()));
        launches
    }

    /// Whether `name` names this kernel, or is the number of one of its launches.
    pub fn is_called(self, name: &str) -> bool {
        self.worst().launch.is_called(name) || self.launches().any(|analysis| name.parse() == Ok(analysis.launch.id))
    }
}

/// For each kernel of `after`, the position in `before` of its counterpart. The closest grid and block win, and among
/// equals the kernels are paired in order.
pub fn counterparts<'a>(
    before: &[ComparedKernel<'a>],
    after: &[ComparedKernel<'a>],
    pairs: &[RenamedKernel],
) -> Vec<Option<usize>> {
    let mut by_name: FxHashMap<String, LaunchIndex<'_>> = FxHashMap::default();
    let mut by_pair: Vec<_> = pairs.iter().map(|_| LaunchIndex::default()).collect();
    for (position, kernel) in before.iter().enumerate() {
        let launch = kernel.worst().launch;
        by_name.entry(launch.name.unqualified()).or_default().add(position, launch);
        for (pair, index) in pairs.iter().zip(&mut by_pair) {
            if kernel.is_called(&pair.before) {
                index.add(position, launch);
            }
        }
    }
    let mut counterparts = Vec::new();
    for kernel in after {
        let launch = kernel.worst().launch;
        let index = match pairs.iter().position(|pair| kernel.is_called(&pair.after)) {
            Some(pair) => Some(&mut by_pair[pair]),
            None => by_name.get_mut(&launch.name.unqualified()),
        };
        counterparts.push(index.and_then(|index| index.take_closest(launch)));
    }
    counterparts
}

/// A line before and after. One side is `None` if the line was added or removed.
pub type LinePair<'a> = [Option<&'a LineSummary>; 2];

/// Pairs the lines of two launches: first those with the same text, so that moved code is found, and then those that
/// were edited.
pub fn lines<'a>(before: &'a LaunchAnalysis<'a>, after: &'a LaunchAnalysis<'a>) -> Vec<LinePair<'a>> {
    let mut by_text: BTreeMap<String, [Vec<&LineSummary>; 2]> = BTreeMap::new();
    for (side, analysis) in [before, after].into_iter().enumerate() {
        for line in &analysis.lines {
            let key = match &line.text {
                Some(text) => text.split_whitespace().collect(),
                None => line.place.to_string(),
            };
            by_text.entry(key).or_default()[side].push(line);
        }
    }
    let (mut pairs, mut only_old, mut only_new) = (Vec::new(), Vec::new(), Vec::new());
    for [mut old, mut new] in by_text.into_values() {
        // Several lines with one text are paired in the order of the source.
        for side in [&mut old, &mut new] {
            side.sort_by_key(|line| (line.place.line(), line.place.offset()));
        }
        let paired = old.len().min(new.len());
        pairs.extend(old.iter().zip(&new).map(|(&old, &new)| [Some(old), Some(new)]));
        only_old.extend_from_slice(&old[paired..]);
        only_new.extend_from_slice(&new[paired..]);
    }
    pairs.extend(pair_edited(only_old, only_new));
    pairs
}

/// An old and a new line that are alike enough to be one line, edited. `old` and `new` are their positions.
struct PossibleEdit {
    old: usize,
    new: usize,
    likeness: f32,
    /// How far apart their line numbers are.
    distance: Option<u32>,
}

/// Pairs the lines whose texts are most alike, and of those the nearest. The rest stand alone.
fn pair_edited<'a>(old: Vec<&'a LineSummary>, new: Vec<&'a LineSummary>) -> Vec<LinePair<'a>> {
    let mut edits = Vec::new();
    if old.len() * new.len() <= MOST_COMPARISONS {
        for (old_position, before) in old.iter().enumerate() {
            for (new_position, after) in new.iter().enumerate() {
                let Some(likeness) = likeness(before, after) else { continue };
                let distance = before.place.line().zip(after.place.line()).map(|(a, b)| a.abs_diff(b));
                edits.push(PossibleEdit { old: old_position, new: new_position, likeness, distance });
            }
        }
    }
    edits.sort_by(|a, b| b.likeness.total_cmp(&a.likeness).then(a.distance.cmp(&b.distance)));
    let [mut old, mut new] = [old, new].map(|lines| lines.into_iter().map(Some).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for edit in edits {
        if old[edit.old].is_some() && new[edit.new].is_some() {
            pairs.push([old[edit.old].take(), new[edit.new].take()]);
        }
    }
    pairs.extend(old.into_iter().flatten().map(|line| [Some(line), None]));
    pairs.extend(new.into_iter().flatten().map(|line| [None, Some(line)]));
    pairs
}

/// The share of their tokens that two lines have in common, in order. None if it is too small, or a line has no text.
fn likeness(a: &LineSummary, b: &LineSummary) -> Option<f32> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[^\w\s]").expect("valid"));
    let [a, b] = [a.text.as_deref()?, b.text.as_deref()?]
        .map(|text| TOKEN.find_iter(text).map(|token| token.as_str()).take(MOST_TOKENS).collect::<Vec<_>>());
    Some(TextDiff::from_slices(&a, &b).ratio()).filter(|&ratio| ratio >= LEAST_LIKENESS)
}
