//! Applies a layout to the addresses of replayed requests. The search counts the wavefronts of the moved requests, and
//! the map of the banks after a fix draws them.

use crate::fix::formula::Formula;
use crate::gpu::banks::LaneRequest;
use crate::profile::SharedOp;

/// A layout that is tied to the address of one array.
pub struct Placement {
    /// The array's first address.
    start: u32,
    /// The size of the widest access that the layout keeps in one piece.
    whole_bytes: u32,
    /// The new offset of a byte from its old one.
    formula: Formula,
}

impl Placement {
    pub(super) fn new(start: u32, whole_bytes: u32, formula: Formula) -> Self {
        Self { start, whole_bytes, formula }
    }

    /// The requests that take the place of `request`. There are several if the layout splits its vectors.
    pub fn move_request(&self, op: SharedOp, request: &LaneRequest) -> impl Iterator<Item = (SharedOp, LaneRequest)> {
        let piece = SharedOp { bytes: op.bytes.min(self.whole_bytes), ..op };
        (0..op.bytes).step_by(piece.bytes as usize).map(move |piece_offset| {
            let offsets =
                request.addresses.map(|address| address.saturating_sub(self.start).saturating_add(piece_offset));
            let addresses = self.formula.evaluate(&offsets).map(|offset| offset.wrapping_add(self.start));
            (piece, LaneRequest { addresses, ..*request })
        })
    }
}
