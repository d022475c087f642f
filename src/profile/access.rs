//! The kinds of shared-memory access, and their cost in wavefronts.
//!
//! A request is one execution of an access by one warp. The hardware serves it in one or more wavefronts, and bank
//! conflicts make it take more than the ideal number. `sass` tells an instruction's [`SharedOp`], and `gpu` has the
//! bank rule for each.

use serde::Serialize;

/// How an instruction uses shared memory. Each kind has its own bank rule or its own counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum AccessKind {
    Load,
    Store,
    /// PTX's `ldmatrix`, which is `LDSM` in SASS.
    MatrixLoad,
    /// PTX's `stmatrix`, which is `STSM` in SASS.
    MatrixStore,
    /// Any atomic that is not an `Increment`, a `CompareAndSwap` or a `TrySwap`.
    Atomic,
    /// An atomic increment by one, which merges the lanes that address the same word.
    Increment,
    CompareAndSwap,
    /// `ATOMS.CAST`, one try of the compare-and-swap loop that a float atomic compiles to. It serves one lane of each
    /// bank, and the others try again.
    TrySwap,
    /// `cp.async.ca`, a copy from global to shared memory that passes through L1.
    Copy,
    /// `cp.async.cg`, a copy that bypasses L1. The hardware's shared-memory counters do not see it.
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

    /// Whether this is either form of `cp.async`.
    pub fn is_copy(self) -> bool {
        matches!(self, Self::Copy | Self::BypassCopy)
    }

    /// Whether this is `ldmatrix` or `stmatrix`.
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

/// The wavefronts of an instruction, a line or a launch, as ncu's Source page counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Cost {
    /// The wavefronts taken, or `None` if the input holds only the excess.
    pub wavefronts: Option<u64>,
    /// The wavefronts that the best layout would take, or `None` if the input holds only the excess.
    pub ideal: Option<u64>,
    /// The wavefronts beyond the ideal.
    pub excess: u64,
}

impl Cost {
    pub const ZERO: Self = Self { wavefronts: Some(0), ideal: Some(0), excess: 0 };

    /// Completes a cost from the figures that an input has. Any two give the third, and the excess can also stand
    /// alone. Returns `None` if the excess cannot be told.
    pub fn from_parts(wavefronts: Option<u64>, ideal: Option<u64>, excess: Option<u64>) -> Option<Self> {
        let excess = match (wavefronts, ideal) {
            (Some(taken), Some(ideal)) => taken.saturating_sub(ideal),
            _ => excess?,
        };
        Some(Self {
            wavefronts: wavefronts.or(ideal.map(|ideal| ideal.saturating_add(excess))),
            ideal: ideal.or(wavefronts.map(|taken| taken.saturating_sub(excess))),
            excess,
        })
    }

    /// The wavefronts as a multiple of the ideal, if both are known and the ideal is not zero.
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
