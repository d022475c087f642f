use super::{Code, Finding};
use crate::diagnose::answer::Answer;
use crate::diagnose::sweep::{Point, Sweep};
use crate::diagnose::words::count;

manual! {
    /// The counter is low on a small grid and rises with more blocks.
    ///
    /// Conflicts from addresses are the same in every block, so they would show with a single one. What
    /// appears only on a larger grid is lost arbitration. While few blocks share an SM they run in step:
    /// all load, then all use shared memory. From about half a wave of blocks on they drift apart, and one
    /// block's shared accesses meet another's global traffic.
    ///
    /// Nothing in the layout has changed. `smemlens explain --grid X,Y,Z` predicts both parts at another size.
}

pub fn add(sweep: &Sweep, answers: &mut [Answer]) {
    let other = |point: &Point| {
        answers[point.launch].arbitration.total.observed.map(|observed| observed as f64 / point.blocks as f64)
    };
    let (first, last) = (&sweep.points[0], &sweep.points[sweep.points.len() - 1]);
    let size = |point: &Point| {
        format!(
            "{} blocks{}",
            count(point.blocks),
            point.waves.map_or(String::new(), |waves| format!(" ({waves:.2} waves)"))
        )
    };
    let (from, growth) = match sweep.onset {
        Some(onset) => (
            &sweep.points[onset],
            format!(
                "Other traffic starts to count between {} and {}",
                size(&sweep.points[onset - 1]),
                size(&sweep.points[onset])
            ),
        ),
        None if other(first).zip(other(last)).is_some_and(|(first, last)| last > 2.0 * first) => {
            (last, format!("Other traffic counts for more in each block at {} than at {}", size(last), size(first)))
        }
        None => return,
    };
    let addresses = match first.excess {
        Some(_) if sweep.is_steady() => " What the addresses cost is the same in each block at every size.",
        None if first.hardware_conflicts == Some(0) => {
            " Conflicts from addresses would show in a single block too, so the layout is very likely fine."
        }
        _ => "",
    };
    let message = format!(
        "{growth}: with more blocks on an SM, warps fall out of step and meet each other's global accesses.{addresses}"
    );
    for &position in &sweep.launches {
        let answer = &mut answers[position];
        if answer.grid.is_some_and(|grid| grid.count() >= from.blocks) {
            answer.findings.push(Finding { code: Code::GrowsWithGrid, message: message.clone() });
            answer.findings.sort_by_key(|finding| finding.code);
        }
    }
}
