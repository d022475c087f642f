//! Pads rows: those of a declared dimension, or those that indexes make with a pitch.

use std::collections::{BTreeMap, BTreeSet};

use super::bounds::is_within;
use super::draft::{Draft, Placed};
use super::family::{Family, Member};
use super::growth::Growth;
use super::spell::{Sight, addend, factor, operand, spell};
use super::widening::Widening;
use crate::fix::outcome::{Outcome, Reason, Rewrite, Style};
use crate::source::{Operator, Reach, Shape, Site, Step, StepKind, Term, Tokens, Use, UseKind, bytes_of};

/// Of the leading dimension of wmma.
const MATRIX_PITCH_BYTES: u32 = 16;

/// The terms to widen, by how many elements of the buffer one of their units has.
type Pitches<'a> = BTreeMap<u32, Vec<Placed<'a>>>;

struct Padding<'a> {
    draft: Draft<'a>,
    /// In elements.
    widening: Widening,
    pitches: Pitches<'a>,
    /// Indexes that run across rows, each with its buffer's pitch.
    flat: Vec<(Member<'a>, &'a Step, &'a Term)>,
}

pub fn pad_dimension<'a>(family: &'a Family<'a>, elements: u32) -> Outcome<Rewrite> {
    let mut padding = Padding::new(family, Widening::By(elements))?;
    for &member in &family.members {
        let refusal = || family.refusal(Reason::Declaration, member.buffer.declarator.statement);
        let pitch = member.last_dimension().ok_or_else(refusal)?;
        if !pitch.site.is_some_and(|site| member.buffer.declarator.statement.contains(site.tokens)) {
            return Err(refusal());
        }
        padding
            .pitches
            .entry(1)
            .or_default()
            .extend(member.statements_of_dimension(0).into_iter().map(|term| (member.number, term)));
        for each in member.accesses() {
            padding.follow(member, each, pitch, family.keeps_to_dimension(member, each, 0))?;
        }
        padding.grow(member, pitch)?;
    }
    padding.finish(Style::Dimension)
}

/// The factors that indexes make rows with, each with the bytes of a row.
pub fn pitches<'a>(family: &Family<'a>) -> impl Iterator<Item = (&'a Term, u32)> {
    let member = family.first();
    let counts_elements = move |step: &&Step| step.rank == 0 && step.unit == Some(member.element_bytes);
    let steps = member.accesses().flat_map(|each| &each.steps).filter(counts_elements);
    let products = steps.flat_map(|step| addends(&step.index, &|_| true)).filter(|(_, term)| !term.is_uniform());
    let factors = products.flat_map(|(_, term)| term.chain(Operator::Multiply)).filter(|factor| factor.is_uniform());
    factors.filter_map(move |factor| {
        Some((factor, u32::try_from(member.instance.value(factor)?).ok()?.checked_mul(member.element_bytes)?))
    })
}

pub fn pitch_of<'a>(family: &Family<'a>, row_bytes: u32) -> Option<&'a Term> {
    pitches(family).find(|&(_, bytes)| bytes == row_bytes).map(|(pitch, _)| pitch)
}

