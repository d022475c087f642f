//! The `smemlens` command.

fn main() -> std::process::ExitCode {
    smemlens::main()
}
