//! The colour of a multiple of the ideal. The scale runs from light to dark, so it needs no sense of hue.

use crate::profile::Cost;

/// 0 is the ideal; each further step doubles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Heat(pub usize);

impl Heat {
    pub const LABELS: [&str; 6] = ["ideal", "to 2×", "to 4×", "to 8×", "to 16×", "more"];

    pub fn of(cost: Cost) -> Self {
        match cost.excess {
            0 => Self(0),
            _ => cost.ratio().map_or(Self(3), Self::of_excess_ratio),
        }
    }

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

    pub fn is_dark(self) -> bool {
        self.0 >= 4
    }

    /// Of the 256 colours, ones that show on a light and on a dark terminal.
    pub fn ansi(self) -> u8 {
        [67, 178, 208, 202, 197, 163][self.0]
    }
}
