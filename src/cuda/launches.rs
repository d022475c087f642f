//! Finds the launches of a kernel in the host code around it.

use std::sync::Arc;

use super::buffer::Call;
use super::preprocessor::TokenRange;
use super::syntax::FunctionDefinition;
use super::unit::ParsedUnit;
use super::walk::{CompiledFacts, HostLaunch, SizeStatement, Walker};
use crate::profile::Location;

/// So many functions that lead to a launch are walked with the arguments of their callers.
const MAX_LAUNCHERS: usize = 16;

pub struct Launches {
    /// One `<<<…>>>` is here once for each way that leads to it.
    pub seen: Vec<HostLaunch>,
    pub size_statements: Vec<SizeStatement>,
    /// Where the kernel is named in a way that may be a launch, and that we cannot read.
    pub unread: Option<Location>,
    /// Whether a file that is compiled apart may make instances of the kernel's template.
    pub has_instances_elsewhere: bool,
    /// Whether such a launch may ask for dynamic shared memory.
    pub unread_may_have_dynamic_size: bool,
    /// Whether blocks may wait for each other, so that all of a launch must fit on the GPU at once.
    pub may_be_cooperative: bool,
    /// The functions that lead to a launch and that only callers which were walked mention.
    pub fully_called: Vec<String>,
    /// The names that mean more than one thing in the host code.
    pub ambiguous_names: Vec<String>,
}

impl Launches {
    pub fn find(unit: &ParsedUnit, kernel: &str) -> Self {
        let ParsedUnit { text, items, .. } = unit;
        let mut functions: Vec<(&String, &Arc<FunctionDefinition>)> =
            items.functions.iter().flat_map(|(name, all)| all.iter().map(move |each| (name, each))).collect();
        functions.sort_by_key(|(_, function)| (function.template.is_empty(), function.tokens));
        let calls_any = |function: &FunctionDefinition, names: &[String]| {
            names.iter().flat_map(|name| text.mentions(name)).any(|at| function.body.tokens.range().contains(at))
        };
        let mut followed = vec![kernel.to_owned()];
        while followed.len() <= MAX_LAUNCHERS
            && let Some((name, _)) =
                functions.iter().find(|(name, function)| !followed.contains(name) && calls_any(function, &followed))
        {
            followed.push(String::clone(name));
        }
        // A function that is no template may have callers that we do not see, so it is also walked with unknown arguments.
        let mut walker = Walker::new(text, items, CompiledFacts::NOTHING);
        walker.followed = Some(&followed);
        for (name, function) in &functions {
            if function.template.is_empty() && *name != kernel && calls_any(function, &followed) {
                walker.enter(name, function, Vec::new());
            }
        }

        let Walker { launches: mut seen, mut size_statements, instance, .. } = walker;
        seen.retain(|launch| launch.kernel.text == kernel);
        size_statements.retain(|statement| text.words(statement.kernel).any(|word| word == kernel));
        let mut read: Vec<TokenRange> = instance.calls.iter().filter_map(Call::name_at_call).collect();
        read.extend(seen.iter().map(|launch| launch.kernel.tokens));
        read.extend(size_statements.iter().map(|statement| statement.kernel));
        let unread_mention = |name: &str| {
            let is_read =
                |&at: &usize| items.is_function_name(at) || read.iter().any(|name| name.range().contains(&at));
            let in_unit = text.mentions(name).iter().copied().find(|at| !is_read(at));
            in_unit
                .map(|at| unit.location(TokenRange { start: at, end: at + 1 }))
                .or_else(|| unit.function_out_of_sight(name))
        };
        let is_template =
            |name: &&String| items.functions.get(*name).into_iter().flatten().any(|each| !each.template.is_empty());
        let unread =
            followed[1..].iter().filter(is_template).chain(&followed[..1]).find_map(|name| unread_mention(name));
        // Launches are matched by name, which does not tell overloads or namesakes in other namespaces apart.
        let namesake = items.functions.get(kernel).and_then(|all| all.get(1));
        let unread = unread.or(namesake.map(|other| unit.location(other.name_tokens)));
        let is_fully_called = |name: &&String| {
            instance.calls.iter().any(|call| call.caller.is_some() && call.name.as_ref() == Some(name))
                && unread_mention(name).is_none()
        };
        let is_mentioned_elsewhere = |name: &String| {
            text.mentions(name).iter().any(|&at| !text.is_compiled_together(at))
                || unit.function_out_of_sight(name).is_some()
        };
        Self {
            has_instances_elsewhere: followed.iter().filter(is_template).any(is_mentioned_elsewhere),
            fully_called: followed[1..].iter().filter(is_fully_called).cloned().collect(),
            may_be_cooperative: unit
                .texts_around(kernel)
                .any(|text| has_cooperative_launch(text) || may_wait_for_blocks(text))
                || unread.is_some() && unit.project_texts().any(has_cooperative_launch),
            unread_may_have_dynamic_size: unread.is_some() && unit.texts_around(kernel).any(may_pass_dynamic_size),
            ambiguous_names: instance.ambiguous_names,
            seen,
            size_statements,
            unread,
        }
    }

    /// Whether `seen` has every launch of the kernel in the project.
    pub fn are_all_seen(&self) -> bool {
        self.unread.is_none() && !self.seen.is_empty()
    }
}

fn has_cooperative_launch(text: &str) -> bool {
    ["LaunchCooperative", "AttributeCooperative", "ATTRIBUTE_COOPERATIVE"].iter().any(|word| text.contains(word))
}

/// Whether source text has what a barrier across blocks is made of.
fn may_wait_for_blocks(text: &str) -> bool {
    let has = |word| text.contains(word);
    has("this_grid") || has("__threadfence()") && has("while") && (has("volatile") || has("atomic"))
}

/// Whether source text has dynamic shared memory, or launches some kernel through the runtime's functions or with a third
/// size that is not 0.
fn may_pass_dynamic_size(text: &str) -> bool {
    let has_third_size = |configuration: &str| {
        let mut depth = 0;
        let mut sizes = configuration.split(|c| {
            depth += i32::from(c == '(' || c == '{') - i32::from(c == ')' || c == '}');
            depth == 0 && c == ','
        });
        sizes.nth(2).is_some_and(|size| size.trim() != "0")
    };
    ["LaunchKernel", "sharedMemBytes", "extern __shared__"].iter().any(|words| text.contains(words))
        || text.split("<<<").skip(1).filter_map(|rest| rest.split(">>>").next()).any(has_third_size)
}
