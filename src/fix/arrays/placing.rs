//! Runs the steps that assign a launch's accesses to arrays: the static variables are laid out, the buffers of the
//! source claim their accesses, and the remaining accesses go to a static variable or to a cluster of addresses.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::array::{PlacedArray, line_has_name};
use super::buffers::{VariableAddresses, arrays_in_source};
use super::clusters::cluster;
use super::mentions::BufferMentions;
use super::python::name_arrays;
use super::span::AddressSpan;
use super::static_order::place_static_arrays;
use crate::cuda::{CompiledFacts, Define, KernelInstance, KernelSource, Storage, UnitCache, UseKind};
use crate::profile::{AccessId, Arch, Launch, Location, Metric, SharedArray};
use crate::python::{KernelString, is_script};
use crate::replay::evidence::Evidence;
use crate::replay::kernel::{Parameters, first_shared_address};
use crate::sass::{SharedAccess, SharedAccesses};

/// Dynamic shared memory starts at a multiple of at least this many bytes.
const MIN_DYNAMIC_ALIGNMENT: u32 = 16;

/// The shared arrays of one launch.
#[derive(Default)]
pub struct PlacedArrays {
    /// Every array that has accesses. A joint array comes after the arrays that it joins.
    pub all: Vec<Arc<PlacedArray>>,
    /// The kernel's source, if it could be read.
    pub source: Option<KernelSource>,
    /// The Python string that holds the kernel, if one does.
    pub string: Option<KernelString>,
}

impl PlacedArrays {
    /// Finds the arrays of a launch. There are none if the input has no code or no architecture for it.
    pub fn of(launch: &Launch, accesses: &SharedAccesses<'_>, evidence: &Evidence, units: &UnitCache) -> Self {
        let (Some(kernel), Some(arch)) = (launch.executions.first(), launch.arch) else { return Self::default() };
        let memory = BlockSharedMemory::new(launch, arch, &kernel.function.arrays);
        let mut spans: Vec<_> = accesses.values().filter_map(|access| AddressSpan::of(access, evidence)).collect();
        // Function 0 is the kernel, and the last line of an inlining chain is in the kernel's own body.
        let mut in_kernel = accesses.values().filter(|access| access.id.0.function.index() == 0);
        let line = in_kernel.find_map(|access| access.site.chain.last());
        let string = line.and_then(|line| KernelString::around(&launch.sources, line));
        let source = line.and_then(|line| read_source(launch, line, string.as_ref(), evidence, units));
        let mentions = source.as_ref().map(|source| BufferMentions::new(source, accesses));

        let is_named = |array: &PlacedArray, access: AccessId| match &mentions {
            Some(mentions) => array.name.as_ref().is_some_and(|name| mentions.names_variable(access, name)),
            None => array.is_named_by(&accesses[&access]),
        };
        let static_arrays = match &source {
            // A text page does not list the compiled variables.
            Some(source) if memory.static_variables.is_empty() => {
                let variables = declared_variables(source.profiled());
                let variables: Vec<_> = variables.iter().collect();
                let arrays = place_static_arrays(&variables, memory.first_address, &spans, &is_named);
                if memory.agrees_with(&arrays, &spans) { arrays } else { Vec::new() }
            }
            _ => place_static_arrays(&memory.static_variables, memory.first_address, &spans, &is_named),
        };

        let mut arrays = Vec::new();
        if let Some(mentions) = &mentions {
            let variables = VariableAddresses { static_arrays: &static_arrays, dynamic: memory.dynamic_range(&spans) };
            arrays = arrays_in_source(mentions, &variables, &spans, accesses);
        }

        let explained: FxHashSet<_> = arrays.iter().flat_map(|array| array.accesses.iter().copied()).collect();
        spans.retain(|span| {
            !explained.contains(&span.access) && !static_arrays.iter().any(|array| span.overlaps(&array.addresses))
        });
        let first_free = static_arrays.last().map_or(memory.first_address, |array| array.addresses.end);
        let mut undeclared = static_arrays;
        for mut array in cluster(spans, accesses, first_free) {
            memory.mark_if_dynamic(&mut array);
            undeclared.push(array);
        }
        for array in &mut undeclared {
            array.accesses.retain(|access| !explained.contains(access));
        }
        undeclared.retain(|array| !array.accesses.is_empty());
        add_suspects(&mut undeclared, &kernel.function.arrays, &explained, accesses);

        arrays.append(&mut undeclared);
        name_arrays(&mut arrays, launch, accesses);
        let is_alone = arrays.len() == 1;
        for array in &mut arrays {
            array.is_alone = is_alone;
            array.is_used_by_wmma = is_used_by_wmma(array, accesses, source.as_ref());
        }
        Self { all: arrays.into_iter().map(Arc::new).collect(), source, string }
    }
}

