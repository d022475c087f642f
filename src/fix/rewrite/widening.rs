//! Makes a pitch wider wherever it is stated: at its definition if nothing else uses that, and else split off from it.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::{InstanceTerm, NameScope, RewriteDraft};
use super::spell::{VisibleNames, addend, is_in_sight, operand};
use crate::cuda::{
    DeclarationSite, FileSpan, Linkage, NameBinding, NameReach, Operator, PreprocessedText, Term, TermKind, TermSite,
    TokenRange,
};
use crate::fix::outcome::RewriteResult;

/// Names that stand for names are followed this far.
const MAX_DEFINITIONS: usize = 6;

/// Where a wider pitch may be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PitchDefinition {
    MayChange,
    /// Other edits still need the old pitch by its name.
    MustStay,
    /// The padding is set as a bit, as in `N | 1`. A build whose pitch has that bit is free of the conflict already.
    BitIsSet,
}

fn widened(pitch: &str, elements: u32) -> String {
    match pitch.parse::<u32>() {
        Ok(number) if !pitch.starts_with('0') || number == 0 => number.saturating_add(elements).to_string(),
        _ => format!("{} + {elements}", addend(pitch)),
    }
}

impl RewriteDraft<'_> {
    /// Adds `elements` to each pitch. If they count single elements, the sum `may_be_named`.
    pub fn widen(
        &mut self,
        mut pitches: Vec<InstanceTerm<'_>>,
        elements: u32,
        definition: PitchDefinition,
        may_be_named: bool,
    ) -> RewriteResult {
        for _ in 0..if definition == PitchDefinition::MayChange { MAX_DEFINITIONS } else { 0 } {
            let knobs: Vec<_> = pitches.iter().map(|&(instance, term)| (instance, knob(term))).collect();
            let exclusive = self.exclusive_names(&knobs);
            for (pitch, (instance, knob)) in pitches.iter_mut().zip(knobs) {
                match knob.shape() {
                    TermKind::Name(binding, definition) if exclusive.contains(&binding.key()) => {
                        *pitch = (instance, definition)
                    }
                    TermKind::Literal(_) if knob.site.is_some_and(|site| self.is_written_within(site, pitch.1)) => {
                        *pitch = (instance, knob)
                    }
                    _ => {}
                }
            }
        }
        let wider = |pitch: &str| match definition {
            PitchDefinition::BitIsSet => format!("{} | {elements}", addend(pitch)),
            _ => widened(pitch, elements),
        };
        let name = if may_be_named { self.split_off(&pitches, &wider) } else { None };
        for (instance, term) in pitches {
            let (site, _) = self.place_of(term)?;
            let is_enclosed = site.macros == 0 && self.is_enclosed(site);
            self.replace((instance, term), |written| match (&name, wider(written)) {
                (Some(name), _) => name.clone(),
                (None, wider) if is_enclosed => wider,
                (None, wider) => operand(&wider),
            })?;
        }
        Ok(())
    }

    fn is_written_within(&self, site: TermSite, outer: &Term) -> bool {
        self.span(site).ok().zip(self.place_of(outer).ok()).is_some_and(|(inner, (_, outer))| outer.contains(inner))
    }

    /// Whether any expression can stand there without brackets.
    pub fn is_enclosed(&self, TermSite { tokens, .. }: TermSite) -> bool {
        let is_among =
            |at: usize, words: &str| self.group.text.tokens.get(at).is_some_and(|token| words.contains(&*token.text));
        is_among(tokens.start.wrapping_sub(1), "[(,=") && is_among(tokens.end, "]),;")
    }

    /// The names among these terms that nothing else mentions, and whose definitions can be edited.
    pub fn exclusive_names<'t>(&self, terms: &[InstanceTerm<'t>]) -> BTreeSet<(&'t str, Option<TokenRange>)> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &(instance, term) in terms {
            if let (TermKind::Name(binding, definition), Some(site)) = (term.shape(), term.site) {
                groups.entry(binding.key()).or_default().push(PitchMention { instance, site, binding, definition });
            }
        }
        groups.retain(|_, mentions| {
            let is_overridable =
                |each: &PitchMention<'_>| matches!(each.definition.unbracketed().shape(), TermKind::Overridable(_));
            !mentions.iter().any(is_overridable)
                && self.are_all(mentions)
                && self.are_editable(mentions.iter().map(|each| (each.instance, each.definition.site)))
        });
        groups.into_keys().collect()
    }

    fn are_all(&self, mentions: &[PitchMention<'_>]) -> bool {
        let binding = mentions[0].binding;
        // The uses of a macro are the copies of its definition.
        let Some(declared) = binding.declaration else { return true };
        let text = self.group.text;
        // A constant of a struct of traits describes more than this one array.
        if binding.reach == NameReach::Inner && text.words(declared.statement).any(|word| word == "static") {
            return false;
        }
        // The enumerators after it may count on from its value.
        if text.words(declared.statement).any(|word| word == "enum") && !is_last_or_followed_by_value(text, declared) {
            return false;
        }
        let others = text
            .mentions(&binding.text)
            .iter()
            .filter(|at| declared.scope.range().contains(at) && !declared.name.range().contains(at));
        let is_global = declared.scope.start == 0 && declared.scope.end == text.tokens.len();
        let has_each = |within: &PitchMention<'_>| {
            let is_beside = |each: &&PitchMention<'_>| {
                is_global || (each.instance, each.site.visit) == (within.instance, within.site.visit)
            };
            others.clone().all(|at| mentions.iter().filter(is_beside).any(|each| each.site.tokens.range().contains(at)))
        };
        let declarations = self.group.source.unit.items.declarators.get(&binding.text).into_iter().flatten();
        let is_extern = declarations.flat_map(|each| text.words(each.statement)).any(|word| word == "extern");
        let is_hidden = match is_global {
            true => self.group.source.unit.mention_out_of_sight(
                &binding.text,
                &self.group.location(declared.name).file,
                if is_extern { Linkage::Linked } else { Linkage::Included },
            ),
            false => text.aside_with(&binding.text, |at| declared.scope.range().contains(&at)),
        };
        mentions.iter().all(|each| each.binding.is_fixed() && has_each(each))
            && is_hidden.is_none()
            && (!is_global || self.are_in_every_context(mentions.iter().map(|each| (each.instance, Some(each.site)))))
    }

    fn by_span(
        &self,
        sites: impl Iterator<Item = (usize, Option<TermSite>)>,
    ) -> Option<BTreeMap<FileSpan, BTreeSet<(usize, TermSite)>>> {
        let mut by_span: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (instance, site) in sites {
            by_span.entry(self.span(site?).ok()?).or_default().insert((instance, site?));
        }
        Some(by_span)
    }

    fn are_in_every_context(&self, sites: impl Iterator<Item = (usize, Option<TermSite>)>) -> bool {
        self.by_span(sites).is_some_and(|all| all.iter().all(|(&span, sites)| self.covers(span, sites)))
    }

    fn are_editable(&self, sites: impl Iterator<Item = (usize, Option<TermSite>)>) -> bool {
        let is_editable =
            |(span, sites): (FileSpan, _)| self.covers(span, &sites) && self.was_compiled(self.group.text.path(span));
        self.by_span(sites).is_some_and(|all| all.into_iter().all(is_editable))
    }

    /// Declares the new pitch once, where the kernel itself states the old one in several places.
    fn split_off(&mut self, pitches: &[InstanceTerm<'_>], wider: &dyn Fn(&str) -> String) -> Option<String> {
        let (text, kernel) = (self.group.text, self.group.source.function.tokens);
        let spans = self.by_span(pitches.iter().map(|(instance, term)| (*instance, term.site)))?;
        let (&(_, first), kernel_span) =
            (pitches.iter().min_by_key(|(_, term)| term.site)?, self.span_of(kernel).ok()?);
        let statement = self
            .kernel_statements()
            .find(|statement| first.site.is_some_and(|site| statement.contains(site.tokens)))?;
        let written = text.written(self.place_of(first).ok()?.1);
        let is_visible = |reach| {
            is_written_in_sight(first, &|binding| {
                is_in_sight(self.group, binding, VisibleNames { before: statement.start, reach })
            })
        };
        if spans.len() <= 2
            || !is_visible(NameReach::Kernel)
            || !spans.keys().all(|&span| kernel_span.contains(span) && text.macro_around(span).is_none())
            || !pitches.iter().all(|(_, term)| term.is_same_as(first))
            || text.aside_with("#", |at| kernel.range().contains(&at)).is_some()
        {
            return None;
        }
        let keyword =
            if first.constant().is_some() && is_visible(NameReach::KernelConstant) { "constexpr" } else { "const" };
        let name = self.fresh_name("pitch", NameScope::Kernel);
        self.add_before(statement, &format!("{keyword} int {name} = {};", wider(written))).ok()?;
        Some(name)
    }
}

