//! This is the colour scale for how badly an access conflicts, which the terminal, the pictures and the HTML page
//! share. It runs from light to dark, so it can be read without telling hues apart.

use crate::profile::Cost;

/// A step of the scale. 0 is the ideal, and step n covers up to 2^n times the ideal wavefronts. The last step has no
/// upper end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Heat(pub usize);

impl Heat {
    /// The legend's label for each step.
    pub const LABELS: [&str; 6] = ["ideal", "to 2×", "to 4×", "to 8×", "to 16×", "more"];

    /// The step for a cost. An excess whose ideal is unknown gets a step in the middle.
    pub fn of(cost: Cost) -> Self {
        match cost.excess {
            0 => Self(0),
            _ => cost.ratio().map_or(Self(3), Self::of_excess_ratio),
        }
    }

    /// The step for a bank that needs `ways` wavefronts.
    pub fn of_ways(ways: u32) -> Self {
        if ways <= 1 { Self(0) } else { Self::of_excess_ratio(ways.into()) }
    }

    fn of_excess_ratio(ratio: f64) -> Self {
        Self((ratio.log2().ceil() as usize).clamp(1, Self::LABELS.len() - 1))
    }

    pub fn rgb(self) -> [u8; 3] {
        [
            [0xcf, 0xe3, 0xf3],
            [0xfd, 0xe0, 0x8b],
            [0xfb, 0xb0, 0x4b],
            [0xf0, 0x7c, 0x36],
            [0xc8, 0x3a, 0x45],
            [0x7d, 0x1d, 0x67],
        ][self.0]
    }

    /// Whether text on this colour must be light.
    pub fn is_dark(self) -> bool {
        self.0 >= 4
    }

    /// The step's colour among a terminal's 256. Each shows on both a light and a dark background.
    pub fn ansi(self) -> u8 {
        [67, 178, 208, 202, 197, 163][self.0]
    }
}
