//! Kernel arguments, which no report holds: where they lie.

use crate::cuda::index::type_bytes;
use crate::profile::{Argument, ArgumentName, Launch, Parameter};

/// Up to four bytes that the host sets and no report holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ArgumentWord {
    /// A `char` or `short` parameter, or else an aligned word, at this offset among the parameters.
    Parameter(u32),
    /// The word at this offset in `__constant__` memory.
    Constant(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub word: ArgumentWord,
    pub value: u32,
}

/// Where a kernel's parameters lie.
#[derive(Clone, Default)]
pub struct Parameters {
    all: Vec<Parameter>,
    /// Those that the signature shows to be pointers.
    pointers: Vec<Parameter>,
    floats: Vec<Parameter>,
}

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
            let bytes = if is_pointer(name) { 8 } else { type_bytes(name)? };
            let offset = end.next_multiple_of(bytes);
            end = offset + bytes;
            Some(Parameter { offset, bytes })
        };
        let types = launch.name.parameter_types();
        let all = listed.unwrap_or_else(|| types.iter().copied().map_while(place).collect());
        let typed = || all.iter().copied().zip(&types).filter(|_| all.len() == types.len());
        let pointers = typed().filter(|(parameter, name)| parameter.bytes == 8 && is_pointer(name));
        let floats = typed().filter(|(_, name)| name.trim() == "float");
        Self {
            pointers: pointers.map(|(parameter, _)| parameter).collect(),
            floats: floats.map(|(parameter, _)| parameter).collect(),
            all,
        }
    }

    /// Stand-ins for the pointers: aligned, and far from each other and from null.
    pub fn pointers(&self) -> impl Iterator<Item = Assignment> {
        const UPPER_HALF: u32 = 0x7f00;
        (UPPER_HALF..).zip(&self.pointers).flat_map(|(upper_half, pointer)| {
            [(0, 0), (4, upper_half)].map(|(at, value)| Assignment {
                word: ArgumentWord::Parameter(pointer.offset.saturating_add(at)),
                value,
            })
        })
    }

    /// Every parameter, and every word of a struct, with one value.
    pub fn words(&self, value: u32) -> impl Iterator<Item = Assignment> {
        const MAX_BYTES: u32 = 4096;
        self.all.iter().flat_map(move |parameter| {
            (0..parameter.bytes.min(MAX_BYTES)).step_by(4).map(move |at| {
                let word = ArgumentWord::Parameter(parameter.offset.saturating_add(at));
                Assignment {
                    word,
                    value: if self.lower_half(word) == word { value.min(self.largest(word)) } else { 0 },
                }
            })
        })
    }

    /// The names of the parameters that are no pointers, and of the words of structs.
    pub fn numbers(&self) -> impl Iterator<Item = ArgumentName> {
        let is_number =
            |word: &ArgumentWord| self.lower_half(*word) == *word && self.pointers().all(|each| each.word != *word);
        self.words(0).map(|each| each.word).filter(is_number).map(|word| self.name(word))
    }

    /// The words that an argument fills; none if the kernel has no such parameter.
    pub fn assignments(&self, argument: Argument) -> Vec<Assignment> {
        let low = |word| Assignment { word, value: argument.value as u32 };
        match argument.name {
            ArgumentName::Constant(offset) => vec![low(ArgumentWord::Constant(offset & !3))],
            ArgumentName::Offset(offset) if self.is_small(offset) => vec![low(ArgumentWord::Parameter(offset))],
            ArgumentName::Offset(offset) => {
                vec![Assignment {
                    word: ArgumentWord::Parameter(offset & !3),
                    value: (argument.value as u32) << (8 * (offset & 3)),
                }]
            }
            ArgumentName::Position(position) => {
                let Some(parameter) = self.all.get(position as usize) else { return Vec::new() };
                let word = ArgumentWord::Parameter(parameter.offset);
                // As the bits of a float, so small a number would mean next to nothing.
                if self.floats.contains(parameter) && argument.value.unsigned_abs() < f32::MIN_POSITIVE.to_bits().into()
                {
                    return vec![Assignment { word, value: (argument.value as f32).to_bits() }];
                }
                let mut assignments = vec![low(word)];
                if parameter.bytes >= 8 {
                    let word = ArgumentWord::Parameter(parameter.offset.saturating_add(4));
                    assignments.push(Assignment { word, value: (argument.value >> 32) as u32 });
                }
                assignments
            }
        }
    }

    /// The value among `arguments` of the word at `offset` in the parameter at `position`.
    pub fn value(&self, arguments: &[Argument], position: usize, offset: u32) -> Option<u32> {
        let word = ArgumentWord::Parameter(self.all.get(position)?.offset.checked_add(offset)?);
        let mut assignments = arguments.iter().flat_map(|&argument| self.assignments(argument));
        assignments.find(|assignment| assignment.word == word).map(|assignment| assignment.value)
    }

    pub fn name(&self, word: ArgumentWord) -> ArgumentName {
        match word {
            ArgumentWord::Constant(offset) => ArgumentName::Constant(offset),
            ArgumentWord::Parameter(offset) => {
                let position = self.all.iter().position(|parameter| parameter.offset == offset && parameter.bytes <= 8);
                position.map_or(ArgumentName::Offset(offset), |position| ArgumentName::Position(position as u32))
            }
        }
    }

    fn is_small(&self, offset: u32) -> bool {
        self.small_ones(offset, 1).any(|parameter| parameter.offset == offset)
    }

    /// The `char` and `short` parameters that `bytes` from `offset` on overlap.
    pub fn small_ones(&self, offset: u32, bytes: u32) -> impl Iterator<Item = Parameter> {
        self.all.iter().copied().filter(move |parameter| {
            (1..4).contains(&parameter.bytes)
                && parameter.offset < offset.saturating_add(bytes)
                && offset < parameter.offset + parameter.bytes
        })
    }

    /// The largest size that a word can hold.
    pub fn largest(&self, word: ArgumentWord) -> u32 {
        let ArgumentWord::Parameter(offset) = word else { return i32::MAX as u32 };
        self.small_ones(offset, 1).next().map_or(i32::MAX as u32, |parameter| (1 << (8 * parameter.bytes)) - 1)
    }

    /// The other word of a 64-bit argument that starts with `word`. For a size it is zero.
    pub fn upper_half(&self, word: ArgumentWord) -> Option<ArgumentWord> {
        let ArgumentWord::Parameter(offset) = word else { return None };
        let is_long = self.all.contains(&Parameter { offset, bytes: 8 });
        is_long.then_some(ArgumentWord::Parameter(offset.saturating_add(4)))
    }

    /// The word itself, unless it is the upper half of a 64-bit argument.
    pub fn lower_half(&self, word: ArgumentWord) -> ArgumentWord {
        match word {
            ArgumentWord::Parameter(offset @ 4..) if self.all.contains(&Parameter { offset: offset - 4, bytes: 8 }) => {
                ArgumentWord::Parameter(offset - 4)
            }
            _ => word,
        }
    }
}

fn is_pointer(type_name: &str) -> bool {
    type_name.rsplit('>').next().is_some_and(|end| end.contains('*'))
}
