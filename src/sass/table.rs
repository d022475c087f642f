//! The opcodes of sm_70 to sm_120. The first row that fits wins.
//! `scripts/check-decoder` compares every row with nvdisasm.

use super::encoding::Action as Does;
use super::encoding::OperandField::{self, *};
use super::encoding::{Encoding, MatrixElement, ModifierField, op};
use super::modifier::Modifier::{self, *};
use crate::profile::AccessKind as Kind;

const OUT: OperandField = Destination(16);
const SIZES: &[Modifier] = &[U8, S8, U16, S16, Plain, B64, B128, Other];
const SIZE: ModifierField = (73, SIZES);
const SIGN: ModifierField = (73, &[U32, Plain]);
const CARRY: ModifierField = (74, &[Plain, X]);
const ATOMIC: ModifierField =
    (87, &[Add, Min, Max, Inc, Dec, And, Or, Xor, Exch, Other, Other, Other, Other, Other, Other, Other]);
const ATOMIC_SIZE: ModifierField = (73, &[Plain, S32, B64, Other, B128, Other, Other, Other]);
const OLD_ATOMIC_SIZE: ModifierField = (73, &[Plain, S32, B64, Other, Other, Other, Other, Other]);
const SWAP: &[ModifierField] = &[(87, &[Cas, Cast]), (88, &[Plain, Spin]), ATOMIC_SIZE];
const MATRICES: ModifierField = (72, &[Plain, X2, X4, Other]);
const LOADED_MATRIX: &[ModifierField] = &[
    (75, &[B16, Other, Other, Other, Other, Unpack4, Unpack6, B8]),
    (78, &[M88, Mt88, M816, Other, Mt1616, Other, Other, Other]),
    MATRICES,
];
const STORED_MATRIX: &[ModifierField] = &[(75, &[B16, B8]), (78, &[M88, Mt88, Mt168, Other]), MATRICES];
const ROUNDING: ModifierField = (78, &[Plain, Rm, Rp, Rz]);
const TO_WHOLE: ModifierField = (78, &[Plain, Floor, Ceil, Trunc]);
const SATURATION: ModifierField = (77, &[Plain, Sat]);
const SINGLE: &[Modifier] = &[Other, Other, Plain, Other];
const INTEGER: &[Modifier] = &[B8, B16, Plain, B64];
const EXTENDED: ModifierField = (72, &[Plain, E]);
const OLD_SCOPE: ModifierField = (77, &[Cta, Sm, Gpu, Sys]);
const OLD_ORDER: ModifierField = (79, &[ReadOnly, Plain, Strong, Other]);
const ORDER: ModifierField = (
    77,
    &[
        Plain, Other, Other, Other, ReadOnly, Strong, Other, Strong, Other, Other, Strong, Other, Other, Other, Other,
        Other,
    ],
);
const SCOPE: ModifierField =
    (77, &[Plain, Plain, Plain, Plain, Plain, Sm, Plain, Gpu, Plain, Plain, Sys, Plain, Plain, Plain, Plain, Plain]);
const PREFETCH: &[Modifier] = &[Plain, Ltc64b, Ltc128b, Ltc256b];
const CACHING: ModifierField = (81, &[Bypass, Plain]);
const ZERO_FILL: ModifierField = (82, &[Plain, Zfill]);
const RELATION: ModifierField = (76, &[F, Lt, Eq, Le, Gt, Ne, Ge, T]);
const COMBINE: ModifierField = (74, &[And, Or, Xor, Other]);
const BYTE: ModifierField = (76, &[Plain, B1, B2, B3]);
const PACKED: &[ModifierField] = &[(72, &[U32, Plain]), (73, &[Plain, Other, Other, Other]), (76, &[Plain, Relu])];
const DOUBLE_RESULT: &[ModifierField] = &[(75, &[Plain, Plain, Plain, F64])];
const PAIR_IF_DOUBLE: &[(Modifier, u8)] = &[(F64, 2)];

