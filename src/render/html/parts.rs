//! This keeps the page small. Launches of one kernel mostly show the same source, bank maps and patches, so each such
//! part is stored once in a table, and everything else refers to it by its position.

use std::marker::PhantomData;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::Error;
use serde_json::value::{RawValue, to_raw_value};

/// The position of a `T` in the [`PartTable`]. In the JSON it is a plain number.
#[derive(Serialize)]
#[serde(transparent, bound = "")]
pub struct PartIndex<T: ?Sized> {
    position: usize,
    #[serde(skip)]
    kind: PhantomData<T>,
}

// Deriving these two would require `T` to be `Copy`.
impl<T: ?Sized> Clone for PartIndex<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for PartIndex<T> {}

/// All the different parts of a page. In the JSON it is an array.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct PartTable {
    parts: Vec<Box<RawValue>>,
    /// The position of each part, by its JSON text.
    #[serde(skip)]
    positions: FxHashMap<String, usize>,
    #[serde(skip)]
    bytes: usize,
}

impl PartTable {
    /// Adds `value`, unless a part with the same JSON is there already, and returns its position.
    pub fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<PartIndex<T>, Error> {
        let raw = to_raw_value(value)?;
        let position = *self.positions.entry(raw.get().to_owned()).or_insert(self.parts.len());
        if position == self.parts.len() {
            self.bytes += raw.get().len();
            self.parts.push(raw);
        }
        Ok(PartIndex { position, kind: PhantomData })
    }

    /// The size of all the parts as JSON.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
