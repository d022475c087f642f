//! Lets shared memory grow only where no launch that fitted before can fail.
//!
//! That is so if the kernel has no dynamic shared memory, or if every launch is seen and asks for a constant amount.
//! Even then no total may pass the limit of any GPU that it was under.

use super::draft::Draft;
use super::family::Member;
use super::spell::{Sight, addend, operand, spell};
use crate::fix::outcome::{Outcome, Reason, Refusal};
use crate::model::occupancy::room_below_next_limit;
use crate::source::{Home, Reach, Shape, Storage, Term, Tokens};

/// What a buffer in dynamic shared memory adds to each launch.
pub enum Addition {
    /// Nothing needs an edit if each size is written with the `sizeof` of this struct, which grows by `extra_bytes`.
    SizeOf {
        definition: Tokens,
        bytes: u32,
        extra_bytes: u64,
    },
    Bytes(Term),
    /// For the last part, which ends where the memory does: so many bytes for each row that the launch has room for.
    EachRow {
        row_bytes: Term,
        pad_bytes: u32,
    },
}

impl<'a> Draft<'a> {
    /// For a buffer in static shared memory that grows by `extra_bytes`.
    pub fn grow_static(&mut self, member: Member<'_>, extra_bytes: u64) -> Outcome {
        let source = self.family.source;
        let has_dynamic_memory = self.family.setting.dynamic_bytes > 0
            || source.launches.unread_may_have_dynamic_size
            || member.instance.buffers.iter().any(|buffer| buffer.declarator.storage == Storage::Dynamic)
            || source.launches.seen.iter().any(|launch| launch.dynamic_bytes.fixed() != Some(0));
        let sizes = if has_dynamic_memory { self.constant_sizes()? } else { Vec::new() };
        for dynamic_bytes in sizes.into_iter().map(|(_, bytes)| bytes).chain([0]) {
            self.take_room(member, dynamic_bytes, extra_bytes)?;
        }
        self.growth.most_bytes += if member.number == 0 { extra_bytes } else { 0 };
        Ok(())
    }

    /// Makes every launch, opt-in and query of the occupancy ask for more dynamic shared memory.
    pub fn grow_dynamic(&mut self, member: Member<'_>, addition: &Addition) -> Outcome {
        let family = self.family;
        let (mut most_bytes, mut edited) = (0, Vec::new());
        for (size, bytes) in self.constant_sizes()? {
            let tokens = size.site.map_or(family.source.function.tokens, |site| site.tokens);
            let refusal = || family.refusal(Reason::Launch, tokens);
            let extra_bytes = addition.bytes_for(bytes).ok_or_else(refusal)?;
            self.take_room(member, bytes, extra_bytes)?;
            most_bytes = extra_bytes.max(most_bytes);
            if let Addition::SizeOf { definition: own, .. } = addition {
                if !size.has(&|shape| matches!(shape, Shape::SizeOfStruct { definition, .. } if definition == own)) {
                    return Err(refusal());
                }
                continue;
            }
            let span = self.span_of(size.site.ok_or_else(refusal)?.tokens)?;
            if edited.contains(&span) {
                continue;
            }
            edited.push(span);
            let written = family.text.written(span);
            // The size in a macro's body may be that of other kernels too.
            if family.text.copies(span) > 1 || family.text.macro_around(span).is_some() || addend(written) != written {
                return Err(refusal());
            }
            let on_host = |term| {
                spell(family, term, Sight { before: tokens.start, reach: Reach::Everywhere }).ok_or_else(refusal)
            };
            let text = match addition {
                Addition::EachRow { row_bytes, pad_bytes } => {
                    format!("{} / {} * {pad_bytes}", operand(written), operand(&on_host(row_bytes)?))
                }
                Addition::Bytes(bytes) => addend(&on_host(bytes)?),
                Addition::SizeOf { .. } => continue,
            };
            self.append(member, span, format!(" + {text}"))?;
        }
        if member.number == 0 {
            self.growth.most_bytes += most_bytes;
            self.growth.dynamic_bytes += addition.bytes_for(family.setting.dynamic_bytes).unwrap_or(most_bytes);
        }
        Ok(())
    }

    /// Each statement of the kernel's dynamic shared size, with its value, if all are seen and constant.
    fn constant_sizes(&self) -> Outcome<Vec<(&'a Term, u64)>> {
        let (family, source) = (self.family, self.family.source);
        if !source.launches.are_all_seen() {
            let location = source.launches.unread.clone().unwrap_or_else(|| family.location(source.function.tokens));
            return Err(Refusal { reason: Reason::UnseenLaunch, location });
        }
        let of_launches = source.launches.seen.iter().map(|launch| (launch.kernel.tokens, &launch.dynamic_bytes));
        let others =
            source.launches.size_statements.iter().filter_map(|each| Some((each.kernel, each.bytes.as_ref()?)));
        let with_value = |(kernel, size): (Tokens, &'a Term)| {
            let bytes = size.fixed().and_then(|bytes| u64::try_from(bytes).ok());
            Ok((size, bytes.ok_or_else(|| family.refusal(Reason::RunTimeSize, kernel))?))
        };
        of_launches.chain(others).map(with_value).collect()
    }

    /// Notes how far a launch with so many dynamic bytes can grow, and refuses if that is less than `extra_bytes`.
    fn take_room(&mut self, member: Member<'_>, dynamic_bytes: u64, extra_bytes: u64) -> Outcome {
        let variables = member.instance.buffers.iter().filter(|each| matches!(each.home, Home::Variable));
        let declared: u64 = variables.filter_map(|each| each.buffer_type.bytes()).map(u64::from).sum();
        let static_bytes = if member.number == 0 { self.family.setting.static_bytes } else { declared };
        if self.family.source.launches.may_be_cooperative {
            return Err(self.family.refusal(Reason::Cooperative, member.buffer.declarator.statement));
        }
        let room = room_below_next_limit(static_bytes + dynamic_bytes);
        self.growth.room = Some(self.growth.room.map_or(room, |other| other.min(room)));
        if extra_bytes > room {
            return Err(self.family.refusal(Reason::Limit, member.buffer.declarator.statement));
        }
        Ok(())
    }
}

impl Addition {
    /// What it adds to a launch of `size` bytes. None unless that is the same constant in every build.
    fn bytes_for(&self, size: u64) -> Option<u64> {
        let constant = |term: &Term| u64::try_from(term.fixed()?).ok();
        match self {
            Self::SizeOf { bytes, extra_bytes, .. } => Some(size.checked_div((*bytes).into())? * extra_bytes),
            Self::Bytes(bytes) => constant(bytes),
            Self::EachRow { row_bytes, pad_bytes } => {
                Some(size.checked_div(constant(row_bytes)?)? * u64::from(*pad_bytes))
            }
        }
    }
}
