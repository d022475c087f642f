use serde_json::{Value, json};

use crate::harness::*;

fn instructions(launches: &[Value], keys: &[&str]) -> Vec<Vec<Vec<Value>>> {
    // A page by lines has the kernels of a range in another order than its report.
    let in_order = |launch: &Value| {
        let mut instructions = list(&launch["instructions"]).to_vec();
        instructions.sort_by_key(|instruction| instruction["function"].to_string());
        pick(&instructions, keys)
    };
    launches.iter().map(in_order).collect()
}

#[test]
fn raw_and_source_pages_answer_as_their_report() {
    let counts = ["function", "offset", "sass", "requests", "wavefronts", "ideal", "replay", "file", "line"];
    for (name, version) in
        [("hgemm", 2025), ("hgemm", 2026), ("runtime_pitch.rdc", 2026), ("grid_gap", 2026), ("triton.range", 2026)]
    {
        let expected = explain(&[&report(name)]);
        for (view, keys) in [("sass", &counts[..7]), ("lines", &counts[..])] {
            let found =
                explain(&[&page(&format!("{name}.{view}.{version}.csv.zst")), &page(&format!("{name}.raw.csv.zst"))]);
            assert_eq!(pick(&found, TOTALS), pick(&expected, TOTALS), "{name} {view} {version}");
            assert_eq!(instructions(&found, keys), instructions(&expected, keys), "{name} {view} {version}");
        }
    }
}

#[test]
fn a_source_page_alone_counts_repeats_once() {
    for name in ["hgemm.sass.2025", "hgemm.lines.2025"] {
        let found = triage(&[&page(&format!("{name}.csv.zst"))]);
        assert_eq!(pick(&found, &["wavefronts"]), [[35_651_584], [9_699_328], [6_291_456]], "{name}");
        assert_eq!(pick(&found[2..], &["verdict", "hardware_conflicts"]), [[json!("conflict-free"), Value::Null]]);
    }
}

#[test]
fn a_source_page_joins_its_report_but_not_another_run() {
    assert_eq!(triage(&[&report("hgemm"), &page("hgemm.sass.2026.csv.zst")]).len(), 3);
    let scratch = Scratch::new();
    let other_grid = scratch
        .write("raw.csv", string(STENCIL_RAW).replace("\"256\"", "\"128\"").replace("(256, 256, 1)", "(128, 128, 1)"));
    assert_eq!(triage(&[&other_grid, STENCIL_SOURCE]).len(), 4);
}

#[test]
fn details_summaries_and_logs() {
    let figures = |input: &str, keys: &[&str]| pick(&triage(&[input])[..1], keys).concat();
    assert_eq!(
        figures("sample-reports/reduce.details.csv", &["excess", "duration_ns"]),
        [9_830_400 - 2_949_120, 99_460]
    );
    assert_eq!(
        figures("sample-reports/scan.details.txt", &["excess", "duration_ns"]),
        [21_200_896 - 5_570_560, 150_140]
    );
    assert_eq!(figures(&page("transpose.raw.txt.zst"), &["excess", "hardware_conflicts"]), [16_252_928, 16_414_184]);
    assert_eq!(figures(&page("transpose.summary.csv.zst"), &["averaged_over", "hardware_conflicts"]), [1, 16_414_184]);
    let live = triage(&[&page("grid_gap.live.txt")]);
    assert_eq!(pick(&live[4..5], &["grid", "verdict"]), [[json!([3, 4, 256]), json!("undetermined")]]);
    assert_eq!(triage(&[&page("transpose.live.csv")]).len(), 3);
}

#[test]
fn pages_saved_by_the_gui() {
    let gui = |name: &str| format!("tests/data/gui/transpose.{name}.csv.zst");
    for name in ["raw", "raw.transposed"] {
        assert_eq!(pick(&triage(&[&gui(name)]), &TOTALS[..7]), pick(&triage(&[TRANSPOSE]), &TOTALS[..7]), "{name}");
    }
    for name in ["sass.default", "sass.all-columns", "source.default", "source.all-columns", "source-and-sass.default"]
    {
        let alone = &triage(&[&gui(name)])[0];
        assert_eq!(
            (&alone["excess"], alone["ideal"].is_null()),
            (&json!(16_252_928), name.ends_with("default")),
            "{name}"
        );
        assert_eq!(alone["lines"][0]["line"] == 19, name.starts_with("source"), "{name}");
        let joined = explain(&[&gui("raw"), &gui(name)]);
        assert_eq!((joined.len(), joined[0]["fixes"][0]["pad_bytes"] == 4), (3, name.contains("sass")), "{name}");
    }
}

