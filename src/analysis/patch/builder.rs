//! Declares what the patch checks need from a compiler. `project::build` implements it, with nvcc or with the user's
//! own build command.

use crate::cuda::Define;
use crate::fix::Replacement;
use crate::profile::Launch;

/// A build failed. Holds the compiler's message.
#[derive(Clone, Debug)]
pub struct BuildError(pub String);

/// The kernels that a build made. They are compiled code only, and have not been given a launch or counts yet.
pub type BuildResult = Result<Vec<Launch>, BuildError>;

/// A build that differs from the profiled one in one macro.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MacroChange {
    pub name: String,
    /// The macro's new value. None if the build leaves it undefined.
    pub value: Option<i64>,
}

/// Compiles the source file that a profiled launch comes from, with or without edits.
pub trait Builder {
    /// Builds the source that a profiled launch comes from, as it is.
    fn unpatched(&mut self, profiled: &Launch) -> BuildResult;

    /// Builds the launch's source once for each set of replacements. The results are in the order of `candidates`.
    fn patched(&mut self, profiled: &Launch, candidates: &[&[Replacement]]) -> Vec<BuildResult>;

    /// The macros that the compiler's `-D` options define for the launch's source.
    fn defines(&self, profiled: &Launch) -> Vec<Define>;

    /// Builds the launch's source with one set of replacements, once for each change. Returns nothing if this builder
    /// cannot change the compiler's options.
    fn with_macros(
        &mut self,
        profiled: &Launch,
        replacements: &[Replacement],
        changes: &[MacroChange],
    ) -> Vec<BuildResult>;

    /// Whether the user asked for this build, so that nothing is patched if it fails.
    fn is_required(&self) -> bool;
}
