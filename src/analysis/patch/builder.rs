//! What compiles a kernel's source for us.

use crate::cuda::Define;
use crate::fix::Replacement;
use crate::profile::Launch;

/// With the compiler's message.
#[derive(Clone, Debug)]
pub struct BuildError(pub String);

/// The kernels that a build made, without a shape or counts.
pub type BuildResult = Result<Vec<Launch>, BuildError>;

/// A build that differs from the profiled one in one macro.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MacroChange {
    pub name: String,
    /// None if the macro is not defined.
    pub value: Option<i64>,
}

pub trait Builder {
    /// Builds the source that a profiled launch comes from, as it is.
    fn unpatched(&mut self, profiled: &Launch) -> BuildResult;

    /// Builds that source once for each set of replacements.
    fn patched(&mut self, profiled: &Launch, candidates: &[&[Replacement]]) -> Vec<BuildResult>;

    /// The macros that flags define for that source.
    fn defines(&self, profiled: &Launch) -> Vec<Define>;

    /// Builds that source with one set of replacements, once for each change. Empty if its flags cannot be changed.
    fn with_macros(
        &mut self,
        profiled: &Launch,
        replacements: &[Replacement],
        changes: &[MacroChange],
    ) -> Vec<BuildResult>;

    /// Whether the user asked for this build, so that nothing is patched if it fails.
    fn is_required(&self) -> bool;
}
