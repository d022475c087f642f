//! This is the manual page and the message of the finding `wide-access`, which says that ncu's N-way figure is above 1
//! only because the access is wide. `analysis::explain::findings::wide_access` decides when it applies.

use crate::analysis::explain::findings::wide_access::WideAccess;
use crate::render::words::{places, ratio};

pub const MANUAL: &str = r#"
ncu's "N-way" figure is above 1, but the access is at its minimum.

A wavefront moves at most 128 bytes. So a warp's 64-bit access needs 2, and a 128-bit access or
`ldmatrix.x4` needs 4, with no conflict at all. The Source page's "N-Way" column is wavefronts for each
request, added up over the line: a perfect `float4` load reads 4, and four on one line read 16.

Compare wavefronts with the ideal instead, which is what the multiples in smemlens do.
"#;

pub fn message(finding: &WideAccess) -> String {
    format!(
        "ncu's N-way column reads {} or more at {}, which is the minimum for {}-bit accesses and no conflict.",
        ratio(finding.widest.ways),
        places(&finding.places),
        finding.widest.bytes * 8
    )
}
