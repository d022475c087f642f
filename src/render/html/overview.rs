//! This builds the page's data as a whole: what inputs it was made from, what is wrong with them, and the list of
//! kernels. `answer` adds the details of each kernel.

use std::collections::BTreeSet;

use serde_json::Error;
use xxhash_rust::xxh3::xxh3_64;

use super::answer::PageBuilder;
use super::data::{HeatColour, Page, PageApplication, PageKernel, SortKeys};
use super::patches::PagePatches;
use crate::analysis::explain::{Diagnosis, FindingCode, LaunchAnalysis, LaunchGroup, Verdict};
use crate::profile::file_name;
use crate::render::heat::Heat;
use crate::render::names::ShortNames;
use crate::render::words::{counted, duration, percent, percent_range, some_of};
use crate::render::{findings, headline, hint, phrases};

/// Builds all the data of the page, with the kernels worst first.
pub fn page<'a>(diagnosis: &'a Diagnosis<'a>, errors: &[String], patches: &'a PagePatches) -> Result<Page<'a>, Error> {
    let (names, with_input) = (ShortNames::of(diagnosis), phrases::has_several_inputs(diagnosis));
    let mut builder = PageBuilder::new(diagnosis, patches);
    let mut kernels = Vec::new();
    for group in &diagnosis.groups {
        let analysis = &diagnosis.launches[group.worst];
        let (lead, sentence) = headline::headline(analysis);
        kernels.push(PageKernel {
            id: link_id(analysis),
            name: names.short(analysis.kernel()).to_owned(),
            full: builder.parts.add(&**analysis.kernel())?,
            about: phrases::launch_description(analysis, group.members.len(), with_input),
            verdict: analysis.verdict(),
            label: headline::label(analysis),
            stake: stake(group, analysis),
            origin: origin(analysis, with_input),
            order: SortKeys {
                cost: analysis.savings.excess_cost.map(|cost| cost.estimate as f32),
                excess: analysis.figures.excess(),
                time: analysis.duration_ns(),
            },
            lead,
            sentence,
            code: analysis.counter_and_code.map(hint::counter_and_code),
            application: analysis.application_share.map(phrases::application_share),
            details: builder.details(group.worst)?,
        });
    }
    let inputs: BTreeSet<_> = diagnosis.launches.iter().map(|analysis| file_name(analysis.input())).collect();
    let inputs = some_of(inputs.into_iter().map(str::to_owned).collect());
    let codes: BTreeSet<FindingCode> =
        diagnosis.worst_launches().flat_map(phrases::notes).map(|note| note.code()).collect();
    let faults = faults(diagnosis, errors);
    Ok(Page {
        summary: format!("{} in {inputs}", counted(diagnosis.launches.len() as u64, "launch")),
        warnings: phrases::warnings(diagnosis.profiles)
            .into_iter()
            .filter(|warning| !faults.contains(warning))
            .collect(),
        faults,
        sources_read: &diagnosis.sources_read,
        heat: (0..Heat::LABELS.len())
            .map(Heat)
            .map(|heat| HeatColour { rgb: heat.rgb(), dark: heat.is_dark() })
            .collect(),
        manual: codes.into_iter().map(|code| (code, findings::manual(code).collect())).collect(),
        kernels,
        application: application(diagnosis, &names),
        parts: builder.parts,
    })
}

/// The reasons why the page may not show all of the run: the errors in reading, and the faults of other inputs.
fn faults(diagnosis: &Diagnosis<'_>, errors: &[String]) -> Vec<String> {
    let mut faults = errors.to_vec();
    for profile in diagnosis.profiles {
        let prefix = format!("{}: ", profile.input);
        if let Some(fault) = &profile.fault
            && !errors.iter().any(|error| error.starts_with(&prefix))
        {
            faults.push(prefix + fault);
        }
    }
    faults
}

/// The name by which a link opens a kernel: its function, a hash of what makes launches one group, and a hash of the
/// input's whole path. The path has a hash of its own because it changes when the report is moved.
fn link_id(analysis: &LaunchAnalysis<'_>) -> String {
    let launch = analysis.launch;
    let [grid, block] = [launch.grid, launch.block].map(|size| size.map(|size| size.0));
    let input = file_name(analysis.input());
    let key = serde_json::json!([input, analysis.kernel(), grid, block, launch.shared_bytes(), analysis.verdict()]);
    let function = launch.name.function().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_');
    let [group, path] = [&key.to_string(), analysis.input()].map(|text| xxh3_64(text.as_bytes()));
    format!("{}-{:012x}-{:06x}", function.take(40).collect::<String>(), group >> 16, path >> 40)
}

/// What a group's conflicts cost, for the list. Without an estimate, it is the kernel's share of the application's time.
fn stake(group: &LaunchGroup, analysis: &LaunchAnalysis<'_>) -> Option<String> {
    let of_application = analysis.application_share.map(|share| format!("{} of the application", percent(share)));
    if analysis.verdict() != Verdict::AddressConflicts {
        return of_application;
    }
    let Some(cost) = analysis.savings.excess_cost else { return of_application };
    if analysis.savings.is_negligible {
        return Some(format!("est. cost {} of its time", percent_range(cost)));
    }
    let time = match group.application_stake {
        Some(stake) => format!("{} of the application", percent(stake)),
        None if group.members.len() > 1 => {
            format!("{} in {}", duration(group.stake_ns as u64), counted(group.members.len() as u64, "launch"))
        }
        None => duration(group.stake_ns as u64),
    };
    Some(format!("est. cost {time}, {} of its time", percent_range(cost)))
}

/// What tells a launch from others of the same kernel: `grid 128×128, block 32×8, launch 0`.
fn origin(analysis: &LaunchAnalysis<'_>, with_input: bool) -> String {
    let mut parts = Vec::new();
    parts.extend(analysis.launch.grid.map(|grid| format!("grid {grid}")));
    parts.extend(analysis.launch.block.map(|block| format!("block {block}")));
    if !analysis.is_predicted() {
        parts.push(format!("launch {}", analysis.launch.id));
    }
    if with_input {
        parts.push(analysis.input().to_owned());
    }
    parts.join(", ")
}

fn application(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Option<PageApplication> {
    if diagnosis.graph_share.is_none() && diagnosis.unprofiled.is_empty() {
        return None;
    }
    Some(PageApplication {
        graphs: diagnosis.graph_share.map(phrases::graph_warning),
        unprofiled: diagnosis.unprofiled.iter().map(|kernel| phrases::unprofiled_cells(kernel, names)).collect(),
        advice: diagnosis.unprofiled.first().map(phrases::advice_to_profile),
    })
}
