//! Field numbers of the report format, a module a message.

use crate::profile::Workload;

pub mod block {
    pub const SOURCES: u32 = 1;
    pub const SESSION: u32 = 3;
    pub const STRING_TABLE: u32 = 4;
    pub const PAYLOAD_BYTES: u32 = 5;
    pub const PROCESS: u32 = 6;
    /// In the session and in the process alike.
    pub const PROCESS_ID: u32 = 1;
    pub const STRINGS: u32 = 1;
}

pub mod source {
    pub const REFERENCE: u32 = 1;
    pub const BINARY: u32 = 4;
    pub const FILES: u32 = 8;
    pub const RELOCATIONS: u32 = 9;
    pub const FILE: u32 = 1;
    pub const FILE_NAME: u32 = 1;
    pub const FILE_CONTENT: u32 = 2;
    pub const FUNCTION: u32 = 1;
    pub const FUNCTION_SYMBOL: u32 = 1;
    pub const FUNCTION_ADDRESS: u32 = 2;
}

pub mod kernel {
    pub const MANGLED_NAME: u32 = 5;
    pub const FUNCTION_NAME: u32 = 6;
    pub const DEMANGLED_NAME: u32 = 7;
    pub const GRID: u32 = 10;
    pub const BLOCK: u32 = 11;
    pub const SOURCE: u32 = 15;
    pub const RULE_IDENTIFIER: u32 = 1;
    pub const RULE_BODY: u32 = 3;
}

pub mod metric {
    pub const NAME: u32 = 1;
    pub const VALUE: u32 = 2;
    pub const INSTANCE: u32 = 3;
    pub const INSTANCE_KEY: u32 = 1;
    pub const INSTANCE_VALUE: u32 = 2;
    pub const TEXT: u32 = 1;
}

pub mod nvtx {
    pub const DOMAIN: u32 = 1;
    pub const THREAD: u32 = 2;
    pub const START_END_DOMAIN: u32 = 3;
    pub const PUSH_POP_DOMAIN: u32 = 2;
    /// In both kinds of domain.
    pub const RANGE: u32 = 3;
    /// The name comes first in a push/pop range and second in a start/end one; attributes follow it.
    pub const PUSH_POP_NAME: u32 = 1;
    pub const START_END_NAME: u32 = 2;
    pub const ATTRIBUTE_MESSAGE: u32 = 5;
    pub const MESSAGE_HANDLE: u32 = 3;
    pub const REGISTERED_STRING: u32 = 3;
    pub const STRING_HANDLE: u32 = 1;
    pub const STRING_TEXT: u32 = 2;
}

/// Where one kind of result keeps what all kinds have.
pub struct ResultFields {
    pub workload: Workload,
    /// In the block header: how many follow.
    pub count: u32,
    pub metrics: u32,
    pub rules: u32,
    pub nvtx: u32,
}

/// In the order of a block's payload.
pub const RESULTS: [ResultFields; 4] = [
    ResultFields { workload: Workload::Kernel, count: 2, metrics: 13, rules: 19, nvtx: 21 },
    ResultFields { workload: Workload::Range, count: 7, metrics: 4, rules: 20, nvtx: 10 },
    ResultFields { workload: Workload::CommandList, count: 8, metrics: 4, rules: 21, nvtx: 10 },
    ResultFields { workload: Workload::Graph, count: 9, metrics: 4, rules: 22, nvtx: 10 },
];
