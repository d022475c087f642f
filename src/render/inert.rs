//! Keeps text from an input from being a command to a CI runner. GitHub's obeys a line that starts
//! with `::`, and `##[` anywhere; Azure's obeys `##vso[`.

use std::borrow::Cow;
use std::io::{self, Write};

const MARKS: [&str; 2] = ["##[", "##vso["];

/// `apart` stands for the second `#`.
pub fn unmarked<'a>(text: &'a str, apart: &str) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(text);
    for mark in MARKS {
        if text.contains(mark) {
            text = text.replace(mark, &format!("#{apart}{}", &mark[2..])).into();
        }
    }
    text
}

/// For the start of a line.
pub fn unprefixed(line: &str) -> Cow<'_, str> {
    if line.trim_start().starts_with("::") { line.replacen("::", "\\::", 1).into() } else { line.into() }
}

pub fn write_json(value: &impl serde::Serialize, mut output: impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(InertJson(&mut output), value)?;
    writeln!(output)
}

/// serde_json writes the text between two escapes at once, so no mark is split.
struct InertJson<W>(W);

impl<W: Write> Write for InertJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.contains(&b'#') {
            self.0.write_all(unmarked(&String::from_utf8_lossy(bytes), "\\u0023").as_bytes())?;
        } else {
            self.0.write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
