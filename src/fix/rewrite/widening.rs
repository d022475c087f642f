//! Makes a pitch wider wherever it is mentioned, with the edit that a person would make.
//!
//! `rows` hands over every mention of the pitch. There are three ways to widen them, the best first:
//!
//! ```text
//! a pitch's constant serves only it   #define PITCH 32   ->   #define PITCH 33
//! the kernel has many mentions        a[y * N + x]       ->   constexpr int a_pitch = N + 1;  a[y * a_pitch + x]
//! otherwise                           a[y * N + x]       ->   a[y * (N + 1) + x]
//! ```

use std::collections::{BTreeMap, BTreeSet};

use super::buffer_group::InstanceTerm;
use super::comments::{PaddingChange, padding_comment};
use super::contexts::{TextContext, are_all_contexts, was_compiled};
use super::draft::RewriteDraft;
use super::naming::{fresh_name, names_a_pitch};
use super::outcome::PADDING_PURPOSE;
use super::spell::{VisibleNames, is_visible};
use crate::cuda::{
    DeclarationSite, FileSpan, Linkage, NameBinding, NameReach, Operator, PreprocessedText, Term, TermKind, TermSite,
    TokenRange, addend, operand,
};
use crate::fix::refusal::RewriteResult;

/// A name that is defined by another name is followed through at most this many definitions.
const MAX_DEFINITION_DEPTH: usize = 6;

/// A pitch that is written in at most this many places is edited in each, rather than given a new name.
const MAX_PLACES_WITHOUT_NAME: usize = 2;

/// A set of names, each as its `NameBinding::key`.
pub type NameKeys<'a> = BTreeSet<(&'a str, Option<TokenRange>)>;

/// How a pitch gets its padding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WideningMode {
    /// The padding is added, in the pitch's definition where that is possible.
    AddAtDefinition,
    /// The padding is added and the definition stays, because other edits need the old pitch by its name.
    AddAtMentions,
    /// The padding is set as a bit, as in `N | 1`. A build whose pitch has that bit is free of the conflict already.
    SetBit,
}

impl WideningMode {
    /// The C text of a pitch with `pad_elements` more.
    fn widen_text(self, pitch: &str, pad_elements: u32) -> String {
        if self == Self::SetBit {
            return format!("{} | {pad_elements}", addend(pitch));
        }
        match pitch.parse::<u32>() {
            // A number with a leading zero is octal.
            Ok(number) if !pitch.starts_with('0') || number == 0 => number.saturating_add(pad_elements).to_string(),
            _ => format!("{} + {pad_elements}", addend(pitch)),
        }
    }
}

/// One mention of a name whose definition might be edited.
struct NameMention<'a> {
    context: TextContext,
    binding: &'a NameBinding,
    definition: &'a Term,
}

