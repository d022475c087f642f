//! Tests what is proved of an index, and how an index is rewritten when nothing can be proved.

use super::*;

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
fn a_scaled_loop_counter_is_bounded_by_its_start_only_if_that_is_not_negative() {
    assert!(keeps_column("", "for (int c = 1; c < 32; c *= 2)"));
    assert!(keeps_column("", "for (int c = 16; c > 0; c >>= 1)"));
    // The first loop reaches the column -7 at `i = -8`, and the second reaches the column 39 at `i = -1`.
    assert!(!keeps_column("", "for (int i = -1; i > -9; i *= 2) if (int c = i + 1; c < 32)"));
    assert!(!keeps_column("", "for (int i = -16; i < 0; i /= 2) if (int c = i + 40; c >= 0)"));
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
        assert_eq!(padded(&code, PAD), Err(RefusalReason::Width), "{before}");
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
fn a_vector_keeps_its_base_and_says_what_that_relies_on() {
    let code =
        kernel("constexpr int N = 4;", "__shared__ float t[1024];\nfor (int j = 0; j < N; j++) g[j] = t[x * N + j];");
    let edit = SourceEdit::PadFlat { row_bytes: 128, pad_bytes: 16, length: 0 };
    assert_has(
        rewritten(&code, WIDE_PAD, &edit),
        &["t[t_index(1024)]", "t[t_index(x * N) + j]", "static_assert(N % 4 == 0 && N <= 4"],
    );
}

#[test]
fn a_constant_in_a_product_of_constants_is_not_taken_for_the_pitch() {
    let code =
        kernel("#define JOBS 32\n#define WIDTH 64", "__shared__ float t[4096];\nt[x / 8 * WIDTH * JOBS + x] = 0;");
    assert_eq!(pitched(&code), Err(RefusalReason::Index));
}

#[test]
fn arithmetic_in_floating_point_proves_nothing() {
    for statements in
        ["float u = g[0]; int c = u * 32; c = c & 63;", "typedef float real; real u = x % 32; int c = u * 1.5f;"]
    {
        assert!(!keeps_column("", statements), "{statements}");
    }
    let sampled =
        kernel("", "__shared__ float t[32 * 32];\nt[x * 32] = t[x * 32 + 1];\ng[x] = t[x * 32 + (int)(g[0] * 32)];");
    assert_has(pitched(&sampled), &["t[t_column(x * 32 + (int)(g[0] * 32), 32, 1)]"]);
    let picked = kernel("", "__shared__ float t[1024];\nt[x * 32] = 0;\nint at = g[0] * 1024;\ng[x] = t[at];");
    assert_has(rewritten(&picked, SWIZZLE, &SourceEdit::SwizzleFlat), &["t[t_index(at)]"]);
}

#[test]
fn a_pointer_keeps_the_place_at_which_a_loop_was_left() {
    let search =
        "float* hit = nullptr; for (int r = 0; r < 8; r++) { hit = &t[r * 32]; if (*hit > 0) break; hit = nullptr; }";
    let body = format!("__shared__ float t[32 * 32];\nt[x * 32] = t[x * 32 + 1];\n{search}\ng[x] = hit[32];");
    assert_eq!(pitched(&kernel("", &body)), Err(RefusalReason::LeavesRow));
}

#[test]
fn a_macro_without_brackets_is_not_put_beside_an_operator() {
    let with = |width: &str, more: &str| {
        let body = format!("__shared__ float t[32][WIDTH];\ng[x] = t[x][0] + WIDTH;\n{more}");
        padded(&kernel(&format!("#define WIDTH {width}"), &body), PAD)
    };
    assert_has(with("28 + 4", ""), &["t[32][WIDTH + 1]"]);
    assert_eq!(with("1 << 5", ""), Err(RefusalReason::BareMacro));
    assert_eq!(with("28 + 4", "float* flat = t[0]; g[0] = flat[n];"), Err(RefusalReason::BareMacro));
    assert_has(with("(28 + 4)", "float* flat = t[0]; g[0] = flat[n];"), &["flat[n + n / WIDTH]"]);
}

#[test]
fn an_unsigned_column_may_have_wrapped_around() {
    let body =
        "__shared__ float t[32 * 32];\nt[x * 32] = t[x * 32 + 1];\nunsigned c = offset();\ng[x] = t[x * 32 + c];";
    assert_has(pitched(&kernel("", body)), &["t[x * 32 + c + (x * 32 + c) / 32]"]);
}

#[test]
fn a_return_in_a_statement_that_is_not_read_counts() {
    let helper = "int jump(float v) { for (float edge : edges) if (v > edge) return 40; return 0; }";
    assert!(!keeps_column(helper, "int c = jump(g[0]);"));
}

#[test]
fn a_value_that_the_walk_has_not_seen_being_made_proves_nothing() {
    for statements in [
        "int c = 0; Reader reader; reader >> c;",
        "int c; auto cursor = Cursor(c); c = 0; cursor.skip();",
        "unsigned word = load(); int c = (int)word >> 28;",
        "int c = 0; for (float u = 0; u < 1; u += 0.5f) c = u * 1024;",
    ] {
        assert!(!keeps_column("", statements), "{statements}");
    }
}

#[test]
fn a_call_in_an_index_runs_once_and_in_its_turn() {
    let body = "__shared__ float t[32 * 32];\nt[x * 32] = t[x * 32 + 1];\nauto draw = [&] { return n++ & 63; };\ng[x] = t[draw()];";
    assert_has(pitched(&kernel("", body)), &["t[t_column(draw(), 32, 1)]"]);
    let swap = SourceEdit::Reorder { order: vec![1, 0], lengths: vec![32, 32] };
    assert_eq!(
        rewritten(&tile("", "g[0] = t[draw() & 31][draw() & 31];"), TRANSPOSE, &swap),
        Err(RefusalReason::Index)
    );
}

#[test]
fn a_pointer_from_an_earlier_iteration_has_that_iterations_index() {
    let search = "float* best = nullptr; for (int k = 0; k < 4; k++) best = g[k] > 0 ? best : &t[k * 33];";
    let code = kernel("", &format!("__shared__ float t[1024];\nt[x * 32] = 0;\n{search}\ng[x] = *best;"));
    assert_has(rewritten(&code, SWIZZLE, &SourceEdit::SwizzleFlat), &["&t[t_index(k * 33)]"]);
}

#[test]
fn a_name_or_a_value_is_that_of_cpp_and_not_the_nearest_one() {
    for (before, statements) in [
        ("constexpr int reach = 40;", "const int reach = 4; int c = ::reach;"),
        (
            "template <class F> struct Later { F f; };",
            "int k = 0; auto later = Later{[&] { k += 40; }}; k = 0; int c = k;",
        ),
        ("void add(int& to, int n) { if (n) { to += 8; add(to, n - 1); } }", "int c = 0; add(c, 1);"),
        ("", "int c = (int)(blockIdx.x * 2654435761u) % 32;"),
    ] {
        assert!(!keeps_column(before, statements), "{statements}");
    }
}
