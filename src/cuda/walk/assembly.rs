//! Reads what inline PTX does with an address in shared memory.
//!
//! The PTX is matched as text. An address is followed into one load, store, atomic, `ldmatrix`, `stmatrix`, `cp.async`
//! or `mbarrier` instruction that uses it as `[%n]`, and through a `cvta`. Anything else *pins* its buffer, so that no
//! patch may change the buffer's layout.

use std::sync::LazyLock;

use regex::Regex;

use super::Walker;
use super::built_ins::COPY_BYTES;
use super::value::SourceValue;
use crate::cuda::buffer::{Pin, UseKind};
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::syntax::Expression;

/// The bytes that one lane's address covers in `ldmatrix` and `stmatrix`.
const MATRIX_ROW_BYTES: u32 = 16;
/// The size of an `mbarrier` object.
const BARRIER_BYTES: u32 = 8;

/// What an `asm` statement does with an input that is an address in shared memory.
enum OperandRole {
    /// It reads or writes this many bytes there.
    Access(UseKind, u32),
    /// It converts the address to an integer, which becomes its output.
    Converted,
    /// It does something that a patch cannot follow.
    Pinned(Pin),
}

impl Walker<'_> {
    /// Walks an `asm` statement. `text` is its PTX as C string literals, with their quotes.
    ///
    /// The outputs become unknown. The exception is the only output of a statement that just converts an address, which
    /// then holds that address.
    pub(super) fn assembly(
        &mut self,
        text: &str,
        outputs: &[Expression],
        inputs: &[Expression],
        tokens: TokenRange,
    ) -> SourceValue {
        // Removing the quotes, the space between adjacent literals, and each `\n` and `\t` leaves the plain PTX.
        static BETWEEN_LITERALS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""\s*"|"|\\[nt]"#).expect("valid"));
        let text = BETWEEN_LITERALS.replace_all(text, "");
        let values: Vec<_> = inputs.iter().map(|input| self.value(input)).collect();
        // PTX numbers its operands from `%0`, the outputs first and then the inputs. `operand(n)` is the value of `%n`
        // if that is an input and the same positive constant in every build, such as the size of a `cp.async`.
        let operand = |number: usize| values.get(number.checked_sub(outputs.len())?)?.term().fixed_size();
        let mut result = SourceValue::unknown();
        for (number, value) in (outputs.len()..).zip(&values) {
            let SourceValue::Pointer(places) = value else {
                // The input is no plain address. `lose` gives up on it: that does nothing to a number, but pins the
                // buffers behind anything else, such as an array of pointers.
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
            // An output such as `"+r"(p)` is also read, so the buffer that the variable pointed to is pinned.
            if let Some(variable) = self.variable_named(&output.kind) {
                self.lose(&self.variables[variable].value.clone());
            }
            self.store(output, std::mem::replace(&mut result, SourceValue::unknown()));
        }
        SourceValue::unknown()
    }
}

/// What the PTX `text` does with the operand `%number`. `constant(n)` gives the value of the operand `%n`, if that is a
/// constant.
fn role(text: &str, number: usize, constant: &dyn Fn(usize) -> Option<u32>) -> OperandRole {
    let name = format!("%{number}");
    if text.contains("cp.async.bulk") || text.contains("cp.reduce.async") {
        // The last operand of a bulk copy is the barrier that it signals.
        let is_barrier =
            text.replace(' ', "").trim_end_matches(';').ends_with(&format!(",[{name}]")) && text.contains("mbarrier");
        return if is_barrier {
            OperandRole::Access(UseKind::Write, BARRIER_BYTES)
        } else {
            OperandRole::Pinned(Pin::Bulk)
        };
    }
    if only_converts(text) {
        return OperandRole::Converted;
    }
    // The address is followed only if exactly one instruction mentions it, and does so as `[%n]` without an offset.
    let mut users = text.split(';').filter(|instruction| mentions(instruction, &name));
    if let (Some(instruction), None) = (users.next(), users.next())
        && instruction.replace(' ', "").contains(&format!("[{name}]"))
        && let Some((kind, bytes)) = access_of(instruction, constant)
    {
        return OperandRole::Access(kind, bytes);
    }
    OperandRole::Pinned(Pin::NotFollowed)
}

/// Whether PTX has a `cvta`, and does nothing but declare registers and convert.
fn only_converts(text: &str) -> bool {
    let mut opcodes = text.split([';', '{', '}']).map(opcode);
    text.contains("cvta") && opcodes.all(|opcode| opcode.is_empty() || opcode == ".reg" || opcode.starts_with("cvt"))
}

/// Whether an instruction has an operand such as `%1`, as opposed to `%10`.
fn mentions(instruction: &str, operand: &str) -> bool {
    let mut ends = instruction.match_indices(operand).map(|(start, _)| start + operand.len());
    ends.any(|end| !instruction[end..].starts_with(|c: char| c.is_ascii_digit()))
}

/// The first word of an instruction after its predicate.
fn opcode(instruction: &str) -> &str {
    instruction.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or("")
}

/// What an instruction does at its address in shared memory, and to how many bytes. `constant(n)` gives the value of
/// the operand `%n`. Returns `None` if the instruction or its size is not understood.
fn access_of(instruction: &str, constant: &dyn Fn(usize) -> Option<u32>) -> Option<(UseKind, u32)> {
    let opcode = opcode(instruction.trim_start_matches(['{', '}', ' ']));
    match opcode.split('.').next()? {
        "ldmatrix" => Some((UseKind::Read, MATRIX_ROW_BYTES)),
        "stmatrix" => Some((UseKind::Write, MATRIX_ROW_BYTES)),
        "ld" => Some((UseKind::Read, typed_bytes(opcode)?)),
        "st" | "red" | "atom" => Some((UseKind::Write, typed_bytes(opcode)?)),
        _ if opcode.contains("mbarrier") => Some((UseKind::Write, BARRIER_BYTES)),
        "cp" => {
            // In `cp.async [to], [from], size`, the size is a number or an operand such as `%2`.
            let size = instruction.split(',').nth(2)?.trim();
            let bytes = match size.strip_prefix('%') {
                Some(number) => constant(number.parse().ok()?)?,
                None => size.parse().ok()?,
            };
            COPY_BYTES.contains(&bytes).then_some((UseKind::Write, bytes))
        }
        _ => None,
    }
}

/// The bytes that an opcode such as `ld.shared.v4.f32` moves: the count after `v`, or else 1, times the size of the
/// type at its end.
fn typed_bytes(opcode: &str) -> Option<u32> {
    let count = opcode.split('.').find_map(|part| part.strip_prefix('v')?.parse::<u32>().ok()).unwrap_or(1);
    let bits: u32 = opcode.rsplit('.').next()?.get(1..)?.parse().ok()?;
    count.checked_mul(bits / 8).filter(|bytes| bytes.is_power_of_two())
}
