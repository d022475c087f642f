//! The `predict` command answers for accesses that the user describes in options, with no report. This file turns those
//! options into a `Question` for `analysis::predict`, and prints the answer.

use super::arguments::{BankSize, PredictArguments};
use super::error::CliError;
use super::opcodes::{NamedOp, named_op};
use super::output;
use crate::analysis::predict::{self, Addresses, PredictError, Question};
use crate::cuda::index::{IndexError, IndexExpression};
use crate::gpu::banks::{LaneRequest, first_lanes};
use crate::gpu::generation::Generation;
use crate::profile::{AccessKind, LANES, SharedOp};
use crate::render;

/// The instruction that makes one access.
#[derive(Clone, Copy)]
enum AccessInstruction {
    /// A load, store or atomic that moves one element for each lane, so its width follows the element's.
    Plain(AccessKind),
    /// An instruction that the user named, which has a width of its own.
    Named(NamedOp),
}

pub fn predict(arguments: PredictArguments) -> Result<(), CliError> {
    let format = arguments.printing.format;
    let prediction = predict::predict(&question(arguments)?)?;
    output::print(
        format,
        || render::predict::json(&prediction),
        |width| render::predict::prediction(&prediction, width),
    )
}

/// Parses the expressions in the options, and fills in each access's instruction and the size of an element.
fn question(arguments: PredictArguments) -> Result<Question, CliError> {
    let generation = Generation::of(arguments.arch, arguments.bank_size == BankSize::Eight);
    if arguments.bank_size == BankSize::Eight && !matches!(generation, Generation::Kepler { .. }) {
        return Err(CliError::Usage("only sm_3x has 8-byte banks; add --arch sm_35".into()));
    }
    let plain = AccessInstruction::Plain(if arguments.store { AccessKind::Store } else { AccessKind::Load });
    let default_instruction = arguments.op.map_or(plain, AccessInstruction::Named);

    let mut accesses = Vec::new();
    for text in arguments.index.iter().chain(&arguments.at) {
        let (instruction, text) = split_prefix(text)?;
        let addresses = match &arguments.layout {
            Some(layout) => Addresses::At { layout: Box::new(layout.clone()), coordinates: parse(text)? },
            None => Addresses::Indexed(parse(text)?),
        };
        accesses.push((instruction.unwrap_or(default_instruction), addresses));
    }
    if let Some(addresses) = listed_addresses("--addresses", &arguments.addresses)? {
        accesses.push((default_instruction, addresses));
    }
    let element_bytes = element_bytes(&arguments, accesses.iter().map(|&(instruction, _)| instruction))?;
    let op = |instruction| match instruction {
        AccessInstruction::Plain(kind) => SharedOp { kind, bytes: element_bytes, lanes: LANES as u32 },
        AccessInstruction::Named(named) => named.op,
    };
    let source = match &arguments.source_index {
        Some(index) => Some(Addresses::Indexed(parse(index)?)),
        None => listed_addresses("--source-addresses", &arguments.source_addresses)?,
    };
    let condition = arguments.condition.as_deref().map(parse::<IndexExpression>).transpose()?;
    let accesses = accesses.into_iter().map(|(instruction, addresses)| (op(instruction), addresses)).collect();
    let PredictArguments { block, bindings, mask, row, arch, .. } = arguments;
    Ok(Question { accesses, source, element_bytes, block, bindings, condition, mask, row, arch, generation })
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

/// The size of an element in bytes. It comes from the first of these that gives one: `--type`, the layout's pointer,
/// the type in an instruction's name, and the width of `--op`. The default is 4.
fn element_bytes(
    arguments: &PredictArguments,
    instructions: impl Iterator<Item = AccessInstruction>,
) -> Result<u32, CliError> {
    let pointer_bytes = arguments.layout.as_ref().and_then(|layout| layout.element_bytes);
    if let (Some(given), Some(pointer_bytes)) = (arguments.element_bytes, pointer_bytes)
        && given != pointer_bytes
    {
        return Err(CliError::Usage(format!("--type has {given} bytes, but the layout's pointer has {pointer_bytes}")));
    }
    let named: Vec<_> = instructions
        .filter_map(|instruction| if let AccessInstruction::Named(named) = instruction { Some(named) } else { None })
        .collect();
    let name_bytes = named.iter().find_map(|named| named.element_bytes);
    match arguments.element_bytes.or(pointer_bytes).or(name_bytes) {
        Some(bytes) => Ok(bytes),
        // Nobody writes a layout in units of an instruction's width.
        None if arguments.layout.is_some() && named.iter().any(|named| named.op.bytes > 4) => {
            Err(CliError::Usage("the layout counts elements: add their type, as in --type half".into()))
        }
        None => Ok(arguments.op.map_or(4, |named| named.op.bytes)),
    }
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