pub fn pad_pitch<'a>(family: &'a Family<'a>, pitch: &'a Term, widening: Widening) -> Outcome<Rewrite> {
    let mut padding = Padding::new(family, widening)?;
    let exclusive = padding.exclusive_variables();
    let is_exclusive =
        |term: &Term| matches!(term.shape(), Shape::Name(binding, _) if exclusive.contains(&binding.key()));
    let mut with_rows = 0;
    for &member in &family.members {
        let own_pitch = padding.pitch_in(member, pitch).unwrap_or(pitch);
        for each in member.accesses() {
            if member.rank() > 1 && !family.keeps_to_dimension(member, each, 0) {
                return Err(family.refuse(Reason::Index, each));
            }
            let steps = || each.steps.iter().filter(|step| step.rank == 0);
            let Split { factors, column } = Split::of(steps(), member, pitch, &is_exclusive);
            let limit = own_pitch.with_number(Operator::Multiply, member.element_bytes);
            let is_first = column.constant() == Some(0) && each.bytes == Some(member.element_bytes);
            let is_in_row = steps().all(Step::is_zero)
                || !factors.is_empty()
                    && steps().all(|step| step.kind != StepKind::Drift)
                    && (is_first
                        || is_within(
                            &column,
                            each.bytes.unwrap_or(u32::MAX),
                            &limit,
                            &each.guards,
                            member.instance.block,
                        ));
            padding.follow(member, each, own_pitch, is_in_row)?;
            with_rows += usize::from(is_in_row);
            for (width, factor) in factors.into_iter().filter(|_| is_in_row) {
                padding.pitches.entry(width).or_default().push((member.number, factor));
            }
        }
        for length in member.statements_of_dimension(0) {
            padding.lengthen(member, length, own_pitch)?;
        }
        padding.grow(member, own_pitch)?;
    }
    // Where most indexes are flat, an index map says the same more briefly.
    if padding.flat.len() > with_rows && matches!(widening, Widening::By(_)) {
        return Err(family.refusal(Reason::Index, family.first().buffer.declarator.statement));
    }
    padding.finish(Style::Pitch)
}

impl<'a> Padding<'a> {
    fn new(family: &'a Family<'a>, widening: Widening) -> Outcome<Self> {
        family.refuse_sizes()?;
        Ok(Self { draft: Draft::new(family), widening, pitches: Pitches::new(), flat: Vec::new() })
    }

    /// The variables that only ever are a part of these buffers' indexes.
    fn exclusive_variables(&self) -> BTreeSet<(&'a str, Option<Tokens>)> {
        let mut mentions = Vec::new();
        for member in &self.draft.family.members {
            let steps = member.accesses().flat_map(|each| &each.steps).filter(|step| step.rank == 0);
            let parts = steps.flat_map(|step| addends(&step.index, &|_| false));
            mentions.extend(parts.map(|(_, term)| (member.number, term.unbracketed())));
        }
        self.draft.exclusive_names(&mentions)
    }

