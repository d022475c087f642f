//! Reads an SQLite export of Nsight Systems, which has the time of every launch in an application, and no conflicts.
//!
//! The export has one row for each launch, with `start` and `end` in nanoseconds. Names are ids into the table
//! `StringIds`. The result is a profile without launches, whose `timeline` sums the times by kernel.

use rusqlite::{Connection, Row};

use super::ImportError;
use crate::profile::{KernelName, KernelTime, Profile};

/// The table of kernel launches.
const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
/// The table of graph launches. By default a graph is traced as a whole, and its kernels are missing from [`KERNELS`].
const GRAPHS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";

/// Whether the database has the tables of an Nsight Systems export.
pub fn is_export(database: &Connection) -> Result<bool, ImportError> {
    let has = |table| database.table_exists(None, table);
    Ok((has(KERNELS)? || has(GRAPHS)?) && has("StringIds")?)
}

/// Sums the launches of each kernel, the longest total first, and then those of all graphs.
pub fn read(database: &Connection) -> Result<Profile, ImportError> {
    let mut timeline = Vec::new();
    if database.table_exists(None, KERNELS)? {
        // Exports before 2022 have no mangled names.
        let mangled = if database.column_exists(None, KERNELS, "mangledName")? { "kernel.mangledName" } else { "NULL" };
        let mut totals = database.prepare(&format!(
            "SELECT demangled.value, mangled.value, count(*), total(kernel.end - kernel.start)
             FROM {KERNELS} AS kernel
             JOIN StringIds AS demangled ON demangled.id = kernel.demangledName
             LEFT JOIN StringIds AS mangled ON mangled.id = {mangled}
             GROUP BY 1, 2 ORDER BY 4 DESC"
        ))?;
        timeline = totals.query_map([], kernel_time)?.collect::<Result<_, _>>()?;
    }
    if database.table_exists(None, GRAPHS)? {
        let total = format!("SELECT ?, NULL, count(*), total(graph.end - graph.start) FROM {GRAPHS} AS graph");
        let graphs = database.query_row(&total, [KernelTime::GRAPHS], kernel_time)?;
        if graphs.launches > 0 {
            timeline.push(graphs);
        }
    }
    if timeline.is_empty() { Err(ImportError::NoLaunches) } else { Ok(Profile { timeline, ..Profile::default() }) }
}

/// Converts a row of four columns: demangled name, mangled name, launches and total nanoseconds.
fn kernel_time(row: &Row<'_>) -> rusqlite::Result<KernelTime> {
    Ok(KernelTime {
        name: KernelName::new(&row.get::<_, String>(0)?, row.get::<_, Option<String>>(1)?.as_deref()),
        launches: row.get::<_, i64>(2)? as u64,
        total_ns: row.get::<_, f64>(3)? as u64,
    })
}
