//! Walks a kernel once, into each function that it calls, and notes every use of shared memory.
//!
//! Both sides of each branch are walked, and the body of each loop. An address that goes where the walk cannot follow
//! pins its buffer.

mod assembly;
mod calls;
mod declaring;
mod expressions;
mod names;
mod pointers;
mod statements;
mod value;

use std::sync::Arc;

pub use self::value::Value;
use self::value::{Place, Scope, Variable};
use super::buffer::{Call, Instance, Pin, Use, UseKind};
use super::syntax::{Function, Items, KernelLaunch};
use super::term::{Site, Term, Visit};
use super::text::{Text, Tokens};
use crate::profile::{Dim3, SharedArray};

/// Past either, the rest is opaque.
const MAX_DEPTH: usize = 120;
const MAX_STEPS: usize = 500_000;

/// What the compiled kernel and its launch say of the source.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub block: Option<Dim3>,
    pub arrays: &'a [SharedArray],
    /// The word at an offset in the parameter at a position.
    pub argument: &'a dyn Fn(usize, u32) -> Option<i64>,
}

impl Known<'_> {
    pub const NOTHING: Known<'static> = Known { block: None, arrays: &[], argument: &|_, _| None };
}

/// A `<<<…>>>` on the host.
#[derive(Clone, Debug)]
pub struct HostLaunch {
    pub syntax: KernelLaunch,
    /// None if it is only part of one.
    pub statement: Option<Tokens>,
    pub template: Vec<Value>,
    pub dynamic_bytes: Term,
    /// Those that the function has declared by then.
    pub local_names: Vec<String>,
}

pub struct Walker<'a> {
    text: &'a Text,
    items: &'a Items,
    known: Known<'a>,
    /// On the host, only calls of these functions are followed.
    pub followed: Option<&'a [String]>,
    pub instance: Instance,
    pub launches: Vec<HostLaunch>,
    /// Names that code which is not compiled declares in shared memory.
    pub not_compiled: Vec<(String, Tokens)>,
    variables: Vec<Variable>,
    scope: Scope,
    /// Each assignment, with the value before it.
    journal: Vec<(usize, Value)>,
    visit: Option<Visit>,
    /// Blocks that are open in the function.
    blocks: usize,
    /// The statement being walked comes last, after those that made the calls.
    statements: Vec<Tokens>,
    guards: Vec<Term>,
    /// What the function has returned, with the guards there.
    returned: Vec<(Value, Vec<Term>)>,
    /// Whether this is the walk that only finds out what a loop changes.
    is_rehearsal: bool,
    depth: usize,
    steps: usize,
}

impl<'a> Walker<'a> {
    pub fn new(text: &'a Text, items: &'a Items, known: Known<'a>) -> Self {
        Self {
            text,
            items,
            known,
            followed: None,
            instance: Instance { block: known.block, ..Instance::default() },
            launches: Vec::new(),
            not_compiled: Vec::new(),
            variables: Vec::new(),
            scope: Scope::new(),
            journal: Vec::new(),
            visit: None,
            blocks: 0,
            statements: Vec::new(),
            guards: Vec::new(),
            returned: Vec::new(),
            is_rehearsal: false,
            depth: 0,
            steps: 0,
        }
    }

    /// Walks a function that nothing here calls.
    pub fn enter(&mut self, name: &str, function: &Arc<Function>, template: Vec<Value>) {
        self.scope.clear();
        self.statements = vec![function.tokens];
        self.visit = Some(Visit(self.instance.calls.len()));
        self.instance.calls.push(Call { function: function.clone(), name: Some(name.to_owned()), caller: None });
        self.bind_template(&function.template, template);
        self.complete_template(&function.template);
        for (position, parameter) in function.parameters.iter().enumerate() {
            self.declare_argument(position, parameter);
        }
        self.statement(&function.body);
    }

    fn current_call(&self) -> Option<&Call> {
        self.instance.calls.get(self.visit?.0)
    }

    fn is_in_kernel(&self) -> bool {
        self.current_call().is_some_and(|call| call.caller.is_none())
    }

    fn site(&self, tokens: Tokens) -> Site {
        Site { tokens, macros: 0, visit: self.visit }
    }

    /// None if the walk is too deep or too long.
    fn deeper<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps += 1;
        if self.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return None;
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        Some(result)
    }

    fn record(&mut self, place: &Place, kind: UseKind, bytes: Option<u32>, alignment: u32) {
        let inside = place.inside.as_ref();
        self.instance.uses.push(Use {
            buffer: place.buffer,
            kind,
            steps: place.steps.clone(),
            bytes: inside.map_or(bytes, |inside| inside.element.bytes()),
            alignment: inside.map_or(alignment, |inside| inside.element.alignment()),
            member: inside.map(|inside| (inside.member.clone(), inside.expression)),
            statements: self.statements.iter().rev().copied().collect(),
            guards: self.guards.clone(),
        });
    }

    fn access(&mut self, places: &[Place], kind: &UseKind) {
        for place in places {
            self.record(place, kind.clone(), place.place_type.bytes(), place.place_type.alignment());
        }
    }

    fn pin(&mut self, places: &[Place], pin: Pin) {
        self.access(places, &UseKind::Pin(pin));
    }

    /// For a value that goes where the walk cannot follow.
    fn lose(&mut self, value: &Value) {
        self.pin(value.places(), Pin::NotFollowed);
        if let Value::Lambda(function, scope) = value {
            self.call_lambda_blindly(function, scope);
        }
    }

    /// Loses whatever some tokens mention, and forgets the numbers that they may assign.
    fn skip(&mut self, tokens: Tokens) -> Value {
        let code = self.text.expanded(tokens);
        let may_assign = ["=", "++", "--"].iter().any(|operator| code.replace("==", "").contains(operator));
        let mut names: Vec<_> = self.text.words(tokens).collect();
        names.sort_unstable();
        names.dedup();
        for name in names {
            let Some(variable) = self.local(name) else {
                let buffer = self.global_buffer(name).unwrap_or(Value::Nothing);
                self.lose(&buffer);
                continue;
            };
            let Variable { value, is_constant, .. } = &self.variables[variable];
            let (value, may_change) = (value.clone(), may_assign && !is_constant);
            self.lose(&value);
            if may_change && matches!(value, Value::Number(_)) {
                self.assign(variable, Value::unknown());
            }
        }
        Value::unknown()
    }
}
