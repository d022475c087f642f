//! One launch, range or graph.

use super::FunctionCode;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use super::{
    AccessId, Basis, Cost, Execution, LANES, Location, Metric, Metrics, Prediction, Sources, UnknownAddresses, total,
};

/// A grid or block size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    pub fn count(self) -> u64 {
        self.0.iter().fold(1, |count, &side| count.saturating_mul(side.into()))
    }

    /// Warps in a block of this size.
    pub fn warps(self) -> u64 {
        self.count().div_ceil(LANES as u64)
    }

    /// The coordinates of the element at this position, x varying fastest.
    pub fn coordinates(self, position: u64) -> [u32; 3] {
        let [x, y, _] = self.0.map(|side| u64::from(side.max(1)));
        [position % x, position / x % y, position / x / y].map(|at| at as u32)
    }
}

impl FromStr for Dim3 {
    type Err = String;

    /// Reads `X[,Y[,Z]]` as people and ncu write it.
    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("expected one to three sizes above 0, as in 32,8,1; found `{text}`");
        let mut sides = [1; 3];
        let parts = text.trim().trim_matches(['(', ')']).split([',', ';', 'x', '×']);
        for (axis, part) in parts.enumerate() {
            let side = part.trim().parse().ok().filter(|&side| side > 0).ok_or_else(invalid)?;
            *sides.get_mut(axis).ok_or_else(invalid)? = side;
        }
        Ok(Self(sides))
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(f, "{x}"),
            [x, y, 1] => write!(f, "{x}×{y}"),
            [x, y, z] => write!(f, "{x}×{y}×{z}"),
        }
    }
}

/// A compute capability as nvcc numbers it: 90 is sm_90.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Arch(pub u16);

impl Arch {
    /// The architecture on which the timing models were measured.
    pub const MEASURED: Self = Self(90);

    /// `sm_80, sm_90`
    pub fn list<'a>(all: impl IntoIterator<Item = &'a Self>) -> String {
        all.into_iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
    }

    pub fn new(major: u32, minor: u32) -> Option<Self> {
        ((1..100).contains(&major) && minor < 10).then(|| Self((major * 10 + minor) as u16))
    }
}

impl FromStr for Arch {
    type Err = String;

    /// Reads `sm_90`, `sm_90a`, `90` and `9.0`.
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().trim_start_matches("sm").trim_start_matches('_').trim_end_matches(['a', 'f']);
        let parts = match digits.split_once(['.', ',']) {
            Some((major, minor)) => major.parse().ok().zip(minor.get(..1).and_then(|m| m.parse().ok())),
            None => digits.parse().ok().map(|n: u32| if n < 10 { (n, 0) } else { (n / 10, n % 10) }),
        };
        parts
            .and_then(|(major, minor)| Self::new(major, minor))
            .ok_or_else(|| format!("expected an architecture such as sm_90 or 9.0; found `{text}`"))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

/// The names of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelName {
    /// With template arguments, without return type and parameters.
    pub plain: Arc<str>,
    /// As ncu demangled it.
    pub signature: Arc<str>,
    pub mangled: Option<Arc<str>>,
}

impl KernelName {
    /// Pasted text, a page that was loaded without its first row, and a view of lines alone name no kernel.
    pub const UNKNOWN: &str = "(unnamed kernel)";

    pub fn new(signature: &str, mangled: Option<&str>) -> Self {
        let signature = signature.trim();
        let (head, _) = split_parameters(signature);
        let plain = head.strip_prefix("void ").or_else(|| without_enable_if(head)).unwrap_or(head);
        Self { plain: plain.into(), signature: signature.into(), mangled: mangled.map(Arc::from) }
    }

    /// Demangles a symbol; one that is not C++ stands for itself.
    pub fn from_symbol(symbol: &str) -> Self {
        let demangled = cpp_demangle::Symbol::new(symbol).ok().and_then(|symbol| symbol.demangle().ok());
        Self::new(demangled.as_deref().filter(|_| symbol.starts_with("_Z")).unwrap_or(symbol), Some(symbol))
    }