const MOV: Encoding = op("MOV", 0x002, Does::Move, &[OUT, Second]).picks(&[(80, &[Plain, B64])]);
const MOV64: Encoding = op("MOV", 0x002, Does::Move, &[OUT, Bits(24, 64)]).picks(&[(0, &[B64])]).forms(&[2]).since(100);
const P2R: Encoding = op("P2R", 0x003, Does::PredicatesToRegister, &[OUT, A, B]).picks(&[BYTE]);
const R2P: Encoding = op("R2P", 0x004, Does::RegisterToPredicates, &[A, B]).picks(&[BYTE]);
const CS2R: Encoding =
    op("CS2R", 0x005, Does::ReadSpecial, &[OUT, Special]).picks(&[(80, &[B32, Plain])]).width(2, &[(B32, 1)]);
const VOTE: &[ModifierField] = &[(72, &[All, Any, Eq, Other])];
const SEL: Encoding = op("SEL", 0x007, Does::Select, &[OUT, A, Second, Test(87)]);
const SEL64: Encoding = SEL.picks(&[(0, &[B64])]).forms(&[2, 3, 7]).since(120);
const ISETP: Encoding = op("ISETP", 0x00c, Does::Compare, &[Set(81), Set(84), A, B, Test(87), Carry(68)]).picks(&[
    RELATION,
    COMBINE,
    SIGN,
    (72, &[Plain, Ex]),
    (80, &[Plain, B64]),
]);
const IADD3: Encoding =
    op("IADD3", 0x010, Does::Add, &[OUT, Set(81), Set(84), A, B, C, Carry(87), Carry(77)]).picks(&[CARRY]).negates();
const LEA: Encoding = op("LEA", 0x011, Does::ShiftAdd, &[OUT, Set(81), A, B, HighC, Bits(75, 5), Carry(87)])
    .picks(&[CARRY, (73, &[Plain, Sx32]), (80, &[Plain, Hi])])
    .negates();
const LOP3: Encoding =
    op("LOP3", 0x012, Does::Logic, &[Set(81), OUT, A, B, C, Bits(72, 8), Test(87)]).picks(&[(80, &[Plain, Other])]);
const IABS: Encoding = op("IABS", 0x013, Does::Absolute, &[OUT, B]);
const PRMT: Encoding = op("PRMT", 0x016, Does::Permute, &[OUT, A, B, C])
    .picks(&[(72, &[Plain, Other, Other, Other, Other, Other, Other, Other])]);
const SHF: Encoding = op("SHF", 0x019, Does::FunnelShift, &[OUT, A, B, C]).picks(&[
    (76, &[L, R]),
    (75, &[Plain, W]),
    (73, &[S64, U64, Plain, U32]),
    (80, &[Plain, Hi]),
]);
const SGXT: Encoding = op("SGXT", 0x01a, Does::Extend, &[OUT, A, B]).picks(&[SIGN, (75, &[Plain, W])]);
const BMSK: Encoding = op("BMSK", 0x01b, Does::BitMask, &[OUT, A, B]).picks(&[(75, &[Plain, W])]);
const PLOP3: Encoding = op(
    "PLOP3",
    0x01c,
    Does::PredicateLogic,
    &[Set(81), Set(84), Test(87), Test(77), MixedTest, TruthTable, Bits(16, 8)],
);
const IMAD: Encoding =
    op("IMAD", 0x024, Does::MultiplyAdd, &[OUT, Set(81), A, B, C, Carry(87)]).picks(&[SIGN, CARRY]).negates();
const IMAD_WIDE: Encoding = Encoding { code: 0x025, ..IMAD.picks(&[SIGN, CARRY, (0, &[Wide])]) };
const IMAD_HI: Encoding = Encoding { code: 0x027, ..IMAD.picks(&[SIGN, CARRY, (0, &[Hi])]) };
const VIADD: Encoding = op("VIADD", 0x036, Does::Add, &[OUT, A, B]).picks(&[(73, &[Plain, Other])]).negates().since(90);
const VIMNMX: Encoding =
    op("VIMNMX", 0x048, Does::MinMax { after_add: false }, &[OUT, Set(81), Set(84), A, B, Test(87)])
        .picks(PACKED)
        .since(90);
const IMNMX64: Encoding =
    op("IMNMX", 0x017, Does::MinMax { after_add: false }, &[Set(81), Set(84), OUT, A, B, Test(87), Test(77)])
        .picks(&[SIGN, (74, &[Plain, B64])])
        .since(120);
