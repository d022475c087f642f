//! What names and types mean.

use std::sync::Arc;

use super::Walker;
use super::pointers::converted;
use super::value::{Scope, Value, Variable};
use crate::cuda::buffer::UseKind;
use crate::cuda::preprocessor::{Tokens, is_identifier};
use crate::cuda::syntax::{Base, Declarator, Form, Name, Record, Storage, TypeName, TypeOrValue, Wrapper};
use crate::cuda::term::{Binding, Declared, Reach, Shape, Site, Term};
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
    pub(super) fn is_in_scope_of(&self, name: &Name, declared: Tokens) -> bool {
        let Some(scope) = &name.scope else { return true };
        if scope.text.is_empty() {
            return !self.items.namespaces.iter().any(|namespace| namespace.contains(declared));
        }
        let is_called_so = |namespace: &Tokens| {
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

    pub(super) fn global_buffer(&mut self, name: &str) -> Option<Value> {
        let declarator = self.global(name).filter(|each| matches!(each.storage, Storage::Shared | Storage::Dynamic))?;
        self.outside(|walker| walker.shared_variable(declarator))
    }

    pub(super) fn name(&mut self, name: &Name) -> Value {
        self.read_names.insert(name.tokens.start);
        self.read_names.extend(name.scope.as_ref().map(|_| name.tokens.end - 1));
        if let Some(Type::Struct(owner)) = name.scope.as_ref().map(|scope| self.named_type(scope)) {
            if let Some((_, aliased)) = owner.aliases.iter().find(|(own, _)| *own == name.text) {
                return Value::Type(aliased.clone());
            }
            let Some((_, constant)) = owner.constants.iter().find(|(own, _)| *own == name.text) else {
                return Value::unknown();
            };
            return Value::Number(constant.clone());
        }
        let declared = self.items.declarators.get(&name.text);
        if declared.is_some_and(|all| !all.iter().any(|each| self.is_in_scope_of(name, each.name_tokens))) {
            return Value::unknown();
        } else if let Some(variable) = self.local(&name.text).filter(|_| name.scope.is_none()) {
            return self.variable(variable, name);
        } else if let Some(specialised) = self.specialised_type(name) {
            return Value::Type(specialised);
        }
        let Some(declarator) = self.global(&name.text) else {
            return match (&*name.text, Type::built_in(&name.text)) {
                ("warpSize", _) => Value::Number(Term::new(Shape::Given(WARP_SIZE))),
                (_, Type::Unknown) => self.foreign_name(name),
                _ if name.scope.as_deref().is_some_and(|scope| self.is_type(scope)) => Value::unknown(),
                (_, built_in) => Value::Type(built_in),
            };
        };
        let is_overridable = self.text.is_overridable_item(declarator.name_tokens, name.tokens);
        match declarator.storage {
            Storage::Shared | Storage::Dynamic => self.global_buffer(&name.text).unwrap_or(Value::unknown()),
            Storage::Constant | Storage::StaticConstant if name.arguments.is_none() => {
                self.global_constant(declarator, name.tokens)
            }
            Storage::Alias if is_overridable => Value::Type(self.global_type(declarator, name).overridden(&name.text)),
            Storage::Alias => Value::Type(self.global_type(declarator, name)),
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
            let Base::Record(record) = &declarator.type_name.base else { return None };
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
    fn variable(&mut self, variable: usize, name: &Name) -> Value {
        let Variable { binding, has_escaped, mut value, .. } = self.variables[variable].clone();
        if has_escaped && value.places().is_empty() && !matches!(value, Value::Lambda(..) | Value::Type(_)) {
            value = Value::unknown();
        } else if binding.declaration.is_some_and(|declared| self.text.may_lack(declared.name, name.tokens)) {
            value = self.overridden(value, &name.text);
        }
        match value {
            Value::Number(term) => Value::Number(Term::new(Shape::Name(binding, term))),
            other => other,
        }
    }

    /// One whose value we do not know. Its template arguments may be a misread comparison.
    fn foreign_name(&mut self, name: &Name) -> Value {
        if name.arguments.is_some() {
            self.lose_mentioned(name.tokens);
            return Value::unknown();
        }
        let declared = Declared { name: name.tokens, statement: name.tokens, scope: Tokens::default() };
        Value::Number(Term::new(Shape::Name(
            Binding::new(name.text.clone(), Reach::Inner, Some(declared)),
            Term::unknown(),
        )))
    }

    fn global_constant(&mut self, declarator: &Declarator, used: Tokens) -> Value {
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
        let binding = self.binding(declarator, if is_hidden { Reach::Inner } else { Reach::Everywhere }, None);
        Value::Number(Term::new(Shape::Name(binding, value)))
    }

    /// `function` is the one that has the name, if any.
    pub(super) fn binding(&self, declarator: &Declarator, reach: Reach, function: Option<Tokens>) -> Arc<Binding> {
        let scope = function.unwrap_or(Tokens { start: 0, end: self.text.tokens.len() });
        let declared = Declared { name: declarator.name_tokens, statement: declarator.statement, scope };
        Binding::new(declarator.name.clone(), reach, Some(declared))
    }

    /// Gives a term its site, and the name of each macro that stands for just these tokens.
    pub(super) fn written_at(&self, term: Term, tokens: Tokens) -> Term {
        let mut term = if term.site.is_some() { Term::new(Shape::Same(term)) } else { term };
        let is_from_macro = self.text.tokens.get(tokens.start).is_some_and(|first| first.opens.len() > 1);
        let spans = if is_from_macro { self.text.spans(tokens) } else { Vec::new() };
        let mut names: Vec<_> =
            spans.windows(2).map(|pair| self.text.written(pair[0])).take_while(|text| is_identifier(text)).collect();
        term.site = Some(Site { macros: names.len(), ..self.site(tokens) });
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
            let reach =
                if term.constant().is_some() && !term.has(&is_local_name) { Reach::Everywhere } else { Reach::Inner };
            term = Term::new(Shape::Name(Binding::new(name.to_owned(), reach, None), term));
            term.site = Some(Site { macros, ..self.site(tokens) });
        }
        term
    }

    pub(super) fn type_or_value(&mut self, either: &TypeOrValue) -> Value {
        match either {
            TypeOrValue::Value(expression) => self.expression(expression),
            TypeOrValue::Type(TypeName { base: Base::Named(name), wrappers }) if wrappers.is_empty() => {
                match self.in_any_build(name.tokens, |walker| walker.name(name)) {
                    Value::Number(term) => Value::Number(self.written_at(term, name.tokens)),
                    other => other,
                }
            }
            TypeOrValue::Type(type_name) => Value::Type(self.resolve(type_name)),
        }
    }

    pub(super) fn template_arguments(&mut self, name: &Name) -> Vec<Value> {
        name.arguments.iter().flatten().map(|argument| self.type_or_value(argument)).collect()
    }

    /// A reference has the type of what it refers to.
    pub(super) fn resolve(&mut self, type_name: &TypeName) -> Type {
        let mut resolved = match &type_name.base {
            Base::Named(name) => self.named_type(name),
            Base::Record(record) => self.record_type(record, Vec::new()),
            Base::Auto => Type::Auto,
            Base::Unknown => Type::Unknown,
        };
        for wrapper in &type_name.wrappers {
            resolved = match wrapper {
                Wrapper::Pointer => Type::Pointer(Arc::new(resolved)),
                Wrapper::Reference => resolved,
                Wrapper::Array(length) => {
                    Type::Array(Arc::new(resolved), length.as_ref().map(|length| self.number(length)))
                }
            };
        }
        resolved
    }

    /// The type of this name outside of functions, with these template arguments.
    pub fn type_called(&mut self, text: &str, arguments: Vec<Value>) -> Type {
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
            Some(Value::Type(found)) => found,
            _ => Type::Unknown,
        }
    }

    fn global_type(&mut self, declarator: &Declarator, name: &Name) -> Type {
        let arguments = self.template_arguments(name);
        self.instantiate(declarator, arguments)
    }

    fn instantiate(&mut self, declarator: &Declarator, arguments: Vec<Value>) -> Type {
        let resolved = self.outside(|walker| match &declarator.type_name {
            TypeName { base: Base::Record(record), wrappers } if wrappers.is_empty() => {
                Type::Struct(Arc::new(Struct { name: declarator.name.clone(), ..walker.lay_out(record, arguments) }))
            }
            other => walker.resolve(other),
        });
        resolved.unwrap_or(Type::Unknown)
    }

    fn record_type(&mut self, record: &Arc<Record>, arguments: Vec<Value>) -> Type {
        Type::Struct(Arc::new(self.lay_out(record, arguments)))
    }

    fn lay_out(&mut self, record: &Arc<Record>, arguments: Vec<Value>) -> Struct {
        let outer: Scope = self.scope.clone();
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
                    Value::Type(aliased) => aliases.push((member.name.clone(), aliased)),
                    value => constants.push((member.name.clone(), value.term())),
                }
            } else if member.type_name.wrappers.iter().any(|wrapper| matches!(wrapper, Wrapper::Pointer)) {
                // What it points to may be this struct again.
                fields.push(self.field(member, &TypeName { base: Base::Unknown, ..member.type_name.clone() }));
            } else {
                fields.push(self.field(member, &member.type_name));
            }
        }
        let alignments = self.alignments(&record.alignments);
        self.scope = outer;
        let mut laid_out = Struct { constants, aliases, ..Struct::lay_out(record, fields, &alignments) };
        if self.text.is_split_by_condition(Tokens { start: record.tokens.start + 1, end: record.tokens.end - 1 }) {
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
            Value::Type(named) if named.bytes().is_some() && !named.is_overridable() => {
                Term::literal(named.alignment())
            }
            value => value.term(),
        };
        operands.iter().map(of_operand).collect()
    }

    pub(super) fn size_of(&mut self, operand: &TypeOrValue) -> Term {
        let measured = match self.type_or_value(operand) {
            Value::Type(measured) => measured,
            Value::Object(places) if !places.is_empty() => {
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
    pub(super) fn variable_named(&self, form: &Form) -> Option<usize> {
        match form {
            Form::Name(name) if name.scope.is_none() => self.local(&name.text),
            Form::Bracketed(inner) => self.variable_named(&inner.form),
            _ => None,
        }
    }
}

/// What selects a specialisation: each argument's value, or its type's kind and size. None if a build can change one.
fn selection(arguments: &[Value]) -> Option<Vec<(Option<String>, i64)>> {
    let of_argument = |argument: &Value| match argument {
        Value::Type(given) => given.identity().map(|(kind, bytes)| (Some(kind), bytes.into())),
        other => Some((None, other.term().fixed()?)),
    };
    arguments.iter().map(of_argument).collect()
}

fn is_local_name(shape: &Shape) -> bool {
    matches!(shape, Shape::Name(binding, _) if binding.reach != Reach::Everywhere)
}
