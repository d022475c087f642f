use crate::harness::*;

#[test]
fn annotates_source_and_opens_lines() {
    insta::assert_snapshot!(text(&["heatmap", TRANSPOSE, "--launch", "0", "--sass"]));
}

#[test]
fn fits_the_terminal_and_honours_no_color() {
    for name in ["triage", "explain", "heatmap"] {
        let narrow = finish(command(&[name, &report("hgemm")]).env("COLUMNS", "64"), &[]).stdout;
        assert!(narrow.lines().all(|line| line.chars().count() <= 64) && !narrow.contains('\x1b'), "{narrow}");
    }
    let coloured = |no_color| {
        finish(command(&["heatmap", TRANSPOSE]).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color), &[])
            .stdout
            .contains('\x1b')
    };
    assert_eq!([coloured(""), coloured("1")], [true, false]);
}

#[test]
fn draws_each_picture() {
    let scratch = Scratch::new();
    for (input, plot, label) in [
        ("transpose", "lines", "32× · 100%"),
        ("hgemm", "banks", "phase 4, lanes 24–31"),
        ("grid_gap", "grid", "100,000"),
    ] {
        text(&["heatmap", &report(input), "--plot", plot, "-o", &scratch.path("plot.svg")]);
        assert!(string(&scratch.path("plot.svg")).contains(label), "{plot}");
    }
    text(&["heatmap", TRANSPOSE, "-o", &scratch.path("plot.png")]);
    assert!(bytes(&scratch.path("plot.png")).starts_with(b"\x89PNG"));
    let nothing = run(&["heatmap", &report("transpose.basic-set"), "-o", &scratch.path("none.svg")]);
    assert!(nothing.status == 2 && !std::fs::exists(scratch.path("none.svg")).unwrap());
}

#[test]
fn foreign_text_stays_text() {
    let scratch = Scratch::new();
    let pages = hostile_pages(&scratch);
    for name in ["triage", "explain", "heatmap", "check"] {
        let plain = finish(command(&[name, &pages]).env("CLICOLOR_FORCE", "1"), &[]).stdout;
        assert!(
            plain.contains("<script>")
                && !plain.contains("\x1b[2J")
                && !plain.contains("\x1b]")
                && !plain.contains('\x07'),
            "{name}"
        );
    }
    let markdown = text(&["triage", &pages, "--format", "markdown"]);
    assert!(
        markdown.contains("| `=<script>alert(1)</script>\u{fffd}[2J` |")
            && markdown.contains("`` <img src=x>\\|`.cu:25"),
        "{markdown}"
    );
    for name in ["page.html", "plot.svg"] {
        text(&["heatmap", &pages, "-o", &scratch.path(name)]);
        let file = string(&scratch.path(name));
        assert!(
            file.contains("alert(1)")
                && !file.contains("<script>alert")
                && !file.contains("<img")
                && !file.contains('\x1b'),
            "{name}"
        );
    }
}

#[test]
fn never_writes_over_an_input() {
    let scratch = Scratch::new();
    let input = scratch.write("report.html", bytes(TRANSPOSE));
    assert_eq!(run(&["heatmap", &input, "-o", &input]).status, 2);
    assert_eq!(bytes(&input), bytes(TRANSPOSE));
}

#[test]
fn with_a_source_root_the_page_has_the_patch_of_fix() {
    let scratch = Scratch::new();
    let (report, path) = ("validation/other-traffic/held-out/heldout.ncu-repz", scratch.path("page.html"));
    let page = |root: &[&str]| {
        text(&[&["heatmap", report, "-k", "add_transposed", "-o", &path], root].concat());
        string(&path)
    };
    let root = ["--source-root", "validation/other-traffic"];
    let diff = text(&[&["fix", report, "-k", "add_transposed"][..], &root].concat());
    let added = diff.lines().find(|line| line.starts_with("+ ")).unwrap();
    assert!(page(&root).contains(added), "{added}");
    assert!(page(&[]).contains("A draft from the source in the report alone"));
}
