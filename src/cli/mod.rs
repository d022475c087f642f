//! This folder is the program: it parses the command line, runs one command and chooses the exit status.
//!
//! Most commands take the same steps. `inputs` reads the files into profiles, `analyse` turns those into a diagnosis,
//! `crate::render` puts that into words, and `output` or `files` writes it. `arguments` defines every option.

mod about;
mod analyse;
mod answers;
mod arguments;
mod baseline;
mod check;
mod diff;
mod error;
#[cfg(feature = "export")]
mod export;
mod files;
mod fix;
mod inputs;
mod logging;
mod opcodes;
mod order;
mod output;
mod planning;
mod predict;
mod predict_options;
mod profile;
mod progress;
mod query_result;
mod store;
mod tune;
mod values;

use std::process::ExitCode;

use clap::Parser;

use self::arguments::{Cli, Command};
use self::error::CliError;
use self::inputs::InputReader;
use crate::project::interrupts::INTERRUPTED;

/// How a command ended, which decides the process's exit status.
#[derive(Clone, Copy)]
enum Exit {
    Done,
    /// `check` lacked the data to judge.
    CannotJudge,
    /// `fix` or `tune` found no safe patch for a conflict that is worth fixing.
    CannotPatch,
    /// `check` failed.
    FoundConflicts,
    /// The usage was wrong, or an input or output failed.
    BadInput,
    /// Ctrl-C stopped `tune`, which has tidied up.
    Interrupted,
}

impl Exit {
    fn status(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::FoundConflicts => 1,
            Self::BadInput => 2,
            Self::CannotJudge | Self::CannotPatch => 3,
            Self::Interrupted => INTERRUPTED,
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    logging::start();
    let cli = Cli::parse_from(order::command_line());
    let mut reader = InputReader::default();
    let exit = match dispatch(cli.command.unwrap_or(Command::Triage(cli.triage)), &mut reader) {
        Ok(exit) => exit,
        Err(CliError::AlreadyReported) => Exit::BadInput,
        Err(error) => {
            output::error(&error);
            Exit::BadInput
        }
    };
    reader.report_what_was_unused();
    // A command answers for the inputs that it could read, but an unreadable one still fails the run.
    let exit = if reader.errors.is_empty() { exit } else { Exit::BadInput };
    ExitCode::from(exit.status())
}

/// Runs a command. Only the first four have more than one way to finish without an error.
fn dispatch(command: Command, reader: &mut InputReader) -> Result<Exit, CliError> {
    match command {
        Command::Check(arguments) => return check::check(&arguments, reader),
        Command::Fix(arguments) => return fix::fix(&arguments, reader),
        Command::Profile(arguments) => return profile::profile(&arguments, reader),
        Command::Tune(arguments) => return tune::tune(&arguments, reader),
        Command::Diff(arguments) => diff::diff(&arguments, reader)?,
        Command::Triage(arguments) => answers::triage(&arguments, reader)?,
        Command::Explain(arguments) => answers::explain(&arguments, reader)?,
        Command::Heatmap(arguments) => answers::heatmap(&arguments, reader)?,
        Command::Predict(arguments) => predict::predict(*arguments)?,
        Command::Import(arguments) => store::import(&arguments, reader)?,
        Command::Query(arguments) => store::query(arguments, reader)?,
        #[cfg(feature = "export")]
        Command::Export(arguments) => export::export(&arguments, reader)?,
        Command::Metrics { arbitration } => about::metrics(arbitration)?,
        Command::Schema { command } => about::schema(command)?,
        Command::Completions { shell } => about::completions(shell)?,
        Command::Man { directory } => about::man(directory.as_deref())?,
        Command::Help { topic } => about::help(topic.as_deref())?,
    }
    Ok(Exit::Done)
}
