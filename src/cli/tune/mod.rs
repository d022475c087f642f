//! The `tune` command builds and profiles a program, plans patches as `fix` does, and has `analysis::tune` try them.
//!
//! `tree` writes the trials into the user's files and takes them back. `bench` runs the build, the program and ncu.

mod bench;
mod tree;

use self::bench::{ProgramBench, run_build};
use self::tree::LockedTree;
use super::arguments::{ReadingOptions, TuneArguments};
use super::error::CliError;
use super::inputs::InputReader;
use super::planning::{CompilerChoice, PatchRoot, PlanRequest, PlannedPatches};
use super::profile::diagnose_program;
use super::{Exit, output};
use crate::analysis::patch::Judge;
use crate::analysis::tune::{self, BenchError, Ending, ProgramRun, Tuning, TuningError};
use crate::project::ncu::NcuError;
use crate::project::process::{Streams, has_waiting_input};
use crate::render;
use crate::render::tuning::failed_command;

pub fn tune(arguments: &TuneArguments, reader: &mut InputReader) -> Result<Exit, CliError> {
    let reading = ReadingOptions {
        kernel: arguments.program.kernel.clone(),
        source_root: Vec::from_iter(arguments.source_root.clone()),
        arguments: arguments.arguments.clone(),
        ..ReadingOptions::default()
    };
    let root = PatchRoot::find(&reading)?;
    let mut tree = LockedTree::lock(&root.path)?;
    let ncu = arguments.program.ncu()?;
    if has_waiting_input() {
        return Err(CliError::Usage(
            "`tune` runs the program many times, and cannot pass its input on; give it as `-- sh -c './program < file'`".into(),
        ));
    }
    if let Some(command) = &arguments.rebuild {
        output::note(&"building");
        let build = run_build(command, &tree, None)?;
        if build.ending != Ending::SUCCESS {
            return Err(CliError::Tuning(failed_command("without any patch, --rebuild", &build)));
        }
    }
    output::note(&"profiling");
    let profiled = diagnose_program(&ncu, &arguments.program, Streams::Captured)?;
    let report = profiled.report.map_err(NcuError::from)?;
    if profiled.run.ending != Ending::SUCCESS {
        return Err(program_fails(&profiled.run));
    }
    let profiles = reader.measured(&[report], &reading)?;
    if !reader.errors.is_empty() {
        return Err(CliError::AlreadyReported);
    }

    let request = PlanRequest {
        root: &root,
        reading: &reading,
        flags: &arguments.flags,
        compiler: CompilerChoice::Nvcc,
        judge: Judge::Measurement,
    };
    request.with_plan(profiles, |mut planned| {
        let candidates = std::mem::take(&mut planned.plan.patches);
        if candidates.is_empty() {
            return answer(arguments, &planned, None);
        }
        output::note(&"timing the program without a patch");
        let mut bench = ProgramBench::new(arguments, &ncu, planned.project, &mut tree);
        let tuning = tune::tune(&candidates, &mut bench);
        let settled = bench.settle();
        let exit = match tuning {
            Ok(tuning) => {
                planned.plan.patches = tuning.kept_patches();
                answer(arguments, &planned, Some(&tuning))
            }
            Err(TuningError::Bench(error)) => stop(&error),
            Err(TuningError::TestFails(run)) => {
                Err(CliError::Tuning(failed_command("without any patch, --test", &run)))
            }
            Err(TuningError::ProgramFails(run)) => Err(program_fails(&run)),
        };
        if let (Err(_), Err(error)) = (&settled, &exit) {
            output::error(error);
        }
        settled.and(exit)
    })
}

/// Prints what was kept, and what became of the rest. The patches of `planned` are the kept ones.
fn answer(
    arguments: &TuneArguments,
    planned: &PlannedPatches<'_>,
    tuning: Option<&Tuning<'_>>,
) -> Result<Exit, CliError> {
    let PlannedPatches { plan, diagnosis, compiler, .. } = planned;
    planned.print(
        arguments.printing.format,
        || render::tuning_json::json(plan, tuning, *compiler, &|replacements| planned.diff(replacements)),
        || render::tuning::summary(plan, tuning, diagnosis, *compiler),
    )?;
    if let Some(error) = tuning.and_then(|tuning| tuning.stopped.as_ref()) {
        return stop(error);
    }
    if let Some(stale) = tuning.map(|tuning| &tuning.stale_kernels).filter(|stale| !stale.is_empty()) {
        return Err(CliError::Tuning(format!(
            "the sources are right, but the program still runs other code for {}. Its build may overlook a header; build it from scratch",
            stale.join(", ")
        )));
    }
    let leaves_conflict = plan.leaves_costly_conflict() || tuning.is_some_and(Tuning::leaves_costly_conflict);
    Ok(if leaves_conflict { Exit::CannotPatch } else { Exit::Done })
}

fn stop(error: &BenchError) -> Result<Exit, CliError> {
    match error {
        BenchError::Interrupted => Ok(Exit::Interrupted),
        BenchError::Failed(message) => Err(CliError::Tuning(message.clone())),
    }
}

fn program_fails(run: &ProgramRun) -> CliError {
    CliError::Tuning(failed_command("without any patch, the program", run))
}
