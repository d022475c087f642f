//! Looks up what a name means: a local variable, a constant or a buffer at file scope, a type, or something unknown.
//!
//! A qualifier such as `ns::` can rule a declaration out, but is not used to choose among several, so a name with
//! several declarations at file scope is unknown. This file also gives terms their sites, together with the macros that
//! they are written through.

use std::sync::Arc;

use super::Walker;
use super::conversions::converted;
use super::value::{SourceValue, Variable, VariableId};
use crate::cuda::lexical::is_identifier;
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::syntax::{BaseType, Declarator, ExpressionKind, Name, Storage, TypeName, TypeOrValue};
use crate::cuda::term::{DeclarationSite, NameBinding, NameReach, Term, TermKind, TermSite};
use crate::cuda::types::{Struct, Type};

/// The value of CUDA's `warpSize`.
const WARP_SIZE: i64 = 32;

impl<'a> Walker<'a> {
    /// The innermost variable in sight with a name.
    pub(super) fn local(&self, name: &str) -> Option<VariableId> {
        self.scope.iter().rev().find(|(in_sight, _)| in_sight == name).map(|&(_, variable)| variable)
    }

    /// Whether the qualifier before a `::` may be a type, as opposed to a namespace.
    pub(super) fn is_type(&self, name: &Name) -> bool {
        name.arguments.is_some() || self.local(&name.text).is_some() || self.items.declarators.contains_key(&name.text)
    }

