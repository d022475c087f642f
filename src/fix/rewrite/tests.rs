//! Each kernel has a use that a careless edit would break. What is expected follows from C++.

use std::sync::Arc;

use super::{Family, Setting, rewrite};
use crate::fix::edit::{Edit, PitchSwizzle, SwizzledIndex};
use crate::fix::layout::{Key, Layout};
use crate::fix::outcome::Reason;
use crate::profile::{Dim3, KernelName, Location, Provenance, SourceText, Sources};
use crate::source::{KernelSource, Known, Neighbour, Neighbours, Pin, Surroundings, Units};

const PAD: Layout = Layout::Pad { row_bytes: 128, pad_bytes: 4 };
const WIDE_PAD: Layout = Layout::Pad { row_bytes: 128, pad_bytes: 16 };
const SWIZZLE: Layout = Layout::Swizzle { row_bytes: 128, chunk_bytes: 4, bits: 5, key: Key::Low };

/// The file with the buffer `t` of kernel `k` rewritten, for a block of 32 threads whose arguments are 32.
fn rewritten_beside(code: &str, neighbour: &str, name: &str, layout: Layout, edit: &Edit) -> Result<String, Reason> {
    let sources = Arc::new(Sources([("k.cu".into(), Arc::new(SourceText::whole(code, Provenance::Embedded)))].into()));
    let neighbours = Neighbours(vec![Neighbour { path: "other.cu".into(), text: neighbour.into() }]);
    let units = Units::new(Arc::new(Surroundings { neighbours, ..Surroundings::default() }));
    let unit = units.of(&sources, &"k.cu".into(), None).unwrap();
    let line = Location {
        file: "k.cu".into(),
        line: code.lines().position(|line| line.contains("void k(")).unwrap() as u32 + 1,
    };
    let known = Known { block: Some(Dim3([32, 1, 1])), arrays: &[], argument: &|_, _| Some(32) };
    let source = KernelSource::new(unit, &KernelName::new(name, None), &line, known).unwrap();
    let id =
        source.profiled().ids().find(|&id| source.profiled().buffer(id).name.rsplit('.').next() == Some("t")).unwrap();
    let is_dynamic = code.contains("extern __shared__");
    let setting = Setting {
        static_bytes: if is_dynamic { 0 } else { 4096 },
        dynamic_bytes: if is_dynamic { 8192 } else { 0 },
        conflicted_lines: every_line(code),
        widest_bytes: 16,
    };
    let family = Family::new(&source, &[id], setting).map_err(|refusal| refusal.reason)?;
    let rewrite = rewrite(&family, layout, edit).map_err(|refusal| refusal.reason)?;
    let mut lines: Vec<_> = code.lines().map(str::to_owned).collect();
    for each in rewrite.replacements.iter().rev() {
        lines[each.range.start.line as usize - 1]
            .replace_range(each.range.start.column..each.range.end.column, &each.text);
    }
    Ok(lines.join("\n"))
}

fn every_line(code: &str) -> Vec<Location> {
    (1..=code.lines().count() as u32).map(|line| Location { file: "k.cu".into(), line }).collect()
}

fn rewritten(code: &str, layout: Layout, edit: &Edit) -> Result<String, Reason> {
    rewritten_beside(code, "", "k()", layout, edit)
}

fn padded(code: &str, layout: Layout) -> Result<String, Reason> {
    let Layout::Pad { pad_bytes, .. } = layout else { unreachable!() };
    rewritten(code, layout, &Edit::PadDimension { pad_bytes, dimensions: Vec::new() })
}

fn pitched(code: &str) -> Result<String, Reason> {
    rewritten(code, PAD, &Edit::PadPitch { pitch: String::new(), before: 32, after: 33 })
}

fn kernel(before: &str, body: &str) -> String {
    format!("{before}\n__global__ void k(float* g, int n) {{\nint x = threadIdx.x;\n{body}\n}}")
}

fn tile(before: &str, body: &str) -> String {
    kernel(before, &format!("__shared__ float t[32][32];\ng[x] = t[x][0];\n{body}"))
}

#[track_caller]
fn assert_has(code: Result<String, Reason>, parts: &[&str]) {
    let code = code.unwrap();
    for part in parts {
        assert!(code.contains(part), "`{part}` is not in\n{code}");
    }
}

