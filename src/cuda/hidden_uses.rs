//! Pins the buffers that code may use where the walk of the kernel has not seen it.
//!
//! The walk follows pointers, and pins a buffer where it loses one. But some memory can be reached without a pointer from
//! the kernel: a buffer at file scope by its name, and dynamic shared memory by any `extern __shared__` declaration.

use super::buffer::{BufferId, Call, KernelInstance, Pin};
use super::neighbours::Linkage;
use super::preprocessor::TokenRange;
use super::syntax::Storage;
use super::unit::ParsedUnit;
use super::walk::Walker;

struct HiddenUseSearch<'a> {
    unit: &'a ParsedUnit,
    instance: &'a KernelInstance,
}

/// Each buffer that the finished walk may have missed a use of, with the reason and its place.
pub fn pins(unit: &ParsedUnit, walker: &Walker<'_>) -> Vec<(BufferId, Pin, TokenRange)> {
    let search = HiddenUseSearch { unit, instance: &walker.instance };
    let of_all =
        walker.conditional_head.map(|statement| (Pin::ConditionalCode, statement)).or_else(|| search.unread_code());
    let of_buffer = |id: BufferId| {
        let unread = || Some((Pin::NotFollowed, token(search.unread_mention(id, walker)?)));
        let (pin, statement) = of_all.or_else(|| search.hidden_use_of(id, &walker.not_compiled)).or_else(unread)?;
        Some((id, pin, statement))
    };
    walker.instance.ids().filter_map(of_buffer).collect()
}

fn token(at: usize) -> TokenRange {
    TokenRange { start: at, end: at + 1 }
}

