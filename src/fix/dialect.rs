//! Kernels whose authors do not write addresses, and lanes that would better take other elements.

use super::problem::LayoutProblem;
use crate::cuda::{BufferUse, Operator, Term, TermKind};
use crate::profile::Location;

/// What makes Triton's compiler go through shared memory on a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TritonOperation {
    Dot {
        is_transposed: bool,
    },
    Transpose,
    Reduction,
    /// A load or a store whose threads hold other elements than the computation's.
    Conversion,
}

/// Each thread takes `lane * run + step`, and `lane + step * lanes` would have no conflict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interleaving {
    pub location: Location,
    /// As written.
    pub lane: String,
    pub run: String,
    pub step: String,
    pub lanes: i64,
}

impl LayoutProblem<'_> {
    fn has_path_with(&self, part: &str) -> bool {
        self.members().flat_map(|access| &access.site.chain).any(|location| location.file.contains(part))
    }

    pub fn is_cute(&self) -> bool {
        self.has_path_with("/cute/")
    }

    pub fn has_wmma(&self) -> bool {
        self.has_path_with("/crt/mma.h")
    }

    /// With its line. None for another language.
    pub fn triton_operation(&self) -> Option<(TritonOperation, Location)> {
        let worst = self.members().max_by_key(|access| access.cost.excess)?;
        let location = worst.site.charged().filter(|location| location.file.ends_with(".py"))?;
        let lines = || self.members().chain([worst]).filter_map(|access| access.source);
        let transposes = |line: &str| ["trans(", "permute(", ".T"].iter().any(|word| line.contains(word));
        let line = worst.source.unwrap_or_default();
        let operation = if lines().any(|line| line.contains("dot(")) {
            TritonOperation::Dot { is_transposed: lines().any(transposes) }
        } else if transposes(line) {
            TritonOperation::Transpose
        } else if ["sum(", "max(", "min(", "reduce(", "scan(", "sort("].iter().any(|word| line.contains(word)) {
            TritonOperation::Reduction
        } else {
            TritonOperation::Conversion
        };
        let is_triton = self.array.name.as_deref().is_none_or(|name| name == "global_smem")
            || lines().any(|line| line.contains("tl."));
        is_triton.then(|| (operation, location.clone()))
    }

    /// Where neighbouring elements go to one thread, and the compiler could not make a vector of them.
    pub fn interleaving(&self) -> Option<Interleaving> {
        let (source, &id) = (self.source?, self.array.buffers().first()?);
        let worst = self
            .members()
            .max_by_key(|access| access.cost.excess)
            .filter(|access| access.op.map(|op| op.bytes) == self.array.element_bytes())?;
        let (text, instance, location) = (&source.unit.text, source.profiled(), worst.site.charged()?);
        let written = |term: &Term| Some(text.written(*text.spans(term.site?.tokens).first()?).to_owned());
        let of_use = |each: &BufferUse| {
            let addends = each.steps.last()?.index.chain(Operator::Add);
            addends.iter().find_map(|product| {
                let [lane, run] = product.chain(Operator::Multiply)[..] else { return None };
                let (lane, run) = if lane.constant().is_some() { (run, lane) } else { (lane, run) };
                let counts_run = |term: &&&Term| {
                    matches!(term.resolved().shape(), TermKind::Counter(counter) if counter.test.as_ref().is_some_and(|(_, bound)| bound.is_same_as(run)))
                };
                let step = addends.iter().find(counts_run).filter(|_| lane.has(&|shape| matches!(shape, TermKind::Thread(0))))?;
                let lanes = each.values(lane, instance.samples(None)).max()?.saturating_add(1);
                Some(Interleaving { location: location.clone(), lane: written(lane)?, run: written(run)?, step: written(step)?, lanes })
            })
        };
        instance.uses_of(id).filter(|each| text.lines(each.statements[0]).contain(location)).find_map(of_use)
    }
}
