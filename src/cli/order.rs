//! This lets options stand before the command, as in `smemlens --format json explain`. Clap would take that for the
//! default command with an input called `explain`, so `main` reorders the words before it parses them.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, Command, CommandFactory};

use super::arguments::Cli;

/// The words that the process was started with, the command's name first.
pub fn command_line() -> Vec<OsString> {
    command_first(std::env::args_os().collect(), &Cli::command())
}

/// Moves the command's name, if there is one, to just after the program's name, which is `words[0]`. A word that also
/// names an existing file stays where it is, as an input.
fn command_first(mut words: Vec<OsString>, program: &Command) -> Vec<OsString> {
    let options = || program.get_arguments().chain(program.get_subcommands().flat_map(Command::get_arguments));
    let mut position = 1;
    while let Some(word) = words.get(position).and_then(|word| word.to_str()).filter(|&word| word != "--") {
        if word.len() < 2 || !word.starts_with('-') {
            if program.find_subcommand(word).is_some() && !Path::new(word).exists() {
                words[1..=position].rotate_right(1);
            }
            break;
        }
        let takes_value =
            options().find(|option| is_named_by(option, word)).is_some_and(|option| option.get_action().takes_values());
        position += 1 + usize::from(takes_value);
    }
    words
}

/// Whether `word` is exactly the option's `--long` or `-s` name, with no value attached.
fn is_named_by(option: &Arg, word: &str) -> bool {
    option.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long))
        || option.get_short().is_some_and(|short| word.chars().eq(['-', short]))
}
