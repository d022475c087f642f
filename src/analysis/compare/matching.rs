//! Finds a kernel, and its lines, again in another run.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;
use similar::TextDiff;

use super::launch_index::LaunchIndex;
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, LaunchGroup, LineSummary};

/// Lines with less in common are not one line, edited.
const LEAST_LIKENESS: f32 = 0.6;
/// Where more lines have changed, the kernel was rewritten.
const MOST_COMPARISONS: usize = 2500;
const MOST_TOKENS: usize = 128;

/// `A=B`: a kernel that was renamed. A number names a launch.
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

/// Alike launches of one report.
#[derive(Clone, Copy)]
pub struct ComparedKernel<'a> {
    diagnosis: &'a Diagnosis<'a>,
    members: &'a [usize],
    worst: usize,
}

impl<'a> ComparedKernel<'a> {
    /// In the order of their first launches. Launches stand alone where `names` has the number of one.
    pub fn all<'n>(diagnosis: &'a Diagnosis<'a>, names: impl Iterator<Item = &'n String>) -> Vec<Self> {
        let numbers: Vec<u32> = names.filter_map(|name| name.parse().ok()).collect();
        let of_group = |LaunchGroup { members, worst, .. }: &'a LaunchGroup| {
            if members.iter().any(|&n| numbers.contains(&diagnosis.launches[n].launch.id)) {
                members.chunks(1).map(|members| Self { diagnosis, members, worst: members[0] }).collect()
            } else {
                vec![Self { diagnosis, members, worst: *worst }]
            }
        };
        let mut kernels: Vec<_> = diagnosis.groups.iter().flat_map(of_group).collect();
        kernels.sort_by_key(|kernel| kernel.members[0]);
        kernels
    }

    pub fn worst(self) -> &'a LaunchAnalysis<'a> {
        &self.diagnosis.launches[self.worst]
    }

    pub fn launches(self) -> impl ExactSizeIterator<Item = &'a LaunchAnalysis<'a>> {
        self.members.iter().map(|&n| &self.diagnosis.launches[n])
    }

    pub fn median(self, figure: impl Fn(&LaunchAnalysis<'_>) -> Option<u64>) -> Option<u64> {
        let mut figures: Vec<_> = self.launches().filter_map(figure).collect();
        figures.sort_unstable();
        figures.get(figures.len() / 2).copied()
    }

    /// The median.
    pub fn duration_ns(self) -> Option<u64> {
        self.median(|analysis| analysis.duration_ns())
    }

    /// Each launch, the most excess first, beside the one of its rank in `earlier`. If the number of
    /// launches changed, all stand beside the worst.
    pub fn beside(
        self,
        earlier: Option<Self>,
    ) -> impl Iterator<Item = (&'a LaunchAnalysis<'a>, Option<&'a LaunchAnalysis<'a>>)> {
        let ranked = |kernel: Self| {
            let mut launches: Vec<_> = kernel.launches().collect();
            launches.sort_by_key(|launch| std::cmp::Reverse(launch.figures.excess()));
            launches
        };
        let alike = earlier.filter(|earlier| earlier.members.len() == self.members.len()).map(ranked);
        let counterpart = move |rank: usize| alike.as_ref().map(|alike| alike[rank]).or(earlier.map(Self::worst));
        ranked(self).into_iter().enumerate().map(move |(rank, launch)| (launch, counterpart(rank)))
    }

    pub fn is_called(self, name: &str) -> bool {
        self.worst().launch.is_called(name) || self.launches().any(|each| name.parse() == Ok(each.launch.id))
    }
}

