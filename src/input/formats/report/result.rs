//! One result message to a launch.

use super::modules::{ModuleId, ReportModules};
use super::schema::{ResultFields, kernel, metric, nvtx, source};
use super::wire::{WireMessage, WireValue};
use crate::input::formats::ImportError;
use crate::input::formats::counts::{ExecutionBuilder, PerMetric, tell_excess};
use crate::input::formats::shape::{DimensionMetric, ShapeBuilder};
use crate::profile::{
    Dim3, Execution, FunctionCode, INSTRUCTION_BYTES, KernelName, Launch, Metric, NcuRule, Offset, SourceMetric,
    Workload,
};
use strum::IntoEnumIterator;

/// What a metric name means to us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MetricRole {
    Unused,
    Figure(Option<Metric>, Option<SourceMetric>),
    FunctionAddresses,
    DeviceName,
    Side(DimensionMetric),
}

impl MetricRole {
    pub fn of(name: &str) -> Self {
        match (name, Metric::named(name), SourceMetric::named(name)) {
            ("launch__function_pcs", ..) => Self::FunctionAddresses,
            (Metric::DEVICE_NAME, ..) => Self::DeviceName,
            (_, None, None) => DimensionMetric::named(name).map_or(Self::Unused, Self::Side),
            (_, total, each) => Self::Figure(total, each),
        }
    }
}

pub fn launch(
    message: WireMessage<'_>,
    fields: &ResultFields,
    roles: &[MetricRole],
    modules: &mut ReportModules,
) -> Result<Launch, ImportError> {
    let mut launch = Launch { workload: fields.workload, sources: modules.sources(), ..Launch::default() };
    let mut lists: PerMetric<Option<WireMessage<'_>>> = Default::default();
    let (mut bases, mut reference) = (Vec::new(), ModuleId::default());
    let mut sides = ShapeBuilder::default();
    let [mut mangled, mut function, mut demangled] = [WireMessage::default(); 3];
    for field in message.checked_fields() {
        let (number, WireValue::Message(field)) = field? else { continue };
        match number {
            // NVIDIA's own samples name metrics past the end of their string table.
            _ if number == fields.metrics => {
                match field.integer(metric::NAME).and_then(|name| roles.get(name as usize)) {
                    None | Some(MetricRole::Unused) => {}
                    Some(MetricRole::FunctionAddresses) => {
                        bases = instances(field)?.into_iter().map(|(_, address)| address).collect()
                    }
                    Some(MetricRole::DeviceName) => {
                        launch.device = Some(field.message(metric::VALUE).message(metric::TEXT).text().into())
                    }
                    Some(&MetricRole::Side(side)) => {
                        sides.set(side, whole(field.message(metric::VALUE)).and_then(|length| length.try_into().ok()));
                    }
                    Some(&MetricRole::Figure(total, each)) => {
                        if let Some((metric, value)) = total.zip(real(field.message(metric::VALUE))) {
                            launch.has_failed |= metric == Metric::Duration && value.is_nan();
                            launch.metrics.offer(metric, value);
                        }
                        if let Some(metric) = each {
                            lists[metric as usize] = Some(field);
                        }
                    }
                }
            }
            _ if number == fields.rules => {
                let spoke = !field.message(kernel::RULE_BODY).0.is_empty();
                launch
                    .ncu_rules
                    .extend(field.message(kernel::RULE_IDENTIFIER).text().parse::<NcuRule>().ok().filter(|_| spoke));
            }
            _ if number == fields.nvtx => launch.nvtx = ranges(field),
            _ if fields.workload != Workload::Kernel => {}
            kernel::MANGLED_NAME => mangled = field,
            kernel::FUNCTION_NAME => function = field,
            kernel::DEMANGLED_NAME => demangled = field,
            kernel::GRID => launch.grid = dimensions(field),
            kernel::BLOCK => launch.block = dimensions(field),
            kernel::SOURCE => reference = ModuleId(field.integer(source::REFERENCE).unwrap_or(0)),
            _ => {}
        }
    }
    launch.name = match [demangled, function, mangled].into_iter().find(|name| !name.0.is_empty()) {
        Some(name) => KernelName::new(&name.text(), Some(&mangled.text())),
        None => KernelName::new(fields.workload.into(), None),
    };
    launch.arch = launch.metrics.arch();
    if fields.workload == Workload::Kernel {
        sides.apply(&mut launch);
    }
    if tell_excess(&lists.map(|list| list.is_some())) {
        launch.executions = executions(&launch, &lists, bases, reference, modules)?;
    }
    Ok(launch)
}

