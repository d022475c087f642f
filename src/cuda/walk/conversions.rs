//! Works out what is still known of an integer when it is stored in, or cast to, another type.
//!
//! A term has no type, and computes as if integers were signed and 64 bits wide. So wherever a conversion may change
//! the value, the term is replaced by one that claims less.

use crate::cuda::operator::Operator;
use crate::cuda::term::{Domain, Term, TermKind};
use crate::cuda::types::{NumberKind, Type};

/// The value of a number once it is stored in, or cast to, a type.
pub fn converted(term: Term, target: &Type) -> Term {
    let (Some(kind), Some(bytes)) = (target.number_kind(), target.bytes()) else {
        // A type that is unknown, or another in some build, may round the number or make a float of it.
        return if matches!(target, Type::Auto) { term } else { term.overridden() };
    };
    let is_opaque = matches!(term.unbracketed().kind(), TermKind::Unknown(Domain::Integer)) || term.may_be_fraction();
    // Whether a value is not negative and fits the target, of whose bits a signed type spends one on the sign.
    let fits = |value: i64| (0..1 << (8 * bytes.min(4) - u32::from(kind == NumberKind::Signed))).contains(&value);
    match kind {
        NumberKind::Float => Term::unknown(),
        NumberKind::Bool if term.fixed().is_none_or(|value| !(0..=1).contains(&value)) && !is_test(&term) => {
            term.with_number(Operator::NotEqual, 0)
        }
        NumberKind::Unsigned if bytes >= 4 && is_opaque => Term::new(TermKind::Unknown(Domain::Unsigned)),
        NumberKind::Signed if term.may_be_fraction() || term.may_have_top_bit() => Term::integer(),
        _ if kind == NumberKind::Bool || bytes >= 4 || term.fixed().is_some_and(fits) => term,
        // A thread's index is under 1,024, so it fits 16 bits.
        _ if bytes == 2 && matches!(term.resolved().kind(), TermKind::Thread(_)) => term,
        NumberKind::Unsigned => Term::integer().with_number(Operator::BitAnd, (1 << (8 * bytes)) - 1),
        _ => Term::integer(),
    }
}

/// Whether a term is a comparison or a logical operation, whose value is 0 or 1.
fn is_test(term: &Term) -> bool {
    matches!(term.resolved().kind(), TermKind::Operation(operator, ..) if operator.gives_truth_value())
}
