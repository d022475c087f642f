//! The metadata that Triton keeps beside each cubin in its cache.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use crate::profile::{Dim3, LANES, Metric, Profile};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct TritonMetadata {
    name: String,
    num_warps: u8,
    /// Dynamic, in bytes.
    shared: u32,
}

/// Does nothing unless `cubin` has such a file beside it.
pub fn complete(profile: &mut Profile, cubin: &Path) {
    let path = cubin.with_extension("json");
    let Some(file) = path.is_file().then(|| File::open(&path).ok()).flatten() else { return };
    let Ok(metadata) = serde_json::from_reader::<_, TritonMetadata>(BufReader::new(file).take(MAX_BYTES)) else {
        return profile.warnings.push(format!("{} is not Triton's metadata, and is not used", path.display()));
    };
    for launch in profile.launches.iter_mut().filter(|launch| *launch.name.plain == metadata.name) {
        launch.block.get_or_insert(Dim3([u32::from(metadata.num_warps.max(1)) * LANES as u32, 1, 1]));
        launch.metrics.set(Metric::DynamicShared, metadata.shared.into());
    }
}