/// A page as a spreadsheet in a decimal-comma locale saves it.
fn continental(page: &str) -> String {
    let cell = |cell: &str| if cell.parse::<f64>().is_ok() { cell.replace('.', ",") } else { cell.to_owned() };
    let row = |line: &str| {
        line.trim_end_matches(',').trim_matches('"').split("\",\"").map(cell).collect::<Vec<_>>().join(";")
    };
    page.lines().map(|line| if line.starts_with("\"\",") { line[1..line.len() - 1].replace("\",\"", ";") } else { row(line) } + "\r\n").collect()
}

#[test]
fn pages_as_people_save_them() {
    let utf16 = |page: &str| "\u{feff}".encode_utf16().chain(page.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let variants: [Save<'_>; 5] = [
        &utf16,
        &|page| format!("\u{feff}{}", page.replace('\n', "\r\n")).into(),
        &|page| format!("My \"profile\n\n==PROF== Connected\nID, of sorts\n{}", page.replace('\n', "\n\n,,,\n")).into(),
        &|page| page.replace("/src/kernels/", "C:\\Users\\me\\").into(),
        &|page| continental(&page.replace(';', "")).into(),
    ];
    let expected = explain(&[STENCIL_RAW, STENCIL_SOURCE]);
    for (number, variant) in variants.into_iter().enumerate() {
        let scratch = Scratch::new();
        let found = explain(&[
            &scratch.write("raw.csv", variant(&string(STENCIL_RAW))),
            &scratch.write("source.csv", variant(&string(STENCIL_SOURCE))),
        ]);
        let keys = [TOTALS, &["time_saved"]].concat();
        assert_eq!(pick(&found, &keys), pick(&expected, &keys), "variant {number}");
        assert_eq!(
            instructions(&found, &["wavefronts", "line", "replay"]),
            instructions(&expected, &["wavefronts", "line", "replay"]),
            "variant {number}"
        );
    }
}

#[test]
fn a_rounded_count_does_not_pass_as_exact() {
    let scratch = Scratch::new();
    let run = run(&[&scratch.write("raw.csv", string(STENCIL_RAW).replace("\"10747904\"", "\"1.07E+07\""))]);
    assert!(run.status == 2 && run.stderr.contains("line 3") && run.stderr.contains("rounded"), "{}", run.stderr);
}

/// What `sqlite3 .import --csv --skip N` makes of a page.
fn import_table(database: &rusqlite::Connection, table: &str, page: &str, skip: usize) {
    let cells = |line: &str| {
        line.trim_end_matches(',')[1..].trim_end_matches('"').split("\",\"").map(str::to_owned).collect::<Vec<_>>()
    };
    let rows: Vec<Vec<String>> = page.lines().skip(skip).map(cells).collect();
    // A table holds 2,000 columns, and the raw page of `--set full` has more.
    let is_kept = |at: usize| rows[0].get(at).is_none_or(|title| !title.starts_with("sm__ops_"));
    let kept = |row: &Vec<String>| (0..row.len()).filter(|&at| is_kept(at)).map(|at| row[at].clone()).collect();
    let rows: Vec<Vec<String>> = rows.iter().map(kept).collect();
    let title = |(at, title): (usize, &String)| {
        if rows[0].iter().filter(|other| *other == title).count() > 1 {
            format!("\"{title}_{}\"", at + 1)
        } else {
            format!("\"{title}\"")
        }
    };
    database
        .execute(
            &format!("CREATE TABLE {table} ({})", rows[0].iter().enumerate().map(title).collect::<Vec<_>>().join(",")),
            [],
        )
        .unwrap();
    let mut insert =
        database.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; rows[0].len()].join(","))).unwrap();
    for row in &rows[1..] {
        insert.execute(rusqlite::params_from_iter((0..rows[0].len()).map(|at| row.get(at)))).unwrap();
    }
}

