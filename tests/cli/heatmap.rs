//! Tests `heatmap`, as text, HTML and pictures, and that every kind of output is safe to show.

use crate::harness::*;

#[test]
fn annotates_source_and_opens_lines() {
    insta::assert_snapshot!(text(&["heatmap", TRANSPOSE, "--launch", &launch_id(TRANSPOSE, NAIVE), "--sass"]));
}

#[test]
fn piped_text_fits_the_terminal_and_has_no_colour() {
    for name in ["triage", "explain", "heatmap"] {
        let run = finish(command(&[name, &report("hgemm")]).env("COLUMNS", "64"), &[]);
        for line in run.stdout.lines() {
            assert!(line.chars().count() <= 64, "a line of {name} is too long: {line}");
        }
        run.assert_stdout_lacks("\x1b");
    }
}

#[test]
fn no_color_outranks_forced_colour() {
    let with_no_color =
        |value| finish(command(&["heatmap", TRANSPOSE]).env("CLICOLOR_FORCE", "1").env("NO_COLOR", value), &[]);
    with_no_color("").assert_stdout_says("\x1b");
    with_no_color("1").assert_stdout_lacks("\x1b");
}

#[test]
fn draws_each_plot_as_svg() {
    let scratch = Scratch::new();
    let path = scratch.path("plot.svg");
    for (name, plot, label) in [
        ("transpose", "lines", "32× · 100%"),
        ("hgemm", "banks", "phase 4, lanes 24–31"),
        ("grid_gap", "grid", "100,000"),
    ] {
        text(&["heatmap", &report(name), "--plot", plot, "-o", &path]);
        assert!(read_text(&path).contains(label), "the plot `{plot}` lacks {label:?}");
    }
}

#[test]
fn draws_a_png() {
    let scratch = Scratch::new();
    text(&["heatmap", TRANSPOSE, "-o", &scratch.path("plot.png")]);
    assert_eq!(read_bytes(&scratch.path("plot.png"))[..4], *b"\x89PNG");
}

#[test]
fn with_nothing_to_draw_no_file_is_written() {
    let scratch = Scratch::new();
    let path = scratch.path("none.svg");
    run(&["heatmap", &report("transpose.basic-set"), "-o", &path]).assert_status(2);
    assert!(!std::fs::exists(&path).unwrap(), "{path} was written");
}

#[test]
fn text_from_an_input_cannot_control_the_terminal() {
    let scratch = Scratch::new();
    let pages = hostile_pages(&scratch);
    for name in ["triage", "explain", "heatmap", "check"] {
        finish(command(&[name, &pages]).env("CLICOLOR_FORCE", "1"), &[])
            .assert_stdout_says("<script>")
            .assert_stdout_lacks("\x1b[2J")
            .assert_stdout_lacks("\x1b]")
            .assert_stdout_lacks("\x07");
    }
}

#[test]
fn text_from_an_input_stays_text_in_markdown() {
    let scratch = Scratch::new();
    let markdown = text(&["triage", &hostile_pages(&scratch), "--format", "markdown"]);
    assert_says(&markdown, "| `=<script>alert(1)</script>\u{fffd}[2J` |");
    assert_says(&markdown, "`` <img src=x>\\|`.cu:25");
}

#[test]
fn text_from_an_input_stays_text_in_html_and_svg() {
    let scratch = Scratch::new();
    let pages = hostile_pages(&scratch);
    for name in ["page.html", "plot.svg"] {
        text(&["heatmap", &pages, "-o", &scratch.path(name)]);
        let file = read_text(&scratch.path(name));
        assert!(file.contains("alert(1)"), "{name} lacks the kernel's name");
        for markup in ["<script>alert", "<img", "\x1b"] {
            assert!(!file.contains(markup), "{name} has {markup:?}");
        }
    }
}

#[test]
fn never_writes_over_an_input() {
    let scratch = Scratch::new();
    let input = scratch.write("report.html", read_bytes(TRANSPOSE));
    run(&["heatmap", &input, "-o", &input]).assert_status(2);
    assert!(read_bytes(&input) == read_bytes(TRANSPOSE), "the input has changed");
}

/// Returns the HTML page of the held-out kernel `add_transposed`.
fn html_page(flags: &[&str]) -> String {
    let scratch = Scratch::new();
    let path = scratch.path("page.html");
    text(&[&["heatmap", &report("heldout"), "-k", "add_transposed", "-o", &path], flags].concat());
    read_text(&path)
}

#[test]
fn the_page_has_the_very_diff_of_fix() {
    let root = "validation/other-traffic";
    let diff = text(&["fix", &report("heldout"), "-k", "add_transposed", "--source-root", root]);
    assert_starts_with(&diff, "--- a/");
    let as_page_data = serde_json::to_string(&diff).unwrap().replace('<', "\\u003c");
    assert!(html_page(&["--source-root", root]).contains(&as_page_data), "the page lacks {diff}");
}

#[test]
fn without_a_patch_the_page_has_the_reason_of_fix() {
    let scratch = Scratch::new();
    scratch.write(
        "heldout.cu",
        "// edited since
",
    );
    let plan = fix_plan(&report("heldout"), &scratch.root(), &["-k", "add_transposed"]);
    let reason = string(&plan["unpatched"][0]["reason"]);
    assert_says(reason, "has changed since it was compiled");
    assert!(html_page(&["--source-root", &scratch.root()]).contains(reason), "the page lacks {reason:?}");
}
