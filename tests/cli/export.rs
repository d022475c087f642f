use polars::prelude::{ChunkAgg, ParquetReader, SerReader};

use crate::harness::*;

#[test]
fn parquet_tables_add_up_to_the_measured_excess() {
    let scratch = Scratch::new();
    text(&["export", TRANSPOSE, &report("transpose.basic-set"), "-o", &scratch.path("tables")]);
    for (table, unknown) in [("launches", 3), ("lines", 0), ("instructions", 0)] {
        let frame = ParquetReader::new(std::fs::File::open(scratch.path(&format!("tables/{table}.parquet"))).unwrap())
            .finish()
            .unwrap();
        let excess = frame.column("excess").unwrap();
        assert_eq!((excess.i64().unwrap().sum(), excess.null_count()), (Some(16_252_928), unknown), "{table}");
    }
}

#[test]
fn by_kernel_gives_medians_and_spreads() {
    let scratch = Scratch::new();
    text(&["export", &report("histogram"), "--by", "kernel", "-o", &scratch.path("out.csv")]);
    let table = string(&scratch.path("out.csv"));
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    let cell = |name: &str| rows[1][rows[0].iter().position(|title| *title == name).unwrap()].parse::<f64>().unwrap();
    // Its two launches took 50,912 and 106,304 ns.
    assert_eq!(
        ["launches", "duration_ns_median", "duration_ns_min", "duration_ns_iqr"].map(cell),
        [2.0, 78_608.0, 50_912.0, 27_696.0]
    );
}

#[test]
fn a_formula_stays_text_in_csv() {
    let scratch = Scratch::new();
    text(&["export", &hostile_pages(&scratch), "-o", &scratch.path("tables"), "--format", "csv"]);
    assert!(string(&scratch.path("tables/launches.csv")).contains(",'=<script>"));
    assert!(string(&scratch.path("tables/instructions.csv")).contains("\"'@!P"));
}
