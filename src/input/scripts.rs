//! Moves the lines of a kernel that was compiled from a Python string into the script that holds the string.
//!
//! CuPy, PyTorch and NVRTC name a file that the user never wrote, and that is often gone. A report does not say which script it
//! came from. So the scripts under the source roots, or else under the current folder, are searched for a string that fits.
//! A `.cu` file there counts as such a string too, since a script may read it and hand its text to CuPy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::folder::is_users_own;
use super::source_version::is_newer_than_input;
use super::sources::{MAX_SOURCE_BYTES, SourceRoot};
use crate::profile::{
    Function, Launch, LineTable, Location, Offset, Profile, Provenance, SourceFile, SourceText, file_name,
};
use crate::python::{Alignment, CompiledLines, CudaString, is_generated, is_script, may_import};
use crate::sass::cubin::tidy_path;

/// The most files and folders that are looked at under one root.
const MAX_ENTRIES: usize = 50_000;

/// A script on the local disk, or a file that one may read.
struct LocalScript {
    /// Its absolute path, by which the launches will know it.
    path: Arc<str>,
    text: Arc<SourceText>,
    /// Its strings that have kernels.
    strings: Vec<CudaString>,
    modified: Option<SystemTime>,
}

/// A function whose lines lie in a script.
#[derive(Clone)]
struct MovedFunction<'a> {
    function: Arc<Function>,
    script: &'a LocalScript,
}

/// Gives each launch of `profile` that comes from a string the lines and the text of its script.
pub fn move_lines_to_scripts(profile: &mut Profile, roots: &[SourceRoot]) {
    if profile.launches.iter().all(|launch| generated_file(launch).is_none()) {
        return;
    }
    let scripts = match roots {
        [] => scripts_under(Path::new(".")),
        _ => roots.iter().flat_map(|root| scripts_under(root.directory())).collect(),
    };
    let mut search =
        ScriptSearch { scripts: &scripts, profile, is_in_roots: !roots.is_empty(), warnings: BTreeSet::new() };
    // Launches of the same code share a function, and so one search.
    let mut by_function = FxHashMap::default();
    let mut moves = Vec::new();
    for launch in &profile.launches {
        let kernel = launch.executions.first().map(|kernel| Arc::as_ptr(&kernel.function));
        moves.push(by_function.entry(kernel).or_insert_with(|| search.moved_function(launch)).clone());
    }
    let warnings = search.warnings;
    profile.warnings.extend(warnings);
    for (launch, moved) in profile.launches.iter_mut().zip(moves) {
        if let Some(MovedFunction { function, script }) = moved {
            launch.executions[0].function = function;
            Arc::make_mut(&mut launch.sources).0.insert(script.path.clone(), script.text.clone());
        }
    }
}

/// The file of a launch's kernel, if Python may have made it of a string: it has such a name, or is nowhere to be found.
fn generated_file(launch: &Launch) -> Option<&Arc<str>> {
    let path = launch.kernel_file().filter(|path| launch.python.is_some() && !is_script(path))?;
    (is_generated(path) || !launch.sources.0.contains_key(path)).then_some(path)
}

fn scripts_under(root: &Path) -> Vec<LocalScript> {
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_users_own).flatten();
    let files = entries.take(MAX_ENTRIES).filter(|entry| entry.file_type().is_file());
    let may_hold_kernels = |path: &str| is_script(path) || (path.ends_with(".cu") && !is_generated(path));
    files
        .filter(|file| may_hold_kernels(&file.path().to_string_lossy()))
        .filter_map(|file| read_script(file.into_path()))
        .collect()
}

fn read_script(path: PathBuf) -> Option<LocalScript> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.len() <= MAX_SOURCE_BYTES)?;
    let shown = path.strip_prefix(".").unwrap_or(&path).display().to_string();
    let text = SourceText::whole(&String::from_utf8_lossy(&std::fs::read(&path).ok()?), Provenance::Disk(shown));
    let path: Arc<str> = tidy_path("", &path.canonicalize().ok()?.to_string_lossy()).into();
    let strings = if is_script(&path) { CudaString::all_in(&text.joined()) } else { vec![CudaString::of_file(&text)] };
    Some(LocalScript { path, text: Arc::new(text), strings, modified: metadata.modified().ok() })
}

/// The search for the strings of one profile's kernels.
struct ScriptSearch<'a, 'b> {
    scripts: &'a [LocalScript],
    profile: &'b Profile,
    /// Whether the scripts lie in folders that the user has named.
    is_in_roots: bool,
    warnings: BTreeSet<String>,
}

