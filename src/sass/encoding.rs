//! What a row of the opcode table can say.

use super::modifier::Modifier;
use crate::profile::AccessKind;

/// What an instruction does, as far as addresses and control flow care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move,
    /// `HFMA2 R, -RZ, RZ, hi, lo` loads an integer constant.
    HalfMultiplyAdd,
    ReadSpecial,
    Add,
    MultiplyAdd,
    ShiftAdd,
    FunnelShift,
    Logic,
    PredicateLogic,
    Compare,
    Select,
    /// Of the sum of the first two sources and the third if `after_add`; else of all sources.
    MinMax {
        after_add: bool,
    },
    Permute,
    Absolute,
    Extend,
    BitMask,
    CountBits,
    FindBit,
    ReverseBits,
    IntToFloat,
    Transcendental,
    FloatToInt,
    FloatAdd,
    FloatMultiply,
    FloatMultiplyAdd,
    FloatCompare,
    FloatMinMax,
    FloatRound,
    PredicatesToRegister,
    RegisterToPredicates,
    Vote,
    Shuffle,
    /// Copies the first active lane's value to a uniform register.
    ToUniform,
    /// Picks one active lane.
    Elect,
    LoadLocal,
    StoreLocal,
    Shared(AccessKind),
    Generic(AccessKind),
    /// TMA, to or from shared memory.
    BulkCopy {
        has_tensor_map: bool,
    },
    Branch,
    IndirectBranch,
    Call,
    Return,
    Exit,
    /// Names the lanes that will meet again at a convergence barrier.
    Diverge,
    Converge,
    Break,
    /// `__syncthreads`
    BlockBarrier,
    /// Its result comes from memory or from tensor cores.
    Data,
    /// Overwrites its destinations with a function of its sources that replay does not compute.
    Opaque,
}

/// Where an operand lies in the 128 bits. Numbers are bit positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandField {
    Destination(u8),
    UniformDestination,
    Set(u8),
    UniformSet,
    Test(u8),
    UniformTest(u8),
    /// A predicate that is read only under `.X` or `.EX`.
    Carry(u8),
    /// The third predicate of `PLOP3`, which may be uniform.
    MixedTest,
    /// The sources of the arithmetic form; bits 9..12 say what the second and third are.
    A,
    B,
    C,
    /// `LEA.HI` alone has a third source.
    HighC,
    /// The only source beside A, whichever of B and C the form calls it.
    Second,
    Register(u8),
    Bits(u8, u8),
    /// The truth table of `PLOP3`, which is stored in two pieces.
    TruthTable,
    /// The lane and the clamp of `SHFL`.
    ShuffleControl,
    Constant,
    Special,
    /// An address, with the position of its uniform register.
    ShortAddress(u8),
    ScaledAddress(u8),
    GenericAddress(u8),
    AtomicAddress,
    /// One that a uniform register holds alone.
    UniformAddress(u8),
    /// The destination and the source of `cp.async`.
    CopyAddresses,
    /// Shape, A and B of `wgmma`.
    Matrices(MatrixElement),
    /// How many registers a load from tensor memory fills.
    TensorMemoryWidth,
    Target,
    Barrier,
}

/// What the matrices of a `wgmma` hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixElement {
    Half,
    Quarter,
    Byte,
    Bit,
}

/// The bits from a position on choose one of the modifiers, whose number is a power of two.
pub type ModifierField = (u8, &'static [Modifier]);

/// A row of the opcode table.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub name: &'static str,
    /// Bits 0..9.
    pub code: u16,
    /// The values of bits 9..12 that this row covers, as a bit set.
    pub forms: u8,
    pub archs: (u16, u16),
    /// Further bits that tell it from other rows: which ones, and their values.
    pub selector: (u128, u128),
    pub action: Action,
    /// Whether its registers and predicates are the uniform ones.
    pub uniform: bool,
    /// Whether its sources have sign bits.
    pub negates: bool,
    /// Whether they are floats, which also have a bit for the absolute value.
    pub floats: bool,
    pub fields: &'static [OperandField],
    pub picks: &'static [ModifierField],
    /// Registers overwritten, unless a modifier in `widths` says otherwise.
    pub width: u8,
    pub widths: &'static [(Modifier, u8)],
}

pub const fn op(name: &'static str, code: u16, action: Action, fields: &'static [OperandField]) -> Encoding {
    Encoding {
        name,
        code,
        forms: 0xff,
        archs: (0, u16::MAX),
        selector: (0, 0),
        action,
        uniform: false,
        negates: false,
        floats: false,
        fields,
        picks: &[],
        width: 1,
        widths: &[(Modifier::B64, 2), (Modifier::Wide, 2), (Modifier::B128, 4), (Modifier::B256, 4)],
    }
}

impl Encoding {
    pub const fn picks(self, picks: &'static [ModifierField]) -> Self {
        Self { picks, ..self }
    }

    pub const fn negates(self) -> Self {
        Self { negates: true, ..self }
    }

    pub const fn floats(self) -> Self {
        Self { floats: true, ..self.negates() }
    }

    /// Only where the `width` bits from `at` on hold `value`.
    pub const fn when(self, at: u8, width: u8, value: u128) -> Self {
        Self { selector: (self.selector.0 | ((1 << width) - 1) << at, self.selector.1 | value << at), ..self }
    }

    pub const fn archs(self, first: u16, last: u16) -> Self {
        Self { archs: (first, last), ..self }
    }

    pub const fn since(self, first: u16) -> Self {
        self.archs(first, u16::MAX)
    }

    pub const fn forms(self, forms: &[u8]) -> Self {
        let (mut set, mut at) = (0, 0);
        while at < forms.len() {
            set |= 1 << forms[at];
            at += 1;
        }
        Self { forms: set, ..self }
    }

    pub const fn width(self, width: u8, widths: &'static [(Modifier, u8)]) -> Self {
        Self { width, widths, ..self }
    }

    pub const fn on_uniform_path(self) -> Self {
        Self { uniform: true, ..self }
    }

    /// The same operation on the uniform datapath.
    pub const fn twin(self, name: &'static str, code: u16) -> Self {
        Self { name, code, ..self.on_uniform_path() }
    }
}
