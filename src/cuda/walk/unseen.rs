//! What code that the walk cannot read may do with the values that it is given.
//!
//! Nothing is assumed of such code. An address that reaches it pins its buffer, and a variable that it could change
//! is unknown from then on.

use super::Walker;
use super::value::SourceValue;
use crate::cuda::buffer::Pin;
use crate::cuda::preprocessor::{TokenRange, is_identifier};
use crate::cuda::syntax::{Declarator, ExpressionKind, Storage};
use crate::cuda::term::{NameBinding, NameReach, Term};
use crate::cuda::types::Type;

/// C's and CUDA's functions that take all their arguments by value. Those of `float` add an `f`.
const BY_VALUE: &str = "abs acos acosh asin asinh assert atan atan2 atanh cbrt ceil copysign cos cosh cospi dim3 erf erfc \
    exp exp10 exp2 expm1 fabs fdim fdivide floor fma fmax fmin fmod frexp h2exp h2log h2rcp h2rsqrt h2sqrt hcos hexp hlog \
    hrcp hrsqrt hsin hsqrt hypot isfinite isinf isnan labs ldexp llabs llrint llround log log10 log1p log2 lrint lround \
    max memcpy memset min nearbyint pow printf rint round rsqrt signbit sin sincos sincospi sinh sinpi sqrt tan tanh trunc \
    umax umin fill_fragment load_matrix_sync store_matrix_sync memcpy_async aligned_size_t cast_smem_ptr_to_uint";
const BY_VALUE_PREFIXES: [&str; 5] = ["__", "atomic", "make_", "cuda", "cuC"];

/// An argument, and the variable that it is the name of.
pub type PassedArgument = (SourceValue, Option<usize>);

/// Whether a function of C or CUDA is known to take all its arguments by value.
pub fn takes_values(name: &str) -> bool {
    BY_VALUE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || is_overloaded_by_cuda(name)
        || !matches!(Type::built_in(name), Type::Unknown)
}

/// Whether a call of this name may go to a function of C or CUDA, though the author has defined one too.
pub fn is_overloaded_by_cuda(name: &str) -> bool {
    name.starts_with("atomic")
        || BY_VALUE.split_whitespace().any(|known| known == name || name.strip_suffix('f') == Some(known))
}

impl Walker<'_> {
    /// For a value that goes where the walk cannot follow.
    pub(super) fn lose(&mut self, value: &SourceValue) {
        self.pin(value.places(), Pin::NotFollowed);
        if let SourceValue::Lambda(function, scope) = value {
            self.call_lambda_blindly(function, scope);
        }
    }

    /// For an argument that an unknown function may take by reference, and keep.
    pub(super) fn pass_by_reference(&mut self, (value, variable): PassedArgument) {
        self.lose(&value);
        if let Some(variable) = variable {
            self.forget(variable);
            self.variables[variable].has_escaped = !self.variables[variable].is_constant;
        }
    }

    pub(super) fn pass_by_value(&mut self, value: SourceValue) {
        let value = self.read(value);
        self.lose(&value);
    }

    /// For a variable that may just have been assigned.
    pub(super) fn forget(&mut self, variable: usize) {
        let own = &self.variables[variable];
        if !own.is_constant
            && own.value.places().is_empty()
            && !matches!(own.value, SourceValue::Type(_) | SourceValue::Lambda(..))
        {
            self.assign(variable, SourceValue::unknown());
        }
    }

    /// For variables among some tokens to which a pointer or a reference may live on.
    pub(super) fn let_escape(&mut self, tokens: TokenRange) {
        for variable in self.variables_among(tokens) {
            self.forget(variable);
            self.variables[variable].has_escaped = !self.variables[variable].is_constant;
        }
    }

    /// Forgets the variable that an expression is a member of.
    pub(super) fn forget_owner(&mut self, mut form: &ExpressionKind) {
        while let ExpressionKind::Member { object, .. } = form {
            form = &object.form;
        }
        if let Some(variable) = self.variable_named(form) {
            self.forget(variable);
        }
    }

    fn variables_among(&self, tokens: TokenRange) -> Vec<usize> {
        let mut variables: Vec<_> = self.text.words(tokens).filter_map(|name| self.local(name)).collect();
        variables.sort_unstable();
        variables.dedup();
        variables
    }

    /// Loses whatever some tokens mention, and forgets the variables among them.
    pub(super) fn skip(&mut self, tokens: TokenRange) -> SourceValue {
        self.lose_mentioned(tokens);
        for variable in self.variables_among(tokens) {
            self.forget(variable);
        }
        SourceValue::unknown()
    }

    /// For a statement that is not read, and that may leave the loop or the function.
    pub(super) fn note_unread_jumps(&mut self, tokens: TokenRange) {
        if self.text.words(tokens).any(|word| word == "return") {
            self.returned.push((SourceValue::unknown(), [&self.guards[..], &[Term::unknown()]].concat()));
        }
        if self.text.words(tokens).any(|word| matches!(word, "return" | "break" | "continue")) {
            self.note_jump();
        }
    }

    pub(super) fn lose_mentioned(&mut self, tokens: TokenRange) {
        let mut names: Vec<_> = self.text.words(tokens).collect();
        names.sort_unstable();
        names.dedup();
        for name in names {
            let value = match self.local(name) {
                Some(variable) => self.variables[variable].value.clone(),
                None => self.global_buffer(name).unwrap_or(SourceValue::Nothing),
            };
            self.lose(&value);
        }
    }

    /// For tokens that may declare anything: every number that they name is unknown until the end of the block.
    pub(super) fn skip_declaration(&mut self, tokens: TokenRange) {
        self.lose_mentioned(tokens);
        self.let_escape(tokens);
        self.hide_names(tokens);
    }

    pub(super) fn hide_names(&mut self, tokens: TokenRange) {
        for name in self.text.words(tokens).filter(|word| is_identifier(word)) {
            let is_constant = |each: &Declarator| matches!(each.storage, Storage::Constant | Storage::StaticConstant);
            let is_number = match self.local(name) {
                Some(variable) => matches!(self.variables[variable].value, SourceValue::Number(_)),
                None => self.items.declarators.get(name).is_some_and(|all| all.iter().any(is_constant)),
            };
            if is_number {
                self.instance.ambiguous_names.push(name.to_owned());
                let binding = NameBinding::new(name.to_owned(), NameReach::Inner, None);
                self.add_variable(binding, Type::Unknown, false, SourceValue::unknown());
            }
        }
    }
}
