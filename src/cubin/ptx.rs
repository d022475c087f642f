//! Shared arrays have no symbols; `-lineinfo` keeps the PTX that declares them.

use memchr::memmem;
use object::{Object, ObjectSection};

use super::Elf;
use crate::profile::{KernelName, SharedArray};

/// The arrays that a kernel's PTX mentions, in the order of their declarations.
pub fn shared_arrays(elf: &Elf<'_>, symbol: &str) -> Vec<SharedArray> {
    let is_ptx = |name: &str| name.starts_with(".nv_debug_ptx_txt");
    let texts = elf.sections().filter(|section| section.name().is_ok_and(is_ptx));
    texts.filter_map(|section| section.data().ok()).find_map(|ptx| arrays_in(ptx, symbol)).unwrap_or_default()
}

/// Lines of `ptx` end in NUL.
fn arrays_in(ptx: &[u8], symbol: &str) -> Option<Vec<SharedArray>> {
    let start = memmem::find(ptx, format!(".entry {symbol}(").as_bytes())?;
    let end = memmem::find(&ptx[start + 1..], b".entry ").map_or(ptx.len(), |length| start + 1 + length);
    // Variables at file scope come before the first kernel.
    let file_scope = &ptx[..memmem::find(ptx, b".entry ")?];
    let body = &ptx[start..end];
    let used = |(symbol, _): &(&str, _)| memmem::find(body, symbol.as_bytes()).is_some();
    let lines = file_scope.split(|&byte| byte == 0).chain(body.split(|&byte| byte == 0));
    Some(lines.filter_map(declaration).filter(used).take(MAX_ARRAYS).map(|(_, array)| array).collect())
}

const MAX_ARRAYS: usize = 256;

/// Reads `.shared .align 4 .b8 symbol[4096];` and its `.extern` and scalar forms.
fn declaration(line: &[u8]) -> Option<(&str, SharedArray)> {
    let line = line.trim_ascii_start();
    let line = line.strip_prefix(b".extern ").or(line.strip_prefix(b".weak ")).unwrap_or(line);
    let mut words = str::from_utf8(line.strip_prefix(b".shared .align ")?).ok()?.split_whitespace();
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
        let ptx = b".extern .shared .align 16 .b8 pool[];\0.extern .shared .align 16 .b8 unused[];\0\
            .visible .entry _Z1fv()\0.shared .align 4 .b8 _ZZ1fvE4tile[4096];\0\
            .shared .align 8 .u64 _ZZ1fvE4flag;\0mov.u32 %r1, pool;\0\
            .visible .entry _Z1gv()\0.shared .align 4 .b8 _ZZ1gvE5other[64];\0";
        let arrays = arrays_in(ptx, "_Z1fv").unwrap();
        let found: Vec<_> = arrays.iter().map(|array| (array.name.as_str(), array.bytes)).collect();
        assert_eq!(found, [("pool", None), ("tile", Some(4096)), ("flag", Some(8))]);
    }
}
