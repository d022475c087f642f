//! A store's views as Parquet or CSV. This is the only module that uses polars.

use std::collections::BTreeMap;
use std::io::Write;

use polars::prelude::{
    ChunkAgg, ChunkQuantile, Column, CsvWriter, DataFrame, Float64Chunked, IntoColumn, ParquetWriter, PolarsError,
    QuantileMethod, SerWriter,
};

use super::query::{ColumnType, QueryResult, Value};
use super::{Store, StoreError};

/// The measures of `launches` that are summarised for each kernel.
const MEASURES: [&str; 4] = ["duration_ns", "excess", "hardware_conflicts", "time_saved"];
const KERNEL_KEY: &str = "run, label, input, kernel, grid, block";

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Polars(#[from] PolarsError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ExportTable {
    Launches,
    Lines,
    Instructions,
    /// Medians and spreads over the launches of each kernel and shape.
    Kernels,
}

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
        ExportTable::Kernels => by_kernel(store, file_type)?,
        view => frame(&store.query(&format!("SELECT * FROM {view} ORDER BY run, launch"), usize::MAX)?, file_type)?,
    };
    match file_type {
        ExportFileType::Parquet => ParquetWriter::new(output).finish(&mut frame).map(drop)?,
        ExportFileType::Csv => CsvWriter::new(output).finish(&mut frame)?,
    }
    Ok(frame.height())
}

fn real(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(number) => Some(number as f64),
        Value::Real(number) => Some(number),
        _ => None,
    }
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// Types come from the schema, so that files from many runs have the same ones.
fn frame(table: &QueryResult, file_type: ExportFileType) -> Result<DataFrame, PolarsError> {
    let column = |(at, (name, kind)): (usize, &(String, Option<ColumnType>))| {
        let values = table.rows.iter().map(|row| &row[at]);
        let integer = |value: &Value| if let Value::Integer(number) = value { Some(*number) } else { None };
        let text = |value: &Value| match value {
            Value::Text(text) if file_type == ExportFileType::Csv => Some(inert(text)),
            Value::Text(text) => Some(text.clone()),
            _ => None,
        };
        match kind {
            Some(ColumnType::Integer) => Column::new(name.into(), values.map(integer).collect::<Vec<_>>()),
            Some(ColumnType::Text) => Column::new(name.into(), values.map(text).collect::<Vec<_>>()),
            Some(ColumnType::Real) | None => Column::new(name.into(), values.map(real).collect::<Vec<_>>()),
        }
    };
    DataFrame::new(table.rows.len(), table.columns.iter().enumerate().map(column).collect())
}

fn by_kernel(store: &Store, file_type: ExportFileType) -> Result<DataFrame, ExportError> {
    let group = format!("dense_rank() OVER (ORDER BY {KERNEL_KEY})");
    let launches = store.query(&format!("SELECT {group}, {} FROM launches", MEASURES.join(", ")), usize::MAX)?;
    let mut groups: BTreeMap<u64, Vec<&[Value]>> = BTreeMap::new();
    launches.rows.iter().for_each(|row| groups.entry(real(&row[0]).unwrap_or(0.0) as u64).or_default().push(&row[1..]));

    let keys = store
        .query(&format!("SELECT {KERNEL_KEY} FROM launches GROUP BY {KERNEL_KEY} ORDER BY {KERNEL_KEY}"), usize::MAX)?;
    let mut frame = frame(&keys, file_type)?;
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
    for (at, measure) in MEASURES.into_iter().enumerate() {
        let samples: Vec<Float64Chunked> =
            groups.values().map(|rows| rows.iter().map(|row| real(&row[at])).collect()).collect();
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
