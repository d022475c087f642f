//! Tests of the preprocessor. The expected expansions follow from C++.

use super::{Define, HiddenUse, PreprocessedText, TokenRange, included, tested_macros};
use crate::cuda::tests::{MAIN, sources};
use crate::profile::Arch;
use crate::profile::FilePosition;

/// The example in the module's documentation.
const EXAMPLE: &str = "#ifndef TILE\n#define TILE 32\n#endif\n#define AT(row) t[(row) * TILE]\n\
    void f() {\n#ifdef CHECK\n    t[0] = 0;\n#endif\n    AT(y) = 1;\n}";

fn preprocess_with(files: &[(&str, &str)], defines: &[Define]) -> Option<PreprocessedText> {
    PreprocessedText::new(&sources(files), MAIN, Some(Arch(80)), defines, |_| 0)
}

fn preprocess(code: &str) -> PreprocessedText {
    preprocess_with(&[(MAIN, code)], &[]).unwrap()
}

fn all_tokens(text: &PreprocessedText) -> TokenRange {
    TokenRange { start: 0, end: text.tokens.len() }
}

/// All tokens, with one space between each two.
fn words(text: &PreprocessedText) -> String {
    text.words(all_tokens(text)).collect::<Vec<_>>().join(" ")
}

fn expand(code: &str) -> String {
    words(&preprocess(code))
}

/// The last token with some text.
fn token(text: &PreprocessedText, word: &str) -> TokenRange {
    TokenRange::single(text.tokens.iter().rposition(|token| token.is(word)).unwrap())
}

fn written(text: &PreprocessedText, tokens: TokenRange) -> Vec<&str> {
    text.spans(tokens).into_iter().map(|span| text.written(span)).collect()
}

/// Whether the token `32` comes from a macro that another build may define differently.
fn is_32_overridable(text: &PreprocessedText) -> bool {
    text.overridable_macro(token(text, "32")).is_some()
}

#[test]
fn comments_are_dropped() {
    assert_eq!(expand("a /* b\nc */ d // e\nf"), "a d f");
}

#[test]
fn a_string_hides_comments_and_macros() {
    assert_eq!(expand("#define N 1\n\"N // N\" N"), "\"N // N\" 1");
}

#[test]
fn a_backslash_continues_a_definition() {
    assert_eq!(expand("#define SUM a \\\n + b\nc SUM"), "c a + b");
}

#[test]
fn a_macro_takes_the_definitions_at_its_use() {
    assert_eq!(expand("#define A B\n#define B 1\nA\n#undef B\n#define B 2\nA"), "1 2");
}

#[test]
fn a_macro_is_not_expanded_inside_itself() {
    assert_eq!(expand("#define A A + B\n#define B A\nA"), "A + A");
}

#[test]
fn a_macro_with_parameters_needs_brackets() {
    assert_eq!(expand("#define F(x) x\nF + F(1)"), "F + 1");
}

#[test]
fn a_space_before_the_bracket_makes_it_part_of_the_body() {
    assert_eq!(expand("#define F (x) x\nF"), "( x ) x");
}

#[test]
fn a_comma_in_brackets_does_not_end_an_argument() {
    assert_eq!(expand("#define SECOND(a, b) b\nSECOND(f(1, 2), 3)"), "3");
}

#[test]
fn an_argument_may_use_the_same_macro() {
    assert_eq!(expand("#define NEXT(x) x + 1\nNEXT(NEXT(0))"), "0 + 1 + 1");
}

#[test]
fn a_quoted_argument_is_not_expanded() {
    assert_eq!(expand("#define N 1\n#define QUOTE(x) #x\nQUOTE(N + 2)"), "\"N + 2\"");
}

#[test]
fn pasted_tokens_are_expanded_as_one() {
    assert_eq!(expand("#define ab 7\n#define a 1\n#define JOIN(x, y) x ## y\nJOIN(a, b)"), "7");
}

#[test]
fn variadic_arguments_keep_their_commas() {
    assert_eq!(expand("#define CALL(f, ...) f(__VA_ARGS__)\nCALL(g, 1, 2)"), "g ( 1 , 2 )");
}

#[test]
fn a_comma_pasted_to_no_arguments_is_dropped() {
    assert_eq!(expand("#define LOG(text, ...) f(text, ##__VA_ARGS__)\nLOG(1)"), "f ( 1 )");
}

#[test]
fn an_unclosed_use_of_a_macro_gives_no_result() {
    assert!(preprocess_with(&[(MAIN, "#define F(x) x\nF(1")], &[]).is_none());
}

#[test]
fn only_the_first_true_branch_is_taken() {
    assert_eq!(expand("#if 0\na\n#elif 2 > 1\nb\n#elif 1\nc\n#else\nd\n#endif"), "b");
}

#[test]
fn no_branch_is_taken_inside_one_that_is_skipped() {
    assert_eq!(expand("#if 0\n#if 0\na\n#else\nb\n#endif\n#endif\nc"), "c");
}

#[test]
fn an_undefined_name_is_zero_in_a_condition() {
    assert_eq!(expand("#if MISSING == 0\na\n#endif"), "a");
}

