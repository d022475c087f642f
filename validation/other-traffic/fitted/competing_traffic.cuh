// Shared traffic mixed with every other user of L1. `stride` spaces the lanes' shared addresses, so
// one kernel is its own twin: conflict-free at 1, conflicted above.
#include <cstdint>
#include <cstdio>

enum Fill { LOAD_32, LOAD_128, ASYNC_CG, ASYNC_CA, TMA };

constexpr uint32_t WORDS = 1 << 25;
constexpr int TILE_WORDS = 2304;

__device__ __forceinline__ uint32_t shared_address(const void* p) { return uint32_t(__cvta_generic_to_shared(p)); }

// Per iteration and thread: FILLS global reads, then so many of each of the other operations.
template <Fill FILL, int FILLS, int STS, int LDS, bool WIDE, int ATOMS, int SHFL, int STG, int FMA, bool SYNC>
__global__ void mix(const float* in, float* out, int iterations, uint32_t wrap, int stride) {
    extern __shared__ __align__(128) float tile[];
    __shared__ uint64_t arrival;
    const uint32_t t = threadIdx.x, at = blockIdx.x * blockDim.x + t, step = gridDim.x * blockDim.x;
    const uint32_t mine = shared_address(tile) + t % 32 * stride * (WIDE ? 16 : 4);
    const uint32_t landing = shared_address(tile + TILE_WORDS), barrier = shared_address(&arrival);
    float v = t, w = at;
    if (FILL == TMA) {
        if (t == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier));
        __syncthreads();
    }
#pragma unroll 1
    for (int n = 0; n < iterations; n++) {
        if (FILL == TMA && t == 0)
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(FILLS * blockDim.x * 16));
#pragma unroll
        for (int i = 0; i < FILLS; i++) {
            const uint32_t index = at + (n * FILLS + i) * step;
            const float* wide = in + (index * 4 & wrap);
            if (FILL == LOAD_32) v += in[index & wrap];
            if (FILL == LOAD_128) {
                const float4 q = *reinterpret_cast<const float4*>(wide);
                v += q.x + q.y + q.z + q.w;
            }
            if (FILL == ASYNC_CG) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(landing + t * 16), "l"(wide));
            if (FILL == ASYNC_CA) asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(landing + t * 16), "l"(wide));
            if (FILL == TMA && t == 0)
                asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(landing),
                             "l"(wide), "r"(blockDim.x * 16), "r"(barrier));
        }
        if (FILL == ASYNC_CG || FILL == ASYNC_CA) asm volatile("cp.async.wait_all;");
        if (FILL == TMA)
            asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier), "r"(n & 1));
#pragma unroll
        for (int i = 0; i < STS; i++) {
            if (WIDE) asm volatile("st.volatile.shared.v4.f32 [%0], {%1, %1, %1, %1};" ::"r"(mine + i % 8 * 512), "f"(v));
            else asm volatile("st.volatile.shared.f32 [%0], %1;" ::"r"(mine + i * 128), "f"(v));
        }
        if (SYNC || FILL == TMA) __syncthreads();
#pragma unroll
        for (int i = 0; i < LDS; i++) {
            float4 q = {};
            if (WIDE) asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(q.x), "=f"(q.y), "=f"(q.z), "=f"(q.w) : "r"(mine + i % 8 * 512));
            else asm volatile("ld.volatile.shared.f32 %0, [%1];" : "=f"(q.x) : "r"(mine + i * 128));
            v += WIDE ? q.x * q.y + q.z * q.w : q.x;
        }
#pragma unroll
        for (int i = 0; i < ATOMS; i++) atomicAdd(reinterpret_cast<unsigned*>(tile) + t % 32 * stride + i * 32, t);
#pragma unroll
        for (int i = 0; i < SHFL; i++) v += __shfl_xor_sync(~0u, v, 1 << i % 5);
#pragma unroll
        for (int i = 0; i < FMA / 2; i++) v = v * 0.999f + 0.5f, w = w * 0.999f + v;
#pragma unroll
        for (int i = 0; i < STG; i++) {
            const uint32_t index = at + (n * STG + i) * step;
            if (FILL == LOAD_32) out[index & wrap] = v;
            else *reinterpret_cast<float4*>(out + (index * 4 & wrap)) = make_float4(v, w, v, w);
        }
    }
    if (v + w == -1.25f) out[0] = v;
}

inline float *in, *out;

template <class Kernel>
void launch(Kernel kernel, int grid, int block, int iterations, uint32_t footprint, int stride) {
    if (!in) cudaMalloc(&in, WORDS * 4), cudaMalloc(&out, WORDS * 4), cudaMemset(in, 1, WORDS * 4);
    kernel<<<grid, block, TILE_WORDS * 4 + block * 16>>>(in, out, iterations, footprint - 1, stride);
}
