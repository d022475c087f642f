//! What names and types mean.

use std::sync::Arc;

use super::Walker;
use super::pointers::converted;
use super::value::{SourceValue, Variable, VariableScope};
use crate::cuda::buffer::UseKind;
use crate::cuda::preprocessor::{TokenRange, is_identifier};
use crate::cuda::syntax::{
    BaseType, Declarator, ExpressionKind, Name, Record, Storage, TypeName, TypeOrValue, TypeWrapper,
};
use crate::cuda::term::{DeclarationSite, NameBinding, NameReach, Term, TermKind, TermSite};
use crate::cuda::types::{DeclaredMember, Struct, Type};

const WARP_SIZE: i64 = 32;

impl<'a> Walker<'a> {
    pub(super) fn local(&self, name: &str) -> Option<usize> {
        self.scope.iter().rev().find(|(own, _)| own == name).map(|&(_, variable)| variable)
    }

    pub(super) fn is_type(&self, name: &Name) -> bool {
        name.arguments.is_some() || self.local(&name.text).is_some() || self.items.declarators.contains_key(&name.text)
    }

    /// The one declaration of a name outside of functions. `typedef struct A {…} A` counts as one.
    fn global(&self, name: &str) -> Option<&'a Declarator> {
        let all = self.items.declarators.get(name)?;
        let is_same = |other: &Declarator| other.statement == all[0].statement || other.storage == Storage::Dynamic;
        all.first().filter(|_| all.iter().all(is_same))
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