const FLO: Encoding = op("FLO", 0x100, Does::FindBit, &[OUT, Set(81), B]).picks(&[SIGN, (74, &[Plain, Sh])]).negates();
const BREV: Encoding = op("BREV", 0x101, Does::ReverseBits, &[OUT, B]);
const POPC: Encoding = op("POPC", 0x109, Does::CountBits, &[OUT, B]).negates();
const I2F: Encoding = op("I2F", 0x106, Does::IntToFloat, &[OUT, B])
    .picks(&[(74, &[U32, Plain]), (75, SINGLE), (84, INTEGER), ROUNDING])
    .width(1, PAIR_IF_DOUBLE);
/// Of a byte or a half that is not the lowest.
const I2F_OF_PART: Encoding = op("I2F", 0x106, Does::Opaque, &[OUT, B]);
const F2I: Encoding = op("F2I", 0x105, Does::FloatToInt, &[OUT, B])
    .picks(&[(72, &[U32, Plain]), (75, INTEGER), (84, SINGLE), TO_WHOLE])
    .floats();
const FRND: Encoding = op("FRND", 0x107, Does::FloatRound, &[OUT, B])
    .picks(&[(75, SINGLE), (84, SINGLE), TO_WHOLE])
    .width(1, PAIR_IF_DOUBLE)
    .floats();
const FADD: Encoding = op("FADD", 0x021, Does::FloatAdd, &[OUT, A, Second]).picks(&[SATURATION, ROUNDING]).floats();
const FMUL: Encoding = op("FMUL", 0x020, Does::FloatMultiply, &[OUT, A, Second])
    .picks(&[SATURATION, ROUNDING, (84, &[Other, Other, Other, Other, Plain, Other, Other, Other])])
    .floats();
const FFMA: Encoding =
    op("FFMA", 0x023, Does::FloatMultiplyAdd, &[OUT, A, B, C]).picks(&[SATURATION, ROUNDING]).floats();
const FSEL: Encoding = op("FSEL", 0x008, Does::Select, &[OUT, A, Second, Test(87)]).floats();
const FMNMX: Encoding = op("FMNMX", 0x009, Does::FloatMinMax, &[OUT, A, Second, Test(87)])
    .picks(&[(81, &[Plain, Nan]), (82, &[Plain, Other])])
    .floats();
const FSETP: Encoding = op("FSETP", 0x00b, Does::FloatCompare, &[Set(81), Set(84), A, Second, Test(87)])
    .picks(&[(76, &[F, Lt, Eq, Le, Gt, Ne, Ge, Num, Nan, Ltu, Equ, Leu, Gtu, Neu, Geu, T]), COMBINE])
    .floats();
const LDC: Encoding = op("LDC", 0x182, Does::Move, &[OUT, Constant]).picks(&[SIZE]);
const S2R: Encoding = op("S2R", 0x119, Does::ReadSpecial, &[OUT, Special]);
const R2UR: Encoding = op("R2UR", 0x0ca, Does::ToUniform, &[Set(81), UniformDestination, A]);
const HFMA2: Encoding = op("HFMA2", 0x031, Does::HalfMultiplyAdd, &[OUT, A, B, C]);
const INCREMENT: Encoding = op("ATOMS", 0x18c, Does::Shared(Kind::Atomic), &[OUT, ScaledAddress(64)]).forms(&[7]);
const LDGSTS: Encoding = op("LDGSTS", 0x1ae, Does::Shared(Kind::Copy), &[CopyAddresses, Test(87)]);
const LD: Encoding = op("LD", 0x180, Does::Generic(Kind::Load), &[OUT, GenericAddress(32)]);
const ST: Encoding = op("ST", 0x185, Does::Generic(Kind::Store), &[GenericAddress(64), Register(32)]);
const ATOM: Encoding = op("ATOM", 0x18a, Does::Generic(Kind::Atomic), &[Set(81), OUT, AtomicAddress, Register(32)]);
const ATOM_CAS: Encoding =
    op("ATOM", 0x18b, Does::Generic(Kind::Atomic), &[Set(81), OUT, AtomicAddress, Register(32), Register(64)]);
const FETCHED: Encoding = op("ATOMG", 0x1a8, Does::Data, &[Set(81), OUT])
    .picks(&[(73, &[Plain, Plain, B64, Plain, B128, B64, B64, B64])])
    .width(1, &[(B64, 2), (S64, 2), (F64, 2), (B128, 4)]);

