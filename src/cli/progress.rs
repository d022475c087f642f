//! A bar on a terminal, for work that turns out to take over a second.

use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// What a bar counts, and how many there are. A length of 0 is unknown.
pub enum ProgressTotal {
    Bytes(u64),
    Launches(usize),
    Builds(usize),
    Unknown,
}

/// Runs `work`, which reports its steps to the function that it is given.
pub fn with_progress<T>(
    doing: &'static str,
    amount: impl FnOnce() -> ProgressTotal,
    work: impl FnOnce(&(dyn Fn(u64) + Sync)) -> T,
) -> T {
    if !std::io::stderr().is_terminal() {
        return work(&|_| {});
    }
    let (length, template) = match amount() {
        ProgressTotal::Bytes(0) => (0, "{spinner} {msg} {bytes}"),
        ProgressTotal::Bytes(bytes) => (bytes, "{msg} {wide_bar} {bytes}/{total_bytes}"),
        ProgressTotal::Launches(launches) => (launches as u64, "{msg} {wide_bar} {pos}/{len}"),
        ProgressTotal::Unknown => (0, "{spinner} {msg}"),
        ProgressTotal::Builds(builds) => (builds as u64, "{spinner} {msg} {pos}/{len} {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = &ProgressBar::with_draw_target(Some(length), ProgressDrawTarget::hidden())
        .with_style(style)
        .with_message(doing);
    std::thread::scope(|scope| {
        let (_working, finished) = channel::<()>();
        scope.spawn(move || {
            if finished.recv_timeout(DELAY) == Err(RecvTimeoutError::Timeout) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    bar.tick();
                }
            }
            bar.finish_and_clear();
        });
        work(&|steps| bar.inc(steps))
    })
}
