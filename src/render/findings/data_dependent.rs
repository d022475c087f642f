//! This is the manual page and the message of the finding `data-dependent`, which says that loaded data picks the
//! banks. `analysis::explain::findings::data_dependent` decides when it applies.

use crate::analysis::explain::findings::data_dependent::DataDependent;
use crate::render::words::places;

pub const MANUAL: &str = "
The banks that lanes meet in come from loaded data.

Histograms, table look-ups and sorts index shared memory by their input. 32 random words take
about 3.5 wavefronts, and no padding or swizzle changes that: it only renames the banks.

What helps is to let the lane choose the bank. Keep one copy of the table for each lane and
index it as `table[index][lane]`; with too little room, 4 or 8 copies remove part of the excess.
If each thread has its own slots, make the thread the last index.
";

pub fn message(finding: &DataDependent) -> String {
    let places = places(&finding.places);
    if finding.is_beyond_random {
        format!(
            "Data picks the addresses at {places}, and they meet far more often than random ones would. {}",
            remedy(finding)
        )
    } else {
        format!("No padding or swizzle helps at {places}. {}", remedy(finding))
    }
}

pub fn remedy(finding: &DataDependent) -> String {
    let padding =
        if finding.is_beyond_random { "If the index is multiplied by an even pitch, pad that first. " } else { "" };
    format!("{padding}Let the lane choose the bank: keep a copy for each lane, as in `table[index][lane]`.")
}
