use crate::harness::*;

#[track_caller]
fn refused(content: impl AsRef<[u8]>, reason: &str) {
    let run = finish(&mut command(&["-"]), content.as_ref());
    assert_eq!((run.status, run.stdout.as_str(), run.stderr.lines().count()), (2, "", 1), "{}", run.stderr);
    assert!(run.stderr.contains(reason), "{}", run.stderr);
}

#[test]
fn each_bad_file_gets_one_message() {
    refused("", "is empty");
    refused("name,age\nada,36\n", "not a file from Nsight Compute");
    refused(b"\x89PNG\r\n\x1a\n\0\0\0\n", "not a file from Nsight Compute");
    refused([&b"\x7fELF\x02\x01\x01"[..], &[0; 100]].concat(), "holds no CUDA kernel");
    refused("==ERROR== ERR_NVGPUCTRPERM - no permission\n", "ERR_NVGPUCTRPERM");
    refused("\"File Name\",\"a.cu\"\n\"Line No\",\"Source\"\n\"1\",\"x\"\n", "cuda,sass");
    refused(&bytes(TRANSPOSE)[..5000], "cut off");
    refused(&string(STENCIL_RAW)[..300], "cut off");
    let missing = run(&["absent.ncu-rep"]);
    assert_eq!((missing.status, missing.stderr.as_str()), (2, "error: absent.ncu-rep: no such file\n"));
}

#[test]
fn input_past_a_limit_is_refused() {
    refused(b"NVR\0\xff\xff\xff\xff", "bytes in one message");
    refused(zstd::encode_all(&[&b"NVR\0\x02\0\0\0\x08\x07"[..], &[0; 1 << 20]].concat()[..], 1).unwrap(), "damaged");
    refused(zstd::encode_all("x".repeat(17 << 20).as_bytes(), 1).unwrap(), "bytes in one line");
    refused(
        "\"Address\",\"Source\",\"L1 Wavefronts Shared Excessive\"\n\"0x0\",\"NOP\",\"0\"\n\"0xffffff08\",\"EXIT\",\"0\"\n",
        "instructions",
    );
}

#[test]
fn launches_before_a_cut_are_reported_with_a_warning() {
    let unpacked = bytes(TRANSPOSE);
    let packed = zstd::encode_all(&unpacked[..], 3).unwrap();
    let inputs =
        [unpacked, packed, bytes(STENCIL_RAW), bytes(STENCIL_SOURCE), bytes("sample-reports/reduce.details.csv")];
    for (number, whole) in inputs.iter().enumerate() {
        let run = finish(&mut command(&["-", "--format", "json"]), &whole[..whole.len() - 150]);
        assert!(
            run.status == 2 && run.stderr.starts_with("warning:") && run.stderr.contains("cut off"),
            "{number}: {}",
            run.stderr
        );
        let answer: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(
            (list(&answer["launches"]).len(), &answer["launches"][0]["verdict"]),
            (if number < 2 { 2 } else { 1 }, &"address-conflicts".into()),
            "{number}"
        );
    }
}

#[test]
fn one_bad_file_does_not_stop_the_rest() {
    let run = run(&["absent.ncu-rep", "Cargo.toml", TRANSPOSE]);
    assert_eq!((run.status, run.stderr.lines().count(), run.stdout.contains("transpose.cu:19")), (2, 2, true));
}

#[test]
fn a_closed_pipe_is_a_clean_exit() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command(&["explain", TRANSPOSE]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn flags_without_effect_are_pointed_out() {
    assert!(run(&[TRANSPOSE, "--run", "main"]).stderr.contains("no input is a store"));
    assert!(run(&[TRANSPOSE, "--arg", "3=1"]).stderr.contains("an argument 3"));
    assert_eq!(run(&[TRANSPOSE, "--arg", "2=4096"]).stderr, "");
}
