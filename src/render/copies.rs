//! This words the excess of a `cp.async`, which can come from its global side as well as from its shared side. A line's
//! cause, the finding `cp-async-excess` and `predict` all use these sentences.

use super::words::ratio;
use crate::analysis::explain::cause::{CopyConflict, CopyFault};
use crate::gpu::request::Sectors;
use crate::gpu::shape::EvenRows;

/// Says which side of the copy is at fault and how, as a sentence without its full stop.
pub fn cause(conflict: CopyConflict) -> String {
    let fault = match conflict.fault {
        CopyFault::PaddedRows(EvenRows { row_bytes, pitch }) => format!(
            "The shared side is at fault: rows of {row_bytes} bytes lie {pitch} apart, so they straddle 128-byte lines"
        ),
        CopyFault::Shared => "The shared side is at fault: it splits or shifts the source's 128-byte lines".into(),
        CopyFault::RepeatedSource => "Several lanes copy the same global bytes, and each copy is made apart".into(),
        CopyFault::Source => "The global side is at fault: its rows do not start at multiples of 128 bytes".into(),
        CopyFault::SourceOrder => {
            "The global side is at fault: the lanes take its bytes out of order, which splits its 128-byte lines".into()
        }
        CopyFault::Both => "Both sides are at fault: their rows do not start at multiples of 128 bytes".into(),
        CopyFault::ShortRows(bytes) => format!("The copied rows have only {bytes} bytes, and each takes a wavefront"),
        CopyFault::SourceBanks => "The global side is at fault: the lanes' sources meet in the banks of L1".into(),
    };
    match conflict.sectors {
        Some(Sectors { fetched, needed }) if fetched > needed => {
            format!("{fault}. A request fetches {} sectors from L2 where {} would do", ratio(fetched), ratio(needed))
        }
        _ => fault,
    }
}

/// Says whether the excess costs time, and what to change if it does.
pub fn advice(conflict: CopyConflict) -> &'static str {
    const HARMLESS: &str = "No sector is fetched twice, so it is nearly harmless unless other accesses keep L1 busy. If they do, copy each \
         128-byte line of the source into one aligned line of shared memory.";
    match conflict.fault {
        _ if conflict.is_harmless() => HARMLESS,
        CopyFault::PaddedRows(_) | CopyFault::Shared if conflict.is_for_wmma => {
            "Sectors are fetched twice, which costs time. wmma reads this array and needs plain rows, so try \
             `cp.async.ca`, which goes through L1, or ordinary loads and stores."
        }
        CopyFault::Both if conflict.is_for_wmma => {
            "Sectors are fetched twice, which costs time. Align the global pointer and pitch to 128 bytes. wmma reads \
             this array and needs plain rows, so also try `cp.async.ca`, which goes through L1."
        }
        CopyFault::SourceOrder => {
            "Sectors are fetched twice, which costs time. Let neighbouring lanes copy neighbouring bytes of the source, \
             and change the indexes that read the array to match."
        }
        CopyFault::Shared => {
            "Sectors are fetched twice, which costs time. Copy each 128-byte line of the source into one aligned \
             128-byte line of shared memory; within that, an XOR swizzle costs nothing."
        }
        CopyFault::RepeatedSource => "Copy each byte once, and let the lanes that need it read it from shared memory.",
        CopyFault::PaddedRows(_) => {
            "Sectors are fetched twice, which costs time. Start each shared row at a multiple of 128 bytes: drop the \
             padding, and swizzle the 16-byte chunks instead."
        }
        CopyFault::Source => {
            "Sectors are fetched twice, which costs time. No shared layout mends that: align the global pointer, the \
             tile's offset and the pitch to 128 bytes, or at least to 32."
        }
        CopyFault::Both => {
            "Sectors are fetched twice, which costs time. Align the global pointer and pitch to 128 bytes, and swizzle \
             the shared rows instead of padding them."
        }
        CopyFault::ShortRows(_) => {
            "Half of each sector is fetched in vain. Let neighbouring lanes copy at least 32 consecutive bytes."
        }
        CopyFault::SourceBanks => "Let neighbouring lanes copy consecutive, aligned bytes of the source.",
    }
}
