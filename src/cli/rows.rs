//! The result of a query, and the list of named ones.

use serde_json::{Map, json};

use crate::render::{ColumnKind, Document, TextSpan};
use crate::store::query::{NAMED, QueryResult, Value};

pub fn table(rows: &QueryResult) -> Document {
    let is_text = |at: usize| rows.rows.iter().any(|row| matches!(row[at], Value::Text(_)));
    let columns: Vec<_> = rows
        .columns
        .iter()
        .enumerate()
        .map(|(at, (name, _))| (name.as_str(), if is_text(at) { ColumnKind::Code } else { ColumnKind::Number }))
        .collect();
    let cell = |value: &Value| match to_json(value) {
        serde_json::Value::Null => TextSpan::from("NULL"),
        serde_json::Value::String(text) => text.into(),
        number => number.to_string().into(),
    };
    let mut document = Document::default();
    document.table(&columns, rows.rows.iter().map(|row| row.iter().map(cell).collect()).collect());
    document
}

/// An object for each row.
pub fn objects(rows: &QueryResult) -> Vec<Map<String, serde_json::Value>> {
    rows.rows
        .iter()
        .map(|row| rows.columns.iter().map(|(name, _)| name.clone()).zip(row.iter().map(to_json)).collect())
        .collect()
}

fn to_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Null => json!(null),
        Value::Integer(number) => json!(number),
        Value::Real(number) => json!(number),
        Value::Text(text) => json!(text),
        Value::Blob(bytes) => json!(format!("({} bytes)", bytes.len())),
    }
}

pub fn named() -> QueryResult {
    let rows =
        NAMED.iter().map(|query| [query.name, query.summary()].map(|text| Value::Text(text.into())).into()).collect();
    QueryResult { columns: vec![("name".into(), None), ("shows".into(), None)], rows }
}
