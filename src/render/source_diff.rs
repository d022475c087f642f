//! This shows a patch as a unified diff, for `fix`, `tune` and the HTML page.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Serialize;
use similar::TextDiff;

/// The unchanged lines before and after each change, as many as git shows.
const CONTEXT_LINES: usize = 3;

/// The diff of one file, as `git apply` takes it. It keeps the file's own bytes, which need not be UTF-8.
pub fn unified_diff(path: &Path, before: &[u8], after: &[u8]) -> Vec<u8> {
    let path = path.to_string_lossy();
    let (before, after) = (split_lines(before), split_lines(after));
    let mut diff = format!("--- {}\n+++ {}\n", header_name('a', &path), header_name('b', &path)).into_bytes();
    let changes = TextDiff::configure().newline_terminated(true).diff_slices(&before, &after);
    for hunk in changes.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        hunk.to_writer(&mut diff).expect("a vector takes every write");
    }
    diff
}

fn split_lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').collect()
}

/// Writes a path for a diff's header as git does: quoted if it has special characters, and ended by a tab if it has a
/// space.
fn header_name(side: char, path: &str) -> String {
    if path.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        format!("{:?}", format!("{side}/{path}"))
    } else {
        format!("{side}/{path}{}", if path.contains(' ') { "\t" } else { "" })
    }
}

/// A diff as JSON holds it. JSON is Unicode, and a source file need not be.
#[derive(Clone, Serialize, JsonSchema)]
pub struct DiffText {
    /// A unified diff that `git apply` takes in the folder where smemlens ran. Bytes that are not UTF-8 read as U+FFFD.
    pub diff: String,
    /// The exact bytes of the diff in Base64. It is there only if they are not UTF-8, and must then be used instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff_base64: Option<String>,
}

impl DiffText {
    pub fn new(bytes: &[u8]) -> Self {
        let diff_base64 = str::from_utf8(bytes).is_err().then(|| BASE64_STANDARD.encode(bytes));
        Self { diff: String::from_utf8_lossy(bytes).into_owned(), diff_base64 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_has_the_bytes_of_a_file_that_is_not_utf_8() {
        let diff = unified_diff(Path::new("k.cu"), b"// caf\xe9\na\n", b"// caf\xe9\nb");
        assert_eq!(
            diff,
            b"--- a/k.cu\n+++ b/k.cu\n@@ -1,2 +1,2 @@\n // caf\xe9\n-a\n+b\n\\ No newline at end of file\n"
        );
    }
}
