//! The types of the source, and how they lie in memory.

use std::sync::Arc;

use super::syntax::{Declarator, Record};
use super::term::Term;
use crate::expr::type_bytes;

const WIDEST_ALIGNMENT: u32 = 16;

#[derive(Clone, Debug)]
pub enum Type {
    Unknown,
    /// That of whatever it is given.
    Auto,
    Scalar {
        name: Arc<str>,
        bytes: u32,
    },
    Struct(Arc<Struct>),
    Array(Arc<Type>, Option<Term>),
    Pointer(Arc<Type>),
}

#[derive(Debug)]
pub struct Struct {
    pub name: String,
    /// None for one of CUDA's vectors.
    pub definition: Option<Arc<Record>>,
    pub bytes: Option<u32>,
    pub alignment: u32,
    pub members: Vec<Member>,
    pub constants: Vec<(String, Term)>,
    pub aliases: Vec<(String, Type)>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub member_type: Type,
    pub offset: Option<u32>,
    pub declarator: Option<Declarator>,
}

impl Type {
    /// One that C++ or CUDA defines.
    pub fn built_in(name: &str) -> Self {
        let Some(bytes) = type_bytes(name) else { return Self::Unknown };
        let vector = name.split_at_checked(name.len() - 1).and_then(|(element, count)| {
            let count = count
                .parse::<u32>()
                .ok()
                .filter(|&count| type_bytes(element).map(|each| each * count) == Some(bytes))?;
            Some((element, count))
        });
        let Some((element, count)) = vector else { return Self::Scalar { name: name.into(), bytes } };
        let member = |(position, member): (u32, &str)| Member {
            name: member.to_owned(),
            member_type: Self::Scalar { name: element.into(), bytes: bytes / count },
            offset: Some(position * bytes / count),
            declarator: None,
        };
        Self::Struct(Arc::new(Struct {
            name: name.to_owned(),
            definition: None,
            bytes: Some(bytes),
            alignment: if count == 3 { bytes / count } else { bytes.min(WIDEST_ALIGNMENT) },
            members: (0..count).zip(["x", "y", "z", "w"]).map(member).collect(),
            constants: Vec::new(),
            aliases: Vec::new(),
        }))
    }

    pub fn bytes(&self) -> Option<u32> {
        match self {
            Self::Unknown | Self::Auto => None,
            Self::Scalar { bytes, .. } => Some(*bytes),
            Self::Struct(definition) => definition.bytes,
            Self::Array(element, length) => element.bytes()?.checked_mul(length.as_ref()?.size()?),
            Self::Pointer(_) => Some(8),
        }
    }

    pub fn alignment(&self) -> u32 {
        match self.element() {
            Self::Struct(definition) => definition.alignment,
            element => element.bytes().map_or(WIDEST_ALIGNMENT, |bytes| 1 << bytes.trailing_zeros().min(4)),
        }
    }

    /// What is left after all subscripts.
    pub fn element(&self) -> &Self {
        match self {
            Self::Array(element, _) => element.element(),
            _ => self,
        }
    }

    /// Outermost first. A length may be left out.
    pub fn dimensions(&self) -> Vec<Option<&Term>> {
        match self {
            Self::Array(element, length) => std::iter::once(length.as_ref()).chain(element.dimensions()).collect(),
            _ => Vec::new(),
        }
    }

    pub fn lengths(&self) -> Vec<Option<u32>> {
        self.dimensions().into_iter().map(|length| length?.size()).collect()
    }

    pub fn rank(&self) -> usize {
        self.dimensions().len()
    }

    pub fn is_laid_out_as(&self, other: &Self) -> bool {
        self.lengths() == other.lengths() && self.element().bytes() == other.element().bytes()
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Scalar { name, .. } => Some(name),
            Self::Struct(definition) => Some(&definition.name),
            _ => None,
        }
    }

    /// The same array, of another element.
    pub fn with_element(&self, element: Self) -> Self {
        match self {
            Self::Array(inner, length) => Self::Array(Arc::new(inner.with_element(element)), length.clone()),
            _ => element,
        }
    }
}

impl Struct {
    /// Gives each member its offset.
    pub fn lay_out(record: &Arc<Record>, declared: Vec<(&Declarator, Type)>) -> Self {
        let mut members = Vec::new();
        let (mut end, mut alignment) = (record.is_plain.then_some(0_u32), record.alignment.unwrap_or(1));
        for (declarator, member_type) in declared {
            let own_alignment = member_type.alignment().max(declarator.alignment.unwrap_or(1));
            let offset =
                if record.is_union { Some(0) } else { end.and_then(|end| end.checked_next_multiple_of(own_alignment)) };
            end = (|| Some(offset?.checked_add(member_type.bytes()?)?.max(end?)))();
            alignment = alignment.max(own_alignment);
            match member_type {
                Type::Struct(inner) if declarator.name.is_empty() => {
                    let moved = |member: &Member| Member {
                        offset: (|| offset?.checked_add(member.offset?))(),
                        ..member.clone()
                    };
                    members.extend(inner.members.iter().map(moved));
                }
                _ => members.push(Member {
                    name: declarator.name.clone(),
                    member_type,
                    offset,
                    declarator: Some(declarator.clone()),
                }),
            }
        }
        Self {
            name: record.name.clone().unwrap_or_default(),
            definition: Some(record.clone()),
            bytes: end.and_then(|end| end.max(1).checked_next_multiple_of(alignment)),
            alignment,
            members,
            constants: Vec::new(),
            aliases: Vec::new(),
        }
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }
}
