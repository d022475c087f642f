//! The expected values follow from Python's rules for strings, scopes and indexes.

use std::collections::BTreeSet;

use super::*;
use crate::profile::{FilePosition, Provenance, SourceText};

const KERNEL: &str = "__global__ void k(float* a) {\n  __shared__ float t[32][32];\n  a[0] = t[1][2];\n}";

fn only_string(script: &str) -> CudaString {
    let mut strings = CudaString::all_in(script);
    assert_eq!(strings.len(), 1, "{script}");
    strings.remove(0)
}

fn at(line: u32, column: usize) -> std::ops::Range<FilePosition> {
    FilePosition { line, column }..FilePosition { line, column }
}

#[test]
fn a_string_is_built_if_anything_makes_other_text_of_it() {
    for (usage, is_built) in [
        ("RawKernel(S, 'k')", false),
        ("load_inline('m', cuda_sources=[S])", false),
        ("Program(textwrap.dedent(S).strip().encode())", false),
        ("RawKernel(HEADER + S)", true),
        ("RawKernel(S % sizes)", true),
        ("RawKernel(S.replace('T', 'float'))", true),
        ("RawKernel(Template(S).substitute(n=1))", true),
        ("RawKernel(f'{S}')", true),
        ("RawKernel('\\n'.join([A, S]))", true),
        ("code = S\ncode += more", true),
        ("def make(text): return RawKernel(text)\nmake(S)", false),
        ("def make(text): return RawKernel(text.replace('T', 'int'))\nmake(S)", true),
        ("self.code = S\nself.code.replace('T', 'int')", true),
        ("codes = {'k': S}\ncodes['k'].format(n=2)", true),
        ("RawKernel(S)\ndef other(): return S.format(n=2)", true),
    ] {
        assert_eq!(only_string(&format!("S = '''{KERNEL}'''\n{usage}")).is_built, is_built, "{usage}");
    }
    assert!(only_string("S = f'__global__ void {name}();'").is_built);
}

#[test]
fn a_view_keeps_lines_and_columns_and_decodes_escapes() {
    let string = only_string("é = 1\né = '''\\\n__global__ \\\\\nvoid k() { asm(\"\\\\n\"); }''' + ''");
    assert_eq!(
        Vec::from_iter(string.view().into_values()),
        ["", "        ", "__global__ \\", "void k() { asm(\"\\n\"); }"]
    );
    assert_eq!(string.value_lines()[0], (3, "__global__ \\".to_owned()));
}

#[test]
fn an_edit_must_not_end_the_string_or_follow_an_escape() {
    let string = only_string("S = \"\"\"\n__global__ void k() {\n  f('\\\\0', 32);\n}\"\"\"");
    assert!(string.can_take(&at(2, 0), "static_assert(N, \"why\");\n"));
    assert!(string.can_take(&at(3, 2), "g();"));
    for (place, text) in
        [(at(3, 11), "3"), (at(2, 0), "#define A \\\n"), (at(4, 1), "// \"x\""), (at(1, 0), "x"), (at(5, 0), "x")]
    {
        assert!(!string.can_take(&place, text), "{text}");
    }
    assert!(!only_string("S = '__global__ void k() {}'").can_take(&at(1, 5), "int f();\n"));
}

fn aligned(script: &str, text: Option<&str>, first_line: u32, body: &[u32]) -> Option<u32> {
    let text = text.map(|text| SourceText::whole(text, Provenance::Embedded));
    let body = BTreeSet::from_iter(body.iter().copied());
    let compiled = CompiledLines { kernel: "k", text: text.as_ref(), first_line, body, arrays: vec!["t"] };
    Some(compiled.align(&only_string(script))?.0[&(first_line + 2)])
}

#[test]
fn compiled_lines_are_found_by_their_text_or_by_the_kernels_head() {
    let script = format!("import x\n\nS = '''\n{KERNEL}'''");
    let generated = format!("#include <a>\n#include <b>\n\n{KERNEL}");
    assert_eq!(aligned(&script, Some(&generated), 4, &[]), Some(6));
    assert_eq!(aligned(&script, None, 4, &[4, 6, 7]), Some(6));
    assert_eq!(aligned(&script.replace("[32][32]", "[32][33]"), Some(&generated), 4, &[]), None);
    assert_eq!(aligned(&script, None, 4, &[4, 6, 9]), None);
    assert_eq!(aligned(&script.replace("t[", "u["), None, 4, &[4, 6, 7]), None);
    let formatted = script.replace("'''\n", "f'''\n").replace('{', "{{").replace('}', "}}").replace("32", "{N}");
    assert_eq!(aligned(&formatted, Some(&generated), 4, &[]), Some(6));
}

fn only_array(script: &str) -> PythonArray {
    shared_arrays(script, KernelContext { name: "k", block: Some(Dim3([32, 8, 1])), other_scripts: &[] }).remove(0)
}

/// Reads a Numba kernel with a 32×32 array `t` and these statements, for a block of 32×8.
fn row_length(before: &str, statements: &str) -> Result<Vec<String>, ObstacleKind> {
    let script = format!(
        "{before}\ndef k(a, n):\n    t = cuda.shared.array((W, W), float32)\n    x, y = cuda.threadIdx.x, cuda.threadIdx.y\n    {statements}\n"
    );
    let ArrayFramework::Numba(length) = only_array(&script).framework else { panic!("{script}") };
    length
        .map(|length| length.padded(1, "why").into_iter().map(|(_, text)| text).collect())
        .map_err(|obstacle| obstacle.kind)
}

