//! This words why a conflict got no patch, and what its author can do instead. `analysis::patch` finds the obstacle,
//! and `patch` and `patch_json` print these words.

use super::words::{count, counted, percent, places, some_of};
use super::{adjustment, findings, fix, refusal};
use crate::analysis::compare::effects::VectorSplit;
use crate::analysis::explain::findings::codes_of;
use crate::analysis::explain::findings::not_measured::Toolchain;
use crate::analysis::explain::{Finding, FindingCode, LaunchAnalysis, LineSummary};
use crate::analysis::patch::{
    AdvisedPatch, Breakage, LaunchShape, MacroChange, Mismatch, MismatchKind, PatchDoubt, PatchMeasures, PatchObstacle,
    Rejection, ResultsGap, Slowdown, Unpatched,
};
use crate::fix::{Caution, SourceEdit, TritonOperation};
use crate::profile::Location;
use crate::replay::interpreter::{DataflowDifference, EmulationFailure, ResultsDifference};

/// The most macros that are taken into the list of those that the source tests.
const MAX_NAMED_MACROS: usize = 4;
/// The findings that can explain why no layout helps a line, the most telling first.
const NO_LAYOUT_FINDINGS: [FindingCode; 7] = [
    FindingCode::ClosedLibrary,
    FindingCode::DataDependent,
    FindingCode::AtomicContention,
    FindingCode::Unverified,
    FindingCode::NotPredicted,
    FindingCode::CpAsyncExcess,
    FindingCode::InactiveLanes,
];

/// What checked the patches, or why nothing did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    /// The nvcc that smemlens found.
    Nvcc,
    /// The command that `--build` gives.
    Command,
    /// No nvcc was found.
    NotFound,
    /// `--no-compile` was given.
    TurnedOff,
    /// The plan is for the HTML page, for which nothing is compiled.
    OnPage,
}

impl Compiler {
    /// What the user can do to have a patch compiled.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::NotFound => "put nvcc on PATH, or set CUDA_HOME",
            Self::TurnedOff => "leave out --no-compile",
            Self::OnPage => "`smemlens fix` does that if it finds nvcc",
            Self::Nvcc => "give its flags with --compile-commands or --nvcc-arg",
            Self::Command => "change the command of --build",
        }
    }
}

/// Says why there is no patch, worded to follow "no patch:" and without a full stop.
pub fn reason(unpatched: &Unpatched<'_>, compiler: Compiler) -> String {
    let Unpatched { obstacle, advice, analysis, .. } = unpatched;
    match obstacle {
        PatchObstacle::NotWritten => match advice.map(|advice| (advice.refusal(), &advice.edit)) {
            Some((Some(refusal), _)) => refusal::refusal(refusal),
            Some((_, SourceEdit::InTriton(operation, _))) if *operation != TritonOperation::Unknown => {
                "Triton chooses the layout".into()
            }
            Some((_, SourceEdit::InGluon(_))) => "smemlens knows no parameters of its layout that help".into(),
            _ if analysis.lines.iter().all(|line| line.place.location().is_none()) => {
                let how = findings::not_measured::how_to_get_lines(Toolchain::of(analysis.launch));
                format!("the kernel was compiled without line information. {how}")
            }
            _ if analysis.lines.iter().all(|line| line.text.is_none()) => {
                "its source was not found, or has changed since; give the folder that holds it as --source-root".into()
            }
            _ => "smemlens cannot find the array's declaration in the source".into(),
        },
        PatchObstacle::NoLayout { lines, .. } if lines.is_empty() => {
            "the input has no counts for its instructions".into()
        }
        PatchObstacle::NoLayout { lines, .. } => {
            let places = places(&Vec::from_iter(lines.iter().map(|line| line.place.clone())));
            match why_no_layout(analysis, lines).map(Finding::code) {
                Some(FindingCode::ClosedLibrary) => "the kernel is a library's".into(),
                Some(FindingCode::DataDependent) => format!("loaded data picks the addresses at {places}"),
                Some(FindingCode::Unverified | FindingCode::NotPredicted) => {
                    format!("the addresses at {places} are not known")
                }
                _ => format!("no padding or swizzle helps {places}"),
            }
        }
        PatchObstacle::NotInRoot(file) => {
            format!("{file} is not under the source root, or only as a link; give --source-root")
        }
        PatchObstacle::Changed(file) => format!("{file} has changed since it was compiled; profile it again"),
        PatchObstacle::Ambiguous(file) => {
            format!(
                "several files under the source root have the text of {file}; give the folder of the right one as --source-root"
            )
        }
        PatchObstacle::Generated => {
            "its file is generated from a Python string that was not found, or has changed since; give the script's folder as --source-root".into()
        }
        PatchObstacle::NeedsCompiler if analysis.is_written_in_python() => {
            "it is not sure to gain, and smemlens cannot compile Python to check that".into()
        }
        PatchObstacle::NeedsCompiler if analysis.figures.is_debug_build => {
            "this edit must be compiled and compared with a release build; profile one without `-G`".into()
        }
        PatchObstacle::NeedsCompiler => {
            format!("this edit must first be compiled and checked; {}", compiler.remedy())
        }
        PatchObstacle::NoRoom => "it does not fit together with the kernel's other fixes".into(),
        PatchObstacle::Bystander(other) => format!(
            "it could slow down launch {} of {}, which has the same source and no such conflict",
            other.id, other.name.plain
        ),
        PatchObstacle::Clash => "another launch's patch changes the same code".into(),
        PatchObstacle::Mismatch(found) => mismatch_reason(found, compiler),
        PatchObstacle::Rejected(found) => rejection_reason(found, analysis, compiler),
    }
}

