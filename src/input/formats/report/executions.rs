//! Splits a result's per-instruction metrics among the functions of its launch.
//!
//! A report keys these metrics by absolute address, in one list for the kernel and its callees together. An address
//! belongs to the function with the nearest start at or below it:
//!
//! ```text
//! function starts   0x7000 (the kernel), 0x5000 (a callee)
//! address 0x7040    the kernel, offset 0x40
//! address 0x5010    the callee, offset 0x10
//! ```

use strum::IntoEnumIterator;

use super::metrics::instances;
use super::modules::{ModuleId, ReportModules};
use super::wire::WireMessage;
use crate::input::formats::ImportError;
use crate::input::formats::counts::{ExecutionBuilder, PerMetric, can_tell_excess};
use crate::profile::{Execution, FunctionCode, INSTRUCTION_BYTES, KernelName, Launch, Offset, SourceMetric};

/// A function without code is taken to have at most this many instructions for each entry in the longest of the
/// result's per-instruction lists.
const MAX_INSTRUCTIONS_PER_ENTRY: usize = 16;

/// What a result says of its instructions, before that is decoded.
#[derive(Default)]
pub struct InstructionLists<'a> {
    /// The message of each per-instruction metric that was collected.
    pub metrics: PerMetric<Option<WireMessage<'a>>>,
    /// The addresses at which the launch's functions start, the kernel's first.
    pub function_starts: Vec<u64>,
    /// The module that holds the kernel.
    pub module: ModuleId,
}

impl InstructionLists<'_> {
    /// One execution for each function that the lists mention, the kernel's first. There are none unless the collected
    /// metrics are enough to give the excess.
    pub fn into_executions(self, launch: &Launch, modules: &mut ReportModules) -> Result<Vec<Execution>, ImportError> {
        let collected = self.metrics.map(|list| list.is_some());
        if !can_tell_excess(&collected) {
            return Ok(Vec::new());
        }
        let mut lists = Vec::new();
        for metric in SourceMetric::iter().filter(|metric| !metric.is_sampled()) {
            if let Some(message) = self.metrics[metric as usize] {
                lists.push((metric, instances(message)?));
            }
        }
        let Some(lowest_address) = lists.iter().flat_map(|(_, list)| list).map(|entry| entry.key).min() else {
            return Ok(Vec::new());
        };
        let longest_list = lists.iter().map(|(_, list)| list.len()).max().unwrap_or(0);

        // Every address needs a start at or below it.
        let mut starts = self.function_starts;
        if starts.iter().all(|&start| start > lowest_address) {
            starts.push(lowest_address);
        }
        let kernel_start = starts[0];
        starts.sort_unstable();
        starts.dedup();

        let mut builders: Vec<Option<ExecutionBuilder>> = starts.iter().map(|_| None).collect();
        for (metric, list) in &lists {
            for entry in list {
                let position = starts.partition_point(|&start| start <= entry.key) - 1;
                let start = starts[position];
                let builder = builders[position].get_or_insert_with(|| {
                    let (module, name) = function_at(start, kernel_start, self.module, &launch.name, modules);
                    start_execution(module, &name, longest_list, modules)
                });
                let Ok(offset) = u32::try_from(entry.key - start) else {
                    return Err(ImportError::Damaged("an instruction lies outside every function"));
                };
                builder.set(Offset(offset), *metric, entry.value);
            }
        }
        let mut executions: Vec<_> =
            builders.into_iter().flatten().map(|builder| builder.finish(&collected, launch.arch)).collect();
        executions.sort_by_key(|execution| execution.function.name != *launch.name.plain);
        Ok(executions)
    }
}

/// The module and name of the function that begins at the address `start`.
fn function_at(
    start: u64,
    kernel_start: u64,
    kernel_module: ModuleId,
    kernel_name: &KernelName,
    modules: &ReportModules,
) -> (ModuleId, KernelName) {
    match modules.symbol_at(start) {
        Some((module, name)) if name.mangled != kernel_name.mangled => (module, name),
        // Reports from 2020 tie no symbols to addresses, so a callee is named by its address.
        None if start != kernel_start => (kernel_module, KernelName::from_symbol(&format!("{start:#x}"))),
        _ => (kernel_module, kernel_name.clone()),
    }
}

/// A builder for one function, sized by its code or, without code, by the number of entries in the longest list.
fn start_execution(
    module: ModuleId,
    name: &KernelName,
    longest_list: usize,
    modules: &mut ReportModules,
) -> ExecutionBuilder {
    let function = modules.function(module, name);
    let length = match &function.code {
        FunctionCode::Binary(code) => code.len() / INSTRUCTION_BYTES as usize,
        FunctionCode::Text { .. } | FunctionCode::Absent => longest_list * MAX_INSTRUCTIONS_PER_ENTRY,
    };
    ExecutionBuilder::new(function, length)
}
