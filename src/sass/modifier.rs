//! The dotted suffixes of an opcode.

use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

/// In the order in which nvdisasm prints them on shared accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Modifier {
    /// The default, which is not printed.
    #[strum(serialize = "")]
    Plain,
    /// One that we do not know, so that the result is not to be trusted.
    #[strum(serialize = "?")]
    Other,
    E,
    U,
    Bypass,
    Ltc64b,
    Ltc128b,
    Ltc256b,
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
    M88,
    Mt88,
    M816,
    Mt168,
    Mt1616,
    #[strum(to_string = "2")]
    X2,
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
    Zfill,
    #[strum(serialize = "CONSTANT")]
    ReadOnly,
    Strong,
    Cta,
    Sm,
    Gpu,
    Sys,
    X,
    Ex,
    Wide,
    Hi,
    Sx32,
    L,
    R,
    W,
    Sh,
    B1,
    B2,
    B3,
    F,
    Lt,
    Eq,
    Le,
    Gt,
    Ne,
    Ge,
    T,
    /// With the next seven, comparisons of floats that tell what NaN gives.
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
    Idx,
    Up,
    Down,
    Bfly,
    Div,
    Conv,
    Rcp,
    Rm,
    Rp,
    Rz,
    Floor,
    Ceil,
    Trunc,
    Sat,
    Relu,
    #[strum(serialize = "884", serialize = "8x8x4", serialize = "8816", serialize = "8832")]
    SmallTile,
}

/// A set of modifiers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers(u128);

impl Modifiers {
    pub fn insert(&mut self, modifier: Modifier) {
        if modifier != Modifier::Plain {
            self.0 |= 1 << modifier as u32;
        }
    }

    pub fn contains(self, modifier: Modifier) -> bool {
        self.0 >> modifier as u32 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = Modifier> {
        Modifier::iter().filter(move |&modifier| self.contains(modifier))
    }
}