#[test]
fn defined_does_not_expand_its_operand() {
    assert_eq!(expand("#define ZERO 0\n#if defined(ZERO) && !defined MISSING\na\n#endif"), "a");
}

#[test]
fn cuda_arch_is_that_of_the_target() {
    assert_eq!(expand("__CUDA_ARCH__"), "800");
}

#[test]
fn a_flag_replaces_a_default() {
    let flag = Define { name: "N".into(), body: "64".into() };
    let text = preprocess_with(&[(MAIN, "#ifndef N\n#define N 32\n#endif\nN")], &[flag]).unwrap();
    assert_eq!(words(&text), "64");
}

#[test]
fn a_header_is_read_where_it_is_included() {
    let text = preprocess_with(&[(MAIN, "a\n#include \"h.cuh\"\nc"), ("h.cuh", "b")], &[]).unwrap();
    assert_eq!(words(&text), "a b c");
}

#[test]
fn a_header_beside_the_includer_wins() {
    assert_eq!(included("\"h.cuh\"", "b/k.cu", &["a/h.cuh", "b/h.cuh"]), Some(1));
}

#[test]
fn a_header_that_fits_two_paths_is_not_guessed() {
    assert_eq!(included("\"h.cuh\"", "k.cu", &["a/h.cuh", "b/h.cuh"]), None);
}

#[test]
fn uncompiled_statements_become_the_body_of_an_if() {
    let text = preprocess(EXAMPLE);
    assert_eq!(text.expanded(all_tokens(&text)), "void f() { if ( __not_compiled ) { t[0] = 0; } t[( y) * 32 ] = 1; }");
}

#[test]
fn a_token_leads_back_to_each_text_that_expands_to_it() {
    let text = preprocess(EXAMPLE);
    assert_eq!(written(&text, token(&text, "32")), ["TILE", "32"]);
}

#[test]
fn an_expansion_leads_back_to_the_use_and_to_the_body() {
    let text = preprocess(EXAMPLE);
    let tokens = TokenRange { start: token(&text, "t").start, end: token(&text, "]").end };
    assert_eq!(written(&text, tokens), ["AT(y)", "t[(row) * TILE]"]);
}

#[test]
fn tokens_that_end_inside_a_macro_are_written_nowhere() {
    let text = preprocess("#define SUM b + c\na * SUM");
    assert!(written(&text, TokenRange { start: 0, end: 3 }).is_empty());
}

#[test]
fn an_argument_has_a_copy_for_each_mention_of_its_parameter() {
    let text = preprocess("#define SQUARE(x) x * x\nSQUARE(a)");
    assert_eq!(text.copies(text.spans(token(&text, "a"))[0]), 2);
}

#[test]
fn a_span_has_a_line_and_columns() {
    let text = preprocess("a\n  bcd e");
    let positions = text.positions(text.spans(token(&text, "bcd"))[0]);
    assert_eq!(positions, FilePosition { line: 2, column: 2 }..FilePosition { line: 2, column: 5 });
}

#[test]
fn a_macros_body_is_attributed_to_the_line_of_its_use() {
    let text = preprocess("#define N 32\n\nN");
    assert_eq!(text.lines(token(&text, "32")).first.line, 3);
}

#[test]
fn a_plain_definition_holds_in_every_build() {
    assert!(!is_32_overridable(&preprocess("#define N 32\nN")));
}

#[test]
fn a_default_is_overridable() {
    assert!(is_32_overridable(&preprocess(EXAMPLE)));
}

#[test]
fn a_macro_that_an_uncompiled_branch_redefines_is_overridable() {
    assert!(is_32_overridable(&preprocess("#define N 32\n#ifdef BIG\n#undef N\n#define N 64\n#endif\nN")));
}

#[test]
fn a_branch_that_no_build_takes_overrides_nothing() {
    assert!(!is_32_overridable(&preprocess("#define N 32\n#if 0\n#undef N\n#endif\nN")));
}

#[test]
fn an_include_guard_holds_in_every_build() {
    let files = [(MAIN, "#include \"h.cuh\"\nN"), ("h.cuh", "#ifndef H\n#define H\n#define N 32\n#endif")];
    assert!(!is_32_overridable(&preprocess_with(&files, &[]).unwrap()));
}

#[test]
fn another_definition_of_a_macro_may_assign_its_argument() {
    let text = preprocess("#ifdef COUNT\n#define SEEN(x) x++\n#else\n#define SEEN(x) x\n#endif\nSEEN(i);");
    assert_eq!(text.hidden_use("i", all_tokens(&text)), Some(HiddenUse::MayAssign));
}

#[test]
fn a_comparison_has_no_effects() {
    let text = preprocess("a <= b == c");
    assert!(!text.may_have_effects(all_tokens(&text)));
}

#[test]
fn a_shift_assignment_has_effects() {
    let text = preprocess("a <<= b");
    assert!(text.may_have_effects(all_tokens(&text)));
}

#[test]
fn the_tested_macros_leave_out_the_guard_and_the_compilers_own() {
    assert_eq!(tested_macros("#ifndef H\n#define H\n#if TILE > 8 && defined(__CUDACC__)\n#endif\n#endif"), ["TILE"]);
}
