//! The counts that ncu's rules quote in their sentences. A Details page has no others of shared memory.

use std::sync::LazyLock;

use regex::Regex;

use crate::profile::{Metric, NcuRule};

/// Each group is a count, of the metric at its position.
struct RuleSentence {
    rule: NcuRule,
    pattern: Regex,
    metrics: &'static [Metric],
}

static SENTENCES: LazyLock<[RuleSentence; 3]> = LazyLock::new(|| {
    let sentence = |rule, words: &str, metrics| {
        let pattern = words.replace(' ', r"\s*").replace('#', r"(\d[\d,]*)");
        RuleSentence { rule, pattern: Regex::new(&pattern).expect("valid"), metrics }
    };
    let counter = |access: &str, metrics| {
        let requests = format!(
            r"pattern for shared {access}s(?:[^.]*?[\d.]+ - way bank conflict across all # shared {access} requests)?"
        );
        let conflicts = r"(?:\. This results in # bank conflicts)?";
        let wavefronts = r"(?:, which represent [\d.,]+% of the overall # wavefronts)?";
        sentence(NcuRule::Counter, &[&requests, conflicts, wavefronts].concat(), metrics)
    };
    [
        counter("load", &[Metric::LoadRequests, Metric::LoadConflicts, Metric::LoadWavefronts]),
        counter("store", &[Metric::StoreRequests, Metric::StoreConflicts, Metric::StoreWavefronts]),
        sentence(
            NcuRule::Source,
            r"uncoalesced shared accesses resulting in a total of # excessive wavefronts(?: \(\d+% of the total # wavefronts)?",
            &[Metric::SourceExcess, Metric::SourceWavefronts],
        ),
    ]
});

pub struct QuotedCounts<'a> {
    pub rule: NcuRule,
    pub counts: Vec<(Metric, &'a str)>,
}

pub fn quotes(text: &str) -> Vec<QuotedCounts<'_>> {
    if !text.contains("shared") {
        return Vec::new();
    }
    let mut quotes = Vec::new();
    for RuleSentence { rule, pattern, metrics } in &*SENTENCES {
        for found in pattern.captures_iter(text) {
            let groups = metrics.iter().zip(found.iter().skip(1));
            let counts = groups.filter_map(|(&metric, count)| Some((metric, count?.as_str())));
            quotes.push(QuotedCounts { rule: *rule, counts: counts.collect() });
        }
    }
    quotes
}
