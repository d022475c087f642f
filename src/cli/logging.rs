//! This prints the reasons behind decisions to standard error, when `SMEMLENS_LOG` asks for them. The other folders
//! report those through the `log` crate.

use std::io::Write;

use env_logger::{Builder, Env};

use crate::render::printable;

/// Starts the logger. The variable takes a level, such as `debug`, or levels by module, as `RUST_LOG` does.
pub fn start() {
    Builder::from_env(Env::new().filter_or("SMEMLENS_LOG", "off"))
        // A message may quote a report, whose text must not control the terminal.
        .format(|output, record| writeln!(output, "[{}] {}", record.target(), printable(&record.args().to_string())))
        .init();
}
