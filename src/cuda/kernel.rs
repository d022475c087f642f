//! The source of one kernel: each instance of it, and each launch.

use std::sync::Arc;

use super::buffer::KernelInstance;
use super::hidden_uses;
use super::launches::Launches;
use super::overlap;
use super::preprocessor::Token;
use super::syntax::{FunctionDefinition, Storage};
use super::term::Term;
use super::types::Type;
use super::unit::ParsedUnit;
use super::walk::{CompiledFacts, SourceValue, Walker};
use crate::profile::{Dim3, FileOrigin, KernelName, Location, MAX_BLOCK_THREADS};

const MAX_INSTANCES: usize = 32;
/// The template arguments of a type with a longer name are not read.
const MAX_TYPE_NAME: usize = 256;

pub struct KernelSource {
    pub unit: Arc<ParsedUnit>,
    pub name: String,
    pub function: Arc<FunctionDefinition>,
    /// The profiled one comes first.
    pub instances: Vec<KernelInstance>,
    pub launches: Launches,
}

impl KernelSource {
    /// `line` is one of the kernel's own.
    pub fn new(unit: Arc<ParsedUnit>, name: &KernelName, line: &Location, known: CompiledFacts<'_>) -> Option<Self> {
        let has_line =
            |function: &&Arc<FunctionDefinition>| function.is_kernel && unit.text.lines(function.tokens).contain(line);
        let function = unit.items.functions.get(name.function())?.iter().find(has_line)?.clone();
        let launches = Launches::find(&unit, name.function());
        let mut source = Self { unit, name: name.function().to_owned(), function, instances: Vec::new(), launches };
        for (template, seen_blocks) in source.instance_arguments(&source.template_arguments(name), known.block) {
            let known = if source.instances.is_empty() {
                known
            } else {
                CompiledFacts { arrays: known.arrays, ..CompiledFacts::NOTHING }
            };
            source.instances.push(source.walk(template, known, seen_blocks));
        }
        Some(source)
    }

    pub fn profiled(&self) -> &KernelInstance {
        &self.instances[0]
    }

    /// Whether a line may have a use that the walk did not see. The compiler also charges accesses to harmless neighbours.
    pub fn may_hide_uses(&self, line: &Location) -> bool {
        let text = &self.unit.text;
        let Some(call) = self.profiled().calls.iter().find(|call| text.lines(call.function.tokens).contain(line))
        else {
            return line.origin() != FileOrigin::Toolkit;
        };
        let tokens: Vec<_> =
            text.tokens[call.function.tokens.range()].iter().filter(|token| token.line == line.line).collect();
        let is_unknown_macro =
            |pair: &[&Token]| pair[0].is_identifier() && !pair[0].text.contains(char::is_lowercase) && pair[1].is("(");
        tokens.is_empty()
            || tokens.windows(2).any(is_unknown_macro)
            || matches!(tokens[..], [only] | [only, _] if only.is_identifier() && !only.text.contains(char::is_lowercase))
    }

    fn template_arguments(&self, name: &KernelName) -> Vec<SourceValue> {
        let mut walker = Walker::new(&self.unit.text, &self.unit.items, CompiledFacts::NOTHING);
        template_values(&mut walker, name)
    }

    /// The template's arguments for each instance that the source may have, the profiled one first, each with the blocks
    /// that it is seen to be launched with.
    fn instance_arguments(&self, profiled: &[SourceValue], block: Option<Dim3>) -> Vec<(Vec<SourceValue>, Vec<Dim3>)> {
        let mut all = vec![(profiled.to_vec(), Vec::from_iter(block))];
        let seen = &self.launches.seen;
        let launched = seen.iter().take(MAX_INSTANCES).map(|launch| (&launch.template[..], launch.block));
        let has_unseen = !self.launches.are_all_seen() || seen.len() > MAX_INSTANCES;
        let unknown = vec![SourceValue::unknown(); profiled.len()];
        for (given, block) in launched.chain(has_unseen.then_some((&unknown[..], block))) {
            let arguments = self.completed(given, profiled);
            let known = all.iter().position(|(other, _)| identity(other) == identity(&arguments));
            let position = known.unwrap_or_else(|| {
                all.push((arguments, Vec::new()));
                all.len() - 1
            });
            let blocks = &mut all[position].1;
            if let Some(block) = block.filter(|block| block.count() <= MAX_BLOCK_THREADS && !blocks.contains(block)) {
                blocks.push(block);
            }
        }
        all
    }

