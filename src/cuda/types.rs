//! The types of the source, and how they lie in memory.
//!
//! The walk resolves each written type to a [`Type`]. Sizes, alignments and the offsets of members follow nvcc's rules
//! for a 64-bit target. The length of an array stays a [`Term`], so that the rewriter can find where it is written.
//! What cannot be worked out is unknown, and never guessed.

use std::sync::Arc;

use super::operator::Operator;
use super::syntax::{Declarator, Record};
use super::term::{Term, TermKind};
use crate::cuda::index::type_bytes;

/// The strictest alignment of any built-in type, in bytes. A type that is unknown is assumed to need it.
const WIDEST_ALIGNMENT: u32 = 16;
/// The size of a pointer, since all supported targets have 64 bits.
const POINTER_BYTES: u32 = 8;

/// A resolved type. Qualifiers are dropped, and a reference has the type that it refers to.
#[derive(Clone, Debug)]
pub enum Type {
    Unknown,
    /// `auto`, or a deduced type: a variable of it takes any value unchanged.
    Auto,
    /// A built-in number, or any other type of which only the size is known.
    Scalar {
        name: Arc<str>,
        bytes: u32,
        /// Whether another build or instance may put another type in its place.
        is_overridable: bool,
    },
    Struct(Arc<Struct>),
    /// An array of an element type, with its length unless that is left out.
    Array(Arc<Type>, Option<Term>),
    Pointer(Arc<Type>),
}

/// The family of numbers that a scalar type holds.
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
    pub member_type: Type,
    pub alignments: Vec<Term>,
}

/// A struct, class, union or CUDA vector, laid out for one set of template arguments.
#[derive(Clone, Debug)]
pub struct Struct {
    pub name: String,
    /// The source of the struct, or `None` for one of CUDA's vectors.
    pub definition: Option<Arc<Record>>,
    /// Its size, if that is known.
    pub bytes: Option<u32>,
    /// Its alignment in bytes.
    pub alignment: u32,
    /// Whether another build or instance may give it another size or alignment.
    pub is_overridable: bool,
    pub members: Vec<StructMember>,
    /// The name and value of each static constant and enumerator in it.
    pub constants: Vec<(String, Term)>,
    /// The name and meaning of each type that it declares.
    pub aliases: Vec<(String, Type)>,
}

/// A data member of a [`Struct`].
#[derive(Clone, Debug)]
pub struct StructMember {
    pub name: String,
    pub member_type: Type,
    /// Bytes from the start of the struct, if that is known.
    pub offset: Option<u32>,
    /// The member's declaration, or `None` in one of CUDA's vectors.
    pub declarator: Option<Declarator>,
}

impl Type {
    /// The scalar or vector type of C++ or CUDA with this name. It is unknown if there is none.
    pub fn built_in(name: &str) -> Self {
        let Some(bytes) = type_bytes(name) else { return Self::Unknown };
        match vector_parts(name, bytes) {
            Some((element, count)) => Self::Struct(Arc::new(Struct::vector(name, bytes, element, count))),
            None => Self::Scalar { name: name.into(), bytes, is_overridable: false },
        }
    }

    /// What is still known of a type if another build may replace it: its size in this build, marked as overridable.
    /// `name` is the macro, alias or template parameter that stands for it in every build.
    pub fn overridden(&self, name: &str) -> Self {
        match (self, self.bytes()) {
            // A struct of traits has no members, and only its constants matter.
            (Self::Struct(definition), _) if definition.members.is_empty() => {
                let mut traits = Struct { name: name.to_owned(), ..Struct::clone(definition) };
                traits.override_constants();
                Self::Struct(Arc::new(traits))
            }
            (Self::Scalar { .. } | Self::Struct(_), Some(bytes)) => {
                Self::Scalar { name: name.into(), bytes, is_overridable: true }
            }
            _ => Self::Unknown,
        }
    }

