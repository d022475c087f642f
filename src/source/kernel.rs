//! The source of one kernel: each instance of it, and each launch.

use std::sync::Arc;

use super::buffer::{Home, Instance, Pin};
use super::neighbours::Linkage;
use super::overlap;
use super::syntax::{Function, Storage};
use super::term::Term;
use super::text::{Token, Tokens};
use super::unit::Unit;
use super::walk::{HostLaunch, Known, Value, Walker};
use crate::profile::{KernelName, Location, Origin};

/// Templates that only pass their arguments on to a launch are followed this far out.
const MAX_LAUNCHERS: usize = 8;
const MAX_INSTANCES: usize = 32;

pub struct KernelSource {
    pub unit: Arc<Unit>,
    pub name: String,
    pub function: Arc<Function>,
    /// The profiled one comes first.
    pub instances: Vec<Instance>,
    pub launches: Vec<HostLaunch>,
    /// Where the kernel is named in a way that may be a launch, and that we cannot read.
    pub unread_launch: Option<Location>,
}

impl KernelSource {
    /// `line` is one of the kernel's own.
    pub fn new(unit: Arc<Unit>, name: &KernelName, line: &Location, known: Known<'_>) -> Option<Self> {
        let has_line = |function: &&Arc<Function>| function.is_kernel && unit.text.lines(function.tokens).contain(line);
        let function = unit.items.functions.get(name.function())?.iter().find(has_line)?.clone();
        let mut source = Self {
            unit,
            name: name.function().to_owned(),
            function,
            instances: Vec::new(),
            launches: Vec::new(),
            unread_launch: None,
        };
        let launchers = source.find_launches();
        let profiled = source.template_arguments(name);
        source.instances.push(source.walk(profiled.clone(), known));
        source.add_other_instances(&profiled, &launchers);
        Some(source)
    }

    pub fn profiled(&self) -> &Instance {
        &self.instances[0]
    }

    /// Whether a line may have a use that the walk did not see. The compiler also charges accesses to harmless neighbours.
    pub fn may_hide_uses(&self, line: &Location) -> bool {
        let text = &self.unit.text;
        let Some(call) = self.profiled().calls.iter().find(|call| text.lines(call.function.tokens).contain(line))
        else {
            return line.origin() != Origin::Toolkit;
        };
        let tokens: Vec<_> =
            text.tokens[call.function.tokens.range()].iter().filter(|token| token.line == line.line).collect();
        let is_unknown_macro =
            |pair: &[&Token]| pair[0].is_identifier() && !pair[0].text.contains(char::is_lowercase) && pair[1].is("(");
        tokens.is_empty()
            || tokens.windows(2).any(is_unknown_macro)
            || matches!(tokens[..], [only] | [only, _] if only.is_identifier() && !only.text.contains(char::is_lowercase))
    }

    /// Of a function.
    pub fn mention_out_of_sight(&self, name: &str) -> Option<Location> {
        let mut definitions = self.unit.items.functions.get(name)?.iter();
        definitions.find_map(|each| {
            self.unit.mention_out_of_sight(name, &self.unit.location(each.tokens).file, Linkage::Linked)
        })
    }

    /// Gives the templates that lead to them.
    fn find_launches(&mut self) -> Vec<String> {
        let Unit { text, items, .. } = &*self.unit;
        let mentions = |function: &Function, name: &str| {
            text.mentions(name).iter().any(|at| function.body.tokens.range().contains(at))
        };
        let mut functions: Vec<_> =
            items.functions.iter().flat_map(|(name, all)| all.iter().map(move |each| (name, each))).collect();
        functions.sort_by_key(|(_, function)| function.tokens);
        let mut followed = vec![self.name.clone()];
        for _ in 0..MAX_LAUNCHERS {
            let leads_there = |(name, function): &&(&String, &Arc<Function>)| {
                !function.template.is_empty()
                    && !followed.contains(name)
                    && followed.iter().any(|other| mentions(function, other))
            };
            let Some((name, _)) = functions.iter().find(leads_there) else { break };
            followed.push(String::clone(name));
        }
        let mut walker = Walker::new(text, items, Known::NOTHING);
        walker.followed = Some(&followed);
        for (name, function) in &functions {
            if !followed.contains(name) && followed.iter().any(|other| mentions(function, other)) {
                walker.enter(name, function, Vec::new());
            }
        }
        let mut launches = walker.launches;
        launches.retain(|launch| launch.syntax.kernel.text == self.name);
        let is_read = |at: usize| {
            let is_query = text
                .words(Tokens { start: at.saturating_sub(6), end: at })
                .any(|word| word.starts_with("cudaFunc") || word.starts_with("cudaOccupancy"));
            let mut names =
                launches.iter().map(|launch| launch.syntax.kernel.tokens).chain(items.function_names.iter().copied());
            is_query || names.any(|name| name.range().contains(&at))
        };
        let unread = text.mentions(&self.name).iter().find(|&&at| !is_read(at));
        let unread = unread.map(|&at| text.lines(Tokens { start: at, end: at + 1 }).first);
        self.unread_launch = unread.or_else(|| self.mention_out_of_sight(&self.name));
        self.launches = launches;
        followed.split_off(1)
    }

