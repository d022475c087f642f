//! Applies replacements to a file as it is on disk, and leaves every other byte alone.
//!
//! Replacements have positions in the decoded text, which has no byte order mark and in which invalid UTF-8 has become
//! U+FFFD. This file maps those positions back to bytes, and gives new lines the file's own line ending.

use crate::fix::Replacement;
use crate::profile::FilePosition;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Returns the patched bytes of `file`. The replacements must all be for this file, in order, and must not overlap.
pub fn apply<'a>(file: &[u8], replacements: impl Iterator<Item = &'a Replacement>) -> Vec<u8> {
    let mut line_starts = vec![if file.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }];
    line_starts.extend(memchr::memchr_iter(b'\n', file).map(|end| end + 1));
    let mut patched = Vec::new();
    let mut copied_to = 0;
    for Replacement { range, text, .. } in replacements {
        let start = byte_offset(file, &line_starts, range.start).max(copied_to);
        patched.extend(&file[copied_to..start]);
        patched.extend(text.replace('\n', line_ending_at(file, start)).bytes());
        copied_to = byte_offset(file, &line_starts, range.end).max(start);
    }
    patched.extend(&file[copied_to..]);
    patched
}

fn byte_offset(file: &[u8], line_starts: &[usize], FilePosition { line, column }: FilePosition) -> usize {
    let start = line_starts.get(line as usize - 1).copied().unwrap_or(file.len());
    start + bytes_of_text(&file[start..], column)
}

/// The ending of the line that holds `offset`. A last line that has none takes that of the line before.
fn line_ending_at(file: &[u8], offset: usize) -> &'static str {
    let line_end = memchr::memchr(b'\n', &file[offset..]).map(|end| offset + end).or(memchr::memrchr(b'\n', file));
    if line_end.is_some_and(|end| file[..end].ends_with(b"\r")) { "\r\n" } else { "\n" }
}

/// How many of `bytes` decode to the first `text_bytes` bytes of text. The two differ where invalid UTF-8 has become
/// U+FFFD, which takes three bytes.
fn bytes_of_text(bytes: &[u8], mut text_bytes: usize) -> usize {
    let mut taken = 0;
    // Three more bytes are looked at, so that a character of up to four bytes is not cut and taken for invalid.
    for chunk in bytes[..bytes.len().min(text_bytes + 3)].utf8_chunks() {
        if text_bytes <= chunk.valid().len() {
            return taken + text_bytes;
        }
        taken += chunk.valid().len() + chunk.invalid().len();
        text_bytes = text_bytes.saturating_sub(chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8());
    }
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_a_byte_order_mark_and_latin_1_stay() {
        let at = |line, column| FilePosition { line, column };
        let replacement = |range, text: &str| Replacement { file: "k.cu".into(), range, text: text.to_owned() };
        // The Latin-1 byte on line 2 becomes U+FFFD, which takes three bytes. So `32` is at column 10 of the text, and
        // at byte 8 of that line on disk.
        let replacements = [replacement(at(1, 0)..at(1, 0), "new\n"), replacement(at(2, 10)..at(2, 12), "33")];
        let patched = apply(b"\xef\xbb\xbfa\r\n/*\xe9*/ t[32]\r\nend", replacements.iter());
        assert_eq!(patched, b"\xef\xbb\xbfnew\r\na\r\n/*\xe9*/ t[33]\r\nend");
    }
}
