//! The modifiers of an instruction: the dotted suffixes of its opcode, such as `.E` and `.64` in `LD.E.64`.
//!
//! The opcode table says which bits choose them, `parse` finds them by their text, and `print` writes them back.

use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

/// One suffix of an opcode. Its text is its name in upper case, unless an attribute gives another. Variants are in the
/// order in which nvdisasm prints them on shared accesses, and [`Modifiers`] has room for 128.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Modifier {
    /// The default, which is not printed.
    #[strum(serialize = "")]
    Plain,
    /// Any modifier that is not listed here. The result of an instruction that has one is not to be trusted.
    #[strum(serialize = "?")]
    Other,
    /// The address has 64 bits.
    E,
    U,
    /// A `cp.async` bypasses L1.
    Bypass,
    /// L2 prefetches 64 bytes. The next two prefetch 128 and 256.
    Ltc64b,
    Ltc128b,
    Ltc256b,
    /// The first of the operations of an atomic, which run to `Spin`. `And`, `Or` and `Xor` also combine predicates.
    Add,
    Min,
    Max,
    Popc,
    Inc,
    Dec,
    And,
    Or,
    Xor,
    Exch,
    Cas,
    Cast,
    Spin,
    #[strum(serialize = "8")]
    B8,
    #[strum(serialize = "16")]
    B16,
    #[strum(serialize = "U4x16P64TO8")]
    Unpack4,
    #[strum(serialize = "U6x16P32TO8")]
    Unpack6,
    /// The first of the shapes of `ldmatrix` and `stmatrix`, which run to `Mt1616`. A `t` marks a transposed one.
    M88,
    Mt88,
    M816,
    Mt168,
    Mt1616,
    /// `ldmatrix` or `stmatrix` moves two matrices.
    #[strum(to_string = "2")]
    X2,
    /// `ldmatrix` or `stmatrix` moves four matrices.
    #[strum(to_string = "4")]
    X4,
    U8,
    S8,
    U16,
    S16,
    #[strum(serialize = "32")]
    B32,
    S32,
    U32,
    S64,
    U64,
    #[strum(serialize = "64")]
    B64,
    #[strum(serialize = "128")]
    B128,
    #[strum(serialize = "256")]
    B256,
    F16,
    F32,
    F64,
    Bf16,
    Tf32,
    /// A `cp.async` fills with zeros what it does not copy.
    Zfill,
    /// The first of the orders and scopes of a memory access, which run to `Sys`.
    #[strum(serialize = "CONSTANT")]
    ReadOnly,
    Strong,
    Cta,
    Sm,
    Gpu,
    Sys,
    /// An addition takes a carry in.
    X,
    /// A comparison continues that of the lower halves of two 64-bit numbers.
    Ex,
    /// A multiplication gives all 64 bits.
    Wide,
    /// The result is the upper 32 bits.
    Hi,
    /// `LEA.HI` takes the upper half from the sign of its first source.
    Sx32,
    /// A shift goes left.
    L,
    /// A shift goes right.
    R,
    /// A count of bits wraps around, and is not clamped.
    W,
    /// `FLO` gives a shift amount, and not a position.
    Sh,
    /// `P2R` or `R2P` uses byte 1 of its register. The next two use bytes 2 and 3.
    B1,
    B2,
    B3,
    /// The first of the relations of a comparison, from always false to `T`, always true.
    F,
    Lt,
    Eq,
    Le,
    Gt,
    Ne,
    Ge,
    T,
    /// The first of the relations that only floats have, which run to `Geu`. Those that end in `u` also hold for NaN.
    Num,
    Nan,
    Ltu,
    Equ,
    Leu,
    Gtu,
    Neu,
    Geu,
    All,
    Any,
    /// The first of the modes of `SHFL`, which run to `Bfly`.
    Idx,
    Up,
    Down,
    Bfly,
    /// A branch is taken if the warp has diverged.
    Div,
    /// A branch is taken if the warp has converged.
    Conv,
    /// `MUFU` computes a reciprocal.
    Rcp,
    /// A float is rounded down. `Rp` rounds up, and `Rz` towards zero.
    Rm,
    Rp,
    Rz,
    Floor,
    Ceil,
    Trunc,
    Sat,
    Relu,
    /// One of the small shapes of a tensor-core product, which overwrite fewer registers.
    #[strum(serialize = "884", serialize = "8x8x4", serialize = "8816", serialize = "8832")]
    SmallTile,
}

/// A set of modifiers, with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers(u128);

impl Modifiers {
    /// Adds a modifier. `Plain` stands for the absence of one, and is ignored.
    pub fn insert(&mut self, modifier: Modifier) {
        if modifier != Modifier::Plain {
            self.0 |= 1 << modifier as u32;
        }
    }

    pub fn contains(self, modifier: Modifier) -> bool {
        self.0 >> modifier as u32 & 1 == 1
    }

    /// The modifiers in the order in which they are printed.
    pub fn iter(self) -> impl Iterator<Item = Modifier> {
        Modifier::iter().filter(move |&modifier| self.contains(modifier))
    }
}
