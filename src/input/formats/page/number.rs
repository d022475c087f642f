//! Numbers as ncu prints them in any locale, and as spreadsheets save them again.

use crate::input::formats::ImportError;

/// A cell, and what to say if it is no number.
#[derive(Clone, Copy)]
pub struct NumberCell<'a> {
    pub line: u64,
    pub what: &'static str,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that a number proves its file to use. `1,234` and `1.234` prove nothing.
    pub fn shown_by(text: &str) -> Option<Self> {
        let digits = significand(bare(text));
        if !digits.bytes().all(|byte| byte.is_ascii_digit() || b".,' ".contains(&byte) || !byte.is_ascii()) {
            return None;
        }
        let at = digits.rfind(['.', ','])?;
        let (before, last, after) = (&digits[..at], digits.as_bytes()[at], &digits[at + 1..]);
        let (this, other) = if last == b'.' { (Self::Point, Self::Comma) } else { (Self::Comma, Self::Point) };
        if before.contains(char::from(last)) {
            // Addresses and versions repeat a point too.
            digits.split(char::from(last)).skip(1).all(|group| group.len() == 3).then_some(other)
        } else {
            let could_group = after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
            (!could_group || digits.len() < bare(text).len()).then_some(this)
        }
    }
}

/// Without the instance count that the GUI appends, and the instances that ncu can.
fn bare(text: &str) -> &str {
    text.split(['{', '(']).next().unwrap_or(text).trim()
}

fn significand(number: &str) -> &str {
    number.split(['e', 'E']).next().unwrap_or(number)
}

impl NumberCell<'_> {
    /// An exact count, whose thousands may be grouped by any mark.
    pub fn count(self, unit: f64) -> Result<Option<u64>, ImportError> {
        if let (Ok(count), 1.0) = (self.text.parse(), unit) {
            return Ok(Some(count));
        }
        let Some((value, step)) = self.read(DecimalMark::shown_by(self.text))? else { return Ok(None) };
        if step * unit > 1.5 {
            return Err(ImportError::Rounded { line: self.line, what: self.what, found: self.text.into() });
        }
        Ok((value >= 0.0).then(|| (value * unit).round() as u64))
    }

    /// A measure, in a file that uses `mark` if that is known.
    pub fn real(self, mark: Option<DecimalMark>) -> Result<Option<f64>, ImportError> {
        let mark = DecimalMark::shown_by(self.text).or(mark);
        if mark.is_none() && bare(self.text).contains(['.', ',']) {
            return Err(ImportError::Ambiguous { line: self.line, what: self.what, found: self.text.into() });
        }
        Ok(self.read(mark)?.map(|(value, _)| value))
    }

    /// The value and the weight of its last digit. With no `mark`, every mark groups thousands.
    fn read(self, mark: Option<DecimalMark>) -> Result<Option<(f64, f64)>, ImportError> {
        let text = bare(self.text);
        let missing = ["", "-", "n/a", "#n/a", "na", "nan", "-nan", "inf", "null", "no data"];
        if missing.iter().any(|word| text.eq_ignore_ascii_case(word)) {
            return Ok(None);
        }
        let plain: String = text
            .chars()
            .filter_map(|c| match (c, mark) {
                ('.', Some(DecimalMark::Point)) | (',', Some(DecimalMark::Comma)) => Some('.'),
                ('.' | ',' | '\'' | '’', _) => None,
                _ => (!c.is_whitespace()).then_some(c),
            })
            .collect();
        let value = plain.parse().map_err(|_| ImportError::NotANumber {
            line: self.line,
            what: self.what,
            found: self.text.into(),
        })?;
        let digits = significand(&plain);
        let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let exponent: f64 = plain.get(digits.len() + 1..).and_then(|exponent| exponent.parse().ok()).unwrap_or(0.0);
        Ok(Some((value, 10_f64.powf(exponent - decimals as f64))))
    }
}

pub fn whole_number(text: &str) -> Option<u32> {
    NumberCell { line: 0, what: "", text }.count(1.0).ok()??.try_into().ok()
}

/// How many base units (nanoseconds, bytes, events) a unit holds.
pub fn unit_size(unit: &str) -> Option<f64> {
    let unit = unit.split('/').next().unwrap_or(unit);
    Some(match unit {
        "ns" | "nsecond" => 1.0,
        "us" | "usecond" | "µs" => 1e3,
        "ms" | "msecond" => 1e6,
        "s" | "second" => 1e9,
        _ => {
            let bases = [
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
            let prefixes = [("", 1.0), ("K", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12)];
            let is_base = |base: &str| bases.contains(&base.trim_end_matches('s'));
            prefixes.into_iter().find(|(prefix, _)| unit.strip_prefix(prefix).is_some_and(is_base))?.1
        }
    })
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
