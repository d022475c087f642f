use super::Facts;
use crate::correlate::Access;
use crate::diagnose::words::{ratio, some_of};
use crate::profile::AccessKind;

manual! {
    /// ncu's "N-way" figure is above 1, but the access is at its minimum.
    ///
    /// A wavefront moves at most 128 bytes. So a warp's 64-bit access needs 2, and a 128-bit access or
    /// `ldmatrix.x4` needs 4, with no conflict at all. The Source page's "N-Way" column is wavefronts for each
    /// request, added up over the line: a perfect `float4` load reads 4, and four on one line read 16.
    ///
    /// Compare wavefronts with the ideal instead, which is what the multiples in smemlens do.
}

pub fn check(facts: &Facts<'_>) -> Vec<String> {
    if facts.answer.has_masked_conflicts() {
        return Vec::new();
    }
    let ways = |access: &Access<'_>| {
        let op = access.op.filter(|op| op.bytes > 4 && op.kind != AccessKind::TensorRead && access.cost.excess == 0)?;
        Some((access.cost.wavefronts? as f64 / access.requests()? as f64, op.bytes * 8))
            .filter(|&(ways, _)| ways > 1.0 && ways.is_finite())
    };
    let clean = || facts.answer.lines.iter().filter(|line| line.cost.excess == 0);
    let widest = clean()
        .flat_map(|line| &line.accesses)
        .filter_map(|&n| ways(&facts.accesses[n]))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let message = |(most, bits)| {
        let lines = clean().filter(|line| line.accesses.iter().any(|&n| ways(&facts.accesses[n]).is_some()));
        format!(
            "ncu's N-way column reads {} or more at {}, which is the minimum for {bits}-bit accesses and no conflict.",
            ratio(most),
            some_of(lines.map(|line| line.label()).collect())
        )
    };
    widest.map(message).into_iter().collect()
}