#[test]
fn a_numba_row_grows_only_if_every_use_is_an_element_of_it() {
    use ObstacleKind::{Cooperative, LeavesRow, UnknownRoom, WholeUse};
    for (statements, obstacle) in [
        ("a[0] = t[x, y] + t[n][W - 1 - x] + t[y, n % W] + t[0, x ^ y]", None),
        ("for i in range(y, W, 8): t[x, i] += 1", None),
        ("for j in range(0, W, 8): t[x, y + j] = 0", None),
        ("for j in range(1, W, 8): t[x, y + j] = 0", Some(LeavesRow)),
        ("cuda.atomic.add(t, (y, x), 1)", None),
        ("a[0] = t[y, -1]", Some(LeavesRow)),
        ("a[0] = t[y, x - 1]", Some(LeavesRow)),
        ("a[0] = t[0, y * W + x]", Some(LeavesRow)),
        ("a[0] = t[y, n]", Some(LeavesRow)),
        ("x += 1; a[0] = t[y, x]", Some(LeavesRow)),
        ("x = x + 1; a[0] = t[y, x]", Some(LeavesRow)),
        ("for i in range(W, 0, -1): t[x, i] = 0", Some(LeavesRow)),
        ("t[y, :] = 0", Some(WholeUse)),
        ("row = t[y]", Some(WholeUse)),
        ("a[0] = t.shape[1]", Some(WholeUse)),
        ("helper(t)", Some(WholeUse)),
        ("more = cuda.shared.array(0, float32)", Some(UnknownRoom)),
        ("cuda.cg.this_grid().sync()", Some(Cooperative)),
    ] {
        assert_eq!(row_length("W = 32", statements).err(), obstacle, "{statements}");
    }
}

#[test]
fn a_named_length_gets_a_second_constant_only_if_it_has_one_value() {
    assert_eq!(row_length("W, H = 2 * 16, 8", "pass").unwrap(), ["\nW_PLUS_1 = W + 1  # why", "W_PLUS_1"]);
    assert_eq!(
        row_length(
            "W = 32
W_PLUS_1 = W + 1",
            "pass"
        )
        .unwrap(),
        ["W_PLUS_1"]
    );
    for (before, obstacle) in [
        (
            "W = 32
if small: W = 16",
            ObstacleKind::UnknownShape,
        ),
        ("from sizes import W", ObstacleKind::UnknownShape),
        ("W = int(sys.argv[1])", ObstacleKind::UnknownShape),
        (
            "W = 32
def f():
    global W
    W = 8",
            ObstacleKind::UnknownShape,
        ),
        ("if big: W = 32", ObstacleKind::Declaration),
        (
            "W = 32
W_PLUS_1 = 7",
            ObstacleKind::Declaration,
        ),
        (
            "W = 32
globals()['W'] = 64",
            ObstacleKind::Overridden,
        ),
    ] {
        assert_eq!(row_length(before, "pass"), Err(obstacle), "{before}");
    }
}

#[test]
fn a_gluon_shape_is_known_only_if_all_launches_agree() {
    for (host, length) in [
        ("k[grid](x, 32)", Some(32)),
        ("k[grid](x)", Some(8)),
        (
            "def run(N): k[grid](x, N=N)
run(64)
other(N=16)",
            Some(64),
        ),
        (
            "k[grid](x, N=32)
k[grid](x, N=64)",
            None,
        ),
        ("k[grid](x, **sizes)", None),
        ("other(N=16)", None),
    ] {
        let script = format!(
            "def k(x, N: gl.constexpr = 8):
    t = gl.allocate_shared_memory(gl.float16, [N], layout)
{host}"
        );
        assert_eq!(only_array(&script).dimensions, [length], "{host}");
    }
}

#[test]
fn a_string_that_is_a_statement_is_a_comment() {
    assert!(
        CudaString::all_in(&format!(
            "'''{KERNEL}'''
def f():
    '''{KERNEL}'''"
        ))
        .is_empty()
    );
}

#[test]
fn a_gluon_layout_changes_only_if_the_array_is_just_loaded_and_stored() {
    let swizzle = GluonSwizzle { vec: 1, per_phase: 1, max_phase: 32 };
    for (statements, obstacle) in [
        ("view = t.index(0).permute([1, 0]); view.store(v); w = t.index(1).load(l)", None),
        ("tma.async_copy_global_to_shared(d, [0, 0], bar, t.index(0))", Some(ObstacleKind::WholeUse)),
        ("view = t.index(0); acc = warpgroup_mma(a, view, acc)", Some(ObstacleKind::WholeUse)),
        ("t._reinterpret(gl.int8, [64], other).load(l)", Some(ObstacleKind::WholeUse)),
        ("u = gl.allocate_shared_memory(gl.int8, [8, 8], layout)", Some(ObstacleKind::SharedLayout)),
    ] {
        let script = format!(
            "def k(N):\n    layout: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, order=[0, 1])\n    \
             t = gl.allocate_shared_memory(gl.float16, [2, N, 16], layout)\n    {statements}\nk[1](N=64)"
        );
        let array = only_array(&script);
        assert_eq!((array.element_bytes, &array.dimensions[..]), (Some(2), &[Some(2), Some(16), Some(64)][..]));
        let edits = array.gluon_layout().unwrap().with_swizzle(swizzle);
        assert_eq!(edits.err().map(|obstacle| obstacle.kind), obstacle, "{statements}");
    }
}
