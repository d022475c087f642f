//! Shared arrays have no symbols; `-lineinfo` keeps the PTX that declares them.

use memchr::memmem;
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use super::Elf;
use crate::profile::{KernelName, SharedArray};

const ENTRY: &[u8] = b".entry ";
const SHARED: &[u8] = b".shared .align ";
const MAX_ARRAYS: usize = 256;

/// By a kernel's symbol, the arrays that its PTX mentions, in the order of their declarations.
pub type ArraysByKernel = FxHashMap<String, Vec<SharedArray>>;

pub fn shared_arrays(elf: &Elf<'_>) -> ArraysByKernel {
    let is_ptx = |name: &str| name.starts_with(".nv_debug_ptx_txt");
    let texts = elf.sections().filter(|section| section.name().is_ok_and(is_ptx));
    texts.filter_map(|section| section.data().ok()).flat_map(arrays_in).collect()
}

/// Lines of `ptx` end in NUL.
fn arrays_in(ptx: &[u8]) -> ArraysByKernel {
    let bounds: Vec<_> = memmem::find_iter(ptx, ENTRY).chain([ptx.len()]).collect();
    // Variables at file scope come before the first kernel.
    let at_file_scope: Vec<_> = declarations(&ptx[..bounds[0]]).take(MAX_ARRAYS).collect();
    let of_kernel = |bounds: &[usize]| {
        let body = &ptx[bounds[0] + ENTRY.len()..bounds[1]];
        let symbol = str::from_utf8(body.split(|&byte| byte == b'(').next()?).ok()?;
        let used = at_file_scope.iter().filter(|(symbol, _)| mentions(body, symbol)).cloned();
        Some((symbol.to_owned(), used.chain(declarations(body)).take(MAX_ARRAYS).map(|(_, array)| array).collect()))
    };
    bounds.windows(2).filter_map(of_kernel).collect()
}

fn mentions(ptx: &[u8], symbol: &str) -> bool {
    let is_apart =
        |at: usize| ptx.get(at).is_none_or(|&byte| !byte.is_ascii_alphanumeric() && !b"_$%.".contains(&byte));
    memmem::find_iter(ptx, symbol).any(|at| is_apart(at.wrapping_sub(1)) && is_apart(at + symbol.len()))
}

fn declarations(ptx: &[u8]) -> impl Iterator<Item = (&str, SharedArray)> {
    memmem::find_iter(ptx, SHARED)
        .filter_map(|at| declaration(ptx[at + SHARED.len()..].split(|&byte| byte == 0).next()?))
}

/// Reads the `4 .b8 symbol[4096];` of a declaration, or its dynamic or scalar form.
fn declaration(line: &[u8]) -> Option<(&str, SharedArray)> {
    let mut words = str::from_utf8(line).ok()?.split_whitespace();
    let align = words.next()?.parse().ok()?;
    let element_bits: u32 = words.next()?.get(2..)?.parse().ok()?;
    let declarator = words.next()?.trim_end_matches([';', ']']);
    let (symbol, length) = declarator.split_once('[').unwrap_or((declarator, "1"));
    let qualified = KernelName::from_symbol(symbol).signature;
    let name = qualified.rsplit("::").next()?.to_owned();
    let bytes = length.parse::<u32>().ok().and_then(|length| length.checked_mul(element_bits / 8));
    Some((symbol, SharedArray { name, bytes, align }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_kernels_own_arrays() {
        let ptx = b".extern .shared .align 16 .b8 pool[];\0.extern .shared .align 16 .b8 u32[];\0\
            .visible .entry _Z1fv()\0.shared .align 4 .b8 _ZZ1fvE4tile[4096];\0\
            .shared .align 8 .u64 _ZZ1fvE4flag;\0mov.u32 %r1, pool;\0\
            .visible .entry _Z1gv()\0.shared .align 4 .b8 _ZZ1gvE5other[64];\0";
        let arrays = &arrays_in(ptx)["_Z1fv"];
        let found: Vec<_> = arrays.iter().map(|array| (array.name.as_str(), array.bytes)).collect();
        assert_eq!(found, [("pool", None), ("tile", Some(4096)), ("flag", Some(8))]);
    }
}
