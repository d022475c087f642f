//! Tells whether a file on the local disk is the version that was compiled.
//!
//! Compiled code has no checksum of its source. It has each file's size, which an edit such as `[32]` to `[33]` keeps,
//! and the second in which the file was last written, which a copy or a checkout loses. So the time at which the input
//! was written counts too: a file that is newer may have been edited since.

use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::profile::{SourceFile, SourceText};
use crate::python::chooses_layouts;

/// A copy or a checkout of a folder writes an input and its sources in any order, within about this time.
const COPYING_TIME: Duration = Duration::from_secs(2);

/// What the evidence says of a local file. Of two files, the one with the earlier variant is the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceVersion {
    /// It is the compiled file.
    Compiled,
    /// It has the compiled size, and nothing suggests an edit. But it lies elsewhere, and has another time.
    LikelyCopy,
    /// It has been written since it was compiled, and its size does not tell whether it changed.
    Rewritten,
    /// Its size or its text differs.
    Changed,
    /// The input has nothing to compare it with.
    Unknown,
}

/// A source file that was read from the local disk.
pub struct DiskSource {
    pub text: SourceText,
    pub bytes: u64,
    pub modified: Option<SystemTime>,
    /// Whether it lies at the very path that the compiler saw.
    pub is_in_place: bool,
}

impl SourceVersion {
    /// Compares `file` with what the line table recorded of the `compiled` one.
    pub fn of(file: &DiskSource, compiled: &SourceFile, input_written: Option<SystemTime>) -> Self {
        if compiled.bytes.is_some_and(|bytes| !matches_compiled_size(&file.text, file.bytes, bytes)) {
            return Self::Changed;
        }
        // ptxas cannot open a path beyond ASCII, so it records neither the size nor the time of such a file.
        let lacks_record = compiled.bytes.is_none() && compiled.path.is_ascii();
        let has_compiled_time = has_compiled_time(compiled, file.modified);
        let allowance = if file.is_in_place { Duration::ZERO } else { COPYING_TIME };
        let is_newer_than_input = input_written
            .zip(file.modified)
            .map(|(input, file)| file.duration_since(input).is_ok_and(|later| later > allowance));

        if lacks_record {
            // Triton records neither, and its cache keeps the code of a script's earlier versions.
            if is_newer_than_input == Some(true) && chooses_layouts(&file.text) {
                Self::Rewritten
            } else {
                Self::Unknown
            }
        } else if is_newer_than_input == Some(true) || (file.is_in_place && has_compiled_time == Some(false)) {
            Self::Rewritten
        } else if has_compiled_time == Some(true) || (file.is_in_place && is_newer_than_input == Some(false)) {
            Self::Compiled
        } else if compiled.bytes.is_some() {
            Self::LikelyCopy
        } else {
            Self::Unknown
        }
    }
}

/// Whether a file was written after the input, by more than a copy of both could explain.
pub fn is_newer_than_input(modified: Option<SystemTime>, input_written: Option<SystemTime>) -> bool {
    modified.zip(input_written).is_some_and(|(file, input)| file > input + COPYING_TIME)
}

/// Whether a file was last `modified` in the same second as the `compiled` one, if both times are known.
fn has_compiled_time(compiled: &SourceFile, modified: Option<SystemTime>) -> Option<bool> {
    Some(modified?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs() == compiled.modified?)
}

/// Whether `path` leads to the file that the compiler knew as `recorded`.
pub fn is_in_place(path: &Path, recorded: &str) -> bool {
    // Canonical paths are compared, since opening a path from a report could block, as it does for a named pipe.
    let real_path = |path: &Path| path.canonicalize().ok();
    real_path(path).is_some_and(|path| Some(path) == real_path(Path::new(recorded)))
}

/// Whether `path` leads to the `compiled` file itself, and that has been written since.
pub fn is_rewritten_in_place(path: &Path, compiled: &SourceFile) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
    has_compiled_time(compiled, modified) == Some(false) && is_in_place(path, &compiled.path)
}