    /// A page has the signature or, with `--print-kernel-base mangled`, the symbol.
    pub fn from_page(name: &str) -> Self {
        if name.starts_with("_Z") { Self::from_symbol(name) } else { Self::new(name, None) }
    }

    pub fn unknown() -> Self {
        Self::new(Self::UNKNOWN, None)
    }

    pub fn is_unknown(&self) -> bool {
        &*self.plain == Self::UNKNOWN
    }

    /// The text between the parentheses of the signature.
    pub fn parameter_list(&self) -> Option<&str> {
        split_parameters(&self.signature).1
    }

    /// The name without namespaces and template arguments, which every ncu page spells alike.
    pub fn function(&self) -> &str {
        let mut name: &str = &self.plain;
        if let Some(open) = opening(name, '<', '>') {
            name = &name[..open];
        }
        name.rsplit("::").next().unwrap_or(name)
    }

    pub fn template_arguments(&self) -> Vec<&str> {
        opening(&self.plain, '<', '>')
            .map_or(Vec::new(), |open| split_list(&self.plain[open + 1..self.plain.len() - 1]))
    }

    /// The value of each template argument that is a number. ncu prints one as `(int)32` or as `32`.
    pub fn template_constants(&self) -> Vec<Option<i64>> {
        let constant = |text: &str| {
            let text = text.rsplit(')').next()?.trim();
            text.trim_end_matches(['u', 'l', 'U', 'L']).parse().ok().or(text.parse::<bool>().ok().map(i64::from))
        };
        self.template_arguments().into_iter().map(constant).collect()
    }

    pub fn parameter_types(&self) -> Vec<&str> {
        split_list(self.parameter_list().unwrap_or(""))
    }

    /// The name with its template arguments, without what pages and demanglers spell differently.
    pub fn unqualified(&self) -> String {
        static OPTIONAL: LazyLock<Regex> = LazyLock::new(|| {
            let namespace = r"(?:\w+|<unnamed>|\(anonymous namespace\))::";
            Regex::new(&format!(
                r"{namespace}|\([\w: ]+\)|\s|\bconst\b|\b(?<number>\d+)[uUlL]+\b|\b(?<truth>true|false)\b"
            ))
            .expect("valid")
        });
        let plainly = |found: &Captures<'_>| match (found.name("number"), found.name("truth")) {
            (Some(number), _) => number.as_str().to_owned(),
            (_, Some(truth)) => u8::from(truth.as_str() == "true").to_string(),
            _ => String::new(),
        };
        OPTIONAL.replace_all(&self.plain, plainly).into_owned()
    }

    /// Whether both can name one kernel. Pages differ in namespaces and in how they print constants.
    pub fn resembles(&self, other: &Self) -> bool {
        match (&self.mangled, &other.mangled) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.function() == other.function() || self.is_unknown() || other.is_unknown(),
        }
    }
}

fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let at_comma = |c| {
        depth += i32::from(matches!(c, '(' | '<')) - i32::from(matches!(c, ')' | '>'));
        c == ',' && depth == 0
    };
    list.split(at_comma).take(1024).collect()
}

/// Where the bracket opens that the last character of `text` closes.
fn opening(text: &str, open: char, close: char) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, c) in text.strip_suffix(close)?.char_indices().rev() {
        if c == close {
            depth += 1;
        } else if c == open {
            let Some(outer) = depth.checked_sub(1) else { return Some(at) };
            depth = outer;
        }
    }
    None
}

fn split_parameters(signature: &str) -> (&str, Option<&str>) {
    match opening(signature, '(', ')') {
        Some(open) if open > 0 => (&signature[..open], Some(&signature[open + 1..signature.len() - 1])),
        _ => (signature, None),
    }
}

/// A kernel returns `void`, though a template may spell it through `enable_if`.
fn without_enable_if(head: &str) -> Option<&str> {
    head.starts_with("std::enable_if<").then(|| head.split_once(">::type "))?.map(|(_, name)| name)
}

