//! Data flows one way: down the list of modules in `lib.rs`, and never in a circle between files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// A module's path from the crate's root, such as `["fix", "rewrite", "rows"]`.
type Module = Vec<String>;

/// What each file imports, without its tests.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let parts = path.strip_prefix(&root).unwrap().with_extension("");
        let module: Module =
            parts.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect();
        let is_for_tests = path.ends_with("tests.rs") || path.ends_with("timing/fitting.rs");
        if path.extension().is_some_and(|extension| extension == "rs") && !is_for_tests {
            files.insert(module, fs::read_to_string(path).unwrap());
        }
    }
    let import = Regex::new(r"(?m)^use (crate|super)((?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();
    let of_file = |module: &Module, text: &str| {
        let mut imported = BTreeSet::new();
        for found in import.captures_iter(text) {
            for last in found.get(3).map_or("", |list| list.as_str()).split(',') {
                let mut path = if &found[1] == "super" { module[..module.len() - 1].to_vec() } else { Vec::new() };
                path.extend(found[2].split("::").skip(1).chain([last.trim()]).map(str::to_owned));
                while !files.contains_key(&path) && path.pop().is_some() {}
                imported.insert(path);
            }
        }
        imported
    };
    files.iter().map(|(module, text)| (module.clone(), of_file(module, text))).collect()
}

/// Asserts that the children of the module `parent` import only from those that its text `listing` declares earlier.
fn assert_layered(parent: &[&str], listing: &str) {
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let order: Vec<_> = declaration.captures_iter(listing).map(|found| found[1].to_owned()).collect();
    let rank = |module: &Module| {
        let (start, rest) = module.split_at_checked(parent.len())?;
        if start == parent { order.iter().position(|name| Some(name) == rest.first()) } else { None }
    };
    let mut checked = 0;
    for (module, imported) in &imports() {
        for other in imported {
            if let (Some(own_rank), Some(other_rank)) = (rank(module), rank(other)) {
                assert!(other_rank <= own_rank, "{module:?} imports {other:?}");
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

/// A folder's `mod.rs` and the files in it may share types.
#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = imports();
    for (module, imported) in &mut left {
        imported.retain(|other| !module.starts_with(other));
    }
    while let Some(leaf) =
        left.keys().find(|module| left[*module].iter().all(|other| !left.contains_key(other))).cloned()
    {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "these are in a circle, or import one: {:?}", left.keys());
}
