//! Uses the library to name the launch with the most excess wavefronts in some reports.
//!
//! Run it with `cargo run --example worst_kernel -- sample-reports`.

fn main() -> Result<(), smemlens::Error> {
    let report = smemlens::explain(std::env::args_os().skip(1))?;
    // A launch that was profiled without the Source counters has no figure, which is not the same as zero.
    let measured = report.launches().iter().filter_map(|launch| Some((launch.excess()?, launch)));
    match measured.max_by_key(|&(excess, _)| excess) {
        Some((excess, launch)) if excess > 0 => println!("{}: {excess} excess wavefronts", launch.kernel()),
        _ => println!("no launch has measured excess"),
    }
    Ok(())
}
