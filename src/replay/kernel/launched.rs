//! A kernel's code and how it was launched.

use super::arguments::{Assignment, Parameters};
use crate::profile::{
    AccessId, Arch, Argument, Dim3, Function, FunctionCode, FunctionId, Launch, MAX_BLOCK_THREADS, Metric, Offset,
    Workload,
};
use crate::sass::{Action, Listing};

#[derive(Clone)]
pub struct Kernel<'a> {
    /// By [`FunctionId`]; never empty.
    pub functions: Vec<&'a Function>,
    pub arch: Arch,
    pub grid: Dim3,
    pub block: Dim3,
    /// Static and dynamic shared memory of one block.
    pub shared_bytes: Option<u64>,
    /// The dynamic part of that.
    pub dynamic_bytes: Option<u32>,
    pub parameters: Parameters,
    /// The words of the arguments that are known.
    pub known: Vec<Assignment>,
}

/// Why a launch gives no kernel to replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingForReplay {
    /// A source page alone has no grid and block.
    Shape,
    /// A range or a graph has several kernels, and no shape.
    SingleKernel,
    Code,
    /// Its code is for an architecture that we cannot decode.
    Decoder,
}

impl<'a> Kernel<'a> {
    pub fn of(launch: &'a Launch, arguments: &[Argument]) -> Result<Self, MissingForReplay> {
        if launch.workload != Workload::Kernel {
            return Err(MissingForReplay::SingleKernel);
        }
        let block = launch.block.filter(|block| block.count() <= MAX_BLOCK_THREADS);
        let (Some(grid), Some(block), Some(arch)) = (launch.grid, block, launch.arch) else {
            return Err(MissingForReplay::Shape);
        };
        let functions: Vec<_> = launch.executions.iter().map(|execution| &*execution.function).collect();
        let code = functions.first().map_or(&FunctionCode::Absent, |entry| &entry.code);
        if *code == FunctionCode::Absent {
            return Err(MissingForReplay::Code);
        }
        if Listing::new(code, Some(arch)).len() == 0 {
            return Err(MissingForReplay::Decoder);
        }
        let parameters = Parameters::of(launch);
        Ok(Self {
            functions,
            arch,
            grid,
            block,
            shared_bytes: launch.shared_bytes(),
            dynamic_bytes: launch.metrics.count(Metric::DynamicShared).and_then(|bytes| bytes.try_into().ok()),
            known: arguments.iter().flat_map(|&argument| parameters.assignments(argument)).collect(),
            parameters,
        })
    }

    /// A value for every argument that is not known.
    pub fn placeholders(&self, value: u32) -> Vec<Assignment> {
        let mut all: Vec<_> = self.parameters.pointers().chain(self.parameters.words(value)).collect();
        all.retain(|each| self.known.iter().all(|known| known.word != each.word));
        all
    }

    pub fn listing(&self, function: FunctionId) -> Listing<'a> {
        Listing::new(&self.functions[function.index()].code, Some(self.arch))
    }

    /// Those that can touch nothing but shared memory.
    pub fn shared_instructions(&self) -> impl Iterator<Item = AccessId> {
        FunctionId::enumerate(&self.functions).flat_map(|(function, _)| {
            let listing = self.listing(function);
            let is_shared = move |&offset: &Offset| {
                listing.at(offset).is_some_and(|each| matches!(each.action(), Action::Shared(_)))
            };
            (0..listing.len())
                .map(Offset::of_index)
                .filter(is_shared)
                .map(move |offset| AccessId::new(function, offset))
        })
    }

    /// The first address past the block's shared memory.
    pub fn shared_end(&self) -> Option<u32> {
        u32::try_from(self.shared_bytes?).ok()?.checked_add(first_shared_address(self.arch))
    }
}

/// From sm_90 on the driver keeps the first kilobyte of shared memory.
pub fn first_shared_address(arch: Arch) -> u32 {
    if arch.0 >= 90 { 0x400 } else { 0 }
}