    /// ncu prints a constant as `(int)32` or as `32`.
    fn template_arguments(&self, name: &KernelName) -> Vec<Value> {
        let mut walker = Walker::new(&self.unit.text, &self.unit.items, Known::NOTHING);
        let argument = |text: &str| {
            let text = text.rsplit(')').next().unwrap_or(text).trim();
            match text
                .trim_end_matches(['u', 'l', 'U', 'L'])
                .parse::<i64>()
                .ok()
                .or(text.parse::<bool>().ok().map(i64::from))
            {
                Some(number) => Value::Number(Term::literal(number)),
                None => Value::Type(walker.type_called(text.rsplit("::").next().unwrap_or(text))),
            }
        };
        name.template_arguments().into_iter().map(argument).collect()
    }

    fn add_other_instances(&mut self, profiled: &[Value], launchers: &[String]) {
        let has_unseen =
            self.unread_launch.is_some() || launchers.iter().any(|name| self.mention_out_of_sight(name).is_some());
        if self.function.template.is_empty() || self.launches.len() <= 1 && !has_unseen {
            return;
        }
        let key = |arguments: &[Value]| -> Vec<_> {
            let of_argument = |argument: &Value| match argument {
                Value::Type(given) => (given.name().map(str::to_owned), given.bytes().map(i64::from)),
                other => (None, other.term().constant()),
            };
            arguments.iter().map(of_argument).collect()
        };
        let mut all: Vec<Vec<Value>> =
            self.launches.iter().map(|launch| launch.template.clone()).take(MAX_INSTANCES).collect();
        let has_too_many = self.launches.len() > MAX_INSTANCES;
        all.extend((has_unseen || has_too_many).then(|| vec![Value::unknown(); profiled.len()]));
        let mut seen = vec![key(profiled)];
        for mut arguments in all {
            if seen.contains(&key(&arguments)) {
                continue;
            }
            seen.push(key(&arguments));
            let mut has_unknown_types = false;
            for (position, parameter) in self.function.template.iter().enumerate().take(profiled.len()) {
                let is_known = matches!(arguments.get(position), Some(Value::Type(given)) if given.bytes().is_some());
                if parameter.storage == Storage::Alias && !is_known && position <= arguments.len() {
                    has_unknown_types = true;
                    arguments.splice(position..arguments.len().min(position + 1), [profiled[position].clone()]);
                }
            }
            self.instances.push(Instance { has_unknown_types, ..self.walk(arguments, Known::NOTHING) });
        }
    }

    fn walk(&self, template: Vec<Value>, known: Known<'_>) -> Instance {
        let Unit { text, items, .. } = &*self.unit;
        let mut walker = Walker::new(text, items, known);
        // Each is written at its launch, which no edit of the kernel must reach.
        let unplaced = |argument: Value| match argument {
            Value::Number(term) => Value::Number(term.constant().map_or(Term::unknown(), Term::literal)),
            other => other,
        };
        walker.enter(&self.name, &self.function, template.into_iter().map(unplaced).collect());
        let mut instance = walker.instance;
        for id in instance.ids() {
            let buffer = instance.buffer(id).clone();
            let declarator = &instance.buffer(buffer.root).declarator.clone();
            let is_walked = |at: usize| instance.calls.iter().any(|call| call.function.tokens.range().contains(&at));
            let is_outside = |at: &&usize| !is_walked(**at) && !declarator.name_tokens.range().contains(at);
            let is_global = !is_walked(declarator.name_tokens.start);
            let names = [&declarator.name, &buffer.declarator.name];
            let gives_type = |at: &&usize| {
                is_walked(**at)
                    && text
                        .words(Tokens { start: at.saturating_sub(4), end: **at })
                        .any(|word| word.contains("decltype") || word.contains("typeof"))
            };
            if let Some(&at) = names.iter().flat_map(|name| text.mentions(name)).find(gives_type) {
                instance.pin(id, Pin::NotFollowed, Tokens { start: at, end: at + 1 });
            } else if let Some(&(_, statement)) = walker.not_compiled.iter().find(|(name, _)| names.contains(&name)) {
                instance.pin(id, Pin::NotCompiled, statement);
            } else if names.iter().any(|name| text.aside_with(name, |at| is_walked(at) || is_global).is_some()) {
                instance.pin(id, Pin::NotCompiled, buffer.declarator.statement);
            } else if is_global
                && (declarator.storage == Storage::Shared || !matches!(buffer.home, Home::Variable | Home::Part { .. }))
                && let Some(&at) = text.mentions(&declarator.name).iter().find(is_outside)
            {
                instance.pin(id, Pin::OtherKernel, Tokens { start: at, end: at + 1 });
            }
        }
        overlap::settle(&mut instance);
        instance
    }
}
