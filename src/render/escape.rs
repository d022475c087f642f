//! This keeps text from an input from controlling whatever shows our output. Every writer passes its text through here.
//!
//! A terminal obeys control characters. GitHub's CI runner obeys a line that starts with `::`, and `##[` anywhere.
//! Azure's obeys `##vso[`.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The strings that start a command to a CI runner, wherever in a line they stand.
const CI_MARKERS: [&str; 2] = ["##[", "##vso["];

/// Replaces whatever in `text` would move a terminal's cursor, reorder its text or command a CI runner.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(is_unprintable) {
        let replaced = text.replace('\t', "    ").replace(is_unprintable, "\u{fffd}");
        break_ci_markers(&replaced, "# ").into_owned().into()
    } else {
        break_ci_markers(text, "# ")
    }
}

/// Whether `c` is a control character, changes the direction of text, breaks a line, or is not allowed in XML.
fn is_unprintable(c: char) -> bool {
    let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || changes_direction || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

/// Makes `text` printable and fits it into `width` columns. Text that is cut ends in `…`.
pub fn clipped(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into_owned();
    }
    let mut clipped = String::new();
    // The ellipsis takes one column.
    let mut used = 1;
    for c in text.chars() {
        used += c.width().unwrap_or(0);
        if used > width {
            break;
        }
        clipped.push(c);
    }
    if width > 0 {
        clipped.push('…');
    }
    clipped
}

/// Disarms each CI marker in `text`, by writing `second_hash` in place of its second `#`.
fn break_ci_markers<'a>(text: &'a str, second_hash: &str) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(text);
    for marker in CI_MARKERS {
        if text.contains(marker) {
            text = text.replace(marker, &format!("#{second_hash}{}", &marker[2..])).into();
        }
    }
    text
}

/// Escapes the `::` at the start of a line, which GitHub's runner would take for a command.
pub fn escape_command_prefix(line: &str) -> Cow<'_, str> {
    if line.trim_start().starts_with("::") { line.replacen("::", "\\::", 1).into() } else { line.into() }
}

/// Writes indented JSON. CI markers in its strings get a `\u` escape, so the strings parse to the same values.
pub fn write_json(value: &impl serde::Serialize, mut output: impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(MarkerEscapingWriter(&mut output), value)?;
    writeln!(output)
}

/// Escapes CI markers in the JSON that passes through. It can look at each write alone, because serde_json writes all
/// the text between two escapes at once, so that no marker is split.
struct MarkerEscapingWriter<W>(W);

impl<W: Write> Write for MarkerEscapingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.contains(&b'#') {
            self.0.write_all(break_ci_markers(&String::from_utf8_lossy(bytes), "\\u0023").as_bytes())?;
        } else {
            self.0.write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
