//! Reads what the compiler tells the warp scheduler about an instruction, and names the unit that runs it.
//!
//! The GPU does not track dependencies itself. The top bits of each instruction say how many cycles to stall after it,
//! and which scoreboards it holds and waits for. A scoreboard is a counter of a warp's operations that are still in
//! flight. For example, an `LDS` holds scoreboard 0 until its data arrives, and the first instruction to use the data
//! waits for scoreboard 0.
//!
//! The timing model in `gpu::timing` gets these through `Listing::scheduled`.

use super::encoding::Action;
use super::instruction::{Instruction, Register};
use super::modifier::Modifier;
use crate::profile::{AccessKind, SharedOp};

/// The number of scoreboards that a warp has.
pub const SCOREBOARDS: usize = 6;
/// The register that points to a thread's stack frame in local memory.
const STACK_POINTER: Register = Register::General(1);

/// One of a warp's scoreboards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scoreboard(u8);

impl Scoreboard {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A set of a warp's scoreboards, with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scoreboards(u8);

impl Scoreboards {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Scoreboard> {
        (0..SCOREBOARDS as u8).filter(move |board| self.0 >> board & 1 == 1).map(Scoreboard)
    }
}

/// The arithmetic units of each quarter of an SM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount)]
pub enum Pipe {
    /// Arithmetic on floats of 16 and 32 bits.
    Float,
    /// Integer multiplication, and a few other opcodes that `execution_unit` lists.
    Multiply,
    /// All other integer arithmetic and logic, and any opcode with a result that no other unit takes.
    Integer,
    /// Arithmetic on floats of 64 bits.
    Double,
    /// Special functions, conversions and bit counts.
    Transcendental,
    /// The tensor core, for `mma.sync`.
    Tensor,
}

/// The part of the SM that an instruction occupies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecutionUnit {
    Pipe(Pipe),
    /// `IMAD.WIDE` and `IMAD.HI`, which pass through their pipe twice.
    WideMultiply,
    /// The instruction takes an issue slot, and no pipe that could limit the kernel.
    Issue,
    Branch,
    Shared(SharedOp),
    Shuffle,
    /// A load from global memory, with the bytes of each lane. Global atomics and texture fetches count as loads.
    GlobalLoad(u32),
    /// A store to global memory, with the bytes of each lane.
    GlobalStore(u32),
    Local(LocalAccess),
    /// A barrier of the whole block.
    Barrier,
    /// Closes a group of `cp.async` copies.
    Commit,
    /// Waits until at most this many groups of `cp.async` copies are in flight.
    AwaitGroups(u8),
    /// TMA, `wgmma` and the like, which work asynchronously to the warp.
    Engine,
}

/// An access to a thread's local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalAccess {
    /// The bytes of each lane.
    pub bytes: u32,
    pub is_store: bool,
    /// Whether the address is computed at run time. It is false for a spill, whose place is the same in every lane.
    pub is_indexed: bool,
}

/// How one instruction is issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub unit: ExecutionUnit,
    /// Cycles until the warp may issue again.
    pub stall: u8,
    /// The scoreboard that the instruction holds until its result is written.
    pub until_written: Option<Scoreboard>,
    /// The scoreboard that the instruction holds until it has read its sources.
    pub until_read: Option<Scoreboard>,
    /// The scoreboards that must be free before the instruction can issue.
    pub waits_for: Scoreboards,
}

