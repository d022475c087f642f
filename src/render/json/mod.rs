//! This folder copies a diagnosis into the types that programs see. They are the JSON of `triage`, `explain` and
//! `heatmap`, the library's public types, and the source of a store's rows.
//!
//! The names and doc comments of these types are published in the schema, so changing one changes `smemlens schema`.

mod answer;
mod counts;
mod details;
mod line;
mod store_rows;

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::answer::Answer;
pub use self::details::Fix;
use self::details::WordedDetails;
pub use self::line::Line;
pub use self::store_rows::store_rows;
use super::phrases;
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, Sweep, Unprofiled};

/// The version of the JSON. Keys may be added without changing it.
pub const SCHEMA: u32 = 1;

/// The answers for a set of inputs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    schema: u32,
    /// In the order of the inputs.
    launches: Vec<Answer>,
    /// Kernels that were launched at several grid sizes.
    sweeps: Vec<Sweep>,
    /// Kernels that take much of the time in an Nsight Systems export and that ncu has not profiled.
    unprofiled: Vec<Unprofiled>,
    /// The share of that export's time in graphs that were traced as a whole, whose kernels it does not name.
    graph_share: Option<f64>,
    /// Source files that were read from the local disk.
    sources_read: Vec<String>,
    warnings: Vec<String>,
}

impl Report {
    pub(crate) fn new(diagnosis: &Diagnosis<'_>) -> Self {
        // Repeated launches share their details, which are worded only once.
        let mut worded = FxHashMap::default();
        for analysis in &diagnosis.launches {
            if let Some(details) = &analysis.details {
                worded.entry(details_key(analysis)).or_insert_with(|| WordedDetails::new(details, analysis.launch));
            }
        }
        let answer = |analysis| Answer::new(analysis, worded.get(&details_key(analysis)), diagnosis.grid);
        Self {
            schema: SCHEMA,
            launches: diagnosis.launches.par_iter().map(answer).collect(),
            sweeps: diagnosis.sweeps.clone(),
            unprofiled: diagnosis.unprofiled.clone(),
            graph_share: diagnosis.graph_share,
            sources_read: diagnosis.sources_read.iter().map(|&path| path.to_owned()).collect(),
            warnings: phrases::warnings(diagnosis.profiles),
        }
    }

    /// One answer for each launch, in the order of the inputs.
    pub fn launches(&self) -> &[Answer] {
        &self.launches
    }

    /// What the readers skipped or had to assume.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// The address of a launch's details, which is the same for all launches that share them.
fn details_key(analysis: &LaunchAnalysis<'_>) -> Option<usize> {
    Some(Arc::as_ptr(analysis.details.as_ref()?).addr())
}
