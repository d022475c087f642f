//! Tests the pages that ncu prints and its GUI saves, as CSV or text. They must answer as their report does, and a page
//! that lacks something must say so. `pages_as_kept.rs` tests pages that other programs have reformatted.

use serde_json::{Value, json};

use crate::harness::*;

/// The wavefronts of the three kernels of `hgemm`.
const HGEMM_WAVEFRONTS: [u64; 3] = [35_651_584, 9_699_328, 6_291_456];

/// Returns the path of a page of the transposes that ncu's GUI saved.
fn gui_page(name: &str) -> String {
    format!("tests/data/gui/transpose.{name}.csv.zst")
}

#[test]
fn raw_and_source_pages_answer_as_their_report() {
    let sass_keys = ["function", "offset", "sass", "requests", "wavefronts", "ideal", "replay"];
    let line_keys = [&sass_keys[..], &["file", "line"]].concat();
    for (name, version) in
        [("hgemm", 2025), ("hgemm", 2026), ("runtime_pitch.rdc", 2026), ("grid_gap", 2026), ("triton.range", 2026)]
    {
        let expected = explain(&[&report(name)]);
        for (view, keys) in [("sass", &sass_keys[..]), ("lines", &line_keys[..])] {
            let source_page = page(&format!("{name}.{view}.{version}.csv.zst"));
            let found = explain(&[&source_page, &page(&format!("{name}.raw.csv.zst"))]);
            assert_same(&found, &expected, TOTALS, &source_page);
            assert_same_instructions(&found, &expected, keys, &source_page);
        }
    }
}

#[test]
fn a_source_page_alone_counts_repeats_once() {
    for name in ["hgemm.sass.2025.csv.zst", "hgemm.lines.2025.csv.zst"] {
        assert_eq!(column(&triage(&[&page(name)]), "wavefronts"), HGEMM_WAVEFRONTS, "{name}");
    }
}

#[test]
fn a_source_page_alone_gives_a_verdict_without_the_counter() {
    for name in ["hgemm.sass.2025.csv.zst", "hgemm.lines.2025.csv.zst"] {
        let launch = find_launch(&triage(&[&page(name)]), HGEMM_SWIZZLED);
        assert_eq!(launch["verdict"], "conflict-free", "{name}");
        assert_eq!(launch["hardware_conflicts"], Value::Null, "{name}");
    }
}

#[test]
fn a_source_page_joins_its_report() {
    assert_eq!(triage(&[&report("hgemm"), &page("hgemm.sass.2026.csv.zst")]).len(), 3);
}

#[test]
fn a_source_page_does_not_join_a_run_with_another_grid() {
    let scratch = Scratch::new();
    let other_grid = read_text(STENCIL_RAW).replace("\"256\"", "\"128\"").replace("(256, 256, 1)", "(128, 128, 1)");
    assert_eq!(triage(&[&scratch.write("raw.csv", other_grid), STENCIL_SOURCE]).len(), 4);
}

#[test]
fn a_details_page_gives_the_excess_and_the_time() {
    for (input, kernel, excess, duration_ns) in [
        ("sample-reports/reduce.details.csv", "reduce_interleaved", 9_830_400 - 2_949_120, 99_460),
        ("sample-reports/scan.details.txt", "scan_unpadded", 21_200_896 - 5_570_560, 150_140),
    ] {
        let launch = find_launch(&triage(&[input]), kernel);
        assert_eq!(launch["excess"], excess, "{input}");
        assert_eq!(launch["duration_ns"], duration_ns, "{input}");
    }
}

#[test]
fn a_raw_page_as_text_gives_the_excess_and_the_counter() {
    let launch = find_launch(&triage(&[&page("transpose.raw.txt.zst")]), NAIVE);
    assert_eq!(launch["excess"], 16_252_928);
    assert_eq!(launch["hardware_conflicts"], 16_414_184);
}

#[test]
fn a_summary_says_how_many_launches_it_averages() {
    let launch = find_launch(&triage(&[&page("transpose.summary.csv.zst")]), NAIVE);
    assert_eq!(launch["averaged_over"], 1);
    assert_eq!(launch["hardware_conflicts"], 16_414_184);
}

