//! This words a sweep, which is one kernel's launches at several grid sizes, for `explain`.

use super::document::{ColumnKind, Document, TextSpan};
use super::phrases::{self, or_unknown};
use super::words::{count, counted, ratio, rough_range};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, Sweep, SweepPoint};

/// Describes a sweep for its heading. `shown` is the launch that stands for it.
pub fn description(diagnosis: &Diagnosis<'_>, sweep: &Sweep, shown: &LaunchAnalysis<'_>, with_input: bool) -> String {
    let mut parts = vec![format!("block {}", sweep.block)];
    parts.extend(phrases::device(shown));
    parts.push(counted(sweep.launches.len() as u64, "launch"));
    if with_input {
        let mut inputs: Vec<_> = sweep.launches.iter().map(|&launch| diagnosis.launches[launch].input()).collect();
        inputs.dedup();
        parts.push(match inputs[..] {
            [only] => only.to_owned(),
            _ => format!("from {}", counted(inputs.len() as u64, "input")),
        });
    }
    parts.join(", ")
}

/// Adds a table with a row for each size.
pub fn table(document: &mut Document, sweep: &Sweep) {
    let columns = [
        ("blocks", ColumnKind::Number),
        ("waves", ColumnKind::Number),
        ("excess per block", ColumnKind::Number),
        ("ncu's counter", ColumnKind::Number),
        ("expected from other traffic", ColumnKind::Words),
    ];
    document.gap();
    document.table(&columns, sweep.points.iter().map(row).collect());
}

fn row(point: &SweepPoint) -> Vec<TextSpan> {
    vec![
        count(point.blocks).into(),
        or_unknown(point.waves, |waves| format!("{waves:.2}")).into(),
        or_unknown(point.excess_per_block, |mean| if mean < 100.0 { ratio(mean) } else { count(mean.round() as u64) })
            .into(),
        or_unknown(point.hardware_conflicts, count).into(),
        or_unknown(point.expected, rough_range).into(),
    ]
}
