use super::{Code, Facts};
use crate::diagnose::answer::Verdict;
use crate::profile::Workload;
use crate::replay::Obstacle;

manual! {
    /// The counts are measured, but replay could not confirm the addresses behind them.
    ///
    /// A cause or a fix is given only for instructions whose replayed wavefronts equal the measured ones
    /// within 1%. Replay needs the code, the block's shape and the execution counts.
    ///
    /// If an address depends on a kernel argument, give it: `--arg 3=32` sets the fourth, and `--arg +24=32`
    /// the word 24 bytes into the arguments, for a member of a struct. If the code has an opcode or an
    /// architecture that smemlens cannot decode, give ncu's own disassembly beside the report:
    /// `ncu --import REPORT --page source --csv > source.csv`.
}

const ADD_PAGE: &str = "Give the source page beside the report: `ncu --import REPORT --page source --csv`.";

pub fn check(facts: &Facts<'_>) -> Vec<String> {
    let places = facts.places(Code::Unverified);
    let message = match (facts.replay.obstacle, &facts.replay.needed[..]) {
        _ if facts.answer.verdict != Verdict::AddressConflicts => None,
        (Some(Obstacle::NoShape), _) if facts.launch.workload != Workload::Kernel => {
            Some("A range has no block shape, so its code is not replayed. For causes and fixes, profile its kernels one by one.".into())
        }
        (Some(Obstacle::NoShape), _) => Some("For causes and fixes, replay needs the block's shape. Give the raw page too: `ncu --import REPORT --page raw --csv`.".into()),
        (Some(Obstacle::NoCode), _) => Some("The input holds no code, so there is no cause and no fix. Profile again, and leave `--import-sass` on.".into()),
        (Some(Obstacle::NoExecutionCounts), _) => Some("For causes and fixes, replay needs `inst_executed`, which `--section SourceCounters` collects.".into()),
        (Some(Obstacle::UnknownArchitecture), _) => Some(format!("This architecture's code cannot be decoded. {ADD_PAGE}")),
        (Some(Obstacle::UnknownOpcode(offset)), _) => places.map(|places| format!("The instruction at +{:#x} cannot be read, which leaves {places} unverified. {ADD_PAGE}", offset.0)),
        (None, []) if facts.replay.had_arguments => places.map(|places| format!("With the `--arg` values given, replay does not reproduce the counts at {places}. Check them; positions count from 0.")),
        (None, []) => places.map(|places| format!("No cause or fix is given for {places}, where replay does not reproduce the counts.")),
        (None, needed) => {
            let flags: Vec<_> = needed.iter().take(6).map(|name| format!("--arg {name}=VALUE")).collect();
            places.map(|places| format!("For the cause at {places}, give `{}`.", flags.join(" ")))
        }
    };
    message.into_iter().collect()
}
