//! What names and types mean.

use std::sync::Arc;

use super::Walker;
use super::value::{Scope, Value};
use crate::source::buffer::UseKind;
use crate::source::syntax::{Base, Declarator, Form, Name, Record, Storage, TypeName, TypeOrValue, Wrapper};
use crate::source::term::{Binding, Declared, Reach, Shape, Site, Term};
use crate::source::text::{Tokens, is_identifier};
use crate::source::types::{Struct, Type};

const WARP_SIZE: i64 = 32;

impl<'a> Walker<'a> {
    pub(super) fn local(&self, name: &str) -> Option<usize> {
        self.scope.iter().rev().find(|(own, _)| own == name).map(|&(_, variable)| variable)
    }

    /// The one declaration of a name outside of functions. `typedef struct A {…} A` counts as one.
    fn global(&self, name: &str) -> Option<&'a Declarator> {
        let all = self.items.declarators.get(name)?;
        let is_same = |other: &Declarator| other.statement == all[0].statement || other.storage == Storage::Dynamic;
        all.first().filter(|_| all.iter().all(is_same))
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
        if let Some(Type::Struct(owner)) = name.scope.as_ref().map(|scope| self.named_type(scope)) {
            if let Some((_, aliased)) = owner.aliases.iter().find(|(own, _)| *own == name.text) {
                return Value::Type(aliased.clone());
            }
            let Some((_, constant)) = owner.constants.iter().find(|(own, _)| *own == name.text) else {
                return Value::unknown();
            };
            return Value::Number(constant.clone());
        }
        if let Some(variable) = self.local(&name.text).filter(|_| name.scope.is_none()) {
            let variable = &self.variables[variable];
            return match &variable.value {
                Value::Number(term) => Value::Number(Term::new(Shape::Name(variable.binding.clone(), term.clone()))),
                other => other.clone(),
            };
        }
        let Some(declarator) = self.global(&name.text) else {
            return match (&*name.text, Type::built_in(&name.text)) {
                ("warpSize", _) => Value::Number(Term::new(Shape::Given(WARP_SIZE))),
                (_, Type::Unknown) => self.foreign_name(name),
                (_, built_in) => Value::Type(built_in),
            };
        };
        match declarator.storage {
            Storage::Shared | Storage::Dynamic => self.global_buffer(&name.text).unwrap_or(Value::unknown()),
            Storage::Constant | Storage::StaticConstant if name.arguments.is_none() => self.global_constant(declarator),
            Storage::Alias => Value::Type(self.global_type(declarator, name)),
            _ => self.foreign_name(name),
        }
    }

    /// One whose value we do not know. Its template arguments may be a misread comparison.
    fn foreign_name(&mut self, name: &Name) -> Value {
        if name.arguments.is_some() {
            return self.skip(name.tokens);
        }
        let declared = Declared { name: name.tokens, statement: name.tokens, scope: Tokens::default() };
        Value::Number(Term::new(Shape::Name(
            Binding::new(name.text.clone(), Reach::Inner, Some(declared)),
            Term::unknown(),
        )))
    }

    fn global_constant(&mut self, declarator: &Declarator) -> Value {
        let value =
            declarator.value.as_ref().and_then(|value| self.outside(|walker| walker.initial_value(value).term()));
        let is_hidden = self.items.namespaces.iter().any(|namespace| namespace.contains(declarator.statement));
        let binding = self.binding(declarator, if is_hidden { Reach::Inner } else { Reach::Everywhere }, None);
        Value::Number(Term::new(Shape::Name(binding, value.unwrap_or(Term::unknown()))))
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
        let names: Vec<_> =
            spans.windows(2).map(|pair| self.text.written(pair[0])).take_while(|text| is_identifier(text)).collect();
        term.site = Some(Site { macros: names.len(), ..self.site(tokens) });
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
                match self.name(name) {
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

    pub fn type_called(&mut self, text: &str) -> Type {
        self.named_type(&Name { tokens: Tokens::default(), scope: None, text: text.to_owned(), arguments: None })
    }

    fn named_type(&mut self, name: &Name) -> Type {
        // Unlike a value's, the arguments of an unknown type use nothing.
        let is_declared = self.local(&name.text).is_some() || self.global(&name.text).is_some();
        if name.arguments.is_some() && !is_declared {
            return Type::Unknown;
        }
        match self.deeper(|walker| walker.name(name)) {
            Some(Value::Type(found)) => found,
            _ => Type::Unknown,
        }
    }

    fn global_type(&mut self, declarator: &Declarator, name: &Name) -> Type {
        let arguments = self.template_arguments(name);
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
        self.complete_template(&record.template);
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
                fields.push((member, self.resolve(&TypeName { base: Base::Unknown, ..member.type_name.clone() })));
            } else {
                fields.push((member, self.resolve(&member.type_name)));
            }
        }
        self.scope = outer;
        Struct { constants, aliases, ..Struct::lay_out(record, fields) }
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
        let Some(bytes) = measured.bytes().map(i64::from) else { return Term::unknown() };
        Term::new(match &measured {
            Type::Struct(own) if let Some(record) = &own.definition => {
                Shape::SizeOfStruct { definition: record.tokens, bytes }
            }
            _ => Shape::Given(bytes),
        })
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

fn is_local_name(shape: &Shape) -> bool {
    matches!(shape, Shape::Name(binding, _) if binding.reach != Reach::Everywhere)
}
