//! Applies a layout to the addresses of replayed requests. The search counts the wavefronts of the moved requests, and
//! the map of the banks after a fix draws them.

use crate::fix::formula::Formula;
use crate::gpu::banks::{BANK_BYTES, LaneRequest, first_lanes};
use crate::profile::{AccessKind, LANES, SharedOp};

/// The rows of one matrix of ldmatrix or stmatrix, each of which has a lane that gives its address.
const MATRIX_ROWS: u32 = 8;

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
        let splits_matrices = is_matrix(op) && self.whole_bytes < op.bytes;
        let piece_bytes = op.bytes.min(self.whole_bytes);
        let pieces = if splits_matrices { op.lanes / MATRIX_ROWS } else { op.bytes.div_ceil(piece_bytes) };
        (0..pieces).map(move |piece| {
            let (op, old) = if splits_matrices {
                words_of_matrix(op, request, piece)
            } else {
                let addresses = request.addresses.map(|address| address.saturating_add(piece * piece_bytes));
                (SharedOp { bytes: piece_bytes, ..op }, LaneRequest { addresses, ..*request })
            };
            let offsets = old.addresses.map(|address| address.saturating_sub(self.start));
            let addresses = self.formula.evaluate(&offsets).map(|offset| offset.wrapping_add(self.start));
            (op, LaneRequest { addresses, ..old })
        })
    }
}

pub(super) fn is_matrix(op: SharedOp) -> bool {
    matches!(op.kind, AccessKind::MatrixLoad | AccessKind::MatrixStore)
}

/// The plain access that moves one matrix of an ldmatrix or an stmatrix. Four lanes in turn hold the words of each row.
fn words_of_matrix(op: SharedOp, rows: &LaneRequest, matrix: u32) -> (SharedOp, LaneRequest) {
    let kind = if op.kind.is_load() { AccessKind::Load } else { AccessKind::Store };
    let lanes_per_row = LANES / MATRIX_ROWS as usize;
    let address = |lane: usize| {
        let row = rows.addresses[(matrix * MATRIX_ROWS) as usize + lane / lanes_per_row];
        row.saturating_add((lane % lanes_per_row) as u32 * BANK_BYTES)
    };
    let whole_warp = LaneRequest { addresses: std::array::from_fn(address), active: first_lanes(LANES as u32) };
    (SharedOp { kind, bytes: BANK_BYTES, lanes: LANES as u32 }, whole_warp)
}
