//! Pins the buffers that code may use where the walk of the kernel has not seen it. `kernel` runs this after each walk.
//!
//! The walk follows pointers, and pins a buffer where it cannot follow one further. But some memory can be reached
//! without a pointer from the kernel: a buffer at file scope by its name, and dynamic shared memory by any
//! `extern __shared__` declaration. So this file searches the tokens for *unread* mentions: occurrences of a name that
//! the walk did not evaluate.

use super::buffer::{BufferId, Call, KernelInstance, Pin};
use super::neighbours::Linkage;
use super::preprocessor::TokenRange;
use super::syntax::{Declarator, Storage};
use super::unit::ParsedUnit;
use super::walk::Walker;

/// How many callers up [`HiddenUseSearch::may_run`] looks before it assumes that the kernel reaches a function.
const MAX_CALLER_DEPTH: usize = 4;

/// A finished walk of a kernel, and the unit in which to search for what it has missed.
struct HiddenUseSearch<'a> {
    unit: &'a ParsedUnit,
    instance: &'a KernelInstance,
}

/// Each buffer that the finished walk may have missed a use of, with the reason and its place.
pub fn pins(unit: &ParsedUnit, walker: &Walker<'_>) -> Vec<(BufferId, Pin, TokenRange)> {
    let search = HiddenUseSearch { unit, instance: &walker.instance };
    let pin_of_all = match walker.conditional_head {
        Some(statement) => Some((Pin::ConditionalCode, statement)),
        None => search.unread_code(),
    };
    let mut pins = Vec::new();
    for id in walker.instance.ids() {
        if let Some((pin, statement)) = pin_of_all.or_else(|| search.hidden_use_of(id, &walker.not_compiled)) {
            pins.push((id, pin, statement));
        } else if let Some(position) = search.unread_mention(id, walker) {
            pins.push((id, Pin::NotFollowed, TokenRange::single(position)));
        }
    }
    pins
}

