//! Why a line has excess, from the replay of its instructions.

use super::findings::Code;
use super::picture::Picture;
use super::words::{count, counted};
use crate::correlate::Access;
use crate::fix::Array;
use crate::model::banks::{self, WAVEFRONT_BYTES};
use crate::profile::total;
use crate::replay::{Pattern, Replay, Shape, Status, worst_phase};

#[derive(Clone, Debug, Default)]
pub struct Cause {
    pub text: Option<String>,
    pub code: Option<Code>,
    pub picture: Option<Picture>,
}

/// The replayed instructions of one line.
pub struct Evidence<'a> {
    pub members: &'a [usize],
    pub accesses: &'a [Access<'a>],
    pub replay: &'a Replay,
    pub arrays: &'a [Array],
}

impl Evidence<'_> {
    fn pictures(&self) -> impl Iterator<Item = (Picture, &Pattern)> {
        let verified = self
            .members
            .iter()
            .filter_map(|&n| Some((n, self.accesses[n].op?, self.replay.accesses.get(n)?.verified())));
        verified.flat_map(|(access, op, patterns)| {
            patterns
                .iter()
                .map(move |pattern| (Picture { op, request: pattern.request, generation: None, access }, pattern))
        })
    }

    fn excess_with(&self, status: Status) -> u64 {
        let has_status = |n: &&usize| self.replay.accesses.get(**n).is_some_and(|replayed| replayed.status == status);
        total(self.members.iter().filter(has_status).map(|&n| self.accesses[n].cost.excess))
    }

    pub fn cause(&self) -> Cause {
        let badness = |pattern: &Pattern| (pattern.wavefronts - pattern.ideal, pattern.wavefronts);
        let worst = self.pictures().map(|(_, pattern)| badness(pattern)).max();
        // A request that wraps around the array's end is as bad as the others, but harder to describe.
        let equally_bad = || {
            self.pictures().filter(|(_, pattern)| Some(badness(pattern)) == worst).map(|(picture, _)| picture).take(16)
        };
        let picture = equally_bad().find(|picture| shape(picture) != Shape::Irregular).or(equally_bad().next());

        let statuses =
            [Status::NotModelled, Status::Unverified, Status::NeedsArgument, Status::DataDependent, Status::Verified];
        let (text, code) = match (
            statuses
                .into_iter()
                .filter(|&status| self.excess_with(status) > 0)
                .max_by_key(|&status| self.excess_with(status)),
            &picture,
        ) {
            (Some(Status::Verified), Some(picture)) if picture.service().excess() > 0 => {
                let (text, code) = self.pattern(picture);
                let basis =
                    if self.replay.inferred.is_empty() { "replayed" } else { "replayed with inferred arguments" };
                (format!("{text} ({basis}, matches the measurement)."), code)
            }
            (Some(Status::DataDependent), _) => (
                "Which banks the lanes meet in depends on data that the kernel loads.".into(),
                Some(Code::DataDependent),
            ),
            (Some(Status::NeedsArgument), _) => {
                ("The addresses depend on a kernel argument that could not be inferred.".into(), Some(Code::Unverified))
            }
            (Some(Status::Unverified | Status::Verified), _) => {
                ("Replay did not reproduce the measured counts, so it names no cause.".into(), Some(Code::Unverified))
            }
            (Some(Status::NotModelled), _) => {
                ("No known rule gives this instruction's wavefronts; the counts are as measured.".into(), None)
            }
            (None, _) => return Cause { picture, ..Cause::default() },
        };
        Cause { text: Some(text), code, picture }
    }

    fn conflicted(&self) -> impl Iterator<Item = Picture> {
        self.pictures().filter(|(_, pattern)| pattern.wavefronts > pattern.ideal).map(|(picture, _)| picture)
    }

    fn pattern(&self, picture: &Picture) -> (String, Option<Code>) {
        if self.conflicted().all(|picture| banks::hardware(picture.op, &picture.request).conflicts == 0) {
            let text =
                "No two lanes meet in a bank: the active lanes are spread over more phases than their bytes need";
            return (text.into(), Some(Code::InactiveLanes));
        }
        let array = self.arrays.iter().find(|array| array.members.contains(&picture.access));
        let name = array.and_then(|array| array.name.as_ref()).map_or("the array".into(), |name| format!("`{name}`"));
        let (service, map) = (picture.service(), picture.map());
        let ways = service.phases.iter().map(|phase| phase.wavefronts).max().unwrap_or(0);
        let cells = map.phases.iter().rev().max_by_key(|phase| phase.wavefronts).map_or(&[][..], |phase| &phase.cells);
        let bank = cells.iter().max_by_key(|cell| cell.depth).map_or(0, |cell| cell.bank);
        let pile: Vec<_> = cells.iter().filter(|cell| cell.bank == bank).collect();
        if pile.len() > 1 && pile.iter().all(|cell| cell.address == pile[0].address) {
            return (format!("{ways} lanes update one word, and each takes a wavefront of its own"), None);
        }
        let lanes = worst_phase(&picture.request, &service).count_ones();
        let banks = if picture.op.bytes > 4 { "the same banks" } else { "one bank" };
        let meeting = match (ways == lanes, service.phases.len()) {
            (true, 1) => format!("all {lanes} hit {banks}"),
            (true, _) => format!("all {lanes} of a phase hit {banks}"),
            (false, _) => format!("they hit {banks} {ways} at a time"),
        };
        let who = if picture.op.kind.is_matrix() { "Matrix rows" } else { "Lanes" };
        let apart = |distance: i64| counted(distance.unsigned_abs(), "byte");
        let rows = |distance: i64| match array
            .and_then(Array::row_bytes)
            .map(u64::from)
            .filter(|&row| distance.unsigned_abs().is_multiple_of(row))
        {
            Some(row) => format!(" ({} of {name})", counted(distance.unsigned_abs() / row, "row")),
            None => String::new(),
        };

        let text = match (shape(picture), self.doubling_strides()) {
            (Shape::Stride(_), Some((least, most))) => {
                format!(
                    "The stride between lanes doubles from step to step, {} to {}; at worst {meeting}",
                    count(least),
                    counted(most, "byte")
                )
            }
            (Shape::Stride(stride), _) => match array
                .filter(|array| array.element_bytes().map(u64::from) == Some(stride.unsigned_abs()))
                .and_then(Array::struct_name)
            {
                Some(kind) => format!(
                    "{name} is an array of structs: lanes are one `{kind}`, {}, apart, so {meeting}",
                    apart(stride)
                ),
                None => format!("{who} are {}{} apart, so {meeting}", apart(stride), rows(stride)),
            },
            (Shape::Runs { length, step, jump }, _) if step.unsigned_abs() <= picture.op.bytes.into() && jump != 0 => {
                let spanned = if service.phases.len() == 1 { "A warp" } else { "A phase" };
                format!(
                    "{spanned} spans {} rows of {length} lanes at a pitch of {}, so {meeting}",
                    (32 / service.phases.len() as u32).div_ceil(length),
                    apart(jump)
                )
            }
            (Shape::Runs { length, step, .. }, _)
                if step.unsigned_abs() * u64::from(length) > WAVEFRONT_BYTES.into() =>
            {
                format!(
                    "In each run of {length} lanes, neighbours are {}{} apart, so {meeting}",
                    apart(step),
                    rows(step)
                )
            }
            _ => {
                let met: Vec<_> = pile.iter().map(|cell| cell.lanes[0].to_string()).collect();
                return (
                    format!("In the worst request, lanes {} each need a wavefront of bank {bank}", met.join(", ")),
                    None,
                );
            }
        };
        (text, Some(Code::StridedAccess))
    }

    /// The least and the largest stride, if there are several and each is twice the last.
    fn doubling_strides(&self) -> Option<(u64, u64)> {
        let stride =
            |picture| if let Shape::Stride(stride) = shape(&picture) { Some(stride.unsigned_abs()) } else { None };
        let mut strides: Vec<_> = self.conflicted().take(512).filter_map(stride).collect();
        strides.sort_unstable();
        strides.dedup();
        (strides.len() >= 3 && strides.windows(2).all(|pair| pair[1] == 2 * pair[0]))
            .then(|| (strides[0], strides[strides.len() - 1]))
    }
}

fn shape(picture: &Picture) -> Shape {
    Shape::of(&picture.request, worst_phase(&picture.request, &picture.service()))
}
