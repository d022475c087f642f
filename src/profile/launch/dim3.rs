//! Holds the size of a grid or a block, and reads and prints it as people and ncu write it.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

use crate::profile::LANES;

/// A grid or block size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    /// Returns the blocks in a grid of this size, or the threads in a block.
    pub fn count(self) -> u64 {
        self.0.iter().fold(1, |count, &side| count.saturating_mul(side.into()))
    }

    /// Returns the warps in a block of this size.
    pub fn warps(self) -> u64 {
        self.count().div_ceil(LANES as u64)
    }

    /// Returns the coordinates of the block or thread with this linear index, in which x varies fastest.
    pub fn coordinates(self, position: u64) -> [u32; 3] {
        let [x, y, _] = self.0.map(|side| u64::from(side.max(1)));
        [position % x, position / x % y, position / x / y].map(|coordinate| coordinate as u32)
    }
}

impl FromStr for Dim3 {
    type Err = String;

    /// Reads one to three sizes, as in `32,8`, `16x16` or `(32, 8, 1)`.
    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("expected one to three sizes above 0, as in 32,8,1; found `{text}`");
        let mut sides = [1; 3];
        let parts = text.trim().trim_matches(['(', ')']).split([',', ';', 'x', '×']);
        for (axis, part) in parts.enumerate() {
            let side = part.trim().parse().ok().filter(|&side| side > 0).ok_or_else(invalid)?;
            *sides.get_mut(axis).ok_or_else(invalid)? = side;
        }
        Ok(Self(sides))
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(f, "{x}"),
            [x, y, 1] => write!(f, "{x}×{y}"),
            [x, y, z] => write!(f, "{x}×{y}×{z}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        assert_eq!("(32, 8, 1)".parse(), Ok(Dim3([32, 8, 1])));
        assert_eq!("16x16".parse(), Ok(Dim3([16, 16, 1])));
        assert!("0".parse::<Dim3>().is_err() && "1,2,3,4".parse::<Dim3>().is_err());
    }
}
