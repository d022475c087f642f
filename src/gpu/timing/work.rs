//! What a launch asks of the SMs: the instructions that ran, how often, and their wavefronts.

use super::change::{AccessChange, LaunchChange};
use crate::gpu::occupancy::blocks_per_sm;
use crate::profile::{AccessId, AccessKind, FunctionId, InstructionId, Launch, Offset, PerAccess, SharedOp};
use crate::sass::{Action, ExecutionUnit, Instruction, Listing, Register, Schedule};

#[derive(Clone, Debug)]
pub struct LaunchWork {
    /// In the order of the code.
    pub ops: Vec<ExecutedInstruction>,
    pub blocks: u64,
    pub warps_per_block: u64,
    pub blocks_per_sm: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct ExecutedInstruction {
    pub id: InstructionId,
    pub schedule: Schedule,
    /// By how many warps.
    pub executed: f64,
    /// The share of their lanes that took part.
    pub lanes: f64,
    /// For a backward branch, the position of the first op of its loop.
    pub loop_start: Option<usize>,
    /// The rest is for shared accesses, and for each request.
    pub wavefronts: f64,
    pub excess: f64,
    /// The sectors that a copy fetches, as a multiple of those that it needs.
    pub fetches: f64,
    /// How many requests it is split into.
    pub pieces: u32,
    pub address: AddressWork,
    /// Instructions that an edit puts before it.
    pub added: f64,
}

/// When an access's address is worked out, which decides what an index map adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressWork {
    /// Before its loop.
    Hoisted,
    Anew,
    /// It is an earlier access's, plus a constant.
    Offset,
}

impl ExecutedInstruction {
    pub fn shared(&self) -> Option<SharedOp> {
        if let ExecutionUnit::Shared(op) = self.schedule.unit { Some(op) } else { None }
    }

    pub fn is_bypass_copy(&self) -> bool {
        self.shared().is_some_and(|op| op.kind == AccessKind::BypassCopy)
    }

    /// How long each request of a shared access holds L1. One with no lane active takes a cycle too, and a wide
    /// one takes its phases even where lanes are idle or agree. Loads may pair those.
    pub fn shared_cycles(&self) -> f64 {
        let Some(shared) = self.shared() else { return 0.0 };
        let phases = match shared.kind {
            AccessKind::Load => shared.bytes / 8,
            AccessKind::Store => shared.bytes / 4,
            _ => 1,
        };
        let ideal = self.wavefronts - self.excess;
        self.excess + ideal.max(f64::from(phases) * ideal.min(1.0)).max(self.pieces.into())
    }

    /// What its lanes ask of global memory in all.
    pub fn loaded_bytes(&self) -> f64 {
        match self.schedule.unit {
            ExecutionUnit::GlobalLoad(bytes) => self.bytes(bytes),
            ExecutionUnit::Shared(op) if op.kind.is_copy() => self.bytes(op.bytes),
            _ => 0.0,
        }
    }

    pub fn stored_bytes(&self) -> f64 {
        if let ExecutionUnit::GlobalStore(bytes) = self.schedule.unit { self.bytes(bytes) } else { 0.0 }
    }

    fn bytes(&self, of_lane: u32) -> f64 {
        self.executed * f64::from(of_lane) * 32.0
    }
}

