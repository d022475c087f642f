//! `fix`.

use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use super::arguments::{Fix, Format};
use super::error::CliError;
use super::inputs::{Earlier, Reader, analyse_in};
use super::scratch::{OUTPUT, Scratch};
use super::{Exit, output};
use crate::fix::Replacement;
use crate::load::{Change, Project};
use crate::patch::{self, Builder, Unpatched};
use crate::render;

pub fn fix(Fix { build, write, printing, inputs, compiled }: &Fix, reader: &mut Reader) -> Result<Exit, CliError> {
    let reading = &inputs.reading;
    if build.as_ref().is_some_and(|command| !command.contains(OUTPUT)) {
        return Err(CliError::Usage(format!(
            "--build must write its binary to {OUTPUT}, as in `nvcc -cubin kernel.cu -o {OUTPUT}`"
        )));
    }
    let root = match &reading.source_root[..] {
        [] => Path::new("."),
        [only] => only.directory(),
        _ => return Err(CliError::Usage("a patch has one root: give --source-root once".into())),
    };
    let mut profiles = reader.profiles(&inputs.paths, reading, compiled, Earlier::default())?;
    let mut project = Project::read(root)?;
    let diagnosis = analyse_in(&mut project, &mut profiles, reading, build.is_some());

    let arch = diagnosis.launches.iter().find_map(|analysis| analysis.launch.arch);
    let mut scratch = build.as_ref().map(|command| Scratch::new(&project, command, arch));
    let builder = scratch.as_mut().map(|scratch| scratch as &mut dyn Builder);
    let absence = |file: &str| project.absence(file);
    let plan =
        patch::plan(&diagnosis, &reading.arguments, &absence, builder).map_err(|error| CliError::Build(error.0))?;

    let replacements = plan.replacements();
    let is_written = *write && !replacements.is_empty() && reader.errors.is_empty();
    if is_written {
        write_all(root, &project.changes(&replacements))?;
    } else if *write && !reader.errors.is_empty() {
        output::warning(&"nothing was written, since an input could not be read whole");
    }
    let diff = |replacements: &[Replacement]| {
        let of_file =
            |change: &Change<'_>| render::patch::unified_diff(&change.file.path, &change.file.bytes, &change.patched);
        project.changes(replacements).iter().flat_map(of_file).collect::<Vec<u8>>()
    };
    let story = || render::patch::story(&plan, &diagnosis, is_written);
    match printing.format {
        Format::Json => output::to_stdout(|output| render::write_json(&render::patch::json(&plan, &diff), output))?,
        Format::Markdown => {
            output::to_stdout(|output| render::patch::write_markdown(&story(), &diff(&replacements), output))?
        }
        Format::Text => {
            output::explain_aside(&story());
            output::print_diff(&diff(&replacements))?;
        }
    }
    Ok(if plan.unpatched.iter().any(Unpatched::is_worth_fixing) { Exit::CannotPatch } else { Exit::Done })
}

/// Every new file is complete beside its old one before the first takes its place.
fn write_all(root: &Path, changes: &[Change<'_>]) -> Result<(), CliError> {
    let mut prepared = Vec::new();
    for Change { file, patched } in changes {
        let path = root.join(&file.path);
        let failure = |source| CliError::Write { path: path.clone(), source };
        if std::fs::read(&path).map_err(failure)? != file.bytes {
            return Err(CliError::ChangedMeanwhile(path));
        }
        prepared.push((beside(&path, patched).map_err(failure)?, beside(&path, &file.bytes).map_err(failure)?, path));
    }
    let mut done: Vec<(NamedTempFile, _)> = Vec::new();
    for (patched, original, path) in prepared {
        if let Err(error) = patched.persist(&path) {
            for (original, path) in done {
                original.persist(path).ok();
            }
            return Err(CliError::Write { path, source: error.error });
        }
        done.push((original, path));
    }
    Ok(())
}

/// With the mode of the file at `path`, which must be writable.
fn beside(path: &Path, bytes: &[u8]) -> std::io::Result<NamedTempFile> {
    let permissions = path.metadata()?.permissions();
    if permissions.readonly() {
        return Err(std::io::ErrorKind::PermissionDenied.into());
    }
    let mut file = NamedTempFile::with_prefix_in(".smemlens", path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    Ok(file)
}
