//! The types of the source, and how they lie in memory.

use std::sync::Arc;

use super::syntax::{Declarator, Operator, Record};
use super::term::{Term, TermKind};
use crate::cuda::index::type_bytes;

const WIDEST_ALIGNMENT: u32 = 16;

#[derive(Clone, Debug)]
pub enum Type {
    Unknown,
    /// That of whatever it is given.
    Auto,
    Scalar {
        name: Arc<str>,
        bytes: u32,
        /// Whether another build or instance may put another type in its place.
        is_overridable: bool,
    },
    Struct(Arc<Struct>),
    Array(Arc<Type>, Option<Term>),
    Pointer(Arc<Type>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    Signed,
    Unsigned,
    Bool,
    Float,
}

/// A member as it is declared, with the value of each `alignas` on it.
pub struct DeclaredMember<'a> {
    pub declarator: &'a Declarator,
    pub field_type: Type,
    pub alignments: Vec<Term>,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub name: String,
    /// None for one of CUDA's vectors.
    pub definition: Option<Arc<Record>>,
    pub bytes: Option<u32>,
    pub alignment: u32,
    /// Whether another build or instance may give it another size or alignment.
    pub is_overridable: bool,
    pub members: Vec<StructMember>,
    pub constants: Vec<(String, Term)>,
    pub aliases: Vec<(String, Type)>,
}

