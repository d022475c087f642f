//! Takes from a compiler's command line the flags that shape device code, and nothing else.
//!
//! A build file may come with someone else's project, and must not make us run a program. So flags are taken from a
//! list, and none may hold what the shell would expand: nvcc passes its arguments through one.

use std::path::{Path, PathBuf};

use crate::cuda::Define;

const SWITCHES: [&str; 7] = [
    "use_fast_math",
    "expt-relaxed-constexpr",
    "expt-extended-lambda",
    "extended-lambda",
    "extra-device-vectorization",
    "restrict",
    "allow-unsupported-compiler",
];
/// Their values are single words or numbers.
const SETTINGS: [&str; 7] = ["std", "ftz", "prec-div", "prec-sqrt", "fmad", "maxrregcount", "default-stream"];
/// The starts of the options of ptxas that are passed on.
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
/// Files of options may name others, to this depth.
const MAX_NESTING: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flag {
    /// What follows `-D`.
    Define(String),
    Undefine(String),
    /// Paths are absolute.
    IncludeFolder(PathBuf),
    SystemFolder(PathBuf),
    PreInclude(PathBuf),
    /// One word, as nvcc takes it.
    Option(String),
}

/// `words` are those of a command that ran in `directory`.
pub fn shaping_flags(words: &[String], directory: &Path) -> Vec<Flag> {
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

/// Whether the shell takes a text as it is between double quotes, and nvcc does not take it for more flags.
pub fn is_inert(text: &str) -> bool {
    let has_odd_quotes = text.contains('"') && !text.split_once('=').is_some_and(|(_, value)| is_plain_string(value));
    !text.contains(['$', '`', '\n', '\r']) && !text.contains("\\\"") && !text.ends_with('\\') && !has_odd_quotes
}

fn is_plain_string(value: &str) -> bool {
    let inside = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.is_some_and(|text| text.chars().all(|c| c.is_alphanumeric() || " _.-+/:".contains(c)))
}

fn collect(words: &[String], directory: &Path, nesting: usize, flags: &mut Vec<Flag>) {
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            if let Some(file) = word.strip_prefix('@') {
                collect_from_file(&directory.join(file), directory, nesting, flags);
            }
            continue;
        };
        let (name, attached) = match option.split_at_checked(1) {
            Some((letter @ ("D" | "U" | "I"), value)) if !value.is_empty() => {
                (letter, Some(value.trim_start_matches('=')))
            }
            _ if let Some(folder) = option.strip_prefix("isystem").filter(|rest| rest.starts_with(['/', '.'])) => {
                ("isystem", Some(folder))
            }
            _ => option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))),
        };
        let mut value = || attached.or_else(|| words.next().map(String::as_str)).unwrap_or_default();
        match name {
            "D" | "define-macro" => flags.push(Flag::Define(value().to_owned())),
            "U" | "undefine-macro" => flags.push(Flag::Undefine(value().to_owned())),
            "I" | "include-path" => {
                flags.extend(value().split(',').map(|path| Flag::IncludeFolder(directory.join(path))))
            }
            "isystem" | "system-include" => {
                flags.extend(value().split(',').map(|path| Flag::SystemFolder(directory.join(path))))
            }
            "include" | "pre-include" => flags.push(Flag::PreInclude(directory.join(value()))),
            "optf" | "options-file" => collect_from_file(&directory.join(value()), directory, nesting, flags),
            "Xptxas" | "ptxas-options" => {
                let is_shaping =
                    |option: &&str| PTXAS_OPTIONS.iter().any(|start| option.trim_start_matches('-').starts_with(start));
                let options = value().split(',').filter(is_shaping).filter(|option| is_word(option));
                flags.extend(options.map(|option| Flag::Option(format!("-Xptxas={option}"))));
            }
            // Their values may look like flags of nvcc's own.
            "Xcompiler" | "compiler-options" | "Xlinker" | "linker-options" | "Xcudafe" | "Xfatbin" | "Xnvlink" => {
                value();
            }
            _ if SETTINGS.contains(&name) => {
                let value = value();
                flags.extend(
                    is_word(value).then(|| Flag::Option(format!("--{name}={}", value.replace("gnu++", "c++")))),
                );
            }
            _ if SWITCHES.contains(&name) => flags.push(Flag::Option(format!("--{name}"))),
            _ => {}
        }
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-_=".contains(c))
}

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
            Flag::Define(text) => {
                let (name, body) = text.split_once('=').unwrap_or((text, "1"));
                defines.push(Define { name: name.to_owned(), body: body.to_owned() });
            }
            Flag::Undefine(name) => defines.retain(|define| define.name != *name),
            _ => {}
        }
    }
    defines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(command: &str) -> Vec<Flag> {
        shaping_flags(&shlex::split(command).unwrap(), Path::new("/build"))
    }

    #[test]
    fn flags_that_shape_code_are_taken_in_every_spelling() {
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
        assert_eq!(of(command), expected);
    }

    #[test]
    fn no_flag_names_a_program_or_reaches_a_shell() {
        let command = r#"./evil -ccbin ./evil -Xcompiler -DHOST --compiler-options -fplugin=x.so -run '-DA=$(evil)' '-I`evil`'
            '-DB="; evil; "' '-Xptxas=-O3;evil' '-std=c++17 -run' -o /etc/passwd"#;
        assert_eq!(of(command), []);
    }

    #[test]
    fn a_later_flag_undefines_a_macro() {
        assert_eq!(defines(&of("nvcc -DA=2 -DB -UA")), [Define { name: "B".into(), body: "1".into() }]);
    }
}
