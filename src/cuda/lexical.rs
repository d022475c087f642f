//! Recognises C's identifiers and parses its integer literals, for the preprocessor, both parsers and the rewriter.

/// Whether the whole text is one identifier or keyword in ASCII.
pub fn is_identifier(text: &str) -> bool {
    text.chars().all(is_identifier_character) && !text.is_empty() && !text.starts_with(|c: char| c.is_ascii_digit())
}

pub fn is_identifier_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The value of a decimal, octal, hexadecimal or binary literal, such as `1'024`, `010`, `0xffu` or `0b11`.
///
/// The suffix is ignored. Returns `None` for any other text, and for a value that does not fit.
pub fn parse_integer(literal: &str) -> Option<i64> {
    let digits = literal.trim_end_matches(['u', 'U', 'l', 'L']).replace('\'', "");
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => (&digits[2..], 2),
        [b'0', ..] => (&digits[..], 8),
        _ => (&digits[..], 10),
    };
    i64::from_str_radix(digits, radix).ok()
}
