//! The commands of a `build.ninja`, as CMake, Meson and PyTorch write it.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

/// Files may include each other to this depth.
const MAX_NESTING: usize = 2;
/// A longer value is cut, since variables can double each other.
const MAX_VALUE_BYTES: usize = 1 << 20;

type Variables = FxHashMap<String, String>;

#[derive(Default)]
struct Manifest {
    variables: Variables,
    /// The `command` of each rule, not yet expanded.
    commands: Variables,
    edges: Vec<Edge>,
}

/// A `build` statement.
struct Edge {
    rule: String,
    input: String,
    variables: Variables,
}

/// The first input and the command of each `build` statement. `directory` is the one that ninja runs in.
pub fn commands(text: &str, directory: &Path) -> Vec<(String, String)> {
    let mut manifest = Manifest::default();
    manifest.read(text, directory, 0);
    let with_command = |edge: &Edge| {
        let value_of = |name: &str| edge.variables.get(name).or(manifest.variables.get(name)).cloned();
        Some((edge.input.clone(), expanded(manifest.commands.get(&edge.rule)?, &value_of)))
    };
    manifest.edges.iter().filter_map(with_command).collect()
}

impl Manifest {
    fn read(&mut self, text: &str, directory: &Path, nesting: usize) {
        static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\r?\n *").expect("valid"));
        static BUILD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^build (?:\$.|[^$:])*: *(\S+) +((?:\$.|[^$ ])+)").expect("valid"));
        let mut rule = None;
        let mut is_in_edge = false;
        for line in CONTINUATION.replace_all(text, "").lines() {
            let global = |text: &str| expanded(text, &|name| self.variables.get(name).cloned());
            let assignment = line.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.trim_start()));
            if line.starts_with(' ') {
                match (assignment, &rule) {
                    (Some((name, value)), Some(rule)) if name == "command" => {
                        drop(self.commands.insert(String::clone(rule), value.to_owned()))
                    }
                    (Some((name, value)), None) if is_in_edge => {
                        let value = global(value);
                        self.edges.last_mut().map(|edge| edge.variables.insert(name, value));
                    }
                    _ => {}
                }
                continue;
            }
            (rule, is_in_edge) = (line.strip_prefix("rule ").map(|name| name.trim().to_owned()), false);
            if let Some(found) = BUILD.captures(line) {
                let edge =
                    Edge { rule: found[1].to_owned(), input: global(&found[2]), variables: Variables::default() };
                self.edges.push(edge);
                is_in_edge = true;
            } else if let Some(file) = line.strip_prefix("include ") {
                let path = directory.join(global(file.trim()));
                if nesting < MAX_NESTING
                    && path.is_file()
                    && let Ok(text) = std::fs::read_to_string(path)
                {
                    self.read(&text, directory, nesting + 1);
                }
            } else if let Some((name, value)) =
                assignment.filter(|_| !line.starts_with('#') && !line.starts_with("build "))
            {
                let value = global(value);
                self.variables.insert(name, value);
            }
        }
    }
}

fn expanded(text: &str, value_of: &dyn Fn(&str) -> Option<String>) -> String {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:([$ :])|\{([\w.-]+)\}|([\w-]+))").expect("valid"));
    let mut bytes = 0;
    let replacement = |found: &Captures<'_>| match (found.get(1), found.get(2).or(found.get(3))) {
        (Some(escaped), _) => escaped.as_str().to_owned(),
        (None, Some(name)) if bytes < MAX_VALUE_BYTES => {
            let value = value_of(name.as_str()).unwrap_or_default();
            bytes += value.len();
            value
        }
        _ => String::new(),
    };
    REFERENCE.replace_all(text, replacement).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_has_its_rule_with_its_own_variables_first() {
        let text = "flags = -DA\nrule cuda\n  command = $nvcc $flags $\n    ${more} -c $in\n\n\
            build a.o: cuda /my$ src/a.cu || dep\n  more = -DB\nbuild b.o: cuda b.cu\n  flags = -DC\n";
        let expected = [("/my src/a.cu", " -DA -DB -c "), ("b.cu", " -DC  -c ")];
        assert_eq!(
            commands(text, Path::new(".")),
            expected.map(|(input, command)| (input.to_owned(), command.to_owned()))
        );
    }
}
