//! A kernel's parameters, from the attributes in its `.nv.info` section.

use crate::profile::Parameter;

/// `EIATTR_PARAM_CBANK`
const BANK: u8 = 0x0a;
/// `EIATTR_KPARAM_INFO`
const PARAMETER: u8 = 0x17;
/// `EIATTR_KPARAM_INFO_V2`, of kernels with over 4 KB of parameters.
const LARGE_PARAMETER: u8 = 0x45;
/// The format whose value follows a length; the others take four bytes in all.
const SIZED_VALUE: u8 = 4;

#[derive(Default)]
pub struct Parameters {
    pub list: Vec<Parameter>,
    /// Where they start in constant bank 0.
    pub base: Option<u32>,
}

pub fn read(mut info: &[u8]) -> Option<Parameters> {
    let mut numbered = Vec::new();
    let mut base = None;
    while let Some((&[format, tag, low, high], rest)) = info.split_first_chunk() {
        let length = if format == SIZED_VALUE { u16::from_le_bytes([low, high]) } else { 0 };
        let (value, rest) = rest.split_at_checked(length.into())?;
        let half = |at: usize| Some(u32::from(u16::from_le_bytes(*value.get(at..)?.first_chunk()?)));
        match tag {
            BANK => base = half(4),
            PARAMETER => numbered.push((half(4)?, Parameter { offset: half(6)?, bytes: half(10)? >> 2 })),
            LARGE_PARAMETER => numbered.push((half(4)?, Parameter { offset: half(6)?, bytes: half(8)? })),
            _ => {}
        }
        info = rest;
    }
    numbered.sort_by_key(|&(ordinal, _)| ordinal);
    Some(Parameters { list: numbered.into_iter().map(|(_, parameter)| parameter).collect(), base })
}
