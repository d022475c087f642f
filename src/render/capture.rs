//! The ncu commands that we print. Each has `-f`, without which a second run fails on the first one's report.

const OUTPUT: &str = "--import-source yes -f -o report ./program";

pub fn full() -> String {
    with("--set full")
}

/// Collects only what smemlens reads.
pub fn least() -> String {
    with("--metrics $(smemlens metrics)")
}

pub fn least_of(function: &str) -> String {
    // The name goes into a shell, so it keeps only what an identifier can hold.
    let name: String = function.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    with(&format!("-k {name} -c 3 --metrics $(smemlens metrics)"))
}

pub fn of_graph_nodes() -> String {
    with("--graph-profiling node --set full")
}

fn with(options: &str) -> String {
    format!("ncu {options} {OUTPUT}")
}
