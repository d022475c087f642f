//! Holds an edit of a script, and what can be in the way of one.

use std::ops::Range;

use tree_sitter::Node;

use crate::profile::FilePosition;

/// New text for a range of a script.
pub type ScriptEdit = (Range<FilePosition>, String);

pub type EditResult<T> = Result<T, EditObstacle>;

/// What keeps a declaration from being edited, and on which line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EditObstacle {
    pub kind: ObstacleKind,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObstacleKind {
    /// The array is used as a whole, as by a slice or a call, so that its shape or layout may matter.
    WholeUse,
    /// A column may be negative or past the end of its row.
    LeavesRow,
    /// The declaration is not of a form that can be edited.
    Declaration,
    /// The script does not show the array's shape or type.
    UnknownShape,
    /// Other code may give the constant in the array's shape another value.
    Overridden,
    /// The layout also serves something else.
    SharedLayout,
    /// The kernel has dynamic shared memory, or the array is a helper's. So more memory may not fit every launch.
    UnknownRoom,
    /// The blocks of the grid wait for each other.
    Cooperative,
}

impl ObstacleKind {
    pub(super) fn at(self, node: Node<'_>) -> EditObstacle {
        EditObstacle { kind: self, line: node.start_position().row as u32 + 1 }
    }
}
