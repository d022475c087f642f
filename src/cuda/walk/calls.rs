//! Follows calls into the author's functions.

use std::sync::Arc;

use super::Walker;
use super::declaring::is_reference;
use super::pointers::converted;
use super::unseen::{PassedArgument, is_overloaded_by_cuda, takes_values};
use super::value::{BufferPlace, SourceValue, Variable, VariableScope};
use crate::cuda::buffer::{Call, Pin};
use crate::cuda::preprocessor::PreprocessedText;
use crate::cuda::syntax::{
    Declarator, Expression, ExpressionKind, FunctionDefinition, Name, Operator, StatementKind, Storage, TypeWrapper,
};
use crate::cuda::term::{FunctionVisit, Term, TermKind};
use crate::cuda::types::Type;

const MAX_CALL_DEPTH: usize = 12;
/// What is called, and the names that it sees.
struct Callee<'a> {
    function: &'a Arc<FunctionDefinition>,
    name: Option<&'a Name>,
    scope: VariableScope,
    template: Vec<SourceValue>,
}

impl Walker<'_> {
    pub(super) fn call(&mut self, callee: &Expression, arguments: &[Expression]) -> SourceValue {
        let ExpressionKind::Name(name) = &callee.form else { return self.call_value(callee, arguments) };
        if name.scope.is_none() && self.local(&name.text).is_some() {
            return self.call_value(callee, arguments);
        }
        if name.text == "swap"
            && let [a, b] = arguments
            && [a, b].iter().all(|each| self.variable_named(&each.form).is_some())
        {
            let (first, second) = (self.value(a), self.value(b));
            self.store(a, second);
            self.store(b, first);
            return SourceValue::unknown();
        }
        if name.text == "dim3" {
            return self.extent(arguments);
        }
        self.note_runtime_call(&name.text, arguments);
        let passed = self.passed(arguments);
        let definition = self.definition(name, &passed);
        // A member, or a choice among variables, that is passed by reference may be assigned.
        for (position, argument) in arguments.iter().enumerate() {
            let is_written = |parameter: &Declarator| is_reference(parameter) && parameter.storage != Storage::Constant;
            let may_be_written = match &definition {
                Some(function) => function.parameters.get(position).is_some_and(is_written),
                None => !takes_values(&name.text),
            };
            if may_be_written
                && matches!(passed[position], (SourceValue::Number(_), None))
                && matches!(argument.form, ExpressionKind::Member { .. } | ExpressionKind::Conditional(_))
            {
                self.forget_assigned(argument);
            }
        }
        match definition {
            Some(function) => {
                let template = self.template_arguments(name);
                self.follow(
                    Callee { function: &function, name: Some(name), scope: VariableScope::new(), template },
                    passed,
                )
            }
            None => self.call_foreign(name, passed),
        }
    }

    fn passed(&mut self, arguments: &[Expression]) -> Vec<PassedArgument> {
        arguments.iter().map(|argument| (self.expression(argument), self.variable_named(&argument.form))).collect()
    }

    fn call_value(&mut self, callee: &Expression, arguments: &[Expression]) -> SourceValue {
        let (called, mut passed) = match &callee.form {
            // A method can do anything with its object.
            ExpressionKind::Member { object, .. } => {
                let called = self.expression(object);
                self.forget_owner(&callee.form);
                (called, self.passed(arguments))
            }
            _ => (self.expression(callee), self.passed(arguments)),
        };
        match called {
            SourceValue::Lambda(function, scope) => {
                self.follow(Callee { function: &function, name: None, scope, template: Vec::new() }, passed)
            }
            SourceValue::Type(target @ (Type::Scalar { .. } | Type::Pointer(_))) if passed.len() == 1 => {
                let value = self.read(passed.remove(0).0);
                self.convert(value, &target, callee.tokens)
            }
            other => {
                self.lose(&other);
                passed.into_iter().for_each(|argument| self.pass_by_reference(argument));
                SourceValue::unknown()
            }
        }
    }

    /// The one function of that name which can take these arguments.
    fn definition(&mut self, name: &Name, passed: &[PassedArgument]) -> Option<Arc<FunctionDefinition>> {
        if self.followed.is_some_and(|followed| !followed.contains(&name.text))
            || self.statements.len() > MAX_CALL_DEPTH
        {
            return None;
        }
        let mut fitting = self.definitions(name)?.to_vec();
        fitting.retain(|function| {
            let left_out = function.parameters.get(passed.len()..);
            left_out.is_some_and(|left_out| left_out.iter().all(|parameter| parameter.value.is_some()))
        });
        fitting.retain(|function| self.may_take(function, passed));
        match &fitting[..] {
            [only] if self.is_in_scope_of(name, only.name_tokens) => Some(only.clone()),
            _ => None,
        }
    }

    /// None unless they are all that a call can mean, in every build.
    fn definitions(&self, name: &Name) -> Option<&[Arc<FunctionDefinition>]> {
        let all = self.items.functions.get(&name.text)?;
        // CUDA has overloads of its own for names such as `max` and `atomicAdd`.
        let is_complete = all.iter().any(|function| self.is_in_scope_of(name, function.name_tokens))
            && !self.items.unread_functions.contains(&name.text)
            && !is_overloaded_by_cuda(&name.text)
            && !self.is_overridable_call(name);
        is_complete.then_some(all)
    }

    fn is_overridable_call(&self, name: &Name) -> bool {
        let mut all = self.items.functions.get(&name.text).into_iter().flatten();
        all.any(|function| self.text.is_overridable_item(function.name_tokens, name.tokens))
            || self.text.overridable_macro(name.tokens).is_some()
    }

    /// False only where a pointer to shared memory is sure not to fit a parameter.
    fn may_take(&mut self, function: &FunctionDefinition, passed: &[PassedArgument]) -> bool {
        function.parameters.iter().zip(passed).all(|(parameter, (value, _))| {
            let (SourceValue::Pointer(places), [TypeWrapper::Pointer], []) =
                (value, &parameter.type_name.wrappers[..], &function.template[..])
            else {
                return true;
            };
            let Type::Pointer(pointee) = self.resolve(&parameter.type_name) else { return true };
            let fits = |place: &BufferPlace| match (&*pointee, &place.place_type) {
                (Type::Scalar { .. }, Type::Scalar { .. }) => {
                    pointee.identity().zip(place.place_type.identity()).is_none_or(|(taken, given)| taken == given)
                }
                (taken, given) => taken.bytes().zip(given.bytes()).is_none_or(|(taken, given)| taken == given),
            };
            places.iter().all(fits)
        })
    }

    pub(super) fn call_lambda_blindly(&mut self, function: &Arc<FunctionDefinition>, scope: &VariableScope) {
        let call = |walker: &mut Self| {
            let passed = vec![(SourceValue::unknown(), None); function.parameters.len()];
            let result =
                walker.follow(Callee { function, name: None, scope: scope.clone(), template: Vec::new() }, passed);
            walker.pin(result.places(), Pin::NotFollowed);
        };
        if self.statements.len() > MAX_CALL_DEPTH || self.deeper(|_| ()).is_none() {
            return self.pin_all_in(scope);
        }
        // It may run at any later time, when the variables that it sees have other values.
        let is_open = |&variable: &usize| {
            let Variable { binding, is_constant, has_escaped, .. } = &self.variables[variable];
            let later = function.tokens.end..binding.declaration.map_or(usize::MAX, |declared| declared.scope.end);
            !is_constant && !has_escaped && self.text.mentions(&binding.text).iter().any(|at| later.contains(at))
        };
        let mentioned = scope.iter().filter(|(name, _)| self.text.words(function.tokens).any(|word| word == name));
        let seen: Vec<_> = mentioned.map(|&(_, variable)| variable).filter(is_open).collect();
        seen.iter().for_each(|&variable| self.variables[variable].has_escaped = true);
        let assigned = self.widen(&call);
        if !self.is_rehearsal {
            call(self);
        }
        for variable in seen {
            self.variables[variable].has_escaped =
                assigned.contains(&variable) || !self.variables[variable].value.places().is_empty();
        }
    }

    fn pin_all_in(&mut self, scope: &VariableScope) {
        let captured: Vec<_> =
            scope.iter().flat_map(|&(_, variable)| self.variables[variable].value.places().to_vec()).collect();
        self.pin(&captured, Pin::NotFollowed);
    }

    /// Whether a call of it would be a recursion.
    fn is_walking(&self, function: &FunctionDefinition) -> bool {
        let calls = &self.instance.calls;
        let chain = std::iter::successors(self.current_call(), |call| calls.get(call.caller?.0.0));
        chain.take(MAX_CALL_DEPTH + 1).any(|call| call.function.tokens == function.tokens)
    }

    fn follow(
        &mut self,
        Callee { function, name, scope, template }: Callee<'_>,
        passed: Vec<PassedArgument>,
    ) -> SourceValue {
        if self.is_walking(function) {
            for (parameter, (value, variable)) in function.parameters.iter().zip(passed) {
                self.pin(value.places(), Pin::NotFollowed);
                self.pass_by_reference((SourceValue::Nothing, variable.filter(|_| is_reference(parameter))));
            }
            self.pin_all_in(&scope);
            return SourceValue::unknown();
        }
        // An argument that is passed by value is read on the caller's line.
        let mut arguments = Vec::new();
        for (parameter, (value, variable)) in function.parameters.iter().zip(passed) {
            arguments.push(if is_reference(parameter) { (value, variable) } else { (self.read(value), None) });
        }
        let caller = self.visit.map(|visit| (visit, name.map_or(function.tokens, |name| name.tokens)));
        let outer_visit = self.visit.replace(FunctionVisit(self.instance.calls.len()));
        self.instance.calls.push(Call { function: function.clone(), name: name.map(|name| name.text.clone()), caller });
        let outer_scope = std::mem::replace(&mut self.scope, scope);
        let (outer_blocks, outer_returned) = (std::mem::take(&mut self.blocks), std::mem::take(&mut self.returned));

        self.bind_template(&function.template, template);
        for (parameter, (value, _)) in function.parameters.iter().zip(&arguments) {
            self.deduce(function, parameter, value);
        }
        self.complete_template(&function.template, &function.parameters);
        let mut arguments = arguments.into_iter();
        for parameter in &function.parameters {
            match arguments.next() {
                None => self.declare(parameter),
                Some((value, Some(variable))) if !matches!(value, SourceValue::Object(_)) => {
                    self.bind_alias(parameter, variable)
                }
                Some((value, _)) => {
                    let parameter_type = self.resolve(&parameter.type_name);
                    let value = self.received(value, parameter, &parameter_type);
                    self.bind(parameter, parameter_type, value);
                }
            }
        }
        self.statements.push(function.tokens);
        let ((), changed) = self.changes(|walker| walker.statement(&function.body));
        // After an early return, the assignments that follow it may not have happened.
        if returns_early(self.text, function) {
            self.join_changes(changed, None);
        }
        self.statements.pop();
        let result = self.result(function);
        (self.visit, self.scope, self.blocks, self.returned) = (outer_visit, outer_scope, outer_blocks, outer_returned);
        result
    }

    fn result(&mut self, function: &FunctionDefinition) -> SourceValue {
        let mut result = SourceValue::Nothing;
        for (value, guards) in std::mem::take(&mut self.returned).into_iter().rev() {
            let test = guards[self.guards.len().min(guards.len())..]
                .iter()
                .fold(Term::literal(1), |all, guard| all.with(Operator::And, guard));
            result = self.join(value, result, Some(&test));
        }
        let returned = function.return_type.as_ref().map_or(Type::Auto, |written| self.resolve(written));
        match (result, returned) {
            (SourceValue::Object(places), returned) => {
                SourceValue::Object(self.retyped(places, &returned, function.tokens))
            }
            (SourceValue::Nothing, _) => SourceValue::unknown(),
            // Nothing in the body can be edited as if it stood at the call.
            (SourceValue::Number(term), returned) => {
                SourceValue::Number(Term::new(TermKind::Result(converted(term, &returned))))
            }
            (pointer, returned) => self.convert(pointer, &returned, function.tokens),
        }
    }

    /// For a function whose body is not walked.
    fn call_foreign(&mut self, name: &Name, passed: Vec<PassedArgument>) -> SourceValue {
        let is_overridable = self.is_overridable_call(name);
        let is_member = name.scope.as_deref().is_some_and(|scope| self.is_type(scope));
        if takes_values(&name.text) && !is_member && !is_overridable && !self.items.functions.contains_key(&name.text) {
            let arguments = passed.into_iter().map(|(argument, _)| self.read(argument)).collect();
            return self.call_built_in(name, arguments);
        }
        self.lose_mentioned(name.tokens);
        for (position, argument) in passed.into_iter().enumerate() {
            let takes_value =
                |function: &Arc<FunctionDefinition>| !function.parameters.get(position).is_some_and(is_reference);
            if is_overridable {
                self.pin(argument.0.places(), Pin::Overridable);
            }
            if self.definitions(name).is_some_and(|all| all.iter().all(takes_value)) {
                self.pass_by_value(argument.0);
            } else {
                self.pass_by_reference(argument);
            }
        }
        SourceValue::unknown()
    }
}

/// Whether a function has a `return` that is not its last statement.
fn returns_early(text: &PreprocessedText, function: &FunctionDefinition) -> bool {
    let last = match &function.body.action {
        StatementKind::Block(statements) => statements.last().map(|last| last.tokens.start),
        _ => None,
    };
    text.mentions("return").iter().any(|at| function.body.tokens.range().contains(at) && Some(*at) != last)
}
