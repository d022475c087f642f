//! The `predict` command answers for accesses that the user describes in options, with no report. This file turns those
//! options into a `Question` for `analysis::predict`, and prints the answer.

use super::arguments::PredictArguments;
use super::error::CliError;
use super::opcodes::{NamedOp, OpForm, named_op};
use super::output;
use super::predict_options::{BankSize, GivenLayout, QuestionOptions};
use crate::analysis::predict::{self, Addresses, CuteLayout, ElementSize, PredictError, Question};
use crate::cuda::index::{IndexError, IndexExpression};
use crate::gpu::banks::{LaneRequest, first_lanes};
use crate::gpu::generation::Generation;
use crate::profile::{AccessKind, LANES, SharedOp};
use crate::render;

/// The instruction that makes one access.
#[derive(Clone, Copy)]
enum AccessInstruction {
    /// A load, store or atomic that is as wide as `--op`, or else moves one element for each lane.
    Plain(AccessKind),
    /// An instruction that the user named, which has a width of its own.
    Named(NamedOp),
}

pub fn predict(arguments: PredictArguments) -> Result<(), CliError> {
    let format = arguments.printing.format;
    let prediction = predict::predict(&question(arguments.question)?)?;
    output::print(
        format,
        || render::predict::json(&prediction),
        |width| render::predict::prediction(&prediction, width),
    )
}

/// Parses the expressions in the options, and fills in each access's instruction and the size of an element.
fn question(arguments: QuestionOptions) -> Result<Question, CliError> {
    let generation = Generation::of(arguments.arch, arguments.bank_size == BankSize::Eight);
    if arguments.bank_size == BankSize::Eight && !matches!(generation, Generation::Kepler { .. }) {
        return Err(CliError::Usage("only sm_3x has 8-byte banks; add --arch sm_35".into()));
    }
    let plain = AccessInstruction::Plain(if arguments.store { AccessKind::Store } else { AccessKind::Load });
    let default_instruction = arguments.op.map_or(plain, AccessInstruction::Named);

    let layout = layout(&arguments)?;
    let mut accesses = Vec::new();
    for text in arguments.index.iter().chain(&arguments.at) {
        let (instruction, text) = split_prefix(text)?;
        let addresses = match &layout {
            Some(layout) => Addresses::At { layout: Box::new(layout.clone()), coordinates: parse(text)? },
            None => Addresses::Indexed(parse(text)?),
        };
        accesses.push((instruction.unwrap_or(default_instruction), addresses));
    }
    if let Some(addresses) = listed_addresses("--addresses", &arguments.addresses)? {
        accesses.push((default_instruction, addresses));
    }
    let given_form = arguments.op.map(|named| named.form);
    if accesses.is_empty() {
        if !matches!(given_form, Some(OpForm::Wmma(_))) {
            return Err(CliError::Usage("give the access with --index, --at or --addresses".into()));
        }
        accesses.push((default_instruction, Addresses::Indexed(0.into())));
    }
    let element = element(&arguments, layout.as_ref(), accesses.iter().map(|&(instruction, _)| instruction))?;
    let source = match &arguments.source_index {
        Some(index) => Some(Addresses::Indexed(parse(index)?)),
        None => listed_addresses("--source-addresses", &arguments.source_addresses)?,
    };
    let condition = arguments.condition.as_deref().map(parse::<IndexExpression>).transpose()?;
    let QuestionOptions { block, bindings, mask, row, arch, .. } = arguments;
    let mut question = Question {
        accesses: Vec::new(),
        source,
        element,
        has_wmma: false,
        block,
        bindings,
        condition,
        mask,
        row,
        arch,
        generation,
    };
    for (instruction, addresses) in accesses {
        let form = match instruction {
            AccessInstruction::Plain(kind) => plain_form(kind, given_form, element),
            AccessInstruction::Named(named) => named.form,
        };
        match (form, addresses) {
            (OpForm::Single(op), addresses) => question.accesses.push((op, addresses)),
            (OpForm::Wmma(call), Addresses::Indexed(index)) => question.add_wmma(call, index)?,
            (OpForm::Wmma(_), _) => {
                let problem = "wmma takes a pointer and a leading dimension: give them as --index and --row";
                return Err(CliError::Usage(problem.into()));
            }
        }
    }
    Ok(question)
}

/// The layout that `--layout` and `--shape` give, in CuTe's terms.
fn layout(arguments: &QuestionOptions) -> Result<Option<CuteLayout>, CliError> {
    let problem = match (&arguments.layout, arguments.shape) {
        (None, _) => return Ok(None),
        (Some(GivenLayout::Cute(layout)), None) => return Ok(Some(CuteLayout::clone(layout))),
        (Some(GivenLayout::Triton(layout)), Some(shape)) => match layout.with_shape(shape) {
            Ok(layout) => return Ok(Some(layout)),
            Err(error) => error.to_string(),
        },
        (Some(GivenLayout::Cute(_)), Some(_)) => "a CuTe layout has its own shape; leave out --shape".into(),
        (Some(GivenLayout::Triton(_)), None) => {
            "this layout needs the array's shape; add it, as in --shape 32,64".into()
        }
    };
    Err(CliError::Usage(problem))
}

