//! A run of shared memory that the kernel uses as one array.

use std::ops::Range;

use super::outcome::Refusal;
use crate::cuda::{BufferId, is_identifier_character};
use crate::profile::AccessId;
use crate::sass::SharedAccess;

#[derive(Clone, Debug)]
pub struct PlacedArray {
    pub name: Option<String>,
    pub addresses: Range<u32>,
    /// Others that get the same layout: its copies in an array of structs, and arrays that share its code.
    pub twins: Vec<AlikeArray>,
    /// Whether it lies in memory whose size is a launch parameter.
    pub is_dynamic: bool,
    pub declaration: Option<ArrayDeclaration>,
    /// The accesses that replay placed in it.
    pub members: Vec<AccessId>,
    /// Accesses without known addresses that may touch it.
    pub suspects: Vec<AccessId>,
}

#[derive(Clone, Debug)]
pub struct AlikeArray {
    /// None for a copy.
    pub name: Option<String>,
    pub addresses: Range<u32>,
}

/// What the source says of an array.
#[derive(Clone, Debug)]
pub struct ArrayDeclaration {
    /// Its own, then those of its twins.
    pub buffers: Vec<BufferId>,
    /// Of an element that is a struct of the author's.
    pub struct_name: Option<String>,
    pub element_bytes: Option<u32>,
    /// Outermost first.
    pub dimensions: Vec<Option<u32>>,
    /// Where the compiled code contradicts the source.
    pub doubt: Option<Refusal>,
}

impl PlacedArray {
    pub(super) fn unnamed(addresses: Range<u32>, members: Vec<AccessId>) -> Self {
        Self {
            name: None,
            addresses,
            twins: Vec::new(),
            is_dynamic: false,
            declaration: None,
            members,
            suspects: Vec::new(),
        }
    }

    pub fn bytes(&self) -> u32 {
        self.addresses.end - self.addresses.start
    }

    /// Its own addresses, then those of its twins.
    pub fn ranges(&self) -> impl Iterator<Item = &Range<u32>> + Clone {
        std::iter::once(&self.addresses).chain(self.twins.iter().map(|twin| &twin.addresses))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.name.iter().chain(self.twins.iter().flat_map(|twin| &twin.name)).map(String::as_str)
    }

    /// Where the one of its ranges starts that holds an address.
    pub fn start_around(&self, address: u32) -> Option<u32> {
        self.ranges().find(|range| range.contains(&address)).map(|range| range.start)
    }

    pub fn buffers(&self) -> &[BufferId] {
        self.declaration.as_ref().map_or(&[], |declaration| &declaration.buffers)
    }

    /// As declared, outermost first; none if the declaration is unknown.
    pub fn dimensions(&self) -> &[Option<u32>] {
        self.declaration.as_ref().map_or(&[], |declaration| &declaration.dimensions)
    }

    pub fn rank(&self) -> usize {
        self.dimensions().len()
    }

    /// Whether the source line of an access has its name.
    pub(super) fn is_named_by(&self, access: &SharedAccess<'_>) -> bool {
        self.names().any(|name| mentions(access, name))
    }

    /// The size of what its index counts, unless it is one struct.
    pub fn element_bytes(&self) -> Option<u32> {
        self.declaration.as_ref().filter(|declaration| !declaration.dimensions.is_empty())?.element_bytes
    }

    pub fn struct_name(&self) -> Option<&str> {
        self.declaration.as_ref().filter(|_| self.element_bytes().is_some())?.struct_name.as_deref()
    }

    /// Bytes in the innermost row, for two dimensions or more.
    pub fn row_bytes(&self) -> Option<u32> {
        let [_, .., columns] = self.dimensions()[..] else { return None };
        self.element_bytes()?.checked_mul(columns?)
    }
}

pub(super) fn mentions(access: &SharedAccess<'_>, name: &str) -> bool {
    !name.is_empty()
        && access.source.is_some_and(|text| text.split(|c| !is_identifier_character(c)).any(|word| word == name))
}
