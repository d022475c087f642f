//! Parses numbers as ncu prints them in any locale, and as spreadsheets save them again.
//!
//! `1,234` is a thousand in one locale and a little over one in another, and a wrong guess would give a wrong answer in
//! silence. A *mark* is a point or a comma within a number. There are two rules:
//!
//! - A count is whole, so a mark that could group thousands is taken to do so. A count that has lost digits, such as
//!   `1.64E+07`, is refused.
//! - A *measure* is a figure that can have a fraction, such as a time. It needs evidence of the decimal mark: from the
//!   number itself (`85,79`), or from the caller, who has seen the rest of the page.

use crate::input::formats::ImportError;

/// The text of a cell, and what an error message needs if it is not a number.
#[derive(Clone, Copy)]
pub struct NumberCell<'a> {
    /// The number of the cell's line.
    pub line: u64,
    /// The name of the metric in the cell.
    pub what: &'static str,
    pub text: &'a str,
}

/// The character that separates a number's whole part from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The decimal mark that a number proves its file to use. `85,79` and `1.234.567` both prove the comma, while
    /// `1,234` and `1.234` prove nothing.
    pub fn shown_by(text: &str) -> Option<Self> {
        let number = without_instances(text);
        let digits = significand(number);
        if !digits.bytes().all(|byte| byte.is_ascii_digit() || b".,' ".contains(&byte) || !byte.is_ascii()) {
            return None;
        }
        let position = digits.rfind(['.', ','])?;
        let (before, after) = (&digits[..position], &digits[position + 1..]);
        let last_mark = char::from(digits.as_bytes()[position]);
        let (same, other) = if last_mark == '.' { (Self::Point, Self::Comma) } else { (Self::Comma, Self::Point) };
        if before.contains(last_mark) {
            // A mark that repeats groups thousands, unless this is an IP address or a version.
            let groups_thousands = digits.split(last_mark).skip(1).all(|group| group.len() == 3);
            groups_thousands.then_some(other)
        } else {
            let could_group = after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
            let has_exponent = digits.len() < number.len();
            (!could_group || has_exponent).then_some(same)
        }
    }
}

/// Drops what may follow a value: the GUI's count of the metric's instances (its separate values, such as one for each
/// instruction), as in `17301504 {8}`, or ncu's list of them in parentheses.
fn without_instances(text: &str) -> &str {
    text.split(['{', '(']).next().unwrap_or(text).trim()
}

/// The part of a number before its exponent.
fn significand(number: &str) -> &str {
    number.split(['e', 'E']).next().unwrap_or(number)
}

/// What ncu, spreadsheets and databases write in place of a missing value.
const MISSING_VALUES: [&str; 10] = ["", "-", "n/a", "#n/a", "na", "nan", "-nan", "inf", "null", "no data"];

/// A number, and how precisely it was printed.
struct PrintedNumber {
    value: f64,
    /// The weight of the last digit: 0.01 for `16.41`, and 100000 for `1.64E+07`.
    resolution: f64,
}

impl NumberCell<'_> {
    /// Parses an exact count, and multiplies it by `unit`. A missing or negative value gives `None`.
    pub fn count(self, unit: f64) -> Result<Option<u64>, ImportError> {
        // Nearly all cells of a large page are plain digits.
        if let (Ok(count), 1.0) = (self.text.parse(), unit) {
            return Ok(Some(count));
        }
        let Some(PrintedNumber { value, resolution }) = self.parse(DecimalMark::shown_by(self.text))? else {
            return Ok(None);
        };
        // The last digit must stand for one event at most. The margin allows for the error of floats.
        if resolution * unit > 1.5 {
            return Err(ImportError::Rounded { line: self.line, what: self.what, found: self.text.into() });
        }
        Ok(if value >= 0.0 { Some((value * unit).round() as u64) } else { None })
    }

    /// Parses a measure. `mark` is the file's decimal mark, if that is known. A missing value gives `None`.
    pub fn real(self, mark: Option<DecimalMark>) -> Result<Option<f64>, ImportError> {
        let mark = DecimalMark::shown_by(self.text).or(mark);
        if mark.is_none() && without_instances(self.text).contains(['.', ',']) {
            return Err(ImportError::Ambiguous { line: self.line, what: self.what, found: self.text.into() });
        }
        Ok(self.parse(mark)?.map(|number| number.value))
    }

    /// Parses the cell with `mark` as its decimal mark. Without one, every mark groups thousands.
    fn parse(self, mark: Option<DecimalMark>) -> Result<Option<PrintedNumber>, ImportError> {
        let text = without_instances(self.text);
        if MISSING_VALUES.iter().any(|word| text.eq_ignore_ascii_case(word)) {
            return Ok(None);
        }
        let mut plain = String::new();
        for character in text.chars() {
            match (character, mark) {
                ('.', Some(DecimalMark::Point)) | (',', Some(DecimalMark::Comma)) => plain.push('.'),
                ('.' | ',' | '\'' | '’', _) => {}
                _ if character.is_whitespace() => {}
                _ => plain.push(character),
            }
        }
        let Ok(value) = plain.parse() else {
            return Err(ImportError::NotANumber { line: self.line, what: self.what, found: self.text.into() });
        };
        let digits = significand(&plain);
        let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let exponent: f64 = plain.get(digits.len() + 1..).and_then(|exponent| exponent.parse().ok()).unwrap_or(0.0);
        Ok(Some(PrintedNumber { value, resolution: 10_f64.powf(exponent - decimals as f64) }))
    }
}

