//! Writes a store's views as Parquet or CSV, for the `export` command. This is the only module that uses polars.

use std::collections::BTreeMap;
use std::io::Write;

use polars::prelude::{
    ChunkAgg, ChunkQuantile, Column, CsvWriter, DataFrame, Float64Chunked, IntoColumn, ParquetWriter, PolarsError,
    QuantileMethod, SerWriter,
};

use super::query::{ColumnType, QueryResult, Value};
use super::{Store, StoreError};

/// The columns of the `launches` view that are summarised for each kernel.
const MEASURES: [&str; 4] = ["duration_ns", "excess", "hardware_conflicts", "time_saved"];
/// The columns in which launches must agree to be summarised in one row.
const KERNEL_KEY: &str = "run, label, input, kernel, grid, block";

/// Why a table could not be exported.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Polars(#[from] PolarsError),
}

/// A table that can be exported. All but `Kernels` are the store's views of the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ExportTable {
    Launches,
    Lines,
    Instructions,
    /// Medians and spreads over the launches of each kernel and shape.
    Kernels,
}

/// The format of an exported file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ExportFileType {
    Parquet,
    Csv,
}

/// Writes one table, and returns its number of rows.
pub fn write(
    store: &Store,
    table: ExportTable,
    file_type: ExportFileType,
    output: impl Write,
) -> Result<usize, ExportError> {
    let mut frame = match table {
        ExportTable::Kernels => kernel_summary(store, file_type)?,
        view => {
            data_frame(&store.query(&format!("SELECT * FROM {view} ORDER BY run, launch"), usize::MAX)?, file_type)?
        }
    };
    match file_type {
        ExportFileType::Parquet => {
            ParquetWriter::new(output).finish(&mut frame)?;
        }
        ExportFileType::Csv => CsvWriter::new(output).finish(&mut frame)?,
    }
    Ok(frame.height())
}

/// The value of a cell, if it is an integer.
fn integer(value: &Value) -> Option<i64> {
    if let Value::Integer(number) = value { Some(*number) } else { None }
}

/// The value of a cell, if it is text. For CSV it is made safe to open in a spreadsheet.
fn text(value: &Value, file_type: ExportFileType) -> Option<String> {
    match value {
        Value::Text(text) if file_type == ExportFileType::Csv => Some(escape_formula(text)),
        Value::Text(text) => Some(text.clone()),
        _ => None,
    }
}

/// The value of a cell as a float, if it is a number.
fn real(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(number) => Some(number as f64),
        Value::Real(number) => Some(number),
        _ => None,
    }
}

/// Puts an apostrophe before a text that starts like a formula, which a spreadsheet would otherwise run.
fn escape_formula(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// Converts a query's result to a polars table.
fn data_frame(table: &QueryResult, file_type: ExportFileType) -> Result<DataFrame, PolarsError> {
    let columns = (0..table.columns.len()).map(|index| typed_column(table, index, file_type));
    DataFrame::new(table.rows.len(), columns.collect())
}

/// Converts one column of a query's result. Its type comes from the schema and not from its values, so that the files
/// from different stores have the same types.
fn typed_column(table: &QueryResult, index: usize, file_type: ExportFileType) -> Column {
    let (name, column_type) = &table.columns[index];
    let values = table.rows.iter().map(|row| &row[index]);
    match column_type {
        Some(ColumnType::Integer) => Column::new(name.into(), values.map(integer).collect::<Vec<_>>()),
        Some(ColumnType::Text) => {
            Column::new(name.into(), values.map(|value| text(value, file_type)).collect::<Vec<_>>())
        }
        Some(ColumnType::Real) | None => Column::new(name.into(), values.map(real).collect::<Vec<_>>()),
    }
}

/// Makes the `kernels` table. It has a row for each [`KERNEL_KEY`], with the number of launches and the median,
/// minimum, maximum and interquartile range of each of the [`MEASURES`].
fn kernel_summary(store: &Store, file_type: ExportFileType) -> Result<DataFrame, ExportError> {
    // The rank numbers the groups in the order of their keys, which is also the order of the rows of `keys` below.
    let group = format!("dense_rank() OVER (ORDER BY {KERNEL_KEY})");
    let launches = store.query(&format!("SELECT {group}, {} FROM launches", MEASURES.join(", ")), usize::MAX)?;
    let mut groups: BTreeMap<u64, Vec<&[Value]>> = BTreeMap::new();
    for row in &launches.rows {
        let rank = real(&row[0]).unwrap_or(0.0) as u64;
        groups.entry(rank).or_default().push(&row[1..]);
    }

    let keys = store
        .query(&format!("SELECT {KERNEL_KEY} FROM launches GROUP BY {KERNEL_KEY} ORDER BY {KERNEL_KEY}"), usize::MAX)?;
    let mut frame = data_frame(&keys, file_type)?;
    frame.with_column(Column::new(
        "launches".into(),
        groups.values().map(|rows| rows.len() as i64).collect::<Vec<_>>(),
    ))?;
    type Statistic = fn(&Float64Chunked) -> Option<f64>;
    let statistics: [(&str, Statistic); 4] = [
        ("median", |values| values.median()),
        ("min", ChunkAgg::min),
        ("max", ChunkAgg::max),
        ("iqr", interquartile_range),
    ];
    for (index, measure) in MEASURES.into_iter().enumerate() {
        let samples: Vec<Float64Chunked> =
            groups.values().map(|rows| rows.iter().map(|row| real(&row[index])).collect()).collect();
        for (name, statistic) in statistics {
            let values: Float64Chunked = samples.iter().map(statistic).collect();
            frame.with_column(values.with_name(format!("{measure}_{name}").into()).into_column())?;
        }
    }
    Ok(frame)
}

fn interquartile_range(values: &Float64Chunked) -> Option<f64> {
    let quantile = |share| values.quantile(share, QuantileMethod::Linear).ok().flatten();
    Some(quantile(0.75)? - quantile(0.25)?)
}
