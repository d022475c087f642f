//! Each kernel has a use that a careless edit would break. What is expected follows from C++.

use std::sync::Arc;

use super::{Family, Setting, replacements, rewrite};
use crate::fix::edit::{Edit, Rounding};
use crate::fix::layout::{Key, Layout};
use crate::fix::outcome::Reason;
use crate::profile::{Dim3, KernelName, Location, Provenance, SourceText, Sources};
use crate::source::{KernelSource, Known, Neighbour, Neighbours, Pin, Units};

const PAD: Layout = Layout::Pad { row_bytes: 128, pad_bytes: 4 };
const WIDE_PAD: Layout = Layout::Pad { row_bytes: 128, pad_bytes: 16 };
const SWIZZLE: Layout = Layout::Swizzle { row_bytes: 128, chunk_bytes: 4, bits: 5, key: Key::Low };

/// The file with the buffer `t` of kernel `k` rewritten, for a block of 32 threads whose arguments are 32.
fn rewritten_beside(code: &str, neighbour: &str, name: &str, layout: Layout, edit: &Edit) -> Result<String, Reason> {
    let sources = Arc::new(Sources([("k.cu".into(), Arc::new(SourceText::whole(code, Provenance::Embedded)))].into()));
    let neighbours = Neighbours(vec![Neighbour { path: "other.cu".into(), text: neighbour.into() }]);
    let unit = Units::new(Arc::new(neighbours)).of(&sources, &"k.cu".into(), None).unwrap();
    let line = Location {
        file: "k.cu".into(),
        line: code.lines().position(|line| line.contains("void k(")).unwrap() as u32 + 1,
    };
    let known = Known { block: Some(Dim3([32, 1, 1])), arrays: &[], argument: &|_, _| Some(32) };
    let source = KernelSource::new(unit, &KernelName::new(name, None), &line, known).unwrap();
    let id =
        source.profiled().ids().find(|&id| source.profiled().buffer(id).name.rsplit('.').next() == Some("t")).unwrap();
    let setting = Setting {
        static_bytes: 4096,
        dynamic_bytes: 4096,
        static_limit: 48 << 10,
        block_limit: 227 << 10,
        widest_bytes: 16,
    };
    let family = Family::new(&source, &[id], setting).map_err(|refusal| refusal.reason)?;
    let rewrite = rewrite(&family, layout, edit).map_err(|refusal| refusal.reason)?;
    let mut lines: Vec<_> = code.lines().map(str::to_owned).collect();
    for each in replacements([&rewrite].into_iter(), rewrite.extra_dynamic_bytes).iter().rev() {
        lines[each.range.start.line as usize - 1]
            .replace_range(each.range.start.column..each.range.end.column, &each.text);
    }
    Ok(lines.join("\n"))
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
        ("", "g[x] = t[x][x + 1];", Reason::Index),
        ("", "float* p = t[x]; for (int i = 0; i < 40; i++) p[i] = 0;", Reason::Index),
        ("", "float* p = t[0] + x; while (n--) { *p = 0; p += 32; }", Reason::Index),
        ("", "float* p = &t[x][1]; for (int i = 0; i < g[0]; i++) p[i * 32] = 0;", Reason::Index),
        ("", "float* p = t[x]; p[(int)g[x] * 32] = 0;", Reason::Index),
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
    let body = "__shared__ float t[32 * P];\nt[x * P] = 1;\ng[x] = t[P + x];";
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

#[test]
fn a_column_that_is_not_proved_to_stay_in_its_row_is_mapped_whole() {
    let with = |access: &str| {
        pitched(&kernel("", &format!("__shared__ float t[32 * 32];\nt[x * 32] = t[x * 32 + 1];\n{access}")))
    };
    for column in ["n", "blockIdx.x", "((int)g[x] & 63)", "x + 1", "(g[0] ? x : x + 32)"] {
        assert!(
            with(&format!("int c = {column}; g[x] = t[x * 32 + c];"))
                .unwrap()
                .contains("t[x * 32 + c + (x * 32 + c) / 32]"),
            "{column}"
        );
    }
    for (column, guard) in [
        ("n", "c < 32"),
        ("((int)g[x] & 31)", "1"),
        ("x + 1", "c <= 31"),
        ("(x + n) % 32", "1"),
        ("min(x + n, 31)", "1"),
    ] {
        assert!(
            with(&format!("int c = {column}; if ({guard}) g[x] = t[x * 32 + c];"))
                .unwrap()
                .contains("t[x * t_pitch + c]"),
            "{column}"
        );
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
    let code = kernel("", "__shared__ float t[1024];\n#ifdef DEBUG\nprint(t[x * 32]);\n#else\nt[x * 32] = 0;\n#endif");
    assert_has(rewritten(&code, SWIZZLE, &Edit::SwizzleFlat), &["print(t[t_index(x * 32)])", "t[t_index(x * 32)] = 0"]);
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

#[test]
fn a_run_time_pitch_moves_the_next_part_and_the_launch() {
    let rounding = Rounding { element_bytes: 4, before: 32, after: 33, modulus: 2, argument: None };
    let with = |uses: &str, host: &str| {
        let body = format!(
            "extern __shared__ float s[];\nfloat* t = s;\nfloat* rest = t + 32 * n;\n{uses}\nt[x * n] = 1; rest[x] = t[x * n];"
        );
        rewritten(&format!("{}\nvoid run(int w) {{\n{host}\n}}", kernel("", &body)), PAD, &Edit::RoundPitch(rounding))
    };
    let launch = "k<<<1, 32, 128 * w + 128>>>(0, w);";
    let opt_in = "cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, k_shared_bytes);\nk<<<1, 32, k_shared_bytes>>>";
    assert_has(with("", launch), &["t_pitch = n | 1;", "rest = t + 32 * n + 32;", "k_shared_bytes += 32 * 4;", opt_in]);
    assert_has(
        with("", &format!("switch (w) {{ case 1: w++; {launch} default:; }}")),
        &["w++; { size_t", "(0, w); } default"],
    );
    assert_eq!(with("", "k<<<1, 32, 228000>>>(0, w);"), Err(Reason::Limit));
    assert_eq!(with("", "cudaLaunchKernel((void*)k, 1, 32, 0, 8192, 0);"), Err(Reason::Launch));
    assert_eq!(with("for (int i = x; i < 33 * n; i += 32) s[i] = 0;", launch), Err(Reason::Pinned(Pin::Overlap)));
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
            static_limit: 48 << 10,
            block_limit: 227 << 10,
            widest_bytes: 16,
        };
        for family in source.profiled().ids().filter_map(|id| Family::new(&source, &[id], setting).ok()) {
            let edits = rewrite(&family, WIDE_PAD, &Edit::PadPitch { pitch: String::new(), before: 64, after: 72 });
            assert!(
                edits.is_err() || edits.is_ok_and(|edits| !edits.replacements.is_empty() || !edits.launches.is_empty())
            );
        }
    }
}
