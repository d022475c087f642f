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

const FRAGMENT: &str = "lane%16, lane/16*8";

fn in_layout(layout: &str, more: &[&str]) -> Value {
    predict(&[&["--op", "ldmatrix.x4", "--layout", layout, "--at", FRAGMENT], more].concat())
}

fn said(arguments: &[&str]) -> String {
    text(&[&["predict"], arguments].concat())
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
        assert_eq!(in_layout(layout, &[])["wavefronts"], wavefronts, "{layout}");
    }
    let at = |at| predict(&["--layout", "((_4,_8),_32):((_1,_128),_4)", "--at", at])["wavefronts"].clone();
    assert_eq!(["lane, 0", "(lane%4, lane/4), 0", "(lane, 0)", "lane", "0, lane"].map(at), [8, 8, 8, 8, 4]);
    let python = said(&["--op", "ldmatrix.x4", "--layout", "S<3,4,3> o 0 o (16,64):(64,1)", "--at", FRAGMENT]);
    assert!(python.contains("If your code puts it on the pointer"), "{python}");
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
        let answer = in_layout(layout, &[]);
        let layouts: Vec<_> =
            answer["fixes"].as_array().unwrap().iter().map(|fix| fix["layout"].as_str().unwrap()).collect();
        assert_eq!(layouts, offered, "{layout}");
        assert!(offered.iter().all(|layout| in_layout(layout, &[])["wavefronts"] == 4), "{layout}");
    }
}

#[test]
fn a_wrong_swizzle_is_replaced_and_not_padded() {
    let names = ["--op", "ldmatrix.x4", "--let", "row=lane%16", "--let", "k=0..8:2", "--let", "chunk=k+lane/16"];
    let ask = |index: &str| predict(&[&names[..], &["--index", index]].concat());
    for wrong in ["Swizzle<2,3,3>{}(row*64 + chunk*8)", "row*64 + (chunk ^ row%4)*8", "row*64 + ((row%2) ^ chunk)*8"] {
        let answer = ask(wrong);
        assert_eq!(
            (&answer["padding"], &answer["swizzle"]["cute"]),
            (&Value::Null, &json!("Swizzle<3,3,3>")),
            "{wrong}"
        );
        assert_eq!(answer["fixes"][0]["replaces_swizzle"], true, "{wrong}");
        let index = answer["swizzle"]["index"].as_str().unwrap().replace('i', "(row*64 + chunk*8)");
        assert_eq!(ask(&index)["wavefronts"], 4, "{wrong}");
    }
    assert_eq!(ask("Sw<1,3,3>(row*64)")["fixes"][0]["change"], "drop your swizzle and use `Swizzle<3,3,3>(row*64)`");

    let butterfly = predict(&["--index", "2*(tid^j)", "--let", "j=1..8"]);
    assert_eq!(butterfly["fixes"][0]["replaces_swizzle"], false);
}

#[test]
fn plain_c_gets_a_padding_and_a_swizzle() {
    let answer = said(&["--index", "store:ty*32+tx", "--index", "tx*32+ty", "--block", "32,32"]);
    assert!(answer.contains("Fix: pad each row of 32 by 1 element") && answer.contains("`x ^ (y & 31)`"), "{answer}");
}

#[test]
fn names_that_people_type() {
    for (name, bytes) in [("bf16", 2), ("fp16", 2), ("tf32", 4), ("fp8", 1), ("cute::half_t", 2), ("torch.float64", 8)]
    {
        assert_eq!(predict(&["--type", name, "--index", "tid"])["element_bytes"], bytes, "{name}");
    }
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
        let ask = |op: &str| said(&["--type", "half", "--index", &format!("{op}: lane*32")]);
        assert_eq!(ask(name), ask(sass), "{name}");
    }
}

#[test]
fn one_address_and_pairs_are_named() {
    let contended = said(&["--index", "atomic:0"]);
    assert!(contended.contains("All lanes hit one address") && contended.contains("no layout helps"), "{contended}");
    assert!(!contended.contains("swizzle"), "{contended}");
    assert!(said(&["--type", "float4", "--index", "lane/2"]).contains("halves this wide load: 2 phases in place of 4"));
    assert!(!said(&["--type", "float4", "--index", "lane"]).contains("halves"));
    assert!(!said(&["--type", "float4", "--index", "lane/2", "--store"]).contains("halves"));
}

#[test]
fn listed_values_get_a_row_each() {
    let question = ["--let", "P=64,65,66", "--let", "k=0..P:P/2", "--index", "lane*P + k"];
    let cases = predict(&question)["cases"].as_array().unwrap().clone();
    let rows: Vec<_> = cases.iter().map(|case| [&case["values"]["P"], &case["accesses"][0]["wavefronts"]]).collect();
    assert_eq!(rows, [[64, 32], [65, 1], [66, 2]]);
    let answer = said(&question);
    assert!(answer.contains("65  1 wavefront, the ideal") && answer.contains("No excess with P = 65."), "{answer}");
    assert!(!answer.contains("Fix:"), "{answer}");
}

#[test]
fn a_name_may_lack_a_value_for_threads_that_are_left_out() {
    assert_eq!(predict(&["--let", "q=64/lane", "--index", "q", "--if", "lane == 1 || lane == 2"])["wavefronts"], 2);
}

#[test]
fn what_cannot_be_is_refused() {
    for (arguments, cause) in [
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
        let run = run(&[&["predict"], arguments].concat());
        assert!(run.status == 2 && run.stderr.contains(cause), "{arguments:?}: {}", run.stderr);
    }
    assert_eq!(run(&["explain", TRANSPOSE, "--grid", "4000000000,4000000000,4000000000"]).status, 2);
    let largest = text(&["explain", TRANSPOSE, "-k", "naive", "--grid", "2147483647,65535,65535"]);
    assert!(largest.contains("expect an unknown excess") && !largest.contains("18,446,744"), "{largest}");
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
        assert_eq!([&answer["padding"], &answer["swizzle_flaw"]], [&Value::Null; 2], "{indexes:?}");
    }
}

#[test]
fn a_swizzle_that_loses_elements_is_called_wrong() {
    // A key of 3 bits leaves a row of 4 chunks.
    let index = "lane%16*32 + ((lane/16 + 2*k) ^ lane%8)*8";
    let overlap = predict(&["--op", "ldmatrix.x4", "--let", "k=0..2", "--index", index]);
    assert_says(&overlap["swizzle_flaw"], "one overwrites the other");
    assert_eq!(overlap["swizzle"]["cute"], "Swizzle<2,3,3>");
    let unlike = predict(&["--block", "32,32", "--index", "store: ty*32 + (tx^ty)", "--index", "tx*32 + (ty ^ tx%8)"]);
    assert_says(&unlike["swizzle_flaw"], "in one request");
    assert!(
        said(&["--op", "ldmatrix.x4", "--layout", "(64,64):(8,512)", "--at", FRAGMENT])
            .contains("8 neighbouring elements")
    );
}