impl<'a> ScriptSearch<'a, '_> {
    fn moved_function(&mut self, launch: &Launch) -> Option<MovedFunction<'a>> {
        let (generated, function) = (generated_file(launch)?, &launch.executions.first()?.function);
        let compiled = compiled_lines(launch, function, generated)?;
        let (script, alignment) = self.find(launch, generated, &compiled)?;
        // Without the compiled text, an edit of the string would go unnoticed.
        if compiled.text.is_none() && is_newer_than_input(script.modified, self.profile.written) {
            let path = file_name(&script.path);
            if !self.is_in_roots {
                self.warnings.insert(format!(
                    "{path} was written after the report, so its lines are not shown; profile again, or give --source-root if its kernels have not changed"
                ));
                return None;
            }
            self.warnings.insert(format!(
                "{path} was written after the report, so its lines may not be those that were measured"
            ));
        }
        let lines = moved_lines(&function.lines, generated, &script.path, &alignment);
        Some(MovedFunction { function: Arc::new(Function { lines, ..Function::clone(function) }), script })
    }

    /// The one string that fits. If several do, it must be in the script that Python was started with.
    fn find(
        &mut self,
        launch: &Launch,
        generated: &str,
        compiled: &CompiledLines<'_>,
    ) -> Option<(&'a LocalScript, Alignment)> {
        let was_started =
            |script: &LocalScript| launch.python.as_ref().is_some_and(|process| process.may_run(&script.path));
        let knows_start = self.scripts.iter().any(was_started);
        let mut found = Vec::new();
        for script in self.scripts {
            for string in &script.strings {
                let Some(alignment) = compiled.align(string) else { continue };
                let is_possible = match (is_script(&script.path), compiled.text) {
                    (true, Some(_)) => true,
                    // A line table is weak evidence, so it does not count for a file that the program cannot have used.
                    (true, None) => !knows_start || was_started(script) || self.is_used_by_another(script),
                    (false, Some(_)) => string.is_all_of(compiled.text),
                    (false, None) => is_generated(generated) && self.is_used_by_another(script),
                };
                if is_possible {
                    found.push((script, *string.line_numbers().start(), alignment));
                }
            }
        }
        if found.iter().any(|(script, ..)| was_started(script)) {
            found.retain(|(script, ..)| was_started(script));
        }
        if found.len() > 1 {
            let [first, second] =
                [0, 1].map(|index| Location { file: found[index].0.path.clone(), line: found[index].1 });
            self.warnings.insert(format!(
                "the code at both {first} and {second} fits `{}`; give the kernels different names, or the right folder as --source-root",
                compiled.kernel
            ));
            return None;
        }
        found.pop().map(|(script, _, alignment)| (script, alignment))
    }

    /// Whether some other script may import or read this one.
    fn is_used_by_another(&self, used: &LocalScript) -> bool {
        let mut others = self.scripts.iter().filter(|other| is_script(&other.path) && other.path != used.path);
        others.any(|other| {
            let text = other.text.joined();
            if is_script(&used.path) { may_import(&text, &used.path) } else { text.contains(file_name(&used.path)) }
        })
    }
}

/// What a launch shows of the `generated` file that its kernel was compiled from.
fn compiled_lines<'a>(launch: &'a Launch, function: &'a Function, generated: &Arc<str>) -> Option<CompiledLines<'a>> {
    let line_at = |offset: Offset| {
        let location = &function.lines.chain(offset).last()?.location;
        (location.file == *generated).then_some(location.line)
    };
    let offsets = || function.lines.rows.iter().map(|&(offset, _)| offset);
    Some(CompiledLines {
        kernel: launch.name.function(),
        text: launch.sources.0.get(generated).map(|text| &**text),
        first_line: offsets().find_map(line_at)?,
        body: offsets().filter_map(line_at).collect(),
        arrays: function.arrays.iter().filter(|array| array.bytes.is_some()).map(|array| &*array.name).collect(),
    })
}

/// The line table with the `script`'s lines in place of those of the `generated` file. Lines that the string lacks stay.
fn moved_lines(table: &LineTable, generated: &Arc<str>, script: &Arc<str>, alignment: &Alignment) -> LineTable {
    let mut table = table.clone();
    for frame in table.frames.iter_mut().filter(|frame| frame.location.file == *generated) {
        if let Some(&line) = alignment.0.get(&frame.location.line) {
            frame.location = Location { file: script.clone(), line };
        }
    }
    table.files.push(SourceFile { path: script.clone(), bytes: None, modified: None });
    table
}
