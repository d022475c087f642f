//! Kernel arguments as the flags that give them.

use super::words::count;
use crate::profile::{Argument, ArgumentName, ConstantVariable, Launch};
use crate::replay::evidence::NeededArgument;

const MAX_FLAGS: usize = 6;
const MAX_CANDIDATES: usize = 6;

/// `argument 2`, or the variable in `__constant__` memory.
fn name(name: ArgumentName, constants: &[ConstantVariable]) -> String {
    let ArgumentName::Constant(offset) = name else { return format!("argument {name}") };
    match constants.iter().find(|variable| offset.checked_sub(variable.offset).is_some_and(|at| at < variable.bytes)) {
        Some(variable) if variable.bytes <= 4 => format!("`{}`", variable.name),
        Some(variable) => format!("the word at byte {} of `{}`", offset - variable.offset, variable.name),
        None => format!("the word at byte {offset} of `__constant__` memory"),
    }
}

/// `arguments count from 0; c+0 is ...`
fn key(names: impl Iterator<Item = ArgumentName>, constants: &[ConstantVariable]) -> String {
    let mut entries = Vec::new();
    for each in names {
        let entry = match each {
            ArgumentName::Position(_) => "arguments count from 0".to_owned(),
            ArgumentName::Offset(_) => "+N is N bytes into the arguments".to_owned(),
            ArgumentName::Constant(_) => format!("{each} is {}", name(each, constants)),
        };
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    entries.join("; ")
}

pub fn inferred(arguments: &[Argument], launch: &Launch) -> Option<String> {
    let constants = &launch.executions.first()?.function.constants;
    let flags: Vec<_> =
        arguments.iter().map(|argument| format!("--arg {}={}", argument.name, argument.value)).collect();
    let key = key(arguments.iter().map(|argument| argument.name), constants);
    (!flags.is_empty()).then(|| {
        let how = if launch.prediction.is_some() {
            " from the profiled launch"
        } else {
            ", since no other value that was tried fits the counts and the shared size"
        };
        format!("Inferred{how}: `{}` ({key}).", flags.join(" "))
    })
}

/// The flags to pass, with their key.
pub fn flags(needed: &[NeededArgument], constants: &[ConstantVariable]) -> String {
    let names = || needed.iter().take(MAX_FLAGS).map(|needed| needed.name);
    let flags: Vec<_> = names().map(|name| format!("--arg {name}=VALUE")).collect();
    format!("`{}` ({})", flags.join(" "), key(names(), constants))
}

/// A sentence, if the values that fit are known.
pub fn candidates(needed: &NeededArgument, constants: &[ConstantVariable]) -> Option<String> {
    let (last, others) = needed.candidates.split_last()?;
    let shown: Vec<_> = others.iter().take(MAX_CANDIDATES).map(u32::to_string).collect();
    let end = match others.len().checked_sub(MAX_CANDIDATES) {
        Some(more @ 1..) => format!("one of {} more up to {last}", count(more as u64 + 1)),
        _ => last.to_string(),
    };
    let values = if shown.is_empty() { end } else { format!("{} or {end}", shown.join(", ")) };
    Some(format!("The report cannot tell whether {} is {values}.", name(needed.name, constants)))
}
