//! Maps between kernel arguments as users name them and the words of constant memory that the code reads.
//!
//! A user writes `--arg 2=64`, while SASS reads 32 bits at some offset in the parameter block. [`Parameters`] knows
//! where each parameter lies, and converts an [`Argument`] to the [`Assignment`]s of its words and back. The interpreter
//! and the argument search deal only in words.

use crate::cuda::index::type_bytes;
use crate::profile::{Argument, ArgumentName, Launch, Parameter};

/// The upper half of the first pointer's placeholder. Each further pointer lies 4 GiB higher.
const FIRST_POINTER_UPPER_HALF: u32 = 0x7f00;
/// Only this many bytes of a parameter get a placeholder, so that a damaged size cannot ask for billions of them.
const MAX_PARAMETER_BYTES: u32 = 4096;

/// A place of up to four bytes that the host sets, and whose value no report holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ArgumentWord {
    /// A `char` or `short` parameter, or else an aligned word, at this byte offset among the parameters.
    Parameter(u32),
    /// The word at this byte offset in `__constant__` memory.
    Constant(u32),
}

/// A value for one word, whether given, assumed or a placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub word: ArgumentWord,
    pub value: u32,
}

/// The offsets and sizes of a kernel's parameters.
#[derive(Clone, Default)]
pub struct Parameters {
    /// The parameters in the order of their declaration. The later ones are missing if a type's size is unknown.
    all: Vec<Parameter>,
    /// The parameters that the signature shows to be pointers.
    pointers: Vec<Parameter>,
    /// The parameters that the signature shows to be `float`s.
    floats: Vec<Parameter>,
}

impl Parameters {
    /// Takes the layout from the cubin if there is one, and else works it out from the kernel's signature.
    pub fn of(launch: &Launch) -> Self {
        let types = launch.name.parameter_types();
        let all = match launch.executions.first() {
            Some(kernel) if !kernel.function.parameters.is_empty() => kernel.function.parameters.clone(),
            _ => lay_out(&types),
        };
        let (mut pointers, mut floats) = (Vec::new(), Vec::new());
        // Unless there is a type for each parameter, it is not certain which belongs to which.
        if all.len() == types.len() {
            for (&parameter, type_name) in all.iter().zip(types) {
                if parameter.bytes == 8 && is_pointer(type_name) {
                    pointers.push(parameter);
                } else if type_name.trim() == "float" {
                    floats.push(parameter);
                }
            }
        }
        Self { all, pointers, floats }
    }

    /// Returns placeholders for both words of each pointer. The addresses are aligned, far apart and not null.
    pub fn pointer_placeholders(&self) -> impl Iterator<Item = Assignment> {
        (FIRST_POINTER_UPPER_HALF..).zip(&self.pointers).flat_map(|(upper_half, pointer)| {
            [
                Assignment { word: ArgumentWord::Parameter(pointer.offset), value: 0 },
                Assignment { word: ArgumentWord::Parameter(pointer.offset.saturating_add(4)), value: upper_half },
            ]
        })
    }

    /// Iterates over the words of all parameters, including each word of a struct.
    fn all_words(&self) -> impl Iterator<Item = ArgumentWord> {
        self.all.iter().flat_map(|parameter| {
            let offsets = (0..parameter.bytes.min(MAX_PARAMETER_BYTES)).step_by(4);
            offsets.map(move |offset| ArgumentWord::Parameter(parameter.offset.saturating_add(offset)))
        })
    }

    /// Gives every parameter, and every word of a struct, the same value, or the largest that it can hold.
    pub fn all_words_set_to(&self, value: u32) -> impl Iterator<Item = Assignment> {
        self.all_words().map(move |word| {
            let value = if self.is_upper_half(word) { 0 } else { value.min(self.largest(word)) };
            Assignment { word, value }
        })
    }

    /// Iterates over the names of the parameters that are not pointers, and of the words of structs.
    pub fn numbers(&self) -> impl Iterator<Item = ArgumentName> {
        self.all_words()
            .filter(|&word| {
                !self.is_upper_half(word) && self.pointer_placeholders().all(|pointer| pointer.word != word)
            })
            .map(|word| self.name(word))
    }

    /// Returns the words that an argument fills, or none if the kernel has no parameter at its position.
    pub fn assignments(&self, argument: Argument) -> Vec<Assignment> {
        let value = argument.value as u32;
        match argument.name {
            ArgumentName::Constant(offset) => vec![Assignment { word: ArgumentWord::Constant(offset & !3), value }],
            ArgumentName::Offset(offset) if self.is_small(offset) => {
                vec![Assignment { word: ArgumentWord::Parameter(offset), value }]
            }
            // A small member of a struct may start inside a word.
            ArgumentName::Offset(offset) => {
                vec![Assignment { word: ArgumentWord::Parameter(offset & !3), value: value << (8 * (offset & 3)) }]
            }
            ArgumentName::Position(position) => match self.all.get(position as usize) {
                Some(parameter) => self.assignments_to(parameter, argument.value),
                None => Vec::new(),
            },
        }
    }

