//! Tests that the commands agree with each other, and that each says no more than its reader needs.

use serde_json::Value;

use crate::harness::*;

/// A cost as the text prints it: `48%`.
fn whole_percent(estimate: &Value) -> String {
    format!("{:.0}%", number(&estimate["estimate"]) * 100.0)
}

#[test]
fn the_cost_and_the_order_of_kernels_do_not_depend_on_the_command() {
    // These reports have masked conflicts, lost copies, and fixes that save less than their conflicts cost.
    for name in ["traps", "sgemm.before", "conv.before"] {
        let input = report(name);
        assert_same(&triage(&[&input]), &explain(&[&input]), &["excess_cost"], name);
        let (table, answer) = (text(&[&input]), text(&["explain", &input]));
        let costs_in_table =
            table.lines().filter_map(|row| row.split_once("address conflicts")?.1.split_whitespace().next());
        let costs_in_table: Vec<_> = costs_in_table.filter(|&cost| cost != "<1%").collect();
        let headlines = answer.lines().filter(|line| line.starts_with("Address conflicts."));
        let costs_in_answer: Vec<_> =
            headlines.filter_map(|line| line.split_once("cost about ")?.1.split(' ').next()).collect();
        assert!(!costs_in_table.is_empty(), "{table}");
        assert_eq!(costs_in_table, costs_in_answer, "{name}");
    }
}

#[test]
fn fix_and_the_page_give_the_cost_of_triage() {
    let input = report("sgemm.before");
    let cost = whole_percent(&only(&triage(&[&input]))["excess_cost"]);
    fix(&input, "validation/practice", &[]).assert_stderr_says(&format!("Its conflicts cost about {cost} "));
    let scratch = Scratch::new();
    text(&["heatmap", &input, "-o", &scratch.path("page.html")]);
    assert!(
        read_text(&scratch.path("page.html")).contains(&format!("They cost about {cost} ")),
        "the page lacks {cost}"
    );
}

#[test]
fn fixes_together_save_at_least_what_any_best_one_does() {
    for launch in explain(&[&report("traps")]).iter().chain(&explain(&[&report("sgemm.before")])) {
        if launch["verdict"] == "address-conflicts"
            && let Some(alone) = launch["fixes"][0]["time_saved"]["estimate"].as_f64()
        {
            assert!(number(&launch["time_saved"]["estimate"]) >= alone, "{}", launch["kernel"]);
        }
    }
}

#[test]
fn a_debug_build_has_no_estimate_and_is_not_left_alone() {
    let input = report("reduce.debug");
    for launch in explain(&[&input]).iter().filter(|launch| launch["verdict"] == "address-conflicts") {
        assert_eq!([&launch["excess_cost"], &launch["time_saved"]], [&Value::Null; 2]);
        assert!(list(&launch["fixes"]).iter().chain(list(&launch["lines"])).all(|part| part["time_saved"].is_null()));
    }
    assert_lacks(&text(&[&input]), "% (");
    let summary = fix(&input, "sample-reports/kernels", &[]).stderr;
    assert_says(&summary, "profile one without `-G`");
    assert_lacks(&summary, "left alone");
    assert_lacks(&summary, "Est. saving");
}

#[test]
fn diff_says_when_only_one_side_is_a_debug_build() {
    let (debug, release) = (report("reduce.debug"), report("reduce"));
    assert_says(&text(&["diff", &debug, &release]), "Only the earlier one is a `-G` build");
    assert_says(&text(&["diff", &release, &debug]), "Only the later one is a `-G` build");
    assert_lacks(&text(&["diff", &debug, &debug]), "`-G`");
}

#[test]
fn explain_names_fix_only_if_that_has_an_edit_to_try() {
    let answer = text(&["explain", "--verbose", TRANSPOSE, "-k", "naive|x y", "--format", "text"]);
    assert_says(&answer, &format!("  smemlens fix {TRANSPOSE} -k 'naive|x y'\n"));
    for name in ["transpose.no-lineinfo", "triton", "histogram"] {
        assert_lacks(&text(&["explain", &report(name)]), "smemlens fix");
    }
}

