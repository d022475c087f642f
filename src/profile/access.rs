//! Kinds of shared access and what they cost.

use serde::Serialize;

/// How an instruction uses shared memory. Each kind has its own bank rule or its own counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum AccessKind {
    Load,
    Store,
    /// `ldmatrix`
    MatrixLoad,
    /// `stmatrix`
    MatrixStore,
    Atomic,
    /// An atomic increment by one, which merges lanes on a word.
    Increment,
    CompareAndSwap,
    /// `ATOMS.CAST`, one try of a float atomic. It serves one lane of each bank, and the others try again.
    TrySwap,
    /// `cp.async.ca`
    Copy,
    /// `cp.async.cg`, which the hardware's shared counters do not see.
    BypassCopy,
    /// `wgmma`, which reads through descriptors and has no lane addresses.
    TensorRead,
}

impl AccessKind {
    pub fn is_load(self) -> bool {
        matches!(self, Self::Load | Self::MatrixLoad)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::Increment | Self::CompareAndSwap | Self::TrySwap)
    }

    pub fn is_copy(self) -> bool {
        matches!(self, Self::Copy | Self::BypassCopy)
    }

    pub fn is_matrix(self) -> bool {
        matches!(self, Self::MatrixLoad | Self::MatrixStore)
    }

    /// What a programmer calls one such access.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::MatrixLoad => "ldmatrix load",
            Self::MatrixStore => "stmatrix store",
            Self::Atomic | Self::Increment => "atomic",
            Self::CompareAndSwap | Self::TrySwap => "compare-and-swap",
            Self::Copy | Self::BypassCopy => "cp.async fill",
            Self::TensorRead => "wgmma read",
        }
    }
}

/// A kind of shared access and its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedOp {
    pub kind: AccessKind,
    /// Bytes at each lane's address.
    pub bytes: u32,
    /// Lanes that give an address: 8 for each matrix of `ldmatrix` and `stmatrix`, else 32.
    pub lanes: u32,
}

/// Wavefronts as the Source page counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Cost {
    /// Wavefronts taken; none where the input holds the excess alone.
    pub wavefronts: Option<u64>,
    /// Wavefronts that the best layout would take; none likewise.
    pub ideal: Option<u64>,
    /// Wavefronts minus ideal.
    pub excess: u64,
}

impl Cost {
    pub const ZERO: Self = Self { wavefronts: Some(0), ideal: Some(0), excess: 0 };

    /// Any two of the figures give the third; the excess can also stand alone.
    pub fn from_parts(wavefronts: Option<u64>, ideal: Option<u64>, excess: Option<u64>) -> Option<Self> {
        let excess = wavefronts.zip(ideal).map(|(taken, ideal)| taken.saturating_sub(ideal)).or(excess)?;
        Some(Self {
            wavefronts: wavefronts.or(ideal.map(|ideal| ideal.saturating_add(excess))),
            ideal: ideal.or(wavefronts.map(|taken| taken.saturating_sub(excess))),
            excess,
        })
    }

    /// Wavefronts as a multiple of the ideal.
    pub fn ratio(self) -> Option<f64> {
        let ideal = self.ideal.filter(|&ideal| ideal > 0)?;
        Some(self.wavefronts? as f64 / ideal as f64)
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let add = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        costs.fold(Self::ZERO, |sum, cost| Self {
            wavefronts: add(sum.wavefronts, cost.wavefronts),
            ideal: add(sum.ideal, cost.ideal),
            excess: sum.excess.saturating_add(cost.excess),
        })
    }
}
