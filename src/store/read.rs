//! Rows to profiles.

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

#[derive(Clone, Debug)]
pub enum RunChoice {
    /// By label, else by number; `latest` is all of the last import.
    Named(String),
    /// All of the import before the last, or of the only one.
    Previous,
}

impl RunChoice {
    pub fn latest() -> Self {
        Self::Named("latest".into())
    }
}

/// The profiles have their run's number, label and file as `input`; the caller adds the store's name.
pub fn runs(connection: &Connection, choices: &[RunChoice]) -> Result<Vec<Profile>, StoreError> {
    let ids = |condition: &str, values: &[&dyn rusqlite::ToSql]| -> rusqlite::Result<Vec<i64>> {
        connection
            .prepare(&format!("SELECT id FROM run WHERE {condition} ORDER BY id"))?
            .query_map(values, |row| row.get(0))?
            .collect()
    };
    let mut chosen = if choices.is_empty() { ids("true", &[])? } else { Vec::new() };
    for choice in choices {
        let RunChoice::Named(name) = choice else {
            chosen.extend(ids(
                "batch = (SELECT min(batch) FROM (SELECT DISTINCT batch FROM run ORDER BY 1 DESC LIMIT 2))",
                &[],
            )?);
            continue;
        };
        let mut found = ids("label = ?", &[name])?;
        if found.is_empty() {
            found = ids("id = ?1 OR ?1 = 'latest' AND batch = (SELECT max(batch) FROM run)", &[name])?;
        }
        if found.is_empty() {
            return Err(StoreError::NoSuchRun(name.clone()));
        }
        chosen.extend(found);
    }
    chosen.sort_unstable();
    chosen.dedup();
    let mut reader = RunReader { connection, functions: FxHashMap::default(), sources: FxHashMap::default() };
    chosen.into_iter().map(|id| reader.run(id)).collect()
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<T, StoreError> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

fn count(row: &Row<'_>, column: &str) -> Result<Option<u64>, StoreError> {
    Ok(row.get::<_, Option<i64>>(column)?.and_then(|count| count.try_into().ok()))
}

/// Reads each row that `sql` gives for `keys`.
fn rows<T>(
    connection: &Connection,
    sql: &str,
    keys: &[i64],
    mut read: impl FnMut(&Row<'_>) -> Result<T, StoreError>,
) -> Result<Vec<T>, StoreError> {
    connection.prepare_cached(sql)?.query_and_then(rusqlite::params_from_iter(keys), |row| read(row))?.collect()
}

fn only<T>(rows: Vec<T>) -> Result<T, StoreError> {
    Ok(rows.into_iter().next().ok_or(rusqlite::Error::QueryReturnedNoRows)?)
}

struct RunReader<'a> {
    connection: &'a Connection,
    functions: FxHashMap<i64, Arc<Function>>,
    sources: FxHashMap<Vec<i64>, Arc<Sources>>,
}

impl RunReader<'_> {
    fn run(&mut self, id: i64) -> Result<Profile, StoreError> {
        let connection = self.connection;
        let kernel_time = |row: &Row<'_>| {
            let name = KernelName::new(
                &row.get::<_, String>("signature")?,
                row.get::<_, Option<String>>("mangled")?.as_deref(),
            );
            Ok(KernelTime {
                name,
                launches: count(row, "launches")?.unwrap_or(0),
                total_ns: count(row, "total_ns")?.unwrap_or(0),
            })
        };
        only(rows(connection, "SELECT * FROM run WHERE id = ?", &[id], |row| {
            let stored = StoreOrigin {
                input: row.get("input")?,
                label: row.get("label")?,
                imported_at: row.get("imported_at")?,
            };
            Ok(Profile {
                input: format!(
                    "run {id} ({})",
                    stored.label.iter().chain([&stored.input]).cloned().collect::<Vec<_>>().join(", ")
                ),
                launches: rows(connection, "SELECT * FROM launch WHERE run = ? ORDER BY id", &[id], |row| {
                    self.launch(row)
                })?,
                form: row.get::<_, String>("form")?.parse().unwrap_or_default(),
                timeline: rows(
                    connection,
                    "SELECT * FROM kernel_time WHERE run = ? ORDER BY rowid",
                    &[id],
                    kernel_time,
                )?,
                warnings: json(row, "warnings")?,
                fault: row.get("fault")?,
                stored: Some(stored),
                ..Profile::default()
            })
        })?)
    }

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
            Metric::named(&name).into_iter().for_each(|metric| launch.metrics.offer(metric, value));
        }
        Ok(launch)
    }

    fn execution(&mut self, launch: i64, row: &Row<'_>) -> Result<Execution, StoreError> {
        let counts = |row: &Row<'_>| {
            let cost = Cost {
                wavefronts: count(row, "wavefronts")?,
                ideal: count(row, "ideal")?,
                excess: count(row, "excess")?.unwrap_or(0),
            };
            Ok(SharedCounts { offset: Offset(row.get("offset")?), cost })
        };
        let select = "SELECT offset, wavefronts, ideal, excess FROM instruction WHERE launch = ? AND position = ? ORDER BY offset";
        Ok(Execution {
            function: self.function(row.get("function")?)?,
            executed: json(row, "executed")?,
            threads: json(row, "threads")?,
            shared: rows(self.connection, select, &[launch, row.get("position")?], counts)?,
        })
    }

    fn function(&mut self, id: i64) -> Result<Arc<Function>, StoreError> {
        if !self.functions.contains_key(&id) {
            let read = |row: &Row<'_>| {
                Ok(json::<FunctionDetails>(row, "details")?.into_function(row.get("name")?, row.get("binary")?))
            };
            self.functions.insert(
                id,
                Arc::new(only(rows(self.connection, "SELECT * FROM function WHERE id = ?", &[id], read)?)?),
            );
        }
        Ok(self.functions[&id].clone())
    }

    fn sources(&mut self, ids: &[i64]) -> Result<Arc<Sources>, StoreError> {
        if !self.sources.contains_key(ids) {
            let read = |row: &Row<'_>| {
                Ok((
                    row.get("path")?,
                    Arc::new(SourceText { lines: json(row, "lines")?, provenance: json(row, "provenance")? }),
                ))
            };
            let files =
                ids.iter().map(|&id| only(rows(self.connection, "SELECT * FROM source WHERE id = ?", &[id], read)?));
            self.sources.insert(ids.to_vec(), Arc::new(Sources(files.collect::<Result<_, _>>()?)));
        }
        Ok(self.sources[ids].clone())
    }
}
