//! Shortens long template names so that different kernels still read differently.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::document::clipped;
use crate::analysis::explain::Diagnosis;
use crate::profile::KernelName;

const SHORT: usize = 44;

pub struct ShortNames(FxHashMap<String, String>);

impl ShortNames {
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
        let mut families: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for name in names.collect::<BTreeSet<_>>() {
            families.entry(KernelName::new(name, None).function().to_owned()).or_default().push(name);
        }
        let mut uses: FxHashMap<String, usize> = FxHashMap::default();
        let mut short_names = FxHashMap::default();
        for (function, family) in &families {
            for (position, &name) in family.iter().enumerate() {
                let neighbours =
                    [position.checked_sub(1), Some(position + 1)].into_iter().filter_map(|at| family.get(at?).copied());
                let short = if name.len() <= SHORT { name.to_owned() } else { shortened(name, function, neighbours) };
                let count = uses.entry(short.clone()).and_modify(|count| *count += 1).or_insert(1);
                short_names.insert(name.to_owned(), if *count > 1 { format!("{short} #{count}") } else { short });
            }
        }
        Self(short_names)
    }

    pub fn short<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }
}

/// The function, with the words at which its name first differs from its sorted neighbours'.
fn shortened<'a>(name: &str, function: &str, neighbours: impl Iterator<Item = &'a str>) -> String {
    let is_mark = |c: char| !c.is_alphanumeric() && c != '_';
    let differences: BTreeSet<_> = neighbours
        .filter_map(|other| name.split_inclusive(is_mark).zip(other.split_inclusive(is_mark)).position(|(a, b)| a != b))
        .collect();
    let word = |position| name.split(is_mark).skip(position).find(|word| !word.is_empty());
    let words: Vec<_> = differences.into_iter().filter_map(word).collect();
    match (&words[..], name.ends_with('>')) {
        ([], true) => format!("{}<…>", clipped(function, SHORT)),
        ([], false) => clipped(function, 2 * SHORT),
        (words, _) => format!("{}<…{}…>", clipped(function, SHORT), clipped(&words.join("…"), SHORT)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
