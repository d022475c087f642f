//! Tests `predict`, which counts the wavefronts of an index expression, a CuTe layout or a list of addresses, and
//! suggests a layout. It needs no report.

use serde_json::{Value, json};

use crate::harness::*;

/// The row and column that each lane gives to an `ldmatrix.x4` of a 16 × 16 fragment.
const FRAGMENT: &str = "lane%16, lane/16*8";

/// Returns the JSON answer of `predict`.
#[track_caller]
fn predict(arguments: &[&str]) -> Value {
    json(&[&["predict"], arguments].concat())
}

/// Returns the text that `predict` prints.
#[track_caller]
fn predict_text(arguments: &[&str]) -> String {
    text(&[&["predict"], arguments].concat())
}

/// Predicts the load of a [`FRAGMENT`] from a tile with this CuTe layout.
#[track_caller]
fn predict_fragment(layout: &str) -> Value {
    predict(&["--op", "ldmatrix.x4", "--layout", layout, "--at", FRAGMENT])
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
        let answer = predict(arguments);
        assert_eq!(answer["wavefronts"], wavefronts, "the wavefronts of {arguments:?}");
        assert_eq!(answer["ideal"], ideal, "the ideal of {arguments:?}");
    }
}

#[test]
fn measured_addresses_through_the_command_line() {
    // The unit tests take every row; this takes some of each opcode.
    for row in read_rows("tests/data/wavefronts.tsv.zst")[1..].iter().step_by(61) {
        let (opcode, mask, wavefronts, addresses) = (&row[0], &row[2], &row[3], &row[8]);
        let answer = predict(&["--op", opcode, "--mask", mask, "--addresses", addresses]);
        assert_eq!(answer["wavefronts"].to_string(), *wavefronts, "{row:?}");
    }
}

/// Returns the padding that is offered for a load of columns from a 16 × 16 tile.
fn column_padding(flags: &[&str]) -> Value {
    predict(&[&["--index", "tx*N+ty", "--let", "N=16", "--block", "16,16"], flags].concat())["padding"].clone()
}

#[test]
fn the_least_padding_depends_on_the_banks_of_the_architecture() {
    for (flags, pad_elements) in [(&[][..], 2), (&["--arch", "sm_13"], 1)] {
        let padding = column_padding(flags);
        assert_eq!(padding["row_elements"], 16, "{flags:?}");
        assert_eq!(padding["pad_elements"], pad_elements, "{flags:?}");
    }
}

#[test]
fn a_padding_mends_every_access() {
    // Rows of 18 words would mend the load and break the store.
    let padding = column_padding(&["--index", "store:ty*N+tx"]);
    assert_eq!(padding["row_elements"], 32);
    assert_eq!(padding["pad_elements"], 2);
    assert_eq!(padding["wavefronts"], json!([1, 1]));
}

#[test]
fn the_map_marks_broadcasts() {
    assert_says(&predict_text(&["--index", "tid/8"]), "* broadcast: lanes 0 1 2 3 4 5 6 7");
}

#[test]
fn a_syntax_error_points_at_its_place() {
    let run = run(&["predict", "--index", "tx * (ty + "]);
    run.assert_status(2);
    assert_eq!(run.stderr.lines().last(), Some("              ^"), "{run}");
}

/// ldmatrix serves 8 rows of 16 bytes at once. Rows of 128 bytes meet in one group of banks, and each bit of a
/// swizzle that reaches the row's number halves that.
#[test]
fn layouts_are_read_as_cute_prints_them() {
    for (layout, wavefronts) in [
        ("(_16,_64):(_64,_1)", 32),
        ("(16, 64) : (72, 1)", 4),
        ("_1080 o (_16,_64):(_-72,_1)", 4),
        ("Sw<3,3,3> o _0 o (_16,_64):(_64,_1)", 4),
        ("Sw<1,3,3> o _0 o (_16,_64):(_64,_1)", 16),
        ("Swizzle<3,3,3> o ((_8,_2),(_8,_8)):((_64,_512),(_1,_8))", 4),
        ("((_8,_2),(_8,_8)):((_8,_512),(_1,_64))", 4),
        ("smem_ptr[16b](0x7f3a00000400) o Sw<3,3,3> o _0 o (_16,_64):(_64,_1):", 4),
        // On elements this misses the lowest bit of the row; before the pointer it is on bytes, and does not.
        ("Sw<3,4,3> o _0 o (_16,_64):(_64,_1)", 8),
        ("Sw<3,4,3> o smem_ptr[16b](unset) o (_16,_64):(_64,_1)", 4),
        ("Sw<3,4,3>_smem_ptr[16b](0x7f3a00000400) o (_16,_64):(_64,_1)", 4),
    ] {
        assert_eq!(predict_fragment(layout)["wavefronts"], wavefronts, "{layout}");
    }
}

