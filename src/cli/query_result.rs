//! This turns the rows that `query` gets from a store into a table or into JSON.

use serde_json::{Map, json};

use crate::render::{ColumnKind, Document, TextSpan};
use crate::store::query::{NAMED_QUERIES, QueryResult, Value};

/// The result as a table. A column that holds any text is set as code, and the others as numbers.
pub fn table(result: &QueryResult) -> Document {
    let mut columns = Vec::new();
    for (column, (name, _)) in result.columns.iter().enumerate() {
        let has_text = result.rows.iter().any(|row| matches!(row[column], Value::Text(_)));
        columns.push((name.as_str(), if has_text { ColumnKind::Code } else { ColumnKind::Number }));
    }
    let mut document = Document::default();
    document.table(&columns, result.rows.iter().map(|row| row.iter().map(to_cell).collect()).collect());
    document
}

fn to_cell(value: &Value) -> TextSpan {
    match to_json(value) {
        serde_json::Value::Null => "NULL".into(),
        serde_json::Value::String(text) => text.into(),
        number => number.to_string().into(),
    }
}

/// The result as one JSON object for each row, keyed by the names of the columns.
pub fn objects(result: &QueryResult) -> Vec<Map<String, serde_json::Value>> {
    result
        .rows
        .iter()
        .map(|row| result.columns.iter().map(|(name, _)| name.clone()).zip(row.iter().map(to_json)).collect())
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

/// The list that `query --list` prints, in the form of a query's result.
pub fn named_queries() -> QueryResult {
    let rows = NAMED_QUERIES
        .iter()
        .map(|query| [query.name, query.summary()].map(|text| Value::Text(text.into())).into())
        .collect();
    QueryResult { columns: vec![("name".into(), None), ("shows".into(), None)], rows }
}
