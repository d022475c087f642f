//! This file defines the command line. Help, the man pages and completions all come from it, and `values` parses the
//! text of single options.
//!
//! Clap shows doc comments to the user, so notes for the programmer are ordinary comments here.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use regex::Regex;

use super::predict_options::QuestionOptions;
use super::values::{self, ForKernel, LineChoice};
use crate::analysis::compare::RenamedKernel;
use crate::analysis::explain::FindingCode;
use crate::input::SourceRoot;
use crate::profile::{Arch, Argument, Dim3};
use crate::render::capture;
use crate::render::plot::PlotKind;
use crate::store::RunChoice;
#[cfg(feature = "export")]
use crate::store::export::{ExportFileType, ExportTable};

/// Tells from Nsight Compute's reports whether shared-memory bank conflicts are real, on which line,
/// why, what fixes them and what that is worth.
#[derive(Parser)]
#[command(
    name = "smemlens",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    disable_help_subcommand = true,
    max_term_width = 110,
    after_help = "\
Examples:
  nvcc -O3 -lineinfo -arch=native kernel.cu -o program
  smemlens profile -o report.ncu-rep -- ./program
  smemlens explain report.ncu-rep --kernel transpose
  smemlens fix report.ncu-rep
  smemlens tune --rebuild make -- ./program

Exit status: 0 done, 1 `check` found conflicts or a slowdown, 2 bad usage or input, 3 `check` lacked the data to judge, or `fix` or `tune` found no safe patch."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub triage: TriageArguments,
}