fn is_last_or_followed_by_value(text: &PreprocessedText, enumerator: DeclarationSite) -> bool {
    let rest = text.words(TokenRange { start: enumerator.name.end, end: enumerator.statement.end });
    let next: Vec<_> = rest.skip_while(|&word| word != ",").skip(1).take(2).collect();
    matches!(next[..], [] | ["}", ..] | [_, "="])
}

struct PitchMention<'a> {
    instance: usize,
    site: TermSite,
    binding: &'a NameBinding,
    definition: &'a Term,
}

/// The part of a pitch that a person would raise: the padding that it already has, or else all of it.
fn knob(term: &Term) -> &Term {
    match term.unbracketed().shape() {
        TermKind::Operation(Operator::Add, row, padding)
            if padding.constant().is_some() && padding.constant() < row.constant() =>
        {
            padding.unbracketed()
        }
        _ => term.unbracketed(),
    }
}

fn is_written_in_sight(term: &Term, is_in_sight: &dyn Fn(&NameBinding) -> bool) -> bool {
    match term.shape() {
        TermKind::Name(binding, _) => is_in_sight(binding),
        TermKind::Unknown { .. } | TermKind::Result(_) => false,
        _ => term.operands().into_iter().all(|operand| is_written_in_sight(operand, is_in_sight)),
    }
}
