//! Works out the answer of each command. Answers are data; `render` turns them into sentences.

// A module imports only from those above it.
pub mod explain;

pub mod predict;

pub mod compare;

pub mod patch;