#[derive(Subcommand)]
pub enum Command {
    /// One row a kernel, worst first (the default)
    #[command(
        after_help = "Examples:\n  smemlens triage report.ncu-rep\n  smemlens triage raw.csv source.csv\n  smemlens triage report.ncu-rep timeline.sqlite    # weighted by an Nsight Systems export"
    )]
    Triage(TriageArguments),
    /// The answer for each kernel: verdict, line, cause and fix
    #[command(
        after_help = "Examples:\n  smemlens explain report.ncu-rep\n  smemlens explain report.ncu-rep --line transpose.cu:19\n  smemlens explain report.ncu-rep --launch 4 --grid 3,4,2048\n  smemlens explain kernel.cubin --block 32,8        # no GPU needed"
    )]
    Explain(ExplainArguments),
    /// A patch that removes the conflicts, as a diff on standard output
    #[command(
        after_help = "Examples:\n  smemlens fix report.ncu-rep | git apply\n  smemlens fix report.ncu-rep --write --nvcc-arg=-DTILE=32\n  smemlens fix report.ncu-rep --build 'make app && cp app {out}'\n\nExit status: 0 patched, or nothing is worth fixing, 2 bad usage or input, 3 a conflict that is worth fixing has no safe patch."
    )]
    Fix(FixArguments),
    /// Run a program under ncu, save the report, and triage it
    #[command(
        after_help = "Examples:\n  smemlens profile -- ./program --size 4096\n  smemlens profile -o attention.ncu-rep -k forward -- python train.py\n  smemlens profile --ncu-arg=--launch-count=3 -- ./program"
    )]
    Profile(ProfileArguments),
    /// Try the patches on your GPU, and keep those that are faster
    #[command(
        after_help = "Examples:\n  smemlens tune --rebuild 'cmake --build build' -- build/program\n  smemlens tune --rebuild make --test 'make test' -k gemm -- ./benchmark\n  smemlens tune -- python extension.py        # compiles as it runs\n\nExit status: 0 patched, or no patch is faster, 2 bad usage, or a step failed, 3 a conflict that is worth fixing has no safe patch, 130 interrupted."
    )]
    Tune(TuneArguments),
    /// Annotated source, in the terminal or as SVG, PNG or HTML
    #[command(
        after_help = "Examples:\n  smemlens heatmap report.ncu-rep --sass\n  smemlens heatmap report.ncu-rep -o report.html\n  smemlens heatmap report.ncu-rep --plot banks -o banks.png"
    )]
    Heatmap(HeatmapArguments),
    /// Wavefronts of an access that you describe, with no report
    #[command(
        after_help = "Examples:\n  smemlens predict --index 'tx*32+ty' --type float --block 32,8\n  smemlens predict --index 'store:ty*N+tx' --index 'tx*N+ty' --let N=16 --block 16,16\n  smemlens predict --index '2*s*tid' --let s=1,2,4,8 --if '2*s*tid<256' --block 256\n  smemlens predict --op ldmatrix.x4 --layout '(_16,_64):(_64,_1)' --at 'lane%16, lane/16*8'\n  smemlens predict --let row=lane%16 --let P=32,33,34 --index 'row*P + lane/16'\n  smemlens predict --op wmma.load --type half --row 64\n  smemlens predict --op LDS.64 --addresses 0,128,256,384"
    )]
    Predict(Box<PredictArguments>),
    /// What a change did to conflicts, time and resources
    #[command(
        after_help = "Examples:\n  smemlens diff before.ncu-rep after.ncu-rep\n  smemlens diff before.ncu-rep a.out\n  smemlens diff report.ncu-rep --pair transpose_naive=transpose_padded\n  smemlens diff runs.db --run main --run latest"
    )]
    Diff(DiffArguments),
    /// A gate for CI: fails on address conflicts, never on the hardware counter
    #[command(
        after_help = "Examples:\n  smemlens check report.ncu-rep\n  smemlens check report.ncu-rep --min-saving 5% --ignore data-dependent\n  smemlens check report.ncu-rep --baseline main.ncu-rep --format github\n  smemlens check a.out --like main.ncu-rep\n\nExit status: 0 passed, 1 conflicts, 2 bad usage or input, 3 not enough data to judge."
    )]
    Check(CheckArguments),
    /// Keep runs in an SQLite store, which every command reads
    #[command(after_help = "Example:\n  smemlens import report.ncu-rep --db runs.db --label main")]
    Import(ImportArguments),
    /// Ask reports or a store in SQL
    #[command(
        override_usage = "smemlens query [OPTIONS] <INPUT>... <NAME>\n       smemlens query [OPTIONS] <INPUT>... --sql <SQL>\n       smemlens query --list"
    )]
    #[command(
        after_help = "Examples:\n  smemlens query report.ncu-rep worst-lines\n  smemlens query runs.db --sql 'SELECT kernel, excess FROM launches'"
    )]
    Query(QueryArguments),
    /// Tables of launches, lines and instructions, as Parquet or CSV
    #[cfg(feature = "export")]
    #[command(
        after_help = "Examples:\n  smemlens export runs.db -o tables\n  smemlens export report.ncu-rep --table lines -o lines.csv\n  smemlens export reports --by kernel -o kernels.parquet"
    )]
    Export(ExportArguments),
    /// The least that ncu must collect for a full answer
    #[command(
        after_help = format!("The whole capture:\n  nvcc -O3 -lineinfo -arch=native kernel.cu -o program\n  {}\n  smemlens explain report.ncu-rep", capture::least())
    )]
    Metrics {
        /// Add the counter of lost arbitration, which only some GPUs have (H100, B200, RTX 50)
        #[arg(long)]
        arbitration: bool,
    },
    /// The JSON Schema of what a command prints with --format json
    Schema {
        /// The command whose output is described
        #[arg(value_enum, default_value = "explain")]
        command: CommandWithSchema,
    },
    /// Completions for a shell
    #[command(
        after_help = "Example:\n  smemlens completions bash > ~/.local/share/bash-completion/completions/smemlens"
    )]
    Completions { shell: clap_complete::Shell },
    /// The man page, or with a folder one for each command
    #[command(after_help = "Examples:\n  smemlens man | man -l -\n  smemlens man ~/.local/share/man/man1")]
    Man { directory: Option<PathBuf> },
    /// Help on a command, or the manual page of a finding
    Help {
        #[arg(value_name = "COMMAND|CODE")]
        topic: Option<String>,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

#[derive(Args)]
pub struct PrintingOptions {
    /// How to print the answer
    #[arg(long, value_enum, default_value_t)]
    pub format: OutputFormat,
}

// The inputs of a command, and the options that select from them.
#[derive(Args)]
pub struct InputOptions {
    /// A report, a CSV or text page, an SQLite file, compiled code, a folder of them, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub reading: ReadingOptions,
}

// The options that select launches from the inputs, and supply what the inputs lack.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Reading")]
pub struct ReadingOptions {
    /// Only kernels whose name matches
    #[arg(long, short, value_name = "REGEX")]
    pub kernel: Option<Regex>,
    /// Only these launches, as ncu numbers them
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub launch: Vec<u32>,
    /// Only launches inside this NVTX range; write nested ones as OUTER/INNER
    #[arg(long, value_name = "RANGE")]
    pub nvtx: Option<String>,
    /// Only this run of a store: a label, a number or `latest`
    #[arg(long, value_name = "RUN")]
    pub run: Vec<String>,
    // The run to take from a store if --run is not given. With `None`, all of its runs are taken.
    #[arg(skip)]
    pub default_run: Option<RunChoice>,
    // Paths to leave out when a folder is read, because they are the other side of a comparison.
    #[arg(skip)]
    pub excluded: Vec<PathBuf>,
    /// Where to find source files that the report does not hold
    #[arg(long, value_name = "[OLD=]DIR")]
    pub source_root: Vec<SourceRoot>,
    /// A kernel argument that addresses or loops depend on; N counts from 0, +N is a byte offset, and c+N one in __constant__ memory
    #[arg(long = "arg", value_name = "N=VALUE", value_parser = values::argument)]
    pub arguments: Vec<Argument>,
}

// The options that describe how compiled code would be launched, since a binary does not say.
#[derive(Args, Clone)]
#[command(next_help_heading = "Compiled code")]
pub struct CompiledCodeOptions {
    /// The size of a block, for one kernel or for all that have none [default: what the code requires]
    #[arg(long, value_name = "[KERNEL=]X[,Y,Z]", value_parser = values::for_kernel(values::block))]
    pub block: Vec<ForKernel<Dim3>>,
    /// The size of the grid [default: 1]. With a report, `explain` predicts both parts of the counter at this size
    #[arg(long, value_name = "[KERNEL=]X[,Y,Z]", value_parser = values::for_kernel(values::grid))]
    pub grid: Vec<ForKernel<Dim3>>,
    /// The dynamic shared memory of a block
    #[arg(long, value_name = "[KERNEL=]BYTES", value_parser = values::for_kernel(values::shared_bytes))]
    pub shared: Vec<ForKernel<u64>>,
    /// Take shapes, sizes, arguments and loop counts from the launches of this report
    #[arg(long, value_name = "REPORT")]
    pub like: Vec<PathBuf>,
    /// Which code of a fat binary to read [default: that of --like, else sm_90, else the newest]
    #[arg(long, value_name = "SM")]
    pub arch: Option<Arch>,
}

#[derive(Args)]
pub struct TriageArguments {
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub inputs: InputOptions,
    #[command(flatten)]
    pub compiled: CompiledCodeOptions,
}

#[derive(Args)]
pub struct ExplainArguments {
    /// One line in detail: its instructions, call sites and bank map
    #[arg(long, value_name = "FILE:N")]
    pub line: Option<LineChoice>,
    /// Also more lines and the cost of each, the other fixes, the split of ncu's counter, and the stalls
    #[arg(long)]
    pub verbose: bool,
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub inputs: InputOptions,
    #[command(flatten)]
    pub compiled: CompiledCodeOptions,
}

// The options that tell how nvcc compiles a kernel's file.
#[derive(Args, Default)]
pub struct CompilerFlagOptions {
    /// Take the compiler's flags from this compile_commands.json or build.ninja, or from this build folder
    #[arg(long, value_name = "PATH")]
    pub compile_commands: Option<PathBuf>,
    /// Add an argument for nvcc, such as -DTILE=32 or -Iinclude. May be repeated
    #[arg(long = "nvcc-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub nvcc_arguments: Vec<String>,
}

// The options that tell what to run under ncu, and how.
#[derive(Args)]
pub struct ProgramOptions {
    /// Only kernels whose name matches
    #[arg(long, short, value_name = "REGEX")]
    pub kernel: Option<Regex>,
    /// The ncu to run [default: from PATH or CUDA_HOME]
    #[arg(long, value_name = "PATH")]
    pub ncu: Option<PathBuf>,
    /// Add an argument for ncu, such as --launch-skip=10. May be repeated
    #[arg(long = "ncu-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub ncu_arguments: Vec<String>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct ProfileArguments {
    /// Where to save the report
    #[arg(long, short, value_name = "REPORT", default_value = "smemlens.ncu-rep")]
    pub output: PathBuf,
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub program: ProgramOptions,
}

#[derive(Args)]
pub struct TuneArguments {
    /// The shell command that builds the program. One that compiles its kernels as it runs needs none
    #[arg(long, value_name = "COMMAND")]
    pub rebuild: Option<String>,
    /// A shell command that must pass with each patch, instead of a comparison of the program's output. It must test what --rebuild builds
    #[arg(long, value_name = "COMMAND")]
    pub test: Option<String>,
    /// Take a patch back if a build or a run with it takes longer [default: for a run, ten times its usual time plus five minutes]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub timeout: Option<Duration>,
    /// The folder whose files may be patched [default: the current one, or the sources of a CMake build folder]
    #[arg(long, value_name = "DIR")]
    pub source_root: Option<SourceRoot>,
    /// A kernel argument that addresses or loops depend on, as for `fix`
    #[arg(long = "arg", value_name = "N=VALUE", value_parser = values::argument)]
    pub arguments: Vec<Argument>,
    #[command(flatten)]
    pub flags: CompilerFlagOptions,
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub program: ProgramOptions,
}

#[derive(Args)]
pub struct FixArguments {
    #[command(flatten)]
    pub flags: CompilerFlagOptions,
    /// Compile with this shell command in place of nvcc. It runs in a copy of the source root, and writes a binary to {out}
    #[arg(long, value_name = "COMMAND")]
    pub build: Option<String>,
    /// Run no compiler. Only a longer row of a declared array is then patched
    #[arg(long, conflicts_with = "build")]
    pub no_compile: bool,
    /// Apply the patch to the files under the source root, to all or to none
    #[arg(long)]
    pub write: bool,
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub inputs: InputOptions,
    #[command(flatten)]
    pub compiled: CompiledCodeOptions,
}

#[derive(Args)]
pub struct HeatmapArguments {
    /// Write a .svg, .png or .html file
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Which picture: source lines by launches (the default), an access's bank map, or conflicts by grid size
    #[arg(long, requires = "output", value_parser = values::one_of::<PlotKind>())]
    pub plot: Option<PlotKind>,
    /// Open each line into its instructions
    #[arg(long, conflicts_with = "output")]
    pub sass: bool,
    /// Only this line
    #[arg(long, value_name = "FILE:N")]
    pub line: Option<LineChoice>,
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub inputs: InputOptions,
    #[command(flatten)]
    pub compiled: CompiledCodeOptions,
}

#[derive(Args)]
pub struct PredictArguments {
    #[command(flatten)]
    pub question: QuestionOptions,
    #[command(flatten)]
    pub printing: PrintingOptions,
}

#[derive(Args)]
pub struct DiffArguments {
    /// The earlier input; put the pages of one run in a folder. Of two --run, it takes the first
    pub before: PathBuf,
    /// The later input [default: the same]
    pub after: Option<PathBuf>,
    /// A kernel that was renamed; a number names a launch
    #[arg(long, value_name = "A=B")]
    pub pair: Vec<RenamedKernel>,
    /// Also give the figures of unchanged kernels
    #[arg(long)]
    pub verbose: bool,
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub reading: ReadingOptions,
    #[command(flatten)]
    pub compiled: CompiledCodeOptions,
}

// `check` has two formats for CI systems besides those of the other commands.
#[derive(Clone, Copy, Default, ValueEnum)]
pub enum CheckFormat {
    #[default]
    Text,
    Json,
    Markdown,
    /// Annotations for GitHub Actions
    Github,
    /// For code scanning
    Sarif,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("earlier").multiple(true).args(["baseline", "like"]))]
