//! Splits the excess of a line into parts that each have one cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::bank_map::SavedRequest;
use super::cause::{Cause, CauseBasis, Conflict, CopyConflict, CopyFault, Obstruction, Stride};
use super::classifier::ConflictClassifier;
use crate::fix::PlacedArray;
use crate::profile::{AccessKind, Cost, Launch, PerAccess, known_total, total};
use crate::replay::evidence::{AccessJudgements, Evidence, ReplayGap, ReplayStatus};
use crate::sass::Listing;
use crate::sass::SharedAccess;

/// Instructions on one array that differ in more ways than this are told as one.
const MAX_RATES: usize = 3;
/// 32 random words take about 3.5 wavefronts, and seldom over this many on average.
const BEYOND_RANDOM: f64 = 6.0;

/// Some instructions, added up.
#[derive(Clone, Debug)]
pub struct InstructionTotals {
    /// How many there are of each kind; that is unknown without the code.
    pub kinds: BTreeMap<Option<AccessKind>, u64>,
    pub requests: Option<u64>,
    pub cost: Cost,
}

impl InstructionTotals {
    pub fn of(accesses: &[&SharedAccess<'_>]) -> Self {
        let mut kinds = BTreeMap::new();
        for access in accesses {
            *kinds.entry(access.kind()).or_default() += 1;
        }
        Self {
            kinds,
            requests: known_total(accesses.iter().map(|access| access.requests())),
            cost: accesses.iter().map(|access| access.cost).sum(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (&kind, count) in &other.kinds {
            *self.kinds.entry(kind).or_default() += count;
        }
        self.requests = known_total([self.requests, other.requests]);
        self.cost = [self.cost, other.cost].into_iter().sum();
    }

    /// Excess for each request, in tenths.
    pub fn rate(&self) -> Option<u64> {
        Some((10.0 * self.cost.excess as f64 / self.requests?.max(1) as f64).round() as u64)
    }
}

/// Where the figures of a part come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CountSource {
    Measured,
    /// By the hardware's rule, for paired wide loads that the Source page counts as ideal.
    Masked,
    /// By the rule of cp.async, where ncu lost the counts.
    Lost,
}

#[derive(Clone, Debug)]
pub struct LinePart {
    /// Its name, if all of the part lies in one.
    pub array: Option<String>,
    pub counted: CountSource,
    pub tally: InstructionTotals,
    pub cause: Cause,
}

/// What is known of a launch's accesses beyond their counts.
pub struct AccessEvidence<'a> {
    pub launch: &'a Launch,
    pub evidence: &'a Evidence,
    pub arrays: &'a [Arc<PlacedArray>],
    /// Excess that replay shows and the Source page does not.
    pub hidden: &'a PerAccess<u64>,
}

/// What the instructions of one part have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LinePartKey {
    counted: CountSource,
    /// None for those that causes may rest on.
    status: Option<ReplayStatus>,
    /// Its position among the arrays.
    array: Option<usize>,
    is_copy: bool,
}

