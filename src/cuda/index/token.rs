//! Splits an expression into tokens.

use std::ops::Range;

use super::SpannedProblem;

/// Two-character operators come before their first character.
const SYMBOLS: [&str; 27] = [
    "::", "{}", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "<", ">", "&", "^", "|", "!",
    "~", "?", ":", "(", ")", ",",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexToken<'a> {
    Number(i64),
    /// A number that ends in `u`.
    Unsigned(i64),
    Name(&'a str),
    Symbol(&'static str),
    End,
}

/// The tokens and their places, closed by `End`.
pub fn tokens(text: &str) -> Result<Vec<(IndexToken<'_>, Range<usize>)>, SpannedProblem> {
    let mut found = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let word =
            &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.').unwrap_or(rest.len())];
        // CuTe prints the numbers that the compiler knows as `_16` and `_-16`.
        let fixed = word.strip_prefix('_').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        let (token, length) = if let Some(number) = fixed.and_then(number) {
            (IndexToken::Number(number), word.len())
        } else if rest.starts_with("_-") {
            (IndexToken::Symbol("-"), 2)
        } else if first.is_ascii_digit() {
            let number =
                number(word).ok_or_else(|| (format!("`{word}` is not a whole number"), start..start + word.len()))?;
            let is_unsigned = word.ends_with(['u', 'U']) && !word.contains(['l', 'L']);
            (if is_unsigned { IndexToken::Unsigned(number) } else { IndexToken::Number(number) }, word.len())
        } else if first.is_ascii_alphabetic() || first == '_' {
            (IndexToken::Name(word), word.len())
        } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
            (IndexToken::Symbol(symbol), symbol.len())
        } else {
            let hint = if first == '[' { "; write tile[y][x] as y*COLUMNS + x" } else { "" };
            return Err((format!("`{first}` cannot be part of an index{hint}"), start..start + first.len_utf8()));
        };
        found.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    found.push((IndexToken::End, text.len()..text.len()));
    Ok(found)
}

fn number(word: &str) -> Option<i64> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.get(..2) {
        Some("0x" | "0X") => i64::from_str_radix(&digits[2..], 16),
        Some("0b" | "0B") => i64::from_str_radix(&digits[2..], 2),
        _ => i64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    }
    .ok()
}