#[test]
fn a_coordinate_may_be_nested_or_flat() {
    for (coordinate, wavefronts) in
        [("lane, 0", 8), ("(lane%4, lane/4), 0", 8), ("(lane, 0)", 8), ("lane", 8), ("0, lane", 4)]
    {
        let answer = predict(&["--layout", "((_4,_8),_32):((_1,_128),_4)", "--at", coordinate]);
        assert_eq!(answer["wavefronts"], wavefronts, "{coordinate}");
    }
}

#[test]
fn a_swizzle_as_python_prints_it_gets_a_note_about_the_pointer() {
    let answer = predict_text(&["--op", "ldmatrix.x4", "--layout", "S<3,4,3> o 0 o (16,64):(64,1)", "--at", FRAGMENT]);
    assert_says(&answer, "If your code puts it on the pointer");
}

#[test]
fn each_offered_layout_gives_what_it_promises() {
    for (layout, offered) in [
        ("(_16,_64):(_64,_1)", &["Sw<3,3,3> o _0 o (_16,_64):(_64,_1)", "(_16,_64):(_72,_1)"][..]),
        ("(16,32):(32,1)", &["Sw<2,3,3> o _0 o (16,32):(32,1)", "(16,32):(40,1)"]),
        ("Sw<2,3,3> o _0 o (_16,_64):(_64,_1)", &["Sw<3,3,3> o _0 o (_16,_64):(_64,_1)"]),
        ("Sw<3,3,3> o _0 o (_16,_128):(_128,_1)", &["Sw<3,3,4> o _0 o (_16,_128):(_128,_1)"]),
        ("Sw<3,3,3> o _0 o (_16,_64):(_72,_1)", &["(_16,_64):(_72,_1)"]),
        ("Sw<1,4,3> o smem_ptr[16b](unset) o (16,64):(64,1)", &["Sw<3,4,3> o smem_ptr[16b](unset) o (16,64):(64,1)"]),
        ("Sw<3,3,3> o _0 o (_16,_64):(_64,_1)", &[]),
        ("((_16),_64):((_64),_1)", &["Sw<3,3,3> o _0 o ((_16),_64):((_64),_1)", "((_16),_64):((_72),_1)"]),
    ] {
        assert_eq!(column(list(&predict_fragment(layout)["fixes"]), "layout"), offered, "{layout}");
        for better in offered {
            assert_eq!(predict_fragment(better)["wavefronts"], 4, "{better}, offered for {layout}");
        }
    }
}

/// Predicts an `ldmatrix.x4` at an index that may use `row` and `chunk`, which counts units of 16 bytes.
#[track_caller]
fn predict_chunks(index: &str) -> Value {
    let names = ["--let", "row=lane%16", "--let", "k=0..8:2", "--let", "chunk=k+lane/16"];
    predict(&[&["--op", "ldmatrix.x4"][..], &names, &["--index", index]].concat())
}

#[test]
fn a_wrong_swizzle_is_replaced_and_not_padded() {
    for wrong in ["Swizzle<2,3,3>{}(row*64 + chunk*8)", "row*64 + (chunk ^ row%4)*8", "row*64 + ((row%2) ^ chunk)*8"] {
        let answer = predict_chunks(wrong);
        assert_eq!(answer["padding"], Value::Null, "{wrong}");
        assert_eq!(answer["swizzle"]["cute"], "Swizzle<3,3,3>", "{wrong}");
        assert_eq!(answer["fixes"][0]["replaces_swizzle"], true, "{wrong}");
        let offered = string(&answer["swizzle"]["index"]).replace('i', "(row*64 + chunk*8)");
        assert_eq!(predict_chunks(&offered)["wavefronts"], 4, "{offered}, offered for {wrong}");
    }
}

#[test]
fn a_replaced_swizzle_is_written_around_the_users_index() {
    let answer = predict_chunks("Sw<1,3,3>(row*64)");
    assert_eq!(answer["fixes"][0]["change"], "drop your swizzle and use `Swizzle<3,3,3>(row*64)`");
}

#[test]
fn the_xor_of_a_butterfly_is_not_taken_for_a_swizzle() {
    let answer = predict(&["--index", "2*(tid^j)", "--let", "j=1..8"]);
    assert_eq!(answer["fixes"][0]["replaces_swizzle"], false);
}