const fn unary(name: &'static str, code: u16) -> Encoding {
    op(name, code, Does::Opaque, &[OUT, Second])
}

const fn binary(name: &'static str, code: u16) -> Encoding {
    op(name, code, Does::Opaque, &[OUT, A, Second])
}

const fn ternary(name: &'static str, code: u16) -> Encoding {
    op(name, code, Does::Opaque, &[OUT, A, B, C])
}

const fn comparison(name: &'static str, code: u16) -> Encoding {
    op(name, code, Does::Opaque, &[Set(81), Set(84), A, Second])
}

/// Overwrites `width` registers with something that replay cannot follow.
const fn result(name: &'static str, code: u16, width: u8) -> Encoding {
    op(name, code, Does::Opaque, &[OUT]).width(width, &[])
}

const fn tensor(name: &'static str, code: u16, width: u8) -> Encoding {
    op(name, code, Does::Data, &[OUT]).width(width, &[])
}

const fn texture(name: &'static str, code: u16) -> Encoding {
    op(name, code, Does::Data, &[Set(81), Destination(64), OUT]).width(2, &[])
}

const fn group_product(name: &'static str, code: u16, fields: &'static [OperandField]) -> Encoding {
    op(name, code, Does::Shared(Kind::TensorRead), fields)
}

const fn bulk(name: &'static str, code: u16, has_tensor_map: bool) -> Encoding {
    op(name, code, Does::BulkCopy { has_tensor_map }, &[UniformAddress(32), UniformAddress(24)])
}

/// Overwrites nothing.
const fn inert(name: &'static str, code: u16) -> Encoding {
    op(name, code, Does::Opaque, &[])
}

/// Stands in for an opcode that this table lacks. A page's text shows where the results go, and no
/// ordinary instruction writes more than four registers.
pub static UNLISTED: Encoding = op("?", 0, Does::Opaque, &[Set(0), Set(0), OUT]).width(4, &[]);

