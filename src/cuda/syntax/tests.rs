//! Tests of the lowering of syntax. The expected trees follow from the grammar of C++.

use super::{Declarator, Expression, ExpressionKind, Statement, StatementKind, Storage, TypeWrapper};
use crate::cuda::tests::parse;

/// The statements in the body of a function.
fn statements(body: &str) -> Vec<Statement> {
    let unit = parse(&format!("void f() {{\n{body}\n}}"));
    let StatementKind::Block(statements) = &unit.items.functions["f"][0].body.kind else { panic!("no block") };
    statements.clone()
}

fn statement(code: &str) -> StatementKind {
    statements(code).remove(0).kind
}

fn declarators(code: &str) -> Vec<Declarator> {
    let StatementKind::Declare(declarators) = statement(code) else { panic!("`{code}` is no declaration") };
    declarators
}

/// The tree of an expression, in prefix notation.
fn tree(code: &str) -> String {
    let StatementKind::Return(Some(expression)) = statement(&format!("return {code};")) else {
        panic!("`{code}` is no expression")
    };
    prefix_notation(&expression)
}

fn prefix_notation(expression: &Expression) -> String {
    let (head, operands): (String, Vec<&Expression>) = match &expression.kind {
        ExpressionKind::Integer(value) => return value.to_string(),
        ExpressionKind::Name(name) => return name.text.clone(),
        ExpressionKind::Opaque => return "opaque".into(),
        ExpressionKind::Bracketed(inner) => return prefix_notation(inner),
        ExpressionKind::Unary(operator, operand) => (format!("{operator:?}"), vec![operand]),
        ExpressionKind::Binary(operator, sides) => (operator.to_string(), sides.iter().collect()),
        ExpressionKind::Assignment { operator, target, value } => {
            let symbol = operator.map(|operator| operator.to_string()).unwrap_or_default();
            (format!("{symbol}="), [&**target].into_iter().chain(value.as_deref()).collect())
        }
        ExpressionKind::Conditional(parts) => ("?".into(), parts.iter().collect()),
        ExpressionKind::Subscript(parts) => ("[]".into(), parts.iter().collect()),
        ExpressionKind::Member { object, name, is_through_pointer } => {
            (format!("{}{name}", if *is_through_pointer { "->" } else { "." }), vec![object])
        }
        ExpressionKind::Call { callee, arguments } => {
            ("call".into(), [&**callee].into_iter().chain(arguments).collect())
        }
        ExpressionKind::Cast(_, operand) => ("cast".into(), vec![operand]),
        other => panic!("no notation for {other:?}"),
    };
    let operands: Vec<_> = operands.into_iter().map(prefix_notation).collect();
    format!("({head} {})", operands.join(" "))
}

#[test]
fn a_product_binds_more_tightly_than_a_sum_and_a_sum_than_a_shift() {
    assert_eq!(tree("a << b + c * d"), "(<< a (+ b (* c d)))");
}

#[test]
fn subtraction_associates_to_the_left() {
    assert_eq!(tree("a - b - c"), "(- (- a b) c)");
}

#[test]
fn a_conditional_associates_to_the_right() {
    assert_eq!(tree("a ? b : c ? d : e"), "(? a b (? c d e))");
}

#[test]
fn subscripts_bind_more_tightly_than_taking_an_address() {
    assert_eq!(tree("&t[y][x]"), "(AddressOf ([] ([] t y) x))");
}

#[test]
fn an_arrow_is_told_from_a_dot() {
    assert_eq!(tree("p->a.b"), "(.b (->a p))");
}

#[test]
fn a_compound_assignment_keeps_its_operator() {
    assert_eq!(tree("a >>= 1"), "(>>= a 1)");
}

#[test]
fn a_decrement_is_a_subtraction_without_a_right_side() {
    assert_eq!(tree("a--"), "(-= a)");
}

#[test]
fn literals_have_their_values() {
    assert_eq!(tree("g(0x10u, 010, 1'000, true)"), "(call g 16 8 1000 1)");
}

#[test]
fn a_floating_point_literal_is_opaque() {
    assert_eq!(tree("a * 2.0f"), "(* a opaque)");
}