/// What ncu measured as one unit.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Workload {
    #[default]
    Kernel,
    Range,
    CommandList,
    Graph,
}

/// One of ncu's own rules about shared memory, which spoke up for a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString)]
pub enum NcuRule {
    /// Reads the hardware counter.
    #[strum(serialize = "SharedMemoryConflicts")]
    Counter,
    /// Reads the Source page's excess.
    #[strum(serialize = "UncoalescedSharedAccess")]
    Source,
}

/// A line of a page that shows source lines without their instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineCost {
    pub location: Location,
    pub cost: Cost,
}

/// One result of a profiling run.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Its position in the input, as ncu numbers it.
    pub id: u32,
    pub workload: Workload,
    pub name: KernelName,
    pub process: Option<u32>,
    pub grid: Option<Dim3>,
    pub block: Option<Dim3>,
    pub device: Option<Arc<str>>,
    pub arch: Option<Arch>,
    /// The NVTX ranges that were open, outermost first.
    pub nvtx: Vec<String>,
    /// On a summary page, how many launches the figures are the mean of.
    pub averaged_over: Option<u32>,
    /// Whether it failed under ncu, which then gives NaN for its time.
    pub has_failed: bool,
    pub metrics: Metrics,
    pub ncu_rules: Vec<NcuRule>,
    /// The kernel first, then its callees; for a range, its kernels. Empty without Source counters.
    pub executions: Vec<Execution>,
    pub line_costs: Vec<LineCost>,
    /// Present if it comes from compiled code. Then nothing here is measured.
    pub prediction: Option<Arc<Prediction>>,
    pub sources: Arc<Sources>,
}

impl Launch {
    /// That of the kernel itself, without its callees.
    pub fn code(&self) -> Option<&FunctionCode> {
        self.executions.first().map(|kernel| &kernel.function.code)
    }

    /// The file that defines the kernel, if its code has line information.
    pub fn kernel_file(&self) -> Option<&Arc<str>> {
        let kernel = self.executions.first()?;
        let outermost = kernel.shared.iter().find_map(|counts| kernel.function.lines.chain(counts.offset).last());
        Some(&outermost?.location.file)
    }

    /// The Source page's totals, from the best evidence at hand.
    pub fn cost(&self) -> Option<Cost> {
        let count = |metric| self.metrics.count(metric);
        let totals =
            Cost::from_parts(count(Metric::SourceWavefronts), count(Metric::SourceIdeal), count(Metric::SourceExcess));
        let shared = self.executions.iter().flat_map(|execution| &execution.shared);
        let instructions = (!self.executions.is_empty()).then(|| shared.map(|counts| counts.cost).sum::<Cost>());
        // A line view shows one file, so it can prove excess but not its absence.
        let lines = Some(self.line_costs.iter().map(|line| line.cost).sum::<Cost>()).filter(|cost| cost.excess > 0);
        instructions.filter(|cost| cost.wavefronts.is_some()).or(totals).or(instructions).or(lines)
    }

    /// Whether `name` is the kernel's, with or without its template arguments, or the launch's number.
    pub fn is_called(&self, name: &str) -> bool {
        self.name.unqualified() == KernelName::new(name, None).unqualified()
            || self.name.function() == name
            || name.parse() == Ok(self.id)
    }

    pub fn basis(&self) -> Basis {
        if self.prediction.is_some() { Basis::Predicted } else { Basis::Measured }
    }

    /// Whether no unknown decides the totals.
    pub fn has_totals(&self) -> bool {
        self.prediction.as_ref().is_none_or(|prediction| prediction.is_whole())
    }

    /// Whether no unknown decides how often an access runs.
    pub fn counts(&self, access: AccessId) -> bool {
        self.prediction.as_ref().is_none_or(|prediction| !prediction.uncounted.contains(&access))
    }

