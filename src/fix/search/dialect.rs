//! Recognises kernels whose authors do not write shared addresses themselves, because CuTe or Triton does.
//!
//! The search words its advice in their terms. They are recognised by the paths and the text of the accesses'
//! source lines.

use super::problem::LayoutProblem;
use crate::fix::layouts::TritonOperation;
use crate::profile::Location;
use crate::python::is_script;

/// The name that Triton's compiler gives to all of a kernel's shared memory.
const TRITON_ARRAY_NAME: &str = "global_smem";
/// A line of Triton with one of these transposes a tensor.
const TRANSPOSE_WORDS: &[&str] = &["trans(", "permute(", ".T"];
/// A line of Triton with one of these combines elements across threads.
const REDUCTION_WORDS: &[&str] = &["sum(", "max(", "min(", "reduce(", "scan(", "sort("];

/// Whether some access of the array is inlined from CuTe.
pub fn has_cute(problem: &LayoutProblem<'_>) -> bool {
    problem.members().flat_map(|access| &access.site.chain).any(|location| location.file.contains("/cute/"))
}

/// The Triton operation that causes the array's worst access, with its line. Returns `None` for any other language.
pub fn triton_operation(problem: &LayoutProblem<'_>) -> Option<(TritonOperation, Location)> {
    let worst = problem.worst_member()?;
    let location = worst.site.charged().filter(|location| is_script(&location.file) && problem.string.is_none())?;
    let any_line_has =
        |words: &[&str]| problem.members().filter_map(|access| access.source).any(|line| has_any(line, words));
    // Other compilers take Python too, such as Numba.
    let is_triton =
        problem.array.name.as_deref().is_none_or(|name| name == TRITON_ARRAY_NAME) || any_line_has(&["tl."]);
    if !is_triton {
        return None;
    }
    let worst_line = worst.source.unwrap_or_default();
    let operation = if worst.source.is_none() {
        TritonOperation::Unknown
    } else if any_line_has(&["dot("]) {
        TritonOperation::Dot { is_transposed: any_line_has(TRANSPOSE_WORDS) }
    } else if has_any(worst_line, TRANSPOSE_WORDS) {
        TritonOperation::Transpose
    } else if has_any(worst_line, REDUCTION_WORDS) {
        TritonOperation::Reduction
    } else {
        TritonOperation::Conversion
    };
    Some((operation, location.clone()))
}

fn has_any(line: &str, words: &[&str]) -> bool {
    words.iter().any(|word| line.contains(word))
}
