//! This is the manual page and the message of the finding `not-predicted`, which says that compiled code alone leaves
//! part of the answer open. `analysis::explain::findings::not_predicted` decides when it applies.

use crate::analysis::explain::findings::not_predicted::NotPredicted;
use crate::profile::{PredictionLimit, UnknownAddresses};
use crate::render::arguments::{self, block_flag};
use crate::render::words::{self, about_percent, counted};

pub const MANUAL: &str = "
Compiled code leaves something open that a launch would settle.

A binary holds no block, grid, dynamic shared size, argument or data. Give the first four with `--block`,
`--grid`, `--shared` and `--arg`, or take them from a profiled launch with `--like REPORT`.
The first three can name a kernel, as in `--block transpose=32,8`.

Where an unknown decides only how often an access runs, its wavefronts for each request are given, and
the totals are left out. Where it decides the addresses, nothing is said of that access, and
`smemlens check` exits with 3. `--ignore data-dependent` lets pass those that loaded data decides,
and `--ignore not-predicted` all.
";

pub fn message(finding: &NotPredicted) -> String {
    match finding {
        NotPredicted::Block { kernel, most_threads } => {
            let bound =
                most_threads.map_or(String::new(), |threads| format!(" (its launch bounds allow {threads} threads)"));
            format!("Its block is unknown{bound}. Give {}, or a report that has this kernel.", block_flag(kernel, "X,Y,Z"))
        }
        NotPredicted::AssumedGrid(grid) => format!(
            "Its first block does not show all that it does, so the counts are for a grid of {grid}. Give `--grid` for \
             your own."
        ),
        NotPredicted::Addresses { places, unknown_addresses } => {
            let why = match unknown_addresses {
                UnknownAddresses::NeedsArgument => "the addresses depend on kernel arguments",
                UnknownAddresses::NotFollowed => "replay cannot follow the code that far, or it loads a pitch or an offset",
                UnknownAddresses::Data => "the addresses depend on loaded data, so only a profile can tell",
            };
            format!("No prediction for {}: {why}.", words::places(places))
        }
        NotPredicted::Totals { places, has_model } => format!(
            "No totals: an argument or data decides how often the code at {} runs{}.",
            words::places(places),
            if *has_model { ", and the profiled launch does not tell" } else { "" }
        ),
        NotPredicted::Arguments { needed, constants } => {
            format!("For what is missing, give {}.", arguments::flags(needed, constants))
        }
        NotPredicted::OtherParameters => {
            "Its parameters have changed, so the profiled launch no longer tells their values; `--arg` gives them.".into()
        }
        NotPredicted::CutShort => {
            "No totals, and conflicts may be missed: a loop is too long to replay and too irregular to skip. Smaller \
             sizes in `--arg` may do."
                .into()
        }
        NotPredicted::Shortfall(PredictionLimit::Trap) => {
            "With this block and these arguments the code traps, so what follows is not predicted.".into()
        }
        NotPredicted::Shortfall(PredictionLimit::NoAccess) => {
            "With this block, grid and arguments the code comes to none of its shared accesses.".into()
        }
        NotPredicted::Shortfall(PredictionLimit::MissingCallee) => {
            "It calls a function of another file, whose accesses are not seen. Give the linked program.".into()
        }
        NotPredicted::Shortfall(PredictionLimit::LaterIterations) => "A loop with an unknown bound takes another path in later iterations, which are not predicted.".into(),
        NotPredicted::Shortfall(PredictionLimit::TooLarge) => "It cannot be launched so: the block has more threads than its launch bounds allow, or more shared memory than the GPU.".into(),
        NotPredicted::SampledBlocks(spread) => {
            format!("Its blocks differ, so the totals are an estimate from a sample of them, within {}.", about_percent(spread.max(0.01)))
        }
        NotPredicted::DynamicSize(bytes) => {
            let least = if *bytes == 0 {
                String::new()
            } else {
                format!(" It needs at least {}.", counted((*bytes).into(), "byte"))
            };
            format!(
                "For its occupancy and a check of its bounds, give its dynamic shared memory with `--shared BYTES`.{least}"
            )
        }
        NotPredicted::Unlinked => "This code is not linked yet, so its arrays have no places and its callees may be \
                                   missing. For fixes and a check of its bounds, give the linked program."
            .into(),
    }
}