/// Reads the schedule from an instruction's `bits`. `instruction` is `None` for an opcode that the table lacks.
pub fn schedule(bits: u128, instruction: Option<&Instruction>) -> Schedule {
    let field = |position: u8, width: u8| (bits >> position & ((1 << width) - 1)) as u8;
    // A field that is beyond the last scoreboard means that the instruction holds none.
    let scoreboard = |position| Some(Scoreboard(field(position, 3))).filter(|board| board.index() < SCOREBOARDS);
    // The width of an access and `DEPBAR`'s number of groups are read here, because the opcode table does not decode
    // them for every instruction that has them.
    let access_bytes = [1, 1, 2, 2, 4, 8, 16, 16][usize::from(field(73, 3))];
    let pending_groups = field(38, 6);
    let unit = match instruction {
        Some(instruction) => execution_unit(instruction, access_bytes, pending_groups),
        None => ExecutionUnit::Issue,
    };
    Schedule {
        unit,
        stall: field(105, 4),
        until_written: scoreboard(110),
        until_read: scoreboard(113),
        waits_for: Scoreboards(field(116, 6)),
    }
}

/// The unit that runs an instruction. `bytes` is meaningful only for a load or a store, and `groups` only for `DEPBAR`.
fn execution_unit(instruction: &Instruction, bytes: u32, groups: u8) -> ExecutionUnit {
    match (instruction.action(), instruction.encoding.name) {
        (Action::Shared(AccessKind::TensorRead) | Action::BulkCopy { .. }, _) => ExecutionUnit::Engine,
        (_, "UTCHMMA" | "UTCQMMA" | "UTCIMMA" | "UTCOMMA") => ExecutionUnit::Engine,
        (Action::Shared(_), _) => instruction.shared_op().map_or(ExecutionUnit::Issue, ExecutionUnit::Shared),
        (action @ (Action::LoadLocal | Action::StoreLocal), _) => ExecutionUnit::Local(LocalAccess {
            bytes,
            is_store: action == Action::StoreLocal,
            is_indexed: instruction.address().is_none_or(|address| address.base != STACK_POINTER),
        }),
        (Action::BlockBarrier, _) => ExecutionUnit::Barrier,
        (Action::Branch | Action::IndirectBranch | Action::Call | Action::Return, _) => ExecutionUnit::Branch,
        (_, "SHFL" | "MATCH") => ExecutionUnit::Shuffle,
        (_, "LDG" | "LD") => ExecutionUnit::GlobalLoad(bytes),
        (_, "STG" | "ST") => ExecutionUnit::GlobalStore(bytes),
        (_, "ATOMG" | "ATOM" | "TEX" | "TLD" | "TLD4" | "TXD" | "SULD") => ExecutionUnit::GlobalLoad(4),
        (_, "RED" | "REDG" | "SUST") => ExecutionUnit::GlobalStore(4),
        (_, "LDGDEPBAR") => ExecutionUnit::Commit,
        (_, "DEPBAR") => ExecutionUnit::AwaitGroups(groups),
        _ if instruction.is_uniform() => ExecutionUnit::Issue,
        (_, "FFMA" | "FMUL" | "FADD" | "HFMA2" | "HADD2" | "HMUL2") => ExecutionUnit::Pipe(Pipe::Float),
        (_, "IMAD") if instruction.first_modifier_of(&[Modifier::Wide, Modifier::Hi]).is_some() => {
            ExecutionUnit::WideMultiply
        }
        (_, "IMAD" | "IDP" | "VIADD" | "FFMA2" | "FMUL2" | "FADD2") => ExecutionUnit::Pipe(Pipe::Multiply),
        (_, "DFMA" | "DMUL" | "DADD" | "DSETP") => ExecutionUnit::Pipe(Pipe::Double),
        (_, "MUFU" | "I2F" | "F2I" | "F2F" | "FRND" | "POPC" | "FLO" | "BREV") => {
            ExecutionUnit::Pipe(Pipe::Transcendental)
        }
        (_, "HMMA" | "IMMA" | "DMMA" | "BMMA" | "QMMA" | "OMMA") => ExecutionUnit::Pipe(Pipe::Tensor),
        (_, "LDC" | "S2R") => ExecutionUnit::Issue,
        _ if instruction.destinations.is_empty() && instruction.written_predicates.is_empty() => ExecutionUnit::Issue,
        _ => ExecutionUnit::Pipe(Pipe::Integer),
    }
}
