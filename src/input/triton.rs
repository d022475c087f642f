//! Reads the metadata that Triton keeps beside each cubin in its cache.
//!
//! A prediction needs the block size and the size of dynamic shared memory. For `matmul.cubin`, Triton writes both to
//! `matmul.json`, among many other fields:
//!
//! ```text
//! {"name": "matmul", "num_warps": 4, "shared": 16384, …}
//! ```

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use crate::profile::{Dim3, LANES, Metric, Profile};

/// No more than this is read of a JSON file, which may be unrelated and huge.
const MAX_METADATA_BYTES: u64 = 1 << 20;

/// The fields of Triton's metadata that describe a launch.
#[derive(Deserialize)]
struct TritonMetadata {
    name: String,
    num_warps: u8,
    /// The bytes of dynamic shared memory.
    shared: u32,
}

/// Gives the kernel in `profile` its block and its dynamic shared memory, if there is metadata beside `cubin`.
pub fn complete(profile: &mut Profile, cubin: &Path) {
    let path = cubin.with_extension("json");
    if !path.is_file() {
        return;
    }
    let Ok(file) = File::open(&path) else { return };
    let Ok(metadata) = serde_json::from_reader::<_, TritonMetadata>(BufReader::new(file).take(MAX_METADATA_BYTES))
    else {
        profile.warnings.push(format!("{} is not Triton's metadata, and is not used", path.display()));
        return;
    };
    for launch in profile.launches.iter_mut().filter(|launch| *launch.name.plain == metadata.name) {
        launch.block.get_or_insert(Dim3([u32::from(metadata.num_warps.max(1)) * LANES as u32, 1, 1]));
        launch.metrics.set(Metric::DynamicShared, metadata.shared.into());
    }
}
