//! Writes profiles and their answers to a store's tables, inside the transaction of
//! [`Store::import`](super::Store::import).
//!
//! Runs, functions and source files each have a digest, by which they are stored only once. A run that is imported
//! again joins the new batch, and its launches are replaced only if the new input has more detail.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{json, to_string};
use xxhash_rust::xxh3::Xxh3;

use super::StoreError;
use super::records::{FunctionDetails, LaunchDetails};
use super::rows::{AnswerRow, LineRow};
use crate::profile::{Function, FunctionCode, Launch, Metric, Profile, SourceText};

/// The outcome of importing one profile.
pub struct ImportedRun {
    /// The run's number in the store.
    pub run: i64,
    pub effect: ImportEffect,
}

/// How an import changed the store's copy of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImportEffect {
    /// The store did not have the run.
    Added,
    /// The store had the run from a poorer input, such as a page without lines, and its launches were replaced.
    Completed,
    /// The store had the run in at least as much detail.
    Nothing,
}

/// How much is known of a run beyond its counts. Two values are compared field by field, in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RunDetail {
    launches_with_lines: i64,
    launches_with_source_text: i64,
    verified_instructions: i64,
}

impl RunDetail {
    /// The detail of a run that is about to be imported. [`RunWriter::stored_detail`] counts the same in SQL.
    fn from_answers(answers: &[AnswerRow<'_>]) -> Self {
        let launches_with = |test: fn(&LineRow<'_>) -> bool| {
            answers.iter().filter(|answer| answer.lines.iter().any(test)).count() as i64
        };
        let instructions = answers.iter().flat_map(|answer| &answer.instructions);
        Self {
            launches_with_lines: launches_with(|line| line.file.is_some()),
            launches_with_source_text: launches_with(|line| line.file.is_some() && line.text.is_some()),
            verified_instructions: instructions.filter(|instruction| instruction.is_verified).count() as i64,
        }
    }
}

/// Writes each profile as a run of one new batch. `answers` has one row for each launch of the profiles, in order.
pub fn runs<'a>(
    connection: &Connection,
    profiles: &[Profile],
    mut answers: impl Iterator<Item = AnswerRow<'a>>,
    label: Option<&str>,
) -> Result<Vec<ImportedRun>, StoreError> {
    let batch = connection.query_row("SELECT coalesce(max(batch), 0) + 1 FROM run", [], |row| row.get(0))?;
    let mut writer = RunWriter { connection, batch, functions: FxHashMap::default(), sources: FxHashMap::default() };
    let mut added = Vec::new();
    for profile in profiles {
        let profile_answers: Vec<_> = answers.by_ref().take(profile.launches.len()).collect();
        added.push(writer.write_run(profile, &profile_answers, label)?);
    }
    Ok(added)
}

/// A 128-bit hash of the concatenated parts, in hexadecimal.
fn digest(parts: &[&[u8]]) -> String {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(part);
    }
    format!("{:032x}", hasher.digest128())
}

/// The digest that identifies a run. It covers only figures that every version of smemlens reads alike, and not the
/// file's name or compression, so that a measurement is recognised when it is imported again.
fn run_digest(profile: &Profile) -> String {
    let launches: Vec<_> = profile.launches.iter().map(identifying_figures).collect();
    let timeline: Vec<_> = profile.timeline.iter().map(|kernel| (&kernel.name.signature, kernel.total_ns)).collect();
    digest(&[json!([launches, timeline]).to_string().as_bytes()])
}

/// The figures of a launch that go into its run's digest. Changing them would make stored runs look like other runs.
fn identifying_figures(launch: &Launch) -> serde_json::Value {
    let metrics = [Metric::Duration, Metric::Conflicts, Metric::LoadConflicts, Metric::Samples]
        .map(|metric| launch.metrics.count(metric));
    json!([
        launch.id,
        launch.name.signature,
        launch.process,
        metrics,
        launch.cost(),
        launch.instructions_executed(),
        launch.executions.len()
    ])
}

/// Converts a count to SQLite's signed integer. A count that is too large becomes `i64::MAX`.
fn integer(count: impl Into<Option<u64>>) -> Option<i64> {
    count.into().map(|count| count.try_into().unwrap_or(i64::MAX))
}

/// Writes the runs of one import.
struct RunWriter<'a> {
    connection: &'a Connection,
    /// The number that all runs of this import share.
    batch: i64,
    /// The row id of each function that has been written, by its address, so that it is serialised only once.
    functions: FxHashMap<*const Function, i64>,
    /// The row id of each source file that has been written, by its address.
    sources: FxHashMap<*const SourceText, i64>,
}

