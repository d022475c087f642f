//! This is the manual page of the code `slowdown`, which only `check --baseline` gives. It comes from comparing two
//! runs and not from one launch, so its message is in `render::check`.

pub const MANUAL: &str = "
A kernel takes more time, or more wavefronts, than in the baseline.

An edit can remove excess and still lose: it may split vector accesses, add instructions, spill registers or leave
room for fewer blocks. `smemlens diff BASELINE INPUT` shows each of these.

`smemlens check --baseline` fails a change to the shared accesses that is slower by more than 3%, or that adds wavefronts
for no gain in time. With `--max-slowdown SHARE` it fails any kernel that is slower by more than that, and none that is
not. For compiled code the time is an estimate. `--ignore slowdown` turns both off.
";
