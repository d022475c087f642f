//! Evaluates expressions.

use super::Walker;
use super::value::{Place, Scope, Value, Variable};
use crate::cuda::buffer::{Pin, Step, StepKind};
use crate::cuda::preprocessor::{Tokens, is_identifier};
use crate::cuda::syntax::{Base, Expression, Form, Function, Operator, TypeName, Unary, Wrapper};
use crate::cuda::term::{Argument, Shape, Term};
use crate::cuda::types::Type;

const AXES: [&str; 3] = ["x", "y", "z"];

impl Walker<'_> {
    /// An object in shared memory stays one.
    pub(super) fn expression(&mut self, expression: &Expression) -> Value {
        let tokens = expression.tokens;
        match self.in_any_build(tokens, |walker| {
            walker.deeper(|walker| walker.evaluate(expression)).unwrap_or_else(|| walker.skip(tokens))
        }) {
            Value::Number(term) => Value::Number(self.written_at(term, tokens)),
            other => other,
        }
    }

    /// Evaluates some tokens, and keeps of their value only what holds however overridable macros are defined.
    pub(super) fn in_any_build(&mut self, tokens: Tokens, evaluate: impl FnOnce(&mut Self) -> Value) -> Value {
        let origin = self.text.overridable_macro(tokens).filter(|(_, whole)| whole.contains(tokens));
        if self.is_in_overridable || origin.is_none() && !self.text.is_split_by_condition(tokens) {
            return evaluate(self);
        }
        let is_named_constant = origin.is_some_and(|(origin, whole)| whole == tokens && !origin.has_parameters);
        self.is_in_overridable = is_named_constant;
        let value = evaluate(self);
        self.is_in_overridable = false;
        match value {
            Value::Number(_) if !is_named_constant => Value::unknown(),
            value => self.overridden(value, origin.map_or("", |(origin, _)| &origin.name)),
        }
    }

    /// What is left of a value whose definition, called `name`, another build may replace.
    pub(super) fn overridden(&mut self, value: Value, name: &str) -> Value {
        match value {
            Value::Number(term) => Value::Number(term.overridden()),
            Value::Type(own) => Value::Type(own.overridden(name)),
            Value::Extent(_) | Value::Arguments(..) => Value::unknown(),
            // An `#if` inside a lambda is dealt with where its body is walked.
            lambda @ Value::Lambda(..) if name.is_empty() => lambda,
            lambda @ Value::Lambda(..) => {
                self.lose(&lambda);
                Value::unknown()
            }
            other => {
                self.pin(other.places(), Pin::Overridable);
                other
            }
        }
    }

    pub(super) fn value(&mut self, expression: &Expression) -> Value {
        match self.expression(expression) {
            object @ Value::Object(_) => match self.read(object) {
                Value::Number(term) => Value::Number(self.written_at(term, expression.tokens)),
                pointer => pointer,
            },
            other => other,
        }
    }

    pub(super) fn number(&mut self, expression: &Expression) -> Term {
        match self.value(expression) {
            Value::Number(term) => term,
            other => {
                self.lose(&other);
                self.written_at(Term::unknown(), expression.tokens)
            }
        }
    }

    /// A pointer may be tested for null.
    pub(super) fn condition(&mut self, expression: &Expression) -> Term {
        self.value(expression).term()
    }

    pub(super) fn guarded<T>(&mut self, guard: Term, walk: impl FnOnce(&mut Self) -> T) -> T {
        let guards = self.guards.len();
        self.guards.push(guard);
        let result = walk(self);
        self.guards.truncate(guards);
        result
    }

    fn evaluate(&mut self, Expression { tokens, form }: &Expression) -> Value {
        match form {
            Form::Integer(value) => Value::Number(Term::literal(*value)),
            Form::Null => Value::Nothing,
            Form::Name(name) => self.name(name),
            Form::Bracketed(inner) => self.expression(inner),
            Form::Unary(operator, operand) => self.unary(*operator, operand),
            Form::Binary(operator, sides) => self.binary(*operator, sides),
            Form::Assignment { operator, target, value } => self.assignment(*operator, target, value.as_deref()),
            Form::Conditional(parts) => self.conditional(parts),
            Form::Comma(sides) => {
                self.value(&sides[0]);
                let value = self.value(&sides[1]);
                self.lose(&value);
                Value::unknown()
            }
            Form::Subscript(parts) => self.subscript(parts, *tokens),
            Form::Member { object, name, is_through_pointer } => {
                self.member_access(object, name, *is_through_pointer, *tokens)
            }
            Form::Call { callee, arguments } => self.call(callee, arguments),
            Form::Launch(launch) => self.launch(launch),
            Form::Cast(target, operand) => self.cast(target, operand, *tokens),
            Form::SizeOf(operand) => Value::Number(self.size_of(operand)),
            Form::List(items) => {
                for item in items {
                    self.number(item);
                }
                // A constructor may keep a reference to any of them.
                if self.constructs_object(*tokens) {
                    self.lose_mentioned(*tokens);
                    self.let_escape(*tokens);
                }
                Value::unknown()
            }
            Form::Lambda(function) => Value::Lambda(function.clone(), self.captured(function)),
            Form::Assembly { text, outputs, inputs } => self.assembly(text, outputs, inputs, *tokens),
            Form::Opaque => self.skip(*tokens),
        }
    }

    /// The names that a lambda sees. A variable that it captures by value keeps the value that it has now.
    fn captured(&mut self, lambda: &Function) -> Scope {
        let captures: Vec<_> = self.text.words(lambda.name_tokens).collect();
        // A capture with an initial value declares a variable that the walk does not follow.
        if !captures.windows(2).any(|pair| pair[1] == "=" && is_identifier(pair[0])) {
            self.read_names.extend(lambda.name_tokens.range());
        }
        let mut scope = self.scope.clone();
        for (name, variable) in &mut scope {
            let is_copied = match captures.iter().position(|word| word == name) {
                Some(position) => position == 0 || captures[position - 1] != "&",
                None => captures.contains(&"="),
            };
            if is_copied {
                self.variables.push(self.variables[*variable].clone());
                *variable = self.variables.len() - 1;
            }
        }
        scope
    }

    fn unary(&mut self, operator: Unary, operand: &Expression) -> Value {
        let term = match operator {
            Unary::AddressOf => return self.address_of(operand),
            Unary::Dereference => {
                return match self.value(operand) {
                    Value::Pointer(places) => Value::Object(places),
                    Value::Table(places) => Value::Pointer(places),
                    _ => Value::unknown(),
                };
            }
            Unary::Not => self.condition(operand).with_number(Operator::Equal, 0),
            Unary::Plus => self.number(operand),
            Unary::Negate => Term::literal(0).with(Operator::Subtract, &self.number(operand)),
            Unary::Complement => self.number(operand).with_number(Operator::BitXor, -1),
        };
        Value::Number(term)
    }

    fn address_of(&mut self, operand: &Expression) -> Value {
        match self.expression(operand) {
            Value::Object(places) => Value::Pointer(places),
            other => {
                self.lose(&other);
                if !matches!(operand.form, Form::Subscript(_)) {
                    self.let_escape(operand.tokens);
                }
                Value::unknown()
            }
        }
    }

    fn binary(&mut self, operator: Operator, [left, right]: &[Expression; 2]) -> Value {
        let continues_sum = matches!(left.form, Form::Binary(Operator::Add, _))
            && matches!(operator, Operator::Add | Operator::Subtract);
        // `stream >> variable` assigns it, unless the left side is known to be a number.
        let may_be_stream = operator == Operator::ShiftRight && self.may_be_object(left);
        let left = self.value(left);
        if let Some(variable) = self.variable_named(&right.form).filter(|_| may_be_stream) {
            self.forget(variable);
        }
        let right = match operator {
            Operator::And => self.perhaps(Some(&left.term()), |walker| walker.value(right)),
            Operator::Or => {
                self.perhaps(Some(&left.term().with_number(Operator::Equal, 0)), |walker| walker.value(right))
            }
            _ => self.value(right),
        };
        match (left, &right) {
            (Value::Pointer(places), Value::Number(index)) if continues_sum => {
                Value::Pointer(self.added_on(places, operator, index))
            }
            (left, _) => self.combine(operator, left, right),
        }
    }

    fn may_be_object(&self, expression: &Expression) -> bool {
        match (&expression.form, self.variable_named(&expression.form)) {
            (_, Some(variable)) => {
                let Variable { variable_type, value, .. } = &self.variables[variable];
                !matches!(variable_type, Type::Scalar { .. }) && value.term().may_be_fraction()
            }
            (Form::Binary(Operator::ShiftRight, sides), _) => self.may_be_object(&sides[0]),
            (form, _) => matches!(form, Form::Name(_) | Form::Call { .. } | Form::Opaque),
        }
    }

    /// `p + a + b` is one step of `a + b`.
    fn added_on(&mut self, places: Vec<Place>, operator: Operator, index: &Term) -> Vec<Place> {
        let mut moved = Vec::new();
        for mut place in places {
            let sites = |step: &Step| {
                step.index
                    .site
                    .zip(index.site)
                    .filter(|(a, b)| a.tokens.end + 1 == b.tokens.start && a.visit == b.visit)
            };
            if let Some(last) =
                place.steps.last_mut().filter(|last| last.kind == StepKind::Addition && place.inside.is_none())
                && let Some((first, second)) = sites(last)
            {
                last.index = self.written_at(
                    last.index.with(operator, index),
                    Tokens { start: first.tokens.start, end: second.tokens.end },
                );
                moved.push(place);
            } else {
                let kind = if operator == Operator::Add { StepKind::Addition } else { StepKind::Subtraction };
                moved.extend(self.moved(vec![place], kind, index));
            }
        }
        moved
    }

    pub(super) fn combine(&mut self, operator: Operator, left: Value, right: Value) -> Value {
        match (operator, left, right) {
            (_, Value::Number(a), Value::Number(b)) => Value::Number(a.with(operator, &b)),
            (Operator::Add, Value::Pointer(places), Value::Number(index))
            | (Operator::Add, Value::Number(index), Value::Pointer(places)) => {
                Value::Pointer(self.moved(places, StepKind::Addition, &index))
            }
            (Operator::Subtract, Value::Pointer(places), Value::Number(index)) => {
                Value::Pointer(self.moved(places, StepKind::Subtraction, &index))
            }
            (Operator::Equal | Operator::NotEqual, _, Value::Nothing) | (Operator::And | Operator::Or, ..) => {
                Value::unknown()
            }
            (_, left, right) => {
                self.lose(&left);
                self.lose(&right);
                Value::unknown()
            }
        }
    }

    fn conditional(&mut self, [test, yes, no]: &[Expression; 3]) -> Value {
        let test = self.condition(test);
        let mut yes = self.perhaps(Some(&test), |walker| walker.expression(yes));
        let mut no = self.perhaps(Some(&test.with_number(Operator::Equal, 0)), |walker| walker.expression(no));
        if !matches!((&yes, &no), (Value::Object(_), Value::Object(_))) {
            yes = self.guarded(test.clone(), |walker| walker.read(yes));
            no = self.guarded(test.with_number(Operator::Equal, 0), |walker| walker.read(no));
        }
        self.join(yes, no, Some(&test))
    }

    fn subscript(&mut self, [array, index]: &[Expression; 2], tokens: Tokens) -> Value {
        let (array, index) = (self.value(array), self.number(index));
        match array {
            Value::Pointer(places) => Value::Object(self.moved(places, StepKind::Subscript(tokens), &index)),
            Value::Table(places) => Value::Pointer(places),
            _ => Value::unknown(),
        }
    }

    fn member_access(&mut self, object: &Expression, name: &str, is_through_pointer: bool, tokens: Tokens) -> Value {
        if let Form::Name(owner) = &object.form
            && let Some(axis) = AXES.iter().position(|axis| *axis == name)
        {
            match &*owner.text {
                "threadIdx" => return Value::Number(Term::new(Shape::Thread(axis))),
                "blockDim" => return Value::Number(Term::new(Shape::BlockSize(axis))),
                "blockIdx" | "gridDim" => return Value::Number(Term::natural()),
                _ => {}
            }
        }
        match if is_through_pointer { self.value(object) } else { self.expression(object) } {
            Value::Object(places) | Value::Pointer(places) => self.member(places, name, tokens),
            Value::Extent(sides) if let Some(axis) = AXES.iter().position(|axis| *axis == name) => {
                Value::Number(sides[axis].clone())
            }
            Value::Arguments(argument, owner, offset) => {
                let Some((member, own_offset)) = owner.member(name).and_then(|member| Some((member, member.offset?)))
                else {
                    return Value::unknown();
                };
                let members = format!("{}.{name}", argument.members);
                self.argument(Argument { members, ..argument }, &member.member_type, offset.saturating_add(own_offset))
            }
            _ => Value::unknown(),
        }
    }

    fn cast(&mut self, target: &TypeName, operand: &Expression, tokens: Tokens) -> Value {
        // `(n) * x` can be misread as a cast.
        if let Base::Named(name) = &target.base
            && self.local(&name.text).is_some_and(|variable| !matches!(self.variables[variable].value, Value::Type(_)))
        {
            return self.skip(tokens);
        }
        let target_type = self.resolve(target);
        if !matches!(target.wrappers.last(), Some(Wrapper::Reference)) {
            let value = self.value(operand);
            return self.convert(value, &target_type, tokens);
        }
        match self.expression(operand) {
            Value::Object(places) => Value::Object(self.retyped(places, &target_type, tokens)),
            other => {
                self.lose(&other);
                if !matches!(operand.form, Form::Subscript(_)) {
                    self.let_escape(operand.tokens);
                }
                Value::unknown()
            }
        }
    }
}
