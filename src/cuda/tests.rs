//! Tests of C's operators, literals and brackets, and of the layout of types. What is expected follows from C++ and
//! CUDA. The helpers that parse a text are shared with the tests in the folders below.

use std::sync::Arc;

use super::lexical::parse_integer;
use super::unit::ParsedUnit;
use super::walk::Walker;
use super::{CompiledFacts, Operator, Type, UnitCache, binary_to_c, choice_to_c};
use crate::profile::{Provenance, SourceText, Sources};

/// The path of the file that the compiler is given in all tests.
pub const MAIN: &str = "k.cu";

/// Sources from pairs of a path and a text.
pub fn sources(files: &[(&str, &str)]) -> Sources {
    let file = |&(path, text): &(&str, &str)| (path.into(), Arc::new(SourceText::whole(text, Provenance::Embedded)));
    Sources(files.iter().map(file).collect())
}

/// The unit of one file, in a project without other files.
pub fn parse(code: &str) -> Arc<ParsedUnit> {
    UnitCache::default().unit_of(&Arc::new(sources(&[(MAIN, code)])), &MAIN.into(), None, &[]).unwrap()
}

/// The type that `code` calls `S`.
fn type_s(code: &str) -> Type {
    let unit = parse(code);
    Walker::new(&unit.text, &unit.items, CompiledFacts::NOTHING).type_called("S", Vec::new())
}

/// The offset of a member of the struct that `code` calls `S`.
fn offset_in_s(code: &str, member: &str) -> Option<u32> {
    let Type::Struct(definition) = type_s(code) else { panic!("`S` is no struct") };
    definition.member(member).unwrap().offset
}

#[test]
fn a_literal_is_read_in_the_base_of_its_prefix() {
    assert_eq!(["17", "017", "0x1F", "0B11", "0"].map(parse_integer), [17, 15, 31, 3, 0].map(Some));
}

#[test]
fn a_literal_may_have_separators_and_a_suffix() {
    assert_eq!(parse_integer("1'024ULL"), Some(1024));
}

#[test]
fn other_numbers_are_no_integer_literals() {
    assert_eq!(["1.0", "1e3", "2f", "08", "0x"].map(parse_integer), [None; 5]);
}

