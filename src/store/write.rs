//! Profiles and their answers to rows.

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

/// What became of one profile.
pub struct ImportedRun {
    pub run: i64,
    pub effect: ImportEffect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImportEffect {
    Added,
    /// The store had the run from a poorer input, such as a page without lines.
    Completed,
    Nothing,
}

/// How much is known of a run beyond its counts: launches with lines, launches with their text, and verified instructions.
type RunDetail = (i64, i64, i64);

fn detail(answers: &[AnswerRow<'_>]) -> RunDetail {
    let having =
        |test: fn(&LineRow<'_>) -> bool| answers.iter().filter(|answer| answer.lines.iter().any(test)).count() as i64;
    let instructions = answers.iter().flat_map(|answer| &answer.instructions);
    (
        having(|line| line.file.is_some()),
        having(|line| line.file.is_some() && line.text.is_some()),
        instructions.filter(|instruction| instruction.is_verified).count() as i64,
    )
}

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
        let own_answers: Vec<_> = answers.by_ref().take(profile.launches.len()).collect();
        added.push(writer.run(profile, &own_answers, label)?);
    }
    Ok(added)
}

fn digest(parts: &[&[u8]]) -> String {
    let mut hasher = Xxh3::new();
    parts.iter().for_each(|part| hasher.update(part));
    format!("{:032x}", hasher.digest128())
}

/// Of figures that every version reads alike, and not of the file's name or packing.
fn run_digest(profile: &Profile) -> String {
    let launch = |launch: &Launch| {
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
    };
    let timeline: Vec<_> = profile.timeline.iter().map(|kernel| (&kernel.name.signature, kernel.total_ns)).collect();
    digest(&[json!([profile.launches.iter().map(launch).collect::<Vec<_>>(), timeline]).to_string().as_bytes()])
}

/// SQLite's integers are signed.
fn integer(count: impl Into<Option<u64>>) -> Option<i64> {
    count.into().map(|count| count.try_into().unwrap_or(i64::MAX))
}

struct RunWriter<'a> {
    connection: &'a Connection,
    batch: i64,
    functions: FxHashMap<*const Function, i64>,
    sources: FxHashMap<*const SourceText, i64>,
}

impl RunWriter<'_> {
    fn insert(&self, sql: &str, values: &[&dyn rusqlite::ToSql]) -> Result<i64, StoreError> {
        self.connection.prepare_cached(sql)?.execute(values)?;
        Ok(self.connection.last_insert_rowid())
    }

    fn find(&self, table: &str, digest: &str) -> Result<Option<i64>, StoreError> {
        Ok(self
            .connection
            .query_row(&format!("SELECT id FROM {table} WHERE digest = ?"), [digest], |row| row.get(0))
            .optional()?)
    }

    fn detail(&self, run: i64) -> Result<RunDetail, StoreError> {
        let sql = "SELECT count(DISTINCT launch), count(DISTINCT iif(text IS NULL, NULL, launch)),
                (SELECT count(*) FROM instruction WHERE replay = 'verified' AND launch IN (SELECT id FROM launch WHERE run = ?1))
            FROM line WHERE file IS NOT NULL AND launch IN (SELECT id FROM launch WHERE run = ?1)";
        Ok(self.connection.prepare_cached(sql)?.query_row([run], |row| row.try_into())?)
    }

    fn run(
        &mut self,
        profile: &Profile,
        answers: &[AnswerRow<'_>],
        label: Option<&str>,
    ) -> Result<ImportedRun, StoreError> {
        let digest = run_digest(profile);
        if let Some(run) = self.find("run", &digest)? {
            self.connection.prepare_cached("UPDATE run SET batch = ? WHERE id = ?")?.execute([self.batch, run])?;
            if detail(answers) <= self.detail(run)? {
                return Ok(ImportedRun { run, effect: ImportEffect::Nothing });
            }
            self.connection.execute("DELETE FROM launch WHERE run = ?", [run])?;
            let values = params![profile.form.to_string(), to_string(&profile.warnings)?, run];
            self.connection.execute("UPDATE run SET form = ?, warnings = ? WHERE id = ?", values)?;
            self.launches(run, profile, answers)?;
            return Ok(ImportedRun { run, effect: ImportEffect::Completed });
        }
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
        self.launches(run, profile, answers)?;
        Ok(ImportedRun { run, effect: ImportEffect::Added })
    }

    fn launches(&mut self, run: i64, profile: &Profile, answers: &[AnswerRow<'_>]) -> Result<(), StoreError> {
        for (launch, answer) in profile.launches.iter().zip(answers) {
            let id = self.launch(run, launch, answer)?;
            self.lines(id, answer)?;
            self.executions(id, launch, answer)?;
        }
        Ok(())
    }

    fn launch(&mut self, run: i64, launch: &Launch, answer: &AnswerRow<'_>) -> Result<i64, StoreError> {
        let files =
            launch.executions.iter().flat_map(|execution| &execution.function.lines.files).map(|file| &file.path);
        let used: FxHashSet<_> = files.chain(launch.line_costs.iter().map(|line| &line.location.file)).collect();
        let sources = launch.sources.0.iter().filter(|(path, _)| used.contains(path));
        let sources = sources.map(|(path, text)| self.source(path, text)).collect::<Result<_, _>>()?;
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

    fn lines(&self, launch: i64, answer: &AnswerRow<'_>) -> Result<(), StoreError> {
        answer.lines.iter().try_for_each(|line| {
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
            self.insert("INSERT INTO line VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
        })
    }

    fn executions(&mut self, id: i64, launch: &Launch, answer: &AnswerRow<'_>) -> Result<(), StoreError> {
        let mut instructions = answer.instructions.iter();
        for (position, execution) in (0_i64..).zip(&launch.executions) {
            let values = params![
                id,
                position,
                self.function(&execution.function)?,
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

    fn function(&mut self, function: &Arc<Function>) -> Result<i64, StoreError> {
        if let Some(&id) = self.functions.get(&Arc::as_ptr(function)) {
            return Ok(id);
        }
        let binary = if let FunctionCode::Binary(binary) = &function.code { Some(binary.as_slice()) } else { None };
        let details = to_string(&FunctionDetails::new(function))?;
        let digest = digest(&[function.name.as_bytes(), details.as_bytes(), binary.unwrap_or_default()]);
        let insert = || {
            self.insert(
                "INSERT INTO function VALUES (NULL, ?, ?, ?, ?)",
                params![digest, function.name, binary, details],
            )
        };
        let id = self.find("function", &digest)?.map_or_else(insert, Ok)?;
        self.functions.insert(Arc::as_ptr(function), id);
        Ok(id)
    }

    fn source(&mut self, path: &str, text: &Arc<SourceText>) -> Result<i64, StoreError> {
        if let Some(&id) = self.sources.get(&Arc::as_ptr(text)) {
            return Ok(id);
        }
        let (lines, provenance) = (to_string(&text.lines)?, to_string(&text.provenance)?);
        let digest = digest(&[path.as_bytes(), lines.as_bytes(), provenance.as_bytes()]);
        let insert =
            || self.insert("INSERT INTO source VALUES (NULL, ?, ?, ?, ?)", params![digest, path, lines, provenance]);
        let id = self.find("source", &digest)?.map_or_else(insert, Ok)?;
        self.sources.insert(Arc::as_ptr(text), id);
        Ok(id)
    }
}