impl RewriteDraft<'_> {
    /// Adds `pad_elements` to each of `pitches`. If `may_declare_name`, a new constant may take their place.
    pub fn widen(
        &mut self,
        mut pitches: Vec<InstanceTerm<'_>>,
        pad_elements: u32,
        mode: WideningMode,
        may_declare_name: bool,
    ) -> RewriteResult {
        // The first mention is in the declaration, whose line or whose constant's line gets the comment.
        pitches.sort_by_key(|pitch| pitch.term.site);
        let is_padded = pitches.first().is_some_and(|pitch| has_padding(pitch.term.resolved()));
        if mode == WideningMode::AddAtDefinition {
            for _ in 0..MAX_DEFINITION_DEPTH {
                self.move_to_definitions(&mut pitches);
            }
        }
        let new_name = if may_declare_name { self.declare_wider_pitch(&pitches, pad_elements, mode) } else { None };
        if may_declare_name
            && new_name.is_none()
            && let Some(first) = pitches.first()
        {
            let pitch_span = self.place_of(first.term)?.span;
            // The `2 * HALO` of `SIDE + 2 * HALO` looks like a padding but may be data. So if the edit appends a term to
            // the pitch, that term is a new padding and gets a comment.
            let written = self.group.text.written(pitch_span);
            let appends_term = mode.widen_text(written, pad_elements).starts_with(&format!("{written} "));
            let change = if is_padded && !appends_term { PaddingChange::Resizes } else { PaddingChange::Adds };
            if let Some((span, comment)) = padding_comment(self.group.text, pitch_span, change) {
                self.add(span, comment);
            }
        }
        for pitch in pitches {
            let place = self.place_of(pitch.term)?;
            let wider = mode.widen_text(self.group.text.written(place.span), pad_elements);
            let text = match &new_name {
                Some(name) => name.clone(),
                None if place.site.macros == 0 && self.is_enclosed(place.site) => wider,
                None => operand(&wider),
            };
            self.replace(pitch, text)?;
        }
        Ok(())
    }

    /// Replaces each of `pitches` by a term one step nearer to the number that defines it, so that the edit is made
    /// there. A name is replaced by its definition only if nothing else depends on it, and if it means a padding or a
    /// pitch: `TILE` must go on meaning the size of a tile.
    fn move_to_definitions(&self, pitches: &mut [InstanceTerm<'_>]) {
        let parts: Vec<_> =
            pitches.iter().map(|pitch| InstanceTerm { term: part_to_raise(pitch.term), ..*pitch }).collect();
        let exclusive = self.exclusive_names(&parts);
        for (pitch, part) in pitches.iter_mut().zip(parts) {
            match part.term.kind() {
                TermKind::Name(binding, definition)
                    if exclusive.contains(&binding.key())
                        && (has_padding(pitch.term) || names_a_pitch(&binding.text)) =>
                {
                    pitch.term = definition
                }
                TermKind::Literal(_) if self.is_written_within(part.term, pitch.term) => pitch.term = part.term,
                _ => {}
            }
        }
    }

    fn is_written_within(&self, inner: &Term, outer: &Term) -> bool {
        match (self.place_of(inner), self.place_of(outer)) {
            (Ok(inner), Ok(outer)) => outer.span.contains(inner.span),
            _ => false,
        }
    }

    /// The names among `terms` that are mentioned nowhere else, and whose definitions can be edited.
    pub fn exclusive_names<'t>(&self, terms: &[InstanceTerm<'t>]) -> NameKeys<'t> {
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &InstanceTerm { instance_number, term } in terms {
            if let (TermKind::Name(binding, definition), Some(site)) = (term.kind(), term.site) {
                let mention = NameMention { context: TextContext { instance_number, site }, binding, definition };
                by_name.entry(binding.key()).or_default().push(mention);
            }
        }
        by_name.retain(|_, mentions| {
            let is_overridable =
                |mention: &NameMention<'_>| matches!(mention.definition.unbracketed().kind(), TermKind::Overridable(_));
            !mentions.iter().any(is_overridable)
                && self.are_only_mentions(mentions)
                && self.can_edit_definition(mentions)
        });
        by_name.into_keys().collect()
    }

    /// Whether nothing but `mentions`, which are of one name, depends on that name's value.
    fn are_only_mentions(&self, mentions: &[NameMention<'_>]) -> bool {
        let (text, binding) = (self.group.text, mentions[0].binding);
        // A name without a declaration is a macro. Each use of it expands its definition, and `can_edit_definition`
        // checks that all those expansions are among `mentions`.
        let Some(declared) = binding.declaration else { return true };
        let is_declared_with = |keyword: &str| text.words(declared.statement).any(|word| word == keyword);
        // A constant in a struct of traits describes more than this one array.
        if binding.reach == NameReach::Inner && is_declared_with("static") {
            return false;
        }
        // The enumerators after this one may count on from its value.
        if is_declared_with("enum") && !is_last_or_followed_by_value(text, declared) {
            return false;
        }
        let is_global = declared.scope.start == 0 && declared.scope.end == text.tokens.len();
        mentions.iter().all(|mention| mention.binding.is_fixed())
            && has_every_token(text, mentions, declared, is_global)
            && !self.is_mentioned_out_of_sight(binding, declared, is_global)
            && (!is_global || self.are_in_every_context(mentions))
    }

    /// Whether code that this build leaves out, or another file, mentions a name.
    fn is_mentioned_out_of_sight(&self, binding: &NameBinding, declared: DeclarationSite, is_global: bool) -> bool {
        let (text, unit) = (self.group.text, &self.group.source.unit);
        if !is_global {
            return text.skipped_mention(&binding.text, |token| declared.scope.range().contains(&token)).is_some();
        }
        let declarators = unit.items.declarators.get(&binding.text).into_iter().flatten();
        let is_extern =
            declarators.flat_map(|declarator| text.words(declarator.statement)).any(|word| word == "extern");
        let linkage = if is_extern { Linkage::Linked } else { Linkage::Included };
        unit.mention_out_of_sight(&binding.text, &self.group.location(declared.name).file, linkage).is_some()
    }

    /// Whether `mentions` covers every macro expansion, call and template instance in which their text is compiled.
    fn are_in_every_context(&self, mentions: &[NameMention<'_>]) -> bool {
        let sites = mentions.iter().map(|mention| (mention.context.instance_number, Some(mention.context.site)));
        let Some(by_span) = self.contexts_by_span(sites) else { return false };
        by_span.iter().all(|(&span, contexts)| are_all_contexts(self.group, span, contexts))
    }

    /// Whether the definition behind `mentions` is read in no other context, and is in a file that may be edited.
    fn can_edit_definition(&self, mentions: &[NameMention<'_>]) -> bool {
        let sites = mentions.iter().map(|mention| (mention.context.instance_number, mention.definition.site));
        let Some(by_span) = self.contexts_by_span(sites) else { return false };
        by_span.iter().all(|(&span, contexts)| {
            are_all_contexts(self.group, span, contexts) && was_compiled(self.group.source, self.group.text.path(span))
        })
    }

    /// Groups sites, each with the number of its instance, by their text. Returns `None` if one cannot be edited.
    fn contexts_by_span(
        &self,
        sites: impl Iterator<Item = (usize, Option<TermSite>)>,
    ) -> Option<BTreeMap<FileSpan, BTreeSet<TextContext>>> {
        let mut by_span: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (instance_number, site) in sites {
            let place = self.place_of_site(site?).ok()?;
            by_span.entry(place.span).or_default().insert(TextContext { instance_number, site: place.site });
        }
        Some(by_span)
    }

    /// Declares the wider pitch once and returns its name, if the kernel itself writes the old one in many places.
    fn declare_wider_pitch(
        &mut self,
        pitches: &[InstanceTerm<'_>],
        pad_elements: u32,
        mode: WideningMode,
    ) -> Option<String> {
        let group = self.group;
        let (text, kernel) = (group.text, group.source.function.tokens);
        let places = self.contexts_by_span(pitches.iter().map(|pitch| (pitch.instance_number, pitch.term.site)))?;
        let first = pitches.iter().map(|pitch| pitch.term).min_by_key(|term| term.site)?;
        let first_place = self.place_of(first).ok()?;
        let statement = self.kernel_statements().find(|statement| statement.contains(first_place.site.tokens))?;
        let kernel_span = self.span_of(kernel).ok()?;
        let can_be_written_with = |reach| {
            let visible = VisibleNames { before: statement.start, reach };
            has_only_names(first, &|binding| is_visible(group, binding, visible))
        };
        if places.len() <= MAX_PLACES_WITHOUT_NAME
            || !can_be_written_with(NameReach::Kernel)
            || !places.keys().all(|&span| kernel_span.contains(span) && text.macro_around(span).is_none())
            || !pitches.iter().all(|pitch| pitch.term.is_same_as(first))
            || text.skipped_mention("#", |token| kernel.range().contains(&token)).is_some()
        {
            return None;
        }
        let is_constant = first.constant().is_some() && can_be_written_with(NameReach::KernelConstant);
        let keyword = if is_constant { "constexpr" } else { "const" };
        let name = fresh_name(group, "pitch");
        let value = mode.widen_text(text.written(first_place.span), pad_elements);
        self.add_before(statement, &format!("{keyword} int {name} = {value};  // padded {PADDING_PURPOSE}")).ok()?;
        Some(name)
    }
}

/// Whether every token that spells the name in its scope is among `mentions`. A local name is a new variable in each
/// call and instance, so that must hold in each of them separately.
fn has_every_token(
    text: &PreprocessedText,
    mentions: &[NameMention<'_>],
    declared: DeclarationSite,
    is_global: bool,
) -> bool {
    let is_use = |token: &&usize| declared.scope.range().contains(token) && !declared.name.range().contains(token);
    let tokens = text.mentions(&mentions[0].binding.text).iter().filter(is_use);
    let call_of = |mention: &NameMention<'_>| (mention.context.instance_number, mention.context.site.visit);
    mentions.iter().all(|mention| {
        let of_same_variable = mentions.iter().filter(|other| is_global || call_of(other) == call_of(mention));
        tokens
            .clone()
            .all(|token| of_same_variable.clone().any(|other| other.context.site.tokens.range().contains(token)))
    })
}

/// Whether an enumerator is the last one, or the next one has a value of its own.
fn is_last_or_followed_by_value(text: &PreprocessedText, enumerator: DeclarationSite) -> bool {
    let rest = text.words(TokenRange { start: enumerator.name.end, end: enumerator.statement.end });
    let after_comma: Vec<_> = rest.skip_while(|&word| word != ",").skip(1).take(2).collect();
    matches!(after_comma[..], [] | ["}", ..] | [_, "="])
}

/// The part of a pitch that a person would raise: the padding that it has already, as in `N + PAD`, or else all of it.
fn part_to_raise(pitch: &Term) -> &Term {
    match pitch.unbracketed().kind() {
        TermKind::Operation(Operator::Add, row, padding)
            if padding.constant().is_some() && padding.constant() < row.constant() =>
        {
            padding.unbracketed()
        }
        _ => pitch.unbracketed(),
    }
}

fn has_padding(pitch: &Term) -> bool {
    !std::ptr::eq(part_to_raise(pitch), pitch.unbracketed())
}

/// Whether the text of a term has no call or unknown, and only names that `is_allowed` accepts.
fn has_only_names(term: &Term, is_allowed: &dyn Fn(&NameBinding) -> bool) -> bool {
    match term.kind() {
        TermKind::Name(binding, _) => is_allowed(binding),
        TermKind::Unknown { .. } | TermKind::Returned(_) => false,
        _ => term.operands().into_iter().all(|operand| has_only_names(operand, is_allowed)),
    }
}
