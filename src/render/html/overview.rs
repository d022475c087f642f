//! The page as a whole: what it was made of, and its list of kernels.

use std::collections::BTreeSet;

use serde_json::Error;
use xxhash_rust::xxh3::xxh3_64;

use super::answer::{PageBuilder, WhyNotInProjectLookup};
use super::data::{Application, Colour, Page, PageKernel, SortKeys};
use crate::analysis::explain::{Diagnosis, FindingCode, LaunchAnalysis, LaunchGroup, Verdict};
use crate::profile::file_name;
use crate::render::heat::Heat;
use crate::render::names::ShortNames;
use crate::render::words::{counted, duration, percent, percent_range, some_of};
use crate::render::{findings, phrases};

pub fn page<'a>(
    diagnosis: &'a Diagnosis<'a>,
    errors: &[String],
    project: Option<WhyNotInProjectLookup<'a>>,
) -> Result<Page<'a>, Error> {
    let (names, with_input) = (ShortNames::of(diagnosis), phrases::has_several_inputs(diagnosis));
    let mut answers = PageBuilder::new(diagnosis, project);
    let mut kernels = Vec::new();
    for group in &diagnosis.groups {
        let analysis = &diagnosis.launches[group.worst];
        let (lead, sentence) = phrases::headline(analysis);
        kernels.push(PageKernel {
            id: link(analysis),
            name: names.short(analysis.kernel()).to_owned(),
            full: answers.parts.add(&**analysis.kernel())?,
            about: phrases::circumstances(analysis, group.members.len(), with_input),
            verdict: analysis.verdict(),
            label: phrases::label(analysis),
            stake: stake(group, analysis),
            origin: origin(analysis, with_input),
            order: SortKeys {
                saving: analysis.savings.time_saved.map(|saved| saved.estimate as f32),
                excess: analysis.figures.excess(),
                time: analysis.duration_ns(),
            },
            lead,
            sentence,
            application: analysis.application_share.map(phrases::application_share),
            details: answers.details(group.worst)?,
        });
    }
    let inputs: BTreeSet<_> = diagnosis.launches.iter().map(|analysis| file_name(analysis.input())).collect();
    let inputs = some_of(inputs.into_iter().map(str::to_owned).collect());
    let codes: BTreeSet<FindingCode> =
        diagnosis.worst_launches().flat_map(phrases::notes).map(|note| note.code()).collect();
    let faults = faults(diagnosis, errors);
    Ok(Page {
        summary: format!("{} in {inputs}", counted(diagnosis.launches.len() as u64, "launch")),
        warnings: phrases::warnings(diagnosis.profiles).into_iter().filter(|each| !faults.contains(each)).collect(),
        faults,
        sources_read: &diagnosis.sources_read,
        heat: (0..Heat::LABELS.len()).map(Heat).map(|heat| Colour { rgb: heat.rgb(), dark: heat.is_dark() }).collect(),
        manual: codes.into_iter().map(|code| (code, findings::manual(code).collect())).collect(),
        kernels,
        application: application(diagnosis, &names),
        parts: answers.parts,
    })
}

fn faults(diagnosis: &Diagnosis<'_>, errors: &[String]) -> Vec<String> {
    let of_profiles = diagnosis.profiles.iter().filter_map(|profile| {
        let (input, fault) = (format!("{}: ", profile.input), profile.fault.as_ref()?);
        (!errors.iter().any(|error| error.starts_with(&input))).then(|| input + fault)
    });
    errors.iter().cloned().chain(of_profiles).collect()
}

/// The function, a digest of what makes launches one group, and one of the input's folder, which may change.
fn link(analysis: &LaunchAnalysis<'_>) -> String {
    let launch = analysis.launch;
    let [grid, block] = [launch.grid, launch.block].map(|size| size.map(|size| size.0));
    let input = file_name(analysis.input());
    let key = serde_json::json!([input, analysis.kernel(), grid, block, launch.shared_bytes(), analysis.verdict()]);
    let function = launch.name.function().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_');
    let [group, folder] = [&key.to_string(), analysis.input()].map(|text| xxh3_64(text.as_bytes()));
    format!("{}-{:012x}-{:06x}", function.take(40).collect::<String>(), group >> 16, folder >> 40)
}

fn stake(group: &LaunchGroup, analysis: &LaunchAnalysis<'_>) -> Option<String> {
    let of_application = analysis.application_share.map(|share| format!("{} of the application", percent(share)));
    let saved = analysis.savings.time_saved.filter(|_| analysis.verdict() == Verdict::AddressConflicts);
    let Some(saved) = saved else { return of_application };
    let time = match group.application_stake {
        Some(stake) => format!("{} of the application", percent(stake)),
        None if group.members.len() > 1 => {
            format!("{} in {}", duration(group.stake_ns as u64), counted(group.members.len() as u64, "launch"))
        }
        None => duration(group.stake_ns as u64),
    };
    Some(format!("est. saving {time}, {} of its time", percent_range(saved)))
}

fn origin(analysis: &LaunchAnalysis<'_>, with_input: bool) -> String {
    let parts = [
        analysis.launch.grid.map(|grid| format!("grid {grid}")),
        analysis.launch.block.map(|block| format!("block {block}")),
        (!analysis.is_predicted()).then(|| format!("launch {}", analysis.launch.id)),
        with_input.then(|| analysis.input().to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn application(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Option<Application> {
    (diagnosis.graph_share.is_some() || !diagnosis.unprofiled.is_empty()).then(|| Application {
        graphs: diagnosis.graph_share.map(phrases::graphs),
        unprofiled: diagnosis.unprofiled.iter().map(|kernel| phrases::unprofiled_cells(kernel, names)).collect(),
        advice: diagnosis.unprofiled.first().map(phrases::start_with),
    })
}
