//! Names the launch with the most excess: `cargo run --example worst_kernel -- sample-reports`.

fn main() -> Result<(), smemlens::Error> {
    let report = smemlens::explain(std::env::args_os().skip(1))?;
    let measured = report.launches().iter().filter_map(|launch| Some((launch.excess()?, launch)));
    match measured.filter(|&(excess, _)| excess > 0).max_by_key(|&(excess, _)| excess) {
        Some((excess, launch)) => println!("{}: {excess} excess wavefronts", launch.kernel()),
        None => println!("no launch has measured excess"),
    }
    Ok(())
}
