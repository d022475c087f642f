//! ncu's pages as text: CSV from the command line or the GUI, and the plain log.

mod counters;
mod drafts;
mod listing;
mod log;
mod number;
mod pages;
mod prefix;
mod property;
mod remarks;
mod row;
mod rules;
mod sections;
mod source;
mod text;

pub use self::pages::PageReader;
pub use self::row::PageRow;
pub use self::text::read;
