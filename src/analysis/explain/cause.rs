//! Why a line has excess. Distances are bytes.

use crate::gpu::request::Sectors;
use crate::gpu::shape::EvenRows;
use crate::profile::Offset;

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Replayed {
        conflict: Conflict,
        basis: CauseBasis,
    },
    /// `is_beyond_random` if it has far more wavefronts than random indexes take.
    DataDependent {
        is_beyond_random: bool,
    },
    NeedsArgument,
    Unverified(Obstruction),
    NotModelled,
}

/// What a replayed conflict rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CauseBasis {
    /// Replay reproduced the counts.
    Counts,
    InferredArguments,
    /// It takes the source of a copy as aligned, though a misaligned one can give the same counts.
    AlignedSource,
    /// It is the same for each set of arguments that fits.
    EveryCandidate,
    /// Data picks the active lanes or a branch, and the counts lie within what the addresses allow.
    DataPicksLanes,
    /// Data picks one of each lane's own slots. The conflict is that of lanes which pick alike.
    DataPicksSlot,
    /// The Source page does not show it.
    RuleAlone,
    /// There is no measurement.
    Predicted,
    /// Nor is it known which lanes and rounds take part.
    PredictedOnGuess,
}

/// Why replay has no addresses to trust.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstruction {
    /// It does not compute the instruction at this offset.
    Uncomputed {
        offset: Offset,
        mnemonic: Option<String>,
    },
    /// They depend on a value that the whole warp loads.
    LoadedValue,
    NotReached,
    Mismatch,
}

/// Why a cp.async takes more than its shared addresses would as a store's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CopyConflict {
    pub fault: CopyFault,
    /// For `.cg`, whose time follows them.
    pub sectors: Option<Sectors>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyFault {
    /// Padding makes the shared rows straddle lines.
    PaddedRows(EvenRows),
    /// In some other way, the chunks of a global line do not stay together.
    Shared,
    /// Several lanes copy the same bytes.
    RepeatedSource,
    /// The source's rows do not start lines.
    Source,
    Both,
    /// Each side is as good as rows of this many bytes can be.
    ShortRows(u32),
    /// `.ca` reads its source from L1, whose banks the lanes meet in.
    SourceBanks,
}

impl CopyConflict {
    /// Whether it fetches no sector twice, and none in part.
    pub fn is_harmless(self) -> bool {
        self.sectors.is_some_and(|sectors| sectors.fetched <= sectors.needed)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conflict {
    Copy(CopyConflict),
    /// No lanes meet in a bank, but the active ones are spread over more phases than their bytes need.
    ScatteredLanes,
    /// Atomics on one word take turns.
    SameWord {
        lanes: u32,
    },
    Strided {
        stride: Stride,
        meeting: BankCollision,
    },
    /// These lanes of the worst request meet in `bank`.
    Irregular {
        lanes: Vec<u32>,
        bank: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stride {
    /// It doubles or halves from step to step.
    Doubling {
        first: u64,
        last: u64,
    },
    /// Each lane has its own element of an array of structs.
    Structs {
        array: Option<String>,
        type_name: String,
        bytes: u64,
    },
    Lanes(Distance),
    /// The rows that ldmatrix or stmatrix is given.
    MatrixRows(Distance),
    /// Runs of `lanes` neighbours each want one address.
    Broadcasts {
        lanes: u32,
        distance: Distance,
    },
    /// Runs of `lanes` neighbours lie in rows that are `pitch` apart.
    Rows {
        group: LaneGroup,
        rows: u32,
        lanes: u32,
        pitch: u64,
    },
    /// Within each run of `lanes` lanes.
    Runs {
        lanes: u32,
        distance: Distance,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Distance {
    pub bytes: u64,
    /// Where it is a whole number of an array's declared rows.
    pub rows: Option<RowsOf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowsOf {
    pub count: u64,
    pub array: Option<String>,
}

/// The lanes that the banks serve together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneGroup {
    Warp,
    Phase,
}

/// How many lanes want different words of one bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BankCollision {
    pub ways: u32,
    /// Where they are all the active lanes of a group.
    pub all_of: Option<LaneGroup>,
    /// Whether each lane covers several banks.
    pub is_wide: bool,
}

impl Cause {
    pub fn conflict(&self) -> Option<&Conflict> {
        match self {
            Self::Replayed { conflict, .. } => Some(conflict),
            _ => None,
        }
    }
}