impl HiddenUseSearch<'_> {
    fn is_walked(&self, at: usize) -> bool {
        self.instance.calls.iter().any(|call| call.function.tokens.range().contains(&at))
    }

    /// What leaves no use sure: a `goto`, or a file that another build includes in the middle of a function.
    fn unread_code(&self) -> Option<(Pin, TokenRange)> {
        let text = &self.unit.text;
        if let Some(&at) = text.mentions("goto").iter().find(|&&at| self.is_walked(at)) {
            return Some((Pin::NotFollowed, token(at)));
        }
        let is_inside =
            |&at: &usize| at > 0 && self.is_walked(at - 1) && self.is_walked(at) && !self.starts_function(at);
        let at = text.uncompiled_lines_with(&["#", "include"]).find(is_inside)?;
        Some((Pin::ConditionalCode, token(at)))
    }

    fn starts_function(&self, at: usize) -> bool {
        self.instance.calls.iter().any(|call| call.name.is_some() && call.function.tokens.start == at)
    }

    /// A place where a name that stands for a buffer is written and was not read, as in a `decltype`.
    fn unread_mention(&self, id: BufferId, walker: &Walker<'_>) -> Option<usize> {
        let text = &self.unit.text;
        let is_member = |at: usize| {
            let before: String = text.words(TokenRange { start: at.saturating_sub(2), end: at }).collect();
            [".", "->", "::"].iter().any(|operator| before.ends_with(operator))
        };
        let is_unread = |at: &usize| !walker.read_names.contains(at) && !is_member(*at);
        let own = &self.instance.buffer(id).declarator;
        let by_own_name =
            text.mentions(&own.name).iter().filter(|&&at| !self.is_walked(own.name_tokens.start) && self.is_walked(at));
        let holders = walker.holders.iter().filter(|holder| holder.buffer == id);
        let by_holders = holders
            .flat_map(|holder| text.mentions(&holder.name).iter().filter(|at| holder.within.range().contains(at)));
        by_own_name.chain(by_holders).copied().find(is_unread)
    }

    fn hidden_use_of(&self, id: BufferId, not_compiled: &[(String, TokenRange)]) -> Option<(Pin, TokenRange)> {
        let text = &self.unit.text;
        let buffer = self.instance.buffer(id);
        let root = &self.instance.buffer(buffer.root).declarator;
        let names = [&root.name, &buffer.declarator.name];
        let is_global = !self.is_walked(root.name_tokens.start);
        if let Some(&(_, statement)) = not_compiled.iter().find(|(name, _)| names.contains(&name)) {
            return Some((Pin::NotCompiled, statement));
        }
        if names.iter().any(|name| text.aside_with(name, |at| self.is_walked(at) || is_global).is_some())
            || root.storage == Storage::Dynamic
                && text.uncompiled_lines_with(&["extern", "__shared__"]).next().is_some()
        {
            return Some((Pin::NotCompiled, buffer.declarator.statement));
        }
        if root.storage == Storage::Dynamic
            && let Some(at) = self.other_use_of_dynamic_memory()
        {
            return Some((Pin::NotFollowed, token(at)));
        }
        // Each kernel has dynamic memory of its own, but all share the declaration of a struct or of rows at file scope.
        let shares_declaration =
            root.storage == Storage::Shared || buffer.buffer_type.rank() != 1 || buffer.is_member();
        let own = text.mentions(&root.name).iter().copied().filter(|at| !root.name_tokens.range().contains(at));
        if is_global && shares_declaration {
            let at = self.unwalked_ways_to(own).next().or_else(|| {
                let file = self.unit.location(root.statement).file;
                self.unit.mention_out_of_sight(&root.name, &file, Linkage::Included).map(|_| root.name_tokens.start)
            })?;
            return Some((Pin::OtherKernel, token(at)));
        }
        None
    }

    /// Those of some positions that were not walked, and the unwalked mentions of each helper that leads to the others.
    fn unwalked_ways_to(&self, positions: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
        let Self { unit, instance } = self;
        let (walked, mut ways): (Vec<_>, Vec<_>) = positions.partition(|&at| self.is_walked(at));
        let holders =
            instance.calls.iter().filter(|call| walked.iter().any(|at| call.function.tokens.range().contains(at)));
        let helpers =
            holders.flat_map(|call| std::iter::successors(Some(call), |call| instance.calls.get(call.caller?.0.0)));
        let is_followed = |at: &usize| {
            unit.items.is_function_name(*at)
                || instance.calls.iter().filter_map(Call::name_at_call).any(|name| name.range().contains(at))
        };
        for call in helpers.filter(|call| call.caller.is_some()) {
            let Some(name) = &call.name else { continue };
            ways.extend(unit.text.mentions(name).iter().filter(|at| !is_followed(at)));
            ways.extend(unit.text.uncompiled_lines_with(&[name]).next().map(|_| call.function.name_tokens.start));
        }
        ways.into_iter()
    }

    /// A place from which the kernel may reach its dynamic shared memory without the walk having seen it.
    fn other_use_of_dynamic_memory(&self) -> Option<usize> {
        let ParsedUnit { text, items, .. } = self.unit;
        let is_extern = |at: &usize| {
            let before = text.tokens[..*at].iter().rev().map(|token| &*token.text);
            before.take_while(|word| !matches!(*word, ";" | "{" | "}")).any(|word| word == "extern")
        };
        let global: Vec<_> =
            items.declarators.values().flatten().filter(|each| each.storage == Storage::Dynamic).collect();
        let declarations = text.mentions("__shared__").iter().copied().filter(is_extern);
        let mentions = global.iter().flat_map(|each| text.mentions(&each.name)).copied();
        let in_functions =
            declarations.chain(mentions).filter(|at| !global.iter().any(|each| each.statement.range().contains(at)));
        // A function that is only declared here is compiled from another file.
        let elsewhere = items.functions.iter().filter(|(_, definitions)| definitions.is_empty());
        let calls_elsewhere =
            elsewhere.flat_map(|(name, _)| text.mentions(name)).copied().filter(|&at| self.is_walked(at));
        let in_unit = self.unwalked_ways_to(in_functions).filter(|&at| self.may_run(at, 0));
        in_unit.chain(calls_elsewhere).min()
    }

    /// Whether the kernel may come to a position. A method or an operator can be called without its name showing.
    fn may_run(&self, at: usize, depth: usize) -> bool {
        const MAX_DEPTH: usize = 4;
        let ParsedUnit { text, items, .. } = self.unit;
        let mut functions = items.functions.iter().flat_map(|(name, all)| all.iter().map(move |each| (name, each)));
        match functions.find(|(_, function)| function.tokens.range().contains(&at)) {
            _ if self.is_walked(at) || depth == MAX_DEPTH => true,
            Some((_, function)) if function.is_kernel => false,
            Some((name, _)) => {
                let is_taken_as_pointer =
                    |at: usize| text.tokens.get(at + 1).is_none_or(|next| !next.is("(") && !next.is("<"));
                text.uncompiled_lines_with(&[name]).next().is_some()
                    || text.mentions(name).iter().any(|&call| {
                        !items.is_function_name(call) && (is_taken_as_pointer(call) || self.may_run(call, depth + 1))
                    })
            }
            None => true,
        }
    }
}
