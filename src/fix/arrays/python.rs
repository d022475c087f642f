//! Gives the arrays of a Numba or Gluon kernel the names and shapes that its script declares.
//!
//! The compiled code does not have those names. So an array is known by its accesses, which all stand on lines that use it.

use std::sync::Arc;

use super::array::{AlikeArray, ArrayDeclaration, PlacedArray, ScriptDeclaration};
use crate::profile::{AccessId, Launch};
use crate::python::{self, KernelContext, PythonArray};
use crate::sass::SharedAccesses;

/// Names each of the `arrays` that the kernel's script declares.
pub fn name_arrays(arrays: &mut Vec<PlacedArray>, launch: &Launch, accesses: &SharedAccesses<'_>) {
    let Some(script) = launch.kernel_file().filter(|path| python::is_script(path)) else { return };
    let Some(text) = launch.sources.whole_text(script) else { return };
    let others = launch.sources.0.iter().filter(|(path, _)| python::is_script(path) && *path != script);
    let other_scripts = Vec::from_iter(others.map(|(_, text)| text.joined()));
    let kernel = KernelContext { name: launch.name.function(), block: launch.block, other_scripts: &other_scripts };
    let naming = ArrayNaming { script, declarations: python::shared_arrays(&text, kernel), accesses };
    *arrays = std::mem::take(arrays).into_iter().flat_map(|array| naming.declared_parts(array)).collect();
    join_buffers(arrays);
}

struct ArrayNaming<'a> {
    script: &'a Arc<str>,
    declarations: Vec<PythonArray>,
    accesses: &'a SharedAccesses<'a>,
}

impl ArrayNaming<'_> {
    /// Names an array. Gluon uses the same bytes for one array after another, and for its own ends, so there it is divided.
    fn declared_parts(&self, mut array: PlacedArray) -> Vec<PlacedArray> {
        let (named, mut unnamed): (Vec<_>, Vec<_>) = array
            .accesses
            .iter()
            .partition(|access| self.declarations.iter().any(|declared| self.uses(declared, access)));
        let has_all = |declared: &&PythonArray| {
            named.iter().all(|access| self.uses(declared, access)) && has_size_of(declared, &array)
        };
        let candidates = Vec::from_iter(self.declarations.iter().filter(has_all));
        let mut parts = match candidates[..] {
            _ if named.is_empty() => return vec![array],
            [only] => vec![(only, named)],
            _ => self.divided(&named).unwrap_or_default(),
        };
        // The compiler may move a load to the line that needs its value. An exchange of its own would store first.
        let is_load = |access: &AccessId| self.accesses[access].op.is_some_and(|op| op.kind.is_load());
        if let [(only, accesses)] = &mut parts[..]
            && (only.gluon_layout().is_none() || unnamed.iter().all(is_load))
        {
            accesses.append(&mut unnamed);
            accesses.sort();
        }
        let declare = |(declared, accesses)| self.declared(PlacedArray { accesses, ..array.clone() }, declared);
        let mut arrays = Vec::from_iter(parts.into_iter().map(declare));
        if !arrays.is_empty() {
            array.accesses = unnamed;
        }
        if !array.accesses.is_empty() {
            arrays.push(array);
        }
        arrays
    }

    fn uses(&self, declared: &PythonArray, access: &AccessId) -> bool {
        self.accesses[access]
            .site
            .chain
            .iter()
            .any(|place| place.file == *self.script && declared.is_used_on(place.line))
    }

    /// The accesses of each array of Gluon's, if the line of each access uses just one.
    fn divided(&self, accesses: &[AccessId]) -> Option<Vec<(&PythonArray, Vec<AccessId>)>> {
        let of_gluon = self.declarations.iter().filter(|declared| declared.gluon_layout().is_some());
        let own = |declared| Vec::from_iter(accesses.iter().copied().filter(|access| self.uses(declared, access)));
        let parts =
            Vec::from_iter(of_gluon.map(|declared| (declared, own(declared))).filter(|(_, own)| !own.is_empty()));
        (parts.iter().map(|(_, own)| own.len()).sum::<usize>() == accesses.len()).then_some(parts)
    }

    fn declared(&self, mut array: PlacedArray, declared: &PythonArray) -> PlacedArray {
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
        array.in_script = Some(ScriptDeclaration { script: self.script.clone(), array: declared.clone() });
        array
    }
}

/// Makes one array of those that have the same declaration, as the stages of a pipeline do. One edit changes them all.
fn join_buffers(arrays: &mut Vec<PlacedArray>) {
    let declaration = |array: &PlacedArray| Some((array.name.clone(), array.in_script.as_ref()?.array.line));
    for array in std::mem::take(arrays) {
        let first =
            arrays.iter_mut().find(|first| first.in_script.is_some() && declaration(first) == declaration(&array));
        match first {
            Some(first) => {
                first.alike_arrays.push(AlikeArray { name: None, addresses: array.addresses });
                first.accesses.extend(array.accesses);
                first.accesses.sort();
            }
            None => arrays.push(array),
        }
    }
}

/// Whether a declaration can be that of `array`. Numba's arrays have a compiled size, and Gluon's only the bytes that were touched.
fn has_size_of(declared: &PythonArray, array: &PlacedArray) -> bool {
    declared.gluon_layout().is_some() || declared.bytes().is_none_or(|bytes| bytes == array.bytes() || bytes == 0)
}
