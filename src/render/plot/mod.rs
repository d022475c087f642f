//! This folder draws the pictures of `heatmap --output`, as SVG or PNG. `lines`, `banks` and `grid` each lay out one
//! kind of picture as a `Scene` of shapes, and `scene` encodes that.

pub(super) mod axes;
mod banks;
mod grid;
mod lines;
mod scene;

use self::scene::Scene;
use super::names::ShortNames;
use crate::analysis::explain::Diagnosis;

/// The pictures that `--plot` chooses from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum PlotKind {
    /// Source lines by launches.
    Lines,
    /// The lane-to-bank map of the worst access.
    Banks,
    /// Conflicts against the size of the grid.
    Grid,
}

/// The file formats of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageType {
    Svg,
    Png,
}

/// Why there is no picture.
#[derive(Debug, thiserror::Error)]
pub enum PlotError {
    #[error(
        "nothing to plot: no launch has counts for its shared instructions; `smemlens explain` says how to get them"
    )]
    NoLines,
    #[error("nothing to plot: no shared access was verified by replay; `smemlens explain` says why")]
    NoRequest,
    #[error("nothing to plot: no launch has both a grid size and ncu's conflict counter")]
    NoCounter,
    #[error("cannot draw the picture: {0}")]
    Drawing(String),
}

/// Draws one picture, and returns the bytes of its file.
pub fn plot(diagnosis: &Diagnosis<'_>, plot: PlotKind, image: ImageType) -> Result<Vec<u8>, PlotError> {
    let names = ShortNames::of(diagnosis);
    let scene: Scene = match plot {
        PlotKind::Lines => lines::scene(diagnosis, &names).ok_or(PlotError::NoLines)?,
        PlotKind::Banks => banks::scene(diagnosis, &names).ok_or(PlotError::NoRequest)?,
        PlotKind::Grid => grid::scene(diagnosis, &names).ok_or(PlotError::NoCounter)?,
    };
    scene.encode(image).map_err(|error| PlotError::Drawing(error.to_string()))
}
