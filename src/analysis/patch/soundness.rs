//! Whether a patched kernel still does what the unpatched one does, in one launch.

use crate::gpu::occupancy::{blocks_per_sm, room_below_next_limit};
use crate::profile::{Argument, Launch};
use crate::replay::interpreter::{Dataflow, DataflowDifference, DataflowScenario, MadeUpData, Replayer};
use crate::replay::kernel::Kernel;

/// Tried in turn for the arguments that are unknown, until the unpatched kernel is sound with one.
const PLACEHOLDERS: [u32; 3] = [256, 64, 16];

/// How a patch breaks a launch.
#[derive(Clone, Copy, Debug)]
pub enum Breakage {
    CannotLaunch,
    LeavesBounds,
    Misaligned,
    Dataflow(DataflowDifference),
}

/// What the unpatched kernel does with its shared memory.
pub struct Behaviour {
    pub arguments: Vec<Argument>,
    /// The value of the other arguments.
    pub placeholder: u32,
    dataflow: Option<Dataflow>,
    shared_bytes: Option<u64>,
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
            placeholder: 0,
            dataflow: None,
            shared_bytes: unpatched.shared_bytes(),
            overruns,
            is_misaligned,
            is_sound: false,
        };
        for placeholder in PLACEHOLDERS {
            behaviour.placeholder = placeholder;
            behaviour.dataflow = behaviour.dataflow_of(unpatched, DataflowScenario::default());
            if behaviour.dataflow.as_ref().is_none_or(|dataflow| keeps_to_its_memory(unpatched, dataflow)) {
                behaviour.is_sound = !overruns && !is_misaligned;
                break;
            }
        }
        behaviour
    }

    pub fn has_race(&self) -> bool {
        self.dataflow.as_ref().is_some_and(|dataflow| dataflow.has_race)
    }

    fn dataflow_of(&self, launch: &Launch, scenario: DataflowScenario) -> Option<Dataflow> {
        let kernel = Kernel::of(launch, &self.arguments).ok()?;
        Some(Replayer::new(&kernel, None).dataflow(&kernel.placeholders(self.placeholder), scenario))
    }

    pub fn check(&self, patched: &Launch) -> Result<(), Breakage> {
        let passes_limit = self
            .shared_bytes
            .zip(patched.shared_bytes())
            .is_some_and(|(before, after)| after > before + room_below_next_limit(before));
        if passes_limit || blocks_per_sm(patched, 0) == Some(0) {
            return Err(Breakage::CannotLaunch);
        } else if overruns(patched) && !self.overruns {
            return Err(Breakage::LeavesBounds);
        } else if is_misaligned(patched) && !self.is_misaligned {
            return Err(Breakage::Misaligned);
        }
        self.dataflow
            .as_ref()
            .map_or(Ok(()), |before| self.check_dataflow(before, patched, DataflowScenario::default()))
    }

    fn check_dataflow(&self, before: &Dataflow, patched: &Launch, scenario: DataflowScenario) -> Result<(), Breakage> {
        let difference = self.dataflow_of(patched, scenario).and_then(|after| after.difference_from(before));
        difference.map_or(Ok(()), |difference| Err(Breakage::Dataflow(difference)))
    }

    /// Compares both kernels in the second and the last block, where `check` has only followed the first.
    pub fn check_other_blocks(&self, unpatched: &Launch, patched: &Launch) -> Result<(), Breakage> {
        let Some(grid) = unpatched.grid.filter(|grid| grid.count() > 1) else { return Ok(()) };
        let scenarios =
            [1, grid.count() - 1].map(|number| DataflowScenario { block: grid.coordinates(number), data: None });
        self.check_scenarios(unpatched, patched, &scenarios)
    }

    /// Where data decides addresses, compares both kernels on each kind of made-up data.
    pub fn check_with_data(&self, unpatched: &Launch, patched: &Launch) -> Result<(), Breakage> {
        if !self.dataflow.as_ref().is_some_and(|dataflow| dataflow.has_gaps) {
            return Ok(());
        }
        let scenarios =
            MadeUpData::ALL.map(|data| DataflowScenario { data: Some(data), ..DataflowScenario::default() });
        self.check_scenarios(unpatched, patched, &scenarios)
    }

    /// A scenario counts only if the unpatched kernel works in it.
    fn check_scenarios(
        &self,
        unpatched: &Launch,
        patched: &Launch,
        scenarios: &[DataflowScenario],
    ) -> Result<(), Breakage> {
        scenarios.iter().try_for_each(|&scenario| match self.dataflow_of(unpatched, scenario) {
            Some(before) if keeps_to_its_memory(unpatched, &before) && (self.has_race() || !before.has_race) => {
                self.check_dataflow(&before, patched, scenario)
            }
            _ => Ok(()),
        })
    }
}

fn keeps_to_its_memory(launch: &Launch, dataflow: &Dataflow) -> bool {
    let end = Kernel::of(launch, &[]).ok().and_then(|kernel| kernel.shared_end());
    !dataflow.reads_unwritten() && end.is_none_or(|end| dataflow.end <= end)
}

pub fn overruns(launch: &Launch) -> bool {
    launch.prediction.as_ref().is_some_and(|prediction| !prediction.overruns.is_empty())
}

fn is_misaligned(launch: &Launch) -> bool {
    launch.prediction.as_ref().is_some_and(|prediction| !prediction.misalignments.is_empty())
}
