//! This builds the document that `smemlens predict` prints: a table if values are compared, a section with a bank map
//! for each access, and then the remedies.

mod iteration;
mod json;
mod remedy;

pub use self::json::{PredictionJson, json};
use super::document::{ColumnKind, Document, TextSpan, Tone};
use super::words::{counted, ratio, some_of};
use super::{bank_map, copies};
use crate::analysis::predict::{ComparedCase, ElementSize, QuestionAnswer, Remedy, RuleBasis, WorstRequest};
use crate::gpu::banks::{RequestCost, merges_lanes};
use crate::profile::AccessKind;

/// The whole answer, for a terminal of `width` columns.
pub fn prediction(prediction: &QuestionAnswer, width: Option<usize>) -> Document {
    let mut document = Document::default();
    comparison(&mut document, prediction);
    for worst in &prediction.accesses {
        access(&mut document, worst, prediction.element, width);
    }
    document.depth = 0;
    document.gap();
    if prediction.may_swizzle_bytes {
        document.say(format!(
            "This takes the swizzle as one of elements. If your code puts it on the pointer, as for TMA and wgmma, it is one \
             of bytes: write `smem_ptr[{}b]` in place of the offset.",
            prediction.element.bits()
        ));
    }
    if prediction.has_wmma {
        document.say(
            "For wmma this is one of the instructions that move a 16×16 fragment; any others cost the same. wmma needs \
             plain rows, so only its leading dimension can change.",
        );
    }
    if let Some(run) = prediction.missing_run {
        document.say(format!(
            "The widest access moves {run} neighbouring elements, and no mode of the layout holds such a run. The count \
             holds only if the layout gives where each lane's vector starts."
        ));
    }
    if let Some(user_swizzle) = &prediction.remedies.replaced
        && let Some(flaw) = user_swizzle.flaw
    {
        // An XOR may also be how the algorithm picks its elements.
        let lead = if user_swizzle.keys.is_empty() {
            "Your swizzle gives wrong results:"
        } else {
            "If your XOR is a swizzle, it gives wrong results:"
        };
        document.lead(Tone::Bad.of(lead), remedy::flaw(flaw));
    }
    advice(&mut document, prediction);
    document
}

/// Writes a table with a row for each combination of the values that `--let` lists, if it lists any.
fn comparison(document: &mut Document, QuestionAnswer { cases, accesses, .. }: &QuestionAnswer) {
    let Some(first) = cases.first() else { return };
    let names = first.values.iter().map(|counter| (counter.name.as_str(), ColumnKind::Number));
    let titles = accesses.iter().map(|access| (access.index.as_deref().unwrap_or_default(), ColumnKind::Words));
    let row = |case: &ComparedCase| {
        let values = case.values.iter().map(|counter| TextSpan::from(counter.value.to_string()));
        values.chain(case.worst.iter().map(|worst| comparison_cell(worst.as_ref()))).collect()
    };
    document.table(&names.chain(titles).collect::<Vec<_>>(), cases.iter().map(row).collect());
}

/// The cost of an access's worst request. It has none if no thread makes the access.
fn comparison_cell(worst: Option<&RequestCost>) -> TextSpan {
    let Some(cost) = worst else { return Tone::Faint.of("no thread") };
    let taken = counted(cost.wavefronts.into(), "wavefront");
    match cost.excess() {
        0 => Tone::Good.of(format!("{taken}, the ideal")),
        _ => Tone::Bad.of(format!("{taken} where {} would do", cost.ideal)),
    }
}

/// Writes which of the compared values have no excess, and then the remedies, or why there are none.
fn advice(document: &mut Document, prediction: &QuestionAnswer) {
    let QuestionAnswer { worst, accesses, cases, remedies, .. } = prediction;
    let ideal_cases: Vec<_> = cases.iter().filter(|case| case.is_ideal()).collect();
    if !ideal_cases.is_empty() && ideal_cases.len() < cases.len() {
        let values = |case: &&ComparedCase| iteration::values(&case.values).join(" and ");
        document
            .lead(Tone::Good.of("No excess"), format!("with {}.", some_of(ideal_cases.iter().map(values).collect())));
    }
    // If one of the compared values has no excess, that is an answer, and a partial remedy would only mislead.
    let removes_all_excess = |remedy: &&Remedy| remedy.reaches(accesses.iter().map(|access| access.counts.ideal));
    let offered: Vec<_> =
        remedies.all.iter().filter(|remedy| ideal_cases.is_empty() || removes_all_excess(remedy)).collect();
    let mut has_fix_for_case = false;
    for (case, alone) in cases.iter().zip(&prediction.of_each_case) {
        if let Some(remedy) = alone.remedies.all.first() {
            let lead = format!("With {}:", iteration::values(&case.values).join(" and "));
            document.lead(Tone::Strong.of(lead), remedy::paragraph(alone, remedy));
            has_fix_for_case = true;
        }
    }
    if !cases.is_empty() && !offered.is_empty() {
        let alone = if has_fix_for_case { "" } else { "To mend one of these values, ask with it alone. " };
        document.say(format!("{alone}If the values are a loop's, one layout must serve all:"));
    }
    for (position, remedy) in offered.into_iter().enumerate() {
        let lead = if position == 0 { "Fix:" } else { " or:" };
        document.lead(Tone::Strong.of(lead), remedy::paragraph(prediction, remedy));
    }
    let has_conflict = worst.conflicts > 0 && worst.counts.wavefronts > worst.counts.ideal;
    if worst.copy.is_some() || !has_conflict {
        return;
    }
    if accesses.iter().any(lacks_source) {
        document.say("What a padding does to cp.async.cg depends on its source, so none is offered without that.");
    }
    if remedies.all.is_empty() && ideal_cases.is_empty() && !has_fix_for_case && !is_contended(worst) {
        document.say(if prediction.has_wmma {
            "No leading dimension was found that does better. In your own accesses, change which lane takes which element."
        } else {
            "No padding or swizzle was found that helps. Change which lane takes which element."
        });
    }
}

