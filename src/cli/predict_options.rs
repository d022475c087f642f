//! This file defines the options in which `predict` is given its question.
//!
//! Clap shows doc comments to the user, so notes for the programmer are ordinary comments here.

use clap::{Args, ValueEnum};

use super::opcodes::{NamedOp, named_op};
use super::values;
use crate::analysis::predict::{CuteLayout, ElementSize, LayoutError, LetBinding, TritonLayout};
use crate::cuda::index::informal_type_bits;
use crate::profile::{Arch, Dim3};

#[derive(Args)]
#[command(group = clap::ArgGroup::new("access").args(["index", "addresses", "at"]))]
pub struct QuestionOptions {
    /// An element's index: a C expression over tx ty tz tid lane warp. Repeat it for each access to
    /// the array; a prefix (load:, store:, atomic: or an opcode) sets that one's kind. The first three keep the width of --op
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, required_unless_present_any = ["addresses", "at", "row"])]
    pub index: Vec<String>,
    /// The array's layout as CuTe prints it or in C++, as in 'Sw<3,3,3> o _0 o (_16,_64):(_64,_1)'. Or a shared layout of Gluon or Triton's IR, as in 'SwizzledSharedLayout(8, 1, 8, [1, 0])'
    #[arg(long, requires = "at", conflicts_with_all = ["index", "addresses", "row"], value_parser = layout)]
    pub layout: Option<GivenLayout>,
    /// The array's shape, for a layout of Gluon or Triton
    #[arg(long, value_name = "ROWS,COLUMNS", requires = "layout", value_parser = shape)]
    pub shape: Option<[u32; 2]>,
    /// A lane's coordinates in --layout, as in 'lane%16, lane/16*8'. It repeats and takes prefixes as --index does
    #[arg(long, value_name = "EXPR,...", requires = "layout", allow_hyphen_values = true)]
    pub at: Vec<String>,
    /// Each lane's byte address, lane 0 first; lanes without one are inactive
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', value_parser = values::address)]
    pub addresses: Vec<u32>,
    /// For cp.async, the index of the element that each lane copies, in a 256-byte aligned global array
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub source_index: Option<String>,
    /// For cp.async, each lane's global byte address; only the low 32 bits matter
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', value_parser = values::global_address, conflicts_with = "source_index")]
    pub source_addresses: Vec<u32>,
    /// The element's type (float, half, bf16, fp8, fp4, float4), or its size in bytes [default: what the layout or a PTX name says, else the width of --op, else float]
    #[arg(long = "type", value_name = "TYPE", value_parser = element)]
    pub element: Option<ElementSize>,
    /// The instruction, such as LDS.128, ATOMS.CAS, ld.shared.v2.f32, ldmatrix.x4.trans, stmatrix.x4, wmma.load or cp.async.cg
    #[arg(long, value_parser = named_op)]
    pub op: Option<NamedOp>,
    /// The access is a store
    #[arg(long, conflicts_with = "op")]
    pub store: bool,
    /// The block's size
    #[arg(long, value_name = "X[,Y,Z]", default_value = "32")]
    pub block: Dim3,
    /// An expression over the lane and earlier names (N=32, row=lane%16), a loop that leaves out its end (k=0..N, k=0..32:8), or values that get a row each (P=64,65)
    #[arg(long = "let", short = 'D', value_name = "NAME=VALUES", visible_aliases = ["define", "for"], value_parser = values::binding)]
    pub bindings: Vec<LetBinding>,
    /// Only threads for which this holds take part
    #[arg(long = "if", value_name = "EXPR")]
    pub condition: Option<String>,
    /// The active lanes
    #[arg(long, value_name = "HEX", default_value = "ffffffff", value_parser = values::mask)]
    pub mask: u32,
    /// Elements in a row, for the padding and as wmma's leading dimension [default: from the index]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    pub row: Option<u32>,
    /// The architecture; all from sm_50 on have the same banks
    #[arg(long, value_name = "SM", default_value = "sm_90")]
    pub arch: Arch,
    /// The bank mode of sm_3x, in bytes
    #[arg(long, value_enum, default_value = "4", visible_alias = "bank-mode")]
    pub bank_size: BankSize,
}

#[derive(Clone)]
pub enum GivenLayout {
    Cute(Box<CuteLayout>),
    Triton(TritonLayout),
}

fn layout(text: &str) -> Result<GivenLayout, LayoutError> {
    match TritonLayout::parse(text) {
        Some(layout) => layout.map(GivenLayout::Triton),
        None => Ok(GivenLayout::Cute(Box::new(text.parse()?))),
    }
}

/// Parses `--shape`, which may also be written `[32, 64]` or `32x64`.
fn shape(text: &str) -> Result<[u32; 2], &'static str> {
    let lengths =
        text.trim_matches(['[', ']', '(', ')', ' ']).split([',', 'x']).map(|length| length.trim().parse().ok());
    lengths
        .collect::<Option<Vec<_>>>()
        .and_then(|lengths| lengths.try_into().ok())
        .ok_or("expected two lengths, as in 32,64")
}

// The bytes in a bank, which only Kepler lets a program choose.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum BankSize {
    #[value(name = "4")]
    Four,
    #[value(name = "8")]
    Eight,
}

/// Parses `--type`, which is a type's name or a size in bytes.
fn element(text: &str) -> Result<ElementSize, String> {
    let given_bits = text.parse::<u32>().ok().map(|bytes| bytes.saturating_mul(8));
    let Some(bits) = given_bits.or_else(|| informal_type_bits(text)) else {
        return Err("expected a type such as float, half, bf16, fp8, fp4, double or int4, or a size in bytes".into());
    };
    ElementSize::from_bits(bits).ok_or_else(|| {
        format!("no one instruction moves {} bytes; index its fields, as in --type float --index '3*tx'", bits / 8)
    })
}
