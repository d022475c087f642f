//! An instruction, with its operands sorted by role.

use arrayvec::ArrayVec;
use strum::{EnumString, FromRepr};

use super::encoding::{Action, Encoding};
use super::modifier::{Modifier, Modifiers};
use crate::profile::{AccessKind, Offset, SharedOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// `RZ` or `URZ`: reads as zero and discards writes.
    Zero,
    General(u8),
    Uniform(u8),
}

impl Register {
    /// The register `count` places further on.
    pub fn after(self, count: u8) -> Self {
        match self {
            Self::Zero => Self::Zero,
            Self::General(index) => index.checked_add(count).map_or(Self::Zero, Self::General),
            Self::Uniform(index) => index.checked_add(count).map_or(Self::Zero, Self::Uniform),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    /// 0 to 6, or 7 for the one that is always true.
    pub index: u8,
    pub uniform: bool,
    pub negated: bool,
}

impl Predicate {
    pub const TRUE: Self = Self { index: 7, uniform: false, negated: false };

    pub fn new(index: u8, uniform: bool, negated: bool) -> Self {
        Self { index, uniform: uniform && index != Self::TRUE.index, negated }
    }

    pub fn is_constant(self) -> bool {
        self.index == Self::TRUE.index
    }
}

/// The special registers that replay knows, numbered as in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, FromRepr)]
#[repr(u8)]
pub enum SpecialRegister {
    #[strum(serialize = "SR_LANEID")]
    Lane = 0,
    #[strum(serialize = "SR_TID.X")]
    ThreadX = 33,
    #[strum(serialize = "SR_TID.Y")]
    ThreadY = 34,
    #[strum(serialize = "SR_TID.Z")]
    ThreadZ = 35,
    #[strum(serialize = "SR_CTAID.X")]
    BlockX = 37,
    #[strum(serialize = "SR_CTAID.Y")]
    BlockY = 38,
    #[strum(serialize = "SR_CTAID.Z")]
    BlockZ = 39,
    #[strum(serialize = "SR_SWINHI")]
    SharedWindowHigh = 47,
    #[strum(serialize = "SR_EQMASK")]
    EqualMask = 56,
    #[strum(serialize = "SR_LTMASK")]
    LessMask = 57,
    #[strum(serialize = "SR_LEMASK")]
    LessOrEqualMask = 58,
    #[strum(serialize = "SR_GTMASK")]
    GreaterMask = 59,
    #[strum(serialize = "SR_GEMASK")]
    GreaterOrEqualMask = 60,
    #[strum(serialize = "SR_CgaCtaId")]
    RankInCluster = 136,
    /// From sm_100 on, it picks one of two tables in the constant bank. Replay uses that of a launch without clusters.
    #[strum(serialize = "SR_CgaSize")]
    ClusterTable = 138,
    #[strum(serialize = "SRZ")]
    Zero = 255,
}

/// `descriptor[base * scale + uniform + offset]`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Register,
    pub scale: u8,
    /// Printed with `.64`.
    pub wide: bool,
    pub uniform: Option<Register>,
    pub descriptor: Option<Register>,
    pub offset: i32,
}

impl Address {
    pub const ZERO: Self =
        Self { base: Register::Zero, scale: 1, wide: false, uniform: None, descriptor: None, offset: 0 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// Under `.X` a negation is a bitwise complement.
    Register {
        register: Register,
        negated: bool,
    },
    /// A 32-bit immediate is sign-extended.
    Immediate(i64),
    Constant {
        bank: u8,
        index: Register,
        offset: i32,
        negated: bool,
    },
    Special(SpecialRegister),
    Memory(Address),
    Target(Offset),
    /// A convergence barrier.
    Barrier(u8),
    /// The matrix descriptors of a `wgmma`.
    Matrices {
        first: Register,
        transposed: [bool; 2],
    },
    /// One that replay cannot evaluate.
    Other,
}

impl Operand {
    pub const ZERO: Self = Self::Register { register: Register::Zero, negated: false };
}

/// The sides of a `wgmma`, whose M is always 64.
#[derive(Clone, Copy, Debug)]
pub(super) struct MatrixProduct {
    pub columns: u16,
    pub depth: u16,
    /// The types of A and B, as they follow the modifiers.
    pub suffix: &'static str,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub(super) encoding: &'static Encoding,
    pub(super) modifiers: Modifiers,
    pub(super) product: Option<MatrixProduct>,
    /// How many registers it writes, where a count in the instruction says so.
    pub(super) counted_width: Option<u8>,
    /// Whether a `wgmma` ends its group.
    pub(super) commits: bool,
    pub guard: Predicate,
    /// The first of each run of registers that it overwrites.
    pub destinations: ArrayVec<Register, 2>,
    /// The predicates that it overwrites.
    pub sets: ArrayVec<Predicate, 4>,
    pub sources: ArrayVec<Operand, 4>,
    /// Which sources stand for their absolute value.
    pub absolute: [bool; 4],
    /// The predicates that it reads.
    pub tests: ArrayVec<Predicate, 3>,
}

impl Instruction {
    pub(super) fn new(encoding: &'static Encoding, guard: Predicate) -> Self {
        Self {
            encoding,
            modifiers: Modifiers::default(),
            product: None,
            counted_width: None,
            commits: false,
            guard,
            destinations: ArrayVec::new(),
            sets: ArrayVec::new(),
            sources: ArrayVec::new(),
            absolute: [false; 4],
            tests: ArrayVec::new(),
        }
    }

