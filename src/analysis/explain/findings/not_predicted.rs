use super::facts::LaunchFacts;
use crate::analysis::explain::figures::Verdict;
use crate::analysis::explain::lines::EditPlace;
use crate::profile::{AccessId, ConstantVariable, PredictionLimit, UnknownAddresses};
use crate::replay::evidence::NeededArgument;

/// Compiled code leaves something open that a launch would settle.
#[derive(Clone, Debug, PartialEq)]
pub enum NotPredicted {
    Block {
        most_threads: Option<u64>,
    },
    /// Their wavefronts are unknown.
    Addresses {
        places: Vec<EditPlace>,
        unknown_addresses: UnknownAddresses,
    },
    /// Only their wavefronts for each request are known.
    Totals {
        places: Vec<EditPlace>,
        has_model: bool,
    },
    /// They would settle some of either.
    Arguments {
        needed: Vec<NeededArgument>,
        constants: Vec<ConstantVariable>,
    },
    CutShort,
    Shortfall(PredictionLimit),
    /// The totals are an estimate from some blocks, and may be off by this share.
    SampledBlocks(f64),
    /// The accesses need at least these bytes of it.
    DynamicSize(u32),
    Unlinked,
}

impl NotPredicted {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Vec<Self> {
        let Some(prediction) =
            facts.launch.prediction.as_ref().filter(|_| facts.figures.verdict != Verdict::NoSharedMemory)
        else {
            return Vec::new();
        };
        if prediction.lacks_block {
            return vec![Self::Block { most_threads: prediction.most_threads }];
        }
        let places =
            |concerns: &dyn Fn(AccessId) -> bool| facts.places(|line| line.accesses.iter().copied().any(concerns));
        let mut findings = Vec::from_iter(prediction.shortfall.map(Self::Shortfall));
        for unknown_addresses in
            [UnknownAddresses::NeedsArgument, UnknownAddresses::NotFollowed, UnknownAddresses::Data]
        {
            let places = places(&|access| facts.launch.unknown_addresses(access) == Some(unknown_addresses));
            findings.extend(places.map(|places| Self::Addresses { places, unknown_addresses }));
        }
        if prediction.was_cut_short {
            findings.push(Self::CutShort);
        } else if let Some(places) =
            places(&|access| !facts.launch.counts(access) && facts.launch.unknown_addresses(access).is_none())
        {
            findings.push(Self::Totals { places, has_model: prediction.like.is_some() });
        }
        if !prediction.needed.is_empty() {
            let constants = facts.launch.executions[0].function.constants.clone();
            findings.push(Self::Arguments { needed: facts.needed_arguments(), constants });
        }
        findings.extend(prediction.spread.filter(|_| prediction.is_whole()).map(Self::SampledBlocks));
        findings.extend(prediction.least_dynamic_bytes.map(Self::DynamicSize));
        findings.extend(prediction.is_unlinked.then_some(Self::Unlinked));
        findings
    }

    /// Whether a conflict could hide behind it.
    pub fn hides_conflicts(&self) -> bool {
        matches!(self, Self::Block { .. } | Self::Addresses { .. } | Self::CutShort | Self::Shortfall(_))
    }

    pub fn is_for_data(&self) -> bool {
        matches!(self, Self::Addresses { unknown_addresses: UnknownAddresses::Data, .. })
    }
}
