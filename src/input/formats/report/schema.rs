//! The protobuf field numbers of the report format, for the readers in this folder.
//!
//! They follow the `.proto` files that Nsight Compute ships in `extras/FileFormat`. Each `mod` below covers one message
//! and the messages nested in it, so numbers repeat within a `mod`.

use crate::profile::Workload;

/// The fields of a block's header.
pub mod block {
    /// How many source messages the payload starts with.
    pub const SOURCES: u32 = 1;
    pub const SESSION: u32 = 3;
    pub const STRING_TABLE: u32 = 4;
    pub const PAYLOAD_BYTES: u32 = 5;
    pub const PROCESS: u32 = 6;
    /// The process id, within `SESSION` and `PROCESS` alike.
    pub const PROCESS_ID: u32 = 1;
    /// The name of the executable, within `PROCESS`.
    pub const PROCESS_NAME: u32 = 3;
    /// ncu's own command line, within `SESSION`.
    pub const COMMAND_LINE: u32 = 11;
    /// Each metric name within `STRING_TABLE`.
    pub const STRINGS: u32 = 1;
}

/// The fields of a source message, which describes one module.
pub mod source {
    /// The number by which results name the module.
    pub const REFERENCE: u32 = 1;
    /// The cubin.
    pub const BINARY: u32 = 4;
    pub const FILES: u32 = 8;
    pub const RELOCATIONS: u32 = 9;
    /// Each file within `FILES`. It has a `FILE_NAME` and a `FILE_CONTENT`.
    pub const FILE: u32 = 1;
    pub const FILE_NAME: u32 = 1;
    pub const FILE_CONTENT: u32 = 2;
    /// Each function within `RELOCATIONS`. It has a `FUNCTION_SYMBOL` and a `FUNCTION_ADDRESS`.
    pub const FUNCTION: u32 = 1;
    pub const FUNCTION_SYMBOL: u32 = 1;
    pub const FUNCTION_ADDRESS: u32 = 2;
}

/// The fields that only a kernel's result has, and those of a rule's result.
pub mod kernel {
    pub const MANGLED_NAME: u32 = 5;
    pub const FUNCTION_NAME: u32 = 6;
    pub const DEMANGLED_NAME: u32 = 7;
    pub const GRID: u32 = 10;
    pub const BLOCK: u32 = 11;
    /// A message whose `source::REFERENCE` names the kernel's module.
    pub const SOURCE: u32 = 15;
    pub const RULE_IDENTIFIER: u32 = 1;
    /// What a rule had to say. It is empty if the rule found nothing.
    pub const RULE_BODY: u32 = 3;
}

/// The fields of one metric of a result.
pub mod metric {
    /// The index of the metric's name in the string table.
    pub const NAME: u32 = 1;
    pub const VALUE: u32 = 2;
    /// Each entry of the metric's list. For a per-instruction metric, its key is an absolute address.
    pub const INSTANCE: u32 = 3;
    pub const INSTANCE_KEY: u32 = 1;
    pub const INSTANCE_VALUE: u32 = 2;
    /// The string within a `VALUE` that is text.
    pub const TEXT: u32 = 1;
}

/// The fields of the NVTX state at a launch.
pub mod nvtx {
    pub const DOMAIN: u32 = 1;
    pub const THREAD: u32 = 2;
    pub const START_END_DOMAIN: u32 = 3;
    /// Each domain within a `THREAD`.
    pub const PUSH_POP_DOMAIN: u32 = 2;
    /// Each open range, within both kinds of domain.
    pub const RANGE: u32 = 3;
    /// The name within a push/pop range. The range's attributes are the next field.
    pub const PUSH_POP_NAME: u32 = 1;
    /// The name within a start/end range. The range's attributes are the next field.
    pub const START_END_NAME: u32 = 2;
    /// The message within a range's attributes. Its `MESSAGE_HANDLE` names a registered string.
    pub const ATTRIBUTE_MESSAGE: u32 = 5;
    pub const MESSAGE_HANDLE: u32 = 3;
    /// Each string within a `DOMAIN`. It has a `STRING_HANDLE` and a `STRING_TEXT`.
    pub const REGISTERED_STRING: u32 = 3;
    pub const STRING_HANDLE: u32 = 1;
    pub const STRING_TEXT: u32 = 2;
}

/// The field numbers, for one kind of result, of the parts that all kinds have.
pub struct ResultFields {
    pub workload: Workload,
    /// The field of the block's header that says how many results of this kind follow.
    pub count: u32,
    pub metrics: u32,
    pub rules: u32,
    pub nvtx: u32,
}

/// The four kinds of result, in the order in which a block's payload holds them.
pub const RESULTS: [ResultFields; 4] = [
    ResultFields { workload: Workload::Kernel, count: 2, metrics: 13, rules: 19, nvtx: 21 },
    ResultFields { workload: Workload::Range, count: 7, metrics: 4, rules: 20, nvtx: 10 },
    ResultFields { workload: Workload::CommandList, count: 8, metrics: 4, rules: 21, nvtx: 10 },
    ResultFields { workload: Workload::Graph, count: 9, metrics: 4, rules: 22, nvtx: 10 },
];