#[test]
fn a_use_that_cannot_follow_pins_the_layout() {
    let lost = Reason::Pinned(Pin::NotFollowed);
    for (before, body, reason) in [
        ("", "memset(t, 0, 4096);", lost),
        ("", "auto f = [&](auto self) { self(self); self(self); t[0][0] = 1; }; f(f);", lost),
        ("", "unknown(&t[x][0]);", lost),
        ("", "UNKNOWN(t[x][0]) = 1;", lost),
        ("", "struct { float* p; } view{&t[0][0]};", lost),
        ("", "float* p = n ? t[x] : g; *p = 1;", lost),
        ("", "g[(size_t)t[x] & 15] = 0;", lost),
        ("", "__shared__ float u[32][32]; g[0] = (n ? t : u)[x][0];", Reason::SharedCode),
        (
            "",
            "__shared__ float u[32][32]; auto p = t, q = u; while (n--) { p[x][0] = 1; swap(p, q); }",
            Reason::SharedCode,
        ),
        ("", "for (auto& row : t) row[0] = 0;", lost),
        ("", r#"asm("ld.shared.f32 %0, [%1+128];" : "=f"(g[0]) : "l"(&t[0][x]));"#, lost),
        (
            "",
            r#"asm("cp.async.bulk.global.shared::cta [%0], [%1], 4096;" :: "l"(g), "l"(t));"#,
            Reason::Pinned(Pin::Bulk),
        ),
        ("", "for (int i = x; i < sizeof(t) / 4; i += 32) t[i / 32][i % 32] = 0;", Reason::Size),
        ("", "float* p = t[0] + x; while (n--) { *p = 0; p += 32; }", Reason::LeavesRow),
        ("", "float* p = &t[x][1]; for (int i = 0; i < g[0]; i++) p[i * 32] = 0;", Reason::LeavesRow),
        ("", "g[x] = ((float (*)[64])t)[1][x];", Reason::Pinned(Pin::Reshaped)),
        ("", "again: t[0][x] = 0; x += 32; if (x < 64) goto again;", lost),
        ("", "object.method(t[x][0]);", lost),
        ("struct Four { float& first; Four(float& f) : first(f) {} };", "Four four{t[x][0]};", lost),
        ("", "g[0] = (*(decltype(t)*)g)[1][x];", lost),
        ("", "*(float4*)&t[x][4] = {};", Reason::Width),
        ("", "wmma::load_matrix_sync(f, &t[0][0], 32);", Reason::Matrix),
        ("void f(float (*r)[32]) { r[1][0] = 0; }\nvoid other() { f(0); }", "f(t);", Reason::SharedCode),
        (
            "template <int C> void f(float (&r)[32][C]) { for (int c = 0; c < C; c++) r[1][c] = 0; }",
            "f(t);",
            Reason::Size,
        ),
        ("#ifdef A\n#define CLEAR t[0][40] = 0\n#endif", "", Reason::Pinned(Pin::NotCompiled)),
    ] {
        assert_eq!(padded(&tile(before, body), PAD), Err(reason), "{body}");
    }
}

#[test]
fn all_that_states_a_dimension_follows_it() {
    let helper = "void f(float r[][32]) { r[1][0] = 0; }";
    assert_has(padded(&tile(helper, "f(t);"), PAD), &["t[32][33]", "r[][33]"]);
    assert_has(
        padded(&tile("", "wmma::load_matrix_sync(f, &t[16][0], 32);"), WIDE_PAD),
        &["t[32][36]", "&t[16][0], 36)"],
    );
    assert_has(padded(&tile("", "for (int i = x; i < 1024; i += 32) t[0][i] = 0;"), PAD), &["t[0][i + i / 32]"]);
    assert_has(
        padded(&tile("", "for (int i = x; i < 256; i += 32) ((float4*)t)[i] = {};"), WIDE_PAD),
        &["[i + i / (32 / 4)]"],
    );
    assert_has(padded(&tile("", "if (x < 31) g[x] = t[x][x + 1];"), PAD), &["t[32][33]"]);
}

#[test]
fn a_pitch_changes_at_its_definition_unless_that_means_more() {
    let body = "__shared__ float t[32 * P];\nt[x * P] = 1;\ng[x] = t[P + (x & 31)];";
    assert_has(pitched(&kernel("#define P 32", body)), &["#define P 33", "t[x * P]"]);
    assert_has(pitched(&kernel("constexpr int W = 32, PAD = 0, P = W + PAD;", body)), &["W = 32, PAD = 1"]);
    let also_bounds = format!("{body}\nfor (int i = 0; i < P; i++) g[i] = 0;");
    assert_has(
        pitched(&kernel("const int P = 32;", &also_bounds)),
        &["P = 32;", "constexpr int t_pitch = P + 1;", "i < P;"],
    );
    let edit = Edit::PadPitch { pitch: String::new(), before: 32, after: 33 };
    let elsewhere = rewritten_beside(&kernel("#define P 32", body), "#include \"k.cu\"\nint a[P];", "k()", PAD, &edit);
    assert_has(elsewhere, &["#define P 32", "t_pitch = P + 1"]);
}

/// Whether the column of a use is left as it is when a flat array's pitch grows.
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
fn a_column_that_is_proved_to_stay_in_its_row_is_left_alone() {
    for statements in [
        "int c = n; if (c >= 0 && c < 32)",
        "int c = (int)g[x] & 31;",
        "int c = x + 1; if (c <= 31)",
        "int c = (x + blockIdx.x) % 32;",
        "int c = min(x, 31);",
        "unsigned c = g[x]; if (c < 32)",
        "int c = 3; sqrtf(c); __shfl_sync(~0u, c, 0);",
        "for (int c = x; c < 32; c += blockDim.x)",
    ] {
        assert!(keeps_column("", statements), "{statements}");
    }
}

#[test]
fn no_proof_rests_on_the_profiled_block_or_arguments() {
    for statements in
        ["int c = x;", "int c = n;", "int c = n; if (c < 32)", "int c = (x + n) % 32;", "int c = blockIdx.x;"]
    {
        assert!(!keeps_column("", statements), "{statements}");
    }
}

#[test]
fn a_variable_is_unknown_after_code_that_may_have_changed_it() {
    for (before, statements) in [
        ("", "int c = 0; Scan(s).ExclusiveSum(1, c);"),
        ("", "int c = 0; cub::scan(1, c);"),
        ("", "int c = 0; SCAN(c);"),
        ("", "int c; int* p = &c; c = 0; *p = n;"),
        ("", "int c = 0, d = 0; int& r = n ? c : d; r = n;"),
        ("", "int c = 0, d = 0; (n ? c : d) = n;"),
        ("", "int c = n; n > 5 && (c = 0);"),
        ("", "int d = n; auto f = [=] { return d; }; d = 0; int c = f();"),
        ("const int c = 0;", "auto [c, d] = pair(n);"),
        ("void f(int n, int& c) { if (n) return; c = 0; }", "int c = n; f(n, c);"),
        ("int f(int n) { for (int i = 0; i < 4; i++) switch (n) { case 1: return 0; } return n; }", "int c = f(n);"),
        ("template <class... A> void f(int& c, A... a) { c = 40; }", "int c = 0; f(c);"),
        ("", "float f = 63; int c = f / 2 * 2 - 31;"),
    ] {
        assert!(!keeps_column(before, statements), "{statements}");
    }
}

#[test]
fn no_proof_rests_on_what_another_build_can_define_differently() {
    for (before, statements) in [
        ("#ifndef W\n#define W 32\n#endif", "int c = x % W;"),
        ("#define W 32\n#ifdef BIG\n#undef W\n#define W 64\n#endif", "int c = x % W;"),
        ("#if __CUDA_ARCH__ >= 800\nconstexpr int W = 32;\n#else\nconstexpr int W = 64;\n#endif", "int c = x % W;"),
        ("#ifndef V\n#define V 16\n#endif\nconstexpr int W = 2 * V;", "int c = x % W;"),
        ("#ifdef A\n#define WRAP(i) (i)\n#else\n#define WRAP(i) ((i) & 31)\n#endif", "int c = WRAP(x);"),
        ("#ifdef A\nint f(int i) { return i; }\n#else\nint f(int i) { return i & 31; }\n#endif", "int c = f(x);"),
        ("", "#ifdef A\nconst int c = x;\n#else\nconst int c = 3;\n#endif\n"),
        ("", "int c = x;\n#ifndef A\nc = 3;\n#endif\n"),
        ("", "int c = x;\n#ifndef A\nif (c >= 32) return;\n#endif\n"),
        ("", "int c = 3\n#ifdef A\n+ x\n#endif\n;"),
    ] {
        assert!(!keeps_column(before, statements), "{before} {statements}");
    }
}

#[test]
fn a_condition_that_every_build_decides_alike_overrides_nothing() {
    for before in [
        "#if true\n#define W 32\n#else\n#define W 48\n#endif",
        "#ifndef K_H\n#define K_H\n#define W 32\n#endif",
        "#ifdef __CUDACC__\n#define W 32\n#else\n#define W 48\n#endif",
    ] {
        assert!(keeps_column(before, "int c = x % W;"), "{before}");
    }
}

#[test]
fn a_subscript_that_may_leave_its_declared_row_skips_the_padding() {
    let host = |block: &str| format!("\nvoid run() {{ dim3 block({block}); k<<<1, block>>>(0, 0); }}");
    assert_has(padded(&(tile("", "g[x] = t[1][x];") + &host("32, 8")), PAD), &["t[1][x];"]);
    assert_has(padded(&(tile("", "g[x] = t[1][x];") + &host("64")), PAD), &["t[1][x + x / 32];"]);
    assert_has(padded(&tile("", "g[x] = t[x][x + 1];"), PAD), &["t[x][x + 1 + (x + 1) / 32]"]);
    assert_has(padded(&tile("", "g[x] = t[x][x + n];"), PAD), &["t[x][t_column(x + n, 32, 1)]"]);
    let window = tile("#ifndef W\n#define W 32\n#endif", "for (int c = 0; c < W; c++) g[c] = t[x][c];");
    assert_has(padded(&window, PAD), &["t[x][c + c / 32]"]);
}

#[test]
fn an_alignment_is_worked_out_or_the_use_is_refused() {
    for (before, name) in [
        ("template <class T, int N> struct alignas(sizeof(T) * N) Pack { T v[N]; };", "Pack<float, 4>"),
        ("constexpr int A = 16; struct alignas(A) Four { float v[4]; };", "Four"),
        ("struct Four { float v[4]; } __attribute__((aligned(16)));", "Four"),
        ("struct Four { alignas(float4) float v[4]; };", "Four"),
        (
            "template <int N> struct V { using type = float; }; template <> struct V<4> { using type = float4; };",
            "V<4>::type",
        ),
    ] {
        let code = tile(before, &format!("*reinterpret_cast<{name}*>(t[x]) = {{}};"));
        assert_eq!(padded(&code, PAD), Err(Reason::Width), "{before}");
        assert_has(padded(&code, WIDE_PAD), &["t[32][36]"]);
    }
    for before in [
        "struct alignas(ELSEWHERE) Four { float v[4]; };",
        "typedef float Four __attribute__((vector_size(16)));",
        "#ifdef WIDE\nusing Four = float4;\n#else\nusing Four = float;\n#endif",
        "#ifndef Four\n#define Four float\n#endif",
    ] {
        assert!(padded(&tile(before, "*reinterpret_cast<Four*>(t[x]) = {};"), PAD).is_err(), "{before}");
    }
}

#[test]
fn a_use_through_what_another_build_defines_differently_is_refused() {
    for (before, body) in [
        ("#ifdef A\nvoid f(float* p) { *(float4*)p = {}; }\n#else\nvoid f(float* p) { *p = 0; }\n#endif", "f(t[x]);"),
        (
            "#ifdef A\n#define CLEAR(p) memset(p, 0, 4096)\n#else\n#define CLEAR(p)\n#endif",
            "float* row = t[0]; CLEAR(row);",
        ),
    ] {
        assert_eq!(padded(&tile(before, body), PAD), Err(Reason::Pinned(Pin::Overridable)), "{body}");
    }
}

#[test]
fn a_macro_or_helper_that_also_serves_global_memory_stays() {
    let with_macro =
        kernel("#define AT(r, c) ((r) * 32 + (c))", "__shared__ float t[1024];\nt[AT(x, 1)] = g[AT(x, 2)];");
    assert_eq!(pitched(&with_macro), Err(Reason::SharedCode));
    assert_has(rewritten(&with_macro, SWIZZLE, &Edit::SwizzleFlat), &["t[t_index(AT(x, 1))] = g[AT(x, 2)]"]);
    let helper = "void clear(float* p, int pitch) { p[threadIdx.x * pitch] = 0; }";
    let with_helper = kernel(helper, "__shared__ float t[32 * 32];\nclear(t, 32);\nclear(g, 32);");
    assert_has(pitched(&with_helper), &["clear(t, 33);", "clear(g, 32);"]);
    assert_eq!(rewritten(&with_helper, SWIZZLE, &Edit::SwizzleFlat), Err(Reason::SharedCode));
}

#[test]
fn a_branch_that_is_not_compiled_follows_too() {
    let code = kernel("", "__shared__ float t[1024];\n#ifdef DEBUG\nprintf(t[x * 32]);\n#else\nt[x * 32] = 0;\n#endif");
    assert_has(
        rewritten(&code, SWIZZLE, &Edit::SwizzleFlat),
        &["printf(t[t_index(x * 32)])", "t[t_index(x * 32)] = 0"],
    );
}

#[test]
fn a_vector_keeps_its_base_and_says_what_that_relies_on() {
    let code =
        kernel("constexpr int N = 4;", "__shared__ float t[1024];\nfor (int j = 0; j < N; j++) g[j] = t[x * N + j];");
    let edit = Edit::PadFlat { row_bytes: 128, pad_bytes: 16, length: 0 };
    assert_has(
        rewritten(&code, WIDE_PAD, &edit),
        &["t[t_index(1024)]", "t[t_index(x * N) + j]", "static_assert(N % 4 == 0 && N <= 4"],
    );
}

#[test]
fn members_of_a_union_change_only_if_they_take_turns() {
    let with = |uses: &str| {
        padded(&kernel("union U { float t[32][32]; int flat[1024]; };", &format!("__shared__ U u;\n{uses}")), PAD)
    };
    assert_has(with("u.t[x][0] = 1; g[0] = u.t[0][0]; u.flat[x] = 1; g[1] = u.flat[0];"), &["t[32][33]"]);
    assert_eq!(with("u.flat[x] = 1; g[0] = u.t[x][0];"), Err(Reason::Pinned(Pin::Overlap)));
    assert_eq!(with("u.flat[x] = 1; u.t[x][0] += 1; g[0] = u.flat[x];"), Err(Reason::Pinned(Pin::Overlap)));
    let format = kernel("struct S { float t[32][32]; };", "__shared__ S s;\ns.t[x][0] = ((S*)g)->t[0][x];");
    assert_eq!(padded(&format, PAD), Err(Reason::SharedType));
    let counted =
        kernel("struct S { float t[32][32]; };\nint count = 8192 / sizeof(S);", "__shared__ S s;\ns.t[x][0] = 0;");
    assert_eq!(padded(&counted, PAD), Err(Reason::SharedType));
}

fn with_host(body: &str, host: &str) -> String {
    format!("{}\nvoid run(int w) {{\n{host}\n}}", kernel("", body))
}

#[test]
fn a_run_time_pitch_is_swizzled_and_no_launch_changes() {
    let swizzled = |uses: &str, index| {
        let body = format!(
            "extern __shared__ float s[];\nfloat* t = s;\n{uses}\nt[x * n] = 1;\nfor (int c = 0; c < n; c++) g[c] = t[x * n + c];"
        );
        let swizzle = PitchSwizzle { text: "n".into(), pitch: 32, element_bytes: 4, chunk_bytes: 4, index };
        rewritten(&with_host(&body, "k<<<1, 32, 128 * w>>>(0, w);"), SWIZZLE, &Edit::SwizzleByPitch(swizzle))
    };
    let parts =
        ["%%dynamic_smem_size", "t[x * n + t_column(x, 0)] = 1", "t[x * n + t_column(x, c)]", "<<<1, 32, 128 * w>>>"];
    assert_has(swizzled("", SwizzledIndex::Column), &parts);
    assert_has(swizzled("float* rest = t + 32 * n; rest[x] = 0;", SwizzledIndex::Column), &["t_sizes = n | 32,"]);
    assert_has(swizzled("t[x] = 0;", SwizzledIndex::Whole), &["t[t_index(x)]", "t[t_index(x * n + c)]"]);
    assert_eq!(swizzled("t[x] = 0;", SwizzledIndex::Column), Err(Reason::LeavesRow));
    let clears_both = "float* rest = t + 32 * n; rest[x] = 0; for (int i = x; i < 33 * n; i += 32) s[i] = 0;";
    assert_eq!(swizzled(clears_both, SwizzledIndex::Whole), Err(Reason::Pinned(Pin::Overlap)));
}

#[test]
fn dynamic_memory_grows_only_where_every_size_is_a_constant_that_fits() {
    let body =
        "extern __shared__ float s[];\nfloat* t = s;\nfloat* rest = t + 32 * 32;\nt[x * 32] = 1; rest[x] = t[x * 32];";
    let with = |host: &str| pitched(&with_host(body, host));
    let opt_in = "cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 8192);";
    assert_has(
        with(&format!("{opt_in} k<<<1, 32, 8192>>>(0, w);")),
        &["rest = t + 32 * 32 + 32;", "MaxDynamicSharedMemorySize, 8192 + 32 * 4)", "<<<1, 32, 8192 + 32 * 4>>>"],
    );
    assert_eq!(with("k<<<1, 32, 8192>>>(0, w); k<<<1, 32, w>>>(0, w);"), Err(Reason::RunTimeSize));
    assert_eq!(with("cudaLaunchKernel((void*)k, 1, 32, 0, 8192, 0);"), Err(Reason::UnseenLaunch));
    for limit in ["48 * 1024", "64 * 1024", "99 * 1024", "227 * 1024"] {
        assert_eq!(with(&format!("k<<<1, 32, {limit}>>>(0, w);")), Err(Reason::Limit), "{limit}");
    }
}

#[test]
fn a_static_array_does_not_grow_beside_dynamic_memory_of_an_unknown_size() {
    let with = |host: &str| padded(&with_host("__shared__ float t[32][32];\ng[x] = t[x][0];", host), PAD);
    assert_has(with("k<<<1, 32, 1024>>>(0, w);"), &["t[32][33]"]);
    assert_eq!(with("k<<<1, 32, w>>>(0, w);"), Err(Reason::RunTimeSize));
    assert_eq!(with("k<<<1, 32, 44 * 1024>>>(0, w);"), Err(Reason::Limit));
}

#[test]
fn a_constant_in_a_product_of_constants_is_not_taken_for_the_pitch() {
    let code =
        kernel("#define JOBS 32\n#define WIDTH 64", "__shared__ float t[4096];\nt[x / 8 * WIDTH * JOBS + x] = 0;");
    assert_eq!(pitched(&code), Err(Reason::Index));
}

#[test]
fn an_edit_must_suit_every_instance_of_a_template() {
    let with = |launches: &str| {
        let kernel =
            "template <class T> __global__ void k(T* g) { __shared__ T t[32][32]; *(float4*)&t[threadIdx.x][0] = {}; }";
        let edit = Edit::PadDimension { pad_bytes: 16, dimensions: Vec::new() };
        rewritten_beside(
            &format!("{kernel}\nvoid run() {{ k<float><<<1, 32>>>(0); {launches} }}"),
            "",
            "k<float>()",
            WIDE_PAD,
            &edit,
        )
    };
    assert_has(with("k<double><<<1, 32>>>(0);"), &["t[32][36]"]);
    assert_eq!(with("k<half><<<1, 32>>>(0);"), Err(Reason::Width));
}

#[test]
fn damaged_source_causes_no_panic() {
    let code = include_str!("../../../validation/kernels/fa.before.cu").replace("flash_fwd", "k").replace("sK", "t");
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
        let Some(unit) = Units::default().of(&sources, &"k.cu".into(), None) else { continue };
        let line = Location { file: "k.cu".into(), line: code[..body].lines().count() as u32 };
        let Some(source) = KernelSource::new(unit, &KernelName::new("k()", None), &line, Known::NOTHING) else {
            continue;
        };
        let setting = Setting {
            static_bytes: 0,
            dynamic_bytes: 24_576,
            conflicted_lines: every_line(code.as_str()),
            widest_bytes: 16,
        };
        for family in source.profiled().ids().filter_map(|id| Family::new(&source, &[id], setting.clone()).ok()) {
            let edits = rewrite(&family, WIDE_PAD, &Edit::PadPitch { pitch: String::new(), before: 64, after: 72 });
            assert!(edits.is_err() || edits.is_ok_and(|edits| !edits.replacements.is_empty()));
        }
    }
}