/// What the report and the compiled code say of a block's shared memory.
struct BlockSharedMemory<'a> {
    static_variables: Vec<&'a SharedArray>,
    /// The `extern` variables, which have no size.
    dynamic_variables: Vec<&'a SharedArray>,
    /// The address of the kernel's first byte of shared memory.
    first_address: u32,
    /// The launch's static shared size, if the input has it.
    static_bytes: Option<u32>,
    /// The launch's dynamic shared size, if the input has it.
    dynamic_bytes: Option<u32>,
    /// Whether addresses after the static variables are taken to be dynamic shared memory.
    has_dynamic_memory: bool,
}

impl<'a> BlockSharedMemory<'a> {
    fn new(launch: &Launch, arch: Arch, variables: &'a [SharedArray]) -> Self {
        let (static_variables, dynamic_variables) = variables.iter().partition(|variable| variable.bytes.is_some());
        let bytes = |metric| launch.metrics.count(metric).map(|bytes| u32::try_from(bytes).unwrap_or(u32::MAX));
        let first_address = first_shared_address(arch);
        let dynamic_bytes = bytes(Metric::DynamicShared);
        Self {
            static_variables,
            dynamic_variables,
            first_address,
            static_bytes: bytes(Metric::StaticShared),
            dynamic_bytes,
            has_dynamic_memory: match dynamic_bytes {
                Some(bytes) => bytes > 0,
                None => launch.prediction.is_some(),
            },
        }
    }

    /// The address after the static variables.
    fn static_end(&self) -> u32 {
        self.first_address.saturating_add(self.static_bytes.unwrap_or(0))
    }

    /// Whether `arrays`, which were laid out from the source's declarations, can be the compiled variables: they fill
    /// the static memory, and no access runs across the edge of one.
    fn agrees_with(&self, arrays: &[PlacedArray], spans: &[AddressSpan]) -> bool {
        let Some(last) = arrays.last() else { return false };
        let fills_memory =
            self.static_bytes.is_none() || last.addresses.end.abs_diff(self.static_end()) < MIN_DYNAMIC_ALIGNMENT;
        let is_placed = |span: &AddressSpan| arrays.iter().any(|array| array.accesses.contains(&span.access));
        let is_dynamic = |span: &AddressSpan| self.has_dynamic_memory && span.addresses.start >= last.addresses.end;
        fills_memory && spans.iter().all(|span| !span.is_exact || is_placed(span) || is_dynamic(span))
    }

    /// The addresses of dynamic shared memory. If its size is unknown, it ends where the last of `spans` does.
    fn dynamic_range(&self, spans: &[AddressSpan]) -> Range<u32> {
        let alignments = self.dynamic_variables.iter().map(|variable| variable.align);
        let alignment = alignments.fold(MIN_DYNAMIC_ALIGNMENT, u32::max);
        let start = self.static_end().checked_next_multiple_of(alignment).unwrap_or(self.static_end());
        let end = match self.dynamic_bytes {
            Some(bytes) => start.saturating_add(bytes),
            None => spans.iter().map(|span| span.addresses.end).max().unwrap_or(start),
        };
        start..end
    }