#[rustfmt::skip]
pub static TABLE: &[Encoding] = &[
    // Integers, logic and moves, each with its uniform twin.
    MOV64, MOV64.twin("UMOV", 0x082), MOV, MOV.twin("UMOV", 0x082),
    P2R, P2R.twin("UP2UR", 0x083), R2P, R2P.twin("UR2UP", 0x084),
    CS2R, CS2R.twin("CS2UR", 0x0cb), S2R, S2R.twin("S2UR", 0x1c3),
    SEL64, SEL64.twin("USEL", 0x087), SEL, SEL.twin("USEL", 0x087),
    ISETP, ISETP.twin("UISETP", 0x08c),
    IADD3, IADD3.twin("UIADD3", 0x090), IADD3.picks(&[CARRY, (0, &[B64])]).twin("UIADD3", 0x097),
    op("IADD", 0x035, Does::Add, &[OUT, Set(81), A, B, Carry(87)]).picks(&[CARRY, (73, &[Plain, B64])]).negates().since(120),
    VIADD, VIADD.twin("UVIADD", 0x049).since(120),
    LEA, LEA.twin("ULEA", 0x091), LOP3, LOP3.twin("ULOP3", 0x092), PLOP3, PLOP3.twin("UPLOP3", 0x09c),
    IABS, IABS.twin("UIABS", 0x04d), PRMT, PRMT.twin("UPRMT", 0x096), SHF, SHF.twin("USHF", 0x099),
    SGXT, SGXT.twin("USGXT", 0x09a), BMSK, BMSK.twin("UBMSK", 0x09b),
    IMAD, IMAD.twin("UIMAD", 0x0a4), IMAD_WIDE, IMAD_WIDE.twin("UIMAD", 0x0a5), IMAD_HI, IMAD_HI.twin("UIMAD", 0x0a6),
    op("IMNMX", 0x017, Does::MinMax { after_add: false }, &[OUT, A, B, Test(87)]).picks(&[SIGN]).archs(70, 119),
    IMNMX64, IMNMX64.twin("UIMNMX", 0x085),
    VIMNMX, VIMNMX.twin("UVIMNMX", 0x04a).since(120),
    op("VIMNMX3", 0x00f, Does::MinMax { after_add: false }, &[OUT, A, B, C, Test(87)]).picks(PACKED),
    op("VIADDMNMX", 0x046, Does::MinMax { after_add: true }, &[OUT, Register(24), B, C, Test(87)]).picks(PACKED).negates(),
    FLO, FLO.twin("UFLO", 0x0bd), BREV, BREV.twin("UBREV", 0x0be), POPC, POPC.twin("UPOPC", 0x0bf),

    // Floats, through which the compiler divides integers.
    I2F.forms(&[2, 4]), I2F.when(60, 2, 0), I2F_OF_PART, I2F.twin("UI2F", 0x05a).forms(&[2, 4]), I2F.twin("UI2F", 0x05a).when(60, 2, 0), I2F_OF_PART.twin("UI2F", 0x05a),
    Encoding { code: 0x112, ..I2F.when(75, 2, 2) }, Encoding { name: "I2FP", code: 0x045, ..I2F }, I2F.twin("UI2FP", 0x05e),
    F2I, F2I.twin("UF2I", 0x05c), Encoding { code: 0x111, ..F2I }, FRND, FRND.twin("UFRND", 0x05d),
    binary("FHADD", 0x021).when(81, 1, 1).since(100), ternary("FHFMA", 0x023).when(81, 1, 1).since(100),
    FADD, FADD.twin("UFADD", 0x054), FMUL, FMUL.twin("UFMUL", 0x056), FFMA, FFMA.twin("UFFMA", 0x055),
    FSEL, FSEL.twin("UFSEL", 0x051), FMNMX, FMNMX.twin("UFMNMX", 0x050), FSETP, FSETP.twin("UFSETP", 0x053),
    op("MUFU", 0x108, Does::Transcendental, &[OUT, B]).floats().picks(&[
        (72, &[Plain, Other, Other, Other]), (74, &[Other, Other, Other, Other, Rcp, Other, Other, Other]), (77, &[Plain, Other])]),

    // Constants, and values that pass between lanes.
    HFMA2, Encoding { code: 0x035, ..HFMA2.archs(80, 119) },
    LDC, Encoding { fields: &[OUT, Second], ..LDC.twin("ULDC", 0x0b9) }, LDC.twin("ULDC", 0x0bb), LDC.twin("LDCU", 0x1ac),
    R2UR, Encoding { code: 0x1c2, ..R2UR },
    op("VOTE", 0x006, Does::Vote, &[OUT, Set(81), Test(87)]).picks(VOTE),
    op("VOTEU", 0x086, Does::Vote, &[UniformDestination, UniformSet, Test(87)]).picks(VOTE),
    op("SHFL", 0x189, Does::Shuffle, &[Set(81), OUT, Register(24), ShuffleControl]).picks(&[(58, &[Idx, Up, Down, Bfly])]),

    // Shared, generic and local memory.
    op("LDS", 0x184, Does::Shared(Kind::Load), &[OUT, ScaledAddress(32)]).picks(&[SIZE, (76, &[Plain, U])]),
    op("STS", 0x188, Does::Shared(Kind::Store), &[ScaledAddress(64), Register(32)]).picks(&[SIZE]),
    op("LDSM", 0x03b, Does::Shared(Kind::MatrixLoad), &[OUT, ShortAddress(32)]).picks(LOADED_MATRIX).width(1, &[(X2, 2), (X4, 4)]),
    op("STSM", 0x044, Does::Shared(Kind::MatrixStore), &[ShortAddress(64), Register(32)]).picks(STORED_MATRIX),
    INCREMENT.picks(&[(0, &[Popc]), (87, &[Inc, Other]), (73, &[B32, Other])]).archs(80, 89),
    INCREMENT.picks(&[(0, &[Popc]), (0, &[Inc]), (73, &[B32, Other])]),
    op("ATOMS", 0x18c, Does::Shared(Kind::Atomic), &[OUT, ScaledAddress(64), Register(32)]).picks(&[ATOMIC, ATOMIC_SIZE]),
    op("ATOMS", 0x18d, Does::Shared(Kind::Atomic), &[Set(81), ScaledAddress(64), Register(32), Register(64)]).picks(SWAP).forms(&[2]),
    op("ATOMS", 0x18d, Does::Shared(Kind::Atomic), &[OUT, ScaledAddress(64), Register(32), Register(64)]).picks(SWAP),
    LDGSTS.picks(&[(0, &[E]), CACHING, (71, PREFETCH), SIZE, ZERO_FILL]).archs(80, 99),
    LDGSTS.picks(&[(0, &[E]), CACHING, (72, PREFETCH), (74, &[Plain, B64, B128, Other]), ZERO_FILL]),
    LD.picks(&[EXTENDED, SIZE, OLD_ORDER, OLD_SCOPE]).archs(70, 79), LD.picks(&[EXTENDED, SIZE, ORDER, SCOPE]),
    Encoding { fields: &[GenericAddress(64), Register(64)], ..ST.picks(&[EXTENDED, SIZE, OLD_ORDER, OLD_SCOPE]).forms(&[1]).archs(70, 79) },
    ST.picks(&[EXTENDED, SIZE, OLD_ORDER, OLD_SCOPE]).archs(70, 79), ST.picks(&[EXTENDED, SIZE, ORDER, SCOPE]),
    ATOM.picks(&[EXTENDED, ATOMIC, OLD_ATOMIC_SIZE, OLD_ORDER, OLD_SCOPE]).archs(70, 79), ATOM.picks(&[EXTENDED, ATOMIC, OLD_ATOMIC_SIZE, ORDER, SCOPE]).archs(80, 89),
    ATOM.picks(&[EXTENDED, ATOMIC, ATOMIC_SIZE, ORDER, SCOPE]),
    ATOM_CAS.picks(&[EXTENDED, (0, &[Cas]), ATOMIC_SIZE, OLD_ORDER, OLD_SCOPE]).archs(70, 79),
    ATOM_CAS.picks(&[EXTENDED, (0, &[Cas]), ATOMIC_SIZE, ORDER, SCOPE]),
    group_product("HGMMA", 0x1f0, &[OUT, Matrices(MatrixElement::Half)]).picks(&[(75, &[F16, F32]), (76, &[Plain, Bf16, Tf32, Other])]),
    group_product("IGMMA", 0x1f1, &[OUT, Matrices(MatrixElement::Byte)]), group_product("BGMMA", 0x1f2, &[OUT, Matrices(MatrixElement::Bit)]),
    group_product("QGMMA", 0x1f3, &[OUT, Matrices(MatrixElement::Quarter)]).picks(&[(75, &[F16, F32])]),
    op("LDL", 0x183, Does::LoadLocal, &[OUT, ShortAddress(32)]).picks(&[SIZE]),
    op("STL", 0x187, Does::StoreLocal, &[ShortAddress(64), Register(32)]).picks(&[SIZE]),

    // Control flow.
    op("BRA", 0x147, Does::Branch, &[UniformTest(24), Test(87), Target]).forms(&[2]).picks(&[(32, &[Other, U, Other, Other])]),
    op("BRA", 0x147, Does::Branch, &[Test(87), Target]).when(32, 2, 1).when(84, 1, 1).picks(&[(0, &[U]), (0, &[Any])]).since(100),
    op("BRA", 0x147, Does::Branch, &[Test(87), Target]).picks(&[(32, &[Plain, U, Div, Conv])]),
    op("BRX", 0x149, Does::IndirectBranch, &[]), op("JMX", 0x14c, Does::IndirectBranch, &[]), op("JMP", 0x14a, Does::IndirectBranch, &[]),
    op("BRXU", 0x158, Does::IndirectBranch, &[]), op("JMXU", 0x159, Does::IndirectBranch, &[]),
    op("CALL", 0x144, Does::Call, &[Test(87), Target]).forms(&[4]), op("CALL", 0x144, Does::Call, &[Test(87)]), op("CALL", 0x143, Does::Call, &[Test(87)]),
    op("RET", 0x150, Does::Return, &[Test(87)]), op("EXIT", 0x14d, Does::Exit, &[Test(87)]),
    op("KILL", 0x15b, Does::Exit, &[Test(87)]), op("BPT", 0x15c, Does::Exit, &[]),
    op("BSSY", 0x145, Does::Diverge, &[Barrier]), op("BSYNC", 0x141, Does::Converge, &[Barrier]), op("BREAK", 0x142, Does::Break, &[Test(87), Barrier]),

    // Values from memory and tensor cores.
    op("LDG", 0x181, Does::Data, &[Set(81), OUT, Register(24)]).picks(&[SIZE]),
    op("LDG", 0x17e, Does::Data, &[Destination(64), OUT]).picks(&[(0, &[B256])]),
    FETCHED, Encoding { code: 0x1a9, ..FETCHED }, Encoding { code: 0x1a3, ..FETCHED.picks(&[]).width(4, &[]) },
    Encoding { name: "ATOM", code: 0x1a2, ..FETCHED.picks(&[]).width(4, &[]) },
    tensor("HMMA", 0x036, 2).archs(70, 89),
    tensor("HMMA", 0x03c, 2).picks(&[(76, &[Plain, F32])]).width(2, &[(SmallTile, 2), (F32, 4)]),
    tensor("IMMA", 0x037, 2).archs(70, 79), tensor("IMMA", 0x037, 4).width(4, &[(SmallTile, 2)]),
    tensor("DMMA", 0x03f, 8).picks(&[(76, &[SmallTile, Plain, Plain, Plain])]).width(8, &[(SmallTile, 4)]),
    tensor("BMMA", 0x03d, 4), tensor("QMMA", 0x07a, 4), tensor("OMMA", 0x07f, 4), tensor("MOVM", 0x03a, 1), 
    op("LDTM", 0x1ee, Does::Data, &[OUT, TensorMemoryWidth]), result("LDGMC", 0x1a5, 4).picks(&[(0, &[Other])]),
    texture("TEX", 0x160), texture("TEX", 0x161), texture("TEX", 0x162), texture("TLD4", 0x163), texture("TLD4", 0x164), texture("TLD4", 0x165),
    texture("TLD", 0x166), texture("TLD", 0x167), texture("TLD", 0x168), texture("TXD", 0x16c), texture("TXD", 0x16d), texture("TXD", 0x16e),
    tensor("SULD", 0x197, 4), tensor("SULD", 0x198, 4), tensor("SULD", 0x199, 4), tensor("SULD", 0x19a, 4),

    // Arithmetic that replay does not compute.
    binary("FSET", 0x00a), binary("FSWZADD", 0x022),
    ternary("IDP", 0x026), ternary("FMNMX3", 0x076), ternary("VHMNMX", 0x047), ternary("I2IP", 0x039), ternary("F2IP", 0x043),
    binary("HADD2", 0x030), binary("HMUL2", 0x032), binary("HSET2", 0x033), binary("HMNMX2", 0x040),
    unary("I2I", 0x038), unary("F2FP", 0x03e),
    op("VABSDIFF", 0x014, Does::Opaque, &[OUT, Set(81), A]), op("VABSDIFF4", 0x015, Does::Opaque, &[OUT, Set(81), A]),
    binary("DMUL", 0x028).width(2, &[]), op("DADD", 0x029, Does::Opaque, &[OUT, A]).width(2, &[]), ternary("DFMA", 0x02b).width(2, &[]),
    ternary("FFMA2", 0x049).width(2, &[]), binary("FMUL2", 0x04a).width(2, &[]), binary("FADD2", 0x04b).width(2, &[]),
    comparison("DSETP", 0x02a), comparison("HSETP2", 0x034), op("FCHK", 0x102, Does::Opaque, &[Set(81), A, Second]),
    comparison("PLOP3", 0x01d), comparison("PLOP3", 0x01e), comparison("PLOP3", 0x01f),
    comparison("UPLOP3", 0x09d).on_uniform_path(), comparison("UPLOP3", 0x09e).on_uniform_path(), comparison("UPLOP3", 0x09f).on_uniform_path(),
    unary("F2F", 0x104).width(1, PAIR_IF_DOUBLE),
    unary("F2F", 0x110).picks(DOUBLE_RESULT).width(1, PAIR_IF_DOUBLE),
    unary("I2F", 0x112).picks(DOUBLE_RESULT).width(1, PAIR_IF_DOUBLE), unary("FRND", 0x113).width(2, &[]),
    binary("UFSET", 0x052).on_uniform_path(), unary("UF2FP", 0x0ba).on_uniform_path(),
    unary("UF2F", 0x05b).on_uniform_path(), unary("UI2I", 0x04e).on_uniform_path(),
    op("UCLEA", 0x0bc, Does::Opaque, &[OUT, Set(81)]).width(2, &[]).on_uniform_path(),

    // Warp-wide results, barriers and the rest.
    op("REDUX", 0x1c4, Does::Opaque, &[UniformDestination, A]), op("CREDUX", 0x0cc, Does::Opaque, &[UniformDestination, A]),
    op("MATCH", 0x1a1, Does::Opaque, &[Set(81), OUT, A]).width(1, &[]), op("QSPC", 0x1aa, Does::Opaque, &[Set(81), OUT]),
    op("ELECT", 0x02f, Does::Elect, &[Set(81), UniformDestination]), op("B2R", 0x11c, Does::Data, &[OUT, Set(81)]),
    op("SYNCS", 0x1a7, Does::Opaque, &[Set(81)]).forms(&[2]), result("SYNCS", 0x1a7, 2), result("SYNCS", 0x1b2, 2).on_uniform_path(), inert("SYNCS", 0x1b1),
    op("USETMAXREG", 0x1c8, Does::Opaque, &[Set(81)]).on_uniform_path(),
    result("LEPC", 0x14e, 2), result("ULEPC", 0x1ce, 2).on_uniform_path(), result("BMOV", 0x155, 1), result("RPCMOV", 0x153, 1),
    result("GETLMEMBASE", 0x1c0, 2), result("MOV64IUR", 0x154, 2).since(120),
    inert("NOP", 0x118), inert("DEPBAR", 0x11a), inert("ENDCOLLECTIVE", 0x11b), op("BAR", 0x11d, Does::BlockBarrier, &[]), inert("YIELD", 0x146), inert("WARPSYNC", 0x148),
    inert("RPCMOV", 0x152), inert("BMOV", 0x156), inert("BMOV", 0x157), inert("NANOSLEEP", 0x15d), inert("PMTRIG", 0x001),
    inert("PREEXIT", 0x02d), inert("ACQBULK", 0x02e), inert("ACQSHMINIT", 0x077), inert("UVIRTCOUNT", 0x04c),
    inert("STG", 0x186), inert("STG", 0x17f), inert("RED", 0x18e).archs(70, 89), inert("REDG", 0x18e), inert("REDG", 0x1a6),
    inert("CCTL", 0x18f), inert("CCTL", 0x13f), inert("CCTL", 0x140), inert("CCTLL", 0x190), inert("CCTLT", 0x191), inert("MEMBAR", 0x192),
    inert("SUST", 0x19b), inert("SUST", 0x19c), inert("SUST", 0x19d), inert("SUST", 0x19e),
    inert("CGAERRBAR", 0x1ab).forms(&[2]), inert("ERRBAR", 0x1ab), inert("LDGDEPBAR", 0x1af), inert("ARRIVES", 0x1b0),
    bulk("UTMALDG", 0x1b4, true), bulk("UTMASTG", 0x1b5, true), bulk("UTMAREDG", 0x1b6, true), inert("UTMACMDFLUSH", 0x1b7), inert("UTMAPF", 0x1b8),
    inert("UTMACCTL", 0x1b9), bulk("UBLKCP", 0x1ba, false), bulk("UBLKRED", 0x1bb, false), inert("UBLKPF", 0x1bc), inert("STAS", 0x1bd), inert("REDAS", 0x1be),
    inert("WARPGROUP", 0x1c5), inert("WARPGROUPSET", 0x15e), inert("FENCE", 0x1c6), inert("USETSHMSZ", 0x1c9),
    inert("UCGABAR_ARV", 0x1c7).forms(&[4]), inert("UCGABAR_WAIT", 0x1c7),
    inert("UTCCP", 0x1e7), inert("UTCBAR", 0x1e9), inert("STTM", 0x1ed), inert("UTCSHIFT", 0x1e6), inert("UGETNEXTWORKID", 0x1ca), inert("UMEMSETS", 0x1cb),
    inert("UTCOMMA", 0x1ea).when(63, 1, 1), inert("UTCIMMA", 0x1ea).when(72, 2, 1), inert("UTCQMMA", 0x1ea).when(72, 2, 3), inert("UTCHMMA", 0x1ea),
    op("UTCATOMSWS", 0x1e3, Does::Opaque, &[Set(81), OUT]).forms(&[2]).on_uniform_path(), result("UTCATOMSWS", 0x1e3, 1).on_uniform_path(),
];
