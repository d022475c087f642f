//! The `export` command writes the tables of a store as Parquet or CSV. This file decides which table goes into which
//! file, and `crate::store::export` encodes them.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::arguments::ExportArguments;
use super::error::CliError;
use super::files::{self, StagedFile};
use super::inputs::InputReader;
use super::output;
use super::progress::{ProgressTotal, with_progress};
use super::store::open_as_store;
use crate::render::Document;
use crate::render::words::counted;
use crate::store::export::{self, ExportFileType, ExportTable};

/// The files that `--output` stands for.
struct ExportTargets {
    file_type: ExportFileType,
    /// Each table to write, with the path of its file.
    files: Vec<(ExportTable, PathBuf)>,
    /// Whether `--output` names a folder for the files, rather than the one file.
    is_folder: bool,
}

/// Writes the chosen tables, and prints how many rows each file got.
pub fn export(arguments: &ExportArguments, reader: &mut InputReader) -> Result<(), CliError> {
    let targets = targets(arguments)?;
    let store = open_as_store(&arguments.inputs.paths, &arguments.inputs.reading, reader)?;
    for (_, file) in &targets.files {
        files::refuse_input(file, &reader.files)?;
    }
    if targets.is_folder {
        files::create_folder(&arguments.output)?;
    }
    let mut document = Document::default();
    let mut staged = Vec::new();
    for (table, file) in targets.files {
        staged.push(StagedFile::new(&file, |output| {
            let rows = with_progress(
                "exporting",
                || ProgressTotal::Unknown,
                |_| export::write(&store, table, targets.file_type, output),
            )
            .map_err(std::io::Error::other)?;
            document.say(format!("{}: {} of {table}", file.display(), counted(rows as u64, "row")));
            Ok(())
        })?);
    }
    files::commit(staged)?;
    output::print_text(&document)
}

/// Takes `--output` for one file if it ends in `.parquet` or `.csv`, and otherwise for a folder.
fn targets(arguments: &ExportArguments) -> Result<ExportTargets, CliError> {
    let path = &arguments.output;
    let extension = lowercase(path.extension());
    let chosen_table = if arguments.by.is_some() { Some(ExportTable::Kernels) } else { arguments.table };

    if let Ok(named) = extension.parse::<ExportFileType>() {
        if let Some(asked) = arguments.format
            && asked != named
        {
            return Err(CliError::Usage(format!("--format says {asked}, but the file's name says {named}")));
        }
        let table = chosen_table.or(lowercase(path.file_stem()).parse().ok()).unwrap_or(ExportTable::Launches);
        return Ok(ExportTargets { file_type: named, files: vec![(table, path.clone())], is_folder: false });
    }
    // Whoever gives such a name wants a file of that type, and would be surprised by a folder.
    if matches!(&*extension, "json" | "tsv" | "txt" | "xlsx" | "db" | "sqlite") {
        return Err(CliError::Usage("a file must end in .parquet or .csv; for JSON use `query --format json`".into()));
    }
    let file_type = arguments.format.unwrap_or(ExportFileType::Parquet);
    let tables = match chosen_table {
        Some(table) => vec![table],
        None => vec![ExportTable::Launches, ExportTable::Lines, ExportTable::Instructions],
    };
    let files = tables.into_iter().map(|table| (table, path.join(format!("{table}.{file_type}")))).collect();
    Ok(ExportTargets { file_type, files, is_folder: true })
}

fn lowercase(part_of_name: Option<&OsStr>) -> String {
    part_of_name.unwrap_or_default().to_string_lossy().to_lowercase()
}
