//! These are the ncu commands that the help and the findings tell the user to run. Each has `-f`, without which a
//! second run fails on the first one's report.

const COMMON_ARGUMENTS: &str = "--import-source yes -f -o report ./program";

/// The command that collects all of ncu's sections.
pub fn full() -> String {
    ncu_command("--set full")
}

/// The command that collects only what smemlens reads, which is faster.
pub fn least() -> String {
    ncu_command("--metrics $(smemlens metrics)")
}

/// The command that collects only what smemlens reads, for three launches of one kernel.
pub fn least_for_kernel(function: &str) -> String {
    // The name goes into a shell, so it keeps only what an identifier can hold.
    let name: String = function.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    ncu_command(&format!("-k {name} -c 3 --metrics $(smemlens metrics)"))
}

/// The command that profiles the kernels of a CUDA graph one by one.
pub fn graph_nodes() -> String {
    ncu_command("--graph-profiling node --set full")
}

fn ncu_command(options: &str) -> String {
    format!("ncu {options} {COMMON_ARGUMENTS}")
}
