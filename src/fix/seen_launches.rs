//! The launches of a kernel that its source shows, under which a patch is checked besides the profiled one.

use crate::cuda::{KernelSource, SourceValue};
use crate::profile::{Argument, ArgumentName, Dim3, KernelName};

#[derive(Clone, Debug, Default)]
pub struct SeenLaunches {
    pub launches: Vec<SeenLaunch>,
    /// Whether the project has no other launch of the kernel.
    pub are_all: bool,
    /// Whether all blocks of a launch may have to fit on the GPU at once.
    pub may_be_cooperative: bool,
    /// Whether the host asks how many blocks fit on an SM, and so may launch another grid if that changes.
    pub queries_occupancy: bool,
}

/// What is constant about one launch, in this build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeenLaunch {
    /// None for a type, or a value that is not known.
    template: Vec<Option<i64>>,
    pub grid: Option<Dim3>,
    pub block: Option<Dim3>,
    pub dynamic_bytes: Option<u64>,
    pub arguments: Vec<Argument>,
}

impl SeenLaunches {
    pub fn of(source: &KernelSource) -> Self {
        let mut launches = Vec::new();
        // A launcher is also walked with unknown arguments, which is no launch of this project if all its callers are seen.
        let is_made =
            |entry: &Option<String>| entry.as_ref().is_none_or(|entry| !source.launches.fully_called.contains(entry));
        for launch in source.launches.seen.iter().filter(|launch| is_made(&launch.entry)) {
            let given = (0..).zip(&launch.arguments);
            let arguments = given.filter_map(|(position, value)| {
                Some(Argument { name: ArgumentName::Position(position), value: (*value)? })
            });
            let seen = SeenLaunch {
                template: launch.template.iter().map(|argument| SourceValue::term(argument).constant()).collect(),
                grid: launch.grid,
                block: launch.block,
                dynamic_bytes: launch.dynamic_bytes.constant().and_then(|bytes| bytes.try_into().ok()),
                arguments: arguments.collect(),
            };
            if !launches.contains(&seen) {
                launches.push(seen);
            }
        }
        Self {
            launches,
            are_all: source.launches.are_all_seen(),
            queries_occupancy: source.launches.size_statements.iter().any(|statement| statement.is_occupancy_query),
            may_be_cooperative: source.launches.may_be_cooperative,
        }
    }

    /// Those whose constant template arguments are the ones of this instance.
    pub fn of_instance<'a>(&'a self, name: &KernelName) -> impl Iterator<Item = &'a SeenLaunch> + use<'a> {
        let own = name.template_constants();
        self.launches.iter().filter(move |launch| {
            launch.template.iter().zip(&own).all(|(given, own)| given.is_none() || own.is_none() || given == own)
        })
    }

    /// Whether every launch in the project passes a constant for an argument.
    pub fn fix_argument(&self, name: ArgumentName) -> bool {
        self.are_all && self.launches.iter().all(|launch| launch.arguments.iter().any(|given| given.name == name))
    }

    /// The blocks of all launches of an instance. None if some launch or its block is unknown.
    pub fn all_blocks(&self, name: &KernelName) -> Option<Vec<Dim3>> {
        if self.are_all { self.of_instance(name).map(|launch| launch.block).collect() } else { None }
    }
}
