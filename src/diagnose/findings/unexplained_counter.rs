use super::Facts;
use crate::diagnose::interference::SIGNIFICANT;
use crate::diagnose::words::{count, rough_range};
use crate::profile::Arch;

manual! {
    /// The counter's remainder is far from what other L1 traffic should cause.
    ///
    /// After the address conflicts are taken from the counter, the rest is compared with a model of lost
    /// arbitration. This finding says that it lies more than twice outside the model's range. The model
    /// was fitted on an H100, and has no term for TMA stores, wgmma, textures or register spills.
    ///
    /// The verdict does not depend on it. On GPUs that have `l1tex__data_bank_conflicts_type_arbitration`
    /// (H100, B200, RTX 50), collect that too: it counts lost arbitration directly.
}

pub fn check(facts: &Facts<'_>) -> Vec<String> {
    let arbitration = facts.answer.arbitration;
    let Some((observed, expected)) = arbitration.total.observed.zip(arbitration.total.estimate()) else {
        return Vec::new();
    };
    let slack = SIGNIFICANT as f64;
    let confirmed = arbitration.counter.is_some_and(|direct| direct >= observed / 2);
    if confirmed || (expected.low / 2.0 - slack..=expected.high * 2.0 + slack).contains(&(observed as f64)) {
        return Vec::new();
    }
    let fitted = if facts.launch.arch == Some(Arch::MEASURED) { "" } else { " It was fitted on sm_90 alone." };
    vec![format!(
        "The {} conflicts that addresses do not cause are unexplained: the model of other traffic expects {}.{fitted}",
        count(observed),
        rough_range(expected)
    )]
}