/// Whether the access is an atomic in which lanes on one address take turns.
fn is_contended(access: &WorstRequest) -> bool {
    let kind = access.picture.op.kind;
    access.on_one_address > 1 && kind.is_atomic() && !merges_lanes(kind)
}

/// Explains what follows from lanes that use the same address, if any do.
fn shared_addresses(document: &mut Document, worst: &WorstRequest) {
    let is_all = worst.on_one_address > 1 && worst.on_one_address == worst.picture.request.active.count_ones();
    let who = if is_all { "All".to_owned() } else { worst.on_one_address.to_string() };
    if is_contended(worst) {
        let those = if is_all { "" } else { " those" };
        document.say(format!(
            "{who} lanes hit one address and take turns, so no layout helps{those}. Combine their values in the warp first, \
             or keep several copies."
        ));
    } else if is_all {
        document.say("All lanes hit one address, so no layout helps, and none is needed.");
    }
    if worst.is_paired {
        let phases = worst.picture.cost().phases.len();
        document.say(format!(
            "Lanes read the same address in pairs, which halves this wide load: {} in place of {}.",
            counted(phases as u64, "phase"),
            2 * phases
        ));
    }
}

/// Whether the access is a `cp.async.cg` whose global addresses were not given.
fn lacks_source(access: &WorstRequest) -> bool {
    access.basis == RuleBasis::LowerBound && access.picture.op.kind == AccessKind::BypassCopy
}

/// Writes the section of one access, from its worst request.
fn access(document: &mut Document, worst: &WorstRequest, element: ElementSize, width: Option<usize>) {
    let op = worst.picture.op;
    let place = match &worst.warp_iteration {
        Some(worst_at) => format!(", {element} elements, worst at {}", iteration::words(Some(worst_at))),
        None => String::new(),
    };
    document.heading(
        worst.index.as_deref().unwrap_or("the given addresses"),
        format!("{}-bit {}{place}", op.bytes * 8, op.kind.noun()),
    );
    access_verdict(document, worst);
    shared_addresses(document, worst);
    access_caveats(document, worst);
    // A bank map would not explain the cost of a copy whose global side counts too.
    if worst.copy.is_none() && worst.sectors.is_none() {
        document.gap();
        bank_map::draw(document, &worst.picture.map(), width);
    }
}

/// Says whether the request takes more than its ideal, and whether bank conflicts are the reason.
fn access_verdict(document: &mut Document, worst: &WorstRequest) {
    let counts = worst.counts;
    let taken = counted(counts.wavefronts.into(), "wavefront");
    let (has_excess, has_conflicts) = (counts.wavefronts > counts.ideal, worst.conflicts > 0);
    match (has_excess, has_conflicts) {
        (true, _) if let Some(copy) = worst.copy => {
            let tone = if copy.is_harmless() { Tone::Doubtful } else { Tone::Bad };
            document.lead(tone.of("Excess:"), format!("{taken} where {} would do.", counts.ideal));
            document.say(format!("{}. {}", copies::cause(copy), copies::advice(copy)));
        }
        (true, true) => document.lead(
            Tone::Bad.of("Conflicts:"),
            format!(
                "{taken} where {} would do ({}× the ideal).",
                counts.ideal,
                ratio(f64::from(counts.wavefronts) / f64::from(counts.ideal))
            ),
        ),
        (true, false) => document.lead(
            Tone::Doubtful.of("No conflict,"),
            format!("but {taken} where {} would do, since the active lanes are spread over the phases.", counts.ideal),
        ),
        (false, true) => document.lead(
            Tone::Good.of("No excess:"),
            format!("{taken}, ncu's ideal, though lanes that share addresses could need fewer."),
        ),
        (false, false) => {
            document.lead(Tone::Good.of("No conflict:"), format!("{taken}, the minimum for this access."))
        }
    }
}

/// Qualifies the count: how the mean and ncu's figure differ from it, and how sure the rule behind it is.
fn access_caveats(document: &mut Document, worst: &WorstRequest) {
    let (op, counts) = (worst.picture.op, worst.counts);
    if worst.mean_wavefronts != f64::from(counts.wavefronts) {
        let case = iteration::values(&worst.mean_case).join(" and ");
        let case = if case.is_empty() { case } else { format!(", with {case},") };
        document.say(format!("Over all warps and loop values{case} the mean is {}.", ratio(worst.mean_wavefronts)));
    }
    if let Some(source) = worst.source_page.filter(|source| source.wavefronts != counts.wavefronts) {
        document.say(format!(
            "ncu's Source page would show {}, against an ideal of {}; its rule differs for wide loads.",
            source.wavefronts, source.ideal
        ));
    }
    if op.kind == AccessKind::TrySwap {
        document.say("That is one try. It serves one lane of each bank, so lanes that meet in a bank take more tries.");
    }
    match worst.basis {
        RuleBasis::Measured => {}
        RuleBasis::Documented => {
            document.say("This follows the rule that NVIDIA documents for the architecture; we have not measured it.")
        }
        RuleBasis::LowerBound => {
            document.say("A lower bound: cp.async also pays for its global side. Give that with `--source-index`.")
        }
        RuleBasis::Near => document.say("The rule of cp.async.ca gave the measured count on 96% of our patterns."),
    }
}
