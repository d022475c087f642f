//! Defines the parts of an answer that a store keeps in columns, so that SQL can ask about them.
//!
//! `render::json::store_rows` fills these types, and `write` inserts them. A launch that comes from a store is analysed
//! again from its counts and code, so of these values only the instructions' offsets and wavefronts are read back.

/// Wavefronts as the Source page counts them. A count that is not known is `None`.
#[derive(Clone, Copy)]
pub struct WavefrontColumns {
    pub wavefronts: Option<u64>,
    pub ideal: Option<u64>,
    pub excess: Option<u64>,
}

/// The answer for one launch, which becomes a row of the `launch` table.
pub struct AnswerRow<'a> {
    pub kernel: &'a str,
    pub verdict: &'a str,
    pub duration_ns: Option<u64>,
    pub requests: Option<u64>,
    pub cost: WavefrontColumns,
    pub hardware_conflicts: Option<u64>,
    /// The conflicts that other L1 traffic caused.
    pub other_traffic: Option<u64>,
    /// The conflicts that the model expects other L1 traffic to cause.
    pub expected_other_traffic: Option<u64>,
    /// The estimated share of the time that a fix saves, and the two ends of its range.
    pub time_saved: Option<f64>,
    pub time_saved_low: Option<f64>,
    pub time_saved_high: Option<f64>,
    pub waves: Option<f64>,
    pub registers: Option<u64>,
    pub shared_bytes: Option<u64>,
    pub occupancy: Option<f64>,
    pub finding_codes: Vec<&'a str>,
    /// The best fix, in words.
    pub fix: Option<&'a str>,
    pub lines: Vec<LineRow<'a>>,
    /// The shared instructions of all the launch's functions, in the order of the code.
    pub instructions: Vec<InstructionRow<'a>>,
}

/// A source line that accesses shared memory, which becomes a row of the `line` table.
pub struct LineRow<'a> {
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub text: Option<&'a str>,
    pub requests: Option<u64>,
    pub cost: WavefrontColumns,
    /// The line's wavefronts as a multiple of the ideal.
    pub ratio: Option<f64>,
    pub time_saved: Option<f64>,
    pub cause: Option<&'a str>,
}

/// An instruction that accesses shared memory, which becomes a row of the `instruction` table.
pub struct InstructionRow<'a> {
    /// The instruction's distance in bytes from the start of its function.
    pub offset: u32,
    pub opcode: Option<&'a str>,
    pub sass: Option<&'a str>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub requests: Option<u64>,
    pub cost: WavefrontColumns,
    pub replay_status: &'a str,
    /// Whether replay reproduced its counts.
    pub is_verified: bool,
}
