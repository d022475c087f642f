use serde_json::{Value, json};

use crate::harness::*;

fn predict(arguments: &[&str]) -> Value {
    json(&[&["predict"], arguments].concat())
}

#[test]
fn cases_that_people_ask_about() {
    for (arguments, wavefronts, ideal) in [
        (&["--index", "32*tid"][..], 32, 1),
        (&["--index", "33*tid"], 1, 1),
        (&["--index", "32*tid", "--type", "double", "--store"], 32, 2),
        (&["--index", "(tid%16)*33 + tid/16"], 2, 1),
        (&["--index", "(tid%16)*34 + tid/16"], 1, 1),
        (&["--index", "4*tid"], 4, 1),
        (&["--index", "tid", "--type", "float4"], 4, 4),
        (&["--index", "8*tid", "--type", "float4"], 32, 4),
        (&["--op", "LDSM.4", "--type", "half", "--index", "lane*64"], 32, 4),
        (&["--op", "LDSM.4", "--type", "half", "--index", "lane*72"], 4, 4),
        (&["--index", "2*s*tid", "--let", "s=1,2,4,8", "--if", "2*s*tid < 256", "--block", "256"], 8, 1),
        (&["--index", "16*tid", "--arch", "sm_13"], 32, 2),
        (&["--index", "32*tid", "--type", "double", "--arch", "sm_35", "--bank-size", "8"], 32, 1),
    ] {
        assert_eq!(pick(&[predict(arguments)], &["wavefronts", "ideal"]), [[wavefronts, ideal]], "{arguments:?}");
    }
}

#[test]
fn measured_addresses_through_the_command_line() {
    // The unit tests take every row; this takes some of each opcode.
    for row in rows("tests/data/wavefronts.tsv.zst")[1..].iter().step_by(61) {
        assert_eq!(
            predict(&["--op", &row[0], "--mask", &row[2], "--addresses", &row[8]])["wavefronts"].to_string(),
            row[3],
            "{row:?}"
        );
    }
}

#[test]
fn the_least_padding_mends_every_access_on_the_chosen_banks() {
    let pad = |extra: &[&str]| {
        predict(&[&["--index", "tx*N+ty", "--let", "N=16", "--block", "16,16"], extra].concat())["padding"].clone()
    };
    assert_eq!(pick(&[pad(&[]), pad(&["--arch", "sm_13"])], &["row_elements", "pad_elements"]), [[16, 2], [16, 1]]);
    // Rows of 18 words would mend the load and break the store.
    let both = pad(&["--index", "store:ty*N+tx"]);
    assert_eq!(pick(&[both], &["row_elements", "pad_elements", "wavefronts"]), [[json!(32), json!(2), json!([1, 1])]]);
}

#[test]
fn the_map_marks_broadcasts_and_errors_point_at_the_place() {
    assert!(text(&["predict", "--index", "tid/8"]).contains("* broadcast: lanes 0 1 2 3 4 5 6 7"));
    let run = run(&["predict", "--index", "tx * (ty + "]);
    assert_eq!((run.status, run.stderr.lines().last()), (2, Some("              ^")));
}
