//! Pieces of the page that kernels often share, each kept once.

use std::marker::PhantomData;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::Error;
use serde_json::value::{RawValue, to_raw_value};

/// The position of a `T` among the parts.
#[derive(Serialize)]
#[serde(transparent, bound = "")]
pub struct PartIndex<T: ?Sized> {
    position: usize,
    #[serde(skip)]
    kind: PhantomData<T>,
}

impl<T: ?Sized> Clone for PartIndex<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for PartIndex<T> {}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct PartTable {
    all: Vec<Box<RawValue>>,
    #[serde(skip)]
    known: FxHashMap<String, usize>,
    #[serde(skip)]
    bytes: usize,
}

impl PartTable {
    pub fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<PartIndex<T>, Error> {
        let raw = to_raw_value(value)?;
        let position = *self.known.entry(raw.get().to_owned()).or_insert(self.all.len());
        if position == self.all.len() {
            self.bytes += raw.get().len();
            self.all.push(raw);
        }
        Ok(PartIndex { position, kind: PhantomData })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