/// Whether `text` has every line of `excerpt` at the same number, apart from white space at its ends.
pub fn matches_excerpt(text: &SourceText, excerpt: &SourceText) -> bool {
    excerpt.lines.iter().all(|(number, line)| text.lines.get(number).map_or("", |known| known.trim()) == line.trim())
}

/// Whether a file of `size` bytes can be the one that had `compiled_size`. The sizes must be equal, or differ by
/// exactly one byte for each line, because a checkout may have changed the line endings.
pub fn matches_compiled_size(text: &SourceText, size: u64, compiled_size: u64) -> bool {
    [0, text.lines.len() as u64].contains(&size.abs_diff(compiled_size))
}

#[cfg(test)]
mod tests {
    use super::SourceVersion::{Changed, Compiled, LikelyCopy, Rewritten, Unknown};
    use super::*;
    use crate::profile::Provenance;

    const IN_PLACE: bool = true;
    const ELSEWHERE: bool = false;

    /// Judges a file that was last written at the second `modified`, for an input from the second 100.5.
    fn version(compiled: &SourceFile, bytes: u64, modified: f64, is_in_place: bool) -> SourceVersion {
        let time = |seconds| Some(SystemTime::UNIX_EPOCH + Duration::from_secs_f64(seconds));
        let text = SourceText::whole("line", Provenance::Embedded);
        SourceVersion::of(&DiskSource { text, bytes, modified: time(modified), is_in_place }, compiled, time(100.5))
    }

    #[test]
    fn an_edit_that_keeps_the_size_shows_in_the_time() {
        let compiled = SourceFile { path: "/src/a.cu".into(), bytes: Some(400), modified: Some(50) };
        assert_eq!(version(&compiled, 400, 50.2, IN_PLACE), Compiled);
        assert_eq!(version(&compiled, 400, 50.2, ELSEWHERE), Compiled);
        assert_eq!(version(&compiled, 420, 50.2, IN_PLACE), Changed);
        assert_eq!(version(&compiled, 400, 70.0, IN_PLACE), Rewritten);
        assert_eq!(version(&compiled, 400, 70.0, ELSEWHERE), LikelyCopy);
        assert_eq!(version(&compiled, 400, 101.0, ELSEWHERE), LikelyCopy);
        assert_eq!(version(&compiled, 400, 200.0, ELSEWHERE), Rewritten);
    }

    #[test]
    fn an_edit_in_the_second_of_the_build_shows_too() {
        let compiled = SourceFile { path: "/src/a.cu".into(), bytes: Some(400), modified: Some(100) };
        assert_eq!(version(&compiled, 400, 100.1, IN_PLACE), Compiled);
        assert_eq!(version(&compiled, 400, 100.9, IN_PLACE), Rewritten);
    }

    #[test]
    fn a_script_of_gluon_is_judged_by_its_time_alone() {
        let time = |seconds| Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        let compiled = SourceFile { path: "/src/k.py".into(), bytes: None, modified: None };
        for (line, modified, expected) in [
            ("gl.allocate_shared_memory(", 200, Rewritten),
            ("gl.allocate_shared_memory(", 50, Unknown),
            ("tl.dot(", 200, Unknown),
        ] {
            let text = SourceText::whole(line, Provenance::Embedded);
            let file = DiskSource { text, bytes: 400, modified: time(modified), is_in_place: IN_PLACE };
            assert_eq!(SourceVersion::of(&file, &compiled, time(100)), expected, "{line}");
        }
    }

    #[test]
    fn only_a_path_beyond_ascii_needs_no_recorded_size() {
        let unrecorded = |path: &str| SourceFile { path: path.into(), bytes: None, modified: None };
        assert_eq!(version(&unrecorded("/é/a.cu"), 400, 50.0, IN_PLACE), Compiled);
        assert_eq!(version(&unrecorded("/é/a.cu"), 400, 101.0, IN_PLACE), Rewritten);
        assert_eq!(version(&unrecorded("/é/a.cu"), 400, 50.0, ELSEWHERE), Unknown);
        assert_eq!(version(&unrecorded("/e/a.cu"), 400, 50.0, IN_PLACE), Unknown);
    }
}