impl LaunchWork {
    /// None without the binary code and its counts, and for a kernel that leaves work to TMA or wgmma.
    /// `hidden` is excess that the counts do not show.
    pub fn of(launch: &Launch, hidden: &PerAccess<u64>) -> Option<Self> {
        let mut ops = Vec::new();
        for (function, execution) in FunctionId::enumerate(&launch.executions) {
            let listing = Listing::new(&execution.function.code, launch.arch);
            let mut instructions = Vec::new();
            let first = ops.len();
            for (index, &executed) in execution.executed.iter().enumerate().filter(|&(_, &warps)| warps > 0) {
                let offset = Offset::of_index(index);
                let (instruction, schedule) = listing.scheduled(offset)?;
                let loop_start = (instruction.as_ref().filter(|instruction| instruction.action() == Action::Branch))
                    .and_then(Instruction::target)
                    .filter(|&target| target < offset)
                    .map(|target| {
                        first + ops[first..].partition_point(|op: &ExecutedInstruction| op.id.offset < target)
                    });
                let threads = execution.active_threads(offset).map(|threads| threads as f64);
                ops.push(ExecutedInstruction {
                    id: InstructionId { function, offset },
                    schedule,
                    executed: executed as f64,
                    lanes: threads.map_or(1.0, |threads| (threads / (32.0 * executed as f64)).min(1.0)),
                    loop_start,
                    wavefronts: 0.0,
                    excess: 0.0,
                    fetches: 1.0,
                    pieces: 1,
                    address: AddressWork::Anew,
                    added: 0.0,
                });
                instructions.push(instruction);
            }
            note_addresses(&mut ops, first, &instructions);
            for counts in &execution.shared {
                let Ok(position) = ops[first..].binary_search_by_key(&counts.offset, |op| op.id.offset) else {
                    continue;
                };
                let op = &mut ops[first + position];
                let id = AccessId(op.id);
                let hidden = hidden.get(&id).map_or(0.0, |&excess| excess as f64);
                // A generic access that has wavefronts is a shared one.
                if let Some(shared) = instructions[position].as_ref().and_then(Instruction::shared_op)
                    && op.schedule.unit != ExecutionUnit::Engine
                {
                    op.schedule.unit = ExecutionUnit::Shared(shared);
                }
                let least = op.shared().map_or(1.0, |shared| f64::from((shared.bytes * shared.lanes).div_ceil(128)));
                let shown = match counts.cost.wavefronts {
                    Some(wavefronts) if wavefronts > 0 => wavefronts as f64,
                    _ => least * op.executed + counts.cost.excess as f64,
                };
                op.wavefronts = (shown + hidden) / op.executed;
                op.excess = (counts.cost.excess as f64 + hidden) / op.executed;
                op.fetches = launch
                    .prediction
                    .as_ref()
                    .and_then(|prediction| prediction.fetches.get(&id).copied())
                    .unwrap_or(1.0);
            }
        }
        if ops.is_empty() || ops.iter().any(|op| op.schedule.unit == ExecutionUnit::Engine) {
            return None;
        }
        Some(Self {
            ops,
            blocks: launch.grid?.count(),
            warps_per_block: launch.block?.warps(),
            blocks_per_sm: blocks_per_sm(launch, 0).filter(|&blocks| blocks > 0)?,
        })
    }

    /// With this excess, from the ideal, in each request of the compiled `launch` whose addresses are unknown.
    pub fn assuming(&self, launch: &Launch, excess: impl Fn(f64) -> f64) -> Self {
        let mut work = self.clone();
        for op in work.ops.iter_mut().filter(|op| launch.unknown_addresses(AccessId(op.id)).is_some()) {
            let ideal = op.wavefronts - op.excess;
            op.excess = excess(ideal);
            op.wavefronts = ideal + op.excess;
        }
        work
    }

    /// Requests to local arrays, whose cost depends on how the lanes' indexes differ.
    pub fn indexed_local_requests(&self) -> f64 {
        self.sum(|op| {
            if matches!(op.schedule.unit, ExecutionUnit::Local(local) if local.is_indexed) { op.executed } else { 0.0 }
        })
    }

    pub fn sum(&self, figure: impl Fn(&ExecutedInstruction) -> f64) -> f64 {
        self.ops.iter().map(figure).sum()
    }

    /// `map_instructions` is what an index map adds to an address that is worked out anew.
    pub fn changed(&self, change: &LaunchChange, blocks_per_sm: u64, map_instructions: f64) -> Self {
        let mut work = Self { blocks_per_sm, ..self.clone() };
        for op in &mut work.ops {
            let Some(&AccessChange { removed, pieces, fetches, is_mapped }) = change.accesses.get(&AccessId(op.id))
            else {
                continue;
            };
            op.wavefronts = (op.wavefronts - removed / op.executed).max(0.0);
            op.excess = (op.excess - removed / op.executed).max(0.0);
            op.pieces = pieces;
            op.fetches = fetches.unwrap_or(op.fetches);
            if is_mapped {
                op.added = match op.address {
                    AddressWork::Hoisted => 0.0,
                    AddressWork::Anew => map_instructions,
                    AddressWork::Offset => map_instructions / 2.0,
                };
            }
        }

        work
    }
}

/// `instructions` are those of the ops from `first` on.
fn note_addresses(ops: &mut [ExecutedInstruction], first: usize, instructions: &[Option<Instruction>]) {
    /// How often the register was last written, and whether an access has used that value.
    #[derive(Clone, Copy)]
    struct RegisterHistory {
        times: f64,
        is_used: bool,
    }
    let mut registers = [RegisterHistory { times: 0.0, is_used: false }; 256];
    for (op, instruction) in ops[first..].iter_mut().zip(instructions) {
        let Some(instruction) = instruction else { continue };
        if let Some(address) = instruction.address()
            && op.shared().is_some()
        {
            op.address = match address.base {
                Register::General(index) => {
                    let written = &mut registers[usize::from(index)];
                    let was_used = std::mem::replace(&mut written.is_used, true);
                    if written.times * 2.0 <= op.executed && address.uniform.is_none() {
                        AddressWork::Hoisted
                    } else if was_used {
                        AddressWork::Offset
                    } else {
                        AddressWork::Anew
                    }
                }
                Register::Zero | Register::Uniform(_) => AddressWork::Hoisted,
            };
        }
        for register in instruction.overwritten() {
            if let Register::General(index) = register {
                registers[usize::from(index)] = RegisterHistory { times: op.executed, is_used: false };
            }
        }
    }
}
