//! Instructions to lines and call sites; pages to launches.

mod accesses;
mod lines;
mod pages;

pub use accesses::{Access, accesses};
pub use pages::join;
