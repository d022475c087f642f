//! Walks protobuf messages in place. A launch is a megabyte of which we want a few kilobytes, so
//! fields are borrowed and skipped where a generated decoder would copy them.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::input::formats::ImportError;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Integer(u64),
    Real(f64),
    Message(Message<'a>),
}

#[derive(Clone, Copy, Default)]
pub struct Message<'a>(pub &'a [u8]);

impl<'a> Message<'a> {
    /// Field numbers and values. A damaged field ends them with an error.
    pub fn checked_fields(mut self) -> impl Iterator<Item = Result<(u32, Value<'a>), ImportError>> {
        std::iter::from_fn(move || {
            (!self.0.is_empty()).then(|| {
                self.next_field().ok_or_else(|| {
                    self.0 = &[];
                    ImportError::Damaged("a message does not follow the protobuf format")
                })
            })
        })
    }

    /// The fields up to any damage, for parts that an answer can do without.
    pub fn fields(self) -> impl Iterator<Item = (u32, Value<'a>)> {
        self.checked_fields().map_while(Result::ok)
    }

    pub fn messages(self, number: u32) -> impl Iterator<Item = Self> {
        self.fields().filter_map(move |field| match field {
            (found, Value::Message(message)) if found == number => Some(message),
            _ => None,
        })
    }

    /// An absent message reads as an empty one.
    pub fn message(self, number: u32) -> Self {
        self.messages(number).next().unwrap_or_default()
    }

    pub fn integer(self, number: u32) -> Option<u64> {
        self.fields().find_map(|field| match field {
            (found, Value::Integer(value)) if found == number => Some(value),
            _ => None,
        })
    }

    pub fn text(self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.0)
    }

    fn next_field(&mut self) -> Option<(u32, Value<'a>)> {
        let (number, wire_type) = decode_key(&mut self.0).ok()?;
        let value = match wire_type {
            WireType::Varint => Value::Integer(decode_varint(&mut self.0).ok()?),
            WireType::SixtyFourBit => Value::Real(f64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?)),
            WireType::ThirtyTwoBit => Value::Real(f32::from_le_bytes(self.0.split_off(..4)?.try_into().ok()?).into()),
            WireType::LengthDelimited => {
                let length = decode_varint(&mut self.0).ok()?.try_into().ok()?;
                Value::Message(Self(self.0.split_off(..length)?))
            }
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        Some((number, value))
    }
}
