//! The lane-to-bank map of the worst access, beside the same under its fix.

use super::scene::{CHAR, LINE, MARGIN, Pen, RULE, Scene};
use crate::analysis::explain::{BankMap, Diagnosis};
use crate::render::banks::phase_title;
use crate::render::document::clipped;
use crate::render::heat::Heat;
use crate::render::names::ShortNames;
use crate::render::words::counted;
use crate::render::{cause, fix};

const BANK: i32 = 28;
const ROW: i32 = 18;
const LABEL: i32 = 5 * CHAR;
const COLUMNS: usize = 116;

pub fn scene(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Option<Scene> {
    let launches = diagnosis.worst_launches();
    let mut drawable = launches.flat_map(|analysis| {
        analysis.lines.iter().filter_map(move |line| Some((analysis, line, line.picture.as_ref()?)))
    });
    let (analysis, line, picture) =
        drawable.clone().find(|(_, line, _)| line.has_excess()).or_else(|| drawable.next())?;

    let basis = if analysis.is_predicted() { "Predicted: " } else { "" };
    let mut scene = Scene::default();
    scene.text(
        (MARGIN, MARGIN + 6),
        &clipped(&format!("{basis}{}, {}", names.short(analysis.kernel()), line.place), COLUMNS),
        Pen::BOLD,
    );
    scene.text((MARGIN, MARGIN + 6 + LINE), &clipped(line.text.as_deref().unwrap_or(""), COLUMNS), Pen::PLAIN);
    let story = format!("{} {}", cause::summary(line), cause::of_line(line).unwrap_or_default()).replace('`', "");
    let mut y = scene.paragraph((MARGIN, MARGIN + 6 + 2 * LINE), &story, COLUMNS, Pen::FAINT) + LINE / 2;
    if line.cost.excess == 0 && analysis.lines.iter().any(|line| line.has_excess()) {
        let note = "This line is at its ideal. The lines with excess have no replayed addresses to draw.";
        y = scene.paragraph((MARGIN, y), note, COLUMNS, Pen::BOLD) + LINE / 2;
    }
    y = panel(&mut scene, y, "Now", &picture.map());
    if let Some((fix, after)) =
        analysis.fixes_of(line).next().and_then(|fix| Some((fix, picture.under(&fix.placement(&picture.request))?)))
    {
        y = scene.paragraph((MARGIN, y), &format!("Fix: {}", fix::brief(fix).replace('`', "")), COLUMNS, Pen::PLAIN);
        y = panel(&mut scene, y, "Then", &after.map());
    }
    scene.text(
        (MARGIN, y),
        "A box is a lane, and each row of boxes takes a wavefront. * marks a broadcast to several lanes.",
        Pen::FAINT,
    );
    Some(scene)
}

/// Returns where the next thing goes.
fn panel(scene: &mut Scene, mut y: i32, when: &str, map: &BankMap) -> i32 {
    let left = |bank: u32| MARGIN + LABEL + bank as i32 * BANK;
    scene.text(
        (MARGIN, y),
        &format!("{when}: {}, where the ideal is {}", counted(map.wavefronts.into(), "wavefront"), map.ideal),
        Pen::BOLD,
    );
    y += LINE + 2;
    scene.text((MARGIN, y), "bank", Pen::FAINT);
    (0..map.banks).for_each(|bank| scene.text((left(bank) + BANK / 2, y), &bank.to_string(), Pen::FAINT.centred()));
    y += LINE;
    for (position, phase) in map.phases.iter().enumerate() {
        scene.text((left(0), y), &phase_title(map, position), Pen::PLAIN);
        let (top, height) = (y + LINE / 2 + 2, phase.depth() as i32 * ROW);
        (0..=map.banks).for_each(|bank| scene.line(vec![(left(bank), top), (left(bank), top + height)], RULE, 1));
        for cell in &phase.cells {
            let label = format!("{}{}", cell.lanes[0], if cell.lanes.len() > 1 { "*" } else { "" });
            scene.tile(
                (left(cell.bank) + 1, top + cell.depth as i32 * ROW),
                (cell.span as i32 * BANK - 2, ROW - 2),
                Heat::of_ways(cell.ways),
                &label,
            );
        }
        y = top + height + LINE * 2 / 3;
    }
    y + LINE
}