impl AccessEvidence<'_> {
    fn classifier<'a>(
        &'a self,
        members: &'a [&'a SharedAccess<'a>],
        judgements: &'a AccessJudgements,
        counted: CountSource,
    ) -> ConflictClassifier<'a> {
        ConflictClassifier { members, judgements, arrays: self.arrays, is_masked: counted == CountSource::Masked }
    }

    /// The worst trusted request of a line.
    pub fn picture(&self, members: &[&SharedAccess<'_>]) -> Option<SavedRequest> {
        let has_excess = members.iter().any(|access| access.cost.excess > 0);
        let is_masked = !has_excess && members.iter().any(|access| self.counted(access) == Some(CountSource::Masked));
        let counted = if is_masked { CountSource::Masked } else { CountSource::Measured };
        self.classifier(members, &self.evidence.accesses, counted).picture()
    }

    /// None for an access without excess.
    fn counted(&self, access: &SharedAccess<'_>) -> Option<CountSource> {
        if access.cost.excess > 0 {
            Some(CountSource::Measured)
        } else if !self.hidden.contains_key(&access.id) {
            None
        } else if access.is_lost() {
            Some(CountSource::Lost)
        } else {
            Some(CountSource::Masked)
        }
    }

    /// The most excess first. None if the launch was not replayed.
    pub fn parts(&self, members: &[&SharedAccess<'_>]) -> Vec<LinePart> {
        let mut families: BTreeMap<LinePartKey, Vec<&SharedAccess<'_>>> = BTreeMap::new();
        for &access in members {
            let (Some(counted), Some(status)) = (self.counted(access), self.evidence.status(access.id)) else {
                continue;
            };
            let kinship = LinePartKey {
                counted,
                status: (!self.evidence.is_trusted(access.id)).then_some(status),
                array: self.arrays.iter().position(|array| array.members.contains(&access.id)),
                is_copy: access.kind().is_some_and(AccessKind::is_copy),
            };
            families.entry(kinship).or_default().push(access);
        }
        let mut parts: Vec<LinePart> = Vec::new();
        for part in families.iter().flat_map(|(&kinship, family)| self.parts_of_family(kinship, family)) {
            let is_alike = |other: &&mut LinePart| {
                let is_untrusted = part.cause.conflict().is_none();
                other.counted == part.counted
                    && other.cause == part.cause
                    && (is_untrusted || other.tally.rate() == part.tally.rate())
            };
            match parts.iter_mut().find(is_alike) {
                Some(other) => {
                    other.tally.add(&part.tally);
                    other.array.take_if(|name| Some(&*name) != part.array.as_ref());
                }
                None => parts.push(part),
            }
        }
        parts.sort_by_key(|part| (part.counted, Reverse(part.tally.cost.excess)));
        parts
    }

    /// Instructions on one array are told apart where they have a few different strides.
    fn parts_of_family(&self, kinship: LinePartKey, family: &[&SharedAccess<'_>]) -> Vec<LinePart> {
        let whole = self.part(kinship, family);
        let mut by_rate: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &access in family {
            by_rate.entry(InstructionTotals::of(&[access]).rate()).or_default().push(access);
        }
        let is_doubling =
            matches!(whole.cause.conflict(), Some(Conflict::Strided { stride: Stride::Doubling { .. }, .. }));
        if kinship.status.is_some() || is_doubling || !(2..=MAX_RATES).contains(&by_rate.len()) {
            return vec![whole];
        }
        let parts: Vec<_> = by_rate.values().map(|members| self.part(kinship, members)).collect();
        let is_strided = |part: &LinePart| matches!(part.cause.conflict(), Some(Conflict::Strided { .. }));
        if parts.iter().all(is_strided) && parts.iter().any(|part| part.cause != whole.cause) {
            parts
        } else {
            vec![whole]
        }
    }

    fn part(&self, kinship: LinePartKey, members: &[&SharedAccess<'_>]) -> LinePart {
        let mut tally = InstructionTotals::of(members);
        if kinship.counted != CountSource::Measured {
            tally.cost = self.by_rule(members, kinship.counted, tally.requests);
        }
        let cause = match kinship.status {
            None => self.replayed(members, kinship.counted),
            Some(ReplayStatus::DataDependent) => {
                let is_plain = !members.iter().any(|access| access.kind().is_some_and(AccessKind::is_atomic));
                Cause::DataDependent {
                    is_beyond_random: is_plain && tally.cost.ratio().is_some_and(|ratio| ratio > BEYOND_RANDOM),
                }
            }
            Some(ReplayStatus::NeedsArgument) => Cause::NeedsArgument,
            Some(ReplayStatus::NotModelled) => Cause::NotModelled,
            Some(_) => Cause::Unverified(self.obstruction(members[0])),
        };
        let array = kinship.array.and_then(|position| self.arrays[position].name.clone());
        LinePart { array, counted: kinship.counted, tally, cause }
    }

    fn by_rule(&self, members: &[&SharedAccess<'_>], counted: CountSource, requests: Option<u64>) -> Cost {
        let excess = total(members.iter().filter_map(|access| self.hidden.get(&access.id).copied()));
        let mut wavefronts = 0.0;
        for access in members {
            let judgement = &self.evidence.accesses[&access.id];
            for pattern in judgement.trusted() {
                let on_hardware = access.op.and_then(|op| pattern.request.on_hardware(op));
                let each = match (counted, on_hardware) {
                    (CountSource::Masked, Some(service)) => service.wavefronts,
                    _ => pattern.wavefronts,
                };
                wavefronts += f64::from(each) * judgement.times(pattern);
            }
        }
        let wavefronts = requests.map(|_| wavefronts.round() as u64);
        Cost { wavefronts, ideal: wavefronts.map(|all| all.saturating_sub(excess)), excess }
    }

    fn replayed(&self, members: &[&SharedAccess<'_>], counted: CountSource) -> Cause {
        let evidence = self.evidence;
        let has_status = |status| members.iter().any(|access| evidence.status(access.id) == Some(status));
        let inquiries =
            || evidence.possibilities().iter().map(|judgements| self.classifier(members, judgements, counted));
        let conflicts: Vec<_> = inquiries().map(|classifier| classifier.conflict()).collect();
        if conflicts.iter().any(|conflict| *conflict != conflicts[0]) {
            return Cause::NeedsArgument;
        }
        let is_shaped = members.iter().any(|access| evidence.shaping.accesses.contains(&access.id));
        let is_guessed = |access: &&SharedAccess<'_>| {
            !self.launch.counts(access.id) && evidence.accesses[&access.id].rests_on_guess()
        };
        let basis = if self.launch.prediction.is_some() {
            if members.iter().any(is_guessed) { CauseBasis::PredictedOnGuess } else { CauseBasis::Predicted }
        } else if counted != CountSource::Measured {
            CauseBasis::RuleAlone
        } else if has_status(ReplayStatus::NeedsArgument) {
            CauseBasis::EveryCandidate
        } else if inquiries().any(|classifier| classifier.is_sampled()) {
            CauseBasis::DataPicksSlot
        } else if has_status(ReplayStatus::Bounded) {
            CauseBasis::DataPicksLanes
        } else if is_shaped && !evidence.inferred.is_empty() {
            CauseBasis::InferredArguments
        } else {
            CauseBasis::Counts
        };
        match conflicts.into_iter().next().flatten() {
            Some(
                conflict @ Conflict::Copy(CopyConflict { fault: CopyFault::PaddedRows(_) | CopyFault::Shared, .. }),
            ) if matches!(basis, CauseBasis::Counts | CauseBasis::InferredArguments) => {
                Cause::Replayed { conflict, basis: CauseBasis::AlignedSource }
            }
            Some(conflict) => Cause::Replayed { conflict, basis },
            // Lanes that never meet leave excess only by being spread over the phases.
            None if basis == CauseBasis::DataPicksLanes => {
                Cause::Replayed { conflict: Conflict::ScatteredLanes, basis }
            }
            None => Cause::Unverified(Obstruction::Mismatch),
        }
    }

    fn obstruction(&self, access: &SharedAccess<'_>) -> Obstruction {
        match self.evidence.accesses[&access.id].gap {
            ReplayGap::Uncomputed(instruction) => {
                let code = &self.launch.executions[instruction.function.index()].function.code;
                let mnemonic = Listing::new(code, self.launch.arch).mnemonic(instruction.offset);
                Obstruction::Uncomputed { offset: instruction.offset, mnemonic: mnemonic.map(str::to_owned) }
            }
            ReplayGap::LoadedValue => Obstruction::LoadedValue,
            ReplayGap::NotReached => Obstruction::NotReached,
            ReplayGap::Mismatch => Obstruction::Mismatch,
        }
    }
}
