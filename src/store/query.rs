//! Asking a store in SQL.

use rusqlite::limits::Limit;
pub use rusqlite::types::Value;

use super::{Store, StoreError};

/// A query from `queries/`. Its first line says what it shows.
pub struct NamedQuery {
    pub name: &'static str,
    pub sql: &'static str,
}

macro_rules! named {
    ($($name:literal),* $(,)?) => {
        &[$(NamedQuery { name: $name, sql: include_str!(concat!("../../queries/", $name, ".sql")) }),*]
    };
}

pub const NAMED_QUERIES: &[NamedQuery] = named![
    "worst-lines",
    "time-at-stake",
    "counter-only",
    "grid-scaling",
    "kernel-history",
    "regressions",
    "by-opcode",
    "undetermined",
    "runs"
];

impl NamedQuery {
    pub fn summary(&self) -> &'static str {
        self.sql.lines().next().unwrap_or("").trim_start_matches("-- ")
    }
}

/// The type that a column was declared with. One that a query computes has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE")]
pub enum ColumnType {
    Integer,
    Real,
    Text,
}

pub struct QueryResult {
    pub columns: Vec<(String, Option<ColumnType>)>,
    pub rows: Vec<Vec<Value>>,
}

impl Store {
    /// Runs one statement that changes nothing, here or in any other file.
    pub fn query(&self, sql: &str, most_rows: usize) -> Result<QueryResult, StoreError> {
        self.connection.pragma_update(None, "query_only", true)?;
        self.connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        let mut statement = self.connection.prepare(sql)?;
        if !statement.readonly() || statement.column_count() == 0 {
            return Err(StoreError::NotReadOnly);
        }
        let describe = |column: rusqlite::Column<'_>| {
            (column.name().to_owned(), column.decl_type().and_then(|name| name.parse().ok()))
        };
        let columns: Vec<_> = statement.columns().map(describe).collect();
        let rows = statement.query_map([], |row| (0..columns.len()).map(|column| row.get(column)).collect())?;
        let rows: Vec<_> = rows.take(most_rows.saturating_add(1)).collect::<Result<_, _>>()?;
        if rows.len() > most_rows { Err(StoreError::TooManyRows(most_rows)) } else { Ok(QueryResult { columns, rows }) }
    }
}
