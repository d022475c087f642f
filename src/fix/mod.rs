//! Finds a better layout for each shared array of a launch, and writes it into the CUDA source.
//!
//! The input is replay's evidence, which has the addresses of each access, and the parsed source if there is any. The
//! output is a list of [`LayoutFix`]es, whose savings in time `analysis` estimates, and which it combines into patches.
//! The work has five parts, and each imports only from those before it:
//!
//! - `arrays` decides which accesses touch which array.
//! - `layouts` defines the kinds of layout, one file each, and *prices* a layout: it counts the wavefronts that the
//!   replayed requests would take under it.
//! - `rewrite` turns a layout into replacements of source text, or refuses and names the line that is in the way.
//! - `search` tries the candidates for each array and ranks those that help.
//! - `adjustments` guesses at edits that no proof covers, for the compiler to check.

// Each module imports only from those that are declared before it here.
mod formula;

mod refusal;

mod arrays;

mod layouts;

mod rewrite;

mod proposal;

mod search;

mod adjustments;

mod seen_launches;

pub use self::adjustments::{
    Adjustment, AdjustmentKind, Adjustments, LaneOrder, LaneScheme, PitchChange, TemplateChange,
};
pub use self::arrays::{PlacedArray, PlacedArrays};
pub use self::formula::Formula;
pub use self::layouts::{
    ArrayWorkload, CandidateLayouts, CuteSwizzle, Layout, MATRIX_PITCH_BYTES, PitchRounding, Placement,
    RepeatedRequest, RowSwizzle, SourceEdit, SwizzleKey, SwizzledIndex, TritonOperation,
};
pub use self::proposal::{BlocksPerSm, Caution, Interleaving, LayoutFix, combined_change};
pub use self::refusal::{Refusal, RefusalReason};
pub use self::rewrite::{Replacement, combined, speaks_of_layout};
pub use self::search::fixes;
pub use self::seen_launches::SeenLaunches;
