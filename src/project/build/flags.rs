//! Picks from a compiler's command line the flags that affect device code, and drops all others.
//!
//! `databases` passes the commands of the user's build through here, and `nvcc` compiles with the result. A build file
//! may come with someone else's project, and must not be able to make smemlens run a program. So only flags on a fixed
//! list are kept, and none may hold text that a shell would expand, since nvcc passes its arguments through a shell.

use std::path::{Path, PathBuf};

use crate::cuda::Define;

/// The options of nvcc that are kept and take no value.
const SWITCHES: [&str; 7] = [
    "use_fast_math",
    "expt-relaxed-constexpr",
    "expt-extended-lambda",
    "extended-lambda",
    "extra-device-vectorization",
    "restrict",
    "allow-unsupported-compiler",
];
/// The options of nvcc that are kept and take one word or number as their value.
const SETTINGS: [&str; 7] = ["std", "ftz", "prec-div", "prec-sqrt", "fmad", "maxrregcount", "default-stream"];
/// An option for ptxas is kept if its name starts with one of these.
const PTXAS_OPTIONS: [&str; 8] = [
    "O",
    "opt-level",
    "dlcm",
    "def-load-cache",
    "dscm",
    "maxrregcount",
    "register-usage-level",
    "allow-expensive-optimizations",
];
/// The depth to which files of options are followed when they name other such files.
const MAX_NESTING: usize = 4;

/// A compiler flag that affects device code. Its path, if it has one, is absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flag {
    /// The text after `-D`: `NAME` or `NAME=VALUE`.
    Define(String),
    /// The macro name after `-U`.
    Undefine(String),
    /// A folder given with `-I`.
    IncludeFolder(PathBuf),
    /// A folder given with `-isystem`.
    SystemFolder(PathBuf),
    /// A header given with `-include`.
    PreInclude(PathBuf),
    /// Any other option, as the single word that nvcc is given, such as `--std=c++17`.
    Option(String),
}

/// Returns the flags of a command line that affect device code and are safe to pass to nvcc, in their order. `words` is
/// the command line, and `directory` is the folder that its relative paths start from.
pub fn device_code_flags(words: &[String], directory: &Path) -> Vec<Flag> {
    let mut flags = Vec::new();
    collect(words, directory, 0, &mut flags);
    flags.retain(|flag| match flag {
        Flag::Define(text) | Flag::Undefine(text) | Flag::Option(text) => is_inert(text),
        Flag::IncludeFolder(path) | Flag::SystemFolder(path) | Flag::PreInclude(path) => {
            is_inert(&path.to_string_lossy())
        }
    });
    flags
}

/// Whether a text is safe to give to nvcc: a shell takes it literally between double quotes, and nvcc does not read it
/// as more flags. Quotes are allowed only around a simple value, as in `NAME="text"`.
pub fn is_inert(text: &str) -> bool {
    let has_odd_quotes = text.contains('"') && !text.split_once('=').is_some_and(|(_, value)| is_plain_string(value));
    !text.contains(['$', '`', '\n', '\r']) && !text.contains("\\\"") && !text.ends_with('\\') && !has_odd_quotes
}

/// Whether `value` is a string in double quotes that holds only letters, digits and harmless punctuation.
fn is_plain_string(value: &str) -> bool {
    let inside = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.is_some_and(|text| text.chars().all(|c| c.is_alphanumeric() || " _.-+/:".contains(c)))
}

/// Appends the known flags among `words` to `flags`. `nesting` counts the files of options that led here.
fn collect(words: &[String], directory: &Path, nesting: usize, flags: &mut Vec<Flag>) {
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            if let Some(file) = word.strip_prefix('@') {
                collect_from_file(&directory.join(file), directory, nesting, flags);
            }
            continue;
        };
        let (name, attached) = split_option(option);
        // Calling this consumes the next word, unless the option has its value attached.
        let mut value = || attached.or_else(|| words.next().map(String::as_str)).unwrap_or_default();
        match name {
            "D" | "define-macro" => flags.extend(definitions(value()).into_iter().map(Flag::Define)),
            "U" | "undefine-macro" => flags.push(Flag::Undefine(value().to_owned())),
            "I" | "include-path" => {
                flags.extend(value().split(',').map(|path| Flag::IncludeFolder(directory.join(path))))
            }
            "isystem" | "system-include" => {
                flags.extend(value().split(',').map(|path| Flag::SystemFolder(directory.join(path))))
            }
            "include" | "pre-include" => flags.push(Flag::PreInclude(directory.join(value()))),
            "optf" | "options-file" => collect_from_file(&directory.join(value()), directory, nesting, flags),
            "Xptxas" | "ptxas-options" => flags.extend(ptxas_flags(value())),
            // These pass their value to another tool. It is skipped, since it may look like one of nvcc's own flags.
            "Xcompiler" | "compiler-options" | "Xlinker" | "linker-options" | "Xcudafe" | "Xfatbin" | "Xnvlink" => {
                value();
            }
            _ if SETTINGS.contains(&name) => {
                let value = value();
                if is_word(value) {
                    flags.push(Flag::Option(format!("--{name}={}", value.replace("gnu++", "c++"))));
                }
            }
            _ if SWITCHES.contains(&name) => flags.push(Flag::Option(format!("--{name}"))),
            _ => {}
        }
    }
}