#[test]
fn the_output_of_a_live_run_is_read() {
    let launch = find_launch(&triage(&[&page("grid_gap.live.txt")]), grid_gap_launch([3, 4, 256]));
    assert_eq!(launch["verdict"], "undetermined");
    assert_eq!(triage(&[&page("transpose.live.csv")]).len(), 3);
}

#[test]
fn raw_pages_from_the_gui_answer_as_their_report() {
    let keys: Vec<_> = TOTALS.iter().copied().filter(|key| *key != "duration_ns").collect();
    for name in ["raw", "raw.transposed"] {
        assert_same(&triage(&[&gui_page(name)]), &triage(&[TRANSPOSE]), &keys, name);
    }
}

/// The Source pages of `transpose_naive` that the GUI saved: each name has the view, and then the choice of columns.
const GUI_SOURCE_PAGES: [&str; 5] =
    ["sass.default", "sass.all-columns", "source.default", "source.all-columns", "source-and-sass.default"];

#[test]
fn a_source_page_from_the_gui_gives_what_its_view_and_columns_hold() {
    for name in GUI_SOURCE_PAGES {
        let launches = triage(&[&gui_page(name)]);
        let launch = only(&launches);
        assert_eq!(launch["excess"], 16_252_928, "{name}");
        assert_eq!(launch["ideal"].is_null(), name.ends_with("default"), "whether {name} lacks the ideal");
        assert_eq!(launch["lines"][0]["line"] == 19, name.starts_with("source"), "whether {name} has the line");
    }
}

#[test]
fn a_source_page_from_the_gui_joins_its_raw_page_and_with_sass_gives_a_fix() {
    for name in GUI_SOURCE_PAGES {
        let launches = explain(&[&gui_page("raw"), &gui_page(name)]);
        assert_eq!(launches.len(), 3, "{name}");
        let fixes = &find_launch(&launches, NAIVE)["fixes"];
        assert_eq!(fixes[0]["pad_bytes"] == 4, name.contains("sass"), "{name}: {fixes}");
    }
}

#[test]
fn a_rounded_count_does_not_pass_as_exact() {
    let scratch = Scratch::new();
    let rounded = scratch.write("raw.csv", read_text(STENCIL_RAW).replace("\"10747904\"", "\"1.07E+07\""));
    run(&[&rounded]).assert_error("rounded").assert_stderr_says("line 3");
}

#[test]
fn a_table_that_lost_its_first_name_keeps_its_launches() {
    let scratch = Scratch::new();
    let headless: String = read_text(&page("hgemm.lines.2026.csv.zst")).split_inclusive('\n').skip(2).collect();
    assert_eq!(column(&triage(&[&scratch.write("source.csv", headless)]), "wavefronts"), HGEMM_WAVEFRONTS);
}

#[test]
fn a_time_without_its_unit_is_unknown() {
    let scratch = Scratch::new();
    let without_units: String =
        read_text(STENCIL_RAW).split_inclusive('\n').filter(|line| !line.starts_with("\"\",")).collect();
    let launch = find_launch(&triage(&[&scratch.write("raw.csv", without_units)]), "stencil_tight");
    assert_eq!(launch["duration_ns"], Value::Null);
    assert_eq!(launch["ideal"], 5_898_240);
}

#[test]
fn a_report_without_source_counters_takes_none_from_another_run() {
    let launches = triage(&[&report("transpose.basic-set"), &gui_page("sass.default")]);
    assert_eq!(launches.len(), 4);
    let from_report = find_launch(&launches, Pick::WithGrid(NAIVE, [128, 128, 1]));
    assert_eq!(from_report["verdict"], "undetermined");
}

#[test]
fn columns_of_remarks_change_nothing() {
    let scratch = Scratch::new();
    let remarked: String = read_text(STENCIL_SOURCE).lines().map(|line| format!("{line},\"\",\"seen\"\n")).collect();
    let found = triage(&[&scratch.write("remarks.csv", remarked)]);
    assert_same(&found, &triage(&[STENCIL_SOURCE]), TOTALS, "the page with remarks");
}

