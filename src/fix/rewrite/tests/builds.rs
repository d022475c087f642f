//! Tests that a patch is also right for other builds of the same source, and for other instances of a template.

use super::*;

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
        "#ifdef __CUDACC__\n#define W 32\n#else\n#define W 48\n#endif",
    ] {
        assert!(keeps_column(before, "int c = x % W;"), "{before}");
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
        assert_eq!(padded(&tile(before, body), PAD), Err(RefusalReason::Pinned(Pin::Overridable)), "{body}");
    }
}

#[test]
fn a_branch_that_is_not_compiled_follows_too() {
    let code = kernel("", "__shared__ float t[1024];\n#ifdef DEBUG\nprintf(t[x * 32]);\n#else\nt[x * 32] = 0;\n#endif");
    assert_has(
        rewritten(&code, SWIZZLE, &SourceEdit::SwizzleFlat),
        &["printf(t[t_index(x * 32)])", "t[t_index(x * 32)] = 0"],
    );
}

#[test]
fn an_edit_must_suit_every_instance_of_a_template() {
    let with = |launches: &str| {
        let kernel =
            "template <class T> __global__ void k(T* g) { __shared__ T t[32][32]; *(float4*)&t[threadIdx.x][0] = {}; }";
        let edit = SourceEdit::PadDimension { pad_bytes: 16, dimensions: Vec::new() };
        rewritten_beside(
            &format!("{kernel}\nvoid run() {{ k<float><<<1, 32>>>(0); {launches} }}"),
            "",
            "k<float>()",
            WIDE_PAD,
            &edit,
        )
    };
    // The padding is 4 elements. That is 32 bytes of `double`, but only 8 of `half`, which misaligns the `float4`.
    assert_has(with("k<double><<<1, 32>>>(0);"), &["t[32][36]"]);
    assert_eq!(with("k<half><<<1, 32>>>(0);"), Err(RefusalReason::Width));
}

/// An include guard does not make the macros inside it overridable. An `#ifndef` around only some settings does.
#[test]
fn a_guard_is_the_ifndef_that_holds_a_whole_file() {
    let body = "__shared__ float t[32 * 32];\nt[x * 32] = t[x * 32 + x % W];";
    let guarded = kernel("#ifndef K_H\n#define K_H\n#define W 32", body) + "\n#endif";
    assert_has(pitched(&guarded), &["+ x % W];"]);
    assert!(!keeps_column("#ifndef SETTINGS\n#define SETTINGS\n#define W 32\n#endif", "int c = x % W;"));
}

#[test]
fn a_constant_of_a_struct_may_differ_by_an_if_in_it() {
    let traits =
        "struct T {\n#ifdef LONG\nstatic constexpr int w = 64;\n#else\nstatic constexpr int w = 32;\n#endif\n};";
    assert!(!keeps_column(traits, "int c = x % T::w;"));
    assert!(keeps_column("struct T { static constexpr int w = 32; };", "int c = x % T::w;"));
}

#[test]
fn an_if_that_cuts_a_statement_apart_or_includes_a_file_pins_every_buffer() {
    for body in [
        "#ifndef ALL\nif (x < 32)\n#endif\n{ g[x] = 0; }",
        "#ifndef ALL\nif (x < 32) {\n#endif\ng[x] = 0;\n#ifndef ALL\n}\n#endif",
        "#ifdef ALL\nfor (x = 0; x < 64; x++)\n#else\nif (x < 32)\n#endif\ng[x] = 0;",
        "#ifdef TRACE\n#include \"trace.inc\"\n#endif",
    ] {
        assert_eq!(padded(&tile("", body), PAD), Err(RefusalReason::Pinned(Pin::ConditionalCode)), "{body}");
    }
    assert_has(padded(&tile("", "if (n) {\n#ifndef ALL\ng[x] = 0;\n#endif\n}"), PAD), &["t[32][33]"]);
}

/// A flag, here and below, is a macro that `-D` can set.
#[test]
fn a_width_that_a_flag_sets_is_unknown() {
    let copy = "__pipeline_memcpy_async(&t[x][0], g, VEC * 4);";
    assert_has(padded(&tile("#define VEC 1", copy), PAD), &["t[32][33]"]);
    assert!(padded(&tile("#ifndef VEC\n#define VEC 1\n#endif", copy), PAD).is_err());
}

#[test]
fn a_row_whose_length_a_flag_sets_is_rounded_to_an_odd_one() {
    let code = kernel("#ifndef N\n#define N 32\n#endif", "__shared__ float t[N][N];\ng[x] = t[x][0];");
    assert_has(padded(&code, PAD), &["t[N][N | 1]"]);
}

#[test]
fn a_new_function_suits_a_host_compiler_that_reads_its_header() {
    let code =
        kernel("namespace sums {\n#ifdef __CUDACC__", "__shared__ float t[1024];\nt[x * 32] = 0;") + "\n#endif\n}";
    assert_has(
        rewritten(&code, SWIZZLE, &SourceEdit::SwizzleFlat),
        &["#ifdef __CUDACC__\n__host__ __device__\n#endif\nconstexpr int t_index"],
    );
}
