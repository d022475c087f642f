//! Finds the `#include` lines of a file and the files that they name.
//!
//! The include path of the build is unknown, so a name is matched against the paths of the files that are at hand. The
//! preprocessor uses this, and so does `project` when it gathers a kernel's files.

use rustc_hash::FxHashSet;

use super::token::{FileId, SourceFileText};

/// The name in each `#include` line of a file's text, whichever branch it is in.
pub fn includes(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        rest.split(['"', '<', '>']).nth(1)
    })
}

/// The index in `paths` of the file that an `#include` in the file `from` names. It is the one beside `from`, or else
/// the only one whose path ends in the `written` name.
pub fn included(written: &str, from: &str, paths: &[&str]) -> Option<usize> {
    let name = written.trim_matches(['"', '<', '>']).trim_start_matches("../").trim_start_matches("./");
    let folder = &from[..from.rfind('/').map_or(0, |slash| slash + 1)];
    let beside = format!("{folder}{name}");
    if let Some(index) = paths.iter().position(|path| *path == beside) {
        return Some(index);
    }
    let ends_in_name =
        |path: &str| path.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('/'));
    let mut candidates = (0..paths.len()).filter(|&index| ends_in_name(paths[index]));
    match (candidates.next(), candidates.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}

/// For each file that is included in several places, all the files that it includes, itself among them. Other files
/// get `None`. `times_included` counts the `#include`s of a path in the whole project.
pub fn includes_of_shared_headers(
    files: &[SourceFileText],
    times_included: impl Fn(&str) -> usize,
) -> Vec<Option<FxHashSet<FileId>>> {
    let paths: Vec<_> = files.iter().map(|file| &*file.path).collect();
    let mut direct_includes: Vec<Vec<usize>> = Vec::new();
    for file in files {
        direct_includes.push(includes(&file.text).filter_map(|name| included(name, &file.path, &paths)).collect());
    }
    let mut by_file = Vec::new();
    for (header, path) in paths.iter().enumerate() {
        let times_in_unit = direct_includes.iter().flatten().filter(|&&file| file == header).count();
        let is_shared = times_in_unit.max(times_included(path)) >= 2;
        by_file.push(if is_shared { Some(reachable_from(header, &direct_includes)) } else { None });
    }
    by_file
}

fn reachable_from(header: usize, direct_includes: &[Vec<usize>]) -> FxHashSet<FileId> {
    let (mut reached, mut waiting) = (FxHashSet::default(), vec![header]);
    while let Some(file) = waiting.pop() {
        if reached.insert(FileId(file)) {
            waiting.extend(&direct_includes[file]);
        }
    }
    reached
}
