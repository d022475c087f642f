//! A kernel's buffers in shared memory, and every use of each.

use std::sync::Arc;

use super::preprocessor::TokenRange;
use super::syntax::{Declarator, FunctionDefinition, Operator};
use super::term::{FunctionVisit, Term};
use super::term_values::TermSample;
use super::types::Type;
use crate::profile::Dim3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BufferId(pub usize);

/// An array, a member of a struct or union, or a part that a pointer carves from another.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// As its author writes it, such as `storage.a`.
    pub name: String,
    pub declarator: Declarator,
    pub home: BufferHome,
    /// The `__shared__` variable that it lies in. All `extern` ones are one.
    pub root: BufferId,
    /// Bytes from the start of that.
    pub offset: Term,
    /// A part is an array without a length.
    pub buffer_type: Type,
    /// Its last dimensions, as each pointer to its rows or reference to it repeats them.
    pub restated: Vec<Vec<Term>>,
    /// The part that it ends at, if it is a part and not the last.
    pub next: Option<BufferId>,
    /// Whether another buffer uses its bytes at another time.
    pub is_reused: bool,
}

#[derive(Clone, Debug)]
pub enum BufferHome {
    Variable,
    /// In an array of structs it is there `copies` times.
    Member {
        of: BufferId,
        copies: u32,
    },
    /// `step` is the last one from the start of the buffer that it is carved from.
    Part {
        of: BufferId,
        step: Option<AddressStep>,
    },
}

impl Buffer {
    pub fn element_bytes(&self) -> Option<u32> {
        self.buffer_type.element().bytes()
    }

    pub fn is_member(&self) -> bool {
        matches!(self.home, BufferHome::Member { .. })
    }

    pub fn parent(&self) -> Option<BufferId> {
        match self.home {
            BufferHome::Variable => None,
            BufferHome::Member { of, .. } | BufferHome::Part { of, .. } => Some(of),
        }
    }
}

/// A subscript, or an addition to a pointer.
#[derive(Clone, Debug)]
pub struct AddressStep {
    pub kind: StepKind,
    pub index: Term,
    /// The bytes that the index counts.
    pub unit: Option<u32>,
    /// How many of the buffer's own dimensions the unit has.
    pub rank: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// With the tokens from the array's name to the closing bracket.
    Subscript(TokenRange),
    Addition,
    Subtraction,
    /// Whatever a loop has added.
    Drift,
}

impl AddressStep {
    pub fn is_zero(&self) -> bool {
        self.index.constant() == Some(0) && self.index.is_same_as(&Term::literal(0))
    }

    pub fn bytes(&self) -> Term {
        let Some(unit) = self.unit else { return Term::unknown() };
        let sign = if self.kind == StepKind::Subtraction { -1 } else { 1 };
        self.index.with_number(Operator::Multiply, sign * i64::from(unit))
    }
}

pub fn bytes_of<'a>(steps: impl IntoIterator<Item = &'a AddressStep>) -> Term {
    let moving = steps.into_iter().filter(|step| !step.is_zero()).map(AddressStep::bytes);
    moving.reduce(|sum, bytes| sum.with(Operator::Add, &bytes)).unwrap_or(Term::literal(0))
}

#[derive(Clone, Debug)]
pub enum UseKind {
    Read,
    Write,
    /// wmma loads or stores a matrix with this leading dimension.
    Matrix {
        pitch: Term,
        writes: bool,
    },
    /// `sizeof`, or a template that deduces its dimensions.
    Size,
    /// It holds the buffer to the layout that it has.
    Pin(Pin),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pin {
    /// Its address goes somewhere that we cannot follow.
    NotFollowed,
    /// TMA
    Bulk,
    /// Its bytes are also used through another name.
    Overlap,
    /// It is a part of a pool in which the start of some part is unknown.
    UnknownPlace,
    /// It is used in code that this build leaves out.
    NotCompiled,
    /// An `#if` changes the kernel in a way that we do not read, such as the head of a loop.
    ConditionalCode,
    /// The use goes through a macro, type or function that another build or instance may define differently.
    Overridable,
    /// A cast gives it other dimensions.
    Reshaped,
    /// Another kernel may use it.
    OtherKernel,
}

#[derive(Clone, Debug)]
pub struct BufferUse {
    pub buffer: BufferId,
    pub kind: UseKind,
    pub steps: Vec<AddressStep>,
    /// What it touches from there on, and the alignment that this needs.
    pub bytes: Option<u32>,
    pub alignment: u32,
    /// If it is only a member of the element, the name and the whole expression.
    pub member: Option<(String, TokenRange)>,
    /// Whether its pointer comes from the name of the `__shared__` variable, and not from that of a part.
    pub names_pool: bool,
    /// Its statement, then each call that led there.
    pub statements: Vec<TokenRange>,
    /// It runs only where none of these is zero.
    pub guards: Vec<Term>,
    /// The first token of each loop around it. Each of them adds one unknown guard.
    pub loops: Vec<usize>,
}

impl BufferUse {
    pub fn is_access(&self) -> bool {
        matches!(self.kind, UseKind::Read | UseKind::Write | UseKind::Matrix { .. })
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, UseKind::Write | UseKind::Matrix { writes: true, .. })
    }