/// Says how our build of the unpatched source differs from the profiled kernel, and which flags may be missing.
fn mismatch_reason(Mismatch { kind, tested_macros }: &Mismatch, compiler: Compiler) -> String {
    let difference = match kind {
        MismatchKind::NoKernel => "the binary lacks that kernel".to_owned(),
        MismatchKind::Memory { built: Some(built), profiled: Some(profiled) } => {
            format!("it has {} of shared memory, and the profiled one {}", counted(*built, "byte"), count(*profiled))
        }
        MismatchKind::Memory { .. } => "it has another amount of shared memory".to_owned(),
        MismatchKind::Conflicts(location) => format!("it has other conflicts at {location}"),
        MismatchKind::Wavefronts { built, profiled } => {
            format!("it takes {}, and the profiled one {}", counted(*built, "wavefront"), count(*profiled))
        }
    };
    let names: Vec<_> = tested_macros.iter().take(MAX_NAMED_MACROS).map(|name| format!("`{name}`")).collect();
    let remedy = match (tested_macros.first(), compiler) {
        (Some(first), Compiler::Nvcc) => format!(
            "The source tests {}: if the profiled build set a macro, add `--nvcc-arg=-D{first}=VALUE` or give --compile-commands",
            some_of(names)
        ),
        (Some(_), _) => {
            format!("The source tests {}: add the profiled build's `-D` flags to the command", some_of(names))
        }
        (None, _) => format!("If the profiled build had other flags, {}", compiler.remedy()),
    };
    format!("the unpatched source does not build to the profiled kernel: {difference}. {remedy}")
}

