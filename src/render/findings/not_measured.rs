//! This is the manual page and the message of the finding `not-measured`, which says that the input lacks a
//! measurement. `analysis::explain::findings::not_measured` decides when it applies.

use crate::analysis::explain::Impossibility;
use crate::analysis::explain::findings::not_measured::{NotMeasured, Toolchain};
use crate::analysis::explain::hint::CounterHint;
use crate::profile::InputForm;
use crate::render::capture;
use crate::render::hint::hint;
use crate::render::words::counted;

pub const MANUAL: &str = "
The input lacks something that the answer needs. Missing is never taken as zero.

The verdict needs the Source counters. ncu's default set and the hardware counter alone cannot give
it, and ncu collects no Source counters for a graph that it profiles as a whole. Lines need
`-lineinfo`, and their text `--import-source yes` or `--source-root`. The time at stake needs the
use of L1, L2, DRAM and the SM.

This gets all of it: compile with `nvcc -lineinfo`, then profile with `--set full`, or as
`smemlens help metrics` shows.
";

/// The command that exports a report's Source page, with both source lines and instructions.
const SOURCE_PAGE: &str = "`ncu --import REPORT --page source --print-source cuda,sass --csv`";

pub fn message(finding: &NotMeasured) -> String {
    match *finding {
        NotMeasured::SourceCounters { ref hint, form, is_graph } => source_counters(hint.as_ref(), form, is_graph),
        NotMeasured::Impossible(impossibility) => {
            let counts = match impossibility {
                Impossibility::AccessesWithoutWavefronts => "shared accesses ran and took no wavefront",
                Impossibility::ExcessAboveWavefronts => "there is more excess than there are wavefronts",
                Impossibility::TooManyConflicts => "there are more conflicts than wavefronts",
            };
            format!("The measurement is impossible: by its counts, {counts}. Run {}.", capture_command())
        }
        NotMeasured::Summed => "Its figures add up several runs, as `ReportMergeTool -a sum` leaves them, so they do \
                                not tell the time at stake. Give one of the reports that were merged."
            .into(),
        NotMeasured::Metrics { lacks_counter, lacks_throughputs, is_other_page } => {
            let missing = [
                lacks_counter.then_some("ncu's hardware counter"),
                lacks_throughputs.then_some("the throughput figures that give the time at stake"),
            ];
            let missing = missing.into_iter().flatten().collect::<Vec<_>>().join(" and ");
            if is_other_page {
                format!("This page lacks {missing}. Give the raw page too: `ncu --import REPORT --page raw --csv`.")
            } else {
                format!("Not collected: {missing}. Run {}.", capture_command())
            }
        }
        NotMeasured::Instructions => format!(
            "The input has totals but no instructions. For the lines, give the report, or its source page too: \
             {SOURCE_PAGE}."
        ),
        NotMeasured::OtherFiles => format!(
            "This view has the lines of one file and no instructions. For all of them, give the report or \
             {SOURCE_PAGE}."
        ),
        NotMeasured::LineInformation { is_page: false, toolchain } => {
            format!("No line information, so instructions stand in for lines. {}.", how_to_get_lines(toolchain))
        }
        NotMeasured::LineInformation { is_page: true, toolchain } => format!(
            "This page has no lines, so instructions stand in for them. {}. Then export {SOURCE_PAGE}.",
            how_to_get_lines(toolchain)
        ),
        NotMeasured::Script(ref location) => format!(
            "{location} was generated from a Python string that was not found, or has changed since. Run smemlens in the \
             folder of its script, or give that as `--source-root DIR`."
        ),
        NotMeasured::CallSites(ref place) => format!(
            "A page has no chain of inlined calls, so {place} may be a wrapper. The report itself gives the call sites."
        ),
        NotMeasured::SourceText { ref location, may_be_string: true, .. } => format!(
            "The text of {location} is not in the input. Give its folder as `--source-root DIR`, or, if it was a Python \
             string, the folder of that script."
        ),
        NotMeasured::SourceText { ref location, can_import, can_search, .. } => {
            let remedy = match (can_search, can_import) {
                (true, true) => "Give `--source-root DIR`, or profile with `ncu --import-source yes`.",
                (true, false) => "ncu did not find it; give `--source-root DIR`.",
                (false, true) => "It was not found on this disk either; profile with `ncu --import-source yes`.",
                (false, false) => "Neither ncu nor smemlens found it.",
            };
            format!("The text of {location} is not in the input. {remedy}")
        }
        NotMeasured::SourceFile(ref location) => {
            format!(
                "The text of {location} was not found, or has changed since it was compiled. Give `--source-root DIR`."
            )
        }
        NotMeasured::LaunchFailed => "The launch failed under ncu. Run the program under \
                                      `compute-sanitizer` to find the fault, and profile it once it runs."
            .into(),
        NotMeasured::Copies(copies) => format!(
            "ncu gave no wavefronts for {} that ran, so that excess is not measured.",
            copies.map_or("a cp.async".into(), |copies| counted(copies, "cp.async instruction"))
        ),
    }
}

/// Says how each framework is told to record lines, without a full stop.
pub fn how_to_get_lines(toolchain: Toolchain) -> &'static str {
    match toolchain {
        Toolchain::Nvcc => "Compile with `nvcc -lineinfo`, which in CMake is `-DCMAKE_CUDA_FLAGS=-lineinfo`",
        Toolchain::Numba => "Declare the kernel with `@cuda.jit(lineinfo=True)`",
        Toolchain::Python => {
            "CuPy takes `options=(\"-lineinfo\",)`, PyTorch's `load_inline` `extra_cuda_cflags=[\"-lineinfo\"]`, and cuda.core \
             `ProgramOptions(lineinfo=True)`. An extension that nvcc has built needs `-lineinfo` in its build"
        }
    }
}

/// The message for missing Source counters: what the other counters suggest, and how to get the missing ones for this
/// form of input.
fn source_counters(counters: Option<&CounterHint>, form: InputForm, is_graph: bool) -> String {
    let hint = match counters {
        Some(counters) => hint(counters),
        None if form == InputForm::CounterPage => "This page shows neither the excess nor the conflict counter.".into(),
        None => "Neither the Source counters nor the conflict counter were collected.".into(),
    };
    match form {
        _ if is_graph => {
            format!("{hint} ncu has none for a whole graph: profile its kernels with `{}`.", capture::graph_nodes())
        }
        InputForm::SourcePage => format!(
            "This page does not give the shared wavefronts of the whole kernel: it lacks their columns, has n/a in \
             them, or shows one file. Export {SOURCE_PAGE} from a report with `--section SourceCounters`."
        ),
        InputForm::CounterPage => {
            format!("{hint} If the report has more, give the report itself. Else run {}.", capture_command())
        }
        InputForm::Whole | InputForm::Compiled => format!("{hint} To get them, run {}.", capture_command()),
    }
}

/// The two ways to collect everything.
fn capture_command() -> String {
    format!("`smemlens profile -- ./program`, or `{}`", capture::full())
}
