//! What inline PTX does with an address in shared memory.

use std::sync::LazyLock;

use regex::Regex;

use super::Walker;
use super::built_ins::COPY_BYTES;
use super::value::SourceValue;
use crate::cuda::buffer::{Pin, UseKind};
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::syntax::Expression;

/// A row of `ldmatrix` and `stmatrix`.
const MATRIX_ROW_BYTES: u32 = 16;
const BARRIER_BYTES: u32 = 8;

enum OperandRole {
    Access(UseKind, u32),
    /// It becomes the first output, as an integer.
    Converted,
    Pinned(Pin),
}

impl Walker<'_> {
    pub(super) fn assembly(
        &mut self,
        text: &str,
        outputs: &[Expression],
        inputs: &[Expression],
        tokens: TokenRange,
    ) -> SourceValue {
        static BETWEEN_LITERALS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""\s*"|"|\\[nt]"#).expect("valid"));
        let text = BETWEEN_LITERALS.replace_all(text, "");
        let values: Vec<_> = inputs.iter().map(|input| self.value(input)).collect();
        let operand = |number: usize| values.get(number.checked_sub(outputs.len())?)?.term().fixed_size();
        let mut result = SourceValue::unknown();
        for (number, value) in (outputs.len()..).zip(&values) {
            let SourceValue::Pointer(places) = value else {
                self.lose(value);
                continue;
            };
            match role(&text, number, &operand) {
                OperandRole::Access(kind, bytes) => self.access_bytes(places, &kind, bytes),
                OperandRole::Converted if outputs.len() == 1 => result = self.as_integer(places.clone(), tokens),
                OperandRole::Converted => self.pin(places, Pin::NotFollowed),
                OperandRole::Pinned(pin) => self.pin(places, pin),
            }
        }
        for output in outputs {
            if let Some(variable) = self.variable_named(&output.form) {
                self.lose(&self.variables[variable].value.clone());
            }
            self.store(output, std::mem::replace(&mut result, SourceValue::unknown()));
        }
        SourceValue::unknown()
    }
}

/// `constant` gives the value of another operand.
fn role(text: &str, number: usize, constant: &dyn Fn(usize) -> Option<u32>) -> OperandRole {
    let name = format!("%{number}");
    let mentions = |instruction: &&str| {
        instruction
            .match_indices(&name)
            .any(|(at, _)| !instruction[at + name.len()..].starts_with(|c: char| c.is_ascii_digit()))
    };
    let instructions = || text.split([';', '{', '}']);
    let opcode =
        |instruction: &str| instruction.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or("").to_owned();
    if text.contains("cp.async.bulk") || text.contains("cp.reduce.async") {
        let is_barrier =
            text.replace(' ', "").trim_end_matches(';').ends_with(&format!(",[{name}]")) && text.contains("mbarrier");
        return if is_barrier {
            OperandRole::Access(UseKind::Write, BARRIER_BYTES)
        } else {
            OperandRole::Pinned(Pin::Bulk)
        };
    }
    if text.contains("cvta")
        && instructions().map(opcode).all(|opcode| opcode.is_empty() || opcode == ".reg" || opcode.starts_with("cvt"))
    {
        return OperandRole::Converted;
    }
    let mut users = text.split(';').filter(mentions);
    let (Some(instruction), None) = (users.next(), users.next()) else { return OperandRole::Pinned(Pin::NotFollowed) };
    if !instruction.replace(' ', "").contains(&format!("[{name}]")) {
        return OperandRole::Pinned(Pin::NotFollowed);
    }
    let opcode = opcode(instruction.trim_start_matches(['{', '}', ' ']));
    let access = match opcode.split('.').next() {
        Some("ldmatrix") => Some((UseKind::Read, MATRIX_ROW_BYTES)),
        Some("stmatrix") => Some((UseKind::Write, MATRIX_ROW_BYTES)),
        Some("ld") => typed_bytes(&opcode).map(|bytes| (UseKind::Read, bytes)),
        Some("st" | "red" | "atom") => typed_bytes(&opcode).map(|bytes| (UseKind::Write, bytes)),
        Some("cp") if !opcode.contains("mbarrier") => {
            let size = instruction.split(',').nth(2).unwrap_or("").trim();
            let bytes = size.strip_prefix('%').map_or(size.parse().ok(), |number| constant(number.parse().ok()?));
            bytes.filter(|bytes| COPY_BYTES.contains(bytes)).map(|bytes| (UseKind::Write, bytes))
        }
        _ => opcode.contains("mbarrier").then_some((UseKind::Write, BARRIER_BYTES)),
    };
    access.map_or(OperandRole::Pinned(Pin::NotFollowed), |(kind, bytes)| OperandRole::Access(kind, bytes))
}

/// Of an opcode such as `ld.shared.v4.f32`.
fn typed_bytes(opcode: &str) -> Option<u32> {
    let count = opcode.split('.').find_map(|part| part.strip_prefix('v')?.parse::<u32>().ok()).unwrap_or(1);
    let bits: u32 = opcode.rsplit('.').next()?.get(1..)?.parse().ok()?;
    count.checked_mul(bits / 8).filter(|bytes| bytes.is_power_of_two())
}
