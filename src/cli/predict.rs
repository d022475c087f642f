//! `predict`.

use super::arguments::{BankSize, Predict};
use super::error::CliError;
use super::{output, values};
use crate::diagnose::predict::{self, Addresses, PredictError, Question};
use crate::expr::Expr;
use crate::model::banks::{LaneRequest, first_lanes};
use crate::model::generation::Generation;
use crate::profile::{AccessKind, LANES, SharedOp};
use crate::render;

pub fn predict(arguments: Predict) -> Result<(), CliError> {
    let generation = Generation::of(arguments.arch, arguments.bank_size == BankSize::Eight);
    if arguments.bank_size == BankSize::Eight && !matches!(generation, Generation::Kepler { .. }) {
        return Err(CliError::Usage("only sm_3x has 8-byte banks; add --arch sm_35".into()));
    }
    let element_bytes = arguments.element_bytes.or(arguments.op.map(|op| op.bytes)).unwrap_or(4);
    let plain = |kind| SharedOp { kind, bytes: element_bytes, lanes: LANES as u32 };
    let usual = arguments.op.unwrap_or(plain(if arguments.store { AccessKind::Store } else { AccessKind::Load }));
    let expression = |text: &str| text.trim().parse::<Expr>().map_err(PredictError::from);

    let mut accesses = Vec::new();
    for text in &arguments.index {
        let (op, index) = match text
            .split_once(':')
            .filter(|(prefix, _)| !prefix.contains('?'))
            .map(|(prefix, index)| (prefix.trim(), index))
        {
            None => (usual, text.as_str()),
            Some(("load", index)) => (plain(AccessKind::Load), index),
            Some(("store", index)) => (plain(AccessKind::Store), index),
            Some(("atomic", index)) => (plain(AccessKind::Atomic), index),
            Some((opcode, index)) => (
                values::op(opcode).map_err(|expected| {
                    CliError::Usage(format!("`{opcode}:` is not load:, store: or atomic:, so we {expected}"))
                })?,
                index,
            ),
        };
        accesses.push((op, Addresses::Indexed(expression(index)?)));
    }
    accesses.extend(listed("--addresses", &arguments.addresses)?.map(|addresses| (usual, addresses)));
    let source = match &arguments.source_index {
        Some(index) => Some(Addresses::Indexed(expression(index)?)),
        None => listed("--source-addresses", &arguments.source_addresses)?,
    };
    let condition = arguments.condition.as_deref().map(expression).transpose()?;
    let Predict { block, bindings, mask, row, printing, .. } = arguments;
    let prediction = predict::predict(&Question {
        accesses,
        source,
        element_bytes,
        block,
        bindings,
        condition,
        mask,
        row,
        generation,
    })?;
    output::print(
        printing.format,
        || render::predict::json(&prediction),
        |width| render::predict::prediction(&prediction, width),
    )
}

fn listed(flag: &str, given: &[u32]) -> Result<Option<Addresses>, CliError> {
    if given.len() > LANES {
        return Err(CliError::Usage(format!("a warp has {LANES} lanes, but {flag} gives {}", given.len())));
    }
    let addresses = std::array::from_fn(|lane| given.get(lane).copied().unwrap_or(0));
    Ok((!given.is_empty())
        .then_some(Addresses::Listed(LaneRequest { addresses, active: first_lanes(given.len() as u32) })))
}
