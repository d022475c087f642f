//! Arguments and dispatch.

mod about;
mod answers;
mod arguments;
mod baseline;
mod error;
mod files;
mod fix;
mod gate;
mod inputs;
mod logging;
mod opcodes;
mod order;
mod output;
mod predict;
mod progress;
mod rows;
mod runs;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::arguments::{Cli, Command};
use self::error::CliError;
use self::inputs::InputReader;

/// How a command ended.
#[derive(Clone, Copy)]
enum Exit {
    Done,
    CannotJudge,
    CannotPatch,
    FoundConflicts,
    BadInput,
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    logging::start();
    let cli = Cli::parse_from(order::command_first(std::env::args_os().collect(), &Cli::command()));
    let mut reader = InputReader::default();
    let exit = match dispatch(cli.command.unwrap_or(Command::Triage(cli.triage)), &mut reader) {
        Ok(exit) => exit,
        Err(CliError::AlreadySaid) => Exit::BadInput,
        Err(error) => {
            output::error(&error);
            Exit::BadInput
        }
    };
    reader.warn_of_unused_flags();
    ExitCode::from(match if reader.errors.is_empty() { exit } else { Exit::BadInput } {
        Exit::Done => 0,
        Exit::FoundConflicts => 1,
        Exit::BadInput => 2,
        Exit::CannotJudge | Exit::CannotPatch => 3,
    })
}

fn dispatch(command: Command, reader: &mut InputReader) -> Result<Exit, CliError> {
    match command {
        Command::Check(arguments) => return gate::check(&arguments, reader),
        Command::Fix(arguments) => return fix::fix(&arguments, reader),
        Command::Diff(arguments) => gate::diff(&arguments, reader),
        Command::Triage(arguments) => answers::triage(&arguments, reader),
        Command::Explain(arguments) => answers::explain(&arguments, reader),
        Command::Heatmap(arguments) => answers::heatmap(&arguments, reader),
        Command::Predict(arguments) => predict::predict(*arguments),
        Command::Import(arguments) => runs::import(&arguments, reader),
        Command::Query(arguments) => runs::query(arguments, reader),
        #[cfg(feature = "export")]
        Command::Export(arguments) => runs::export(&arguments, reader),
        Command::Metrics { arbitration } => about::metrics(arbitration),
        Command::Schema => about::schema(),
        Command::Completions { shell } => about::completions(shell),
        Command::Man { directory } => about::man(directory.as_deref()),
        Command::Help { topic } => about::help(topic.as_deref()),
    }
    .map(|()| Exit::Done)
}