    /// An argument that is unknown or deduced has the profiled value, marked as one that may be another.
    fn completed(&self, given: &[SourceValue], profiled: &[SourceValue]) -> Vec<SourceValue> {
        let mut arguments = Vec::new();
        for (position, (parameter, profiled)) in self.function.template.iter().zip(profiled).enumerate() {
            let is_type = parameter.storage == Storage::Alias;
            arguments.push(match (given.get(position), profiled) {
                (Some(SourceValue::Type(own)), _) if own.bytes().is_some() => SourceValue::Type(own.clone()),
                (Some(SourceValue::Number(own)), _) if !is_type && own.constant().is_some() => {
                    SourceValue::Number(own.fixed().map_or(own.overridden(), Term::literal))
                }
                (None, _) if parameter.value.is_some() => break,
                (_, SourceValue::Type(profiled)) => SourceValue::Type(profiled.overridden(&parameter.name)),
                (_, profiled) => SourceValue::Number(profiled.term().overridden()),
            });
        }
        arguments
    }

    fn walk(&self, template: Vec<SourceValue>, known: CompiledFacts<'_>, seen_blocks: Vec<Dim3>) -> KernelInstance {
        let ParsedUnit { text, items, .. } = &*self.unit;
        let mut walker = Walker::new(text, items, known);
        walker.enter(&self.name, &self.function, template);
        let pins = hidden_uses::pins(&self.unit, &walker);
        let mut instance = KernelInstance { seen_blocks, ..walker.instance };
        for (id, pin, statement) in pins {
            instance.pin(id, pin, statement);
        }
        overlap::settle(&mut instance);
        instance
    }
}

/// What tells the template's arguments of one instance from those of another.
fn identity(arguments: &[SourceValue]) -> Vec<(Option<&str>, Option<i64>, bool)> {
    let mut identity = Vec::new();
    for argument in arguments {
        identity.push(match argument {
            SourceValue::Type(given) => (given.name(), given.bytes().map(i64::from), given.is_overridable()),
            other => (None, other.term().constant(), other.term().is_overridable()),
        });
        if let SourceValue::Type(Type::Struct(traits)) = argument {
            identity.extend(
                traits
                    .constants
                    .iter()
                    .map(|(name, value)| (Some(name.as_str()), value.constant(), value.is_overridable())),
            );
            identity.extend(
                traits.aliases.iter().map(|(_, own)| (own.name(), own.bytes().map(i64::from), own.is_overridable())),
            );
            identity.extend(
                traits.members.iter().map(|member| (member.member_type.name(), member.offset.map(i64::from), false)),
            );
        }
    }
    identity
}

/// The template arguments in the demangled name of a kernel or of a type.
fn template_values(walker: &mut Walker<'_>, name: &KernelName) -> Vec<SourceValue> {
    let mut values = Vec::new();
    for (text, constant) in name.template_arguments().into_iter().zip(name.template_constants()) {
        values.push(match constant {
            Some(number) => SourceValue::Number(Term::literal(number)),
            None => {
                let type_name = KernelName::new(text.trim(), None);
                let arguments =
                    if text.len() > MAX_TYPE_NAME { Vec::new() } else { template_values(walker, &type_name) };
                let without_arguments = text.split('<').next().unwrap_or(text);
                SourceValue::Type(
                    walker.type_called(without_arguments.rsplit("::").next().unwrap_or(text).trim(), arguments),
                )
            }
        });
    }
    values
}
