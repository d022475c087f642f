//! Source lines by launches: a sweep, or a before and after, in one picture.

use super::scene::{CHAR, LINE, MARGIN, Pen, RULE, Scene};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, LineSummary};
use crate::profile::file_name;
use crate::render::document::clipped;
use crate::render::heat::Heat;
use crate::render::names::ShortNames;
use crate::render::phrases::{self, multiple, or_unknown};
use crate::render::words::{count, duration, percent};

const MAX_LAUNCHES: usize = 12;
const MAX_ROWS: usize = 40;
const SOURCE_COLUMNS: usize = 110;
const ROW: i32 = 26;

/// Lines with one text share a row, so that twins and moved code line up.
fn key(line: &LineSummary) -> (Option<String>, Option<&str>) {
    let is_source_text = line.place.location().is_some() && line.text.is_some();
    ((!is_source_text).then(|| line.place.to_string()), line.text.as_deref())
}

pub fn scene(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Option<Scene> {
    let with_lines: Vec<_> =
        diagnosis.groups.iter().map(|group| group.worst).filter(|&n| !diagnosis.launches[n].lines.is_empty()).collect();
    let mut shown: Vec<_> = with_lines.iter().copied().take(MAX_LAUNCHES).collect();
    shown.sort_unstable();
    let launches: Vec<&LaunchAnalysis<'_>> = shown.iter().map(|&n| &diagnosis.launches[n]).collect();

    let mut rows: Vec<_> = launches
        .iter()
        .enumerate()
        .flat_map(|(column, analysis)| analysis.lines.iter().map(move |line| (column, line)))
        .collect();
    rows.sort_by_key(|(_, line)| std::cmp::Reverse(line.cost.excess));
    let mut seen = std::collections::BTreeSet::new();
    rows.retain(|(_, line)| seen.insert(key(line)));
    let left_out = (rows.len().saturating_sub(MAX_ROWS), with_lines.len() - shown.len());
    rows.truncate(MAX_ROWS);
    rows.sort_by_key(|&(column, line)| {
        (line.place.file(), line.place.offset().map(|_| column), line.place.line(), line.place.offset())
    });

    let place_columns = rows.iter().map(|(_, line)| line.place.to_string().chars().count()).max()?.min(32);
    let text = |line: &LineSummary| clipped(line.text.as_deref().unwrap_or(""), SOURCE_COLUMNS);
    let text_columns = rows.iter().map(|(_, line)| text(line).chars().count()).max()?;
    let left = MARGIN + (place_columns + text_columns + 4).max(24) as i32 * CHAR;
    let name_columns =
        launches.iter().map(|analysis| names.short(analysis.kernel()).chars().count()).max()?.clamp(17, 24);
    let step = (name_columns as i32 + 2) * CHAR;
    let middle = |column: usize| left + column as i32 * step + step / 2;

    let mut scene = Scene::default();
    scene.text(
        (MARGIN, MARGIN + 6),
        "Shared-memory wavefronts as a multiple of the ideal, and each line's share of the excess",
        Pen::BOLD,
    );
    let mut y = MARGIN + 2 * LINE;
    let mut header = |scene: &mut Scene, title: &str, pen: Pen, cell: &dyn Fn(&LaunchAnalysis<'_>) -> String| {
        scene.text((left - CHAR, y), title, Pen::FAINT.right());
        launches.iter().enumerate().for_each(|(column, analysis)| {
            scene.text((middle(column), y), &clipped(&cell(analysis), name_columns), pen.centred())
        });
        y += LINE;
    };
    header(&mut scene, "", Pen::BOLD, &|analysis| names.short(analysis.kernel()).to_owned());
    if phrases::has_several_inputs(diagnosis) {
        header(&mut scene, "input", Pen::FAINT, &|analysis| file_name(analysis.input()).to_owned());
    }
    header(&mut scene, "verdict", Pen::PLAIN, &|analysis| phrases::verdict(analysis.verdict()).to_owned());
    if launches.iter().any(|analysis| analysis.is_predicted()) {
        header(&mut scene, "counts", Pen::PLAIN, &|analysis| {
            if analysis.is_predicted() { "predicted" } else { "measured" }.into()
        });
    }
    header(&mut scene, "grid", Pen::FAINT, &|analysis| or_unknown(analysis.launch.grid, |grid| grid.to_string()));
    header(&mut scene, "time", Pen::FAINT, &|analysis| or_unknown(analysis.duration_ns(), duration));
    header(&mut scene, "ncu's counter", Pen::FAINT, &|analysis| {
        or_unknown(analysis.figures.hardware_conflicts(), count)
    });

    for (_, row) in &rows {
        scene.line(vec![(MARGIN, y), (left + launches.len() as i32 * step, y)], RULE, 1);
        scene.text((MARGIN, y + ROW / 2), &clipped(&row.place.to_string(), place_columns), Pen::FAINT);
        scene.text(
            (MARGIN + (place_columns as i32 + 2) * CHAR, y + ROW / 2),
            &text(row),
            if row.cost.excess > 0 { Pen::BOLD } else { Pen::PLAIN },
        );
        for (column, line) in launches
            .iter()
            .enumerate()
            .filter_map(|(column, analysis)| Some((column, analysis.lines.iter().find(|line| key(line) == key(row))?)))
        {
            let share = line
                .share
                .filter(|_| line.has_excess())
                .map_or(String::new(), |share| format!(" · {}", percent(share)));
            scene.tile(
                (left + column as i32 * step + 2, y + 2),
                (step - 4, ROW - 4),
                Heat::of(line.cost),
                &(multiple(line.cost) + &share),
            );
        }
        y += ROW;
    }
    for (level, label) in Heat::LABELS.into_iter().enumerate() {
        scene.tile((MARGIN + level as i32 * 9 * CHAR, y + LINE), (9 * CHAR - 3, LINE + 2), Heat(level), label);
    }
    if left_out != (0, 0) {
        let note = format!("The worst are shown; {} more lines and {} more kernels are not.", left_out.0, left_out.1);
        scene.text((MARGIN, y + 3 * LINE), &note, Pen::FAINT);
    }
    Some(scene)
}
