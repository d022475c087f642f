//! Instructions to lines and call sites; pages to launches.

mod accesses;
mod hosts;
mod lines;
mod pages;

pub use accesses::{Access, Accesses, accesses};
pub use pages::join;
