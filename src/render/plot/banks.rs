//! This lays out the picture of `--plot banks`: the bank map of the worst request that replay has addresses for, and
//! below it the same request under the line's best fix.

use super::scene::{CHAR_WIDTH, GRID_COLOUR, LINE_HEIGHT, MARGIN, Pen, Scene};
use crate::analysis::explain::{BankMap, Diagnosis};
use crate::render::bank_map::phase_title;
use crate::render::escape::clipped;
use crate::render::heat::Heat;
use crate::render::names::ShortNames;
use crate::render::words::counted;
use crate::render::{cause, fix};

/// The width of one bank's column, in pixels.
const BANK_WIDTH: i32 = 28;
/// The height of one wavefront's row, in pixels.
const ROW_HEIGHT: i32 = 18;
/// The pixels to the left of the first bank, which hold the word `bank`.
const LABEL_WIDTH: i32 = 5 * CHAR_WIDTH;
/// The characters in a line of text.
const TEXT_COLUMNS: usize = 116;

/// The picture, if any line has replayed addresses. A line with excess is preferred.
pub fn scene(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Option<Scene> {
    let launches = diagnosis.worst_launches();
    let mut drawable = launches.flat_map(|analysis| {
        analysis.lines.iter().filter_map(move |line| Some((analysis, line, line.worst_request.as_ref()?)))
    });
    let (analysis, line, picture) =
        drawable.clone().find(|(_, line, _)| line.has_excess()).or_else(|| drawable.next())?;

    let basis = if analysis.is_predicted() { "Predicted: " } else { "" };
    let mut scene = Scene::default();
    scene.text(
        (MARGIN, MARGIN + 6),
        &clipped(&format!("{basis}{}, {}", names.short(analysis.kernel()), line.place), TEXT_COLUMNS),
        Pen::BOLD,
    );
    scene.text(
        (MARGIN, MARGIN + 6 + LINE_HEIGHT),
        &clipped(line.text.as_deref().unwrap_or(""), TEXT_COLUMNS),
        Pen::PLAIN,
    );
    let explanation = format!("{} {}", cause::summary(line), cause::of_line(line).unwrap_or_default()).replace('`', "");
    let mut y = scene.paragraph((MARGIN, MARGIN + 6 + 2 * LINE_HEIGHT), &explanation, TEXT_COLUMNS, Pen::FAINT)
        + LINE_HEIGHT / 2;
    if line.cost.excess == 0 && analysis.lines.iter().any(|line| line.has_excess()) {
        let note = "This line is at its ideal. The lines with excess have no replayed addresses to draw.";
        y = scene.paragraph((MARGIN, y), note, TEXT_COLUMNS, Pen::BOLD) + LINE_HEIGHT / 2;
    }
    y = draw_bank_map(&mut scene, y, "Now", &picture.map());
    if let Some(fix) = analysis.fixes_of(line).next()
        && let Some(after) = picture.under(&fix.placement(&picture.request))
    {
        y = scene.paragraph(
            (MARGIN, y),
            &format!("Fix: {}", fix::brief(fix).replace('`', "")),
            TEXT_COLUMNS,
            Pen::PLAIN,
        );
        y = draw_bank_map(&mut scene, y, "Then", &after.map());
    }
    scene.text(
        (MARGIN, y),
        "A box is a lane, and each row of boxes takes a wavefront. * marks a broadcast to several lanes.",
        Pen::FAINT,
    );
    Some(scene)
}

/// Draws a bank map from the height `y` down, and returns the height at which the next thing goes.
fn draw_bank_map(scene: &mut Scene, mut y: i32, title: &str, map: &BankMap) -> i32 {
    let left = |bank: u32| MARGIN + LABEL_WIDTH + bank as i32 * BANK_WIDTH;
    scene.text(
        (MARGIN, y),
        &format!("{title}: {}, where the ideal is {}", counted(map.wavefronts.into(), "wavefront"), map.ideal),
        Pen::BOLD,
    );
    y += LINE_HEIGHT + 2;
    scene.text((MARGIN, y), "bank", Pen::FAINT);
    for bank in 0..map.banks {
        scene.text((left(bank) + BANK_WIDTH / 2, y), &bank.to_string(), Pen::FAINT.centred());
    }
    y += LINE_HEIGHT;
    for (position, phase) in map.phases.iter().enumerate() {
        scene.text((left(0), y), &phase_title(map, position), Pen::PLAIN);
        let (top, height) = (y + LINE_HEIGHT / 2 + 2, phase.depth() as i32 * ROW_HEIGHT);
        for bank in 0..=map.banks {
            scene.line(vec![(left(bank), top), (left(bank), top + height)], GRID_COLOUR, 1);
        }
        for cell in &phase.cells {
            let label = format!("{}{}", cell.lanes[0], if cell.lanes.len() > 1 { "*" } else { "" });
            scene.tile(
                (left(cell.bank) + 1, top + cell.depth as i32 * ROW_HEIGHT),
                (cell.span as i32 * BANK_WIDTH - 2, ROW_HEIGHT - 2),
                Heat::of_ways(cell.ways),
                &label,
            );
        }
        y = top + height + LINE_HEIGHT * 2 / 3;
    }
    y + LINE_HEIGHT
}
