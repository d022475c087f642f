//! What a column or row of a counter page holds.

use crate::input::formats::shape::DimensionMetric;
use crate::profile::Metric;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaunchProperty {
    Id,
    Process,
    Signature,
    FunctionName,
    Mangled,
    Grid,
    Block,
    Side(DimensionMetric),
    Device,
    Capability,
    Nvtx,
    /// It tells the rows of a summary apart, and says nothing of the launch itself.
    Grouping,
    Invocations,
    Metric(Metric),
}

impl LaunchProperty {
    /// In any case, and also as `Label (name)`, which `--print-metric-name label-name` gives.
    pub fn titled(title: &str) -> Option<Self> {
        let with_name = title.strip_suffix(')').and_then(|title| title.rsplit_once(" ("));
        match with_name.filter(|(_, name)| name.contains('_')) {
            Some((label, name)) => Self::called(name).or_else(|| Self::called(label)),
            None => Self::called(title),
        }
    }

    fn called(title: &str) -> Option<Self> {
        let title = title.to_ascii_lowercase();
        Some(match &*title {
            "id" => Self::Id,
            "process id" | "process" => Self::Process,
            "kernel name" | "original demangled name" => Self::Signature,
            "function name" | "demangled name" => Self::FunctionName,
            "mangled name" => Self::Mangled,
            "grid size" => Self::Grid,
            "block size" => Self::Block,
            "device name" | Metric::DEVICE_NAME => Self::Device,
            "cc" => Self::Capability,
            "invocations" => Self::Invocations,
            "device" | "domain" => Self::Grouping,
            _ if title.starts_with("range:") => Self::Grouping,
            _ if title.contains("push/pop_range") || title.contains("start/stop_range") => Self::Nvtx,
            _ => Metric::named(&title).map(Self::Metric).or_else(|| DimensionMetric::named(&title).map(Self::Side))?,
        })
    }
}