#[test]
fn an_edited_page_never_loses_a_launch_silently() {
    let scratch = Scratch::new();
    for (page, old, new, reason) in [
        (STENCIL_SOURCE, "Address", "Adresse", "line 3: this source page lacks its `Address` column"),
        (STENCIL_RAW, "stencil_tight(", "stencil_tight\n(", "line 3: expected 2238 cells"),
    ] {
        run(&[&scratch.write("edited.csv", read_text(page).replacen(old, new, 1))]).assert_error(reason);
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
        // The options spell the kernels' names differently, so the launches are matched by time: the slowest ran first.
        let mut found = triage(&[&page(&format!("hgemm.{name}.zst"))]);
        found.sort_by_key(|launch| std::cmp::Reverse(launch["duration_ns"].as_u64()));
        assert_same(&found, &expected, &["grid", "block"], name);
        // The excess comes from a rule's message, which only the two conflicted kernels have. A summary has no rules.
        if name.starts_with("details") {
            assert_same(&found[..2], &expected[..2], &["excess"], name);
        }
    }
}

#[test]
fn a_details_page_has_a_range_that_holds_the_reports_estimate() {
    let launches = triage(&[&page("hgemm.details.txt.zst")]);
    for (name_in_page, name_in_report) in [("hgemm<Unpadded>", HGEMM_UNPADDED), ("hgemm<Padded>", HGEMM_PADDED)] {
        let estimate = number(&triage_kernel("hgemm", name_in_report)["excess_cost"]["estimate"]);
        assert_in_range(&find_launch(&launches, name_in_page)["excess_cost"], estimate);
    }
}

/// The Source page of `hgemm` with mangled kernel names.
const MANGLED_PAGE: &str = "tests/data/pages/hgemm.sass-mangled.csv.zst";

#[test]
fn mangled_names_are_shown_as_the_report_has_them() {
    assert_same(&triage(&[MANGLED_PAGE]), &triage(&[&report("hgemm")]), &["kernel", "excess"], MANGLED_PAGE);
}

#[test]
fn mangled_names_join_a_raw_page() {
    assert_eq!(triage(&[MANGLED_PAGE, &page("hgemm.raw.csv.zst")]).len(), 3);
}

#[test]
fn mangled_names_match_a_baseline() {
    check(&[MANGLED_PAGE, "--baseline", &report("hgemm")]).assert_status(0);
}

/// A Source page whose second kernel uses no shared memory, and so has no columns for it.
const STAGED_AND_PLAIN: &str = "\
    Kernel Name,staged()\n\
    Address,Source,Instructions Executed,L1 Wavefronts Shared,L1 Wavefronts Shared Ideal\n\
    0x100,\"STS [R0], R1\",10,40,10\n\
    0x110,EXIT,10,0,0\n\
    Kernel Name,plain()\n\
    Address,Source,Instructions Executed\n\
    0x200,EXIT,10\n";

#[test]
fn a_kernel_without_the_columns_does_not_hide_anothers_excess() {
    let launches = triage_stdin(STAGED_AND_PLAIN);
    assert_eq!(column(&launches, "kernel"), ["staged", "plain"]);
    assert_eq!(column(&launches, "verdict"), ["address-conflicts", "no-shared-memory"]);
    assert_eq!(column(&launches, "excess"), [30, 0]);
}

#[test]
fn cells_that_are_not_counts_give_no_verdict() {
    for counts in ["n/a,n/a", ",", "-1,-1"] {
        let launches = triage_stdin(STAGED_AND_PLAIN.replace("40,10", counts));
        assert_eq!(find_launch(&launches, "staged")["verdict"], "undetermined", "with {counts:?}");
    }
}

#[test]
fn a_page_by_lines_is_cut_off_wherever_a_kernel_is() {
    let whole = read_text(&page("hgemm.lines.2026.csv.zst"));
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let all_wavefronts = column(&triage_stdin(&whole), "wavefronts");
    for line_count in (5..lines.len()).step_by(53) {
        let run = run_with_stdin(&["-", "--format", "json"], lines[..line_count].concat());
        assert_eq!(run.status, 2, "the exit status for {line_count} lines: {}", run.stderr);
        run.assert_stderr_says("cut off");
        // A cut in the first kernel leaves no answer at all.
        let answer: Value = serde_json::from_str(&run.stdout).unwrap_or(json!({"launches": []}));
        let wavefronts = column(list(&answer["launches"]), "wavefronts");
        assert!(all_wavefronts.starts_with(&wavefronts), "{line_count} lines give {wavefronts:?}");
    }
}

