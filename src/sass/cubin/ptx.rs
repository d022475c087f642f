//! Finds the names and sizes of each kernel's shared arrays.
//!
//! Shared arrays have no ELF symbols, but `-lineinfo` keeps the PTX that declares them, with a NUL at the end of each
//! line:
//!
//! ```text
//! .extern .shared .align 16 .b8 pool[];                   at file scope: belongs to the kernels that mention it
//! .visible .entry _Z1fv()
//! .shared .align 4 .b8 _ZZ1fvE4tile[4096];                `tile`, of 4096 bytes, in the kernel `f`
//! ```
//!
//! The text is not parsed, only searched for [`ENTRY`] and [`SHARED`].

use memchr::memmem;
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use super::Elf;
use crate::profile::{KernelName, SharedArray};

/// The text before a kernel's symbol.
const ENTRY: &[u8] = b".entry ";
/// The text that starts the declaration of a shared variable.
const SHARED: &[u8] = b".shared .align ";
/// The most arrays that are kept for a kernel, and for the file's scope.
const MAX_ARRAYS: usize = 256;

/// For each kernel's symbol, the arrays that its PTX declares or mentions, in the order of their declarations.
pub type ArraysByKernel = FxHashMap<String, Vec<SharedArray>>;

/// Finds the arrays in all PTX that a cubin holds.
pub fn shared_arrays(elf: &Elf<'_>) -> ArraysByKernel {
    let is_ptx = |name: &str| name.starts_with(".nv_debug_ptx_txt");
    let texts = elf.sections().filter(|section| section.name().is_ok_and(is_ptx));
    texts.filter_map(|section| section.data().ok()).flat_map(arrays_in).collect()
}

/// Finds the arrays in one PTX file. A kernel's text is taken to run up to the next kernel.
fn arrays_in(ptx: &[u8]) -> ArraysByKernel {
    let bounds: Vec<_> = memmem::find_iter(ptx, ENTRY).chain([ptx.len()]).collect();
    // Variables at file scope come before the first kernel.
    let at_file_scope: Vec<_> = declarations(&ptx[..bounds[0]]).take(MAX_ARRAYS).collect();
    let mut by_kernel = ArraysByKernel::default();
    for pair in bounds.windows(2) {
        let body = &ptx[pair[0] + ENTRY.len()..pair[1]];
        let before_parameters = body.split(|&byte| byte == b'(').next().unwrap_or(body);
        let Ok(kernel) = str::from_utf8(before_parameters) else { continue };
        let used = at_file_scope.iter().filter(|(symbol, _)| mentions(body, symbol)).cloned();
        let arrays = used.chain(declarations(body)).take(MAX_ARRAYS).map(|(_, array)| array);
        by_kernel.insert(kernel.to_owned(), arrays.collect());
    }
    by_kernel
}

/// Whether `symbol` occurs in `ptx` as a whole word.
fn mentions(ptx: &[u8], symbol: &str) -> bool {
    let is_boundary = |position: usize| {
        ptx.get(position).is_none_or(|&byte| !byte.is_ascii_alphanumeric() && !b"_$%.".contains(&byte))
    };
    memmem::find_iter(ptx, symbol)
        .any(|position| is_boundary(position.wrapping_sub(1)) && is_boundary(position + symbol.len()))
}

/// The symbol and the array of each shared declaration in `ptx`.
fn declarations(ptx: &[u8]) -> impl Iterator<Item = (&str, SharedArray)> {
    memmem::find_iter(ptx, SHARED)
        .filter_map(|position| declaration(ptx[position + SHARED.len()..].split(|&byte| byte == 0).next()?))
}

/// Reads the `4 .b8 symbol[4096];` that follows [`SHARED`]. A dynamic array has `[]`, and a scalar no brackets.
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
