//! Gives the arrays of a Numba or Gluon kernel the names and shapes that its script declares.
//!
//! The compiled code does not have those names. So an array is known by its accesses, which all stand on lines that use it.

use std::sync::Arc;

use super::array::{ArrayDeclaration, PlacedArray, ScriptDeclaration};
use crate::profile::{AccessId, Launch};
use crate::python::{self, PythonArray};
use crate::sass::SharedAccesses;

/// Names each of the `arrays` for which the kernel's script has just one declaration.
pub fn name_arrays(arrays: &mut Vec<PlacedArray>, launch: &Launch, accesses: &SharedAccesses<'_>) {
    let Some(script) = launch.kernel_file().filter(|path| python::is_script(path)) else { return };
    let Some(text) = launch.sources.whole_text(script) else { return };
    let declarations = python::shared_arrays(&text, launch.name.function(), launch.block);
    let uses = |declared: &PythonArray, access: &AccessId| {
        accesses[access].site.chain.iter().any(|place| place.file == *script && declared.is_used_on(place.line))
    };
    let mut remainders = Vec::new();
    for array in arrays.iter_mut() {
        let (own, other): (Vec<_>, Vec<_>) =
            array.accesses.iter().partition(|access| declarations.iter().any(|declared| uses(declared, access)));
        let fits =
            |declared: &&PythonArray| own.iter().all(|access| uses(declared, access)) && has_size_of(declared, array);
        let [declared] = Vec::from_iter(declarations.iter().filter(fits))[..] else { continue };
        if own.is_empty() {
            continue;
        }
        // Gluon's compiler uses the same bytes for its own ends at other times.
        if declared.gluon_layout().is_some() && !other.is_empty() {
            remainders.push(PlacedArray { accesses: other, ..array.clone() });
            array.accesses = own;
        }
        declare(array, declared, script);
    }
    arrays.append(&mut remainders);
}

/// Whether a declaration can be that of `array`. Numba's arrays have a compiled size, and Gluon's only the bytes that were touched.
fn has_size_of(declared: &PythonArray, array: &PlacedArray) -> bool {
    declared.gluon_layout().is_some() || declared.bytes().is_none_or(|bytes| bytes == array.bytes() || bytes == 0)
}

fn declare(array: &mut PlacedArray, declared: &PythonArray, script: &Arc<str>) {
    array.name = Some(declared.name.clone());
    if declared.bytes().is_some_and(|bytes| bytes > 0) {
        array.declaration = Some(ArrayDeclaration {
            buffers: Vec::new(),
            struct_name: None,
            element_bytes: declared.element_bytes,
            dimensions: declared.dimensions.clone(),
            contradiction: None,
        });
    }
    array.in_script = Some(ScriptDeclaration { script: script.clone(), array: declared.clone() });
}
