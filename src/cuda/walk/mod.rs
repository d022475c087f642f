//! Walks a kernel once, into each function that it calls, and notes every use of shared memory.
//!
//! Both sides of each branch are walked, and the body of each loop. An address that goes where the walk cannot follow
//! pins its buffer.

mod assembly;
mod assignments;
mod built_ins;
mod calls;
mod declaring;
mod expressions;
mod host;
mod names;
mod pointers;
mod statements;
mod unseen;
mod value;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;

pub use self::host::{HostLaunch, SizeStatement};
pub use self::value::SourceValue;
use self::value::{BufferPlace, Variable, VariableScope};
use super::buffer::{BufferId, BufferUse, Call, KernelInstance, Pin, UseKind};
use super::preprocessor::{PreprocessedText, TokenRange};
use super::syntax::{FunctionDefinition, TopLevelItems};
use super::term::{FunctionVisit, Term, TermSite};
use crate::profile::{Dim3, SharedArray};

/// Past either, the rest is opaque.
const MAX_DEPTH: usize = 120;
const MAX_STEPS: usize = 500_000;

/// What the compiled kernel and its launch say of the source.
#[derive(Clone, Copy)]
pub struct CompiledFacts<'a> {
    pub block: Option<Dim3>,
    pub arrays: &'a [SharedArray],
    /// The word at an offset in the parameter at a position.
    pub argument: &'a dyn Fn(usize, u32) -> Option<i64>,
}

impl CompiledFacts<'_> {
    pub const NOTHING: CompiledFacts<'static> = CompiledFacts { block: None, arrays: &[], argument: &|_, _| None };
}

/// A name that has stood for a place in a buffer, somewhere in a function.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub name: String,
    pub within: TokenRange,
    pub buffer: BufferId,
}

pub struct Walker<'a> {
    text: &'a PreprocessedText,
    items: &'a TopLevelItems,
    known: CompiledFacts<'a>,
    /// On the host, only calls of these functions are followed.
    pub followed: Option<&'a [String]>,
    pub instance: KernelInstance,
    pub launches: Vec<HostLaunch>,
    pub size_statements: Vec<SizeStatement>,
    /// Names that code which is not compiled declares in shared memory.
    pub not_compiled: Vec<(String, TokenRange)>,
    /// The first `if`, loop or `switch` whose head an `#if` decides, so that its guard does not hold in every build.
    pub conditional_head: Option<TokenRange>,
    pub holders: BTreeSet<Holder>,
    /// The positions of the names that the walk has read. Any other mention of a holder is a use that it has missed.
    pub read_names: FxHashSet<usize>,
    variables: Vec<Variable>,
    scope: VariableScope,
    /// Each assignment, with the value before it.
    journal: Vec<(usize, SourceValue)>,
    visit: Option<FunctionVisit>,
    /// Blocks that are open in the function.
    blocks: usize,
    /// The statement being walked comes last, after those that made the calls.
    statements: Vec<TokenRange>,
    guards: Vec<Term>,
    /// The first token of each loop that is open.
    loops: Vec<usize>,
    /// What the function has returned, with the guards there.
    returned: Vec<(SourceValue, Vec<Term>)>,
    /// Whether this is the walk that only finds out what a loop changes.
    is_rehearsal: bool,
    /// Whether the expression being evaluated is part of an overridable macro's own value.
    is_in_overridable: bool,
    depth: usize,
    steps: usize,
}

impl<'a> Walker<'a> {
    pub fn new(text: &'a PreprocessedText, items: &'a TopLevelItems, known: CompiledFacts<'a>) -> Self {
        Self {
            text,
            items,
            known,
            followed: None,
            instance: KernelInstance { block: known.block, ..KernelInstance::default() },
            launches: Vec::new(),
            size_statements: Vec::new(),
            not_compiled: Vec::new(),
            conditional_head: None,
            holders: BTreeSet::new(),
            read_names: FxHashSet::default(),
            variables: Vec::new(),
            scope: VariableScope::new(),
            journal: Vec::new(),
            visit: None,
            blocks: 0,
            statements: Vec::new(),
            guards: Vec::new(),
            loops: Vec::new(),
            returned: Vec::new(),
            is_rehearsal: false,
            is_in_overridable: false,
            depth: 0,
            steps: 0,
        }
    }

    /// Walks a function that nothing here calls.
    pub fn enter(&mut self, name: &str, function: &Arc<FunctionDefinition>, template: Vec<SourceValue>) {
        self.scope.clear();
        self.statements = vec![function.tokens];
        self.visit = Some(FunctionVisit(self.instance.calls.len()));
        self.instance.calls.push(Call { function: function.clone(), name: Some(name.to_owned()), caller: None });
        self.bind_template(&function.template, template);
        self.complete_template(&function.template, &function.parameters);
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

    fn site(&self, tokens: TokenRange) -> TermSite {
        TermSite { tokens, macros: 0, visit: self.visit }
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

    fn record(&mut self, place: &BufferPlace, kind: UseKind, bytes: Option<u32>, alignment: u32) {
        let inside = place.inside.as_ref();
        let kind = match kind {
            UseKind::Pin(_) | UseKind::Size => kind,
            _ if place.has_overridable_cast => UseKind::Pin(Pin::Overridable),
            _ if place.is_reshaped => UseKind::Pin(Pin::Reshaped),
            _ => kind,
        };
        self.instance.uses.push(BufferUse {
            buffer: place.buffer,
            kind,
            steps: place.steps.clone(),
            bytes: inside.map_or(bytes, |inside| inside.element.bytes()),
            alignment: match inside {
                Some(inside) if inside.member_bytes.is_none() => inside.element.alignment(),
                Some(inside) => inside.element.alignment().max(alignment),
                None => alignment,
            },
            names_pool: place.names_pool,
            member: inside.map(|inside| (inside.member.clone(), inside.expression)),
            statements: self.statements.iter().rev().copied().collect(),
            guards: self.guards.clone(),
            loops: self.loops.clone(),
        });
    }

    fn access(&mut self, places: &[BufferPlace], kind: &UseKind) {
        for place in places {
            self.record(place, kind.clone(), place.place_type.bytes(), place.place_type.alignment());
        }
    }

    fn pin(&mut self, places: &[BufferPlace], pin: Pin) {
        self.access(places, &UseKind::Pin(pin));
    }
}
