use super::Facts;
use crate::diagnose::answer::Verdict;
use crate::diagnose::words::{limit, percent_range};
use crate::model::time::NEGLIGIBLE;

manual! {
    /// The conflicts are real, but removing them would save next to nothing.
    ///
    /// Excess wavefronts cost time only while L1 is what the kernel waits for. Behind saturated DRAM or
    /// busy arithmetic pipes they are free. ncu's estimated speedup ignores this, and can promise 85% for
    /// a kernel that gains nothing.
    ///
    /// This finding appears when the estimated saving is under 2% of the duration, and under 8% at best. Look again once the
    /// other limit is gone. `smemlens check --ignore hidden-conflict` lets such launches pass.
}

pub fn check(facts: &Facts<'_>) -> Vec<String> {
    let answer = facts.answer;
    let hidden = answer.time_saved.zip(answer.next_limit).filter(|(saved, _)| {
        answer.verdict == Verdict::AddressConflicts && saved.estimate < NEGLIGIBLE && saved.high < 4.0 * NEGLIGIBLE
    });
    let message = |(saved, next)| {
        format!("Not worth fixing: {} is the limit, and the estimated saving is {}.", limit(next), percent_range(saved))
    };
    hidden.map(message).into_iter().collect()
}
