//! This is the manual page and the message of the finding `cp-async-excess`, which says that an asynchronous copy has
//! excess, from its global or its shared side. `analysis::explain::findings::cp_async_excess` decides when it applies.

use crate::analysis::explain::findings::cp_async_excess::{Blame, CpAsyncExcess};
use crate::render::copies;
use crate::render::words::places;

pub const MANUAL: &str = "
A cp.async takes more wavefronts than its bytes need.

A copy pays for both of its ends. `cp.async.ca` reads L1 and writes shared memory in one wavefront, so the
lanes must meet in the banks of neither. `cp.async.cg` moves 32-byte sectors, and those share a wavefront
only where they lie in one 128-byte line on both sides. The hardware's conflict counter does not see it.

The time of `.cg` mostly follows the sectors that it fetches. On an H100, copying a tile with
aligned rows of 128 bytes took 35 µs, plain or swizzled. Rows of 64 bytes, or padded to 160, have excess
and took 37 and 38. Rows padded to 144 fetch half of their sectors twice and took 56, and a source that is
16 bytes off took 74. The wavefronts count too where L1 is busy: between the `ldmatrix` of a matrix product,
tiles in whole lines were 10% to 21% faster than the same tiles in half lines.

So swizzle in place of padding, and keep the source aligned. `smemlens predict` takes both ends, with
`--source-index`. wmma cannot read a swizzle, so try `cp.async.ca` for its arrays.

`smemlens check` lets the excess of a `.cg` pass if it fetches no sector twice.
";

pub fn message(finding: &CpAsyncExcess) -> String {
    let verb = if finding.is_measured { "has" } else { "is predicted to have" };
    format!("cp.async {verb} excess at {}. {}", places(&finding.places), remedy(finding))
}

pub fn remedy(finding: &CpAsyncExcess) -> &'static str {
    match finding.blame {
        Blame::Known(conflict) => copies::advice(conflict),
        Blame::SharedBanks => "Its shared addresses conflict as a store's would.",
        Blame::Unknown => {
            "Replay cannot tell which side is at fault. It may be padded shared rows, rows shorter than 128 bytes, or \
             a scattered or misaligned source."
        }
    }
}
