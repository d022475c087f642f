//! Tests `export`, which writes launches, lines and instructions as Parquet or CSV tables.

use std::fs::{self, File};

use polars::prelude::{ChunkAgg, ParquetReader, SerReader};

use crate::harness::*;

#[test]
fn parquet_tables_add_up_to_the_measured_excess() {
    let scratch = Scratch::new();
    text(&["export", TRANSPOSE, &report("transpose.basic-set"), "-o", &scratch.path("tables")]);
    for (table, unknown_count) in [("launches", 3), ("lines", 0), ("instructions", 0)] {
        let file = File::open(scratch.path(&format!("tables/{table}.parquet"))).unwrap();
        let frame = ParquetReader::new(file).finish().unwrap();
        let excess = frame.column("excess").unwrap();
        assert_eq!(excess.i64().unwrap().sum(), Some(16_252_928), "the excess of {table}");
        assert_eq!(excess.null_count(), unknown_count, "the {table} without an excess");
    }
}

#[test]
fn by_kernel_gives_medians_and_spreads() {
    let scratch = Scratch::new();
    text(&["export", &report("histogram"), "--by", "kernel", "-o", &scratch.path("out.csv")]);
    let table = read_text(&scratch.path("out.csv"));
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    let packed = rows.iter().find(|row| row.contains(&"histogram_packed")).expect(&table);
    // Its two launches took 50,912 and 106,304 ns.
    for (title, expected) in [
        ("launches", 2.0),
        ("duration_ns_median", 78_608.0),
        ("duration_ns_min", 50_912.0),
        ("duration_ns_iqr", 27_696.0),
    ] {
        let position = rows[0].iter().position(|cell| *cell == title).expect(title);
        assert_eq!(packed[position].parse::<f64>().unwrap(), expected, "{title}");
    }
}

#[test]
fn a_formula_stays_text_in_csv() {
    let scratch = Scratch::new();
    text(&["export", &hostile_pages(&scratch), "-o", &scratch.path("tables"), "--format", "csv"]);
    assert_says(&read_text(&scratch.path("tables/launches.csv")), ",'=<script>");
    assert_says(&read_text(&scratch.path("tables/instructions.csv")), "\"'@!P");
}

#[test]
fn an_export_spares_the_file_on_its_standard_input() {
    let scratch = Scratch::new();
    let input = scratch.write("in.csv", read_bytes(STENCIL_RAW));
    let output = command(&["export", "-", "-o", &input]).stdin(File::open(&input).unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(read_bytes(&input) == read_bytes(STENCIL_RAW), "the input has changed");
}

#[test]
fn an_export_changes_all_tables_or_none() {
    let scratch = Scratch::new();
    let old = scratch.write("tables/launches.csv", "old");
    // A folder in its place keeps one table from being written.
    fs::create_dir(scratch.path("tables/instructions.csv")).unwrap();
    run(&["export", STENCIL_RAW, "-o", &scratch.path("tables"), "--format", "csv"]).assert_status(2);
    assert_eq!(read_text(&old), "old");
    assert_eq!(fs::read_dir(scratch.path("tables")).unwrap().count(), 2, "the entries of the output folder");
}
