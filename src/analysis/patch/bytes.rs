//! Applies replacements to a file as it is on disk, and leaves every other byte alone.

use crate::cuda::FilePosition;
use crate::fix::Replacement;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// They are all of this file, in order, and do not overlap.
pub fn apply<'a>(file: &[u8], replacements: impl Iterator<Item = &'a Replacement>) -> Vec<u8> {
    let first = if file.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let starts: Vec<_> = std::iter::once(first).chain(memchr::memchr_iter(b'\n', file).map(|end| end + 1)).collect();
    let offset = |FilePosition { line, column }| {
        let start = starts.get(line as usize - 1).copied().unwrap_or(file.len());
        start + bytes_of_text(&file[start..], column)
    };
    let (mut patched, mut copied) = (Vec::new(), 0);
    for Replacement { range, text, .. } in replacements {
        let start = offset(range.start).max(copied);
        let line_end = memchr::memchr(b'\n', &file[start..]).map(|end| start + end).or(memchr::memrchr(b'\n', file));
        let has_crlf = line_end.is_some_and(|end| file[..end].ends_with(b"\r"));
        patched.extend(&file[copied..start]);
        patched.extend(text.replace('\n', if has_crlf { "\r\n" } else { "\n" }).bytes());
        copied = offset(range.end).max(start);
    }
    patched.extend(&file[copied..]);
    patched
}

/// How many bytes make so many of text, in which what is not UTF-8 has become U+FFFD.
fn bytes_of_text(bytes: &[u8], mut text_bytes: usize) -> usize {
    let mut taken = 0;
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
        let replacements = [replacement(at(1, 0)..at(1, 0), "new\n"), replacement(at(2, 10)..at(2, 12), "33")];
        let patched = apply(b"\xef\xbb\xbfa\r\n/*\xe9*/ t[32]\r\nend", replacements.iter());
        assert_eq!(patched, b"\xef\xbb\xbfnew\r\na\r\n/*\xe9*/ t[33]\r\nend");
    }
}