pub struct CheckArguments {
    /// Let a line take up to this multiple of its ideal
    #[arg(long, value_name = "RATIO", value_parser = values::ratio)]
    pub max_ratio: Option<f64>,
    /// Let a launch pass if its conflicts surely cost less of its time, as in 5% or 0.05
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    pub min_saving: Option<f64>,
    /// Let a kernel take at most so much more time than in the baseline, as in 5% or 0.05
    #[arg(long, value_name = "SHARE", value_parser = values::growth, requires = "baseline")]
    pub max_slowdown: Option<f64>,
    /// Let lines with this finding pass; `smemlens help` lists the codes
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true, value_parser = values::one_of::<FindingCode>())]
    pub ignore: Vec<FindingCode>,
    /// Fail only on what got worse since this input
    #[arg(long, value_name = "INPUT")]
    pub baseline: Vec<PathBuf>,
    /// The run to take from a baseline that is a store [default: latest]
    #[arg(long, value_name = "RUN", requires = "baseline")]
    pub baseline_run: Option<String>,
    /// A kernel that was renamed since the baseline, or since the report of --like
    #[arg(long, value_name = "A=B", requires = "earlier")]
    pub pair: Vec<RenamedKernel>,
    /// How to print the outcome
    #[arg(long, value_enum, default_value_t)]
    pub format: CheckFormat,
    #[command(flatten)]
    pub inputs: InputOptions,
    #[command(flatten)]
    pub compiled: CompiledCodeOptions,
}

