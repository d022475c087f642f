//! This shortens long template names for headings and tables, so that different kernels still read differently.
//!
//! The instances of one function are sorted. A long name then keeps its function, and the words at which it first
//! differs from the names before and after it. Leaving out the namespaces that make these names long:
//!
//! ```text
//! Kernel<Gemm<Shape<128, 64>, ColumnMajor>>   ->  Kernel<…ColumnMajor…>
//! Kernel<Gemm<Shape<128, 64>, RowMajor>>      ->  Kernel<…128…RowMajor…>
//! Kernel<Gemm<Shape<256, 64>, RowMajor>>      ->  Kernel<…256…>
//! ```
//!
//! A function's only instance keeps the start of its template arguments, without their namespaces. Names that would
//! still read the same get a number, as in `#2`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::escape::clipped;
use crate::analysis::explain::Diagnosis;
use crate::profile::KernelName;

/// A name of up to this many bytes is kept whole. Of a longer one, the template arguments are cut to this length, and the
/// function to twice that.
const MAX_LENGTH: usize = 44;
/// A template argument that is one word is kept up to this length. CUTLASS names a kernel in such a word, and only its
/// end tells the layouts apart.
const MAX_WORD_LENGTH: usize = 72;

/// The short name of each kernel, by its full name.
pub struct ShortNames(FxHashMap<String, String>);

impl ShortNames {
    /// Shortens the names of all kernels in a diagnosis, including those that ncu has not profiled.
    pub fn of(diagnosis: &Diagnosis<'_>) -> Self {
        Self::new(
            diagnosis
                .launches
                .iter()
                .map(|analysis| &**analysis.kernel())
                .chain(diagnosis.unprofiled.iter().map(|kernel| &*kernel.kernel)),
        )
    }

    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut instances_by_function: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for name in names.collect::<BTreeSet<_>>() {
            instances_by_function.entry(KernelName::new(name, None).function().to_owned()).or_default().push(name);
        }
        let functions = fitted(&Vec::from_iter(instances_by_function.keys().map(String::as_str)), 2 * MAX_LENGTH);
        let mut uses: FxHashMap<String, usize> = FxHashMap::default();
        let mut short_names = FxHashMap::default();
        for (function, instances) in functions.iter().zip(instances_by_function.values()) {
            for (position, &name) in instances.iter().enumerate() {
                let neighbours = [position.checked_sub(1), Some(position + 1)]
                    .into_iter()
                    .filter_map(|index| instances.get(index?).copied());
                let short =
                    if name.len() <= MAX_LENGTH { name.to_owned() } else { shortened(name, function, neighbours) };
                let count = uses.entry(short.clone()).and_modify(|count| *count += 1).or_insert(1);
                short_names.insert(name.to_owned(), if *count > 1 { format!("{short} #{count}") } else { short });
            }
        }
        Self(short_names)
    }

    /// The short form of `name`, or `name` itself if it was not among those given.
    pub fn short<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }
}

/// Writes the function with the words at which `name` first differs from each of its sorted neighbours.
fn shortened<'a>(name: &str, function: &str, neighbours: impl Iterator<Item = &'a str>) -> String {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    let differences: BTreeSet<_> = neighbours
        .filter_map(|other| {
            name.split_inclusive(is_separator).zip(other.split_inclusive(is_separator)).position(|(a, b)| a != b)
        })
        .collect();
    let word = |position| name.split(is_separator).skip(position).find(|word| !word.is_empty());
    let words: Vec<_> = differences.into_iter().filter_map(word).collect();
    match (&words[..], name.ends_with('>')) {
        ([], true) => format!("{function}<{}>", clipped_arguments(&unqualified_arguments(name))),
        ([], false) => function.to_owned(),
        (words, _) => format!("{function}<…{}…>", clipped_arguments(&words.join("…"))),
    }
}

/// Cuts names to `width` columns. Each keeps the words at which it first differs from the names that sort next to it, and
/// as much of the rest as fits, from its start on. So `sgemm_sliced_k_vectorized` beside `sgemm_sliced_k_buffered` may
/// become `sgemm_…vectorized`.
pub fn fitted(names: &[&str], width: usize) -> Vec<String> {
    let sorted = Vec::from_iter(names.iter().copied().collect::<BTreeSet<_>>());
    let mut uses: FxHashMap<String, usize> = FxHashMap::default();
    let mut cut_names = FxHashMap::default();
    for (position, &name) in sorted.iter().enumerate() {
        let neighbours =
            [position.checked_sub(1), Some(position + 1)].into_iter().filter_map(|index| sorted.get(index?));
        let cut = cut_where_alike(name, &Vec::from_iter(neighbours.copied()), width);
        let count = *uses.entry(cut.clone()).and_modify(|count| *count += 1).or_insert(1);
        let number = format!(" #{count}");
        cut_names
            .insert(name, if count > 1 { clipped(&cut, width.saturating_sub(number.len())) + &number } else { cut });
    }
    names.iter().map(|name| cut_names[name].clone()).collect()
}