#[test]
fn plain_c_gets_a_padding_and_a_swizzle() {
    let answer = predict_text(&["--index", "store:ty*32+tx", "--index", "tx*32+ty", "--block", "32,32"]);
    assert_says(&answer, "Fix: pad each row of 32 by 1 element");
    assert_says(&answer, "`x ^ (y & 31)`");
}

#[test]
fn types_have_the_names_that_people_type() {
    for (name, bytes) in [("bf16", 2), ("fp16", 2), ("tf32", 4), ("fp8", 1), ("cute::half_t", 2), ("torch.float64", 8)]
    {
        assert_eq!(predict(&["--type", name, "--index", "tid"])["element_bytes"], bytes, "{name}");
    }
}

#[test]
fn instructions_have_their_ptx_and_cute_names() {
    for (name, sass) in [
        ("ldmatrix.x4.trans", "LDSM.4"),
        ("ldmatrix.sync.aligned.m8n8.x2.shared::cta.b16", "LDSM.2"),
        ("stmatrix.x4", "STSM.4"),
        ("SM75_U16x2_LDSM_T", "LDSM"),
        ("cp.async.cg", "LDGSTS.BYPASS.128"),
        ("cp.async.ca.shared.global.8", "LDGSTS.64"),
        ("ld.shared.v4.f32", "LDS.128"),
        ("st.shared.u16", "STS.U16"),
        ("atom.shared.add.u32", "ATOMS.ADD"),
        ("red.shared.add.f32", "ATOMS.CAST.SPIN"),
    ] {
        let answer_for = |op: &str| predict_text(&["--type", "half", "--index", &format!("{op}: lane*32")]);
        assert_eq!(answer_for(name), answer_for(sass), "{name}");
    }
}

#[test]
fn atomics_on_one_address_get_no_layout() {
    let answer = predict_text(&["--index", "atomic:0"]);
    assert_says(&answer, "All lanes hit one address");
    assert_says(&answer, "no layout helps");
    assert_lacks(&answer, "swizzle");
}

#[test]
fn pairs_of_lanes_halve_a_wide_load_but_not_a_store() {
    let paired = predict_text(&["--type", "float4", "--index", "lane/2"]);
    assert_says(&paired, "halves this wide load: 2 phases in place of 4");
    assert_lacks(&predict_text(&["--type", "float4", "--index", "lane"]), "halves");
    assert_lacks(&predict_text(&["--type", "float4", "--index", "lane/2", "--store"]), "halves");
}

/// A question about three pitches, of which only 65 has no conflict.
const THREE_PITCHES: &[&str] = &["--let", "P=64,65,66", "--let", "k=0..P:P/2", "--index", "lane*P + k"];

#[test]
fn listed_values_get_a_case_each() {
    let answer = predict(THREE_PITCHES);
    let cases = list(&answer["cases"]);
    assert_eq!(cases.len(), 3);
    for (case, (pitch, wavefronts)) in cases.iter().zip([(64, 32), (65, 1), (66, 2)]) {
        assert_eq!(case["values"]["P"], pitch);
        assert_eq!(case["accesses"][0]["wavefronts"], wavefronts, "at a pitch of {pitch}");
    }
}

#[test]
fn a_listed_value_without_excess_takes_the_place_of_a_fix() {
    let answer = predict_text(THREE_PITCHES);
    assert_says(&answer, "65  1 wavefront, the ideal");
    assert_says(&answer, "No excess with P = 65.");
    assert_lacks(&answer, "Fix:");
}

#[test]
fn a_name_may_lack_a_value_for_threads_that_are_left_out() {
    assert_eq!(predict(&["--let", "q=64/lane", "--index", "q", "--if", "lane == 1 || lane == 2"])["wavefronts"], 2);
}