/// Says what was wrong with a patch once it was compiled.
fn rejection_reason(rejection: &Rejection, analysis: &LaunchAnalysis<'_>, compiler: Compiler) -> String {
    match rejection {
        Rejection::DoesNotBuild(_) => "the patched source does not build".into(),
        Rejection::HasNoEffect if compiler == Compiler::Command => {
            "the build ignores the patched copy; it must read its sources from under the source root".into()
        }
        Rejection::HasNoEffect => "compiled, the edit leaves the kernel's code as it was".into(),
        Rejection::Breaks(breakage, launch) => {
            let harm = match breakage {
                Breakage::CannotLaunch => "a block passes a limit of shared memory or registers",
                Breakage::LeavesBounds => "it leaves the block's shared memory",
                Breakage::Misaligned => "it has a misaligned access",
                Breakage::Dataflow(DataflowDifference::ReadsUnwritten) => "it reads bytes that no thread wrote",
                Breakage::Dataflow(DataflowDifference::OtherWriters) => {
                    "it changes which threads read what which threads wrote"
                }
                Breakage::Results(ResultsDifference::Writes) => "it computes other results",
                Breakage::Results(ResultsDifference::Reads) => "it reads other global memory",
                Breakage::Results(ResultsDifference::Synchronisation)
                | Breakage::Emulation(EmulationFailure::Race(_)) => "threads exchange data with no barrier between",
                Breakage::Emulation(_) => "a block no longer runs to its end",
            };
            let launch =
                launch.as_ref().map_or(String::new(), |launch| format!(" in {}", other_launch(launch, analysis)));
            format!("compiled, {harm}{launch}")
        }
        Rejection::Unproved(gap) => results_gap(gap),
        Rejection::TooManyRegisters { kernel, registers, most_threads } => format!(
            "compiled, {kernel} takes {registers} registers, so that a launch with over {} in a block would fail; \
             `__launch_bounds__` would prevent that",
            counted(*most_threads, "thread")
        ),
        Rejection::LosesResidentBlocks => {
            "compiled, it takes more registers, and a cooperative launch may need all its blocks to fit at once".into()
        }
        Rejection::ChangesQueriedOccupancy => {
            "compiled, it changes how many blocks fit on an SM, which the host asks for and may size its grid by".into()
        }
        Rejection::SplitsIdleVectors => {
            "compiled, it splits vector accesses in code that this launch did not run".into()
        }
        Rejection::ChangesOtherKernel(kernel) => format!("compiled, it also changes {kernel}"),
        Rejection::InOtherBuild(MacroChange { name, value }, other_rejection) => {
            let flag = value.map_or(format!("without `-D{name}`"), |value| format!("with `-D{name}={value}`"));
            format!("in a build {flag}: {}", rejection_reason(other_rejection, analysis, compiler))
        }
        Rejection::Slower(proof) => format!("compiled, it is not expected to be faster ({})", effects(proof)),
        Rejection::SlowerElsewhere(found) => format!("compiled, it is {}", slowdown(found, analysis)),
    }
}

/// Says why a guessed edit cannot be shown to keep the kernel's results.
fn results_gap(gap: &ResultsGap) -> String {
    let line = |location: &Option<Location>| location.as_ref().map_or("some line".to_owned(), Location::to_string);
    let reason = match gap {
        ResultsGap::VaryingAddress(at) | ResultsGap::VaryingOffset(at) => {
            format!("a shared address at {} depends on an argument or on data", line(at))
        }
        ResultsGap::Unfollowed(at) => format!("smemlens cannot emulate {}", line(at)),
        ResultsGap::NeverRan(at) => format!("no trial run of the kernel reached {}", line(at)),
    };
    format!("the edit is not shown to keep the results, since {reason}")
}

/// Says why a patch that is faster is only advice, worded to follow "no patch:".
pub fn doubt(AdvisedPatch { patch, doubt }: &AdvisedPatch<'_>, compiler: Compiler) -> String {
    match doubt {
        PatchDoubt::Refused(refusal) => refusal::refusal(refusal),
        PatchDoubt::Unproved(rejection) => rejection_reason(rejection, patch.analysis, compiler),
    }
}

/// Says how much slower a patch makes another launch, worded to follow "it is".
pub fn slowdown(Slowdown { launch, time }: &Slowdown, profiled: &LaunchAnalysis<'_>) -> String {
    format!("estimated to be {} slower in {}", percent(time - 1.0), other_launch(launch, profiled))
}