#[test]
fn operators_rank_as_in_c() {
    let loosest_first = ["||", "&&", "|", "^", "&", "==", "<", "<<", "+", "*"];
    let ranks = loosest_first.map(|symbol| symbol.parse::<Operator>().unwrap().precedence());
    assert!(ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
}

#[test]
fn division_rounds_towards_zero() {
    assert_eq!(Operator::Divide.apply(-7, 2), Some(-3));
}

#[test]
fn division_by_zero_has_no_value() {
    assert_eq!(Operator::Divide.apply(1, 0), None);
}

#[test]
fn an_exact_shift_may_not_overflow() {
    assert_eq!(Operator::ShiftLeft.apply_exactly(4, 62), None);
}

#[test]
fn unsigned_arithmetic_wraps_around() {
    assert_eq!(Operator::Subtract.apply_unsigned([0, 5], [1, 1]), [u32::MAX, 4]);
}

#[test]
fn a_sum_is_bracketed_in_a_product() {
    assert_eq!(binary_to_c("a + b", Operator::Multiply, "c"), "(a + b) * c");
}

#[test]
fn a_product_is_not_bracketed_in_a_sum() {
    assert_eq!(binary_to_c("a * b", Operator::Add, "c / d"), "a * b + c / d");
}

#[test]
fn a_subtracted_difference_is_bracketed() {
    assert_eq!(binary_to_c("a - b", Operator::Subtract, "c - d"), "a - b - (c - d)");
}

#[test]
fn a_product_is_bracketed_as_a_divisor() {
    assert_eq!(binary_to_c("a * b", Operator::Divide, "c * d"), "a * b / (c * d)");
}

#[test]
fn calls_subscripts_and_qualified_names_are_not_bracketed() {
    assert_eq!(binary_to_c("f(a + b)[c + d]", Operator::BitXor, "T::size.x"), "f(a + b)[c + d] ^ T::size.x");
}

#[test]
fn a_choice_is_bracketed_as_the_test_of_another() {
    assert_eq!(choice_to_c(&choice_to_c("a", "b", "c"), "d", "e"), "(a ? b : c) ? d : e");
}

#[test]
fn a_member_starts_at_a_multiple_of_its_alignment() {
    assert_eq!(offset_in_s("struct S { char c; double d; };", "d"), Some(8));
}

#[test]
fn a_struct_is_padded_to_a_multiple_of_its_alignment() {
    // The 8 + 1 bytes of the members are rounded up to the alignment of a `double`.
    assert_eq!(type_s("struct S { double d; char c; };").bytes(), Some(16));
}

#[test]
fn an_empty_struct_has_one_byte() {
    assert_eq!(type_s("struct S {};").bytes(), Some(1));
}

#[test]
fn a_union_is_as_large_as_its_largest_member() {
    assert_eq!(type_s("union S { float a[8]; short b[4]; };").bytes(), Some(32));
}

#[test]
fn a_member_of_a_nameless_union_is_one_of_the_struct() {
    // The `double` aligns the union to 8 bytes.
    assert_eq!(offset_in_s("struct S { int a; union { float b; double c; }; };", "b"), Some(8));
}

#[test]
fn alignas_on_a_struct_rounds_up_its_size() {
    assert_eq!(type_s("struct alignas(32) S { float a; };").bytes(), Some(32));
}

#[test]
fn alignas_on_a_member_moves_it() {
    assert_eq!(offset_in_s("struct S { char a; alignas(16) char b; };", "b"), Some(16));
}

#[test]
fn a_float4_is_aligned_to_its_size() {
    assert_eq!(offset_in_s("struct S { char a; float4 b; };", "b"), Some(16));
}

#[test]
fn a_float3_is_aligned_like_a_float() {
    assert_eq!(offset_in_s("struct S { char a; float3 b; };", "b"), Some(4));
}

#[test]
fn a_static_constant_takes_no_bytes() {
    assert_eq!(type_s("struct S { static constexpr int N = 3; float a[N]; };").bytes(), Some(12));
}

#[test]
fn a_struct_may_point_to_itself() {
    // An `int`, 4 bytes of padding and a pointer make 4 + 4 + 8 bytes.
    assert_eq!(type_s("struct S { int value; S* next; };").bytes(), Some(16));
}

#[test]
fn the_first_length_of_an_array_is_the_outermost() {
    assert_eq!(type_s("typedef float S[2][3];").lengths(), [Some(2), Some(3)]);
}

#[test]
fn an_array_of_pointers_has_eight_bytes_an_element() {
    assert_eq!(type_s("typedef char* S[4];").bytes(), Some(32));
}

#[test]
fn brackets_make_a_pointer_to_an_array() {
    assert_eq!(type_s("typedef char (*S)[100];").bytes(), Some(8));
}

#[test]
fn a_template_takes_its_arguments_and_then_its_defaults() {
    let code = "template <class T, int N = 5> struct Row { T a[N]; };\nusing S = Row<short>;";
    assert_eq!(type_s(code).bytes(), Some(10));
}

#[test]
fn a_full_specialisation_replaces_the_template() {
    let code = "template <int N> struct Row { char a[N]; };\n\
        template <> struct Row<2> { char a[64]; };\n\
        using S = Row<2>;";
    assert_eq!(type_s(code).bytes(), Some(64));
}

#[test]
fn the_size_is_unknown_where_members_may_not_simply_follow_each_other() {
    for code in [
        "struct S { int a : 3; int b : 5; };",
        "struct B { int a; };\nstruct S : B { int b; };",
        "struct S { virtual void f(); int a; };",
        "struct S { char& a; };",
        "#pragma pack(1)\nstruct S { char a; int b; };",
    ] {
        assert_eq!(type_s(code).bytes(), None, "{code}");
    }
}

#[test]
fn a_length_that_a_flag_can_set_makes_the_size_overridable() {
    assert!(type_s("#ifndef N\n#define N 4\n#endif\nstruct S { float a[N]; };").is_overridable());
}

#[test]
fn two_spellings_of_a_type_have_one_identity() {
    assert_eq!(Type::built_in("unsigned").identity().unwrap(), Type::built_in("uint32_t").identity().unwrap());
}

#[test]
fn signedness_is_part_of_a_types_identity() {
    assert_ne!(Type::built_in("unsigned").identity(), Type::built_in("int").identity());
}

#[test]
fn copies_of_a_file_are_parsed_once() {
    let units = UnitCache::default();
    let unit = |code| units.unit_of(&Arc::new(sources(&[(MAIN, code)])), &MAIN.into(), None, &[]).unwrap();
    assert!(Arc::ptr_eq(&unit("int a[32];"), &unit("int a[32];")));
    assert!(!Arc::ptr_eq(&unit("int a[32];"), &unit("int a[33];")));
}