    /// Returns the words that hold `value` in one parameter.
    fn assignments_to(&self, parameter: &Parameter, value: i64) -> Vec<Assignment> {
        let word = ArgumentWord::Parameter(parameter.offset);
        // Read as the bits of a float, so small a number would be a denormal. So the user means the number itself.
        if self.floats.contains(parameter) && value.unsigned_abs() < f32::MIN_POSITIVE.to_bits().into() {
            return vec![Assignment { word, value: (value as f32).to_bits() }];
        }
        let mut assignments = vec![Assignment { word, value: value as u32 }];
        if parameter.bytes >= 8 {
            let word = ArgumentWord::Parameter(parameter.offset.saturating_add(4));
            assignments.push(Assignment { word, value: (value >> 32) as u32 });
        }
        assignments
    }

    /// Returns the assignment of `value` to `word`. If that starts a 64-bit parameter, its upper half is set to zero.
    pub fn zero_extended(&self, word: ArgumentWord, value: u32) -> impl Iterator<Item = Assignment> {
        let upper_half = self.upper_half(word).map(|word| Assignment { word, value: 0 });
        std::iter::once(Assignment { word, value }).chain(upper_half)
    }

    /// Turns assignments that [`Self::zero_extended`] made back into arguments, in the order of their words.
    pub fn arguments(&self, assignments: &[Assignment]) -> Vec<Argument> {
        let mut lower_halves = assignments.to_vec();
        lower_halves.retain(|assignment| !self.is_upper_half(assignment.word));
        lower_halves.sort_by_key(|assignment| assignment.word);
        let to_argument = |Assignment { word, value }| Argument { name: self.name(word), value: value.into() };
        lower_halves.into_iter().map(to_argument).collect()
    }

    /// Returns the value that `arguments` give to the word that lies `offset` bytes into the parameter at `position`.
    pub fn value(&self, arguments: &[Argument], position: usize, offset: u32) -> Option<u32> {
        let word = ArgumentWord::Parameter(self.all.get(position)?.offset.checked_add(offset)?);
        let mut assignments = arguments.iter().flat_map(|&argument| self.assignments(argument));
        assignments.find(|assignment| assignment.word == word).map(|assignment| assignment.value)
    }

    /// Returns the name by which a user would give a word: its position if it starts a parameter of up to 8 bytes, and
    /// else its offset.
    pub fn name(&self, word: ArgumentWord) -> ArgumentName {
        let offset = match word {
            ArgumentWord::Constant(offset) => return ArgumentName::Constant(offset),
            ArgumentWord::Parameter(offset) => offset,
        };
        match self.all.iter().position(|parameter| parameter.offset == offset && parameter.bytes <= 8) {
            Some(position) => ArgumentName::Position(position as u32),
            None => ArgumentName::Offset(offset),
        }
    }

    /// Tells whether a `char` or `short` parameter starts at `offset`.
    fn is_small(&self, offset: u32) -> bool {
        self.sub_word_parameters(offset, 1).any(|parameter| parameter.offset == offset)
    }

    /// Iterates over the `char` and `short` parameters that overlap the `bytes` bytes at `offset`.
    pub fn sub_word_parameters(&self, offset: u32, bytes: u32) -> impl Iterator<Item = Parameter> {
        self.all.iter().copied().filter(move |parameter| {
            (1..4).contains(&parameter.bytes)
                && parameter.offset < offset.saturating_add(bytes)
                && offset < parameter.offset + parameter.bytes
        })
    }

    /// Returns the largest value that a word can hold. A full word is taken to be a signed `int`.
    pub fn largest(&self, word: ArgumentWord) -> u32 {
        if let ArgumentWord::Parameter(offset) = word
            && let Some(small) = self.sub_word_parameters(offset, 1).next()
        {
            return (1 << (8 * small.bytes)) - 1;
        }
        i32::MAX as u32
    }

    /// Returns the second word of the 64-bit parameter that starts at `word`, if one does.
    pub fn upper_half(&self, word: ArgumentWord) -> Option<ArgumentWord> {
        let ArgumentWord::Parameter(offset) = word else { return None };
        let is_64_bit = self.all.contains(&Parameter { offset, bytes: 8 });
        is_64_bit.then_some(ArgumentWord::Parameter(offset.saturating_add(4)))
    }

    /// Returns the first word of the 64-bit parameter whose second word is `word`. Any other word is returned as it is.
    pub fn lower_half(&self, word: ArgumentWord) -> ArgumentWord {
        match word {
            ArgumentWord::Parameter(offset @ 4..) if self.all.contains(&Parameter { offset: offset - 4, bytes: 8 }) => {
                ArgumentWord::Parameter(offset - 4)
            }
            _ => word,
        }
    }

    /// Tells whether a word is the second one of a 64-bit parameter.
    pub fn is_upper_half(&self, word: ArgumentWord) -> bool {
        self.lower_half(word) != word
    }
}

/// Places parameters of these types as the compiler does, each aligned to its size. It stops at the first type whose
/// size is unknown.
fn lay_out(types: &[&str]) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    let mut end = 0_u32;
    for type_name in types {
        let size = if is_pointer(type_name) { Some(8) } else { type_bytes(type_name) };
        let Some(bytes) = size else { break };
        let offset = end.next_multiple_of(bytes);
        parameters.push(Parameter { offset, bytes });
        end = offset + bytes;
    }
    parameters
}

/// Tells whether a type is a pointer. A `*` among its template arguments does not count.
fn is_pointer(type_name: &str) -> bool {
    type_name.rsplit('>').next().is_some_and(|after_arguments| after_arguments.contains('*'))
}
