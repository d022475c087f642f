//! This is the manual page and the message of the finding `misaligned`, which says that replay finds an address that is
//! not a multiple of its access's width. `analysis::explain::findings::misaligned` decides when it applies.

use crate::analysis::explain::findings::misaligned::Misaligned;
use crate::profile::Misalignment;
use crate::render::words::{counted, places};

pub const MANUAL: &str = "
An address in shared memory is not a multiple of the width of its access.

The GPU stops the kernel with `cudaErrorMisalignedAddress`. The usual cause is a row that was padded by one
element and is still read or written as `float4`, by `ldmatrix` or by `cp.async`. Pad such a row by a multiple
of 16 bytes, or swizzle whole vectors.

It is found by replaying compiled code, for the accesses whose addresses are known exactly.

`smemlens check` fails on it, unless it is given `--ignore misaligned`.
";

pub fn message(finding: &Misaligned) -> String {
    let Misalignment { access_bytes, bytes_off, is_sure } = finding.example;
    let lead = if is_sure { "Misaligned address" } else { "If the unknowns let that code run, a misaligned address" };
    format!(
        "{lead} at {}: an access of {access_bytes} bytes starts {} past a multiple of {access_bytes}, which stops the kernel.",
        places(&finding.places),
        counted(bytes_off.into(), "byte")
    )
}
