//! `import`, `query` and `export`.

use std::path::PathBuf;

use serde_json::json;

use super::arguments::{ImportArguments, QueryArguments, ReadingOptions};
use super::error::CliError;
use super::inputs::{InputReader, analyse};
use super::progress::{ProgressTotal, with_progress};
use super::{output, rows};
use crate::analysis::explain::AnalysisDepth;
use crate::input;
use crate::render::Document;
use crate::render::json::{Report, store_rows};
use crate::render::words::counted;
use crate::store::query::NAMED;
use crate::store::{ImportEffect, Store};

const MAX_QUERY_ROWS: usize = 1_000_000;

pub fn import(
    ImportArguments { db, label, printing, inputs }: &ImportArguments,
    reader: &mut InputReader,
) -> Result<(), CliError> {
    let profiles = reader.measured(&inputs.paths, &inputs.reading)?;
    let report = Report::new(&analyse(&profiles, &inputs.reading, AnalysisDepth::Fixes, None));
    let write = |_: &(dyn Fn(u64) + Sync)| Store::create(db)?.import(&profiles, store_rows(&report), label.as_deref());
    let added = with_progress("importing", || ProgressTotal::Unknown, write)
        .map_err(|source| CliError::StoreFile { path: db.clone(), source })?;

    let mut document = Document::default();
    let mut runs = Vec::new();
    let kept_label = if label.is_some() { ", which keeps the label that it had" } else { "" };
    for (profile, added) in profiles.iter().zip(added) {
        let what = if profile.launches.is_empty() {
            counted(profile.timeline.len() as u64, "kernel time")
        } else {
            counted(profile.launches.len() as u64, "launch")
        };
        let (input, run) = (&profile.input, added.run);
        document.say(match added.effect {
            ImportEffect::Added => format!("{input}: added as run {run}, with {what}."),
            ImportEffect::Completed => format!("{input}: added its lines, source or code to run {run}{kept_label}."),
            ImportEffect::Nothing => format!("{input}: already there, as run {run}{kept_label}."),
        });
        runs.push(json!({"input": profile.input, "run": added.run, "added": added.effect != ImportEffect::Nothing, "launches": profile.launches.len()}));
    }
    output::print(printing.format, || json!({"runs": runs}), |_| document)
}

/// A whole store is asked as it is; anything else is first put in a temporary one.
fn as_store(paths: &[PathBuf], reading: &ReadingOptions, reader: &mut InputReader) -> Result<Store, CliError> {
    if let [path] = paths
        && reading.selection().admits_all()
        && reading.source_root.is_empty()
        && reading.arguments.is_empty()
        && input::is_store(path)
    {
        reader.files.push(path.clone());
        return Store::open(path).map_err(|source| CliError::StoreFile { path: path.clone(), source });
    }
    let profiles = reader.measured(paths, reading)?;
    let report = Report::new(&analyse(&profiles, reading, AnalysisDepth::Fixes, None));
    Ok(Store::temporary(&profiles, store_rows(&report))?)
}

pub fn query(
    QueryArguments { mut paths, sql, list, printing, reading }: QueryArguments,
    reader: &mut InputReader,
) -> Result<(), CliError> {
    let result = if list {
        rows::named()
    } else {
        let sql = match &sql {
            Some(sql) => sql,
            None => named(&paths.pop().unwrap_or_default().to_string_lossy())?,
        };
        if paths.is_empty() {
            return Err(CliError::Usage("give an input before the name of the query".into()));
        }
        let store = as_store(&paths, &reading, reader)?;
        with_progress("querying", || ProgressTotal::Unknown, |_| store.query(sql, MAX_QUERY_ROWS))?
    };
    output::print(printing.format, || rows::objects(&result), |_| rows::table(&result))
}

fn named(name: &str) -> Result<&'static str, CliError> {
    let names = || NAMED.iter().map(|query| query.name).collect::<Vec<_>>().join(", ");
    let found = NAMED.iter().find(|query| query.name == name.trim_end_matches(".sql").replace('_', "-"));
    found.map(|query| query.sql).ok_or_else(|| {
        CliError::Usage(format!("`{name}` is no named query; end with one of {}, or give --sql", names()))
    })
}

#[cfg(feature = "export")]
pub fn export(arguments: &super::arguments::ExportArguments, reader: &mut InputReader) -> Result<(), CliError> {
    use super::files::{StagedFile, commit, refuse_input};
    use crate::store::export::{self, ExportFileType, ExportTable};

    let path = &arguments.output;
    let part = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().to_lowercase();
    let chosen = arguments.by.map(|_| ExportTable::Kernels).or(arguments.table);
    let (file_type, files) = match (part(path.extension()).parse(), arguments.format) {
        (Ok(named), Some(asked)) if named != asked => {
            return Err(CliError::Usage(format!("--format says {asked}, but the file's name says {named}")));
        }
        (Ok(file_type), _) => (
            file_type,
            vec![(chosen.or(part(path.file_stem()).parse().ok()).unwrap_or(ExportTable::Launches), path.clone())],
        ),
        (Err(_), _) if matches!(&*part(path.extension()), "json" | "tsv" | "txt" | "xlsx" | "db" | "sqlite") => {
            return Err(CliError::Usage(
                "a file must end in .parquet or .csv; for JSON use `query --format json`".into(),
            ));
        }
        (Err(_), asked) => {
            let file_type = asked.unwrap_or(ExportFileType::Parquet);
            let tables = chosen
                .map_or(vec![ExportTable::Launches, ExportTable::Lines, ExportTable::Instructions], |table| {
                    vec![table]
                });
            (file_type, tables.into_iter().map(|table| (table, path.join(format!("{table}.{file_type}")))).collect())
        }
    };
    let store = as_store(&arguments.inputs.paths, &arguments.inputs.reading, reader)?;
    files.iter().try_for_each(|(_, file)| refuse_input(file, &reader.files))?;
    if files[0].1 != *path {
        super::files::create_folder(path)?;
    }
    let mut document = Document::default();
    let mut staged = Vec::new();
    for (table, file) in files {
        staged.push(StagedFile::new(&file, |output| {
            let rows = with_progress(
                "exporting",
                || ProgressTotal::Unknown,
                |_| export::write(&store, table, file_type, output),
            )
            .map_err(std::io::Error::other)?;
            document.say(format!("{}: {} of {table}", file.display(), counted(rows as u64, "row")));
            Ok(())
        })?);
    }
    commit(staged)?;
    output::print_text(&document)
}