    /// Whether the size may differ in another build or instance.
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

    /// The size in bytes, as a term of the constants that the lengths are written with.
    pub fn size(&self) -> Term {
        match (self, self.bytes().map(i64::from)) {
            (Self::Array(element, Some(length)), _) => length.with(Operator::Multiply, &element.size()),
            (Self::Struct(definition), Some(bytes)) if let Some(record) = &definition.definition => {
                Term::new(TermKind::SizeOfStruct {
                    definition: record.tokens,
                    bytes,
                    is_overridable: definition.is_overridable,
                })
            }
            (_, Some(bytes)) if self.is_overridable() => Term::new(TermKind::Overridable(bytes)),
            (_, Some(bytes)) => Term::new(TermKind::Derived(bytes)),
            (_, None) => Term::unknown(),
        }
    }

    /// Whether this is an array of pointers.
    pub fn is_pointer_table(&self) -> bool {
        matches!(self, Self::Array(element, _) if matches!(**element, Self::Pointer(_)))
    }

    /// The kind of number, or `None` if this is no scalar or may be another in some build.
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

    /// The kind and size that tell a type from others, however it is spelled: `unsigned` and `uint32_t`, or `half` and
    /// `__half`, have one identity. It is `None` if the type is unknown, or may be another in some build.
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

    /// The size in this build and instance, if it is known.
    pub fn bytes(&self) -> Option<u32> {
        match self {
            Self::Unknown | Self::Auto => None,
            Self::Scalar { bytes, .. } => Some(*bytes),
            Self::Struct(definition) => definition.bytes,
            Self::Array(element, length) => element.bytes()?.checked_mul(length.as_ref()?.size()?),
            Self::Pointer(_) => Some(POINTER_BYTES),
        }
    }

    /// The alignment in bytes. A scalar is aligned to the largest power of two that divides its size, up to 16.
    pub fn alignment(&self) -> u32 {
        match self.element() {
            Self::Struct(definition) => definition.alignment,
            element => match element.bytes() {
                Some(bytes) => 1 << bytes.trailing_zeros().min(WIDEST_ALIGNMENT.ilog2()),
                None => WIDEST_ALIGNMENT,
            },
        }
    }

    /// The type that is left after all subscripts. For a type that is no array, it is the type itself.
    pub fn element(&self) -> &Self {
        match self {
            Self::Array(element, _) => element.element(),
            _ => self,
        }
    }

    /// The length of each dimension, the outermost first. A length that is left out, as in `float[]`, is `None`.
    pub fn dimensions(&self) -> Vec<Option<&Term>> {
        match self {
            Self::Array(element, length) => std::iter::once(length.as_ref()).chain(element.dimensions()).collect(),
            _ => Vec::new(),
        }
    }

    /// The values of the [`Self::dimensions`] in this build and instance.
    pub fn lengths(&self) -> Vec<Option<u32>> {
        self.dimensions().into_iter().map(|length| length?.size()).collect()
    }

    /// The number of dimensions, which is 0 for a type that is no array.
    pub fn rank(&self) -> usize {
        self.dimensions().len()
    }

    /// Whether both types have the same lengths in every build, and elements of one size in this one.
    pub fn is_laid_out_as(&self, other: &Self) -> bool {
        let is_same_length = |pair: (Option<&Term>, Option<&Term>)| match pair {
            (Some(ours), Some(theirs)) => ours.is_always_equal_to(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        self.rank() == other.rank()
            && self.dimensions().into_iter().zip(other.dimensions()).all(is_same_length)
            && self.element().bytes() == other.element().bytes()
    }

    /// The name of a scalar or a struct.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Scalar { name, .. } => Some(name),
            Self::Struct(definition) => Some(&definition.name),
            _ => None,
        }
    }