    /// The same pitch, with the value that it has in a member's instance.
    fn pitch_in(&self, member: Member<'a>, pitch: &Term) -> Option<&'a Term> {
        let indexes = member.accesses().flat_map(|each| &each.steps).flat_map(|step| addends(&step.index, &|_| true));
        indexes.flat_map(|(_, term)| term.chain(Operator::Multiply)).find(|factor| factor.is_same_as(pitch))
    }

    /// Every row moves by a multiple of this many bytes.
    fn step_bytes(&self, member: Member<'_>) -> u32 {
        let elements = match self.widening {
            Widening::By(elements) => elements,
            Widening::Rounded(rounding) => 1 << (rounding.after | rounding.modulus).trailing_zeros(),
        };
        elements.saturating_mul(member.element_bytes)
    }

    fn follow(&mut self, member: Member<'a>, each: &'a Use, pitch: &'a Term, is_in_row: bool) -> Outcome {
        let family = self.draft.family;
        if let UseKind::Matrix { pitch: leading, .. } = &each.kind {
            if !is_in_row || !self.suits_matrix(member, each, pitch, leading) {
                return Err(family.refuse(Reason::Matrix, each));
            }
            self.pitches.entry(1).or_default().push((member.number, leading));
            return Ok(());
        }
        if !self.step_bytes(member).is_multiple_of(each.alignment) {
            return Err(family.refuse(Reason::Width, each));
        }
        if is_in_row {
            return Ok(());
        }
        let mut moving = each.steps.iter().filter(|step| {
            !step.is_zero() && (step.rank == 0 || member.last_dimension().is_some_and(|last| std::ptr::eq(last, pitch)))
        });
        let is_piece = each.bytes == Some(member.element_bytes) || each.bytes == Some(each.alignment);
        // A division by a number that is not a constant takes some twenty instructions.
        let loops = each.guards.iter().filter(|guard| guard.has(&|shape| matches!(shape, Shape::Counter(_)))).count();
        match (moving.next(), moving.next()) {
            (Some(step), None)
                if step.rank == 0
                    && matches!(step.kind, StepKind::Subscript(_) | StepKind::Addition)
                    && step.index.is_pure()
                    && is_piece
                    && (pitch.constant().is_some() || loops < 2)
                    && self.draft.rely_on_multiple(pitch, (each.alignment / member.element_bytes).max(1)) =>
            {
                self.flat.push((member, step, pitch));
                Ok(())
            }
            _ => Err(family.refuse(Reason::Index, each)),
        }
    }

    fn suits_matrix(&self, member: Member<'_>, each: &Use, pitch: &Term, leading: &Term) -> bool {
        let is_the_pitch =
            leading.is_same_as(pitch) || leading.constant().is_some() && leading.constant() == pitch.constant();
        let step = self.step_bytes(member);
        let rows =
            bytes_of(&each.steps).with(Operator::Divide, &pitch.with_number(Operator::Multiply, member.element_bytes));
        let mut rows = each.values(&rows, member.instance.samples()).peekable();
        let stays_aligned = (rows.peek().is_some() || member.number > 0) && rows.all(|row| row % 2 == 0);
        is_the_pitch
            && (step.is_multiple_of(each.alignment) || step.is_multiple_of(MATRIX_PITCH_BYTES) && stays_aligned)
    }

    /// For the length of an array that holds rows.
    fn lengthen(&mut self, member: Member<'a>, length: &'a Term, pitch: &'a Term) -> Outcome {
        let statement = member.buffer.declarator.statement;
        self.draft.check_declared_here(member, length)?;
        if pitch.has(&|shape| matches!(shape, Shape::Argument(_) | Shape::BlockSize(_))) {
            return Err(self.draft.family.refusal(Reason::Declaration, statement));
        }
        let in_rows = addends(length, &|_| false).into_iter().map(|(_, term)| row_factor(term, pitch, 1));
        match in_rows.collect::<Option<Vec<_>>>() {
            Some(factors) => {
                self.pitches.entry(1).or_default().extend(factors.into_iter().map(|factor| (member.number, factor)))
            }
            None => self.spread((member.number, length), 1, pitch, Reach::KernelConstant, None)?,
        }
        Ok(())
    }

    fn grow(&mut self, member: Member<'a>, pitch: &Term) -> Outcome {
        let family = self.draft.family;
        let shared_banks = |pitch: i64| (pitch * i64::from(member.element_bytes)).trailing_zeros().min(7);
        if let (Some(own), Widening::By(elements), 1..) = (pitch.size(), self.widening, member.number)
            && shared_banks(i64::from(own) + i64::from(elements))
                > shared_banks(own.into()).max(shared_banks(elements.into()))
        {
            return Err(family.refusal(Reason::OtherInstance, member.buffer.declarator.statement));
        }
        self.draft.grow(member, &Growth::EachRow { row: pitch.clone(), elements: self.widening.most() })
    }

    /// Rewrites an index that counts `width` elements and runs on across rows.
    fn spread(&mut self, index: Placed<'_>, width: u32, pitch: &Term, reach: Reach, wider: Option<&str>) -> Outcome {
        let family = self.draft.family;
        let (site, _) = self.draft.place_of(index.1)?;
        let reach = if family.source.function.tokens.contains(site.tokens) { reach } else { Reach::Everywhere };
        let row = spell(family, &pitch.with_number(Operator::Divide, width), Sight::Before(site.tokens.start, reach));
        let row = operand(&row.ok_or_else(|| family.refusal(Reason::Index, site.tokens))?);
        let widening = self.widening;
        let is_enclosed = self.draft.is_enclosed(site) && site.macros == 0;
        self.draft.replace(index, |written| {
            let (rows, sum) = (format!("{} / {row}", factor(written)), addend(written));
            let spread = match widening {
                Widening::By(elements) if elements == width => format!("{sum} + {rows}"),
                Widening::By(elements) => format!("{sum} + {rows} * {}", elements / width),
                Widening::Rounded(_) => {
                    let wider = wider.map_or_else(|| operand(&widening.applied_to(&row)), str::to_owned);
                    format!("{rows} * {wider} + {} % {row}", factor(written))
                }
            };
            if is_enclosed { spread } else { operand(&spread) }
        })
    }

    fn finish(mut self, style: Style) -> Outcome<Rewrite> {
        let family = self.draft.family;
        let refusal = || family.refusal(Reason::Width, family.first().buffer.declarator.statement);
        let fits = |width: u32, widening| {
            width == 1 || matches!(widening, Widening::By(elements) if width > 0 && elements % width == 0)
        };
        let mut named = None;
        for (width, pitches) in std::mem::take(&mut self.pitches) {
            let first_site = pitches.iter().filter_map(|(_, term)| term.site).min();
            match self.widening {
                _ if !fits(width, self.widening) => return Err(refusal()),
                Widening::By(elements) if width > 1 => {
                    drop(self.draft.widen(pitches, Widening::By(elements / width), false)?)
                }
                widening => named = self.draft.widen(pitches, widening, true)?.zip(first_site),
            }
        }
        for (member, step, pitch) in std::mem::take(&mut self.flat) {
            let width =
                step.unit.filter(|unit| unit % member.element_bytes == 0).map_or(0, |unit| unit / member.element_bytes);
            if !fits(width, self.widening) || !self.draft.rely_on_multiple(pitch, width) {
                return Err(refusal());
            }
            let is_after = |(_, first): &&(String, Site)| {
                step.index.site.is_some_and(|site| site > *first && site.visit == first.visit)
            };
            self.spread(
                (member.number, &step.index),
                width,
                pitch,
                Reach::Kernel,
                named.as_ref().filter(is_after).map(|(name, _)| name.as_str()),
            )?;
        }
        self.draft.finish(style)
    }
}

/// An offset, taken apart into whole rows and the rest.
struct Split<'a> {
    /// Each factor that is the pitch, with the elements that its index counts.
    factors: Vec<(u32, &'a Term)>,
    /// In bytes.
    column: Term,
}

impl<'a> Split<'a> {
    fn of(
        steps: impl Iterator<Item = &'a Step>,
        member: Member<'_>,
        pitch: &Term,
        opens: &dyn Fn(&Term) -> bool,
    ) -> Self {
        let mut split = Self { factors: Vec::new(), column: Term::literal(0) };
        for step in steps {
            let width =
                step.unit.filter(|unit| unit % member.element_bytes == 0).map(|unit| unit / member.element_bytes);
            let addends = addends(&step.index, opens);
            let subtracts = addends.iter().any(|&(operator, _)| operator == Operator::Subtract);
            for (operator, term) in addends {
                // `pitch - 1` is the last column, and not the row after.
                match width
                    .filter(|_| !(subtracts && term.is_same_as(pitch)))
                    .and_then(|width| Some((width, row_factor(term, pitch, width)?)))
                {
                    Some(factor) => split.factors.push(factor),
                    None => {
                        split.column =
                            split.column.with(operator, &Step { index: term.clone(), ..step.clone() }.bytes())
                    }
                }
            }
        }
        split
    }
}

/// The factor of a product that is the pitch, in units of `width` elements.
fn row_factor<'a>(product: &'a Term, pitch: &Term, width: u32) -> Option<&'a Term> {
    product.chain(Operator::Multiply).into_iter().find(|factor| match factor.resolved().shape() {
        _ if width == 1 => factor.is_same_as(pitch),
        Shape::Operation(Operator::Divide, whole, divisor) => whole.is_same_as(pitch) && divisor.size() == Some(width),
        _ => false,
    })
}

/// Each with its sign. It looks inside the variables that `opens` allows, unless they are the same in all threads.
fn addends<'a>(term: &'a Term, opens: &dyn Fn(&Term) -> bool) -> Vec<(Operator, &'a Term)> {
    match term.unbracketed().shape() {
        Shape::Operation(Operator::Add, a, b) => [addends(a, opens), addends(b, opens)].concat(),
        Shape::Operation(Operator::Subtract, a, b) => [addends(a, opens), vec![(Operator::Subtract, b)]].concat(),
        Shape::Name(_, inner) if opens(term.unbracketed()) && !inner.is_uniform() => addends(inner, opens),
        _ => vec![(Operator::Add, term)],
    }
}
