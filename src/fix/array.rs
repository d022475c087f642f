//! A run of shared memory that the kernel uses as one array.

use std::ops::Range;

use super::declaration::{Declaration, is_identifier};
use crate::correlate::Access;
use crate::expr::type_bytes;
use crate::profile::AccessId;

#[derive(Clone, Debug)]
pub struct Array {
    pub name: Option<String>,
    pub addresses: Range<u32>,
    /// Whether it lies in memory whose size is a launch parameter.
    pub is_dynamic: bool,
    pub declaration: Option<Declaration>,
    /// The accesses that replay placed in it.
    pub members: Vec<AccessId>,
    /// Accesses without known addresses that may touch it.
    pub suspects: Vec<AccessId>,
}

impl Array {
    pub fn bytes(&self) -> u32 {
        self.addresses.end - self.addresses.start
    }

    /// As declared, outermost first; none if the declaration is unknown.
    pub fn dimensions(&self) -> &[Option<u32>] {
        self.declaration.as_ref().map_or(&[], |declaration| &declaration.dimensions)
    }

    pub fn rank(&self) -> usize {
        self.dimensions().len()
    }

    /// Whether the source line of an access has its name.
    pub(super) fn is_named_by(&self, access: &Access<'_>) -> bool {
        self.name.as_ref().is_some_and(|name| mentions(access, name))
    }

    /// The size of what its index counts, unless it is one struct.
    pub fn element_bytes(&self) -> Option<u32> {
        self.declaration.as_ref().filter(|declaration| !declaration.dimensions.is_empty())?.element_bytes
    }

    /// The element's type, if that is a struct of the author's.
    pub fn struct_name(&self) -> Option<&str> {
        let name = &self.declaration.as_ref()?.type_name;
        (type_bytes(name).is_none() && self.element_bytes()? > 8).then_some(name)
    }

    /// Bytes in the innermost row, for two dimensions or more.
    pub fn row_bytes(&self) -> Option<u32> {
        let [_, .., columns] = self.dimensions()[..] else { return None };
        self.element_bytes()?.checked_mul(columns?)
    }
}

pub(super) fn mentions(access: &Access<'_>, name: &str) -> bool {
    !name.is_empty() && access.source.is_some_and(|text| text.split(|c| !is_identifier(c)).any(|word| word == name))
}
