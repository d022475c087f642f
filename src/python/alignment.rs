//! Tells whether a string of a script is the one that a kernel was compiled from, and where each compiled line stands in it.
//!
//! If the compiled text is known, the two are compared line by line. NVRTC mostly leaves no file behind, though. Then the line
//! table is all the evidence: its first line must be the head of the kernel, and each other line must have code.

use std::collections::{BTreeMap, BTreeSet};

use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::strings::CudaString;
use crate::profile::SourceText;

/// Longer texts are not compared, since that can take quadratic time.
const MAX_LINES: usize = 20_000;
/// At least this share of the lines of a string that is filled in must reach the compiler unchanged.
const LEAST_UNCHANGED_SHARE: f64 = 0.3;

/// What is known of the file that a kernel was compiled from.
pub struct CompiledLines<'a> {
    /// The kernel's function name.
    pub kernel: &'a str,
    pub text: Option<&'a SourceText>,
    /// The line of the kernel's first instruction.
    pub first_line: u32,
    /// The lines of the kernel's own body that produced code.
    pub body: BTreeSet<u32>,
    /// The names of its shared arrays.
    pub arrays: Vec<&'a str>,
}

/// The line in the script for each compiled line that comes from the string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alignment(pub BTreeMap<u32, u32>);

impl CompiledLines<'_> {
    /// Places the compiled lines in a string, if the kernel can have come from it.
    pub fn align(&self, string: &CudaString) -> Option<Alignment> {
        let value = string.value_lines();
        let has = |name: &str| value.iter().any(|(_, line)| has_word(line, name));
        if value.len() > MAX_LINES
            || !has(self.kernel)
            || !(string.is_built || self.arrays.iter().all(|name| has(name)))
        {
            return None;
        }
        match self.text {
            Some(text) => by_text(&value, text, string.is_built),
            None => self.by_line_table(&value),
        }
        .filter(|alignment| alignment.0.contains_key(&self.first_line))
    }

    fn by_line_table(&self, value: &[(u32, String)]) -> Option<Alignment> {
        let has_code = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with("//");
        // A shift is the number of compiled lines before the string's first.
        let shifts = self.head_lines(value).map(|head| i64::from(self.first_line) - 1 - head as i64);
        let fits = |shift: &i64| {
            let line_of = |line: &u32| value.get(usize::try_from(i64::from(*line) - 1 - shift).ok()?);
            self.body.iter().all(|line| line_of(line).is_some_and(|(_, text)| has_code(text)))
        };
        let shift = match Vec::from_iter(shifts.filter(fits))[..] {
            [only] => only,
            ref several => *several.iter().find(|&&shift| shift == 0)?,
        };
        let compiled = (1 + shift..).zip(value);
        Some(Alignment(compiled.filter_map(|(line, &(own, _))| Some((line.try_into().ok()?, own))).collect()))
    }

    /// The position in `value` of each line from `__global__` to the brace that opens the kernel's body.
    fn head_lines<'a>(&'a self, value: &'a [(u32, String)]) -> impl Iterator<Item = usize> + 'a {
        let starts = (0..value.len()).filter(|&index| value[index].1.contains("__global__"));
        let heads = starts.filter_map(|start| {
            let end = (start..value.len()).find(|&index| value[index].1.contains(['{', ';']))?;
            let is_named = value[start..=end].iter().any(|(_, line)| has_word(line, self.kernel));
            (is_named && value[end].1.contains('{')).then_some(start..=end)
        });
        heads.flatten()
    }
}

/// Pairs the lines that are equal. In a string that `is_built`, so are those that were changed one for one.
fn by_text(value: &[(u32, String)], text: &SourceText, is_built: bool) -> Option<Alignment> {
    // Formatting makes single braces of double ones.
    let plain = |line: &str| line.trim().replace("{{", "{").replace("}}", "}");
    let code = |(number, line): (u32, &String)| Some((number, plain(line))).filter(|(_, line)| !line.is_empty());
    let (own_numbers, own): (Vec<_>, Vec<_>) = value.iter().filter_map(|(number, line)| code((*number, line))).unzip();
    let (numbers, compiled): (Vec<_>, Vec<_>) =
        text.lines.iter().filter_map(|(number, line)| code((*number, line))).unzip();
    if compiled.len() > MAX_LINES {
        return None;
    }
    let (mut pairs, mut unchanged) = (BTreeMap::new(), 0);
    for change in capture_diff_slices(Algorithm::Patience, &own, &compiled) {
        let (old, new) = (change.old_range(), change.new_range());
        if matches!(change, DiffOp::Equal { .. }) {
            unchanged += old.len();
        }
        // New lines that stand before the whole string, such as `#include` lines, are no part of it.
        if old.len() == new.len() || (old.start == 0 && old.len() < new.len()) {
            pairs.extend(new.rev().zip(old.rev()).map(|(new, old)| (numbers[new], own_numbers[old])));
        }
    }
    let least = if is_built { LEAST_UNCHANGED_SHARE } else { 1.0 };
    (unchanged as f64 >= least * own.len() as f64).then_some(Alignment(pairs))
}

pub(super) fn has_word(line: &str, word: &str) -> bool {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|other| other == word)
}
