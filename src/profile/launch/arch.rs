//! Names a GPU architecture. What the models know of each one is in `gpu::specs`.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

/// A compute capability as nvcc numbers it: 90 is sm_90.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Arch(pub u16);

impl Arch {
    /// The architecture to use when the user names none. Its code is the one that is read from a binary that holds
    /// several, and error messages suggest compiling for it.
    pub const DEFAULT: Self = Self(90);

    /// Lists architectures for a message, as in `sm_80, sm_90`.
    pub fn list<'a>(all: impl IntoIterator<Item = &'a Self>) -> String {
        all.into_iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
    }

    /// Returns the architecture of compute capability `major.minor`, or None if that cannot be one.
    pub fn new(major: u32, minor: u32) -> Option<Self> {
        if (1..100).contains(&major) && minor < 10 { Some(Self((major * 10 + minor) as u16)) } else { None }
    }

    /// Reads the compute capability in a page. A spreadsheet saves `12.0` as `12`, which is not sm_12: ncu cannot profile
    /// a GPU that old.
    pub fn from_capability(text: &str) -> Option<Self> {
        match text.trim().parse() {
            Ok(major @ 10..20) => Self::new(major, 0),
            _ => text.parse().ok(),
        }
    }

    /// Reads `90`, `9`, `9.0` or `9,0`. Only the first digit after the point counts.
    fn from_digits(digits: &str) -> Option<Self> {
        if let Some((major, minor)) = digits.split_once(['.', ',']) {
            return Self::new(major.parse().ok()?, minor.get(..1)?.parse().ok()?);
        }
        let number: u32 = digits.parse().ok()?;
        if number < 10 { Self::new(number, 0) } else { Self::new(number / 10, number % 10) }
    }
}

impl FromStr for Arch {
    type Err = String;

    /// Reads `sm_90`, `sm_90a`, `90` and `9.0`.
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().trim_start_matches("sm").trim_start_matches('_').trim_end_matches(['a', 'f']);
        Self::from_digits(digits)
            .ok_or_else(|| format!("expected an architecture such as sm_90 or 9.0; found `{text}`"))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn architectures_read_as_people_write_them() {
        for text in ["sm_90", "sm_90a", "9.0", "9,0", "90", "9"] {
            assert_eq!(text.parse(), Ok(Arch(90)), "{text}");
        }
        assert_eq!("12.0".parse(), Ok(Arch(120)));
    }

    #[test]
    fn a_capability_survives_a_spreadsheet_that_drops_its_zero() {
        for (text, arch) in [("9", 90), ("10", 100), ("12", 120), ("12.1", 121), ("8,6", 86)] {
            assert_eq!(Arch::from_capability(text), Some(Arch(arch)), "{text}");
        }
    }
}
