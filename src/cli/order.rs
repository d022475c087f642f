//! Lets options stand before the command, as in `smemlens --format json explain`.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, Command};

/// `words` start with the program's name. A file that is named like a command stays an input.
pub fn command_first(mut words: Vec<OsString>, program: &Command) -> Vec<OsString> {
    let options = || program.get_arguments().chain(program.get_subcommands().flat_map(Command::get_arguments));
    let mut position = 1;
    while let Some(word) = words.get(position).and_then(|word| word.to_str()).filter(|&word| word != "--") {
        if word.len() < 2 || !word.starts_with('-') {
            if program.find_subcommand(word).is_some() && !Path::new(word).exists() {
                words[1..=position].rotate_right(1);
            }
            break;
        }
        let takes_next =
            options().find(|option| is_spelled(option, word)).is_some_and(|option| option.get_action().takes_values());
        position += 1 + usize::from(takes_next);
    }
    words
}

fn is_spelled(option: &Arg, word: &str) -> bool {
    option.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long))
        || option.get_short().is_some_and(|short| word.chars().eq(['-', short]))
}