#[test]
fn pages_in_a_database() {
    let scratch = Scratch::new();
    for (name, skip) in [("whole.db", 2), ("narrow.db", 0)] {
        let database = rusqlite::Connection::open(scratch.path(name)).unwrap();
        database.execute_batch("PRAGMA synchronous = OFF").unwrap();
        import_table(&database, "counters", &string(STENCIL_RAW), 0);
        import_table(&database, "code", &string(STENCIL_SOURCE), skip);
    }
    let (found, expected) = (explain(&[&scratch.path("whole.db")]), explain(&[STENCIL_RAW, STENCIL_SOURCE]));
    assert_eq!(pick(&found, TOTALS), pick(&expected, TOTALS));
    assert_eq!(instructions(&found, &["wavefronts", "line"]), instructions(&expected, &["wavefronts", "line"]));
    let narrow = run(&[&scratch.path("narrow.db")]);
    assert!(narrow.status == 2 && narrow.stderr.contains("--skip"), "{}", narrow.stderr);
}

#[test]
fn a_timeline_weights_triage_and_names_what_is_unprofiled() {
    let scratch = Scratch::new();
    let timeline = scratch.path("timeline.sqlite");
    let tables = "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
        INSERT INTO StringIds VALUES (1, 'transpose_naive(const float *, float *, int)'), (2, '_Z15transpose_naivePKfPfi'),
            (3, 'stencil_tight(const float *, float *, int)'), (4, '_Z13stencil_tightPKfPfi'), (5, 'solver(int)'), (6, '_Z6solveri');
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, demangledName, mangledName);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (0, 10, 1, 2), (10, 400, 3, 4), (400, 700, 3, 4), (700, 1000, 5, 6);";
    rusqlite::Connection::open(&timeline).unwrap().execute_batch(tables).unwrap();
    let inputs = [TRANSPOSE, STENCIL_RAW, &timeline];
    let answer = json(&inputs);
    assert_eq!(
        pick(list(&answer["launches"]), &["application_share"]).concat(),
        [json!(0.01), Value::Null, Value::Null, json!(0.69), Value::Null]
    );
    assert_eq!(pick(list(&answer["unprofiled"]), &["kernel", "share"]), [[json!("solver"), json!(0.3)]]);
    assert!(text(&inputs).lines().nth(1).unwrap().starts_with("stencil_tight"));
    assert!(text(&inputs[..2]).lines().nth(1).unwrap().starts_with("transpose_naive"));
}

#[test]
fn a_table_that_lost_its_first_name_keeps_its_launches() {
    let scratch = Scratch::new();
    let page: String = string(&page("hgemm.lines.2026.csv.zst")).split_inclusive('\n').skip(2).collect();
    assert_eq!(
        pick(&triage(&[&scratch.write("source.csv", page)]), &["wavefronts"]),
        [[35_651_584], [9_699_328], [6_291_456]]
    );
}

#[test]
fn a_time_without_its_unit_is_unknown() {
    let scratch = Scratch::new();
    let page: String = string(STENCIL_RAW).split_inclusive('\n').filter(|line| !line.starts_with("\"\",")).collect();
    assert_eq!(
        pick(&triage(&[&scratch.write("raw.csv", page)])[..1], &["duration_ns", "ideal"]),
        [[Value::Null, json!(5_898_240)]]
    );
}

#[test]
fn a_report_without_source_counters_takes_none_from_another_run() {
    let launches = triage(&[&report("transpose.basic-set"), "tests/data/gui/transpose.sass.default.csv.zst"]);
    assert_eq!((launches.len(), &launches[0]["verdict"]), (4, &json!("undetermined")));
}

#[test]
fn an_edited_page_never_loses_a_launch_silently() {
    let scratch = Scratch::new();
    let remarked: String = string(STENCIL_SOURCE).lines().map(|line| format!("{line},\"\",\"seen\"\n")).collect();
    assert_eq!(
        pick(&triage(&[&scratch.write("remarks.csv", remarked)]), TOTALS),
        pick(&triage(&[STENCIL_SOURCE]), TOTALS)
    );
    for (page, old, new, complaint) in [
        (STENCIL_SOURCE, "Address", "Adresse", "line 3: this source page lacks its `Address` column"),
        (STENCIL_RAW, "stencil_tight(", "stencil_tight\n(", "line 3: expected 2238 cells"),
    ] {
        let found = run(&[&scratch.write("edited.csv", string(page).replacen(old, new, 1))]);
        assert!(found.status == 2 && found.stderr.contains(complaint), "{}", found.stderr);
    }
}

