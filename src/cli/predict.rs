//! `predict`.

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

/// What moves the elements of one access.
#[derive(Clone, Copy)]
enum AccessInstruction {
    /// One element for each lane.
    Plain(AccessKind),
    Named(NamedOp),
}

pub fn predict(arguments: PredictArguments) -> Result<(), CliError> {
    let printing = arguments.printing.format;
    let prediction = predict::predict(&question(arguments)?)?;
    output::print(
        printing,
        || render::predict::json(&prediction),
        |width| render::predict::prediction(&prediction, width),
    )
}

fn question(arguments: PredictArguments) -> Result<Question, CliError> {
    let generation = Generation::of(arguments.arch, arguments.bank_size == BankSize::Eight);
    if arguments.bank_size == BankSize::Eight && !matches!(generation, Generation::Kepler { .. }) {
        return Err(CliError::Usage("only sm_3x has 8-byte banks; add --arch sm_35".into()));
    }
    let plain = AccessInstruction::Plain(if arguments.store { AccessKind::Store } else { AccessKind::Load });
    let usual = arguments.op.map_or(plain, AccessInstruction::Named);

    let mut accesses = Vec::new();
    for text in arguments.index.iter().chain(&arguments.at) {
        let (mover, text) = split_prefix(text)?;
        let addresses = match &arguments.layout {
            Some(layout) => Addresses::At { layout: Box::new(layout.clone()), coordinates: parse(text)? },
            None => Addresses::Indexed(parse(text)?),
        };
        accesses.push((mover.unwrap_or(usual), addresses));
    }
    accesses.extend(listed("--addresses", &arguments.addresses)?.map(|addresses| (usual, addresses)));
    let element_bytes = element_bytes(&arguments, accesses.iter().map(|&(mover, _)| mover))?;
    let op = |mover| match mover {
        AccessInstruction::Plain(kind) => SharedOp { kind, bytes: element_bytes, lanes: LANES as u32 },
        AccessInstruction::Named(named) => named.op,
    };
    let source = match &arguments.source_index {
        Some(index) => Some(Addresses::Indexed(parse(index)?)),
        None => listed("--source-addresses", &arguments.source_addresses)?,
    };
    let condition = arguments.condition.as_deref().map(parse::<IndexExpression>).transpose()?;
    let accesses = accesses.into_iter().map(|(mover, addresses)| (op(mover), addresses)).collect();
    let PredictArguments { block, bindings, mask, row, arch, .. } = arguments;
    Ok(Question { accesses, source, element_bytes, block, bindings, condition, mask, row, arch, generation })
}

fn parse<T: std::str::FromStr<Err = IndexError>>(text: &str) -> Result<T, PredictError> {
    Ok(text.trim().parse()?)
}

/// A prefix ends at a single colon that is not that of `?:`.
fn split_prefix(text: &str) -> Result<(Option<AccessInstruction>, &str), CliError> {
    let is_single = |&at: &usize| !text[..at].ends_with(':') && !text[at + 1..].starts_with(':');
    let colon = text.match_indices(':').map(|(at, _)| at).find(is_single);
    let Some(at) = colon.filter(|&at| !text[..at].contains('?')) else { return Ok((None, text)) };
    let mover = match text[..at].trim() {
        "load" => AccessInstruction::Plain(AccessKind::Load),
        "store" => AccessInstruction::Plain(AccessKind::Store),
        "atomic" => AccessInstruction::Plain(AccessKind::Atomic),
        name => AccessInstruction::Named(named_op(name).map_err(|problem| {
            CliError::Usage(format!("`{name}:` is not load:, store:, atomic: or an instruction; {problem}"))
        })?),
    };
    Ok((Some(mover), &text[at + 1..]))
}

fn element_bytes(
    arguments: &PredictArguments,
    movers: impl Iterator<Item = AccessInstruction>,
) -> Result<u32, CliError> {
    let of_pointer = arguments.layout.as_ref().and_then(|layout| layout.element_bytes);
    if let Some((given, of_pointer)) = arguments.element_bytes.zip(of_pointer).filter(|(given, own)| given != own) {
        return Err(CliError::Usage(format!("--type has {given} bytes, but the layout's pointer has {of_pointer}")));
    }
    let named: Vec<_> = movers
        .filter_map(|mover| if let AccessInstruction::Named(named) = mover { Some(named) } else { None })
        .collect();
    let of_name = named.iter().find_map(|named| named.element_bytes);
    match arguments.element_bytes.or(of_pointer).or(of_name) {
        Some(bytes) => Ok(bytes),
        // Nobody writes a layout in units of an instruction's width.
        None if arguments.layout.is_some() && named.iter().any(|named| named.op.bytes > 4) => {
            Err(CliError::Usage("the layout counts elements: add their type, as in --type half".into()))
        }
        None => Ok(arguments.op.map_or(4, |named| named.op.bytes)),
    }
}

fn listed(flag: &str, given: &[u32]) -> Result<Option<Addresses>, CliError> {
    if given.len() > LANES {
        return Err(CliError::Usage(format!("a warp has {LANES} lanes, but {flag} gives {}", given.len())));
    }
    let addresses = std::array::from_fn(|lane| given.get(lane).copied().unwrap_or(0));
    Ok((!given.is_empty())
        .then_some(Addresses::Listed(LaneRequest { addresses, active: first_lanes(given.len() as u32) })))
}