    /// An array with the same dimensions and another element type.
    pub fn with_element(&self, element: Self) -> Self {
        match self {
            Self::Array(inner, length) => Self::Array(Arc::new(inner.with_element(element)), length.clone()),
            _ => element,
        }
    }
}

impl Struct {
    /// One of CUDA's vector types, such as `float4`. A vector of three elements is aligned like a single element.
    fn vector(name: &str, bytes: u32, element: &str, count: u32) -> Self {
        let element_bytes = bytes / count;
        let mut members = Vec::new();
        for (index, member) in (0..count).zip(["x", "y", "z", "w"]) {
            members.push(StructMember {
                name: member.to_owned(),
                member_type: Type::Scalar { name: element.into(), bytes: element_bytes, is_overridable: false },
                offset: Some(index * element_bytes),
                declarator: None,
            });
        }
        Self {
            name: name.to_owned(),
            definition: None,
            bytes: Some(bytes),
            alignment: if count == 3 { element_bytes } else { bytes.min(WIDEST_ALIGNMENT) },
            is_overridable: false,
            members,
            constants: Vec::new(),
            aliases: Vec::new(),
        }
    }

    /// Gives each member its offset, and the struct its size and alignment.
    ///
    /// `alignments` are the values of the struct's own `alignas`. If the record's members may not follow C's simple
    /// rules (see `Record::is_plain`) or any stated alignment is unknown, the size is unknown too, and the struct is
    /// taken to need at least the widest alignment.
    pub fn lay_out(record: &Arc<Record>, declared: Vec<DeclaredMember<'_>>, alignments: &[Term]) -> Self {
        let stated = || declared.iter().flat_map(|member| &member.alignments).chain(alignments);
        let is_known = record.is_plain && stated().all(|alignment| alignment.size().is_some_and(u32::is_power_of_two));
        let is_overridable =
            stated().any(Term::is_overridable) || declared.iter().any(|member| member.member_type.is_overridable());
        let mut members = Vec::new();
        // The end of the members so far. Once it is unknown, it stays so.
        let mut end = is_known.then_some(0_u32);
        let mut alignment = strictest(alignments).max(if is_known { 1 } else { WIDEST_ALIGNMENT });
        for DeclaredMember { declarator, member_type, alignments } in declared {
            let member_alignment = member_type.alignment().max(strictest(&alignments));
            let offset = if record.is_union {
                Some(0)
            } else {
                end.and_then(|end| end.checked_next_multiple_of(member_alignment))
            };
            end = end.zip(known_sum(offset, member_type.bytes())).map(|(end, member_end)| end.max(member_end));
            alignment = alignment.max(member_alignment);
            match member_type {
                // The members of a nameless struct or union count as members of this one.
                Type::Struct(inner) if declarator.name.is_empty() => {
                    for member in &inner.members {
                        members.push(StructMember { offset: known_sum(offset, member.offset), ..member.clone() });
                    }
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
            // An empty struct takes one byte.
            bytes: end.and_then(|end| end.max(1).checked_next_multiple_of(alignment)),
            alignment,
            is_overridable,
            members,
            constants: Vec::new(),
            aliases: Vec::new(),
        }
    }

    /// Marks the size, constants and aliases as ones that another build may change.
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

/// The element's name and the count, if a type of `bytes` bytes is a vector such as `float4` and not a `bfloat16`.
fn vector_parts(name: &str, bytes: u32) -> Option<(&str, u32)> {
    let (element, count) = name.split_at_checked(name.len() - 1)?;
    let count: u32 = count.parse().ok()?;
    (type_bytes(element)? * count == bytes).then_some((element, count))
}

/// The largest of the known alignments, or 1.
fn strictest(alignments: &[Term]) -> u32 {
    alignments.iter().filter_map(Term::size).max().unwrap_or(1)
}

/// The sum of two counts of bytes, if both are known and it fits.
fn known_sum(a: Option<u32>, b: Option<u32>) -> Option<u32> {
    a?.checked_add(b?)
}