    pub fn action(&self) -> Action {
        self.encoding.action
    }

    /// Whether it runs on the uniform datapath.
    pub fn is_uniform(&self) -> bool {
        self.encoding.uniform
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.contains(modifier)
    }

    /// The first of `choices` that it has.
    pub fn which(&self, choices: &[Modifier]) -> Option<Modifier> {
        choices.iter().copied().find(|&choice| self.has(choice))
    }

    pub fn source(&self, position: usize) -> Operand {
        self.sources.get(position).copied().unwrap_or(Operand::Other)
    }

    /// Its first memory operand.
    pub fn address(&self) -> Option<Address> {
        self.sources.iter().find_map(|source| if let Operand::Memory(address) = *source { Some(address) } else { None })
    }

    /// Where it branches or calls to within its function.
    pub fn target(&self) -> Option<Offset> {
        self.sources.iter().find_map(|source| if let Operand::Target(target) = *source { Some(target) } else { None })
    }

    /// nvdisasm leaves out a predicate that is always true.
    pub fn test(&self, position: usize) -> Predicate {
        self.tests.get(position).copied().unwrap_or(Predicate::TRUE)
    }

    /// Whether a predicate or the warp's convergence decides if it takes effect.
    pub fn is_conditional(&self) -> bool {
        let by_predicate =
            std::iter::once(&self.guard).chain(&self.tests).any(|&predicate| predicate != Predicate::TRUE);
        by_predicate || self.depends_on_convergence()
    }

    /// Whether it is a branch on the state of the warp and not on a value.
    pub fn depends_on_convergence(&self) -> bool {
        self.action() == Action::Branch
            && self.which(&[Modifier::Div, Modifier::Conv, Modifier::Any, Modifier::Other]).is_some()
    }

    pub fn is_trap(&self) -> bool {
        self.encoding.name == "BPT"
    }

    /// Whether it can send lanes elsewhere for good, unlike a call.
    pub fn is_jump(&self) -> bool {
        matches!(self.action(), Action::Branch | Action::IndirectBranch | Action::Return | Action::Exit)
    }

    /// Whether the instruction after it can run next.
    pub fn can_fall_through(&self) -> bool {
        self.is_conditional() || !self.is_jump()
    }

    /// How many registers it overwrites from each destination on.
    pub fn width(&self) -> u8 {
        if let Some(width) = self.counted_width {
            return width;
        }
        if let Some(MatrixProduct { columns, .. }) = self.product {
            return (columns / if self.has(Modifier::F16) { 4 } else { 2 }).min(128) as u8;
        }
        let resized = self.encoding.widths.iter().find(|&&(modifier, _)| self.has(modifier));
        let width = resized.map_or(self.encoding.width, |&(_, width)| width);
        if self.has(Modifier::Mt1616) { 2 * width } else { width }
    }

    /// What the Source page counts for the four warps of a `wgmma`: the matrices that lie in shared memory, once.
    pub fn matrix_wavefronts(&self) -> Option<u32> {
        const OF_FIRST_MATRIX: u32 = 16;
        let of_second = u32::from(self.product?.columns) / 4;
        Some(of_second + if matches!(self.source(0), Operand::Matrices { .. }) { OF_FIRST_MATRIX } else { 0 })
    }

    /// The registers that it may overwrite.
    pub fn overwritten(&self) -> impl Iterator<Item = Register> {
        let width = self.width();
        let is_guess = self.has(Modifier::Other) && width <= 4;
        self.destinations.iter().flat_map(move |&first| {
            // A run of registers starts at a multiple of its length, which bounds a width that we had to guess.
            let width = match first {
                Register::General(index) | Register::Uniform(index) if is_guess => {
                    width.min(1 << (index | 4).trailing_zeros())
                }
                _ => width,
            };
            (0..width).map(move |word| first.after(word))
        })
    }

    /// Bytes that each lane moves, for a memory instruction.
    pub fn bytes(&self) -> u32 {
        use Modifier::*;
        match self.which(&[U8, S8, U16, S16, B64, S64, F64, B128]) {
            Some(U8 | S8) => 1,
            Some(U16 | S16) => 2,
            Some(B128) => 16,
            Some(_) => 8,
            None => 4,
        }
    }

    /// How it would use shared memory. A generic access does so only where its address points there.
    pub fn shared_op(&self) -> Option<SharedOp> {
        let (Action::Shared(kind) | Action::Generic(kind)) = self.action() else { return None };
        let kind = match self.which(&[Modifier::Cas, Modifier::Cast, Modifier::Popc, Modifier::Bypass]) {
            _ if kind == AccessKind::TensorRead => kind,
            Some(Modifier::Popc) => AccessKind::Increment,
            Some(Modifier::Bypass) => AccessKind::BypassCopy,
            Some(Modifier::Cast) => AccessKind::TrySwap,
            Some(_) => AccessKind::CompareAndSwap,
            None => kind,
        };
        if !kind.is_matrix() {
            return Some(SharedOp { kind, bytes: self.bytes(), lanes: 32 });
        }
        let matrices = match self.which(&[Modifier::X2, Modifier::X4]) {
            Some(Modifier::X2) => 2,
            Some(_) => 4,
            None => 1,
        };
        let rows = if self.has(Modifier::Mt1616) { 16 } else { 8 };
        Some(SharedOp { kind, bytes: 16, lanes: (matrices * rows).min(32) })
    }
}