#[test]
fn each_style_of_cast_is_a_cast() {
    for code in ["(float4*)p", "reinterpret_cast<float4*>(p)", "static_cast<int>(p)", "int(p)"] {
        assert_eq!(tree(code), "(cast p)", "{code}");
    }
}

#[test]
fn a_launch_keeps_its_configuration_apart_from_its_arguments() {
    let StatementKind::Evaluate(Expression { kind: ExpressionKind::Launch(launch), .. }) =
        statement("k<<<1, 32, n>>>(p);")
    else {
        panic!("no launch")
    };
    assert_eq!(launch.configuration.iter().map(prefix_notation).collect::<Vec<_>>(), ["1", "32", "n"]);
}

#[test]
fn specifiers_decide_the_storage() {
    for (code, storage) in [
        ("int a;", Storage::Plain),
        ("int const a = 1;", Storage::Constant),
        ("static constexpr int a = 1;", Storage::StaticConstant),
        ("__shared__ float a[4];", Storage::Shared),
        ("extern __shared__ float a[];", Storage::Dynamic),
        ("typedef float a;", Storage::Alias),
        ("using a = float;", Storage::Alias),
    ] {
        assert_eq!(declarators(code)[0].storage, storage, "{code}");
    }
}

#[test]
fn a_star_belongs_to_one_name_of_a_declaration() {
    let wrappers: Vec<_> = declarators("float* a, b;").iter().map(|name| name.type_name.wrappers.len()).collect();
    assert_eq!(wrappers, [1, 0]);
}

#[test]
fn a_reference_to_an_array_wraps_the_array() {
    let unit = parse("void f(float (&row)[32]) {}");
    let wrappers = &unit.items.functions["f"][0].parameters[0].type_name.wrappers;
    assert!(matches!(wrappers[..], [TypeWrapper::Array(Some(_)), TypeWrapper::Reference]), "{wrappers:?}");
}

#[test]
fn a_constructor_call_with_names_is_not_taken_for_a_prototype() {
    let value = declarators("dim3 block(TILE, ROWS);").remove(0).value.unwrap();
    let ExpressionKind::List(sides) = value.kind else { panic!("no list") };
    assert_eq!(sides.iter().map(prefix_notation).collect::<Vec<_>>(), ["TILE", "ROWS"]);
}

#[test]
fn an_else_belongs_to_the_nearest_if() {
    assert!(matches!(statement("if (a) if (b) g(); else h();"), StatementKind::If { otherwise: None, .. }));
}

#[test]
fn a_loop_keeps_its_condition() {
    let StatementKind::Loop(parts) = statement("for (int i = 0; i < n; i++) {}") else { panic!("no loop") };
    assert_eq!(prefix_notation(&parts.condition.unwrap()), "(< i n)");
}

#[test]
fn a_statement_that_does_not_parse_is_faulty() {
    assert!(matches!(statement("int a = 1 +;"), StatementKind::Faulty));
}

#[test]
fn a_faulty_statement_does_not_spoil_the_next() {
    assert!(matches!(statements("int a = 1 +;\nreturn;").last().unwrap().kind, StatementKind::Return(None)));
}

#[test]
fn only_a_global_function_is_a_kernel() {
    let unit = parse("__global__ void a() {}\n__device__ void b() {}");
    assert_eq!(["a", "b"].map(|name| unit.items.functions[name][0].is_kernel), [true, false]);
}

#[test]
fn void_is_no_parameter() {
    assert!(parse("void f(void) {}").items.functions["f"][0].parameters.is_empty());
}

#[test]
fn a_prototype_is_no_definition() {
    assert!(parse("void f(int n);").items.functions["f"].is_empty());
}

#[test]
fn a_trailing_return_type_may_be_a_reference() {
    assert!(parse("auto f(float* p) -> float& { return *p; }").items.functions["f"][0].returns_reference);
}

#[test]
fn a_function_with_a_parameter_pack_is_unread() {
    assert!(parse("template <class... T> void f(T... values) {}").items.unread_functions.contains("f"));
}

#[test]
fn an_enumerator_in_a_namespace_is_a_constant() {
    let unit = parse("namespace n { enum { TILE = 32 }; }");
    assert_eq!(unit.items.declarators["TILE"][0].storage, Storage::StaticConstant);
}