/// What `load:`, `store:` or `atomic:` stands for beside the instruction that `--op` has `given`. That is the instruction
/// itself if it is of this kind, and else an access of its width.
fn plain_form(kind: AccessKind, given: Option<OpForm>, element: ElementSize) -> OpForm {
    let with_bytes = |bytes| OpForm::Single(SharedOp { kind, bytes, lanes: LANES as u32 });
    let is_same_kind = |other: AccessKind| other.is_load() == kind.is_load() && other.is_atomic() == kind.is_atomic();
    match given {
        Some(form @ OpForm::Single(op)) if is_same_kind(op.kind) => form,
        // An atomic works on one element, however wide the loads and stores are.
        Some(OpForm::Single(op)) if !kind.is_atomic() => with_bytes(op.bytes),
        Some(form @ OpForm::Wmma(call)) if !kind.is_atomic() && call.is_store != kind.is_load() => form,
        _ => with_bytes(element.access_bytes()),
    }
}

fn parse<T: std::str::FromStr<Err = IndexError>>(text: &str) -> Result<T, PredictError> {
    Ok(text.trim().parse()?)
}

/// Splits `store:ty*32+tx` into its instruction and its expression. A prefix ends at the first single colon, unless
/// that belongs to a `?:`. A double colon is part of a name, as in `ld.shared::cta.f32`.
fn split_prefix(text: &str) -> Result<(Option<AccessInstruction>, &str), CliError> {
    let is_single = |&colon: &usize| !text[..colon].ends_with(':') && !text[colon + 1..].starts_with(':');
    let Some(colon) = text.match_indices(':').map(|(colon, _)| colon).find(is_single) else { return Ok((None, text)) };
    let (prefix, expression) = (&text[..colon], &text[colon + 1..]);
    if prefix.contains('?') {
        return Ok((None, text));
    }
    let instruction = match prefix.trim() {
        "load" => AccessInstruction::Plain(AccessKind::Load),
        "store" => AccessInstruction::Plain(AccessKind::Store),
        "atomic" => AccessInstruction::Plain(AccessKind::Atomic),
        name => AccessInstruction::Named(named_op(name).map_err(|problem| {
            CliError::Usage(format!("`{name}:` is not load:, store:, atomic: or an instruction; {problem}"))
        })?),
    };
    Ok((Some(instruction), expression))
}

/// The size of an element. It comes from the first of these that gives one: `--type`, the layout's pointer, the type in
/// an instruction's name, and the width of `--op`. The default is a float's.
fn element(
    arguments: &QuestionOptions,
    layout: Option<&CuteLayout>,
    instructions: impl Iterator<Item = AccessInstruction>,
) -> Result<ElementSize, CliError> {
    let of_pointer = layout.and_then(|layout| layout.element);
    if let (Some(given), Some(of_pointer)) = (arguments.element, of_pointer)
        && given != of_pointer
    {
        return Err(CliError::Usage(format!(
            "--type gives {given} elements, but the layout's pointer {of_pointer} ones"
        )));
    }
    let named: Vec<_> = instructions
        .filter_map(|instruction| if let AccessInstruction::Named(named) = instruction { Some(named) } else { None })
        .chain(arguments.op)
        .collect();
    if let Some(element) = arguments.element.or(of_pointer).or(named.iter().find_map(|named| named.element)) {
        return Ok(element);
    }
    let width = |named: &NamedOp| match named.form {
        OpForm::Single(op) => ElementSize::from_bits(op.bytes * 8),
        OpForm::Wmma(_) => None,
    };
    // Nobody writes a layout in units of an instruction's width.
    if arguments.layout.is_some() && named.iter().filter_map(width).any(|width| width.bits() > 32) {
        return Err(CliError::Usage("the layout counts elements: add their type, as in --type half".into()));
    }
    Ok(arguments.op.as_ref().and_then(width).unwrap_or(ElementSize::FLOAT))
}

/// The request in which the first lanes have the `given` addresses and the rest are inactive, if any are given.
fn listed_addresses(flag: &str, given: &[u32]) -> Result<Option<Addresses>, CliError> {
    if given.is_empty() {
        return Ok(None);
    }
    if given.len() > LANES {
        return Err(CliError::Usage(format!("a warp has {LANES} lanes, but {flag} gives {}", given.len())));
    }
    let addresses = std::array::from_fn(|lane| given.get(lane).copied().unwrap_or(0));
    Ok(Some(Addresses::Listed(LaneRequest { addresses, active: first_lanes(given.len() as u32) })))
}
