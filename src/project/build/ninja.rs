//! Reads the commands of a `build.ninja`, as CMake, Meson and PyTorch write it, for `databases`.
//!
//! Only as much of the format is understood as compiler flags need: variables, rules, `build` statements and `include`.
//! A variable that is not defined expands to nothing, and so do ninja's own `$in` and `$out`.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

/// The depth to which `include` statements are followed.
const MAX_NESTING: usize = 2;
/// Once this many bytes have been substituted into a text, further variables expand to nothing. Otherwise variables
/// that each repeat the one before would grow exponentially.
const MAX_VALUE_BYTES: usize = 1 << 20;

/// Texts by their names.
type Variables = FxHashMap<String, String>;

/// What has been read of a `build.ninja` and the files that it includes.
#[derive(Default)]
struct Manifest {
    /// The top-level variables, already expanded.
    variables: Variables,
    /// The `command` of each rule, not yet expanded.
    commands: Variables,
    edges: Vec<Edge>,
}

/// A `build` statement, which ninja calls an edge: its rule, its first input, and the variables indented below it.
struct Edge {
    rule: String,
    input: String,
    variables: Variables,
}

/// Returns the first input and the expanded command of each `build` statement. ninja runs in `directory`.
pub fn commands(text: &str, directory: &Path) -> Vec<(String, String)> {
    let mut manifest = Manifest::default();
    manifest.read(text, directory, 0);
    let mut commands = Vec::new();
    for edge in &manifest.edges {
        let Some(command) = manifest.commands.get(&edge.rule) else { continue };
        let value_of = |name: &str| edge.variables.get(name).or(manifest.variables.get(name)).cloned();
        commands.push((edge.input.clone(), expanded(command, &value_of)));
    }
    commands
}

impl Manifest {
    /// Adds the statements of one file. `nesting` counts the `include` statements that led to it.
    fn read(&mut self, text: &str, directory: &Path, nesting: usize) {
        static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\r?\n *").expect("valid"));
        // This captures the rule and the first input of `build OUTPUTS: RULE INPUTS`.
        static BUILD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^build (?:\$.|[^$:])*: *(\S+) +((?:\$.|[^$ ])+)").expect("valid"));
        // An indented line belongs to the rule or the `build` statement above it.
        let mut rule: Option<String> = None;
        let mut is_in_edge = false;
        for line in CONTINUATION.replace_all(text, "").lines() {
            let assignment = line.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.trim_start()));
            if line.starts_with(' ') {
                match (assignment, &rule) {
                    (Some((name, value)), Some(rule)) if name == "command" => {
                        self.commands.insert(rule.clone(), value.to_owned());
                    }
                    (Some((name, value)), None) if is_in_edge => {
                        let value = self.expand_globals(value);
                        if let Some(edge) = self.edges.last_mut() {
                            edge.variables.insert(name, value);
                        }
                    }
                    _ => {}
                }
                continue;
            }
            rule = line.strip_prefix("rule ").map(|name| name.trim().to_owned());
            is_in_edge = false;
            if let Some(found) = BUILD.captures(line) {
                let input = self.expand_globals(&found[2]);
                self.edges.push(Edge { rule: found[1].to_owned(), input, variables: Variables::default() });
                is_in_edge = true;
            } else if let Some(file) = line.strip_prefix("include ") {
                let path = directory.join(self.expand_globals(file.trim()));
                if nesting < MAX_NESTING
                    && path.is_file()
                    && let Ok(text) = std::fs::read_to_string(path)
                {
                    self.read(&text, directory, nesting + 1);
                }
            } else if let Some((name, value)) = assignment
                && !line.starts_with('#')
                && !line.starts_with("build ")
            {
                let value = self.expand_globals(value);
                self.variables.insert(name, value);
            }
        }
    }

    /// Expands a text with the top-level variables that have been read so far.
    fn expand_globals(&self, text: &str) -> String {
        expanded(text, &|name| self.variables.get(name).cloned())
    }
}

/// Replaces `$name` and `${name}` with their values, and an escaped dollar, space or colon with that character.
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