impl RunWriter<'_> {
    /// Runs an `INSERT`, and returns the id of the new row.
    fn insert(&self, sql: &str, values: &[&dyn rusqlite::ToSql]) -> Result<i64, StoreError> {
        self.connection.prepare_cached(sql)?.execute(values)?;
        Ok(self.connection.last_insert_rowid())
    }

    /// The id of the row of `table` that has this digest, if there is one.
    fn find(&self, table: &str, digest: &str) -> Result<Option<i64>, StoreError> {
        Ok(self
            .connection
            .query_row(&format!("SELECT id FROM {table} WHERE digest = ?"), [digest], |row| row.get(0))
            .optional()?)
    }

    /// The detail of a run that is in the store.
    fn stored_detail(&self, run: i64) -> Result<RunDetail, StoreError> {
        let sql = "SELECT count(DISTINCT launch), count(DISTINCT iif(text IS NULL, NULL, launch)),
                (SELECT count(*) FROM instruction WHERE replay = 'verified' AND launch IN (SELECT id FROM launch WHERE run = ?1))
            FROM line WHERE file IS NOT NULL AND launch IN (SELECT id FROM launch WHERE run = ?1)";
        let (launches_with_lines, launches_with_source_text, verified_instructions) =
            self.connection.prepare_cached(sql)?.query_row([run], |row| row.try_into())?;
        Ok(RunDetail { launches_with_lines, launches_with_source_text, verified_instructions })
    }

    /// Adds a profile as a new run, or updates the run that has the same measurements.
    fn write_run(
        &mut self,
        profile: &Profile,
        answers: &[AnswerRow<'_>],
        label: Option<&str>,
    ) -> Result<ImportedRun, StoreError> {
        let digest = run_digest(profile);
        if let Some(run) = self.find("run", &digest)? {
            let effect = self.update_run(run, profile, answers)?;
            return Ok(ImportedRun { run, effect });
        }
        // A profile that comes from another store keeps its file name and time of import, and its label by default.
        let stored = profile.stored.as_ref();
        let run = self.insert(
            "INSERT INTO run VALUES (NULL, ?, ?, ?, coalesce(?, datetime('now')), ?, ?, ?, ?)",
            params![
                self.batch,
                label.or(stored.and_then(|stored| stored.label.as_deref())),
                stored.map_or(&profile.input, |stored| &stored.input),
                stored.map(|stored| &stored.imported_at),
                digest,
                profile.form.to_string(),
                to_string(&profile.warnings)?,
                profile.fault,
            ],
        )?;
        for kernel in &profile.timeline {
            let values = params![
                run,
                kernel.name.signature,
                kernel.name.mangled,
                integer(kernel.launches),
                integer(kernel.total_ns)
            ];
            self.insert("INSERT INTO kernel_time VALUES (?, ?, ?, ?, ?)", values)?;
        }
        self.write_launches(run, profile, answers)?;
        Ok(ImportedRun { run, effect: ImportEffect::Added })
    }

    /// Moves a run that the store already has into this batch, and replaces its launches if `answers` has more detail.
    fn update_run(
        &mut self,
        run: i64,
        profile: &Profile,
        answers: &[AnswerRow<'_>],
    ) -> Result<ImportEffect, StoreError> {
        self.connection.prepare_cached("UPDATE run SET batch = ? WHERE id = ?")?.execute([self.batch, run])?;
        if RunDetail::from_answers(answers) <= self.stored_detail(run)? {
            return Ok(ImportEffect::Nothing);
        }
        self.connection.execute("DELETE FROM launch WHERE run = ?", [run])?;
        let values = params![profile.form.to_string(), to_string(&profile.warnings)?, run];
        self.connection.execute("UPDATE run SET form = ?, warnings = ? WHERE id = ?", values)?;
        self.write_launches(run, profile, answers)?;
        Ok(ImportEffect::Completed)
    }

    fn write_launches(&mut self, run: i64, profile: &Profile, answers: &[AnswerRow<'_>]) -> Result<(), StoreError> {
        for (launch, answer) in profile.launches.iter().zip(answers) {
            let id = self.write_launch(run, launch, answer)?;
            self.write_lines(id, answer)?;
            self.write_executions(id, launch, answer)?;
        }
        Ok(())
    }

    /// Writes a launch's row and the source files that its lines refer to, and returns the row's id.
    fn write_launch(&mut self, run: i64, launch: &Launch, answer: &AnswerRow<'_>) -> Result<i64, StoreError> {
        let files =
            launch.executions.iter().flat_map(|execution| &execution.function.lines.files).map(|file| &file.path);
        let used: FxHashSet<_> = files.chain(launch.line_costs.iter().map(|line| &line.location.file)).collect();
        let sources = launch.sources.0.iter().filter(|(path, _)| used.contains(path));
        let sources = sources.map(|(path, text)| self.write_source(path, text)).collect::<Result<_, _>>()?;
        let metrics: BTreeMap<_, _> = launch.metrics.iter().map(|(metric, value)| (metric.name(), value)).collect();
        self.insert(
            "INSERT INTO launch VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                run, launch.id, answer.kernel,
                launch.grid.map(|grid| grid.to_string()), launch.block.map(|block| block.to_string()), integer(launch.grid.map(|grid| grid.count())),
                launch.device, launch.arch.map(|arch| arch.0), answer.verdict,
                integer(answer.duration_ns), integer(answer.requests),
                integer(answer.cost.wavefronts), integer(answer.cost.ideal), integer(answer.cost.excess),
                integer(answer.hardware_conflicts), integer(answer.other_traffic), integer(answer.expected_other_traffic),
                answer.time_saved, answer.time_saved_low, answer.time_saved_high,
                answer.waves, integer(answer.registers), integer(answer.shared_bytes), answer.occupancy,
                answer.finding_codes.join(" "), answer.fix,
                to_string(&metrics)?, to_string(&LaunchDetails::new(launch, sources))?,
            ],
        )
    }

    fn write_lines(&self, launch: i64, answer: &AnswerRow<'_>) -> Result<(), StoreError> {
        for line in &answer.lines {
            let cost = line.cost;
            let values = params![
                launch,
                line.file,
                line.line,
                line.text,
                integer(line.requests),
                integer(cost.wavefronts),
                integer(cost.ideal),
                integer(cost.excess),
                line.ratio,
                line.time_saved,
                line.cause,
            ];
            self.insert("INSERT INTO line VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        }
        Ok(())
    }

    /// Writes each function that a launch executed, with its counts and its shared instructions. `id` is the launch's
    /// row id. The answer lists the instructions of all functions in one sequence, so each takes its share in turn.
    fn write_executions(&mut self, id: i64, launch: &Launch, answer: &AnswerRow<'_>) -> Result<(), StoreError> {
        let mut instructions = answer.instructions.iter();
        for (position, execution) in (0_i64..).zip(&launch.executions) {
            let values = params![
                id,
                position,
                self.write_function(&execution.function)?,
                to_string(&execution.executed)?,
                to_string(&execution.threads)?
            ];
            self.insert("INSERT INTO execution VALUES (?, ?, ?, ?, ?)", values)?;
            for instruction in instructions.by_ref().take(execution.shared.len()) {
                let cost = instruction.cost;
                let values = params![
                    id,
                    position,
                    instruction.offset,
                    instruction.opcode,
                    instruction.sass,
                    instruction.file,
                    instruction.line,
                    integer(instruction.requests),
                    integer(cost.wavefronts),
                    integer(cost.ideal),
                    integer(cost.excess),
                    instruction.replay_status,
                ];
                self.insert("INSERT INTO instruction VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
            }
        }
        Ok(())
    }

    /// Writes a function unless the store has it, and returns its row id.
    fn write_function(&mut self, function: &Arc<Function>) -> Result<i64, StoreError> {
        if let Some(&id) = self.functions.get(&Arc::as_ptr(function)) {
            return Ok(id);
        }
        let binary = if let FunctionCode::Binary(binary) = &function.code { Some(binary.as_slice()) } else { None };
        let details = to_string(&FunctionDetails::new(function))?;
        let digest = digest(&[function.name.as_bytes(), details.as_bytes(), binary.unwrap_or_default()]);
        let id = match self.find("function", &digest)? {
            Some(id) => id,
            None => self.insert(
                "INSERT INTO function VALUES (NULL, ?, ?, ?, ?)",
                params![digest, function.name, binary, details],
            )?,
        };
        self.functions.insert(Arc::as_ptr(function), id);
        Ok(id)
    }

    /// Writes a source file unless the store has it, and returns its row id.
    fn write_source(&mut self, path: &str, text: &Arc<SourceText>) -> Result<i64, StoreError> {
        if let Some(&id) = self.sources.get(&Arc::as_ptr(text)) {
            return Ok(id);
        }
        let (lines, provenance) = (to_string(&text.lines)?, to_string(&text.provenance)?);
        let digest = digest(&[path.as_bytes(), lines.as_bytes(), provenance.as_bytes()]);
        let id = match self.find("source", &digest)? {
            Some(id) => id,
            None => {
                self.insert("INSERT INTO source VALUES (NULL, ?, ?, ?, ?)", params![digest, path, lines, provenance])?
            }
        };
        self.sources.insert(Arc::as_ptr(text), id);
        Ok(id)
    }
}
