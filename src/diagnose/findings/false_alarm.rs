use super::Facts;
use crate::diagnose::answer::Verdict;
use crate::profile::NcuRule;

manual! {
    /// ncu warns of bank conflicts in a kernel that has none to fix.
    ///
    /// The rule "Shared Memory Conflicts" divides the hardware counter by the wavefronts, and speaks up at
    /// about 10%. Lost arbitration alone can reach that in a kernel that streams through shared memory.
    /// The rule to trust is "Uncoalesced Shared Accesses", which reads the Source page's excess.
}

pub fn check(facts: &Facts<'_>) -> Vec<String> {
    let masked = facts.answer.has_masked_conflicts();
    let false_alarm =
        facts.answer.verdict == Verdict::CounterOnly && !masked && facts.launch.ncu_rules.contains(&NcuRule::Counter);
    false_alarm
        .then(|| "ncu's own bank-conflict warning is a false alarm here: its rule reads only that counter.".into())
        .into_iter()
        .collect()
}
