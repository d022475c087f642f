//! Reads runs from a store's tables back into profiles, for [`Store::runs`](super::Store::runs).
//!
//! This is the reverse of `write`. The stored answers are not read, because the profiles are analysed again.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::{Connection, Row};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::StoreError;
use super::records::{FunctionDetails, LaunchDetails};
use crate::profile::{
    Arch, Cost, Execution, Function, KernelName, KernelTime, Launch, Metric, Offset, Profile, SharedCounts, SourceText,
    Sources, StoreOrigin,
};

/// Which runs of a store to read.
#[derive(Clone, Debug)]
pub enum RunChoice {
    /// The runs with this label, or else the run with this number. `latest` means all runs of the last import.
    Named(String),
    /// All runs of the import before the last, or of the only import.
    Previous,
}

impl RunChoice {
    pub fn latest() -> Self {
        Self::Named("latest".into())
    }
}

/// Reads the chosen runs, or all if `choices` is empty, in the order of their numbers. Each profile's `input` names its
/// run's number, label and file, and the caller adds the store's name.
pub fn runs(connection: &Connection, choices: &[RunChoice]) -> Result<Vec<Profile>, StoreError> {
    let mut chosen = if choices.is_empty() { run_ids(connection, "true", &[])? } else { Vec::new() };
    for choice in choices {
        chosen.extend(chosen_ids(connection, choice)?);
    }
    chosen.sort_unstable();
    chosen.dedup();
    let mut reader = RunReader { connection, functions: FxHashMap::default(), sources: FxHashMap::default() };
    chosen.into_iter().map(|id| reader.run(id)).collect()
}

/// The ids of the runs that one choice stands for. A name that matches no run is an error.
fn chosen_ids(connection: &Connection, choice: &RunChoice) -> Result<Vec<i64>, StoreError> {
    match choice {
        RunChoice::Previous => {
            let condition = "batch = (SELECT min(batch) FROM (SELECT DISTINCT batch FROM run ORDER BY 1 DESC LIMIT 2))";
            Ok(run_ids(connection, condition, &[])?)
        }
        RunChoice::Named(name) => {
            let mut found = run_ids(connection, "label = ?", &[name])?;
            if found.is_empty() {
                found =
                    run_ids(connection, "id = ?1 OR ?1 = 'latest' AND batch = (SELECT max(batch) FROM run)", &[name])?;
            }
            if found.is_empty() { Err(StoreError::NoSuchRun(name.clone())) } else { Ok(found) }
        }
    }
}

/// The ids of the runs that meet an SQL condition, whose parameters are `values`.
fn run_ids(connection: &Connection, condition: &str, values: &[&dyn rusqlite::ToSql]) -> rusqlite::Result<Vec<i64>> {
    connection
        .prepare(&format!("SELECT id FROM run WHERE {condition} ORDER BY id"))?
        .query_map(values, |row| row.get(0))?
        .collect()
}

/// Parses a column that holds JSON.
fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<T, StoreError> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

/// Reads a column that holds a count. NULL and negative numbers give `None`.
fn count(row: &Row<'_>, column: &str) -> Result<Option<u64>, StoreError> {
    Ok(row.get::<_, Option<i64>>(column)?.and_then(|count| count.try_into().ok()))
}

