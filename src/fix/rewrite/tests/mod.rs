//! Tests the rewriter on small kernels, each with a use that a careless edit would break. The expected patch or
//! refusal follows from the rules of C++. This file has the helpers that the others share.

mod builds;
mod memory;
mod proofs;
mod style;
mod uses;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{BufferGroup, ProfiledFacts, Rewrite, rewrite};
use crate::cuda::{CompiledFacts, KernelSource, Neighbour, Neighbours, Pin, ProjectContext, UnitCache};
use crate::fix::layouts::{Layout, PitchSwizzle, SourceEdit, SwizzleKey, SwizzledIndex};
use crate::fix::refusal::RefusalReason;
use crate::profile::{Dim3, KernelName, Location, Provenance, SourceText, Sources};

/// Rows of 32 floats are padded by one float.
const PAD: Layout = Layout::Pad { row_bytes: 128, pad_bytes: 4 };
/// Rows of 32 floats are padded by one `float4`.
const WIDE_PAD: Layout = Layout::Pad { row_bytes: 128, pad_bytes: 16 };
/// A matrix of 32 by 32 floats is transposed.
const TRANSPOSE: Layout = Layout::Transpose { row_bytes: 128, field_bytes: 4, rows: 32 };
/// Rows of 32 floats get the textbook swizzle, `x ^ (y & 31)`.
const SWIZZLE: Layout = Layout::Swizzle { row_bytes: 128, chunk_bytes: 4, bits: 5, key: SwizzleKey::Low };

/// Rewrites an `array` of the kernel with the full `name`. The profiled launch has 32 threads and every argument is 32.
/// `neighbour` is the text of another file of the project.
fn rewrite_of(
    code: &str,
    neighbour: &str,
    name: &str,
    array: &str,
    layout: Layout,
    edit: &SourceEdit,
) -> Result<Rewrite, RefusalReason> {
    let name = KernelName::new(name, None);
    let sources = Arc::new(Sources([("k.cu".into(), Arc::new(SourceText::whole(code, Provenance::Embedded)))].into()));
    let neighbours = Neighbours(vec![Neighbour::new("other.cu".into(), neighbour.into())]);
    let units = UnitCache::new(Arc::new(ProjectContext { neighbours, ..ProjectContext::default() }));
    let unit = units.unit_of(&sources, &"k.cu".into(), None, &[]).unwrap();
    let line = Location {
        file: "k.cu".into(),
        line: code.lines().position(|line| line.contains(&format!("void {}(", name.function()))).unwrap() as u32 + 1,
    };
    let known = CompiledFacts { block: Some(Dim3([32, 1, 1])), arrays: &[], argument: &|_, _| Some(32) };
    let source = KernelSource::new(unit, &name, &line, known).unwrap();
    let id = source
        .profiled()
        .ids()
        .find(|&id| source.profiled().buffer(id).name.rsplit('.').next() == Some(array))
        .unwrap();
    let is_dynamic = code.contains("extern __shared__");
    let profiled = ProfiledFacts {
        static_bytes: if is_dynamic { 0 } else { 4096 },
        dynamic_bytes: if is_dynamic { 8192 } else { 0 },
        conflicted_lines: every_line(code),
        widest_bytes: 16,
    };
    let group = BufferGroup::new(&source, &source.instances, &[id], profiled).map_err(|refusal| refusal.reason)?;
    rewrite(&group, layout, edit).map_err(|refusal| refusal.reason)
}

/// Rewrites the buffer `t`, and returns the patched `code`.
fn rewritten_beside(
    code: &str,
    neighbour: &str,
    name: &str,
    layout: Layout,
    edit: &SourceEdit,
) -> Result<String, RefusalReason> {
    let rewrite = rewrite_of(code, neighbour, name, "t", layout, edit)?;
    let mut lines: Vec<_> = code.lines().map(str::to_owned).collect();
    for replacement in rewrite.replacements.iter().rev() {
        lines[replacement.range.start.line as usize - 1]
            .replace_range(replacement.range.start.column..replacement.range.end.column, &replacement.text);
    }
    Ok(lines.join("\n"))
}

fn every_line(code: &str) -> BTreeSet<Location> {
    (1..=code.lines().count() as u32).map(|line| Location { file: "k.cu".into(), line }).collect()
}

