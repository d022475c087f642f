//! A layout in the terms of the array's author: a dimension, an index, a CuTe swizzle.

use super::array::Array;
use super::layout::{Key, Layout};
use crate::replay::Argument;

/// What to type.
pub struct Advice {
    pub change: String,
    /// The new place of element `i`, counted from the start of the array.
    pub index: String,
    /// The size of an element in `index` and `cute`.
    pub element_bytes: u32,
    pub cute: Option<String>,
}

/// `value / divisor`, as a shift where it can be one.
fn quotient(value: &str, divisor: u32) -> String {
    match divisor {
        1 => value.to_owned(),
        _ if divisor.is_power_of_two() => format!("({value} >> {})", divisor.ilog2()),
        _ => format!("({value} / {divisor})"),
    }
}

fn product(value: &str, factor: u32) -> String {
    if factor == 1 { value.to_owned() } else { format!("{value} * {factor}") }
}

/// `arguments` are the kernel's known ones, of which one may be the pitch.
pub fn advise(array: &Array, layout: Layout, arguments: &[Argument]) -> Advice {
    // The index counts elements where the layout moves whole ones, and else bytes.
    let moves_whole =
        |bytes: &u32| layout.row_bytes().is_multiple_of(*bytes) && layout.whole_bytes().is_multiple_of(*bytes);
    let element_bytes = array.element_bytes().filter(moves_whole).unwrap_or(1);
    let name = array.name.as_ref().map_or_else(
        || format!("the array at shared address {:#x}", array.addresses.start),
        |name| format!("`{name}`"),
    );
    let terms = Terms { array, name, element_bytes, row: layout.row_bytes() / element_bytes };
    let (change, index, cute) = match layout {
        Layout::Pad { row_bytes, pad_bytes } => {
            let index = format!("i + {}", product(&quotient("i", terms.row), pad_bytes / element_bytes));
            (terms.pad(row_bytes, pad_bytes, &index, layout, arguments), index, None)
        }
        Layout::Swizzle { row_bytes, chunk_bytes, bits, key } => {
            terms.swizzle(row_bytes, chunk_bytes / element_bytes, bits, key)
        }
        Layout::Transpose { row_bytes, field_bytes, rows } => {
            let (row, field) = (terms.row, field_bytes / element_bytes);
            let index = match field {
                1 => format!("i % {row} * {rows} + i / {row}"),
                _ => format!("(i % {row} / {field} * {rows} + i / {row}) * {field} + i % {field}"),
            };
            let change = match array.struct_name().filter(|_| array.element_bytes() == Some(row_bytes)) {
                Some(name) => {
                    format!("make {} a struct of arrays, with one array for each field of `{name}`", terms.name)
                }
                None => {
                    format!("swap the dimensions of {}, to [{row}][{rows}], and the indexes of each access", terms.name)
                }
            };
            (change, index, None)
        }
    };
    Advice { change, index, element_bytes, cute }
}

struct Terms<'a> {
    array: &'a Array,
    name: String,
    element_bytes: u32,
    /// Elements in the layout's row.
    row: u32,
}

impl Terms<'_> {
    fn noun(&self) -> &'static str {
        if self.element_bytes == 1 { "byte" } else { "element" }
    }

    fn moved(&self, index: &str) -> String {
        format!(
            "keep {} i of {}{} at `{index}`",
            self.noun(),
            self.name,
            if self.array.rank() > 1 { ", taken as flat," } else { "" }
        )
    }

    fn pad(&self, row_bytes: u32, pad_bytes: u32, index: &str, layout: Layout, arguments: &[Argument]) -> String {
        let (array, name, pad) = (self.array, &self.name, pad_bytes / self.element_bytes);
        let pitch = arguments.iter().find(|argument| argument.value == i64::from(self.row) && self.element_bytes > 1);
        if let Some(kind) = array.struct_name().filter(|_| array.element_bytes() == Some(row_bytes)) {
            format!(
                "add {pad_bytes} bytes of padding to `{kind}`, so that each element of {name} takes {} bytes",
                row_bytes + pad_bytes
            )
        } else if let (true, Some(declaration)) = (
            array.row_bytes() == Some(row_bytes) && array.element_bytes() == Some(self.element_bytes),
            &array.declaration,
        ) {
            let outer = declaration.dimensions[..declaration.dimensions.len() - 1].iter();
            let outer: String = outer.map(|size| size.map_or("[…]".to_owned(), |size| format!("[{size}]"))).collect();
            format!("pad each row of {name} by {pad_bytes} bytes, `{outer}[{}]`", self.row + pad)
        } else if let Some(pitch) = pitch.filter(|_| array.is_dynamic) {
            format!(
                "pad each row of {name} by {pad_bytes} bytes: a pitch of {} where argument {} is {}",
                self.row + pad,
                pitch.name,
                self.row
            )
        } else {
            let length = array.bytes().saturating_add(layout.extra_bytes(array.bytes())).div_ceil(self.element_bytes);
            format!(
                "leave {pad_bytes} bytes free after every {row_bytes} (a pitch of {} bytes): {}, {length} {}s in all",
                row_bytes + pad_bytes,
                self.moved(index),
                self.noun()
            )
        }
    }

    fn swizzle(&self, row_bytes: u32, chunk: u32, bits: u32, kind: Key) -> (String, String, Option<String>) {
        let mask = (1_u32 << bits) - 1;
        let key = |value: &str, row: u32| {
            let number = quotient(value, row);
            let number = match kind {
                Key::Low => number,
                Key::Folded => format!("({number} ^ {})", quotient(value, row << bits)),
                Key::Repeated => return format!("(({number} & 1) * {})", mask * chunk),
            };
            if chunk == 1 {
                format!("({number} & {mask})")
            } else {
                format!("(({number} & {mask}) << {})", chunk.ilog2())
            }
        };
        let index = format!("i ^ {}", key("i", self.row));
        let cute = (self.row.is_power_of_two() && kind == Key::Low)
            .then(|| format!("Swizzle<{bits},{},{}>", chunk.ilog2(), (self.row / chunk).ilog2()));
        // With more dimensions, the row's number would have to run on through the outer ones.
        let declared = self.array.row_bytes().filter(|&declared| {
            self.array.rank() == 2
                && self.array.element_bytes() == Some(self.element_bytes)
                && row_bytes.is_multiple_of(declared)
                && declared.is_multiple_of((self.element_bytes * chunk) << bits)
        });
        let change = match declared {
            Some(declared) => {
                format!("keep column x of row y of {} at `x ^ {}`", self.name, key("y", row_bytes / declared))
            }
            None => self.moved(&index),
        };
        (change, index, cute)
    }
}
