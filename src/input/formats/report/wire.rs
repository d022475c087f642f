//! Walks protobuf messages in place, without a schema.
//!
//! A launch is a megabyte of which only a few kilobytes are needed. So fields are borrowed or skipped, where a
//! generated decoder would copy them. Each lookup scans the message from its start.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::input::formats::ImportError;

/// The value of one field.
#[derive(Clone, Copy)]
pub enum WireValue<'a> {
    /// A varint.
    Integer(u64),
    /// A field of 32 or 64 bits, read as a float.
    Real(f64),
    /// A length-delimited field: a nested message, a string or raw bytes.
    Message(WireMessage<'a>),
}

/// The bytes of a message, or of any other length-delimited field.
#[derive(Clone, Copy, Default)]
pub struct WireMessage<'a>(pub &'a [u8]);

impl<'a> WireMessage<'a> {
    /// The number and value of each field. A damaged field yields an error, and ends the iteration.
    pub fn checked_fields(mut self) -> impl Iterator<Item = Result<(u32, WireValue<'a>), ImportError>> {
        std::iter::from_fn(move || {
            if self.0.is_empty() {
                return None;
            }
            let Some(field) = self.next_field() else {
                self.0 = &[];
                return Some(Err(ImportError::Damaged("a message does not follow the protobuf format")));
            };
            Some(Ok(field))
        })
    }

    /// The fields up to any damage, which is not reported. This suits the optional parts of a report.
    pub fn fields(self) -> impl Iterator<Item = (u32, WireValue<'a>)> {
        self.checked_fields().map_while(Result::ok)
    }

    /// Every length-delimited field with this number.
    pub fn messages(self, number: u32) -> impl Iterator<Item = Self> {
        self.fields().filter_map(move |field| match field {
            (found, WireValue::Message(message)) if found == number => Some(message),
            _ => None,
        })
    }

    /// The first length-delimited field with this number. An absent one reads as empty.
    pub fn message(self, number: u32) -> Self {
        self.messages(number).next().unwrap_or_default()
    }

    /// The first varint field with this number.
    pub fn integer(self, number: u32) -> Option<u64> {
        self.fields().find_map(|field| match field {
            (found, WireValue::Integer(value)) if found == number => Some(value),
            _ => None,
        })
    }

    /// The bytes as a string, with invalid UTF-8 replaced.
    pub fn text(self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.0)
    }

    /// Consumes one field. Returns `None` if it is damaged.
    fn next_field(&mut self) -> Option<(u32, WireValue<'a>)> {
        let (number, wire_type) = decode_key(&mut self.0).ok()?;
        let value = match wire_type {
            WireType::Varint => WireValue::Integer(decode_varint(&mut self.0).ok()?),
            WireType::SixtyFourBit => WireValue::Real(f64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?)),
            WireType::ThirtyTwoBit => {
                WireValue::Real(f32::from_le_bytes(self.0.split_off(..4)?.try_into().ok()?).into())
            }
            WireType::LengthDelimited => {
                let length = decode_varint(&mut self.0).ok()?.try_into().ok()?;
                WireValue::Message(Self(self.0.split_off(..length)?))
            }
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        Some((number, value))
    }
}
