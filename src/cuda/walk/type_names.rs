//! Resolves written types to [`Type`]s: it follows aliases, picks and instantiates templates, and evaluates lengths and
//! alignments.
//!
//! This is part of the walk because a type may depend on any constant in sight. `types` then works out the offsets of a
//! struct's members.

use std::sync::Arc;

use super::Walker;
use super::value::SourceValue;
use crate::cuda::buffer::UseKind;
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::syntax::{BaseType, Declarator, Name, Record, Storage, TypeName, TypeOrValue, TypeWrapper};
use crate::cuda::term::Term;
use crate::cuda::types::{DeclaredMember, Struct, Type};

impl Walker<'_> {
    /// The type that a written one means here. A reference has the type of what it refers to.
    pub(super) fn resolve(&mut self, type_name: &TypeName) -> Type {
        let mut resolved = match &type_name.base {
            BaseType::Named(name) => self.named_type(name),
            BaseType::Record(record) => Type::Struct(Arc::new(self.lay_out(record, Vec::new()))),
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

    /// The type with this name at file scope, for these template arguments.
    pub fn type_called(&mut self, text: &str, arguments: Vec<SourceValue>) -> Type {
        match self.global(text) {
            Some(declarator) if declarator.storage == Storage::Alias => self.instantiate(declarator, arguments),
            Some(_) => Type::Unknown,
            None if arguments.is_empty() => Type::built_in(text),
            None => Type::Unknown,
        }
    }

    /// The type that a name means here. It is unknown if the name means anything else.
    pub(super) fn named_type(&mut self, name: &Name) -> Type {
        // `Self::name` would take an undeclared template for a value, and pin any buffer that its arguments mention.
        // The arguments of a type touch no memory, so that is avoided.
        let is_declared = self.local(&name.text).is_some() || self.items.declarators.contains_key(&name.text);
        if name.arguments.is_some() && !is_declared {
            return Type::Unknown;
        }
        match self.deeper(|walker| walker.in_any_build(name.tokens, |walker| walker.name(name))) {
            Some(SourceValue::Type(found)) => found,
            _ => Type::Unknown,
        }
    }

    /// The type that an alias or a struct at file scope stands for, with these template arguments.
    pub(super) fn instantiate(&mut self, declarator: &Declarator, arguments: Vec<SourceValue>) -> Type {
        let resolved = self.outside(|walker| match &declarator.type_name {
            TypeName { base: BaseType::Record(record), wrappers } if wrappers.is_empty() => {
                Type::Struct(Arc::new(Struct { name: declarator.name.clone(), ..walker.lay_out(record, arguments) }))
            }
            other => walker.resolve(other),
        });
        resolved.unwrap_or(Type::Unknown)
    }

    fn data_member<'d>(&mut self, declarator: &'d Declarator, type_name: &TypeName) -> DeclaredMember<'d> {
        DeclaredMember {
            declarator,
            member_type: self.resolve(type_name),
            alignments: self.alignments(&declarator.alignments),
        }
    }

    /// The alignment in bytes that each operand of `alignas` states, which is a number or a type.
    fn alignments(&mut self, operands: &[TypeOrValue]) -> Vec<Term> {
        let mut alignments = Vec::new();
        for operand in operands {
            alignments.push(match self.type_or_value(operand) {
                SourceValue::Type(named) if named.bytes().is_some() && !named.is_overridable() => {
                    Term::literal(named.alignment())
                }
                value => value.term(),
            });
        }
        alignments
    }

    /// Evaluates `sizeof`. Taking the size of an array or a struct in shared memory is a use of its buffer.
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

    /// For a struct template with full specialisations, the specialisation that a name's arguments select, or else the
    /// primary template. Returns `None` for any other name, and if the choice is not certain in every build.
    pub(super) fn specialised_type(&mut self, name: &Name) -> Option<Type> {
        let all = self.items.declarators.get(&name.text)?;
        if all.len() <= 1 || name.arguments.is_none() {
            return None;
        }
        let arguments = self.template_arguments(name);
        let wanted = selection(&arguments)?;
        let (mut primaries, mut selected) = (Vec::new(), None);
        for declarator in all {
            let BaseType::Record(record) = &declarator.type_name.base else { return None };
            if self.text.is_overridable_item(declarator.name_tokens, name.tokens) {
                return None;
            }
            let Some(written) = &record.specialised_for else {
                primaries.push(declarator);
                continue;
            };
            // A partial specialisation is not matched.
            if !record.template.is_empty() || written.len() != arguments.len() {
                return None;
            }
            let values: Vec<_> =
                self.outside(|walker| written.iter().map(|argument| walker.type_or_value(argument)).collect())?;
            if selection(&values)? == wanted {
                selected.get_or_insert(declarator);
            }
        }
        match (selected, &primaries[..]) {
            (Some(declarator), [] | [_]) | (None, &[declarator]) => Some(self.instantiate(declarator, arguments)),
            _ => None,
        }
    }

    /// Evaluates the members of a struct for these template arguments, and lays it out.
    fn lay_out(&mut self, record: &Arc<Record>, arguments: Vec<SourceValue>) -> Struct {
        let outer_scope = self.scope.clone();
        self.bind_template(&record.template, arguments);
        self.complete_template(&record.template, &[]);
        let (mut members, mut constants, mut aliases) = (Vec::new(), Vec::new(), Vec::new());
        for member in &record.members {
            if matches!(member.storage, Storage::StaticConstant | Storage::Alias) {
                // It is declared like a variable, so that the later members can use it.
                self.declare(member);
                let name = Name { tokens: member.name_tokens, scope: None, text: member.name.clone(), arguments: None };
                match self.name(&name) {
                    SourceValue::Type(aliased) => aliases.push((member.name.clone(), aliased)),
                    value => constants.push((member.name.clone(), value.term())),
                }
            } else if member.type_name.wrappers.iter().any(|wrapper| matches!(wrapper, TypeWrapper::Pointer)) {
                // What it points to is not resolved, since that may be this struct again.
                members
                    .push(self.data_member(member, &TypeName { base: BaseType::Unknown, ..member.type_name.clone() }));
            } else {
                members.push(self.data_member(member, &member.type_name));
            }
        }
        let alignments = self.alignments(&record.alignments);
        self.scope = outer_scope;
        let mut laid_out = Struct { constants, aliases, ..Struct::lay_out(record, members, &alignments) };
        if self.text.is_split_by_condition(TokenRange { start: record.tokens.start + 1, end: record.tokens.end - 1 }) {
            laid_out.override_constants();
        }
        laid_out
    }
}

/// A template argument, reduced to what selects a specialisation.
#[derive(PartialEq)]
enum SelectingArgument {
    /// A type, by its [`Type::identity`].
    Type((String, u32)),
    Number(i64),
}

/// What selects a specialisation in some arguments. Returns `None` if one is unknown, or if a build can change it.
fn selection(arguments: &[SourceValue]) -> Option<Vec<SelectingArgument>> {
    let mut selection = Vec::new();
    for argument in arguments {
        selection.push(match argument {
            SourceValue::Type(given) => SelectingArgument::Type(given.identity()?),
            other => SelectingArgument::Number(other.term().fixed()?),
        });
    }
    Some(selection)
}
