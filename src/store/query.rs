//! Runs read-only SQL on a store, for the `query` command and for `export`, and lists the built-in queries.

use rusqlite::limits::Limit;
pub use rusqlite::types::Value;

use super::{Store, StoreError};

/// A built-in query from `queries/`, which the user can run by its name.
pub struct NamedQuery {
    pub name: &'static str,
    pub sql: &'static str,
}

/// Makes a [`NamedQuery`] of each name, with the text of `queries/NAME.sql`.
macro_rules! named {
    ($($name:literal),* $(,)?) => {
        &[$(NamedQuery { name: $name, sql: include_str!(concat!("../../queries/", $name, ".sql")) }),*]
    };
}

/// All the built-in queries.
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
    /// What the query shows, from the comment on its first line.
    pub fn summary(&self) -> &'static str {
        self.sql.lines().next().unwrap_or("").trim_start_matches("-- ")
    }
}

/// The type that the schema declares for a column. A column that a query computes has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE")]
pub enum ColumnType {
    Integer,
    Real,
    Text,
}

/// The table that a query returned.
pub struct QueryResult {
    /// The name and declared type of each column.
    pub columns: Vec<(String, Option<ColumnType>)>,
    pub rows: Vec<Vec<Value>>,
}

impl Store {
    /// Runs one statement, which must return columns and must not change the store or any other file. A result of more
    /// than `max_rows` rows is an error.
    pub fn query(&self, sql: &str, max_rows: usize) -> Result<QueryResult, StoreError> {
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
        let rows: Vec<_> = rows.take(max_rows.saturating_add(1)).collect::<Result<_, _>>()?;
        if rows.len() > max_rows { Err(StoreError::TooManyRows(max_rows)) } else { Ok(QueryResult { columns, rows }) }
    }
}