#[test]
fn pages_under_ncus_print_options() {
    let expected = triage(&[&report("hgemm")]);
    for name in [
        "details.txt",
        "details-labels.txt",
        "details-labels.csv",
        "details-names.txt",
        "summary-gpu.txt",
        "summary-gpu.csv",
    ] {
        let mut found = triage(&[&page(&format!("hgemm.{name}.zst"))]);
        found.sort_by_key(|launch| std::cmp::Reverse(launch["duration_ns"].as_u64()));
        assert_eq!(pick(&found, &["grid", "block"]), pick(&expected, &["grid", "block"]), "{name}");
        // A summary has no rules. In the text page, dashes stand between `Padded`'s two.
        if name.starts_with("details") {
            assert_eq!(pick(&found[..2], &["excess"]), pick(&expected[..2], &["excess"]), "{name}");
        }
    }
}

#[test]
fn a_details_page_has_a_range_that_holds_the_reports_estimate() {
    let (found, expected) = (triage(&[&page("hgemm.details.txt.zst")]), triage(&[&report("hgemm")]));
    for (found, expected) in found.iter().zip(&expected).take(2) {
        let [low, high] = ["low", "high"].map(|end| found["excess_cost"][end].as_f64());
        assert!((low..=high).contains(&expected["excess_cost"]["estimate"].as_f64()), "{}", found["excess_cost"]);
    }
}

#[test]
fn mangled_names_join_pages_and_match_baselines() {
    let (sass, hgemm) = (page("hgemm.sass-mangled.csv.zst"), report("hgemm"));
    assert_eq!(pick(&triage(&[&sass]), &["kernel", "excess"]), pick(&triage(&[&hgemm]), &["kernel", "excess"]));
    assert_eq!(triage(&[&sass, &page("hgemm.raw.csv.zst")]).len(), 3);
    assert_eq!(run(&["check", &sass, "--baseline", &hgemm]).status, 0);
}

#[test]
fn a_kernel_without_the_columns_does_not_hide_anothers_excess() {
    let page = "Kernel Name,staged()\nAddress,Source,Instructions Executed,L1 Wavefronts Shared,L1 Wavefronts Shared Ideal\n\
                0x100,\"STS [R0], R1\",10,40,10\n0x110,EXIT,10,0,0\n\
                Kernel Name,plain()\nAddress,Source,Instructions Executed\n0x200,EXIT,10\n";
    assert_eq!(
        pick(&triage_of(page), &["verdict", "excess"]),
        [[json!("address-conflicts"), json!(30)], [json!("no-shared-memory"), json!(0)]]
    );
    for counts in ["n/a,n/a", ",", "-1,-1"] {
        assert_eq!(triage_of(&page.replace("40,10", counts))[0]["verdict"], "undetermined", "{counts}");
    }
}

#[test]
fn a_page_by_lines_is_cut_off_wherever_a_kernel_is() {
    let whole = string(&page("hgemm.lines.2026.csv.zst"));
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let wavefronts = pick(&triage_of(&whole), &["wavefronts"]);
    for length in (5..lines.len()).step_by(53) {
        let found = finish(&mut command(&["-", "--format", "json"]), lines[..length].concat().as_bytes());
        assert!(found.status == 2 && found.stderr.contains("cut off"), "{length}: {}", found.stderr);
        let answer: Value = serde_json::from_str(&found.stdout).unwrap_or(json!({"launches": []}));
        assert!(wavefronts.starts_with(&pick(list(&answer["launches"]), &["wavefronts"])), "{length}");
    }
}

#[test]
fn a_page_with_deleted_rows_says_what_it_lacks() {
    for name in ["hgemm.sass.2026.csv.zst", "hgemm.lines.2026.csv.zst"] {
        let kept: String = string(&page(name)).split_inclusive('\n').filter(|line| !line.contains("LDSM")).collect();
        let found = finish(&mut command(&["-"]), kept.as_bytes());
        assert!(found.status == 2 && found.stderr.contains("lacks rows of `tc::hgemm"), "{name}: {}", found.stderr);
    }
}