/// For each kernel of `after`, its position in `before`. The closest shape wins, and then the order.
pub fn counterparts<'a>(
    before: &[ComparedKernel<'a>],
    after: &[ComparedKernel<'a>],
    pairs: &[RenamedKernel],
) -> Vec<Option<usize>> {
    let launch = |position: usize| (position, before[position].worst().launch);
    let mut by_name: FxHashMap<String, LaunchIndex<'_>> = FxHashMap::default();
    for (position, launch) in (0..before.len()).map(launch) {
        by_name.entry(launch.name.unqualified()).or_default().add(position, launch);
    }
    let of_pair = |pair: &RenamedKernel| {
        let mut launch_index = LaunchIndex::default();
        let called = (0..before.len()).filter(|&position| before[position].is_called(&pair.before));
        called.map(launch).for_each(|(position, launch)| launch_index.add(position, launch));
        launch_index
    };
    let mut by_pair: Vec<_> = pairs.iter().map(of_pair).collect();
    let counterpart = |kernel: &ComparedKernel<'a>| {
        let new = kernel.worst().launch;
        match pairs.iter().position(|pair| kernel.is_called(&pair.after)) {
            Some(pair) => by_pair[pair].take_closest(new),
            None => by_name.get_mut(&new.name.unqualified())?.take_closest(new),
        }
    };
    after.iter().map(counterpart).collect()
}

/// Lines side by side: those with the same text, so that moved code is found, and then those that were edited.
pub fn lines<'a>(before: &'a LaunchAnalysis<'a>, after: &'a LaunchAnalysis<'a>) -> Vec<[Option<&'a LineSummary>; 2]> {
    let mut by_text: BTreeMap<String, [Vec<&LineSummary>; 2]> = BTreeMap::new();
    for (side, analysis) in [before, after].into_iter().enumerate() {
        for line in &analysis.lines {
            let key =
                line.text.as_ref().map_or_else(|| line.place.to_string(), |text| text.split_whitespace().collect());
            by_text.entry(key).or_default()[side].push(line);
        }
    }
    let in_order = |mut sides: [Vec<&'a LineSummary>; 2]| {
        sides.iter_mut().for_each(|side| side.sort_by_key(|line| (line.place.line(), line.place.offset())));
        (0..sides[0].len().max(sides[1].len())).map(move |n| [sides[0].get(n).copied(), sides[1].get(n).copied()])
    };
    let (mut paired, alone): (Vec<_>, Vec<_>) =
        by_text.into_values().flat_map(in_order).partition(|sides| sides.iter().all(Option::is_some));
    let [old, new] = [0, 1].map(|side| alone.iter().filter_map(|sides| sides[side]).collect());
    paired.extend(edited(old, new));
    paired
}

/// Pairs the lines whose texts are most alike, and of those the nearest. The rest stand alone.
fn edited<'a>(old: Vec<&'a LineSummary>, new: Vec<&'a LineSummary>) -> Vec<[Option<&'a LineSummary>; 2]> {
    let mut candidates = Vec::new();
    if old.len() * new.len() <= MOST_COMPARISONS {
        for (was, before) in old.iter().enumerate() {
            for (is, after) in new.iter().enumerate() {
                let distance = before.place.line().zip(after.place.line()).map(|(a, b)| a.abs_diff(b));
                candidates.extend(likeness(before, after).map(|likeness| (likeness, distance, was, is)));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let [mut old, mut new] = [old, new].map(|lines| lines.into_iter().map(Some).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for (_, _, was, is) in candidates {
        if old[was].is_some() && new[is].is_some() {
            pairs.push([old[was].take(), new[is].take()]);
        }
    }
    pairs.extend(old.into_iter().flatten().map(|line| [Some(line), None]));
    pairs.extend(new.into_iter().flatten().map(|line| [None, Some(line)]));
    pairs
}

/// The share of their words and signs that two lines have in common, in order. None if it is small.
fn likeness(a: &LineSummary, b: &LineSummary) -> Option<f32> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[^\w\s]").expect("valid"));
    let [a, b] = [a.text.as_deref()?, b.text.as_deref()?]
        .map(|text| TOKEN.find_iter(text).map(|token| token.as_str()).take(MOST_TOKENS).collect::<Vec<_>>());
    Some(TextDiff::from_slices(&a, &b).ratio()).filter(|&ratio| ratio >= LEAST_LIKENESS)
}
