//! Joins the pages that were exported from one run, so that each launch has all its figures in one place.
//!
//! A counter page has grids and hardware counters but no instructions, and a source page has the opposite. Nothing in
//! them names the run, so they are matched by content.
//!
//! Inputs are taken from the fullest to the poorest: reports, then counter pages, then source pages. For each page,
//! `hosts` proposes a few earlier profiles, `matching` pairs its launches with theirs, and `merge` moves the paired
//! launches into the best one. A profile that takes in a page's launches is its *host*. A page joins at most one host,
//! and what is left of it can host later pages.
//!
//! ```text
//! a.raw.csv      scan (900 wavefronts), reduce (64)     becomes a host
//! b.raw.csv      scan (900)                             another process, so a host of its own
//! a.source.csv   scan (900), reduce (64), sort (10)     fits both hosts, and its name is closer to a.raw.csv
//!
//! result: a.raw.csv with the instructions of scan and reduce, b.raw.csv, and a.source.csv with sort alone
//! ```

mod hosts;
mod matching;
mod merge;

use self::hosts::HostIndex;
use self::matching::{LaunchMatch, match_launches};
use crate::profile::Profile;

/// A profile that later pages may join.
struct JoinHost {
    /// The profile's position among the inputs, which the result keeps.
    input_position: usize,
    profile: Profile,
}

/// Merges each page into the profile of the same run. Pages that fit no other input stay profiles of their own, and
/// two reports never join.
pub fn join(profiles: Vec<Profile>) -> Vec<Profile> {
    if !profiles.iter().any(|profile| profile.form.is_page()) {
        return profiles;
    }
    let mut arrivals: Vec<_> = profiles.into_iter().enumerate().collect();
    arrivals.sort_by_key(|(_, profile)| profile.form);
    let mut hosts: Vec<JoinHost> = Vec::new();
    let mut index = HostIndex::default();
    for (input_position, mut profile) in arrivals {
        if profile.form.is_page() {
            if let Some((host, matches)) = best_host(&profile, &hosts, &index) {
                merge::absorb(&mut hosts[host].profile, &mut profile, &matches);
            }
            if profile.launches.is_empty() {
                continue;
            }
        }
        index.add(&profile, hosts.len());
        hosts.push(JoinHost { input_position, profile });
    }
    hosts.sort_by_key(|host| host.input_position);
    hosts.into_iter().map(|host| host.profile).collect()
}

/// The position of the host that `page` fits best, and the launches that they have in common.
///
/// Two runs of the same code have the same counts, so the likeness of the files' names decides first, and then the
/// number of matches. The earlier host wins a tie.
fn best_host(page: &Profile, hosts: &[JoinHost], index: &HostIndex) -> Option<(usize, Vec<LaunchMatch>)> {
    index
        .candidates(page)
        .into_iter()
        .rev()
        .map(|host| (host, match_launches(&hosts[host].profile, page)))
        .filter(|(_, matches)| !matches.is_empty())
        .max_by_key(|(host, matches)| (shared_prefix(&hosts[*host].profile.input, &page.input), matches.len()))
}

/// How many leading parts, between dots and slashes, two paths share.
fn shared_prefix(a: &str, b: &str) -> usize {
    a.split(['.', '/']).zip(b.split(['.', '/'])).take_while(|(a, b)| a == b).count()
}