/// Parses a small count, such as an id or a line number. Anything else gives `None`.
pub fn whole_number(text: &str) -> Option<u32> {
    NumberCell { line: 0, what: "", text }.count(1.0).ok()??.try_into().ok()
}

/// The units of ncu that need no scaling, apart from those of time.
const BASE_UNITS: [&str; 14] = [
    "",
    "%",
    "byte",
    "cycle",
    "sector",
    "inst",
    "warp",
    "block",
    "register",
    "SM",
    "thread",
    "sample",
    "request",
    "wavefront",
];
/// What ncu puts before a base unit. The factors are decimal, for bytes too.
const UNIT_PREFIXES: [(&str, f64); 5] = [("", 1.0), ("K", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12)];

/// The size of `unit` in base units (nanoseconds, bytes or events), if it is known. Of a unit such as `Kbyte/block`,
/// only the numerator counts.
pub fn unit_size(unit: &str) -> Option<f64> {
    match unit.split('/').next().unwrap_or(unit) {
        "ns" | "nsecond" => Some(1.0),
        "us" | "usecond" | "µs" => Some(1e3),
        "ms" | "msecond" => Some(1e6),
        "s" | "second" => Some(1e9),
        unit => {
            let is_base = |base: &str| BASE_UNITS.contains(&base.trim_end_matches('s'));
            let (_, size) =
                UNIT_PREFIXES.into_iter().find(|(prefix, _)| unit.strip_prefix(prefix).is_some_and(is_base))?;
            Some(size)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(text: &str) -> NumberCell<'_> {
        NumberCell { line: 1, what: "x", text }
    }

    #[test]
    fn counts_read_in_any_locale() {
        for text in [
            "16414184",
            "16,414,184",
            "16.414.184",
            "16 414 184",
            "16'414'184",
            "16,414,184.00",
            "16.414.184,00",
            "16414184.000000",
            "16414184 {8}",
            "1.6414184E+07",
        ] {
            assert_eq!(cell(text).count(1.0).unwrap(), Some(16_414_184), "{text}");
        }
        for text in ["57,329", "57.329"] {
            assert_eq!(cell(text).count(1.0).unwrap(), Some(57_329));
        }
        for text in ["", "n/a", "(!) nan", "{287}", "-"] {
            assert_eq!(cell(text).count(1.0).unwrap(), None);
        }
    }

    #[test]
    fn a_rounded_count_is_refused() {
        for (text, unit) in [("1.64E+07", 1.0), ("1,641E+07", 1.0), ("16.41", 1e6)] {
            assert!(matches!(cell(text).count(unit), Err(ImportError::Rounded { .. })), "{text}");
        }
    }

    #[test]
    fn a_measure_needs_evidence_for_its_mark() {
        assert_eq!(cell("85,79").real(None).unwrap(), Some(85.79));
        assert_eq!(cell("85,792").real(Some(DecimalMark::Point)).unwrap(), Some(85_792.0));
        assert_eq!(cell("85,792").real(Some(DecimalMark::Comma)).unwrap(), Some(85.792));
        assert!(matches!(cell("85,792").real(None), Err(ImportError::Ambiguous { .. })));
        assert_eq!(DecimalMark::shown_by("127.0.0.1"), None);
    }
}
