//! Groups the complete sections of a source page into launches, as the last step of `sections`. A *section* is the rows
//! of one function in one launch.
//!
//! The page does not mark where a launch begins. A separately linked callee gets a section just like a kernel's, before
//! its kernel in the SASS layout and after it in the layout by file. ncu 2025.3 also prints sections several times.
//! Such repeats are adjacent and identical, stall samples included, which two real launches are not.
//!
//! ```text
//! sections, in the SASS layout    helper, scan, helper, scan, reduce
//! grouped                         [scan, helper], [scan, helper], [reduce]
//! without repeats                 [scan, helper], [reduce]            if both of scan have the same counts
//! ```

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use strum::IntoEnumIterator;

use super::listing::CallRole;
use crate::input::formats::counts::{PerMetric, can_tell_excess};
use crate::profile::{Execution, FunctionCode, KernelName, Launch, Metric, SourceMetric, known_total};

/// The rows of one function in one launch, with none missing.
pub struct FunctionSection {
    pub name: KernelName,
    pub execution: Execution,
    /// Each metric's sum over the instructions, or `None` if it was not collected.
    pub totals: PerMetric<Option<u64>>,
    /// A hash of every address and count. It includes the stall samples, in which two real launches differ.
    pub fingerprint: u64,
    /// Whether the section comes from the layout by file.
    pub is_by_file: bool,
    pub call_role: CallRole,
}

/// The hash by which repeated sections are recognised.
pub fn fingerprint(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Makes launches of `sections`, which are in the order of the page, and drops ncu's repeats.
pub fn assemble(sections: impl Iterator<Item = FunctionSection>, warnings: &mut Vec<String>) -> Vec<Launch> {
    let mut groups = group_by_launch(sections);
    let listed = groups.len();
    groups.dedup_by_key(|group| fingerprint(group.iter().map(|section| section.fingerprint).collect::<Vec<_>>()));
    let lacks_samples = groups.iter().flatten().any(|section| section.totals[SourceMetric::Samples as usize].is_none());
    if groups.len() < listed && lacks_samples {
        let warning =
            "identical sections count once: without stall samples, only the raw page tells ncu's repeats from launches";
        warnings.push(warning.into());
    }
    groups.into_iter().map(into_launch).collect()
}

/// Groups each kernel with its callees, the kernel first. A callee that no kernel takes is a group of its own.
fn group_by_launch(sections: impl Iterator<Item = FunctionSection>) -> Vec<Vec<FunctionSection>> {
    let mut groups: Vec<Vec<FunctionSection>> = Vec::new();
    let mut waiting_callees: Vec<FunctionSection> = Vec::new();
    for section in sections {
        if !section.call_role.is_callee {
            let mut group = vec![section];
            group.append(&mut waiting_callees);
            groups.push(group);
        } else if section.is_by_file
            && let Some(group) = groups.last_mut()
            && !group[0].call_role.calls.is_empty()
        {
            group.push(section);
        } else if waiting_callees.last().is_none_or(|last| last.fingerprint != section.fingerprint) {
            waiting_callees.push(section);
        }
    }
    groups.extend(waiting_callees.into_iter().map(|section| vec![section]));
    groups
}

/// Makes one launch of a kernel's section and those of its callees. Their sums become its launch-wide metrics.
fn into_launch(mut group: Vec<FunctionSection>) -> Launch {
    let mut launch = Launch { name: group[0].name.clone(), ..Launch::default() };
    let mut collected = PerMetric::<bool>::default();
    for metric in SourceMetric::iter() {
        let Some(total) = known_total(group.iter().map(|section| section.totals[metric as usize])) else { continue };
        collected[metric as usize] = true;
        if let Some(launch_wide) = Metric::named(metric.name()) {
            launch.metrics.offer(launch_wide, total as f64);
        }
    }
    if group.len() > 1 {
        name_callees(&mut group);
    }
    if can_tell_excess(&collected) {
        launch.executions = group.into_iter().map(|section| section.execution).collect();
    }
    launch
}

/// Gives each call the name of the function in `group` that starts at its target.
///
/// ncu prints a target either whole, or shifted left by a byte with junk in its upper bits. So both readings are tried,
/// and only the low 32 bits are compared.
fn name_callees(group: &mut [FunctionSection]) {
    let mut names: FxHashMap<u32, String> = FxHashMap::default();
    for section in group.iter() {
        let function = &section.execution.function;
        if let FunctionCode::Text { base, .. } = function.code {
            names.insert(base as u32, function.name.clone());
        }
    }
    let callee = |target: u64| names.get(&(target as u32)).or(names.get(&((target >> 8) as u32))).cloned();
    for section in group.iter_mut().filter(|section| !section.call_role.calls.is_empty()) {
        let calls = section.call_role.calls.iter().filter_map(|&(offset, target)| Some((offset, callee(target)?)));
        Arc::make_mut(&mut section.execution.function).calls = calls.collect();
    }
}
