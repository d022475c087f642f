//! What compiles a kernel's source for us.

use crate::fix::Replacement;
use crate::profile::Launch;

/// With the compiler's message.
#[derive(Clone, Debug)]
pub struct BuildError(pub String);

/// The kernels that a build made, without a shape or counts.
pub type Built = Result<Vec<Launch>, BuildError>;

pub trait Builder {
    /// Builds the source that a profiled launch comes from, as it is.
    fn unpatched(&mut self, profiled: &Launch) -> Built;

    /// Builds that source once for each set of replacements.
    fn patched(&mut self, profiled: &Launch, candidates: &[&[Replacement]]) -> Vec<Built>;

    /// Whether the user asked for this build, so that nothing is patched if it fails.
    fn is_required(&self) -> bool;
}
