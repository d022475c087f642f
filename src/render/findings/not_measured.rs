use crate::diagnose::findings::not_measured::{CounterHint, NotMeasured};
use crate::profile::Form;
use crate::render::words::{counted, percent};

pub const MANUAL: &str = "
The input lacks something that the answer needs. Missing is never taken as zero.

The verdict needs the Source counters. ncu's default set and the hardware counter alone cannot give
it, and ncu collects no Source counters for a graph that it profiles as a whole. Lines need
`-lineinfo`, and their text `--import-source yes` or `--source-root`. The time at stake needs the
use of L1, L2, DRAM and the SM.

This gets all of it: compile with `nvcc -lineinfo`, then run
`ncu --metrics $(smemlens metrics) --import-source yes -o report ./program`. So does `--set full`.
";

const CAPTURE: &str = "`ncu --set full --import-source yes -o report ./program` \
                       (faster: `--metrics $(smemlens metrics)` in place of `--set full`)";
const SOURCE_PAGE: &str = "`ncu --import REPORT --page source --print-source cuda,sass --csv`";

pub fn message(finding: &NotMeasured) -> String {
    match *finding {
        NotMeasured::SourceCounters { counter, form, is_graph } => source_counters(counter, form, is_graph),
        NotMeasured::Metrics { lacks_counter, lacks_throughputs, is_other_page } => {
            let missing = [
                lacks_counter.then_some("ncu's hardware counter"),
                lacks_throughputs.then_some("the throughput figures that give the time at stake"),
            ];
            let missing = missing.into_iter().flatten().collect::<Vec<_>>().join(" and ");
            if is_other_page {
                format!("This page lacks {missing}. Give the raw page too: `ncu --import REPORT --page raw --csv`.")
            } else {
                format!("Not collected: {missing}. Run {CAPTURE}.")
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
        NotMeasured::LineInformation { is_page: false } => {
            "No line information, so instructions stand in for lines. Compile with `nvcc -lineinfo`.".into()
        }
        NotMeasured::LineInformation { is_page: true } => format!(
            "This page has no lines, so instructions stand in for them. Compile with `nvcc -lineinfo`, and export \
             {SOURCE_PAGE}."
        ),
        NotMeasured::CallSites(ref place) => format!(
            "A page has no chain of inlined calls, so {place} may be a wrapper. The report itself gives the call sites."
        ),
        NotMeasured::SourceText { ref location, can_import, can_search } => {
            let remedy = match (can_search, can_import) {
                (true, true) => "Give `--source-root DIR`, or profile with `ncu --import-source yes`.",
                (true, false) => "ncu did not find it; give `--source-root DIR`.",
                (false, true) => "It was not found on this disk either; profile with `ncu --import-source yes`.",
                (false, false) => "Neither ncu nor smemlens found it.",
            };
            format!("The text of {location} is not in the input. {remedy}")
        }
        NotMeasured::SourceFile(ref location) => {
            format!("The text of {location} was not found as it was compiled. Give `--source-root DIR`.")
        }
        NotMeasured::LaunchFailed => "The launch failed under ncu. Run the program under \
                                      `compute-sanitizer` to find the fault, and profile it once it runs."
            .into(),
        NotMeasured::Copies(copies) => format!(
            "ncu gave no wavefronts for {} that ran, so that excess is not measured.",
            counted(copies, "cp.async instruction")
        ),
    }
}

fn source_counters(counter: CounterHint, form: Form, is_graph: bool) -> String {
    let hint = hint(counter, form);
    match form {
        _ if is_graph => format!(
            "{hint} ncu has none for a whole graph: profile its kernels with `ncu --graph-profiling node --set full`."
        ),
        Form::SourcePage => "This page shows no excess, but it does not cover the whole kernel. Export \
                             `--page source --print-source cuda,sass --csv` from a report with \
                             `--section SourceCounters`."
            .into(),
        Form::CounterPage => format!("{hint} If the report has them, give the report itself; else run {CAPTURE}."),
        Form::Whole | Form::Compiled => format!("{hint} Run {CAPTURE}."),
    }
}

fn hint(counter: CounterHint, form: Form) -> String {
    match counter {
        CounterHint::Absent if form == Form::CounterPage => {
            "This page shows neither the excess nor the conflict counter.".into()
        }
        CounterHint::Absent => "Neither the Source counters nor the conflict counter were collected.".into(),
        CounterHint::Zero => "The hardware counted no conflict, which suggests that there is none, but the Source \
                              counters that would prove it are missing."
            .into(),
        CounterHint::Alone { conflicts } => format!(
            "The hardware counted {}, but without the Source counters addresses cannot be told from other traffic.",
            counted(conflicts, "conflict")
        ),
        CounterHint::Share { conflicts, share, suggests_addresses } => format!(
            "The hardware counted {}, {} of the shared wavefronts, which {}. The Source counters that would tell \
             are missing.",
            counted(conflicts, "conflict"),
            percent(share),
            if suggests_addresses { "suggests address conflicts" } else { "other L1 traffic alone can cause" }
        ),
    }
}