/// Splits lists that are keyed by absolute address among the functions that start at `bases`.
fn executions(
    launch: &Launch,
    lists: &PerMetric<Option<WireMessage<'_>>>,
    mut bases: Vec<u64>,
    reference: ModuleId,
    modules: &mut ReportModules,
) -> Result<Vec<Execution>, ImportError> {
    let mut columns = Vec::new();
    for metric in SourceMetric::iter().filter(|metric| !metric.is_sampled()) {
        if let Some(list) = lists[metric as usize] {
            columns.push((metric, instances(list)?));
        }
    }
    let Some(lowest) = columns.iter().flat_map(|(_, values)| values).map(|&(address, _)| address).min() else {
        return Ok(Vec::new());
    };
    if bases.iter().all(|&base| base > lowest) {
        bases.push(lowest);
    }
    let entry = bases[0];
    bases.sort_unstable();
    bases.dedup();

    let longest = columns.iter().map(|(_, values)| values.len()).max().unwrap_or(0);
    let mut functions: Vec<Option<ExecutionBuilder>> = bases.iter().map(|_| None).collect();
    for (metric, values) in &columns {
        for &(address, value) in values {
            let position = bases.partition_point(|&base| base <= address) - 1;
            let base = bases[position];
            let counts = functions[position].get_or_insert_with(|| {
                let function = match modules.symbol_at(base) {
                    Some((reference, name)) if name.mangled != launch.name.mangled => {
                        modules.function(reference, &name)
                    }
                    // Reports from 2020 list no addresses of functions.
                    None if base != entry => {
                        modules.function(reference, &KernelName::from_symbol(&format!("{base:#x}")))
                    }
                    _ => modules.function(reference, &launch.name),
                };
                let length = match &function.code {
                    FunctionCode::Binary(code) => code.len() / INSTRUCTION_BYTES as usize,
                    FunctionCode::Text { .. } | FunctionCode::Absent => longest * SPARSEST,
                };
                ExecutionBuilder::new(function, length)
            });
            let offset = (address - base)
                .try_into()
                .map_err(|_| ImportError::Damaged("an instruction lies outside every function"))?;
            counts.set(Offset(offset), *metric, value);
        }
    }
    let collected = lists.map(|list| list.is_some());
    let mut executions: Vec<_> =
        functions.into_iter().flatten().map(|counts| counts.finish(&collected, launch.arch)).collect();
    executions.sort_by_key(|execution| execution.function.name != *launch.name.plain);
    Ok(executions)
}

/// Without the code, a function is taken to be at most this many times as long as its lists.
const SPARSEST: usize = 16;

/// The keys and values of a metric's list.
fn instances(metric: WireMessage<'_>) -> Result<Vec<(u64, u64)>, ImportError> {
    let mut found = Vec::new();
    for field in metric.checked_fields() {
        if let (metric::INSTANCE, WireValue::Message(instance)) = field? {
            found.extend(
                whole(instance.message(metric::INSTANCE_KEY)).zip(whole(instance.message(metric::INSTANCE_VALUE))),
            );
        }
    }
    Ok(found)
}

fn whole(value: WireMessage<'_>) -> Option<u64> {
    match value.fields().next()?.1 {
        WireValue::Integer(value) => Some(value),
        WireValue::Real(value) => Some(value.round() as u64),
        WireValue::Message(_) => None,
    }
}

fn real(value: WireMessage<'_>) -> Option<f64> {
    match value.fields().next()?.1 {
        WireValue::Integer(value) => Some(value as f64),
        WireValue::Real(value) => Some(value),
        WireValue::Message(_) => None,
    }
}

fn dimensions(message: WireMessage<'_>) -> Option<Dim3> {
    let side = |axis| u32::try_from(message.integer(axis)?).ok().filter(|&side| side > 0);
    Some(Dim3([side(1)?, side(2)?, side(3)?]))
}

fn ranges(state: WireMessage<'_>) -> Vec<String> {
    let name = |range: WireMessage<'_>, field: u32| {
        let registered = || {
            let handle = range.message(field + 1).message(nvtx::ATTRIBUTE_MESSAGE).integer(nvtx::MESSAGE_HANDLE)?;
            let mut strings = state.messages(nvtx::DOMAIN).flat_map(|domain| domain.messages(nvtx::REGISTERED_STRING));
            Some(
                strings
                    .find(|string| string.integer(nvtx::STRING_HANDLE) == Some(handle))?
                    .message(nvtx::STRING_TEXT)
                    .text(),
            )
        };
        Some(range.message(field).text())
            .filter(|name| !name.is_empty())
            .or_else(registered)
            .map(|name| name.into_owned())
    };
    let stacks = state.messages(nvtx::THREAD).flat_map(|thread| thread.messages(nvtx::PUSH_POP_DOMAIN));
    let pushed = stacks.flat_map(|domain| domain.messages(nvtx::RANGE)).map(|range| (range, nvtx::PUSH_POP_NAME));
    let started = state.messages(nvtx::START_END_DOMAIN).flat_map(|domain| domain.messages(nvtx::RANGE));
    let open = started.map(|range| (range, nvtx::START_END_NAME)).chain(pushed);
    open.take(MAX_RANGES).filter_map(|(range, field)| name(range, field)).collect()
}

const MAX_RANGES: usize = 256;