    /// Notes whether a cluster lies in dynamic memory. A nameless one there is named after the only `extern` variable.
    fn mark_if_dynamic(&self, array: &mut PlacedArray) {
        array.is_dynamic = self.has_dynamic_memory && array.addresses.start >= self.static_end();
        if array.is_dynamic
            && let [only] = self.dynamic_variables[..]
        {
            array.name.get_or_insert_with(|| only.name.clone());
        }
    }
}

/// The static `__shared__` variables that the source declares and uses. There are none if one has an unknown size.
fn declared_variables(instance: &KernelInstance) -> Vec<SharedArray> {
    let used: BTreeSet<_> = instance.uses.iter().map(|buffer_use| instance.buffer(buffer_use.buffer).root).collect();
    let statics =
        used.into_iter().map(|id| instance.buffer(id)).filter(|root| root.declarator.storage == Storage::Shared);
    let variables = statics.map(|root| {
        let (bytes, align) = (root.buffer_type.bytes()?, root.buffer_type.alignment());
        Some(SharedArray { name: root.declarator.name.clone(), bytes: Some(bytes), align })
    });
    variables.collect::<Option<_>>().unwrap_or_default()
}

/// Whether an access to the array is inlined from wmma's header, or the source passes the array to wmma.
fn is_used_by_wmma(array: &PlacedArray, accesses: &SharedAccesses<'_>, source: Option<&KernelSource>) -> bool {
    let mut lines = array.accesses.iter().flat_map(|id| &accesses[id].site.chain);
    let mut uses =
        array.buffers().iter().flat_map(|&id| source.into_iter().flat_map(move |source| source.profiled().uses_of(id)));
    lines.any(|line| line.file.contains("/crt/mma.h"))
        || uses.any(|buffer_use| matches!(buffer_use.kind, UseKind::Matrix { .. }))
}

/// Walks the source of the kernel that has `line`, with the block and the arguments of this launch. Returns `None` if it cannot
/// be read.
fn read_source(
    launch: &Launch,
    line: &Location,
    string: Option<&KernelString>,
    evidence: &Evidence,
    units: &UnitCache,
) -> Option<KernelSource> {
    let sources = if is_script(&line.file) { &Arc::new(string?.sources(&launch.sources)?) } else { &launch.sources };
    let predicted = launch.prediction.iter().flat_map(|prediction| &prediction.arguments);
    let arguments: Vec<_> = evidence.given.iter().chain(&evidence.inferred).chain(predicted).copied().collect();
    let parameters = Parameters::of(launch);
    let argument =
        |position, offset| parameters.value(&arguments, position, offset).map(|word| i64::from(word.cast_signed()));
    let known =
        CompiledFacts { block: launch.block, arrays: &launch.executions.first()?.function.arrays, argument: &argument };
    let options = string.iter().flat_map(|string| &string.macro_options);
    let defines = Vec::from_iter(options.filter_map(|option| option.strip_prefix("-D")).map(Define::from_option));
    KernelSource::new(units.unit_of(sources, &line.file, launch.arch, &defines)?, &launch.name, line, known)
}

/// Sets the suspects of arrays that have no declaration: the accesses with unknown addresses that may touch them. An
/// access that belongs to no array is a suspect of each array that its line names, or of all arrays if its line names
/// none.
fn add_suspects(
    arrays: &mut [PlacedArray],
    variables: &[SharedArray],
    explained: &FxHashSet<AccessId>,
    accesses: &SharedAccesses<'_>,
) {
    let mut names: Vec<_> = arrays.iter().filter_map(|array| array.name.clone()).collect();
    names.extend(variables.iter().map(|variable| variable.name.clone()));
    let names_no_array = |access: &SharedAccess<'_>| !names.iter().any(|name| line_has_name(access, name));
    let placed: FxHashSet<_> = arrays.iter().flat_map(|array| &array.accesses).chain(explained).copied().collect();
    for array in arrays {
        let unplaced = accesses.values().filter(|access| !placed.contains(&access.id));
        let suspects = unplaced.filter(|access| array.is_named_by(access) || names_no_array(access));
        array.suspects = suspects.map(|access| access.id).collect();
    }
}