    /// The known values of a term wherever the use may run.
    pub fn values<'a>(
        &'a self,
        term: &'a Term,
        samples: impl Iterator<Item = TermSample> + 'a,
    ) -> impl Iterator<Item = i64> + 'a {
        // A test of arguments or flags alone may hold in another launch or build.
        let tests: Vec<_> = self
            .guards
            .iter()
            .flat_map(|guard| guard.chain(Operator::And))
            .filter(|test| !test.is_uniform() || test.fixed().is_some())
            .collect();
        let may_run = move |sample: &TermSample| tests.iter().all(|test| sample.value(test) != Some(0));
        samples.filter_map(move |sample| sample.value(term).filter(|_| may_run(&sample)))
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub function: Arc<FunctionDefinition>,
    /// None for a lambda.
    pub name: Option<String>,
    /// The visit that made it, and the callee's name there. None for the kernel.
    pub caller: Option<(FunctionVisit, TokenRange)>,
}

impl Call {
    /// Where the callee's name stands in the caller. None for the kernel and for a lambda.
    pub fn name_at_call(&self) -> Option<TokenRange> {
        self.name.as_ref().and(self.caller).map(|(_, name)| name)
    }
}

/// The kernel, for one set of template arguments.
#[derive(Clone, Debug, Default)]
pub struct KernelInstance {
    /// Known only for the one that was profiled.
    pub block: Option<Dim3>,
    /// Every block that the kernel is seen to be launched with. They can refute an assumption, and never prove one.
    pub seen_blocks: Vec<Dim3>,
    pub buffers: Vec<Buffer>,
    /// In the order of the program's text.
    pub uses: Vec<BufferUse>,
    /// By [`Visit`].
    pub calls: Vec<Call>,
    /// Buffers that one pointer may point to, which can only change together, with the statement that makes it so.
    pub ties: Vec<([BufferId; 2], TokenRange)>,
    /// The names that are declared at more than one place, so that one may hide the other.
    pub ambiguous_names: Vec<String>,
}

impl KernelInstance {
    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }

    pub fn ids(&self) -> impl Iterator<Item = BufferId> + Clone + use<> {
        (0..self.buffers.len()).map(BufferId)
    }

    pub fn uses_of(&self, id: BufferId) -> impl Iterator<Item = &BufferUse> + Clone {
        self.uses.iter().filter(move |each| each.buffer == id)
    }

    /// The buffer, and each that it lies in.
    pub fn lineage(&self, id: BufferId) -> impl Iterator<Item = BufferId> {
        std::iter::successors(Some(id), |&id| self.buffer(id).parent())
    }

    /// The threads of each block that is seen. Unknown arguments have the value `stand_in`, if there is one.
    pub fn samples(&self, placeholder: Option<i64>) -> impl Iterator<Item = TermSample> + Clone {
        let blocks = self.seen_blocks.iter().copied().map(Some).chain(self.seen_blocks.is_empty().then_some(None));
        blocks.flat_map(move |block| TermSample::all(block, placeholder))
    }

    /// Of a term that is the same in all threads.
    pub fn value(&self, term: &Term) -> Option<i64> {
        TermSample::first(self.block, None).value(term)
    }

    pub fn pin(&mut self, buffer: BufferId, pin: Pin, statement: TokenRange) {
        self.uses.push(BufferUse {
            buffer,
            kind: UseKind::Pin(pin),
            steps: Vec::new(),
            bytes: None,
            alignment: 1,
            member: None,
            names_pool: false,
            statements: vec![statement],
            guards: Vec::new(),
            loops: Vec::new(),
        });
    }
}
