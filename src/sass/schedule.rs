//! What the compiler tells the warp scheduler about an instruction, and which unit runs it.

use super::encoding::Action;
use super::instruction::{Instruction, Register};
use super::modifier::Modifier;
use crate::profile::{AccessKind, SharedOp};

/// A warp has so many counters of results that are still to come.
pub const SCOREBOARDS: usize = 6;
const STACK_POINTER: Register = Register::General(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scoreboard(u8);

impl Scoreboard {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::EnumIter)]
pub enum Pipe {
    Float,
    Multiply,
    Integer,
    Double,
    Transcendental,
    Tensor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecutionUnit {
    Pipe(Pipe),
    /// `IMAD.WIDE` and `IMAD.HI`, which pass through their pipe twice.
    WideMultiply,
    /// It takes an issue slot and no pipe that could be the limit.
    Issue,
    Branch,
    Shared(SharedOp),
    Shuffle,
    /// With the bytes of each lane, as is the next.
    GlobalLoad(u32),
    GlobalStore(u32),
    Local(LocalAccess),
    Barrier,
    /// Closes a group of cp.async.
    Commit,
    /// Waits until at most so many groups are on their way.
    AwaitGroups(u8),
    /// TMA, wgmma and their like, which work apart from the warp.
    Engine,
}

/// An access to a thread's local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalAccess {
    pub bytes: u32,
    pub is_store: bool,
    /// False for a spill, whose place is the same in every lane.
    pub is_indexed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub unit: ExecutionUnit,
    /// Cycles until the warp may issue again.
    pub stall: u8,
    /// Held until its result is there.
    pub until_written: Option<Scoreboard>,
    /// Held until it has read its sources.
    pub until_read: Option<Scoreboard>,
    pub waits_for: Scoreboards,
}

/// `instruction` is None for an opcode that the table lacks.
pub fn schedule(bits: u128, instruction: Option<&Instruction>) -> Schedule {
    let field = |at: u8, width: u8| (bits >> at & ((1 << width) - 1)) as u8;
    let scoreboard = |at| Some(Scoreboard(field(at, 3))).filter(|board| board.index() < SCOREBOARDS);
    let bytes = [1, 1, 2, 2, 4, 8, 16, 16][usize::from(field(73, 3))];
    Schedule {
        unit: instruction.map_or(ExecutionUnit::Issue, |instruction| unit(instruction, bytes, field(38, 6))),
        stall: field(105, 4),
        until_written: scoreboard(110),
        until_read: scoreboard(113),
        waits_for: Scoreboards(field(116, 6)),
    }
}

fn unit(instruction: &Instruction, bytes: u32, groups: u8) -> ExecutionUnit {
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
        (_, "IMAD") if instruction.which(&[Modifier::Wide, Modifier::Hi]).is_some() => ExecutionUnit::WideMultiply,
        (_, "IMAD" | "IDP" | "VIADD" | "FFMA2" | "FMUL2" | "FADD2") => ExecutionUnit::Pipe(Pipe::Multiply),
        (_, "DFMA" | "DMUL" | "DADD" | "DSETP") => ExecutionUnit::Pipe(Pipe::Double),
        (_, "MUFU" | "I2F" | "F2I" | "F2F" | "FRND" | "POPC" | "FLO" | "BREV") => {
            ExecutionUnit::Pipe(Pipe::Transcendental)
        }
        (_, "HMMA" | "IMMA" | "DMMA" | "BMMA" | "QMMA" | "OMMA") => ExecutionUnit::Pipe(Pipe::Tensor),
        (_, "LDC" | "S2R") => ExecutionUnit::Issue,
        _ if instruction.destinations.is_empty() && instruction.sets.is_empty() => ExecutionUnit::Issue,
        _ => ExecutionUnit::Pipe(Pipe::Integer),
    }
}