#[derive(Args)]
pub struct ImportArguments {
    /// The store, which is made if it does not exist
    #[arg(long, value_name = "FILE")]
    pub db: PathBuf,
    /// A name for --run to pick these runs by
    #[arg(long, value_name = "NAME")]
    pub label: Option<String>,
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub inputs: InputOptions,
}

#[derive(Args)]
pub struct QueryArguments {
    /// Inputs, and last the name of a query unless --sql gives one
    #[arg(value_name = "INPUT", required_unless_present = "list")]
    pub paths: Vec<PathBuf>,
    /// One statement over the views launches, lines and instructions
    #[arg(long, allow_hyphen_values = true)]
    pub sql: Option<String>,
    /// List the named queries
    #[arg(long, conflicts_with = "sql")]
    pub list: bool,
    #[command(flatten)]
    pub printing: PrintingOptions,
    #[command(flatten)]
    pub reading: ReadingOptions,
}

#[cfg(feature = "export")]
#[derive(Args)]
pub struct ExportArguments {
    /// A folder for all tables, or a .parquet or .csv file for one
    #[arg(long, short, value_name = "PATH")]
    pub output: PathBuf,
    /// The type of the files in a folder [default: parquet]
    #[arg(long, value_parser = values::one_of::<ExportFileType>())]
    pub format: Option<ExportFileType>,
    /// Only this table [default for a file: the one that its name says, else launches]
    #[arg(long, value_parser = values::one_of::<ExportTable>())]
    pub table: Option<ExportTable>,
    /// Medians and spreads over the repeated launches of each kernel and shape
    #[arg(long, value_enum, conflicts_with = "table")]
    pub by: Option<Grouping>,
    #[command(flatten)]
    pub inputs: InputOptions,
}

#[cfg(feature = "export")]
#[derive(Clone, Copy, ValueEnum)]
pub enum Grouping {
    Kernel,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CommandWithSchema {
    Triage,
    Explain,
    Profile,
    Fix,
    Tune,
    Diff,
    Check,
    Predict,
}
