//! Gives compiled code the counts that a launch of it would have.

mod branch_profile;
mod counts;
mod launch_plan;

use rayon::prelude::*;

pub use self::counts::count;
pub use self::launch_plan::{LaunchOptions, plan};
use crate::input::{Selection, SourceRoot, complete_sources};
use crate::profile::{InputForm, Profile};

/// Gives each kernel of compiled code a launch, and the counts that ncu would report for it. `done` is told how many
/// launches have just been counted.
pub fn predict(
    profiles: &mut [Profile],
    launch_options: &LaunchOptions<'_>,
    selection: &Selection,
    roots: &[SourceRoot],
    done: &(dyn Fn(u64) + Sync),
) {
    profiles.par_iter_mut().filter(|profile| profile.form == InputForm::Compiled).for_each(|profile| {
        let kernels = std::mem::take(&mut profile.launches);
        let names: Vec<_> = kernels.iter().map(|kernel| kernel.name.clone()).collect();
        let planned = plan(kernels, launch_options, |launch| selection.admits_place(launch));
        if planned.is_empty() {
            profile.filtered_out.extend(names);
        }
        profile.launches = planned.into_par_iter().map(count).inspect(|_| done(1)).collect();
        complete_sources(profile, roots);
    });
}