#[test]
fn what_cannot_be_is_refused() {
    for (arguments, reason) in [
        (&["--op", "LDS.256", "--index", "tid"][..], "128 bits"),
        (&["--op", "LDS.64.128", "--index", "tid"], "one width"),
        (&["--op", "ld.shared.v4.f64", "--index", "tid"], "128 bits"),
        (&["--op", "ldmatrix.x3", "--index", "tid"], "ldmatrix.x4"),
        (&["--op", "cp.async.cg.8", "--index", "tid"], "always copies 16"),
        (&["--arch", "sm_999", "--index", "tid"], "no architecture"),
        (&["--arch", "sm_80", "--op", "stmatrix.x4", "--index", "tid*8"], "before sm_90"),
        (&["--addresses", "0,12582912"], "228 KB"),
        (&["--arch", "sm_75", "--index", "16384"], "64 KB"),
        (&["--index", "Swizzle<3,3,2>(tid)"], "|S| of at least B"),
        (&["--op", "ldmatrix.x4", "--index", "Swizzle<3,0,6>(lane*64)"], "`Swizzle<3,3,3>`"),
        (&["--layout", "(8,8):(8,1)", "--at", "lane, 0"], "mode of size 8"),
        (&["--layout", "(8,8):(8,1)", "--at", "0, 0, 0"], "not nested"),
        (&["--layout", "(8,(8,2)):(8,1)", "--at", "0"], "not nested"),
        (&["--layout", "(0,8):(8,1)", "--at", "0"], "above 0"),
        (&["--layout", "(32,8):(8,1)", "--at", "lane, 0", "--op", "cp.async.cg"], "--type"),
        (&["--layout", "smem_ptr[16b](unset) o 32:1", "--at", "lane", "--type", "float"], "pointer"),
        (&["--let", "k=0..lane", "--index", "k"], "between threads"),
        (&["--let", "k=4..4", "--index", "k"], "empty"),
        (&["--let", "a=0..999999999999", "--index", "0"], "limit"),
        (&["--let", "q=64/lane", "--index", "q"], "division by zero"),
        (&["--let", "q=64/lane", "--index", "oops"], "`oops` has no value"),
        (&["--op", "LDSM.8", "--index", "0"], "expected an instruction"),
        (&["--type", "float 4", "--index", "0"], "expected a type"),
        (
            &["--op", "LDS.128", "--type", "float", "--layout", "Sw<2,0,5> o (32,32):(32,1)", "--at", "lane%8*4, 0"],
            "smaller than a 16-byte",
        ),
    ] {
        run(&[&["predict"], arguments].concat()).assert_error(reason);
    }
}

#[test]
fn only_the_key_of_a_swizzle_is_dropped() {
    let fragment = ["--op", "ldmatrix.x4", "--let", "row=lane%16", "--let", "k=0..4"];
    let square = ["--block", "32,32", "--let", "stage=0..2"];
    for (common, indexes, keys) in [
        (&[][..], &["tx*32 + (tx%8 ^ ty)"][..], "`tx%8`"),
        (&square, &["(stage^1)*1024 + tx*32 + (ty ^ tx%8)"], "`tx%8`"),
        (&square, &["store: ty*32 + (tx ^ ty%8)", "tx*32 + (tx%8 ^ ty)"], "`ty%8` and `tx%8`"),
        (&fragment, &["(row*64 + (lane/16 ^ row%4)*8) ^ k*16"], "`row%4`"),
        (&fragment, &["Swizzle<2,3,3>(row*64 + k*16)", "STS.128: lane/8*64 + (lane%8 ^ lane/8%4)*8"], "`lane/8%4`"),
    ] {
        let flags: Vec<_> = indexes.iter().flat_map(|index| ["--index", index]).collect();
        let answer = predict(&[common, &flags].concat());
        assert_says(&answer["fixes"][0]["change"], &format!("(the XOR with {keys})"));
        assert_eq!(answer["padding"], Value::Null, "{indexes:?}");
        assert_eq!(answer["swizzle_flaw"], Value::Null, "{indexes:?}");
    }
}

#[test]
fn a_swizzle_that_loses_elements_is_called_wrong() {
    // A key of 3 bits leaves a row of 4 chunks.
    let index = "lane%16*32 + ((lane/16 + 2*k) ^ lane%8)*8";
    let overlap = predict(&["--op", "ldmatrix.x4", "--let", "k=0..2", "--index", index]);
    assert_says(&overlap["swizzle_flaw"], "one overwrites the other");
    assert_eq!(overlap["swizzle"]["cute"], "Swizzle<2,3,3>");
}

#[test]
fn a_swizzle_that_differs_between_store_and_load_is_called_wrong() {
    let answer = predict(&["--block", "32,32", "--index", "store: ty*32 + (tx^ty)", "--index", "tx*32 + (ty ^ tx%8)"]);
    assert_says(&answer["swizzle_flaw"], "in one request");
}

#[test]
fn ldmatrix_is_said_to_need_neighbouring_elements() {
    let answer = predict_text(&["--op", "ldmatrix.x4", "--layout", "(64,64):(8,512)", "--at", FRAGMENT]);
    assert_says(&answer, "8 neighbouring elements");
}

#[test]
fn a_count_is_called_predicted_and_its_rule_measured_or_documented() {
    for (arch, rule) in [("sm_90", "measured"), ("sm_13", "documented")] {
        let answer = predict(&["--index", "32*tid", "--arch", arch]);
        assert_eq!(answer["basis"], "predicted", "{arch}");
        assert_eq!(answer["rule"], rule, "{arch}");
    }
}
