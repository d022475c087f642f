//! Slow steps of a command run inside `with_progress`, which shows a bar on standard error. The bar appears only on a
//! terminal, and only once the step has taken over a second.

use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// How long a step may take before its bar appears.
const DELAY: Duration = Duration::from_secs(1);
/// The time between two redraws of the bar.
const TICK: Duration = Duration::from_millis(100);

/// What a bar counts, and how many there are in all. A total of 0 bytes means that the size is unknown.
pub enum ProgressTotal {
    Bytes(u64),
    Launches(usize),
    Builds(usize),
    Unknown,
}

/// Runs `work` under a bar with the given label. `work` reports each amount that it finishes to the function that it is
/// given. `total` is called only if a bar can be shown.
pub fn with_progress<T>(
    label: &'static str,
    total: impl FnOnce() -> ProgressTotal,
    work: impl FnOnce(&(dyn Fn(u64) + Sync)) -> T,
) -> T {
    if !std::io::stderr().is_terminal() {
        return work(&|_| {});
    }
    let (length, template) = match total() {
        ProgressTotal::Bytes(0) => (0, "{spinner} {msg} {bytes}"),
        ProgressTotal::Bytes(bytes) => (bytes, "{msg} {wide_bar} {bytes}/{total_bytes}"),
        ProgressTotal::Launches(launches) => (launches as u64, "{msg} {wide_bar} {pos}/{len}"),
        ProgressTotal::Unknown => (0, "{spinner} {msg}"),
        ProgressTotal::Builds(builds) => (builds as u64, "{spinner} {msg} {pos}/{len} {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = &ProgressBar::with_draw_target(Some(length), ProgressDrawTarget::hidden())
        .with_style(style)
        .with_message(label);
    std::thread::scope(|scope| {
        // Nothing is ever sent. Dropping the sender, when `work` returns or panics, wakes the thread and ends it.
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
