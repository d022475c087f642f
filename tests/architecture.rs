//! Checks that data flows one way: down the list of modules in `lib.rs`, and never in a circle between files.
//!
//! The checks read each file's `use crate::…` and `use super::…` lines as text. They do not see a path that is written
//! out in an expression, or an import inside a function or an inline module.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

/// A module's path from the crate's root, such as `["fix", "rewrite", "rows"]`.
type Module = Vec<String>;

/// Returns the text of each module that is a file in `src`, apart from files of tests.
fn source_files() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "rs") || path.ends_with("tests.rs") {
            continue;
        }
        let parts = path.strip_prefix(&root).unwrap().with_extension("");
        let module = parts.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect();
        files.insert(module, fs::read_to_string(path).unwrap());
    }
    files
}

/// Returns the files from which `module` imports.
fn imported_by(module: &Module, files: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^use (?<root>crate|super)(?<path>(?:::\w+)*)(?:::\{(?<list>[^}]*)\})?").unwrap()
    });
    let mut imported = BTreeSet::new();
    for import in IMPORT.captures_iter(&files[module]) {
        for item in import.name("list").map_or("", |list| list.as_str()).split(',') {
            let mut path = if &import["root"] == "super" { module[..module.len() - 1].to_vec() } else { Vec::new() };
            path.extend(import["path"].split("::").skip(1).chain([item.trim()]).map(str::to_owned));
            // The path may end in the name of an item, so shorten it until it names a file.
            while !path.is_empty() && !files.contains_key(&path) {
                path.pop();
            }
            imported.insert(path);
        }
    }
    imported
}

/// Returns the files from which each file imports.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let files = source_files();
    files.keys().map(|module| (module.clone(), imported_by(module, &files))).collect()
}

/// Returns the position among `children` of the child of `parent` that contains `module`, if one does.
fn layer_of(module: &Module, parent: &[&str], children: &[String]) -> Option<usize> {
    let (start, rest) = module.split_at_checked(parent.len())?;
    if start != parent {
        return None;
    }
    children.iter().position(|child| Some(child) == rest.first())
}

/// Asserts that each child of the module `parent` imports only from the children that `parent_text` declares before it.
fn assert_layered(parent: &[&str], parent_text: &str) {
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let children: Vec<_> = declaration.captures_iter(parent_text).map(|found| found[1].to_owned()).collect();
    let mut checked = 0;
    for (module, imported) in &imports() {
        let Some(layer) = layer_of(module, parent, &children) else { continue };
        for other in imported {
            if let Some(other_layer) = layer_of(other, parent, &children) {
                assert!(other_layer <= layer, "{module:?} imports {other:?}");
                checked += 1;
            }
        }
    }
    assert!(checked > 100, "only {checked} imports were found");
}

#[test]
fn a_folder_imports_only_from_those_above_it() {
    assert_layered(&[], include_str!("../src/lib.rs"));
}

#[test]
fn the_parts_of_replay_import_only_from_those_above_them() {
    assert_layered(&["replay"], include_str!("../src/replay/mod.rs"));
}

#[test]
fn the_parts_of_analysis_import_only_from_those_above_them() {
    assert_layered(&["analysis"], include_str!("../src/analysis/mod.rs"));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut remaining = imports();
    // A file may use the types in the `mod.rs` of its own folder, or of a folder around that.
    for (module, imported) in &mut remaining {
        imported.retain(|other| !module.starts_with(other));
    }
    // Taking away files that import none of the remaining ones leaves nothing, unless there is a circle.
    while let Some(leaf) = find_leaf(&remaining) {
        remaining.remove(&leaf);
    }
    assert!(remaining.is_empty(), "these are in a circle, or import one: {:?}", remaining.keys());
}

/// Returns a file that imports from none of the files in `imports`.
fn find_leaf(imports: &BTreeMap<Module, BTreeSet<Module>>) -> Option<Module> {
    let (leaf, _) = imports.iter().find(|(_, imported)| imported.iter().all(|other| !imports.contains_key(other)))?;
    Some(leaf.clone())
}