#[test]
fn the_counter_is_split_where_that_is_the_answer() {
    let answer = |kernel| text(&["explain", &report("hgemm"), "-k", kernel]);
    assert_lacks(&answer("Unpadded"), "ncu's counter says");
    // The counter does not see the padded kernel's excess, and the swizzled kernel has nothing but the counter.
    assert_says(&answer("::Padded"), "The counter misses 3,407,872 excess wavefronts");
    assert_says(&answer("Swizzled"), "ncu's counter says 50,024");
}

#[test]
fn an_array_without_source_is_described_by_its_rows() {
    assert_says(&text(&["explain", &report("transpose.no-lineinfo")]), "makes `[32][32]` into `[32][33]`");
}

#[test]
fn diff_gives_an_unchanged_kernel_one_line() {
    let answer = text(&["diff", TRANSPOSE, TRANSPOSE]);
    assert_eq!(answer.lines().count(), 3, "{answer}");
    assert_says(&answer, "transpose_naive: unchanged (address conflicts).");
    assert_says(&text(&["diff", TRANSPOSE, TRANSPOSE, "--verbose"]), "all wavefronts");
}

#[test]
fn a_narrow_triage_keeps_every_line_number_and_needs_no_note_on_sources() {
    let run = finish(command(&["sample-reports"]).env("COLUMNS", "72"), &[]);
    assert_eq!(run.stderr, "");
    assert!(run.stdout.lines().all(|line| line.chars().count() <= 72), "{run}");
    for words in [":71 8× +3", ":15 8× +1", "Unpadded", "swizzled"] {
        run.assert_stdout_says(words);
    }
}

#[test]
fn a_counter_and_its_binary_are_compared() {
    let scratch = Scratch::new();
    let (counters, cubin) = (report("transpose.hardware-only"), embedded_cubin(&scratch, "transpose"));
    let answer = text(&["explain", &counters, &cubin]);
    // Each of 16,384 blocks makes 32 loads with 31 excess wavefronts.
    assert_says(&answer, "The code's addresses explain 16,252,928 of them (99%)");
    assert_says(&answer, "The code's addresses explain none of them");
    let measured: Vec<_> =
        triage(&[&counters, &cubin]).into_iter().filter(|launch| launch["basis"] == "measured").collect();
    assert_eq!(column(&measured, "verdict"), ["undetermined"; 3]);
}

#[test]
fn a_counter_with_a_time_bounds_the_cost() {
    let log = |more: &str| {
        format!(
            "  tile(float *) (64, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.6\n    Section: Command line profiler metrics\n    \
             l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum      16000\n    gpu__time_duration.sum      usecond      100\n{more}"
        )
    };
    // At most 3 cycles each, on 16 SMs that run for 100,000 cycles.
    run_with_stdin(&["explain", "-"], log(""))
        .assert_stdout_says("at most 3% of the time on a GPU with at least 16 SMs");
    let sizes = "    launch__sm_count      SM      32\n    gpc__cycles_elapsed.max      cycle      150000\n";
    run_with_stdin(&["explain", "-"], log(sizes)).assert_stdout_says("at most 1% of the time (estimate)");
}

#[test]
fn a_padding_saves_the_same_with_and_without_its_declaration() {
    // The page has only the lines with instructions, and `fix` reads the whole file from disk.
    let pages = ["sample-reports/stencil.raw.csv", "sample-reports/stencil.source.csv"];
    let advised = find_launch(&explain(&pages), "stencil_tight")["fixes"][0]["time_saved"].clone();
    let plan = fix_plan(pages[0], "sample-reports/kernels", &[pages[1]]);
    let patch = only(list(&plan["patches"]));
    assert_eq!(whole_percent(&advised), whole_percent(&patch["time_saved"]));
    assert_says(string(&patch["diff"]), "2 * HALO + 28];  // padded against bank conflicts");
}

#[test]
fn the_heatmap_says_which_lines_share_their_figures() {
    let answer = text(&["heatmap", &report("hgemm"), "-k", "Unpadded"]);
    assert_eq!(answer.matches("Lines 71 to 74 share their figures").count(), 1, "{answer}");
}

#[test]
fn triage_explains_its_order_only_where_the_shares_do_not_show_it() {
    assert_says(&text(&["sample-reports"]), "sorted by the total time that conflicts cost");
    assert_lacks(&text(&[&report("hgemm")]), "sorted by the total time that conflicts cost");
}
