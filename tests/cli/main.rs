//! Tests the product's promises through the real binary, a module for each subject. `harness` runs the binary and picks
//! launches by their kernel's name. `tests/data/README.md` says where the expected values come from.

mod agreement;
mod arguments;
mod bad_input;
mod baseline;
mod blind_spots;
#[cfg(unix)]
mod building;
mod compiled;
mod compiled_inputs;
mod copies;
mod evidence;
#[cfg(feature = "export")]
mod export;
mod findings;
mod fixes;
mod folders;
mod gate;
mod harness;
mod heatmap;
mod mutations;
mod outputs;
mod pages;
mod pages_as_kept;
mod pasted;
mod patches;
mod predict;
#[cfg(unix)]
mod profiling;
mod python;
mod reports;
mod source_lines;
#[cfg(unix)]
mod stand_in;
mod store;
mod timelines;
mod timing;
#[cfg(unix)]
mod tuning;
mod usage;
mod writing;