    /// Why the wavefronts of a predicted access are unknown, if they are.
    pub fn unknown_addresses(&self, access: AccessId) -> Option<UnknownAddresses> {
        self.prediction.as_ref()?.unseen.get(&access).copied()
    }

    /// Warp instructions executed.
    pub fn instructions_executed(&self) -> Option<u64> {
        if self.prediction.as_ref().is_some_and(|prediction| !prediction.counts_instructions) {
            return None;
        }
        let counted = total(self.executions.iter().flat_map(|execution| execution.executed.iter().copied()));
        (counted > 0).then_some(counted).or(self.metrics.count(Metric::InstructionsExecuted))
    }

    /// Whether its figures add up several runs, as `ReportMergeTool -a sum` leaves them.
    pub fn is_summed(&self) -> bool {
        /// Replay passes disagree, so a real use can be a little over its peak.
        const MOST_USE: f64 = 1.2;
        let uses = [Metric::L1Use, Metric::L2Use, Metric::DramUse, Metric::SmUse, Metric::IssueUse];
        // Every warp executes a kernel's first instruction once.
        let starts = self.executions.first().and_then(|kernel| kernel.executed.first());
        let is_repeated = |(&starts, warps): (&u64, u64)| starts > warps && starts.is_multiple_of(warps);
        uses.into_iter().any(|metric| self.metrics.fraction(metric) > Some(MOST_USE))
            || self.prediction.is_none() && starts.zip(self.warps()).is_some_and(is_repeated)
    }

    pub fn warps(&self) -> Option<u64> {
        Some(self.grid?.count().saturating_mul(self.block?.warps()))
    }

    /// Static and dynamic shared memory of one block, without the driver's share.
    pub fn shared_bytes(&self) -> Option<u64> {
        let count = |metric| self.metrics.count(metric);
        Some(count(Metric::StaticShared)?.saturating_add(count(Metric::DynamicShared)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_return_type_and_parameters() {
        for (signature, plain, function) in [
            ("void tc::hgemm<tc::Padded>(const __half *, int)", "tc::hgemm<tc::Padded>", "hgemm"),
            ("void f<(int)4>(void (*)(int))", "f<(int)4>", "f"),
            ("std::enable_if<!T7, void>::type internal::kernel<int>(T1)", "internal::kernel<int>", "kernel"),
            ("matmul_kernel", "matmul_kernel", "matmul_kernel"),
            ("<unnamed>::scan(int)", "<unnamed>::scan", "scan"),
        ] {
            let name = KernelName::new(signature, None);
            assert_eq!((&*name.plain, name.function()), (plain, function));
        }
        assert_eq!(&*KernelName::from_symbol("_Z14sum_of_squaresPKf").plain, "sum_of_squares");
        assert_eq!(&*KernelName::from_symbol("f").plain, "f");
    }

    #[test]
    fn a_symbol_and_ncus_two_spellings_are_one_name() {
        let symbol = KernelName::from_page("_ZN12_GLOBAL__N_14scanILb1ELj4EKfEEvPT1_");
        for spelling in
            ["void <unnamed>::scan<(bool)1, (unsigned int)4, const float>(T3 *)", "void scan<1, 4, const float>(T3 *)"]
        {
            assert_eq!(KernelName::from_page(spelling).unqualified(), symbol.unqualified());
        }
    }

    #[test]
    fn sizes_and_architectures_read_as_people_write_them() {
        assert_eq!("(32, 8, 1)".parse(), Ok(Dim3([32, 8, 1])));
        assert_eq!("16x16".parse(), Ok(Dim3([16, 16, 1])));
        assert!("0".parse::<Dim3>().is_err() && "1,2,3,4".parse::<Dim3>().is_err());
        for text in ["sm_90", "sm_90a", "9.0", "9,0", "90", "9"] {
            assert_eq!(text.parse(), Ok(Arch(90)), "{text}");
        }
        assert_eq!("12.0".parse(), Ok(Arch(120)));
    }
}
