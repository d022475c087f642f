//! Declares variables, parameters and buffers.

use std::sync::Arc;

use super::value::{BufferPlace, SourceValue, Variable};
use super::{Holder, Walker};
use crate::cuda::buffer::{Buffer, BufferHome, BufferId, Pin, UseKind, bytes_of};
use crate::cuda::preprocessor::{HiddenUse, TokenRange, is_identifier};
use crate::cuda::syntax::{
    BaseType, Declarator, Expression, ExpressionKind, FunctionDefinition, Operator, Storage, TemplateParameter,
    TypeWrapper,
};
use crate::cuda::term::{KernelParameter, NameBinding, NameReach, Term, TermKind};
use crate::cuda::types::{NumberKind, Type};

impl Walker<'_> {
    pub(super) fn bind(&mut self, declarator: &Declarator, variable_type: Type, value: SourceValue) {
        let is_in_kernel = self.is_in_kernel() && self.blocks <= 1;
        // The `const` of `const float* p` is not the pointer's own.
        let is_constant = declarator.storage != Storage::Plain && !matches!(variable_type, Type::Pointer(_))
            || self.blocks == 0 && matches!(variable_type, Type::Unknown);
        let reach = match &value {
            SourceValue::Number(term) if is_in_kernel && is_constant && term.constant().is_some() => {
                NameReach::KernelConstant
            }
            _ if is_in_kernel => NameReach::Kernel,
            _ => NameReach::Inner,
        };
        let binding = self.binding(declarator, reach, self.current_call().map(|call| call.function.tokens));
        let is_namesake = |other: &Variable| other.binding.text == binding.text && other.binding.key() != binding.key();
        let hides_another = self.local(&declarator.name).is_some_and(|other| is_namesake(&self.variables[other]))
            || self.items.declarators.contains_key(&declarator.name);
        if hides_another && !self.instance.ambiguous_names.contains(&declarator.name) {
            self.instance.ambiguous_names.push(declarator.name.clone());
        }
        self.add_variable(binding, variable_type, is_constant, value);
    }

    pub(super) fn add_variable(
        &mut self,
        binding: Arc<NameBinding>,
        variable_type: Type,
        is_constant: bool,
        value: SourceValue,
    ) {
        let hidden_use =
            self.current_call().and_then(|call| self.text.hidden_use(&binding.text, call.function.body.tokens));
        let has_escaped = hidden_use == Some(HiddenUse::MayAssign) && !is_constant;
        if hidden_use.is_some() {
            self.pin(value.places(), Pin::Overridable);
            if matches!(value, SourceValue::Lambda(..)) {
                self.lose(&value);
            }
        }
        if has_escaped {
            binding.note_assignment();
        }
        self.read_names.extend(binding.declaration.map(|declared| declared.name.start));
        self.note_holder(&binding.text, &value);
        self.scope.push((binding.text.clone(), self.variables.len()));
        let is_used_unseen = hidden_use.is_some();
        let left_with = Vec::new();
        self.variables.push(Variable {
            binding,
            variable_type,
            is_constant,
            has_escaped,
            is_used_unseen,
            value,
            left_with,
        });
    }

    /// Makes a reference another name of a variable.
    pub(super) fn bind_alias(&mut self, reference: &Declarator, variable: usize) {
        self.read_names.insert(reference.name_tokens.start);
        self.note_holder(&reference.name, &self.variables[variable].value.clone());
        self.scope.push((reference.name.clone(), variable));
    }

    pub(super) fn note_holder(&mut self, name: &str, value: &SourceValue) {
        let within = self.current_call().map_or(TokenRange::default(), |call| call.function.tokens);
        self.holders.extend(value.places().iter().map(|place| Holder {
            name: name.to_owned(),
            within,
            buffer: place.buffer,
        }));
    }

    pub(super) fn bind_template(&mut self, template: &[TemplateParameter], arguments: Vec<SourceValue>) {
        for (parameter, argument) in template.iter().zip(arguments) {
            self.bind(parameter, Type::Unknown, argument);
        }
    }

    /// Gives the parameters that are still open their defaults, but for those that C++ deduces from a function's `parameters`.
    pub(super) fn complete_template(&mut self, template: &[TemplateParameter], parameters: &[Declarator]) {
        for parameter in template {
            let declared =
                self.local(&parameter.name).and_then(|variable| self.variables[variable].binding.declaration);
            if declared.is_some_and(|declared| declared.name == parameter.name_tokens) {
                continue;
            }
            let is_deduced =
                parameters.iter().flat_map(|each| self.text.words(each.statement)).any(|word| word == parameter.name);
            match parameter.storage {
                Storage::Alias if is_deduced => self.bind(parameter, Type::Unknown, SourceValue::Type(Type::Unknown)),
                _ if is_deduced => self.bind(parameter, Type::Unknown, SourceValue::unknown()),
                _ => self.declare(parameter),
            }
        }
    }

    pub(super) fn declare_argument(&mut self, position: usize, parameter: &Declarator) {
        let parameter_type = self.resolve(&parameter.type_name);
        let value = self.argument(
            KernelParameter { position, members: String::new(), value: None, is_unsigned: false },
            &parameter_type,
            0,
        );
        self.bind(parameter, parameter_type, value);
    }

    pub(super) fn argument(&self, argument: KernelParameter, argument_type: &Type, offset: u32) -> SourceValue {
        match argument_type {
            Type::Struct(definition) => SourceValue::Arguments(argument, definition.clone(), offset),
            Type::Scalar { .. } if argument_type.number_kind() != Some(NumberKind::Float) => {
                let value = (self.known.argument)(argument.position, offset);
                let is_unsigned = argument_type.number_kind() == Some(NumberKind::Unsigned);
                SourceValue::Number(Term::new(TermKind::Argument(KernelParameter { value, is_unsigned, ..argument })))
            }
            _ => SourceValue::unknown(),
        }
    }

    pub(super) fn declare(&mut self, declarator: &Declarator) {
        if matches!(declarator.storage, Storage::Shared | Storage::Dynamic) {
            let value = self.shared_variable(declarator);
            return self.bind(declarator, Type::Unknown, value);
        }
        if declarator.name.starts_with('[') {
            // A structured binding declares each name in its brackets.
            self.skip_declaration(declarator.statement);
            return;
        }
        let declared_type = self.resolve(&declarator.type_name);
        let mut specifiers =
            self.text.words(TokenRange { start: declarator.statement.start, end: declarator.tokens.start });
        if declarator.storage == Storage::Plain && specifiers.any(|word| word == "static") {
            // It keeps whatever value an earlier call has given it.
            self.bind(declarator, declared_type, SourceValue::unknown());
            return self.let_escape(declarator.name_tokens);
        }
        let is_extent = matches!(&declarator.type_name.base, BaseType::Named(name) if name.text == "dim3")
            && declarator.type_name.wrappers.is_empty();
        let value = match &declarator.value {
            _ if declarator.storage == Storage::Alias => SourceValue::Type(declared_type.clone()),
            None => SourceValue::Nothing,
            Some(Expression { form: ExpressionKind::List(sides), .. }) if is_extent => self.extent(sides),
            // A constructor may keep a reference to any of its arguments.
            Some(Expression { form: ExpressionKind::List(_) | ExpressionKind::Opaque, tokens })
                if may_have_constructor(&declared_type) =>
            {
                self.lose_mentioned(*tokens);
                self.let_escape(*tokens);
                SourceValue::unknown()
            }
            Some(Expression { form: ExpressionKind::List(items), .. }) if matches!(&declared_type, Type::Array(element, _) if matches!(**element, Type::Pointer(_))) => {
                self.table(items)
            }
            Some(value) if is_reference(declarator) => {
                if let Some(variable) = self
                    .variable_named(&value.form)
                    .filter(|&variable| !matches!(self.variables[variable].value, SourceValue::Object(_)))
                {
                    self.read_names.extend(value.tokens.range());
                    return self.bind_alias(declarator, variable);
                }
                let referred = self.expression(value);
                if matches!(referred, SourceValue::Object(_)) {
                    self.received(referred, declarator, &declared_type)
                } else {
                    // It may stand for any variable that the expression mentions.
                    self.lose(&referred);
                    if !matches!(value.form, ExpressionKind::Subscript(_)) {
                        self.let_escape(value.tokens);
                    }
                    self.bind(declarator, declared_type, SourceValue::unknown());
                    return self.let_escape(declarator.name_tokens);
                }
            }
            Some(value) => {
                let value = self.initial_value(value);
                self.received(value, declarator, &declared_type)
            }
        };
        let value = self.carved(value, declarator);
        self.bind(declarator, declared_type, value);
    }

    /// `x{1}` and `x(1)` are `x = 1`.
    pub(super) fn initial_value(&mut self, value: &Expression) -> SourceValue {
        match &value.form {
            ExpressionKind::List(items) if items.len() == 1 && !self.constructs_object(value.tokens) => {
                self.value(&items[0])
            }
            _ => self.value(value),
        }
    }

    /// Whether a list in braces follows the name of a type that is not CUDA's own, as in `View{tile}`.
    pub(super) fn constructs_object(&self, list: TokenRange) -> bool {
        let first = self.text.words(list).next().unwrap_or_default();
        is_identifier(first) && first != "dim3" && matches!(Type::built_in(first), Type::Unknown)
    }

    fn table(&mut self, items: &[Expression]) -> SourceValue {
        let mut all = SourceValue::Nothing;
        for item in items {
            let value = self.value(item);
            all = self.join(all, value, None);
        }
        match all {
            SourceValue::Pointer(places) => SourceValue::Table(places),
            other => other,
        }
    }

    /// What a variable or a parameter holds once it is given a value.
    pub(super) fn received(
        &mut self,
        value: SourceValue,
        declarator: &Declarator,
        declared_type: &Type,
    ) -> SourceValue {
        match (value, declared_type) {
            (SourceValue::Object(places), _) if is_reference(declarator) => {
                SourceValue::Object(self.retyped(places, declared_type, declarator.tokens))
            }
            (object @ SourceValue::Object(_), _) => {
                let value = self.read(object);
                self.received(value, declarator, declared_type)
            }
            (value, Type::Array(element, _)) if !matches!(value, SourceValue::Table(_)) => {
                self.convert(value, &Type::Pointer(element.clone()), declarator.tokens)
            }
            (value, _) => self.convert(value, declared_type, declarator.tokens),
        }
    }

    /// Binds the template parameters that an argument's type settles.
    pub(super) fn deduce(&mut self, function: &FunctionDefinition, parameter: &Declarator, argument: &SourceValue) {
        let template = &function.template;
        let open =
            |walker: &Self, name: &str| template.iter().find(|each| each.name == name && walker.local(name).is_none());
        let Some(place) = argument.places().first() else { return };
        if let BaseType::Named(name) = &parameter.type_name.base
            && let Some(type_parameter) = open(self, &name.text)
        {
            let is_bare = parameter.type_name.wrappers.iter().all(|wrapper| matches!(wrapper, TypeWrapper::Reference));
            let is_whole_type = is_bare || place.place_type.rank() >= parameter.type_name.wrappers.len();
            // The type's size, and any object that is made of it, would follow the array's new dimensions.
            let is_used_again = self.text.words(function.body.tokens).any(|word| word == name.text);
            if is_whole_type && is_used_again && matches!(place.place_type, Type::Array(..) | Type::Struct(_)) {
                self.pin(argument.places(), Pin::NotFollowed);
            }
            let deduced = if is_whole_type { Type::Auto } else { place.place_type.element().clone() };
            self.bind(type_parameter, Type::Unknown, SourceValue::Type(deduced));
        }
        for (wrapper, length) in
            parameter.type_name.wrappers.iter().zip(place.place_type.dimensions().into_iter().rev())
        {
            if let TypeWrapper::Array(Some(Expression { form: ExpressionKind::Name(name), .. })) = wrapper
                && let Some(length_parameter) = open(self, &name.text)
            {
                self.access(argument.places(), &UseKind::Size);
                let length = length.map_or(Term::unknown(), Term::detached);
                self.bind(length_parameter, Type::Unknown, SourceValue::Number(length));
            }
        }
    }

    pub(super) fn shared_variable(&mut self, declarator: &Declarator) -> SourceValue {
        let known =
            self.instance.buffers.iter().position(|buffer| buffer.declarator.name_tokens == declarator.name_tokens);
        let id = known.map(BufferId).unwrap_or_else(|| self.add_buffer(declarator));
        SourceValue::Object(vec![BufferPlace {
            names_pool: true,
            ..BufferPlace::start_of(id, self.instance.buffer(id).buffer_type.clone())
        }])
    }

    fn add_buffer(&mut self, declarator: &Declarator) -> BufferId {
        let id = BufferId(self.instance.buffers.len());
        let is_dynamic = |buffer: &Buffer| buffer.declarator.storage == Storage::Dynamic;
        let first_dynamic = self.instance.buffers.iter().position(is_dynamic).map(BufferId);
        let of = first_dynamic.filter(|_| declarator.storage == Storage::Dynamic);
        let declared = self.resolve(&declarator.type_name);
        let buffer_type = self.completed(declared, declarator);
        self.instance.buffers.push(Buffer {
            name: declarator.name.clone(),
            declarator: declarator.clone(),
            home: of.map_or(BufferHome::Variable, |of| BufferHome::Part { of, step: None }),
            root: of.unwrap_or(id),
            offset: Term::literal(0),
            buffer_type,
            restated: Vec::new(),
            next: None,
            is_reused: false,
        });
        id
    }

    /// The compiler's size of an array gives one length or the element's size, where the source does not.
    fn completed(&self, declared: Type, declarator: &Declarator) -> Type {
        let mut namesakes = self.known.arrays.iter().filter(|array| array.name == declarator.name);
        let Some(bytes) = namesakes.next().filter(|_| namesakes.next().is_none()).and_then(|array| array.bytes) else {
            return declared;
        };
        let sizes: Vec<_> = declared.lengths().into_iter().chain([declared.element().bytes()]).collect();
        let known = sizes.iter().flatten().fold(1_u32, |product, &size| product.saturating_mul(size));
        if sizes.iter().filter(|size| size.is_none()).count() != 1 || bytes == 0 || !bytes.is_multiple_of(known) {
            declared
        } else if declared.element().bytes().is_none() && !matches!(declared.element(), Type::Struct(_)) {
            declared.with_element(Type::Scalar {
                name: self.text.expanded(declarator.type_tokens).into(),
                bytes: bytes / known,
                is_overridable: true,
            })
        } else {
            with_open_length(&declared, bytes / known)
        }
    }

    /// A pointer that the kernel sets to a place in a pool of memory, without a thread's index, begins a part of it.
    fn carved(&mut self, value: SourceValue, declarator: &Declarator) -> SourceValue {
        let [place] = value.places() else { return value };
        let parent = self.instance.buffer(place.buffer);
        let root = self.instance.buffer(parent.root);
        let is_of_bytes = root.element_bytes() == Some(1) && root.buffer_type.rank() == 1;
        let is_pool = root.declarator.storage == Storage::Dynamic || is_of_bytes && place.place_type.bytes() != Some(1);
        let is_whole_thing = matches!(place.place_type, Type::Struct(_) | Type::Array(..));
        let moved = bytes_of(&place.steps);
        if !(is_pool && self.is_in_kernel() && self.blocks == 1)
            || matches!(parent.home, BufferHome::Member { .. })
            || !(matches!(value, SourceValue::Pointer(_)) || matches!(value, SourceValue::Object(_)) && is_whole_thing)
            || place.inside.is_some()
            || place.place_type.bytes().is_none()
            || moved.has(&|shape| matches!(shape, TermKind::Thread(_) | TermKind::Counter(_)))
        {
            return value;
        }
        let buffer_type = match &place.place_type {
            array @ Type::Array(..) if matches!(value, SourceValue::Object(_)) => array.clone(),
            element => Type::Array(Arc::new(element.clone()), None),
        };
        let step = place.steps.iter().rfind(|step| !step.is_zero()).cloned();
        let mut id = place.buffer;
        if step.is_none() && buffer_type.is_laid_out_as(&parent.buffer_type) && !place.has_overridable_cast {
            if parent.name == root.declarator.name && self.instance.uses_of(id).next().is_none() {
                self.instance.buffers[id.0].name.clone_from(&declarator.name);
            }
        } else {
            let offset =
                if parent.offset.fixed() == Some(0) { moved } else { parent.offset.with(Operator::Add, &moved) };
            let restated = self.lengths_written_in(declarator);
            id = BufferId(self.instance.buffers.len());
            self.instance.buffers.push(Buffer {
                name: declarator.name.clone(),
                declarator: declarator.clone(),
                home: BufferHome::Part { of: place.buffer, step },
                root: self.instance.buffer(place.buffer).root,
                offset,
                buffer_type,
                restated,
                next: None,
                is_reused: false,
            });
            if place.place_type.rank() > 0 && self.instance.buffer(id).restated.is_empty() {
                self.instance.pin(id, Pin::NotFollowed, declarator.statement);
            }
        }
        let start = vec![BufferPlace::start_of(id, place.place_type.clone())];
        if matches!(value, SourceValue::Object(_)) { SourceValue::Object(start) } else { SourceValue::Pointer(start) }
    }

    /// Those of the casts and of the declarator in the statement of a part, which were noted for its pool.
    fn lengths_written_in(&mut self, declarator: &Declarator) -> Vec<Vec<Term>> {
        let end = declarator.value.as_ref().map_or(declarator.tokens.end, |value| value.tokens.end);
        let is_here = |lengths: &mut Vec<Term>| {
            lengths[0].site.is_some_and(|site| (declarator.tokens.start..end).contains(&site.tokens.start))
        };
        self.instance
            .buffers
            .iter_mut()
            .flat_map(|buffer| buffer.restated.extract_if(.., is_here).collect::<Vec<_>>())
            .collect()
    }
}

pub fn is_reference(declarator: &Declarator) -> bool {
    matches!(declarator.type_name.wrappers.last(), Some(TypeWrapper::Reference))
}

fn may_have_constructor(declared: &Type) -> bool {
    match declared.element() {
        Type::Struct(own) => own.definition.as_ref().is_some_and(|record| record.has_functions || !record.is_plain),
        other => matches!(other, Type::Unknown),
    }
}

fn with_open_length(array: &Type, length: u32) -> Type {
    let Type::Array(element, Some(own)) = array else { return array.clone() };
    if own.size().is_some() {
        return Type::Array(Arc::new(with_open_length(element, length)), Some(own.clone()));
    }
    let mut given = Term::new(TermKind::Overridable(length.into()));
    given.site = own.site;
    Type::Array(element.clone(), Some(given))
}
