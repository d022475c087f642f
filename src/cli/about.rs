//! The commands that read no input and describe the tool itself are here: `metrics`, `schema`, `completions`, `man` and
//! `help`.

use std::path::Path;

use clap::CommandFactory;

use super::arguments::{Cli, CommandWithSchema};
use super::error::CliError;
use super::files::{self, StagedFile};
use super::output;
use crate::profile::Metric;
use crate::render::json::Report;
use crate::render::patch_json::{PatchJson, PlanJson};
use crate::render::{self, manual};

/// Prints the metrics that a full answer needs, as ncu's `--metrics` takes them.
pub fn metrics(with_arbitration: bool) -> Result<(), CliError> {
    let mut names: Vec<_> = Metric::needed().collect();
    if with_arbitration {
        names.push(Metric::ArbitrationConflicts.name());
    }
    output::to_stdout(|output| writeln!(output, "{}", names.join(",")))
}

/// Prints the JSON Schema of a command's output.
pub fn schema(command: CommandWithSchema) -> Result<(), CliError> {
    let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
    let schema = match command {
        CommandWithSchema::Triage | CommandWithSchema::Explain | CommandWithSchema::Profile => {
            generator.into_root_schema_for::<Report>()
        }
        CommandWithSchema::Fix => generator.into_root_schema_for::<PlanJson<'_, PatchJson<'_>>>(),
        CommandWithSchema::Tune => generator.into_root_schema_for::<render::tuning_json::TuningJson<'_>>(),
        CommandWithSchema::Diff => generator.into_root_schema_for::<render::diff::DiffJson<'_>>(),
        CommandWithSchema::Check => generator.into_root_schema_for::<render::check::GateResultJson<'_>>(),
        CommandWithSchema::Predict => generator.into_root_schema_for::<render::predict::PredictionJson<'_>>(),
    };
    output::to_stdout(|output| render::write_json(&schema, output))
}

pub fn completions(shell: clap_complete::Shell) -> Result<(), CliError> {
    // The generator panics on a closed pipe, so it writes to memory first.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    output::to_stdout(|output| output.write_all(&script))
}

/// Prints the program's man page, or writes one page for each command into `directory`.
pub fn man(directory: Option<&Path>) -> Result<(), CliError> {
    let Some(directory) = directory else {
        return output::to_stdout(|output| clap_mangen::Man::new(Cli::command()).render(output));
    };
    files::create_folder(directory)?;
    let mut program = Cli::command();
    // Building gives each command its full name, such as `smemlens-fix`, after which its page is named.
    program.build();
    let mut pages = Vec::new();
    for command in program.get_subcommands().filter(|command| !command.is_hide_set()).chain([&program]) {
        let page = clap_mangen::Man::new(command.clone());
        pages.push(StagedFile::new(&directory.join(page.get_filename()), |output| page.render(output))?);
    }
    files::commit(pages)
}

/// Prints the help of a command or the manual page of a finding. Without a topic, it lists both kinds.
pub fn help(topic: Option<&str>) -> Result<(), CliError> {
    let mut command = Cli::command();
    command.build();
    let print = |command: &mut clap::Command| output::to_stdout(|output| writeln!(output, "{}", command.render_help()));
    let Some(topic) = topic else {
        print(&mut command)?;
        return output::print_text(&manual::index());
    };
    match (command.find_subcommand_mut(topic), topic.parse()) {
        (Some(subcommand), _) => print(subcommand),
        (None, Ok(code)) => output::print_text(&manual::page(code)),
        (None, Err(_)) => {
            Err(CliError::Usage(format!("`{topic}` is neither a command nor a finding; `smemlens help` lists both")))
        }
    }
}
