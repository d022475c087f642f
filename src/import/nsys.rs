//! Nsight Systems' SQLite export: the time of every launch in an application, and no conflicts.

use rusqlite::Connection;

use super::ImportError;
use crate::profile::{KernelName, KernelTime, Profile};

const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";

pub fn is_export(database: &Connection) -> Result<bool, ImportError> {
    Ok(database.table_exists(None, KERNELS)? && database.table_exists(None, "StringIds")?)
}

pub fn read(database: &Connection) -> Result<Profile, ImportError> {
    // Exports before 2022 have no mangled names.
    let mangled = if database.column_exists(None, KERNELS, "mangledName")? { "kernel.mangledName" } else { "NULL" };
    let mut totals = database.prepare(&format!(
        "SELECT demangled.value, mangled.value, count(*), total(kernel.end - kernel.start)
         FROM {KERNELS} AS kernel
         JOIN StringIds AS demangled ON demangled.id = kernel.demangledName
         LEFT JOIN StringIds AS mangled ON mangled.id = {mangled}
         GROUP BY 1, 2 ORDER BY 4 DESC"
    ))?;
    let timeline = totals.query_map([], |row| {
        Ok(KernelTime {
            name: KernelName::new(&row.get::<_, String>(0)?, row.get::<_, Option<String>>(1)?.as_deref()),
            launches: row.get::<_, i64>(2)? as u64,
            total_ns: row.get::<_, f64>(3)? as u64,
        })
    })?;
    let timeline: Vec<_> = timeline.collect::<Result<_, _>>()?;
    if timeline.is_empty() { Err(ImportError::NoLaunches) } else { Ok(Profile { timeline, ..Profile::default() }) }
}