/// Names a launch by how it differs from the profiled one.
fn other_launch(launch: &LaunchShape, profiled: &LaunchAnalysis<'_>) -> String {
    let mut differences = Vec::new();
    if let Some(grid) = launch.grid.filter(|&grid| Some(grid) != profiled.launch.grid) {
        differences.push(format!("grid {grid}"));
    }
    if Some(launch.block) != profiled.launch.block {
        differences.push(format!("block {}", launch.block));
    }
    differences.extend(launch.varied.iter().map(|argument| format!("argument {} = {}", argument.name, argument.value)));
    let with = if differences.is_empty() { String::new() } else { format!(" with {}", differences.join(" and ")) };
    format!("a launch of {}{with}", launch.kernel)
}

/// Lists a compiled patch's side effects: on vector accesses, registers, spills and the blocks on an SM.
pub fn effects(proof: &PatchMeasures) -> String {
    let split =
        |split: &VectorSplit| format!("some {}-bit accesses split into {}-bit ones", split.from_bits, split.to_bits);
    let mut effects: Vec<_> = proof.splits.iter().map(split).collect();
    effects.dedup();
    if effects.is_empty() {
        effects.push("no vector split".to_owned());
    }
    match proof.registers {
        Some([before, after]) if before == after => effects.push(format!("{after} registers as before")),
        Some([before, after]) => effects.push(format!("{after} registers instead of {before}")),
        None => {}
    }
    if proof.more_stack_bytes > 0 {
        effects.push(format!("{} more of spills", counted(proof.more_stack_bytes.into(), "byte")));
    }
    if let Some([before, after]) = proof.blocks_per_sm
        && before != after
    {
        effects.push(format!("an SM holds {} instead of {before}", counted(after, "block")));
    }
    effects.join(", ")
}

/// The finding that explains why no layout helps the worst of `lines`, or the whole kernel if there are none.
fn why_no_layout<'a>(analysis: &'a LaunchAnalysis<'_>, lines: &[&LineSummary]) -> Option<&'a Finding> {
    let Some(worst) = lines.first() else { return analysis.finding(FindingCode::NotMeasured) };
    let of_line: Vec<_> = codes_of(worst).collect();
    // A line without causes was not replayed, and a finding on the whole kernel says why.
    let applies =
        |code: &&FindingCode| **code == FindingCode::ClosedLibrary || worst.parts.is_empty() || of_line.contains(code);
    NO_LAYOUT_FINDINGS.iter().filter(applies).find_map(|&code| analysis.finding(code))
}

/// What to know before following the advice, a sentence each. The reason why it is no patch has been given.
pub fn advice_cautions(unpatched: &Unpatched<'_>) -> Vec<String> {
    let cautions = unpatched.advice.into_iter().flat_map(|advice| &advice.cautions);
    cautions.filter(|caution| !matches!(caution, Caution::Refused(_))).map(fix::caution).collect()
}

/// Says what the author can do by hand: make the advised change, keep the layout if builds refuted the best one, or
/// follow the finding that explains why no layout helps.
pub fn advice(Unpatched { advice, best, analysis, obstacle, .. }: &Unpatched<'_>) -> String {
    match (advice, best) {
        (Some(advice), _) => format!("{}.", fix::change(advice)),
        (None, Some(refuted)) => {
            let alternatives = analysis.fixes().iter().filter(|fix| fix.is_alternative_to(refuted));
            // Giving the elements to other lanes can help where no layout does.
            match alternatives.flat_map(|fix| &fix.cautions).find(|caution| matches!(caution, Caution::Interleave(_))) {
                Some(lane_order) => fix::caution(lane_order),
                None => "keep the layout, since none that was compiled is better for every launch.".into(),
            }
        }
        (None, None)
            if let PatchObstacle::NoLayout { fruitless, .. } = obstacle
                && !fruitless.is_empty() =>
        {
            let mut tried: Vec<_> = fruitless.iter().map(|tried| adjustment::name(&tried.kind)).collect();
            tried.dedup();
            format!("keep the code, since none of these is expected to be faster once compiled: {}.", tried.join("; "))
        }
        (None, None) => {
            let lines = if let PatchObstacle::NoLayout { lines, .. } = obstacle { &lines[..] } else { &[] };
            let finding = why_no_layout(analysis, lines);
            finding.map_or("change which lane takes which element.".into(), findings::remedy)
        }
    }
}
