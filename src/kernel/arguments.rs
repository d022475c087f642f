//! Kernel arguments, which no report holds: their names, and where they lie.

use schemars::JsonSchema;
use serde::Serialize;

use crate::expr::type_bytes;
use crate::profile::{Launch, Parameter};

/// Names an argument, or a word of one that is a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ArgumentName {
    /// Its position, counted from 0.
    Position(u32),
    /// Bytes from the start of the first argument.
    Offset(u32),
}

impl std::fmt::Display for ArgumentName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Position(position) => write!(f, "{position}"),
            Self::Offset(offset) => write!(f, "+{offset}"),
        }
    }
}

/// The value of a kernel argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Argument {
    pub name: ArgumentName,
    pub value: i64,
}

impl Argument {
    pub(crate) fn applies_to(self, launch: &Launch) -> bool {
        !Parameters::of(launch).assignments(self).is_empty()
    }
}

/// Bytes from the start of the kernel's parameters, a multiple of 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArgumentWord(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub word: ArgumentWord,
    pub value: u32,
}

/// Where a kernel's parameters lie.
#[derive(Clone, Default)]
pub struct Parameters(Vec<Parameter>);

impl Parameters {
    /// From the cubin, else from the signature as far as its types have known sizes.
    pub fn of(launch: &Launch) -> Self {
        let listed = launch
            .executions
            .first()
            .map(|kernel| kernel.function.parameters.clone())
            .filter(|listed| !listed.is_empty());
        let mut end = 0_u32;
        let place = |name: &str| {
            let bytes = if name.contains('*') && !name.contains('<') { 8 } else { type_bytes(name)? };
            let offset = end.next_multiple_of(bytes);
            end = offset + bytes;
            Some(Parameter { offset, bytes })
        };
        Self(listed.unwrap_or_else(|| {
            launch.name.parameter_list().unwrap_or("").split(',').take(1024).map_while(place).collect()
        }))
    }

    /// The words that an argument fills; none if the kernel has no such parameter.
    pub fn assignments(&self, argument: Argument) -> Vec<Assignment> {
        let parameter = match argument.name {
            ArgumentName::Position(position) => self.0.get(position as usize).copied(),
            ArgumentName::Offset(offset) => Some(Parameter { offset, bytes: 4 }),
        };
        let Some(Parameter { offset, bytes }) = parameter else { return Vec::new() };
        let bits = argument.value << (8 * (offset & 3));
        let assignment = |word: u32| Assignment {
            word: ArgumentWord((offset & !3).saturating_add(4 * word)),
            value: (bits >> (32 * word)) as u32,
        };
        (0..bytes.div_ceil(4).min(2)).map(assignment).collect()
    }

    pub fn name(&self, word: ArgumentWord) -> ArgumentName {
        let position = self.0.iter().position(|parameter| parameter.offset == word.0 && parameter.bytes <= 8);
        position.map_or(ArgumentName::Offset(word.0), |position| ArgumentName::Position(position as u32))
    }

    /// Whether a word is the upper half of a 64-bit argument, which for a size is zero.
    pub fn is_upper_half(&self, word: ArgumentWord) -> bool {
        self.0.iter().any(|parameter| parameter.bytes == 8 && parameter.offset.checked_add(4) == Some(word.0))
    }
}