#[test]
fn a_page_with_deleted_rows_says_what_it_lacks() {
    for name in ["hgemm.sass.2026.csv.zst", "hgemm.lines.2026.csv.zst"] {
        let kept: String = read_text(&page(name)).split_inclusive('\n').filter(|line| !line.contains("LDSM")).collect();
        run_with_stdin(&["-"], kept).assert_error("lacks rows of `tc::hgemm");
    }
}

/// Makes a tab-separated Raw page of one launch. Each of the further `columns` is a title, a unit and a value.
fn raw_page(columns: &[[&str; 3]]) -> String {
    let identity =
        [["ID", "", "0"], ["Process ID", "", "7"], ["Kernel Name", "", "staged()"], ["Block Size", "", "(1024, 1, 1)"]];
    let mut page = String::new();
    for row in 0..3 {
        let cells: Vec<_> = identity.iter().chain(columns).map(|column| column[row]).collect();
        page += &(cells.join("\t") + "\n");
    }
    page
}

#[test]
fn the_sides_of_the_grid_outrank_the_header_and_a_device_keeps_its_name() {
    let page = raw_page(&[
        ["launch__grid_dim_x", "", "8"],
        ["launch__grid_dim_y", "", "4"],
        ["Grid Size", "", "(32, 1, 1)"],
        ["device__attribute_display_name", "", "NVIDIA A100-PCIE-40GB"],
    ]);
    let run = run_with_stdin(&["explain", "-"], page);
    assert_starts_with(&run.stdout, "staged   grid 8×4, block 1024, A100, launch 0");
}

/// Triages a launch of one block on a GPU of 50 SMs, with this throughput of the SMs in percent.
fn launch_of_one_block(sm_throughput: &str) -> Value {
    let page = raw_page(&[
        ["Grid Size", "", "(1, 1, 1)"],
        ["device__attribute_multiprocessor_count", "", "50"],
        ["l1tex__cycles_elapsed.sum", "cycle", "500000"],
        ["l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed", "%", "1.1"],
        ["lts__throughput.avg.pct_of_peak_sustained_elapsed", "%", "1"],
        ["sm__throughput.avg.pct_of_peak_sustained_elapsed", "%", sm_throughput],
        ["l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", "", "5000"],
        ["memory_l1_wavefronts_shared", "", "5200"],
        ["memory_l1_wavefronts_shared_ideal", "", "200"],
    ]);
    find_launch(&triage_stdin(page), "staged")
}

#[test]
fn the_excess_of_one_block_is_all_on_one_sm() {
    // The excess takes 5,000 of that SM's 10,000 cycles.
    let most_saved = number(&launch_of_one_block("0.3")["time_saved"]["high"]);
    assert!((0.5..0.75).contains(&most_saved), "the fix saves at most {most_saved} of the time");
}

#[test]
fn percentages_that_were_summed_give_no_estimate() {
    let launch = launch_of_one_block("170");
    assert_eq!(launch["time_saved"], Value::Null);
    assert_says(&launch["findings"], "ReportMergeTool");
}

#[test]
fn totals_that_lack_a_copy_do_not_clear_the_layout() {
    // ncu counts the cp.async of `copy_guarded`, in the `traps` report, as requests without sectors or wavefronts.
    for (sectors, verdict) in [(0, "undetermined"), (524_288, "conflict-free")] {
        let page = format!(
            "ID,Kernel Name,memory_l1_wavefronts_shared,memory_l1_wavefronts_shared_ideal,\
             sm__sass_l1tex_t_requests_pipe_lsu_mem_global_op_ldgsts_cache_bypass.sum,\
             sm__sass_l1tex_t_sectors_pipe_lsu_mem_global_op_ldgsts_cache_bypass.sum\n\
             0,copy,32768,32768,32768,{sectors}\n"
        );
        assert_eq!(find_launch(&triage_stdin(page), "copy")["verdict"], verdict, "with {sectors} sectors");
    }
}

#[test]
fn a_page_of_only_warnings_repeats_the_first() {
    for warning in ["Unable to open source file /src/k.cu.", "PTX source is not available for k(int)."] {
        run_with_stdin(&["-"], format!("==WARNING== {warning}\n")).assert_error(warning);
    }
}
