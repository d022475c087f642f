//! Why a line has excess. Distances are bytes.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Replay reproduced the counts.
    Replayed {
        conflict: Conflict,
        with_inferred_arguments: bool,
    },
    DataDependent,
    NeedsArgument,
    NotReproduced,
    NotModelled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// No lanes meet in a bank, but the active ones are spread over more phases than their bytes need.
    ScatteredLanes,
    /// Atomics on one word take turns.
    SameWord {
        lanes: u32,
    },
    Strided {
        stride: Stride,
        meeting: Meeting,
    },
    /// These lanes of the worst request meet in `bank`.
    Irregular {
        lanes: Vec<u32>,
        bank: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stride {
    /// It doubles from step to step.
    Doubling {
        least: u64,
        most: u64,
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
pub struct Meeting {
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