/// Rewrites a kernel that is no template and is alone in its project.
fn rewritten(code: &str, layout: Layout, edit: &SourceEdit) -> Result<String, RefusalReason> {
    rewritten_beside(code, "", "k()", layout, edit)
}

/// Pads the last dimension of `t`.
fn padded(code: &str, layout: Layout) -> Result<String, RefusalReason> {
    let Layout::Pad { pad_bytes, .. } = layout else { unreachable!() };
    rewritten(code, layout, &SourceEdit::PadDimension { pad_bytes, dimensions: Vec::new() })
}

/// Widens the pitch of the flat array `t` from 32 to 33.
fn pitched(code: &str) -> Result<String, RefusalReason> {
    rewritten(code, PAD, &SourceEdit::PadPitch { pitch: String::new(), before: 32, after: 33 })
}

/// A file that has `before` and then the kernel `k` with `body`, in which `x` is `threadIdx.x`.
fn kernel(before: &str, body: &str) -> String {
    format!("{before}\n__global__ void k(float* g, int n) {{\nint x = threadIdx.x;\n{body}\n}}")
}

/// A file like that of [`kernel`], with a tile `t[32][32]` that is read down a column before `body`.
fn tile(before: &str, body: &str) -> String {
    kernel(before, &format!("__shared__ float t[32][32];\ng[x] = t[x][0];\n{body}"))
}

/// Asserts that there is a patch, and that the patched code has each of `parts`.
#[track_caller]
fn assert_has(code: Result<String, RefusalReason>, parts: &[&str]) {
    let code = code.unwrap();
    for part in parts {
        assert!(code.contains(part), "`{part}` is not in\n{code}");
    }
}

/// Whether the column `c`, which `statements` define, needs no carry when a flat array's pitch grows.
#[track_caller]
fn keeps_column(before: &str, statements: &str) -> bool {
    let body = format!("__shared__ float t[32 * 32];\nt[x * 32] = t[x * 32 + 1];\n{statements} g[x] = t[x * 32 + c];");
    let patched = pitched(&kernel(before, &body)).unwrap();
    let kept = ["g[x] = t[x * t_pitch + c];", "g[x] = t[x * 33 + c];"].iter().any(|text| patched.contains(text));
    let carried = ["+ c + c / 32]", "t[x * 32 + c + (x * 32 + c) / 32]", "t[t_column(x * 32 + c, 32, 1)]"]
        .iter()
        .any(|text| patched.contains(text));
    assert_ne!(kept, carried, "{patched}");
    kept
}

#[test]
fn damaged_source_causes_no_panic() {
    let code =
        include_str!("../../../../validation/practice/fa.before.cu").replace("flash_fwd", "k").replace("sK", "t");
    let pieces = [
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        "#if 0\n",
        "#define a(b) a(b##b",
        "<",
        "&",
        "*",
        "\"",
        "/*",
        ";",
        "4294967296",
        "\\\n",
        "é",
    ];
    let body = code.find("const int lane").unwrap();
    for seed in 0..60_u64 {
        let number = |salt: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&salt.to_le_bytes(), seed) as usize;
        let mut damaged = code.clone();
        damaged.insert_str(body + number(0) % (code.len() - body), pieces[number(1) % pieces.len()]);
        let sources =
            Arc::new(Sources([("k.cu".into(), Arc::new(SourceText::whole(&damaged, Provenance::Embedded)))].into()));
        let Some(unit) = UnitCache::default().unit_of(&sources, &"k.cu".into(), None, &[]) else { continue };
        let line = Location { file: "k.cu".into(), line: code[..body].lines().count() as u32 };
        let Some(source) = KernelSource::new(unit, &KernelName::new("k()", None), &line, CompiledFacts::NOTHING) else {
            continue;
        };
        let profiled = ProfiledFacts {
            static_bytes: 0,
            dynamic_bytes: 24_576,
            conflicted_lines: every_line(code.as_str()),
            widest_bytes: 16,
        };
        for group in source
            .profiled()
            .ids()
            .filter_map(|id| BufferGroup::new(&source, &source.instances, &[id], profiled.clone()).ok())
        {
            let edits =
                rewrite(&group, WIDE_PAD, &SourceEdit::PadPitch { pitch: String::new(), before: 64, after: 72 });
            assert!(edits.is_err() || edits.is_ok_and(|edits| !edits.replacements.is_empty()));
        }
    }
}