/// Runs `sql` with `keys` as its parameters, and converts each row with `read`.
fn rows<T>(
    connection: &Connection,
    sql: &str,
    keys: &[i64],
    mut read: impl FnMut(&Row<'_>) -> Result<T, StoreError>,
) -> Result<Vec<T>, StoreError> {
    connection.prepare_cached(sql)?.query_and_then(rusqlite::params_from_iter(keys), |row| read(row))?.collect()
}

/// Reads the row that `sql` selects by its `id`. It is an error if there is none.
fn row_by_id<T>(
    connection: &Connection,
    sql: &str,
    id: i64,
    read: impl FnMut(&Row<'_>) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    Ok(rows(connection, sql, &[id], read)?.into_iter().next().ok_or(rusqlite::Error::QueryReturnedNoRows)?)
}

/// Reads runs, and remembers their functions and sources so that launches share one copy of each.
struct RunReader<'a> {
    connection: &'a Connection,
    /// The functions that have been read, by row id.
    functions: FxHashMap<i64, Arc<Function>>,
    /// The sets of source files that have been read, by their row ids.
    sources: FxHashMap<Vec<i64>, Arc<Sources>>,
}

impl RunReader<'_> {
    fn run(&mut self, id: i64) -> Result<Profile, StoreError> {
        row_by_id(self.connection, "SELECT * FROM run WHERE id = ?", id, |row| self.profile(id, row))
    }

    /// Makes a profile of a row of the `run` table and the rows that belong to it.
    fn profile(&mut self, id: i64, row: &Row<'_>) -> Result<Profile, StoreError> {
        let connection = self.connection;
        let stored =
            StoreOrigin { input: row.get("input")?, label: row.get("label")?, imported_at: row.get("imported_at")? };
        let input = match &stored.label {
            Some(label) => format!("run {id} ({label}, {})", stored.input),
            None => format!("run {id} ({})", stored.input),
        };
        Ok(Profile {
            input,
            launches: rows(connection, "SELECT * FROM launch WHERE run = ? ORDER BY id", &[id], |row| {
                self.launch(row)
            })?,
            form: row.get::<_, String>("form")?.parse().unwrap_or_default(),
            timeline: rows(connection, "SELECT * FROM kernel_time WHERE run = ? ORDER BY rowid", &[id], kernel_time)?,
            warnings: json(row, "warnings")?,
            fault: row.get("fault")?,
            stored: Some(stored),
            ..Profile::default()
        })
    }

    /// Makes a launch of a row of the `launch` table and the rows that belong to it.
    fn launch(&mut self, row: &Row<'_>) -> Result<Launch, StoreError> {
        let (id, details): (i64, LaunchDetails) = (row.get("id")?, json(row, "details")?);
        let mut launch = Launch {
            id: row.get("number")?,
            device: row.get("device")?,
            arch: row.get::<_, Option<u16>>("arch")?.map(Arch),
            sources: self.sources(&details.sources)?,
            executions: rows(
                self.connection,
                "SELECT * FROM execution WHERE launch = ? ORDER BY position",
                &[id],
                |row| self.execution(id, row),
            )?,
            ..details.into_launch()
        };
        for (name, value) in json::<BTreeMap<String, f64>>(row, "metrics")? {
            if let Some(metric) = Metric::named(&name) {
                launch.metrics.offer(metric, value);
            }
        }
        Ok(launch)
    }

    /// Reads a row of the `execution` table with its shared instructions. `launch` is the row id of its launch.
    fn execution(&mut self, launch: i64, row: &Row<'_>) -> Result<Execution, StoreError> {
        let select = "SELECT offset, wavefronts, ideal, excess FROM instruction WHERE launch = ? AND position = ? ORDER BY offset";
        Ok(Execution {
            function: self.function(row.get("function")?)?,
            executed: json(row, "executed")?,
            threads: json(row, "threads")?,
            shared: rows(self.connection, select, &[launch, row.get("position")?], shared_counts)?,
        })
    }

    fn function(&mut self, id: i64) -> Result<Arc<Function>, StoreError> {
        if !self.functions.contains_key(&id) {
            let function = row_by_id(self.connection, "SELECT * FROM function WHERE id = ?", id, stored_function)?;
            self.functions.insert(id, Arc::new(function));
        }
        Ok(self.functions[&id].clone())
    }

    fn sources(&mut self, ids: &[i64]) -> Result<Arc<Sources>, StoreError> {
        if !self.sources.contains_key(ids) {
            let files =
                ids.iter().map(|&id| row_by_id(self.connection, "SELECT * FROM source WHERE id = ?", id, source_file));
            self.sources.insert(ids.to_vec(), Arc::new(Sources(files.collect::<Result<_, _>>()?)));
        }
        Ok(self.sources[ids].clone())
    }
}

/// Reads a row of the `kernel_time` table.
fn kernel_time(row: &Row<'_>) -> Result<KernelTime, StoreError> {
    let signature: String = row.get("signature")?;
    let mangled: Option<String> = row.get("mangled")?;
    Ok(KernelTime {
        name: KernelName::new(&signature, mangled.as_deref()),
        launches: count(row, "launches")?.unwrap_or(0),
        total_ns: count(row, "total_ns")?.unwrap_or(0),
    })
}

/// Reads the measured wavefronts from a row of the `instruction` table.
fn shared_counts(row: &Row<'_>) -> Result<SharedCounts, StoreError> {
    let cost = Cost {
        wavefronts: count(row, "wavefronts")?,
        ideal: count(row, "ideal")?,
        excess: count(row, "excess")?.unwrap_or(0),
    };
    Ok(SharedCounts { offset: Offset(row.get("offset")?), cost })
}

/// Reads a row of the `function` table.
fn stored_function(row: &Row<'_>) -> Result<Function, StoreError> {
    let details: FunctionDetails = json(row, "details")?;
    Ok(details.into_function(row.get("name")?, row.get("binary")?))
}

/// Reads a row of the `source` table, as the file's path and its text.
fn source_file(row: &Row<'_>) -> Result<(Arc<str>, Arc<SourceText>), StoreError> {
    let path = row.get("path")?;
    let text = SourceText { lines: json(row, "lines")?, provenance: json(row, "provenance")? };
    Ok((path, Arc::new(text)))
}
