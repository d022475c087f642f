//! Whether a patched kernel still does what the unpatched one does, in one launch.

use crate::kernel::Kernel;
use crate::model::occupancy::blocks_per_sm;
use crate::profile::{Argument, Launch};
use crate::replay::{Difference, Exchanges, Replayer};

/// Tried in turn for the arguments that are unknown, until the unpatched kernel is sound with one.
const STAND_INS: [u32; 3] = [256, 64, 16];

/// How a patch breaks a launch.
#[derive(Clone, Copy, Debug)]
pub enum Breakage {
    CannotLaunch,
    LeavesBounds,
    Misaligned,
    Dataflow(Difference),
}

/// What the unpatched kernel does with its shared memory.
pub struct Behaviour {
    pub arguments: Vec<Argument>,
    /// The value of the other arguments.
    pub stand_in: u32,
    exchanges: Option<Exchanges>,
    overruns: bool,
    is_misaligned: bool,
    /// Whether it keeps to its memory, and reads only what it has written.
    pub is_sound: bool,
}

impl Behaviour {
    pub fn of(unpatched: &Launch, arguments: &[Argument]) -> Self {
        let (overruns, is_misaligned) = (overruns(unpatched), is_misaligned(unpatched));
        let mut behaviour = Self {
            arguments: arguments.to_vec(),
            stand_in: 0,
            exchanges: None,
            overruns,
            is_misaligned,
            is_sound: false,
        };
        let end = Kernel::of(unpatched, &[]).ok().and_then(|kernel| kernel.shared_end());
        for stand_in in STAND_INS {
            behaviour.stand_in = stand_in;
            behaviour.exchanges = behaviour.exchanges_of(unpatched);
            let is_sound =
                |exchanges: &Exchanges| !exchanges.reads_unwritten() && end.is_none_or(|end| exchanges.end <= end);
            if behaviour.exchanges.as_ref().is_none_or(is_sound) {
                behaviour.is_sound = !overruns && !is_misaligned;
                break;
            }
        }
        behaviour
    }

    pub fn has_race(&self) -> bool {
        self.exchanges.as_ref().is_some_and(|exchanges| exchanges.has_race)
    }

    fn exchanges_of(&self, launch: &Launch) -> Option<Exchanges> {
        let kernel = Kernel::of(launch, &self.arguments).ok()?;
        Some(Replayer::new(&kernel, None).exchanges(&kernel.stand_ins(self.stand_in)))
    }

    pub fn check(&self, patched: &Launch) -> Result<(), Breakage> {
        if blocks_per_sm(patched, 0) == Some(0) {
            return Err(Breakage::CannotLaunch);
        } else if overruns(patched) && !self.overruns {
            return Err(Breakage::LeavesBounds);
        } else if is_misaligned(patched) && !self.is_misaligned {
            return Err(Breakage::Misaligned);
        }
        let exchanges = self.exchanges_of(patched).zip(self.exchanges.as_ref());
        exchanges
            .and_then(|(after, before)| after.difference_from(before))
            .map_or(Ok(()), |each| Err(Breakage::Dataflow(each)))
    }
}

pub fn overruns(launch: &Launch) -> bool {
    launch.prediction.as_ref().is_some_and(|prediction| !prediction.overruns.is_empty())
}

fn is_misaligned(launch: &Launch) -> bool {
    launch.prediction.as_ref().is_some_and(|prediction| !prediction.misalignments.is_empty())
}
