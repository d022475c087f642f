//! Walks protobuf messages in place. A launch is a megabyte of which we want a few kilobytes, so
//! fields are borrowed and skipped where a generated decoder would copy them.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::input::formats::ImportError;

#[derive(Clone, Copy)]
pub enum WireValue<'a> {
    Integer(u64),
    Real(f64),
    Message(WireMessage<'a>),
}

#[derive(Clone, Copy, Default)]
pub struct WireMessage<'a>(pub &'a [u8]);

impl<'a> WireMessage<'a> {
    /// Field numbers and values. A damaged field ends them with an error.
    pub fn checked_fields(mut self) -> impl Iterator<Item = Result<(u32, WireValue<'a>), ImportError>> {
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
    pub fn fields(self) -> impl Iterator<Item = (u32, WireValue<'a>)> {
        self.checked_fields().map_while(Result::ok)
    }

    pub fn messages(self, number: u32) -> impl Iterator<Item = Self> {
        self.fields().filter_map(move |field| match field {
            (found, WireValue::Message(message)) if found == number => Some(message),
            _ => None,
        })
    }

    /// An absent message reads as an empty one.
    pub fn message(self, number: u32) -> Self {
        self.messages(number).next().unwrap_or_default()
    }

    pub fn integer(self, number: u32) -> Option<u64> {
        self.fields().find_map(|field| match field {
            (found, WireValue::Integer(value)) if found == number => Some(value),
            _ => None,
        })
    }

    pub fn text(self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.0)
    }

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