fn cut_where_alike(name: &str, neighbours: &[&str], width: usize) -> String {
    let own = words_of(name);
    let spelled = |kept: &BTreeSet<usize>| {
        let mut pieces: Vec<_> =
            own.iter().enumerate().map(|(at, &word)| if kept.contains(&at) { word } else { "…" }).collect();
        pieces.dedup_by(|a, b| *a == "…" && *b == "…");
        pieces.concat()
    };
    if name.width() <= width {
        return name.to_owned();
    }
    let differences =
        neighbours.iter().filter_map(|other| std::iter::zip(&own, words_of(other)).position(|(a, b)| *a != b));
    // Of two differences, the later one sets the name apart from the more similar neighbour.
    let mut kept = BTreeSet::new();
    for position in BTreeSet::from_iter(differences).into_iter().rev().chain([0]) {
        let is_first = kept.is_empty();
        if kept.insert(position) && !is_first && spelled(&kept).width() > width {
            kept.remove(&position);
        }
    }
    for position in 0..own.len() {
        if kept.insert(position) && spelled(&kept).width() > width {
            kept.remove(&position);
            break;
        }
    }
    clipped(&spelled(&kept), width)
}

/// Splits a name after each separator, and before each capital that follows a small letter.
fn words_of(name: &str) -> Vec<&str> {
    let (mut words, mut start) = (Vec::new(), 0);
    for (before, (at, next)) in name.chars().zip(name.char_indices().skip(1)) {
        if (!before.is_alphanumeric() && next.is_alphanumeric()) || (before.is_lowercase() && next.is_uppercase()) {
            words.push(&name[start..at]);
            start = at;
        }
    }
    words.push(&name[start..]);
    words
}

/// The template arguments of a name, without namespaces and without the casts that ncu puts before constants.
fn unqualified_arguments(name: &str) -> String {
    static QUALIFIER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:\w+|<unnamed>|\(anonymous namespace\))::|\([\w: ]+\)\b").expect("valid"));
    QUALIFIER.replace_all(&KernelName::new(name, None).template_arguments().join(","), "").into_owned()
}

fn clipped_arguments(arguments: &str) -> String {
    let is_one_word = arguments.chars().all(|character| character.is_alphanumeric() || character == '_');
    clipped(arguments, if is_one_word { MAX_WORD_LENGTH } else { MAX_LENGTH })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_only_instance_keeps_its_arguments() {
        for (name, short) in [
            (
                "lib::Kernel<vendor_80_tensorop_s16816gemm_f16_256x128_32x3_nn_align8>",
                "Kernel<vendor_80_tensorop_s16816gemm_f16_256x128_32x3_nn_align8>",
            ),
            ("at::native::elementwise<(int)4, at::native::<unnamed>::Add<float>>", "elementwise<4, Add<float>>"),
        ] {
            assert_eq!(ShortNames::new([name].into_iter()).short(name), short);
        }
    }

    #[test]
    fn a_narrow_column_cuts_names_where_they_agree() {
        let names = ["sgemm_sliced_k_vectorized", "sgemm_sliced_k_buffered", "scan", "sgemm_sliced_k_buffered"];
        assert_eq!(fitted(&names, 18), ["sgemm_…vectorized", "sgemm_…buffered", "scan", "sgemm_…buffered"]);
        assert_eq!(
            fitted(&["gemm<float, 128, 128, 8>", "gemm<float, 128, 128, 16>"], 16),
            ["gemm<float, …8>", "gemm<float, …16>"]
        );
    }

    #[test]
    fn long_names_keep_what_tells_them_apart() {
        let gemm = |tile, layout| {
            format!("cutlass::Kernel<cutlass::gemm::Gemm<cutlass::Shape<{tile}, 64>, cutlass::layout::{layout}>>")
        };
        let full =
            [gemm(128, "RowMajor"), gemm(128, "ColumnMajor"), gemm(256, "RowMajor"), "tc::hgemm<tc::Padded>".into()];
        let names = ShortNames::new(full.iter().map(String::as_str));
        let short: Vec<_> = full.iter().map(|name| names.short(name)).collect();
        assert_eq!(
            short,
            ["Kernel<…128…RowMajor…>", "Kernel<…ColumnMajor…>", "Kernel<…256…>", "tc::hgemm<tc::Padded>"]
        );
    }
}
