//! This is the manual page and the message of the finding `out-of-bounds`, which says that replay finds an access
//! outside the block's shared memory. `analysis::explain::findings::out_of_bounds` decides when it applies.

use crate::analysis::explain::findings::out_of_bounds::{OutOfBounds, Shortage};
use crate::render::words::{count, counted, places};

pub const MANUAL: &str = "
An access leaves the block's shared memory.

The kernel then crashes, or reads and writes what is not its own. The usual cause is a padded layout in
`extern __shared__` memory whose launch still asks for the old size.

It is found by replaying compiled code, for the accesses whose addresses are known exactly, and against the
static size plus the dynamic one that `--shared` gives or `--like` takes. An access that only strays
into the neighbouring array is not found; `compute-sanitizer` does not find that either.

`smemlens check` fails on it, unless it is given `--ignore out-of-bounds`.
";

pub fn message(finding: &OutOfBounds) -> String {
    let places = places(&finding.places);
    let lead = if finding.is_sure { "Out of bounds" } else { "If the unknowns let that code run, out of bounds" };
    let Some(Shortage { bytes, needed_bytes, inherited_bytes }) = finding.shortage else {
        return format!("{lead} at {places}: an address lies before the start of shared memory.");
    };
    let more = needed_bytes - bytes;
    let remedy = inherited_bytes.map_or(String::new(), |dynamic| {
        format!(
            " The profiled launch asked for {} dynamic bytes; if this one asks for more, say so with `--shared`.",
            count(dynamic)
        )
    });
    format!(
        "{lead} at {places}: the block has {} of shared memory and needs at least {}, {} more.{remedy}",
        counted(bytes, "byte"),
        count(needed_bytes),
        count(more)
    )
}
