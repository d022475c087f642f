//! The commands `import` and `query` are here. `import` analyses its inputs and keeps the answers in an SQLite store.
//! `query` runs SQL on a store, or on any other input by way of a temporary one.

use std::path::PathBuf;

use serde_json::json;

use super::analyse::analyse;
use super::arguments::{ImportArguments, QueryArguments, ReadingOptions};
use super::error::CliError;
use super::inputs::InputReader;
use super::progress::{ProgressTotal, with_progress};
use super::{output, query_result};
use crate::analysis::explain::AnalysisDepth;
use crate::input;
use crate::render::Document;
use crate::render::json::{Report, store_rows};
use crate::render::words::counted;
use crate::store::query::NAMED_QUERIES;
use crate::store::{ImportEffect, Store};

/// The most rows that a query may return, since its whole result is held in memory.
const MAX_QUERY_ROWS: usize = 1_000_000;

/// Adds each input to the store as a run, and prints what became of it.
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
        let contents = if profile.launches.is_empty() {
            counted(profile.timeline.len() as u64, "kernel time")
        } else {
            counted(profile.launches.len() as u64, "launch")
        };
        let (input, run) = (&profile.input, added.run);
        document.say(match added.effect {
            ImportEffect::Added => format!("{input}: added as run {run}, with {contents}."),
            ImportEffect::Completed => format!("{input}: added its lines, source or code to run {run}{kept_label}."),
            ImportEffect::Nothing => format!("{input}: already there, as run {run}{kept_label}."),
        });
        runs.push(json!({
            "input": profile.input,
            "run": added.run,
            "added": added.effect != ImportEffect::Nothing,
            "launches": profile.launches.len(),
        }));
    }
    output::print(printing.format, || json!({"runs": runs}), |_| document)
}

/// Gives the inputs as a store. A single store is opened as it is, unless an option filters it or could change its
/// answers. Anything else is analysed into a store in memory.
pub fn open_as_store(paths: &[PathBuf], reading: &ReadingOptions, reader: &mut InputReader) -> Result<Store, CliError> {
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

/// Runs `--sql`, or the named query that is the last positional argument, and prints its rows.
pub fn query(
    QueryArguments { mut paths, sql, list, printing, reading }: QueryArguments,
    reader: &mut InputReader,
) -> Result<(), CliError> {
    let result = if list {
        query_result::named_queries()
    } else {
        let sql = match &sql {
            Some(sql) => sql,
            None => sql_of_named_query(&paths.pop().unwrap_or_default().to_string_lossy())?,
        };
        if paths.is_empty() {
            return Err(CliError::Usage("give an input before the name of the query".into()));
        }
        let store = open_as_store(&paths, &reading, reader)?;
        with_progress("querying", || ProgressTotal::Unknown, |_| store.query(sql, MAX_QUERY_ROWS))?
    };
    output::print(printing.format, || query_result::objects(&result), |_| query_result::table(&result))
}

/// Looks up a built-in query. Its name may be spelled with underscores, and may end in `.sql`.
fn sql_of_named_query(name: &str) -> Result<&'static str, CliError> {
    let wanted = name.trim_end_matches(".sql").replace('_', "-");
    if let Some(query) = NAMED_QUERIES.iter().find(|query| query.name == wanted) {
        return Ok(query.sql);
    }
    let names: Vec<_> = NAMED_QUERIES.iter().map(|query| query.name).collect();
    Err(CliError::Usage(format!("`{name}` is no named query; end with one of {}, or give --sql", names.join(", "))))
}
