//! Checks a patch in builds with other flags.
//!
//! Each such build changes one macro that the source tests or that a flag sets: it turns a switch on or off, or gives a
//! size another value. If the unpatched source compiles so, the patched one must compile too and behave the same.

use std::sync::Arc;

use super::builder::{BuildError, Builder, MacroChange};
use super::comparison::{Likelihood, Rejection, UnpatchedBuild};
use super::other_launches::OtherLaunches;
use crate::analysis::explain::LaunchAnalysis;
use crate::cuda::{Define, compared_number, defined_number, tested_macros};
use crate::fix::Replacement;
use crate::profile::{FileOrigin, Launch, Location};

const MAX_BUILDS: usize = 8;
/// A patch may stop a build with a size that we guessed by one of these errors, since that is loud and names its cause.
const ALLOWED_ERRORS: [&str; 2] = ["relies on this", "too much shared data"];

pub struct OtherBuilds<'a> {
    analysis: &'a LaunchAnalysis<'a>,
    builds: Vec<OtherBuild<'a>>,
}

struct OtherBuild<'a> {
    change: MacroChange,
    likelihood: Likelihood,
    launches: OtherLaunches<'a>,
}

impl<'a> OtherBuilds<'a> {
    /// Compiles the unpatched source in each. `instances` are those of the kernel's template in the profiled build.
    pub fn new(
        analysis: &'a LaunchAnalysis<'a>,
        baseline: &UnpatchedBuild<'_>,
        instances: &[Launch],
        builder: &mut dyn Builder,
    ) -> Self {
        let changes = changes(analysis.launch, &builder.defines(analysis.launch));
        let mut builds = Vec::new();
        for (built, (change, likelihood)) in
            builder.with_macros(analysis.launch, &[], &only_changes(&changes)).into_iter().zip(changes)
        {
            let mut kernels = built.unwrap_or_default();
            kernels.retain(|kernel| kernel.name.function() == analysis.launch.name.function());
            // The same code may still come from other text around it, which the patch must not break.
            let is_new = |kernel: &Launch| instances.iter().all(|known| known.code() != kernel.code());
            if !kernels.is_empty() {
                kernels.retain(is_new);
                let launches = OtherLaunches::in_other_build(analysis, kernels, baseline, likelihood);
                builds.push(OtherBuild { change, likelihood, launches });
            }
        }
        Self { analysis, builds }
    }

    pub fn check(
        &self,
        replacements: &[Replacement],
        extra_bytes: u64,
        baseline: &UnpatchedBuild<'_>,
        builder: &mut dyn Builder,
    ) -> Result<(), Rejection> {
        let changes: Vec<_> = self.builds.iter().map(|build| build.change.clone()).collect();
        for (built, OtherBuild { change, likelihood, launches }) in
            builder.with_macros(self.analysis.launch, replacements, &changes).into_iter().zip(&self.builds)
        {
            let outcome = match built {
                Ok(kernels) => launches.check(&kernels, extra_bytes, baseline.estimator.as_ref()).map(drop),
                Err(BuildError(message))
                    if *likelihood == Likelihood::AfterAnEdit
                        && ALLOWED_ERRORS.iter().any(|words| message.contains(words)) =>
                {
                    Ok(())
                }
                Err(BuildError(message)) => Err(Rejection::DoesNotBuild(message)),
            };
            outcome.map_err(|rejection| Rejection::InOtherBuild(change.clone(), Box::new(rejection)))?;
        }
        Ok(())
    }
}

fn only_changes(changes: &[(MacroChange, Likelihood)]) -> Vec<MacroChange> {
    changes.iter().map(|(change, _)| change.clone()).collect()
}

/// The text of the author's files, those with the kernel's code first.
fn own_texts(launch: &Launch) -> Vec<String> {
    let is_own = |file: &Arc<str>| Location { file: file.clone(), line: 1 }.origin() != FileOrigin::Toolkit;
    let mut own: Vec<_> = launch.sources.0.iter().filter(|(file, _)| is_own(file)).collect();
    own.sort_by_key(|&(file, _)| Some(file) != launch.kernel_file());
    own.iter().map(|(_, source)| source.lines.values().map(String::as_str).collect::<Vec<_>>().join("\n")).collect()
}

/// The macros that the author's files test, those of the kernel's own file first.
pub fn macros_of(launch: &Launch) -> Vec<String> {
    let mut names = Vec::new();
    for name in own_texts(launch).iter().flat_map(|text| tested_macros(text)) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// Each macro's first change comes before any second one.
fn changes(launch: &Launch, defines: &[Define]) -> Vec<(MacroChange, Likelihood)> {
    let (texts, mut names) = (own_texts(launch), macros_of(launch));
    let is_used = |name: &String| !names.contains(name) && texts.iter().any(|text| text.contains(name));
    names.extend(defines.iter().map(|define| define.name.clone()).filter(is_used).collect::<Vec<_>>());
    let mut ranked = Vec::new();
    for name in names {
        let by_flag = defines.iter().rfind(|define| define.name == name);
        let number = match by_flag {
            Some(define) => define.body.parse().ok(),
            None => texts.iter().find_map(|text| defined_number(text, &name)),
        };
        let (mut switches, sizes) = match (number, by_flag) {
            (Some(size @ 2..), _) => (Vec::new(), vec![size.saturating_mul(2), size - 1, size / 2]),
            (Some(1), Some(_)) => (vec![None], vec![4]),
            (Some(1), None) => (vec![Some(0)], vec![4]),
            (None, Some(_)) => (vec![None], Vec::new()),
            _ => (vec![Some(1)], Vec::new()),
        };
        // One of these is past the threshold, whether the test is `>`, `>=` or `==`.
        let threshold = texts.iter().filter_map(|text| compared_number(text, &name)).max().filter(|&number| number > 0);
        for value in threshold.into_iter().flat_map(|number| [number, number.saturating_add(1)]) {
            if number != Some(value) && !switches.contains(&Some(value)) {
                switches.push(Some(value));
            }
        }
        let switches = switches.into_iter().map(|value| (value, Likelihood::Possible));
        let values = switches.chain(sizes.into_iter().map(|size| (Some(size), Likelihood::AfterAnEdit)));
        let change = |(rank, (value, likelihood))| (rank, (MacroChange { name: name.clone(), value }, likelihood));
        ranked.extend(values.enumerate().map(change));
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, change)| change).take(MAX_BUILDS).collect()
}
