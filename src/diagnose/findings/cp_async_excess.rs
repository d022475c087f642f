use super::{Code, Facts};
use crate::model::banks::WAVEFRONT_BYTES;
use crate::profile::AccessKind;
use crate::replay::{Pattern, Status};

manual! {
    /// A cp.async takes more wavefronts than its bytes need.
    ///
    /// A copy pays for both of its ends. `cp.async.ca` follows the bank rule while its global source is
    /// contiguous and aligned, and takes more when it is not, however clean the destination. `cp.async.cg`
    /// slows down when shared rows do not start at multiples of 128 bytes: on an H100, rows padded to 144
    /// bytes cost 8.5 cycles a request, and rows of 128, plain or swizzled, 5.4. No exact rule is known.
    ///
    /// The hardware's conflict counter does not see `.cg` at all, so this excess can be far above it.
    /// Use a swizzle in place of padding, copy 16 bytes for each lane, and keep the source aligned to 128.
}

pub fn check(facts: &Facts<'_>) -> Vec<String> {
    let Some(places) = facts.places(Code::CpAsyncExcess) else { return Vec::new() };
    let copies = || {
        facts
            .accesses
            .iter()
            .zip(&facts.replay.accesses)
            .filter(|(access, _)| access.cost.excess > 0 && access.kind().is_some_and(AccessKind::is_copy))
    };
    let padded = copies().any(|(access, replayed)| {
        access.kind() == Some(AccessKind::BypassCopy) && replayed.patterns.iter().any(straddles_rows)
    });
    let advice = if padded {
        "Its rows do not start at multiples of 128 bytes, which slows cp.async.cg: drop the padding and swizzle the 16-byte chunks instead, as in `chunk ^ (row & 7)`."
    } else if copies().any(|(_, replayed)| replayed.status == Status::Verified) {
        "Its shared addresses conflict as a store's would."
    } else {
        "The likely cause is on the global side: a scattered or misaligned source, or rows shorter than 128 bytes."
    };
    vec![format!("cp.async has excess at {places}. {advice}")]
}

/// Whether eight lanes fill 128 consecutive bytes that do not start at a multiple of 128.
fn straddles_rows(pattern: &Pattern) -> bool {
    pattern
        .request
        .addresses
        .chunks(8)
        .any(|row| row.windows(2).all(|pair| pair[1] == pair[0] + 16) && row[0] % WAVEFRONT_BYTES != 0)
}