#[derive(Clone, Debug)]
pub struct StructMember {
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
        let Some((element, count)) = vector else {
            return Self::Scalar { name: name.into(), bytes, is_overridable: false };
        };
        let member = |(position, member): (u32, &str)| StructMember {
            name: member.to_owned(),
            member_type: Self::Scalar { name: element.into(), bytes: bytes / count, is_overridable: false },
            offset: Some(position * bytes / count),
            declarator: None,
        };
        Self::Struct(Arc::new(Struct {
            name: name.to_owned(),
            definition: None,
            bytes: Some(bytes),
            alignment: if count == 3 { bytes / count } else { bytes.min(WIDEST_ALIGNMENT) },
            is_overridable: false,
            members: (0..count).zip(["x", "y", "z", "w"]).map(member).collect(),
            constants: Vec::new(),
            aliases: Vec::new(),
        }))
    }

    /// A type that is only known by its size here, and that goes by `name` in every build.
    pub fn overridden(&self, name: &str) -> Self {
        match (self, self.bytes()) {
            // A struct of traits has no members, and only its constants matter.
            (Self::Struct(own), _) if own.members.is_empty() => {
                let mut traits = Struct { name: name.to_owned(), ..Struct::clone(own) };
                traits.override_constants();
                Self::Struct(Arc::new(traits))
            }
            (Self::Scalar { .. } | Self::Struct(_), Some(bytes)) => {
                Self::Scalar { name: name.into(), bytes, is_overridable: true }
            }
            _ => Self::Unknown,
        }
    }

    /// Whether its size may differ in another build or instance.
    pub fn is_overridable(&self) -> bool {
        match self {
            Self::Scalar { is_overridable, .. } => *is_overridable,
            Self::Struct(definition) => definition.is_overridable,
            Self::Array(element, length) => {
                element.is_overridable() || length.as_ref().is_some_and(Term::is_overridable)
            }
            Self::Unknown | Self::Auto | Self::Pointer(_) => false,
        }
    }

    /// Its size in bytes, in terms of the constants that its lengths are written with.
    pub fn size(&self) -> Term {
        match (self, self.bytes().map(i64::from)) {
            (Self::Array(element, Some(length)), _) => length.with(Operator::Multiply, &element.size()),
            (Self::Struct(own), Some(bytes)) if let Some(record) = &own.definition => {
                Term::new(TermKind::SizeOfStruct {
                    definition: record.tokens,
                    bytes,
                    is_overridable: own.is_overridable,
                })
            }
            (_, Some(bytes)) if self.is_overridable() => Term::new(TermKind::Overridable(bytes)),
            (_, Some(bytes)) => Term::new(TermKind::Given(bytes)),
            (_, None) => Term::unknown(),
        }
    }

    /// None if it is no scalar of C++ or CUDA, or may be another in some build.
    pub fn number_kind(&self) -> Option<NumberKind> {
        let Self::Scalar { name, is_overridable: false, .. } = self else { return None };
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        Some(if has(&["float", "double", "half", "fp8", "Complex"]) {
            NumberKind::Float
        } else if has(&["bool"]) {
            NumberKind::Bool
        } else if has(&["unsigned", "size_t"]) || name.starts_with('u') {
            NumberKind::Unsigned
        } else {
            NumberKind::Signed
        })
    }

    /// What tells it from other types, however it is spelled: `unsigned` and `uint32_t`, or `half` and `__half`, have one
    /// identity. None if it is unknown, or may be another in some build.
    pub fn identity(&self) -> Option<(String, u32)> {
        let kind = match self.number_kind() {
            _ if self.is_overridable() => return None,
            Some(NumberKind::Float) | None => {
                self.name()?.trim_start_matches("__").trim_start_matches("nv_").to_owned()
            }
            Some(integer) => format!("{integer:?}"),
        };
        Some((kind, self.bytes()?))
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

    /// Whether both have the same lengths in every build, and elements of one size in this one.
    pub fn is_laid_out_as(&self, other: &Self) -> bool {
        let is_same_length = |pair: (Option<&Term>, Option<&Term>)| match pair {
            (Some(ours), Some(theirs)) => ours.is_always_equal_to(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        self.rank() == other.rank()
            && self.dimensions().into_iter().zip(other.dimensions()).all(is_same_length)
            && self.element().bytes() == other.element().bytes()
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
    /// Gives each member its offset. `alignments` are the values of the struct's own `alignas`. If any alignment is
    /// unknown, so is the size, and the struct is taken to need the widest.
    pub fn lay_out(record: &Arc<Record>, fields: Vec<DeclaredMember<'_>>, alignments: &[Term]) -> Self {
        let stated = || fields.iter().flat_map(|field| &field.alignments).chain(alignments);
        let is_known = record.is_plain && stated().all(|each| each.size().is_some_and(u32::is_power_of_two));
        let is_overridable =
            stated().any(Term::is_overridable) || fields.iter().any(|field| field.field_type.is_overridable());
        let strictest = |stated: &[Term]| stated.iter().filter_map(Term::size).max().unwrap_or(1);
        let mut members = Vec::new();
        let mut end = is_known.then_some(0_u32);
        let mut alignment = strictest(alignments).max(if is_known { 1 } else { WIDEST_ALIGNMENT });
        for DeclaredMember { declarator, field_type: member_type, alignments } in fields {
            let own_alignment = member_type.alignment().max(strictest(&alignments));
            let offset =
                if record.is_union { Some(0) } else { end.and_then(|end| end.checked_next_multiple_of(own_alignment)) };
            end = (|| Some(offset?.checked_add(member_type.bytes()?)?.max(end?)))();
            alignment = alignment.max(own_alignment);
            match member_type {
                Type::Struct(inner) if declarator.name.is_empty() => {
                    let moved = |member: &StructMember| StructMember {
                        offset: (|| offset?.checked_add(member.offset?))(),
                        ..member.clone()
                    };
                    members.extend(inner.members.iter().map(moved));
                }
                _ => members.push(StructMember {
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
            is_overridable,
            members,
            constants: Vec::new(),
            aliases: Vec::new(),
        }
    }

    /// Marks its size, constants and aliases as ones that another build may change.
    pub fn override_constants(&mut self) {
        self.is_overridable = true;
        for (_, value) in &mut self.constants {
            *value = value.overridden();
        }
        for (name, aliased) in &mut self.aliases {
            *aliased = aliased.overridden(name);
        }
    }

    pub fn member(&self, name: &str) -> Option<&StructMember> {
        self.members.iter().find(|member| member.name == name)
    }
}
