//! An instruction as SASS, PTX or CuTe names it.

use std::sync::LazyLock;

use regex::Regex;

use crate::profile::{AccessKind, SharedOp};
use crate::sass::shared_op;

const EXPECTED: &str = "expected an instruction such as LDS.128, STS.U8, ATOMS.ADD, ld.shared.v4.f32, ldmatrix.x4.trans, \
                        stmatrix.x4, cp.async.cg or cp.async.ca.8";
const TOO_WIDE: &str = "a lane moves 8, 16, 32, 64 or 128 bits of shared memory, and an instruction has one width";

#[derive(Clone, Copy, Debug)]
pub struct NamedOp {
    pub op: SharedOp,
    /// The size of the elements that the name speaks of.
    pub element_bytes: Option<u32>,
}

pub fn named_op(text: &str) -> Result<NamedOp, &'static str> {
    let name = text.trim().to_lowercase();
    let parts: Vec<_> = name.split('.').map(|part| part.split("::").next().unwrap_or(part)).collect();
    let (sass, element_bytes) = match parts[..] {
        ["ldmatrix", ref suffixes @ ..] => (matrix("LDSM", suffixes)?, Some(2)),
        ["stmatrix", ref suffixes @ ..] => (matrix("STSM", suffixes)?, Some(2)),
        ["cp", "async", "cg", ref suffixes @ ..] => (copy("LDGSTS.BYPASS", suffixes, Some(16))?, None),
        ["cp", "async", "ca", ref suffixes @ ..] => (copy("LDGSTS", suffixes, None)?, None),
        ["ld", ref suffixes @ ..] if suffixes.contains(&"shared") => plain("LDS", suffixes)?,
        ["st", ref suffixes @ ..] if suffixes.contains(&"shared") => plain("STS", suffixes)?,
        ["atom" | "red", ref suffixes @ ..] if suffixes.contains(&"shared") => (atomic(suffixes)?.into(), None),
        _ => match copy_atom(&name) {
            Some(sass) => (sass, Some(2)),
            None => (name.to_uppercase().replace("SM.X", "SM."), None),
        },
    };
    let op = shared_op(&sass).filter(|op| op.kind != AccessKind::TensorRead).ok_or(EXPECTED)?;
    // The parser of SASS takes the suffixes of every opcode.
    let mut numbers = sass.split('.').filter_map(|part| part.trim_start_matches(['U', 'S']).parse::<u32>().ok());
    let fits = |number| {
        if op.kind.is_matrix() { matches!(number, 1 | 2 | 4 | 16) } else { number == op.bytes * 8 && number <= 128 }
    };
    let problem = if op.kind.is_matrix() { EXPECTED } else { TOO_WIDE };
    if numbers.all(fits) { Ok(NamedOp { op, element_bytes }) } else { Err(problem) }
}

fn matrix(opcode: &str, suffixes: &[&str]) -> Result<String, &'static str> {
    let is_idle = |suffix: &&str| matches!(*suffix, "sync" | "aligned" | "m8n8" | "trans" | "shared" | "b16");
    match suffixes.iter().copied().filter(|suffix| !is_idle(suffix)).collect::<Vec<_>>()[..] {
        ["x1"] => Ok(opcode.into()),
        [count @ ("x2" | "x4")] => Ok(format!("{opcode}.{}", &count[1..])),
        _ => Err(
            "expected 8×8 matrices of 16 bits and their number, as in ldmatrix.x4, ldmatrix.x2.trans or stmatrix.x1",
        ),
    }
}

fn copy(opcode: &str, suffixes: &[&str], only_bytes: Option<u32>) -> Result<String, &'static str> {
    const SIZE: &str = "expected the bytes of a lane, as in cp.async.ca.4, .8 or .16; cp.async.cg always copies 16";
    let bytes = match suffixes
        .iter()
        .filter(|suffix| !matches!(**suffix, "shared" | "global" | "l2"))
        .collect::<Vec<_>>()[..]
    {
        [] => only_bytes,
        [size] => {
            size.parse().ok().filter(|&bytes| only_bytes.map_or(matches!(bytes, 4 | 8 | 16), |only| bytes == only))
        }
        _ => None,
    };
    Ok(with_width(opcode, bytes.ok_or(SIZE)? * 8))
}

/// `ld.shared.v4.f32`
fn plain(opcode: &str, suffixes: &[&str]) -> Result<(String, Option<u32>), &'static str> {
    let (mut count, mut bits) = (1, None);
    for suffix in suffixes.iter().filter(|suffix| !matches!(**suffix, "shared" | "volatile")) {
        match suffix.split_at_checked(1).ok_or(EXPECTED)? {
            ("v", number @ ("2" | "4" | "8")) => count = number.parse().map_err(|_| EXPECTED)?,
            ("b" | "u" | "s" | "f", number @ ("8" | "16" | "32" | "64" | "128")) => bits = number.parse::<u32>().ok(),
            _ => return Err(EXPECTED),
        }
    }
    let bits = bits.ok_or(EXPECTED)?;
    if count * bits > 128 { Err(TOO_WIDE) } else { Ok((with_width(opcode, count * bits), Some(bits / 8))) }
}

/// Only 32-bit integers have atomics of their own. The others compile to a loop of compare-and-swap.
fn atomic(suffixes: &[&str]) -> Result<&'static str, &'static str> {
    Ok(match (suffixes.contains(&"cas"), suffixes.last().copied()) {
        (true, Some("b32")) => "ATOMS.CAS",
        (true, Some("b64")) => "ATOMS.CAS.64",
        (false, Some("b32" | "u32" | "s32")) => "ATOMS.ADD",
        (false, Some("b64")) if suffixes.contains(&"exch") => "ATOMS.EXCH.64",
        (false, Some("f32")) => "ATOMS.CAST.SPIN",
        (false, Some("f64" | "u64" | "s64" | "b64")) => "ATOMS.CAST.SPIN.64",
        _ => return Err("expected an atomic that ends in its type of 32 or 64 bits, as in atom.shared.add.u32"),
    })
}

fn with_width(opcode: &str, bits: u32) -> String {
    match bits {
        8 | 16 => format!("{opcode}.U{bits}"),
        32 => opcode.into(),
        _ => format!("{opcode}.{bits}"),
    }
}

/// `SM75_U32x4_LDSM_N`, which counts the registers that it moves.
fn copy_atom(name: &str) -> Option<String> {
    static ATOM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:cute::)?sm\d+_(u32x[124]|u16x[248])_(ldsm|stsm)_[nt]$").expect("valid"));
    let (_, [registers, opcode]) = ATOM.captures(name)?.extract();
    let count = match registers {
        "u32x4" | "u16x8" => ".4",
        "u32x2" | "u16x4" => ".2",
        _ => "",
    };
    Some(opcode.to_uppercase() + count)
}
