//! The constants of the timing model that are fitted to measurements. Times are in cycles.

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize, serde::Deserialize))]
pub struct FittedConstants {
    /// What a launch takes beyond its blocks.
    pub launch_cycles: f64,
    /// From the end of a block to the start of the next in its place.
    pub block_latency: f64,
    /// An SM starts no two blocks closer together.
    pub block_interval: f64,
    /// Cycles for each instruction where issue or a pipe is the limit; a scheduler is never perfect.
    pub issue_cycles: f64,
    /// What an instruction for a pipe of 16 lanes takes of the scheduler beyond that.
    pub narrow_cycles: f64,
    /// How much longer than its peak rate a tensor core takes for `mma.sync`.
    pub tensor_factor: f64,
    pub branch_latency: f64,
    /// Of special registers, constants and slow arithmetic.
    pub unit_latency: f64,
    pub barrier_latency: f64,
    pub shared_latency: f64,
    /// What each wavefront adds to the wait for its own request.
    pub wavefront_latency: f64,
    /// How long each wavefront holds the path of its quarter, so that one warp cannot keep L1 busy.
    pub wavefront_path_cycles: f64,
    /// How long each register that a request moves holds the path between L1 and a quarter of the SM.
    pub register_cycles: f64,
    /// A warp goes on once its request is within so many cycles of being served.
    pub queue_cycles: f64,
    /// How long a wavefront of `cp.async.ca` holds L1.
    pub copy_cycles: f64,
    /// How long a wavefront of `cp.async.cg` holds L1.
    pub bypass_cycles: f64,
    /// How long 128 bytes from L2 hold it.
    pub fill_cycles: f64,
    /// How long 128 bytes that a copy fetches again hold L2.
    pub refetch_cycles: f64,
    pub l2_latency: f64,
    /// Beyond that of L2.
    pub dram_latency: f64,
    /// How far the latencies of loads scatter, as a share of them.
    pub scatter: f64,
    /// How long 128 bytes hold an SM's link to L2.
    pub link_cycles: f64,
    /// The share of its peak, as ncu gives it, at which each stops a kernel.
    pub l2_ceiling: f64,
    pub dram_ceiling: f64,
    /// Other SMs leave gaps, so one can run ahead of its share of memory by so much.
    pub burst_cycles: f64,
    /// The share of a spill's stores that reaches L2.
    pub spill_share: f64,
    /// The share of the time that the model falls short by which is put down to slower loads.
    pub latency_share: f64,
    /// How much of the time that is still unaccounted for is put down to L1, and shrinks with its work.
    pub blame_share: f64,
    /// What an index map adds to an access whose address is worked out anew.
    pub map_instructions: f64,
    /// What a doubt of 1 adds to each side of the range.
    pub spread: f64,

    // Those of the formula follow.
    /// The use of memory and of the SM, as a fraction of peak, at which each stops a kernel.
    pub memory_ceiling: f64,
    pub sm_ceiling: f64,
    /// Two limits slow a kernel before either is reached; they combine as a norm of this order.
    pub overlap: f64,
    /// Warps wait for this multiple of their shared stalls' share, times a power of L1's use.
    pub stall_weight: f64,
    pub stall_power: f64,
    /// Without samples, they wait for a share that is a polynomial in L1's use.
    pub exposure_linear: f64,
    pub exposure_square: f64,
    /// Half the width of its range.
    pub formula_spread: f64,
}
