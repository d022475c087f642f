//! Defines [`PlacedArray`], the unit that gets a new layout: a range of shared addresses with the accesses to it.

use std::ops::Range;
use std::sync::Arc;

use crate::cuda::{BufferId, is_identifier_character};
use crate::fix::refusal::Refusal;
use crate::profile::{AccessId, Location};
use crate::python::{GluonLayout, PythonArray};
use crate::sass::SharedAccess;

/// A range of shared memory that the kernel uses as one array.
#[derive(Clone, Debug)]
pub struct PlacedArray {
    pub name: Option<String>,
    /// The byte addresses that the array covers in the block's shared memory.
    pub addresses: Range<u32>,
    /// The other ranges of addresses that must get the same layout as this one.
    pub alike_arrays: Vec<AlikeArray>,
    /// Whether the array lies in dynamic shared memory, whose size is a launch parameter.
    pub is_dynamic: bool,
    /// Whether the kernel uses no other array.
    pub is_alone: bool,
    /// Whether wmma loads or stores matrices in the array. It takes only a pointer and a leading dimension, so it
    /// cannot follow a swizzle.
    pub is_used_by_wmma: bool,
    /// What the source says of the array, or `None` if it was found without the source.
    pub declaration: Option<ArrayDeclaration>,
    /// What a Python script says of the array, if Numba or Gluon declares it.
    pub in_script: Option<ScriptDeclaration>,
    /// The accesses that replay placed in the array.
    pub accesses: Vec<AccessId>,
    /// The accesses whose addresses are unknown and that may touch the array.
    pub suspects: Vec<AccessId>,
}

/// An *alike array*, which is a range that must get the same layout as a [`PlacedArray`]. It is another copy of that
/// array in an array of structs, or another array that the same code indexes.
#[derive(Clone, Debug)]
pub struct AlikeArray {
    /// The other array's name, or `None` for a copy.
    pub name: Option<String>,
    pub addresses: Range<u32>,
}

/// What the source says of an array.
#[derive(Clone, Debug)]
pub struct ArrayDeclaration {
    /// The array's own buffer, then those of its alike arrays.
    pub buffers: Vec<BufferId>,
    /// The name of the element's type, if that is a struct and not one of CUDA's own types.
    pub struct_name: Option<String>,
    pub element_bytes: Option<u32>,
    /// The length of each dimension, outermost first, or `None` where it is unknown.
    pub dimensions: Vec<Option<u32>>,
    /// Where the compiled code contradicts the source. No patch is written for such an array.
    pub contradiction: Option<Refusal>,
}

/// An array as a Python script declares it.
#[derive(Clone, Debug)]
pub struct ScriptDeclaration {
    pub script: Arc<str>,
    pub array: PythonArray,
}

impl ScriptDeclaration {
    pub fn location(&self) -> Location {
        Location { file: self.script.clone(), line: self.array.line }
    }
}

impl PlacedArray {
    /// An array of which only the addresses and the accesses are known.
    pub(super) fn unnamed(addresses: Range<u32>, members: Vec<AccessId>) -> Self {
        Self {
            name: None,
            addresses,
            alike_arrays: Vec::new(),
            is_dynamic: false,
            is_alone: false,
            is_used_by_wmma: false,
            declaration: None,
            in_script: None,
            accesses: members,
            suspects: Vec::new(),
        }
    }

    /// The size of the array, without its alike arrays.
    pub fn bytes(&self) -> u32 {
        self.addresses.end - self.addresses.start
    }

    /// The array's own addresses, then those of its alike arrays.
    pub fn ranges(&self) -> impl Iterator<Item = &Range<u32>> + Clone {
        std::iter::once(&self.addresses).chain(self.alike_arrays.iter().map(|alike| &alike.addresses))
    }

    /// The array's own name, then those of its alike arrays.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.name.iter().chain(self.alike_arrays.iter().flat_map(|alike| &alike.name)).map(String::as_str)
    }

    /// The first address of whichever of [`Self::ranges`] holds `address`.
    pub fn start_around(&self, address: u32) -> Option<u32> {
        self.ranges().find(|range| range.contains(&address)).map(|range| range.start)
    }

    /// The buffers in the source that the array stands for. There are none if its declaration is unknown.
    pub fn buffers(&self) -> &[BufferId] {
        self.declaration.as_ref().map_or(&[], |declaration| &declaration.buffers)
    }

    /// The declared lengths, outermost first. There are none if the declaration is unknown.
    pub fn dimensions(&self) -> &[Option<u32>] {
        self.declaration.as_ref().map_or(&[], |declaration| &declaration.dimensions)
    }

    /// The layout that the array's author gave it, if it is Gluon's.
    pub fn gluon_layout(&self) -> Option<&GluonLayout> {
        self.in_script.as_ref()?.array.gluon_layout()
    }

    /// The number of declared dimensions.
    pub fn rank(&self) -> usize {
        self.dimensions().len()
    }

    /// Whether the source line of `access` has one of the array's names.
    pub(in crate::fix) fn is_named_by(&self, access: &SharedAccess<'_>) -> bool {
        self.names().any(|name| line_has_name(access, name))
    }

    /// The size of one declared element. A variable without dimensions, such as a single struct, has none.
    pub fn element_bytes(&self) -> Option<u32> {
        let declaration = self.declaration.as_ref()?;
        if declaration.dimensions.is_empty() { None } else { declaration.element_bytes }
    }

    /// The name of the element's type, if this is an array of structs of a known size.
    pub fn struct_name(&self) -> Option<&str> {
        self.element_bytes()?;
        self.declaration.as_ref()?.struct_name.as_deref()
    }

    /// The size of the innermost row, if the array is declared with two dimensions or more.
    pub fn row_bytes(&self) -> Option<u32> {
        let [_, .., columns] = self.dimensions()[..] else { return None };
        self.element_bytes()?.checked_mul(columns?)
    }
}

/// Whether the source line of `access` has `name` as a whole identifier.
pub(super) fn line_has_name(access: &SharedAccess<'_>, name: &str) -> bool {
    !name.is_empty()
        && access.source.is_some_and(|text| text.split(|c| !is_identifier_character(c)).any(|word| word == name))
}