impl HiddenUseSearch<'_> {
    /// Whether a position lies in a function that the walk has entered.
    fn is_walked(&self, position: usize) -> bool {
        self.instance.calls.iter().any(|call| call.function.tokens.range().contains(&position))
    }

    /// Finds code that puts every use in doubt: a `goto`, or an unread `#include` in the middle of a function.
    fn unread_code(&self) -> Option<(Pin, TokenRange)> {
        let text = &self.unit.text;
        if let Some(&position) = text.mentions("goto").iter().find(|&&position| self.is_walked(position)) {
            return Some((Pin::NotFollowed, TokenRange::single(position)));
        }
        let is_inside = |&position: &usize| {
            position > 0 && self.is_walked(position - 1) && self.is_walked(position) && !self.starts_function(position)
        };
        let position = text.uncompiled_lines_with(&["#", "include"]).find(is_inside)?;
        Some((Pin::ConditionalCode, TokenRange::single(position)))
    }

    /// Whether a position is the first token of a walked function other than a lambda.
    fn starts_function(&self, position: usize) -> bool {
        self.instance.calls.iter().any(|call| call.name.is_some() && call.function.tokens.start == position)
    }

    /// Finds a mention that the walk did not evaluate, as in a `decltype`, of a buffer's name or of a variable that has
    /// held its address.
    fn unread_mention(&self, id: BufferId, walker: &Walker<'_>) -> Option<usize> {
        let text = &self.unit.text;
        let declarator = &self.instance.buffer(id).declarator;
        let is_global = !self.is_walked(declarator.name_tokens.start);
        let by_global_name =
            text.mentions(&declarator.name).iter().filter(|&&position| is_global && self.is_walked(position));
        let holders = walker.holders.iter().filter(|holder| holder.buffer == id);
        let by_holders = holders.flat_map(|holder| {
            text.mentions(&holder.name).iter().filter(|position| holder.within.range().contains(position))
        });
        by_global_name
            .chain(by_holders)
            .copied()
            .find(|&position| !walker.read_names.contains(&position) && !self.is_member(position))
    }

    /// Whether the name at a position follows `.`, `->` or `::`, and so is not that of a variable.
    fn is_member(&self, position: usize) -> bool {
        let before: String =
            self.unit.text.words(TokenRange { start: position.saturating_sub(2), end: position }).collect();
        [".", "->", "::"].iter().any(|operator| before.ends_with(operator))
    }

    /// Finds a use of a buffer in uncompiled code, through another `extern __shared__` array, or by another kernel.
    /// `not_compiled` has the shared variables that uncompiled statements declare.
    fn hidden_use_of(&self, id: BufferId, not_compiled: &[(String, TokenRange)]) -> Option<(Pin, TokenRange)> {
        let text = &self.unit.text;
        let buffer = self.instance.buffer(id);
        let root = &self.instance.buffer(buffer.root).declarator;
        let names = [&root.name, &buffer.declarator.name];
        let is_global = !self.is_walked(root.name_tokens.start);
        if let Some(&(_, statement)) = not_compiled.iter().find(|(name, _)| names.contains(&name)) {
            return Some((Pin::NotCompiled, statement));
        }
        if names
            .iter()
            .any(|name| text.skipped_mention(name, |position| self.is_walked(position) || is_global).is_some())
            || root.storage == Storage::Dynamic
                && text.uncompiled_lines_with(&["extern", "__shared__"]).next().is_some()
        {
            return Some((Pin::NotCompiled, buffer.declarator.statement));
        }
        if root.storage == Storage::Dynamic
            && let Some(position) = self.other_use_of_dynamic_memory()
        {
            return Some((Pin::NotFollowed, TokenRange::single(position)));
        }
        // A patch that edits a declaration at file scope affects every kernel that uses it. Only a flat dynamic array
        // is exempt: it declares no layout, and each kernel has dynamic memory of its own.
        let shares_declaration =
            root.storage == Storage::Shared || buffer.buffer_type.rank() != 1 || buffer.is_member();
        if is_global && shares_declaration {
            return Some((Pin::OtherKernel, TokenRange::single(self.other_user_of(root)?)));
        }
        None
    }

    /// A position from which other code may reach a variable at file scope. For code in another file or build, it is
    /// that of the variable's declaration.
    fn other_user_of(&self, variable: &Declarator) -> Option<usize> {
        let mentions = self.unit.text.mentions(&variable.name).iter().copied();
        let uses = mentions.filter(|position| !variable.name_tokens.range().contains(position));
        if let Some(&position) = self.unwalked_routes_to(uses).first() {
            return Some(position);
        }
        let file = self.unit.location(variable.statement).file;
        self.unit.mention_out_of_sight(&variable.name, &file, Linkage::Included)?;
        Some(variable.name_tokens.start)
    }

    /// The places from which code that was not walked may reach any of `positions`.
    ///
    /// A position outside the walked functions is such a place itself. For a position inside one, the places are the
    /// unread mentions of that function and of the helpers that called it, since each may be another call.
    fn unwalked_routes_to(&self, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        let Self { unit, instance } = self;
        let (walked, mut routes): (Vec<_>, Vec<_>) = positions.partition(|&position| self.is_walked(position));
        let enclosing = instance
            .calls
            .iter()
            .filter(|call| walked.iter().any(|position| call.function.tokens.range().contains(position)));
        let helpers = enclosing.flat_map(|call| instance.call_chain(Some(call))).filter(|call| call.caller.is_some());
        for call in helpers {
            let Some(name) = &call.name else { continue };
            routes.extend(
                unit.text.mentions(name).iter().filter(|&&position| !self.is_declaration_or_followed_call(position)),
            );
            if unit.text.uncompiled_lines_with(&[name]).next().is_some() {
                routes.push(call.function.name_tokens.start);
            }
        }
        routes
    }

    fn is_declaration_or_followed_call(&self, position: usize) -> bool {
        self.unit.items.is_function_name(position)
            || self.instance.calls.iter().filter_map(Call::name_at_call).any(|name| name.range().contains(&position))
    }

    /// Whether the declaration that has the token at a position says `extern` before it.
    fn follows_extern(&self, position: usize) -> bool {
        let before = self.unit.text.tokens[..position].iter().rev().map(|token| &*token.text);
        before.take_while(|word| !matches!(*word, ";" | "{" | "}")).any(|word| word == "extern")
    }

    /// A position from which the kernel may reach its dynamic shared memory without the walk having seen it.
    fn other_use_of_dynamic_memory(&self) -> Option<usize> {
        let ParsedUnit { text, items, .. } = self.unit;
        let globals: Vec<_> =
            items.declarators.values().flatten().filter(|global| global.storage == Storage::Dynamic).collect();
        let declarations =
            text.mentions("__shared__").iter().copied().filter(|&position| self.follows_extern(position));
        let mentions = globals.iter().flat_map(|global| text.mentions(&global.name)).copied();
        let in_functions = declarations
            .chain(mentions)
            .filter(|position| !globals.iter().any(|global| global.statement.range().contains(position)));
        // A function that is only declared here is compiled from another file.
        let elsewhere = items.functions.iter().filter(|(_, definitions)| definitions.is_empty());
        let calls_elsewhere =
            elsewhere.flat_map(|(name, _)| text.mentions(name)).copied().filter(|&position| self.is_walked(position));
        let in_unit = self.unwalked_routes_to(in_functions).into_iter().filter(|&position| self.may_run(position, 0));
        in_unit.chain(calls_elsewhere).min()
    }

    /// Whether the kernel may come to a position. `depth` counts the callers that the search has gone up through.
    fn may_run(&self, position: usize, depth: usize) -> bool {
        if self.is_walked(position) || depth == MAX_CALLER_DEPTH {
            return true;
        }
        let ParsedUnit { text, items, .. } = self.unit;
        let Some((name, function)) =
            items.all_functions().find(|(_, function)| function.tokens.range().contains(&position))
        else {
            // The position is in a method or an operator, which can be called without its name showing.
            return true;
        };
        if function.is_kernel {
            return false;
        }
        let is_taken_as_pointer =
            |mention: usize| text.tokens.get(mention + 1).is_none_or(|next| !next.is("(") && !next.is("<"));
        let mut mentions = text.mentions(name).iter().copied().filter(|&mention| !items.is_function_name(mention));
        text.uncompiled_lines_with(&[name]).next().is_some()
            || mentions.any(|mention| is_taken_as_pointer(mention) || self.may_run(mention, depth + 1))
    }
}
