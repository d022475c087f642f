//! Evaluates expressions.

use super::Walker;
use super::value::{BufferPlace, SourceValue, Variable, VariableScope};
use crate::cuda::buffer::{AddressStep, Pin, StepKind};
use crate::cuda::preprocessor::{TokenRange, is_identifier};
use crate::cuda::syntax::{
    BaseType, Expression, ExpressionKind, FunctionDefinition, Operator, TypeName, TypeWrapper, UnaryOperator,
};
use crate::cuda::term::{KernelParameter, Term, TermKind};
use crate::cuda::types::Type;

const AXES: [&str; 3] = ["x", "y", "z"];

impl Walker<'_> {
    /// An object in shared memory stays one.
    pub(super) fn expression(&mut self, expression: &Expression) -> SourceValue {
        let tokens = expression.tokens;
        match self.in_any_build(tokens, |walker| {
            walker.deeper(|walker| walker.evaluate(expression)).unwrap_or_else(|| walker.skip(tokens))
        }) {
            SourceValue::Number(term) => SourceValue::Number(self.written_at(term, tokens)),
            other => other,
        }
    }

    /// Evaluates some tokens, and keeps of their value only what holds however overridable macros are defined.
    pub(super) fn in_any_build(
        &mut self,
        tokens: TokenRange,
        evaluate: impl FnOnce(&mut Self) -> SourceValue,
    ) -> SourceValue {
        let origin = self.text.overridable_macro(tokens).filter(|(_, whole)| whole.contains(tokens));
        if self.is_in_overridable || origin.is_none() && !self.text.is_split_by_condition(tokens) {
            return evaluate(self);
        }
        let is_named_constant = origin.is_some_and(|(origin, whole)| whole == tokens && !origin.has_parameters);
        self.is_in_overridable = is_named_constant;
        let value = evaluate(self);
        self.is_in_overridable = false;
        match value {
            SourceValue::Number(_) if !is_named_constant => SourceValue::unknown(),
            value => self.overridden(value, origin.map_or("", |(origin, _)| &origin.name)),
        }
    }

    /// What is left of a value whose definition, called `name`, another build may replace.
    pub(super) fn overridden(&mut self, value: SourceValue, name: &str) -> SourceValue {
        match value {
            SourceValue::Number(term) => SourceValue::Number(term.overridden()),
            SourceValue::Type(own) => SourceValue::Type(own.overridden(name)),
            SourceValue::Extent(_) | SourceValue::Arguments(..) => SourceValue::unknown(),
            // An `#if` inside a lambda is dealt with where its body is walked.
            lambda @ SourceValue::Lambda(..) if name.is_empty() => lambda,
            lambda @ SourceValue::Lambda(..) => {
                self.lose(&lambda);
                SourceValue::unknown()
            }
            other => {
                self.pin(other.places(), Pin::Overridable);
                other
            }
        }
    }

    pub(super) fn value(&mut self, expression: &Expression) -> SourceValue {
        match self.expression(expression) {
            object @ SourceValue::Object(_) => match self.read(object) {
                SourceValue::Number(term) => SourceValue::Number(self.written_at(term, expression.tokens)),
                pointer => pointer,
            },
            other => other,
        }
    }

    pub(super) fn number(&mut self, expression: &Expression) -> Term {
        match self.value(expression) {
            SourceValue::Number(term) => term,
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

    fn evaluate(&mut self, Expression { tokens, form }: &Expression) -> SourceValue {
        match form {
            ExpressionKind::Integer(value) => SourceValue::Number(Term::literal(*value)),
            ExpressionKind::Null => SourceValue::Nothing,
            ExpressionKind::Name(name) => self.name(name),
            ExpressionKind::Bracketed(inner) => self.expression(inner),
            ExpressionKind::Unary(operator, operand) => self.unary(*operator, operand),
            ExpressionKind::Binary(operator, sides) => self.binary(*operator, sides),
            ExpressionKind::Assignment { operator, target, value } => {
                self.assignment(*operator, target, value.as_deref())
            }
            ExpressionKind::Conditional(parts) => self.conditional(parts),
            ExpressionKind::Comma(sides) => {
                self.value(&sides[0]);
                let value = self.value(&sides[1]);
                self.lose(&value);
                SourceValue::unknown()
            }
            ExpressionKind::Subscript(parts) => self.subscript(parts, *tokens),
            ExpressionKind::Member { object, name, is_through_pointer } => {
                self.member_access(object, name, *is_through_pointer, *tokens)
            }
            ExpressionKind::Call { callee, arguments } => self.call(callee, arguments),
            ExpressionKind::Launch(launch) => self.launch(launch),
            ExpressionKind::Cast(target, operand) => self.cast(target, operand, *tokens),
            ExpressionKind::SizeOf(operand) => SourceValue::Number(self.size_of(operand)),
            ExpressionKind::List(items) => {
                for item in items {
                    self.number(item);
                }
                // A constructor may keep a reference to any of them.
                if self.constructs_object(*tokens) {
                    self.lose_mentioned(*tokens);
                    self.let_escape(*tokens);
                }
                SourceValue::unknown()
            }
            ExpressionKind::Lambda(function) => SourceValue::Lambda(function.clone(), self.captured(function)),
            ExpressionKind::Assembly { text, outputs, inputs } => self.assembly(text, outputs, inputs, *tokens),
            ExpressionKind::Opaque => self.skip(*tokens),
        }
    }

    /// The names that a lambda sees. A variable that it captures by value keeps the value that it has now.
    fn captured(&mut self, lambda: &FunctionDefinition) -> VariableScope {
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

    fn unary(&mut self, operator: UnaryOperator, operand: &Expression) -> SourceValue {
        let term = match operator {
            UnaryOperator::AddressOf => return self.address_of(operand),
            UnaryOperator::Dereference => {
                return match self.value(operand) {
                    SourceValue::Pointer(places) => SourceValue::Object(places),
                    SourceValue::Table(places) => SourceValue::Pointer(places),
                    _ => SourceValue::unknown(),
                };
            }
            UnaryOperator::Not => self.condition(operand).with_number(Operator::Equal, 0),
            UnaryOperator::Plus => self.number(operand),
            UnaryOperator::Negate => Term::literal(0).with(Operator::Subtract, &self.number(operand)),
            UnaryOperator::Complement => self.number(operand).with_number(Operator::BitXor, -1),
        };
        SourceValue::Number(term)
    }

    fn address_of(&mut self, operand: &Expression) -> SourceValue {
        match self.expression(operand) {
            SourceValue::Object(places) => SourceValue::Pointer(places),
            other => {
                self.lose(&other);
                if !matches!(operand.form, ExpressionKind::Subscript(_)) {
                    self.let_escape(operand.tokens);
                }
                SourceValue::unknown()
            }
        }
    }

    fn binary(&mut self, operator: Operator, [left, right]: &[Expression; 2]) -> SourceValue {
        let continues_sum = matches!(left.form, ExpressionKind::Binary(Operator::Add, _))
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
            (SourceValue::Pointer(places), SourceValue::Number(index)) if continues_sum => {
                SourceValue::Pointer(self.added_on(places, operator, index))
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
            (ExpressionKind::Binary(Operator::ShiftRight, sides), _) => self.may_be_object(&sides[0]),
            (form, _) => matches!(form, ExpressionKind::Name(_) | ExpressionKind::Call { .. } | ExpressionKind::Opaque),
        }
    }

    /// `p + a + b` is one step of `a + b`.
    fn added_on(&mut self, places: Vec<BufferPlace>, operator: Operator, index: &Term) -> Vec<BufferPlace> {
        let mut moved = Vec::new();
        for mut place in places {
            let sites = |step: &AddressStep| {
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
                    TokenRange { start: first.tokens.start, end: second.tokens.end },
                );
                moved.push(place);
            } else {
                let kind = if operator == Operator::Add { StepKind::Addition } else { StepKind::Subtraction };
                moved.extend(self.moved(vec![place], kind, index));
            }
        }
        moved
    }

    pub(super) fn combine(&mut self, operator: Operator, left: SourceValue, right: SourceValue) -> SourceValue {
        match (operator, left, right) {
            (_, SourceValue::Number(a), SourceValue::Number(b)) => SourceValue::Number(a.with(operator, &b)),
            (Operator::Add, SourceValue::Pointer(places), SourceValue::Number(index))
            | (Operator::Add, SourceValue::Number(index), SourceValue::Pointer(places)) => {
                SourceValue::Pointer(self.moved(places, StepKind::Addition, &index))
            }
            (Operator::Subtract, SourceValue::Pointer(places), SourceValue::Number(index)) => {
                SourceValue::Pointer(self.moved(places, StepKind::Subtraction, &index))
            }
            (Operator::Equal | Operator::NotEqual, _, SourceValue::Nothing) | (Operator::And | Operator::Or, ..) => {
                SourceValue::unknown()
            }
            (_, left, right) => {
                self.lose(&left);
                self.lose(&right);
                SourceValue::unknown()
            }
        }
    }

    fn conditional(&mut self, [test, yes, no]: &[Expression; 3]) -> SourceValue {
        let test = self.condition(test);
        let mut yes = self.perhaps(Some(&test), |walker| walker.expression(yes));
        let mut no = self.perhaps(Some(&test.with_number(Operator::Equal, 0)), |walker| walker.expression(no));
        if !matches!((&yes, &no), (SourceValue::Object(_), SourceValue::Object(_))) {
            yes = self.guarded(test.clone(), |walker| walker.read(yes));
            no = self.guarded(test.with_number(Operator::Equal, 0), |walker| walker.read(no));
        }
        self.join(yes, no, Some(&test))
    }

    fn subscript(&mut self, [array, index]: &[Expression; 2], tokens: TokenRange) -> SourceValue {
        let (array, index) = (self.value(array), self.number(index));
        match array {
            SourceValue::Pointer(places) => {
                SourceValue::Object(self.moved(places, StepKind::Subscript(tokens), &index))
            }
            SourceValue::Table(places) => SourceValue::Pointer(places),
            _ => SourceValue::unknown(),
        }
    }

    fn member_access(
        &mut self,
        object: &Expression,
        name: &str,
        is_through_pointer: bool,
        tokens: TokenRange,
    ) -> SourceValue {
        if let ExpressionKind::Name(owner) = &object.form
            && let Some(axis) = AXES.iter().position(|axis| *axis == name)
        {
            match &*owner.text {
                "threadIdx" => return SourceValue::Number(Term::new(TermKind::Thread(axis))),
                "blockDim" => return SourceValue::Number(Term::new(TermKind::BlockSize(axis))),
                "blockIdx" | "gridDim" => return SourceValue::Number(Term::natural()),
                _ => {}
            }
        }
        match if is_through_pointer { self.value(object) } else { self.expression(object) } {
            SourceValue::Object(places) | SourceValue::Pointer(places) => self.member(places, name, tokens),
            SourceValue::Extent(sides) if let Some(axis) = AXES.iter().position(|axis| *axis == name) => {
                SourceValue::Number(sides[axis].clone())
            }
            SourceValue::Arguments(argument, owner, offset) => {
                let Some((member, own_offset)) = owner.member(name).and_then(|member| Some((member, member.offset?)))
                else {
                    return SourceValue::unknown();
                };
                let members = format!("{}.{name}", argument.members);
                self.argument(
                    KernelParameter { members, ..argument },
                    &member.member_type,
                    offset.saturating_add(own_offset),
                )
            }
            _ => SourceValue::unknown(),
        }
    }

    fn cast(&mut self, target: &TypeName, operand: &Expression, tokens: TokenRange) -> SourceValue {
        // `(n) * x` can be misread as a cast.
        if let BaseType::Named(name) = &target.base
            && self
                .local(&name.text)
                .is_some_and(|variable| !matches!(self.variables[variable].value, SourceValue::Type(_)))
        {
            return self.skip(tokens);
        }
        let target_type = self.resolve(target);
        if !matches!(target.wrappers.last(), Some(TypeWrapper::Reference)) {
            let value = self.value(operand);
            return self.convert(value, &target_type, tokens);
        }
        match self.expression(operand) {
            SourceValue::Object(places) => SourceValue::Object(self.retyped(places, &target_type, tokens)),
            other => {
                self.lose(&other);
                if !matches!(operand.form, ExpressionKind::Subscript(_)) {
                    self.let_escape(operand.tokens);
                }
                SourceValue::unknown()
            }
        }
    }
}
