//! This is the manual page and the message of the finding `unverified`, which says that replay could not confirm the
//! addresses behind measured counts. `analysis::explain::findings::unverified` decides when it applies.

use crate::analysis::explain::findings::unverified::Unverified;
use crate::render::{arguments, words};
use crate::replay::kernel::MissingForReplay;

pub const MANUAL: &str = "
The counts are measured, but replay could not confirm the addresses behind them.

A cause or a fix is given only for instructions whose replayed wavefronts equal the measured ones
within 1%. Replay needs the code, the block's shape and the execution counts.

If an address depends on a kernel argument, give it: `--arg 3=32` sets the fourth, and `--arg +24=32`
the word 24 bytes into the arguments, for a member of a struct, and `--arg c+0=32` a word of
`__constant__` memory. A value is inferred only if no other fits the counts as well. If the code has an opcode or an
architecture that smemlens cannot decode, give ncu's own disassembly beside the report:
`ncu --import REPORT --page source --csv > source.csv`.
";

/// The advice for code that smemlens cannot decode. The Source page has ncu's own disassembly.
const ADD_PAGE: &str = "Give the source page beside the report: `ncu --import REPORT --page source --csv`.";

/// The advice for addresses that replay cannot confirm.
pub const TYPE_THE_INDEX: &str = "Give the index to `smemlens predict`, which finds a layout for it.";

pub fn message(finding: &Unverified) -> String {
    match finding {
        Unverified::Lacks(MissingForReplay::SingleKernel) => {
            "A range has no block shape, so its code is not replayed. For causes \
             and fixes, profile its kernels one by one."
                .into()
        }
        Unverified::Lacks(MissingForReplay::Shape) => {
            "For causes and fixes, replay needs the block's shape. Give the raw page \
             too: `ncu --import REPORT --page raw --csv`."
                .into()
        }
        Unverified::Lacks(MissingForReplay::Code) => {
            "The input holds no code, so there is no cause and no fix. Profile again, and leave `--import-sass` on."
                .into()
        }
        Unverified::Lacks(MissingForReplay::Decoder) => {
            format!("This architecture's code cannot be decoded. {ADD_PAGE}")
        }
        Unverified::NoExecutionCounts => {
            "For causes and fixes, replay needs `inst_executed`, which `--section SourceCounters` collects.".into()
        }
        Unverified::UnknownOpcode { offset, places } => format!(
            "The instruction at +{:#x} cannot be read, which leaves {} unverified. {ADD_PAGE}",
            offset.0,
            words::places(places)
        ),
        Unverified::NeedsArguments { needed, constants, places } => {
            let mut sentences: Vec<_> =
                needed.iter().filter_map(|needed| arguments::candidates(needed, constants)).collect();
            sentences.push(format!(
                "For the cause at {}, give {}.",
                words::places(places),
                arguments::flags(needed, constants)
            ));
            sentences.join(" ")
        }
        Unverified::NotReproduced { with_given_arguments: true, places } => format!(
            "With the `--arg` values given, replay does not reproduce the counts at {}. Check them; positions count \
             from 0.",
            words::places(places)
        ),
        Unverified::NotReproduced { with_given_arguments: false, places } => {
            format!("smemlens could not work out the addresses at {}. {TYPE_THE_INDEX}", words::places(places))
        }
    }
}