    /// The one declaration of a name at file scope. `typedef struct A {…} A` counts as one, and so do repeated
    /// `extern __shared__` arrays.
    pub(super) fn global(&self, name: &str) -> Option<&'a Declarator> {
        let all = self.items.declarators.get(name)?;
        let first = all.first()?;
        all.iter().all(|other| other.statement == first.statement || other.storage == Storage::Dynamic).then_some(first)
    }

    /// Whether a name can mean what is `declared` outside of functions. `a::b` can only mean a `b` in a namespace `a`.
    pub(super) fn is_in_scope_of(&self, name: &Name, declared: TokenRange) -> bool {
        let Some(scope) = &name.scope else { return true };
        if scope.text.is_empty() {
            return !self.items.namespaces.iter().any(|namespace| namespace.contains(declared));
        }
        let is_called_so = |namespace: &TokenRange| {
            self.text.words(*namespace).take_while(|&word| word != "{").any(|word| word == scope.text)
        };
        self.items.namespaces.iter().any(|namespace| namespace.contains(declared) && is_called_so(namespace))
    }

    /// Runs `work` as if no function were being walked, so that no local variable is in sight. Returns `None` if a
    /// limit is reached.
    pub(super) fn outside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let (scope, visit) = (std::mem::take(&mut self.scope), self.visit.take());
        let result = self.deeper(work);
        (self.scope, self.visit) = (scope, visit);
        result
    }

    /// The `__shared__` variable at file scope with this name, if there is one.
    pub(super) fn global_buffer(&mut self, name: &str) -> Option<SourceValue> {
        let declarator =
            self.global(name).filter(|declarator| matches!(declarator.storage, Storage::Shared | Storage::Dynamic))?;
        self.outside(|walker| walker.shared_variable(declarator))
    }

    /// Evaluates a name, and notes that it has been read.
    pub(super) fn name(&mut self, name: &Name) -> SourceValue {
        self.read_names.insert(name.tokens.start);
        if let Some(scope) = &name.scope {
            self.read_names.insert(name.tokens.end - 1);
            if let Type::Struct(owner) = self.named_type(scope) {
                return static_member(&owner, &name.text);
            }
        }
        if let Some(declared) = self.items.declarators.get(&name.text)
            && !declared.iter().any(|declarator| self.is_in_scope_of(name, declarator.name_tokens))
        {
            return SourceValue::unknown();
        }
        if name.scope.is_none()
            && let Some(variable) = self.local(&name.text)
        {
            return self.variable(variable, name);
        }
        if let Some(specialised) = self.specialised_type(name) {
            return SourceValue::Type(specialised);
        }
        match self.global(&name.text) {
            Some(declarator) => self.global_name(declarator, name),
            None => self.undeclared_name(name),
        }
    }

    /// The meaning of a name that has this one declaration at file scope.
    fn global_name(&mut self, declarator: &Declarator, name: &Name) -> SourceValue {
        match declarator.storage {
            Storage::Shared | Storage::Dynamic => self.global_buffer(&name.text).unwrap_or(SourceValue::unknown()),
            Storage::Constant | Storage::StaticConstant if name.arguments.is_none() => {
                self.global_constant(declarator, name.tokens)
            }
            Storage::Alias => {
                let arguments = self.template_arguments(name);
                let named = self.instantiate(declarator, arguments);
                let is_overridable = self.text.is_overridable_item(declarator.name_tokens, name.tokens);
                SourceValue::Type(if is_overridable { named.overridden(&name.text) } else { named })
            }
            _ => self.foreign_name(name),
        }
    }

    /// The meaning of a name without a single declaration in the unit, which may be one of C++ or CUDA.
    fn undeclared_name(&mut self, name: &Name) -> SourceValue {
        match (&*name.text, Type::built_in(&name.text)) {
            ("warpSize", _) => SourceValue::Number(Term::new(TermKind::Derived(WARP_SIZE))),
            (_, Type::Unknown) => self.foreign_name(name),
            // A member of an unknown type only shares its name with the built-in one.
            _ if name.scope.as_deref().is_some_and(|scope| self.is_type(scope)) => SourceValue::unknown(),
            (_, built_in) => SourceValue::Type(built_in),
        }
    }

    /// The value of a variable where `name` mentions it.
    fn variable(&mut self, variable: VariableId, name: &Name) -> SourceValue {
        let Variable { binding, has_escaped, mut value, .. } = self.variables[variable].clone();
        if has_escaped && value.can_be_forgotten() {
            value = SourceValue::unknown();
        } else if binding.declaration.is_some_and(|declared| self.text.may_lack(declared.name, name.tokens)) {
            value = self.overridden(value, &name.text);
        }
        match value {
            SourceValue::Number(term) => SourceValue::Number(Term::new(TermKind::Name(binding, term))),
            other => other,
        }
    }

    /// The value of a name that the walk knows nothing of. What looks like its template arguments may be a misread
    /// comparison, so the buffer of any address that they mention is pinned.
    fn foreign_name(&mut self, name: &Name) -> SourceValue {
        if name.arguments.is_some() {
            self.lose_mentioned(name.tokens);
            return SourceValue::unknown();
        }
        let declared = DeclarationSite { name: name.tokens, statement: name.tokens, scope: TokenRange::default() };
        let binding = NameBinding::new(name.text.clone(), NameReach::Inner, Some(declared));
        SourceValue::Number(Term::new(TermKind::Name(binding, Term::unknown())))
    }

    /// The value of a constant at file scope where it is `used`.
    fn global_constant(&mut self, declarator: &Declarator, used: TokenRange) -> SourceValue {
        let mut value = self.outside(|walker| walker.constant_value(declarator)).unwrap_or(Term::unknown());
        if self.text.is_overridable_item(declarator.name_tokens, used) {
            value = value.overridden();
        }
        let mut namespaces = self.items.namespaces.iter();
        let needs_qualifier =
            namespaces.any(|namespace| namespace.contains(declarator.statement) && !namespace.contains(used));
        let reach = if needs_qualifier { NameReach::Inner } else { NameReach::Everywhere };
        SourceValue::Number(Term::new(TermKind::Name(self.binding(declarator, reach, None), value)))
    }

    /// The value of a constant's initialiser, converted to its type.
    fn constant_value(&mut self, declarator: &Declarator) -> Term {
        let declared_type = self.resolve(&declarator.type_name);
        match &declarator.value {
            Some(value) => converted(self.initial_value(value).term(), &declared_type),
            None => Term::unknown(),
        }
    }

    /// The binding for a declared name. `function` has the tokens of the function that declares it, if any.
    pub(super) fn binding(
        &self,
        declarator: &Declarator,
        reach: NameReach,
        function: Option<TokenRange>,
    ) -> Arc<NameBinding> {
        let scope = function.unwrap_or(TokenRange { start: 0, end: self.text.tokens.len() });
        let declared = DeclarationSite { name: declarator.name_tokens, statement: declarator.statement, scope };
        NameBinding::new(declarator.name.clone(), reach, Some(declared))
    }

    /// Gives a term its site, and wraps it in the name of each macro that stands for just these tokens.
    pub(super) fn written_at(&self, term: Term, tokens: TokenRange) -> Term {
        let mut term = if term.site.is_some() { Term::new(TermKind::Bracketed(term)) } else { term };
        let is_from_macro = self.text.tokens.get(tokens.start).is_some_and(|first| first.opens.len() > 1);
        let spans = if is_from_macro { self.text.spans(tokens) } else { Vec::new() };
        // The last span is the term's own text. Each identifier before it is a macro, the outermost first.
        let mut names: Vec<_> =
            spans.windows(2).map(|pair| self.text.written(pair[0])).take_while(|text| is_identifier(text)).collect();
        term.site = Some(TermSite { macros: names.len(), ..self.site(tokens) });
        // The body of an overridable macro is no place for an edit, and says nothing of other builds.
        if let Some((macro_use, whole)) = self.text.overridable_macro(tokens)
            && whole == tokens
            && !macro_use.has_parameters
        {
            names = spans
                .iter()
                .map(|&span| self.text.written(span))
                .take_while(|&text| is_identifier(text) && text != &*macro_use.name)
                .collect();
            names.push(&macro_use.name);
            term = term.overridden();
        }
        for (macros, name) in names.into_iter().enumerate().rev() {
            let reach = if term.constant().is_some() && !term.has(&is_local_name) {
                NameReach::Everywhere
            } else {
                NameReach::Inner
            };
            term = Term::new(TermKind::Name(NameBinding::new(name.to_owned(), reach, None), term));
            term.site = Some(TermSite { macros, ..self.site(tokens) });
        }
        term
    }

    /// Evaluates a template argument, or the operand of `sizeof` or `alignas`.
    pub(super) fn type_or_value(&mut self, operand: &TypeOrValue) -> SourceValue {
        match operand {
            TypeOrValue::Value(expression) => self.expression(expression),
            TypeOrValue::Type(TypeName { base: BaseType::Named(name), wrappers }) if wrappers.is_empty() => {
                let value = self.in_any_build(name.tokens, |walker| walker.name(name));
                self.with_site(value, name.tokens)
            }
            TypeOrValue::Type(type_name) => SourceValue::Type(self.resolve(type_name)),
        }
    }

    /// The variable that an expression is the name of.
    pub(super) fn variable_named(&self, kind: &ExpressionKind) -> Option<VariableId> {
        match kind {
            ExpressionKind::Name(name) if name.scope.is_none() => self.local(&name.text),
            ExpressionKind::Bracketed(inner) => self.variable_named(&inner.kind),
            _ => None,
        }
    }

    /// The variable that an expression is the name of, unless it is an object in shared memory. The variable is then
    /// private to the thread, though it may point into shared memory.
    pub(super) fn private_variable_named(&self, kind: &ExpressionKind) -> Option<VariableId> {
        self.variable_named(kind).filter(|&variable| !matches!(self.variables[variable].value, SourceValue::Object(_)))
    }
}

/// Whether a node is a name that does not mean the same everywhere.
fn is_local_name(kind: &TermKind) -> bool {
    matches!(kind, TermKind::Name(binding, _) if binding.reach != NameReach::Everywhere)
}

/// The meaning of `Owner::name`: a type or a constant that the struct declares.
fn static_member(owner: &Struct, name: &str) -> SourceValue {
    if let Some((_, aliased)) = owner.aliases.iter().find(|(alias, _)| alias == name) {
        SourceValue::Type(aliased.clone())
    } else if let Some((_, value)) = owner.constants.iter().find(|(constant, _)| constant == name) {
        SourceValue::Number(value.clone())
    } else {
        SourceValue::unknown()
    }
}