    /// Works something out as if no function were being walked.
    fn outside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let (scope, visit) = (std::mem::take(&mut self.scope), self.visit.take());
        let result = self.deeper(work);
        (self.scope, self.visit) = (scope, visit);
        result
    }

    pub(super) fn global_buffer(&mut self, name: &str) -> Option<SourceValue> {
        let declarator = self.global(name).filter(|each| matches!(each.storage, Storage::Shared | Storage::Dynamic))?;
        self.outside(|walker| walker.shared_variable(declarator))
    }

    pub(super) fn name(&mut self, name: &Name) -> SourceValue {
        self.read_names.insert(name.tokens.start);
        self.read_names.extend(name.scope.as_ref().map(|_| name.tokens.end - 1));
        if let Some(Type::Struct(owner)) = name.scope.as_ref().map(|scope| self.named_type(scope)) {
            if let Some((_, aliased)) = owner.aliases.iter().find(|(own, _)| *own == name.text) {
                return SourceValue::Type(aliased.clone());
            }
            let Some((_, constant)) = owner.constants.iter().find(|(own, _)| *own == name.text) else {
                return SourceValue::unknown();
            };
            return SourceValue::Number(constant.clone());
        }
        let declared = self.items.declarators.get(&name.text);
        if declared.is_some_and(|all| !all.iter().any(|each| self.is_in_scope_of(name, each.name_tokens))) {
            return SourceValue::unknown();
        } else if let Some(variable) = self.local(&name.text).filter(|_| name.scope.is_none()) {
            return self.variable(variable, name);
        } else if let Some(specialised) = self.specialised_type(name) {
            return SourceValue::Type(specialised);
        }
        let Some(declarator) = self.global(&name.text) else {
            return match (&*name.text, Type::built_in(&name.text)) {
                ("warpSize", _) => SourceValue::Number(Term::new(TermKind::Given(WARP_SIZE))),
                (_, Type::Unknown) => self.foreign_name(name),
                _ if name.scope.as_deref().is_some_and(|scope| self.is_type(scope)) => SourceValue::unknown(),
                (_, built_in) => SourceValue::Type(built_in),
            };
        };
        let is_overridable = self.text.is_overridable_item(declarator.name_tokens, name.tokens);
        match declarator.storage {
            Storage::Shared | Storage::Dynamic => self.global_buffer(&name.text).unwrap_or(SourceValue::unknown()),
            Storage::Constant | Storage::StaticConstant if name.arguments.is_none() => {
                self.global_constant(declarator, name.tokens)
            }
            Storage::Alias if is_overridable => {
                SourceValue::Type(self.global_type(declarator, name).overridden(&name.text))
            }
            Storage::Alias => SourceValue::Type(self.global_type(declarator, name)),
            _ => self.foreign_name(name),
        }
    }

    /// For a struct template with full specialisations: the one that the name's arguments select, or else the template.
    fn specialised_type(&mut self, name: &Name) -> Option<Type> {
        let all = self.items.declarators.get(&name.text).filter(|all| all.len() > 1 && name.arguments.is_some())?;
        let arguments = self.template_arguments(name);
        let wanted = selection(&arguments)?;
        let (mut primaries, mut selected) = (Vec::new(), None);
        for declarator in all {
            let BaseType::Record(record) = &declarator.type_name.base else { return None };
            match &record.specialised_for {
                _ if self.text.is_overridable_item(declarator.name_tokens, name.tokens) => return None,
                None => primaries.push(declarator),
                Some(own) if record.template.is_empty() && own.len() == arguments.len() => {
                    let own =
                        self.outside(|walker| own.iter().map(|each| walker.type_or_value(each)).collect::<Vec<_>>())?;
                    selected = selected.or((selection(&own)? == wanted).then_some(declarator));
                }
                Some(_) => return None,
            }
        }
        match (selected, &primaries[..]) {
            (Some(declarator), [] | [_]) | (None, &[declarator]) => Some(self.instantiate(declarator, arguments)),
            _ => None,
        }
    }

    /// The value of a variable where `name` mentions it.
    fn variable(&mut self, variable: usize, name: &Name) -> SourceValue {
        let Variable { binding, has_escaped, mut value, .. } = self.variables[variable].clone();
        if has_escaped && value.places().is_empty() && !matches!(value, SourceValue::Lambda(..) | SourceValue::Type(_))
        {
            value = SourceValue::unknown();
        } else if binding.declaration.is_some_and(|declared| self.text.may_lack(declared.name, name.tokens)) {
            value = self.overridden(value, &name.text);
        }
        match value {
            SourceValue::Number(term) => SourceValue::Number(Term::new(TermKind::Name(binding, term))),
            other => other,
        }
    }

    /// One whose value we do not know. Its template arguments may be a misread comparison.
    fn foreign_name(&mut self, name: &Name) -> SourceValue {
        if name.arguments.is_some() {
            self.lose_mentioned(name.tokens);
            return SourceValue::unknown();
        }
        let declared = DeclarationSite { name: name.tokens, statement: name.tokens, scope: TokenRange::default() };
        SourceValue::Number(Term::new(TermKind::Name(
            NameBinding::new(name.text.clone(), NameReach::Inner, Some(declared)),
            Term::unknown(),
        )))
    }

    fn global_constant(&mut self, declarator: &Declarator, used: TokenRange) -> SourceValue {
        let evaluate = |walker: &mut Self| {
            let declared_type = walker.resolve(&declarator.type_name);
            Some(converted(walker.initial_value(declarator.value.as_ref()?).term(), &declared_type))
        };
        let value = self.outside(evaluate).flatten().unwrap_or(Term::unknown());
        let value =
            if self.text.is_overridable_item(declarator.name_tokens, used) { value.overridden() } else { value };
        let is_hidden = self
            .items
            .namespaces
            .iter()
            .any(|namespace| namespace.contains(declarator.statement) && !namespace.contains(used));
        let binding = self.binding(declarator, if is_hidden { NameReach::Inner } else { NameReach::Everywhere }, None);
        SourceValue::Number(Term::new(TermKind::Name(binding, value)))
    }

    /// `function` is the one that has the name, if any.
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

    /// Gives a term its site, and the name of each macro that stands for just these tokens.
    pub(super) fn written_at(&self, term: Term, tokens: TokenRange) -> Term {
        let mut term = if term.site.is_some() { Term::new(TermKind::Same(term)) } else { term };
        let is_from_macro = self.text.tokens.get(tokens.start).is_some_and(|first| first.opens.len() > 1);
        let spans = if is_from_macro { self.text.spans(tokens) } else { Vec::new() };
        let mut names: Vec<_> =
            spans.windows(2).map(|pair| self.text.written(pair[0])).take_while(|text| is_identifier(text)).collect();
        term.site = Some(TermSite { macros: names.len(), ..self.site(tokens) });
        // The body of an overridable macro is no place for an edit, and says nothing of other builds.
        if let Some((origin, whole)) = self.text.overridable_macro(tokens)
            && whole == tokens
            && !origin.has_parameters
        {
            names = spans
                .iter()
                .map(|&span| self.text.written(span))
                .take_while(|&text| is_identifier(text) && text != &*origin.name)
                .collect();
            names.push(&origin.name);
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

    pub(super) fn type_or_value(&mut self, either: &TypeOrValue) -> SourceValue {
        match either {
            TypeOrValue::Value(expression) => self.expression(expression),
            TypeOrValue::Type(TypeName { base: BaseType::Named(name), wrappers }) if wrappers.is_empty() => {
                match self.in_any_build(name.tokens, |walker| walker.name(name)) {
                    SourceValue::Number(term) => SourceValue::Number(self.written_at(term, name.tokens)),
                    other => other,
                }
            }
            TypeOrValue::Type(type_name) => SourceValue::Type(self.resolve(type_name)),
        }
    }

    pub(super) fn template_arguments(&mut self, name: &Name) -> Vec<SourceValue> {
        name.arguments.iter().flatten().map(|argument| self.type_or_value(argument)).collect()
    }

    /// A reference has the type of what it refers to.
    pub(super) fn resolve(&mut self, type_name: &TypeName) -> Type {
        let mut resolved = match &type_name.base {
            BaseType::Named(name) => self.named_type(name),
            BaseType::Record(record) => self.record_type(record, Vec::new()),
            BaseType::Auto => Type::Auto,
            BaseType::Unknown => Type::Unknown,
        };
        for wrapper in &type_name.wrappers {
            resolved = match wrapper {
                TypeWrapper::Pointer => Type::Pointer(Arc::new(resolved)),
                TypeWrapper::Reference => resolved,
                TypeWrapper::Array(length) => {
                    Type::Array(Arc::new(resolved), length.as_ref().map(|length| self.number(length)))
                }
            };
        }
        resolved
    }

    /// The type of this name outside of functions, with these template arguments.
    pub fn type_called(&mut self, text: &str, arguments: Vec<SourceValue>) -> Type {
        match self.global(text) {
            Some(declarator) if declarator.storage == Storage::Alias => self.instantiate(declarator, arguments),
            Some(_) => Type::Unknown,
            None if arguments.is_empty() => Type::built_in(text),
            None => Type::Unknown,
        }
    }

    fn named_type(&mut self, name: &Name) -> Type {
        // Unlike a value's, the arguments of an unknown type use nothing.
        let is_declared = self.local(&name.text).is_some() || self.items.declarators.contains_key(&name.text);
        if name.arguments.is_some() && !is_declared {
            return Type::Unknown;
        }
        match self.deeper(|walker| walker.in_any_build(name.tokens, |walker| walker.name(name))) {
            Some(SourceValue::Type(found)) => found,
            _ => Type::Unknown,
        }
    }

    fn global_type(&mut self, declarator: &Declarator, name: &Name) -> Type {
        let arguments = self.template_arguments(name);
        self.instantiate(declarator, arguments)
    }

    fn instantiate(&mut self, declarator: &Declarator, arguments: Vec<SourceValue>) -> Type {
        let resolved = self.outside(|walker| match &declarator.type_name {
            TypeName { base: BaseType::Record(record), wrappers } if wrappers.is_empty() => {
                Type::Struct(Arc::new(Struct { name: declarator.name.clone(), ..walker.lay_out(record, arguments) }))
            }
            other => walker.resolve(other),
        });
        resolved.unwrap_or(Type::Unknown)
    }

    fn record_type(&mut self, record: &Arc<Record>, arguments: Vec<SourceValue>) -> Type {
        Type::Struct(Arc::new(self.lay_out(record, arguments)))
    }

    fn lay_out(&mut self, record: &Arc<Record>, arguments: Vec<SourceValue>) -> Struct {
        let outer: VariableScope = self.scope.clone();
        self.bind_template(&record.template, arguments);
        self.complete_template(&record.template, &[]);
        let (mut fields, mut constants, mut aliases) = (Vec::new(), Vec::new(), Vec::new());
        for member in &record.members {
            if matches!(member.storage, Storage::StaticConstant | Storage::Alias) {
                self.declare(member);
                match self.name(&Name {
                    tokens: member.name_tokens,
                    scope: None,
                    text: member.name.clone(),
                    arguments: None,
                }) {
                    SourceValue::Type(aliased) => aliases.push((member.name.clone(), aliased)),
                    value => constants.push((member.name.clone(), value.term())),
                }
            } else if member.type_name.wrappers.iter().any(|wrapper| matches!(wrapper, TypeWrapper::Pointer)) {
                // What it points to may be this struct again.
                fields.push(self.field(member, &TypeName { base: BaseType::Unknown, ..member.type_name.clone() }));
            } else {
                fields.push(self.field(member, &member.type_name));
            }
        }
        let alignments = self.alignments(&record.alignments);
        self.scope = outer;
        let mut laid_out = Struct { constants, aliases, ..Struct::lay_out(record, fields, &alignments) };
        if self.text.is_split_by_condition(TokenRange { start: record.tokens.start + 1, end: record.tokens.end - 1 }) {
            laid_out.override_constants();
        }
        laid_out
    }

    fn field<'d>(&mut self, declarator: &'d Declarator, type_name: &TypeName) -> DeclaredMember<'d> {
        DeclaredMember {
            declarator,
            field_type: self.resolve(type_name),
            alignments: self.alignments(&declarator.alignments),
        }
    }

    fn alignments(&mut self, operands: &[TypeOrValue]) -> Vec<Term> {
        let of_operand = |operand| match self.type_or_value(operand) {
            SourceValue::Type(named) if named.bytes().is_some() && !named.is_overridable() => {
                Term::literal(named.alignment())
            }
            value => value.term(),
        };
        operands.iter().map(of_operand).collect()
    }

    pub(super) fn size_of(&mut self, operand: &TypeOrValue) -> Term {
        let measured = match self.type_or_value(operand) {
            SourceValue::Type(measured) => measured,
            SourceValue::Object(places) if !places.is_empty() => {
                if matches!(places[0].place_type, Type::Array(..) | Type::Struct(_)) {
                    self.access(&places, &UseKind::Size);
                }
                places[0].place_type.clone()
            }
            _ => Type::Unknown,
        };
        match (&measured, measured.size()) {
            // The lengths of an array are written elsewhere, where no edit on behalf of this `sizeof` belongs.
            (Type::Array(..), size) => size.detached(),
            (_, size) => size,
        }
    }

    /// The variable that an expression is the name of.
    pub(super) fn variable_named(&self, form: &ExpressionKind) -> Option<usize> {
        match form {
            ExpressionKind::Name(name) if name.scope.is_none() => self.local(&name.text),
            ExpressionKind::Bracketed(inner) => self.variable_named(&inner.form),
            _ => None,
        }
    }
}

/// What selects a specialisation: each argument's value, or its type's kind and size. None if a build can change one.
fn selection(arguments: &[SourceValue]) -> Option<Vec<(Option<String>, i64)>> {
    let of_argument = |argument: &SourceValue| match argument {
        SourceValue::Type(given) => given.identity().map(|(kind, bytes)| (Some(kind), bytes.into())),
        other => Some((None, other.term().fixed()?)),
    };
    arguments.iter().map(of_argument).collect()
}

fn is_local_name(shape: &TermKind) -> bool {
    matches!(shape, TermKind::Name(binding, _) if binding.reach != NameReach::Everywhere)
}
