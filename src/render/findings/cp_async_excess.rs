use crate::diagnose::findings::cp_async_excess::{CopyFault, CpAsyncExcess};
use crate::render::words::places;

pub const MANUAL: &str = "
A cp.async takes more wavefronts than its bytes need.

A copy pays for both of its ends. `cp.async.ca` follows the bank rule while its global source is
contiguous and aligned, and takes more when it is not, however clean the destination. `cp.async.cg`
slows down when shared rows do not start at multiples of 128 bytes: on an H100, rows padded to 144
bytes cost 8.5 cycles a request, and rows of 128, plain or swizzled, 5.4. No exact rule is known.

The hardware's conflict counter does not see `.cg` at all, so this excess can be far above it.
Use a swizzle in place of padding, copy 16 bytes for each lane, and keep the source aligned to 128.
";

pub fn message(finding: &CpAsyncExcess) -> String {
    let advice = match finding.fault {
        CopyFault::PaddedRows => {
            "Its rows do not start at multiples of 128 bytes, which slows cp.async.cg: drop the padding and swizzle \
             the 16-byte chunks instead, as in `chunk ^ (row & 7)`."
        }
        CopyFault::SharedBanks => "Its shared addresses conflict as a store's would.",
        CopyFault::GlobalSide => {
            "The likely cause is on the global side: a scattered or misaligned source, or rows shorter than 128 bytes."
        }
    };
    format!("cp.async has excess at {}. {advice}", places(&finding.places))
}
