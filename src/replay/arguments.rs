//! Kernel arguments, which no report holds: where they lie, and which values are worth trying.

use schemars::JsonSchema;
use serde::Serialize;

use super::environment::ArgumentWord;
use crate::expr::type_bytes;
use crate::profile::{Launch, Metric, Parameter};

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
        !Parameters::of(launch).words(self).is_empty()
    }
}

/// Where a kernel's parameters lie.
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
    pub fn words(&self, argument: Argument) -> Vec<(ArgumentWord, u32)> {
        let parameter = match argument.name {
            ArgumentName::Position(position) => self.0.get(position as usize).copied(),
            ArgumentName::Offset(offset) => Some(Parameter { offset, bytes: 4 }),
        };
        let Some(Parameter { offset, bytes }) = parameter else { return Vec::new() };
        let bits = argument.value << (8 * (offset & 3));
        (0..bytes.div_ceil(4).min(2))
            .map(|word| (ArgumentWord((offset & !3).saturating_add(4 * word)), (bits >> (32 * word)) as u32))
            .collect()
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

/// Values to try for a pitch or a size. Larger ones come first: they soon run past the end of
/// shared memory, and the first that fits is the one that fills it.
pub fn candidates(launch: &Launch) -> Vec<u32> {
    const LARGEST: u32 = 8192;
    let dynamic = launch.metrics.count(Metric::DynamicShared).filter(|&bytes| bytes > 0);
    let divides = |value: &u32| dynamic.is_some_and(|bytes| bytes.is_multiple_of(u64::from(*value)));
    let usual = |value: &u32| {
        *value <= 136
            || [0, 1, 2, 4, 8].iter().any(|pad| (value - pad).is_power_of_two())
            || value.is_multiple_of(64) && *value <= 1024
    };
    let mut values: Vec<_> = (1..=LARGEST).rev().filter(divides).collect();
    values.extend((0..=LARGEST).rev().filter(|value| usual(value) && !divides(value)));
    values
}
