//! This is the manual page and the message of the finding `strided-access`, which says that a fixed distance between
//! lanes brings them to the same banks. `analysis::explain::findings::strided_access` decides when it applies.

use crate::analysis::explain::findings::strided_access::StridedAccess;
use crate::render::cause;
use crate::render::words::places;

pub const MANUAL: &str = "
Lanes are a fixed distance apart that brings them back to the same banks.

A stride of s words reaches 32 / gcd(s, 32) banks. So the column of a `float[32][32]` lies in one
bank, an array of 32-byte structs in four, and a tree whose stride doubles gets worse at each level.
A warp that spans two rows conflicts where the pitch makes the second overlap the first's banks.

Pad the rows, swizzle the columns by the row's number, or turn an array of structs into a struct
of arrays. In a reduction, letting neighbouring threads take neighbouring words needs neither.
The pattern comes from a replay of the code, and is given only where that reproduces the measured counts.
";

pub fn message(finding: &StridedAccess) -> String {
    format!("At {}. {}", places(&finding.places), cause::sentence(&finding.cause))
}