/// A raw page of one launch with these further columns.
fn raw_page(columns: &[(&str, &str, &str)]) -> String {
    let own =
        [("ID", "", "0"), ("Process ID", "", "7"), ("Kernel Name", "", "staged()"), ("Block Size", "", "(1024, 1, 1)")];
    let row =
        |part: fn(&(&str, &str, &str)) -> String| own.iter().chain(columns).map(part).collect::<Vec<_>>().join("\t");
    [row(|column| column.0.into()), row(|column| column.1.into()), row(|column| column.2.into())].join("\n") + "\n"
}

#[test]
fn the_sides_of_the_grid_outrank_the_header_and_a_device_keeps_its_name() {
    let page = raw_page(&[
        ("launch__grid_dim_x", "", "8"),
        ("launch__grid_dim_y", "", "4"),
        ("Grid Size", "", "(32, 1, 1)"),
        ("device__attribute_display_name", "", "NVIDIA A100-PCIE-40GB"),
    ]);
    let answer = finish(&mut command(&["explain", "-"]), page.as_bytes()).stdout;
    assert!(answer.starts_with("staged   grid 8×4, block 1024, A100, launch 0"), "{answer}");
}

#[test]
fn the_excess_of_one_block_is_all_on_one_sm() {
    let costing = |use_of_sm| {
        triage_of(&raw_page(&[
            ("Grid Size", "", "(1, 1, 1)"),
            ("device__attribute_multiprocessor_count", "", "50"),
            ("l1tex__cycles_elapsed.sum", "cycle", "500000"),
            ("l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed", "%", "1.1"),
            ("lts__throughput.avg.pct_of_peak_sustained_elapsed", "%", "1"),
            ("sm__throughput.avg.pct_of_peak_sustained_elapsed", "%", use_of_sm),
            ("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", "", "5000"),
            ("memory_l1_wavefronts_shared", "", "5200"),
            ("memory_l1_wavefronts_shared_ideal", "", "200"),
        ]))
        .remove(0)
    };
    // 5,000 of that SM's 10,000 cycles.
    let high = costing("0.3")["time_saved"]["high"].as_f64().unwrap();
    assert!((0.5..0.75).contains(&high), "{high}");
    let summed = costing("170");
    assert_eq!(summed["time_saved"], Value::Null);
    assert_says(&summed["findings"], "ReportMergeTool");
}

#[test]
fn graphs_count_into_the_applications_time() {
    let scratch = Scratch::new();
    let timeline = scratch.path("timeline.sqlite");
    let tables = "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
        INSERT INTO StringIds VALUES (1, 'transpose_naive(const float *, float *, int)');
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, demangledName);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (0, 10, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (10, 500), (500, 1000);";
    rusqlite::Connection::open(&timeline).unwrap().execute_batch(tables).unwrap();
    let answer = json(&[TRANSPOSE, &timeline]);
    assert_eq!([&answer["launches"][0]["application_share"], &answer["graph_share"]], [0.01, 0.99]);
    assert!(
        list(&answer["unprofiled"]).is_empty() && text(&[TRANSPOSE, &timeline]).contains("--cuda-graph-trace=node")
    );
}

#[test]
fn totals_that_lack_a_copy_do_not_clear_the_layout() {
    // `copy_guarded` of the traps, whose cp.async ncu counts as requests without sectors or wavefronts.
    let page = |sectors: u32| {
        format!(
            "ID,Kernel Name,memory_l1_wavefronts_shared,memory_l1_wavefronts_shared_ideal,\
             sm__sass_l1tex_t_requests_pipe_lsu_mem_global_op_ldgsts_cache_bypass.sum,\
             sm__sass_l1tex_t_sectors_pipe_lsu_mem_global_op_ldgsts_cache_bypass.sum\n0,copy,32768,32768,32768,{sectors}\n"
        )
    };
    assert_eq!(
        [0, 524_288].map(|sectors| triage_of(&page(sectors))[0]["verdict"].clone()),
        ["undetermined", "conflict-free"]
    );
}

#[test]
fn a_page_of_only_warnings_repeats_the_first() {
    for warning in ["Unable to open source file /src/k.cu.", "PTX source is not available for k(int)."] {
        let run = finish(&mut command(&["-"]), format!("==WARNING== {warning}\n").as_bytes());
        assert!(run.status == 2 && run.stderr.contains(warning), "{}", run.stderr);
    }
}
