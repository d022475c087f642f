//! Lets nvcc compile a kernel that stands in a Python string. nvcc is given the string's view, under the script's name.

use std::path::PathBuf;

use super::flags::{Flag, device_code_flags, is_inert};
use crate::cuda::includes;
use crate::profile::{Launch, Provenance, SourceText};
use crate::python::KernelString;

/// The flags that stand for what a framework adds to a string: the macros that the script passes as options, and the headers that
/// are included before it.
pub fn flags_of_string(string: &KernelString, launch: &Launch) -> Vec<Flag> {
    let script = launch.sources.whole_text(&string.script).unwrap_or_default();
    let mut flags = device_code_flags(&string.macro_options, &PathBuf::new());
    if let Some((_, generated)) = &string.generated {
        let own = Vec::from_iter(includes(&script));
        let generated = generated.joined();
        let added = includes(&generated).filter(|name| !own.contains(name) && is_inert(name));
        flags.extend(added.map(|name| Flag::PreInclude(name.into())));
    }
    flags
}

/// What nvcc compiles in place of the `script` that holds a launch's kernel. Returns `None` if the string is not in it.
pub fn code_of_string(script: &[u8], launch: &Launch) -> Option<Vec<u8>> {
    let string = KernelString::around(&launch.sources, launch.kernel_line()?)?;
    let script = SourceText::whole(&String::from_utf8_lossy(script), Provenance::Unconfirmed).joined();
    let mut lines = Vec::from_iter(string.string.in_patched(&script)?.view().into_values());
    // NVRTC is told from outside which instances of a template to make. The name comes from a report, so it must stay a name.
    let name = &launch.name.plain;
    let is_only_a_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "_:<>(),- ".contains(c));
    if name.ends_with('>') && is_only_a_name {
        lines.push(format!("auto smemlens_instance = &{name};"));
    }
    Some((lines.join("\n") + "\n").into_bytes())
}