/// Splits the value of `-D` at its commas, as nvcc does. A value with quotes or escapes is passed on whole.
fn definitions(list: &str) -> Vec<String> {
    if list.contains(['"', '\'', '\\']) { vec![list.to_owned()] } else { list.split(',').map(str::to_owned).collect() }
}

/// Splits an option without its dashes into its name and the value attached to it, if any. For example, `DN=4` gives
/// `D` and `N=4`, and `std=c++17` gives `std` and `c++17`.
fn split_option(option: &str) -> (&str, Option<&str>) {
    if let Some((letter @ ("D" | "U" | "I"), value)) = option.split_at_checked(1)
        && !value.is_empty()
    {
        return (letter, Some(value.trim_start_matches('=')));
    }
    if let Some(folder) = option.strip_prefix("isystem")
        && folder.starts_with(['/', '.'])
    {
        return ("isystem", Some(folder));
    }
    match option.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (option, None),
    }
}

/// Makes a flag of each option in a comma-separated list for ptxas that is among the [`PTXAS_OPTIONS`].
fn ptxas_flags(list: &str) -> impl Iterator<Item = Flag> {
    list.split(',')
        .filter(|option| PTXAS_OPTIONS.iter().any(|start| option.trim_start_matches('-').starts_with(start)))
        .filter(|option| is_word(option))
        .map(|option| Flag::Option(format!("-Xptxas={option}")))
}

/// Whether a text is one word or number, with no character that is special to a shell.
fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-_=".contains(c))
}

/// Appends the known flags in a file of options, as `@file` names one. A file that cannot be read is skipped.
fn collect_from_file(file: &Path, directory: &Path, nesting: usize, flags: &mut Vec<Flag>) {
    if nesting < MAX_NESTING
        && file.is_file()
        && let Some(words) = std::fs::read_to_string(file).ok().as_deref().and_then(shlex::split)
    {
        collect(&words, directory, nesting + 1, flags);
    }
}

/// The macros that are left defined after all the flags.
pub fn defines(flags: &[Flag]) -> Vec<Define> {
    let mut defines: Vec<Define> = Vec::new();
    for flag in flags {
        match flag {
            Flag::Define(text) => defines.push(Define::from_option(text)),
            Flag::Undefine(name) => defines.retain(|define| define.name != *name),
            _ => {}
        }
    }
    defines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags_of(command: &str) -> Vec<Flag> {
        device_code_flags(&shlex::split(command).unwrap(), Path::new("/build"))
    }

    #[test]
    fn a_comma_separates_definitions() {
        assert_eq!(flags_of("nvcc -DA=1,B=2"), [Flag::Define("A=1".into()), Flag::Define("B=2".into())]);
    }

    #[test]
    fn flags_that_affect_device_code_are_taken_in_every_spelling() {
        let command = "nvcc -DA=1 -D B -I../include -isystem=/torch --std c++20 -use_fast_math -Xptxas -v,-O2 -maxrregcount=64 -c k.cu";
        let expected = [
            Flag::Define("A=1".into()),
            Flag::Define("B".into()),
            Flag::IncludeFolder("/build/../include".into()),
            Flag::SystemFolder("/torch".into()),
            Flag::Option("--std=c++20".into()),
            Flag::Option("--use_fast_math".into()),
            Flag::Option("-Xptxas=-O2".into()),
            Flag::Option("--maxrregcount=64".into()),
        ];
        assert_eq!(flags_of(command), expected);
    }

    #[test]
    fn no_flag_names_a_program_or_reaches_a_shell() {
        let command = r#"./evil -ccbin ./evil -Xcompiler -DHOST --compiler-options -fplugin=x.so -run '-DA=$(evil)' '-I`evil`'
            '-DB="; evil; "' '-Xptxas=-O3;evil' '-std=c++17 -run' -o /etc/passwd"#;
        assert_eq!(flags_of(command), []);
    }

    #[test]
    fn a_later_flag_undefines_a_macro() {
        assert_eq!(defines(&flags_of("nvcc -DA=2 -DB -UA")), [Define { name: "B".into(), body: "1".into() }]);
    }
}
