// Pairs of kernels to fit the timing model to: -DEDITED=0 builds the originals and -DEDITED=1 the edits.
#include <cstdio>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <mma.h>

#define INLINE __device__ __forceinline__
using Floats = const float* __restrict__;
using Halves = const __half* __restrict__;
using Keys = const unsigned* __restrict__;
using Output = float* __restrict__;

constexpr int FLOATS = 1 << 26, KEYS = 1 << 25, HALVES = 1 << 25, L2_WINDOW = 1 << 20, SIDE = 4096;

INLINE int global_id() { return blockIdx.x * blockDim.x + threadIdx.x; }
INLINE int skew(int i) { return EDITED ? i + (i >> 5) : i; }
INLINE float sum4(float4 v) { return v.x + v.y + v.z + v.w; }
INLINE float dot4(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
INLINE float4 load4(const float* p) { return *reinterpret_cast<const float4*>(p); }
INLINE unsigned shared_address(const void* p) { return unsigned(__cvta_generic_to_shared(p)); }
INLINE void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PENDING> INLINE void wait_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

template <int FIELDS, int THREADS> INLINE int field(int thread, int f) {
    return EDITED ? f * THREADS + thread : thread * FIELDS + f;
}

template <int SIZE, class T> INLINE const T* cached_tile(const T* base, int step) {
    return base + (step * gridDim.x + blockIdx.x) * SIZE % L2_WINDOW;
}

template <int COLS, int THREADS, class T, int ROWS, int PITCH>
INLINE void load_tile(T (&tile)[ROWS][PITCH], const float* source) {
    static_assert(COLS <= PITCH && ROWS * COLS % THREADS == 0);
#pragma unroll 16
    for (int n = 0; n < ROWS * COLS / THREADS; n++) {
        unsigned i = n * THREADS + threadIdx.x;
        tile[i / COLS][i % COLS] = source[i];
    }
    __syncthreads();
}

INLINE void copy_cg(void* to, const void* from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
}

template <int BYTES> INLINE void copy_ca(void* to, const void* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(to)), "l"(from), "n"(BYTES)
                 : "memory");
}

INLINE void load_matrix(unsigned (&r)[4], const void* p) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(p)) : "memory");
}

INLINE void load_matrix_transposed(unsigned (&r)[4], const void* p) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(p)) : "memory");
}

INLINE void mma(float4& c, const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Fills the inputs with pseudo-random bits and values in [0, 1).
__global__ void fill(float* floats, unsigned* keys, __half* halves) {
    for (int i = global_id(); i < FLOATS; i += gridDim.x * blockDim.x) {
        unsigned h = (i + 1u) * 2654435761u;
        h = (h ^ h >> 15) * 2246822519u;
        h = (h ^ h >> 13) * 3266489917u;
        h ^= h >> 16;
        floats[i] = (h >> 8) / 16777216.f;
        if (i < KEYS) keys[i] = h;
        if (i < HALVES) halves[i] = __float2half((h & 1023) / 1024.f);
    }
}

// One warp follows a linked list per lane: dependent loads.
__global__ void chase_lists(Keys keys, Output out) {
    __shared__ int next[32][32 + EDITED];
    int t = threadIdx.x, p = 0, sum = 0;
    for (int r = 0; r < 32; r++) next[r][t] = (5 * t + (keys[0] | 1)) & 31;
    __syncwarp();
    for (int i = 0; i < 3000; i++) {
        p = next[t][p];
        sum += p;
    }
    out[t] = sum;
}

// One warp per block correlates each row with a shifting window: independent loads.
__global__ void correlate_rows(Floats in, Output out) {
    __shared__ float tile[32][48 + EDITED];
    load_tile<48, 32>(tile, cached_tile<1536>(in, 0));
    float acc[16] = {};
#pragma unroll 1
    for (int i = 0; i < 1000; i++)
        for (int k = 0; k < 16; k++) acc[k] = acc[k] * 0.9f + tile[threadIdx.x][(i * 7 & 31) + k];
    for (int k = 0; k < 16; k++) out[k * 2048 + global_id()] = acc[k];
}

// Two warps per block run a recursive filter in place, a row per thread.
__global__ void recursive_filter(Floats in, Output out) {
    __shared__ float rows[64][40 + EDITED];
    load_tile<40, 64>(rows, cached_tile<2560>(in, 0));
    float y = 0;
    for (int sweep = 0; sweep < 80; sweep++) {
#pragma unroll 1
        for (int k = 0; k < 40; k++) rows[threadIdx.x][k] = y = 0.3f * y + 0.7f * rows[threadIdx.x][k];
    }
    out[global_id()] = y;
}

// Power iteration on sixteen matrices with 128-bit row loads.
__global__ void power_iteration(Floats in, Output out) {
    __shared__ __align__(16) float m[96][96 + 4 * EDITED], x[2][96];
    int t = threadIdx.x;
    x[0][t] = 1;
    load_tile<96, 96>(m, cached_tile<9216>(in, 0));
#pragma unroll 1
    for (int i = 0; i < 100; i++) {
        float sum = 0;
        for (int k = 0; k < 96; k += 4) sum += dot4(load4(&m[t][k]), load4(&x[i & 1][k]));
        x[~i & 1][t] = sum / 48;
        __syncthreads();
    }
    out[global_id()] = x[0][t];
}

// Sequence alignment along anti-diagonals, a barrier per diagonal.
__global__ void align_sequences(Keys keys, Output out) {
    __shared__ int score[65][65 + EDITED];
    int t = threadIdx.x, best = 0;
    score[0][0] = 0;
    score[0][t + 1] = score[t + 1][0] = -t - 1;
    __syncthreads();
    for (int pair = 0; pair < 8; pair++) {
        unsigned match = cached_tile<64>(keys, pair)[t];
        for (int d = 0; d < 127; d++) {
            int c = d - t;
            if (c >= 0 && c < 64) {
                int gap = max(score[t][c + 1], score[t + 1][c]) - 1;
                int s = max(gap, score[t][c] + (match >> (c & 31) & 1 ? 2 : -1));
                score[t + 1][c + 1] = s;
                best = max(best, s);
            }
            __syncthreads();
        }
    }
    out[global_id()] = best;
}

// A feedback delay line of four taps per thread, in a small grid.
__global__ void delay_line(Floats in, Output out, int delay) {
    __shared__ float ring[4 * 128];
    int t = threadIdx.x;
    float y = in[global_id()];
    for (int k = 0; k < 4; k++) ring[field<4, 128>(t, k)] = y + k;
#pragma unroll 1
    for (int i = 0; i < 2000; i++) {
        y = 0.5f * y + 0.4f * ring[field<4, 128>(t, (i + delay) & 3)] + 0.1f;
        ring[field<4, 128>(t, i & 3)] = y;
    }
    out[global_id()] = y;
}

// Min-plus relaxation of a large tile by four blocks of 1024 threads.
__global__ void __launch_bounds__(1024) relax_paths(Floats in, Output out) {
    __shared__ float cost[128][84 + EDITED];
    int t = threadIdx.x;
    for (int i = t; i < 128 * 84; i += 1024) cost[i / 84][i % 84] = in[blockIdx.x * 16384 + i];
    __syncthreads();
    float best = 1e9f;
#pragma unroll 4
    for (int i = 0; i < 1200; i++) {
        int k = (i * 5 + (t >> 7)) & 63;
        best = fminf(best + 0.01f, cost[t & 127][k] + cost[i & 127][k + 20]);
    }
    out[global_id()] = best;
}

template <int CHUNKS, int PAD, bool SWIZZLE, int STAGES, int STEPS, int WORK, bool BYPASS_L1, bool STREAM>
INLINE void pipelined_rows(const float* in, float* out) {
    __shared__ __align__(128) float4 tile[STAGES][128][CHUNKS + PAD];
    constexpr int SIZE = 128 * CHUNKS * 4;
    auto chunk = [](int r, int c) { return SWIZZLE ? c ^ (CHUNKS == 4 ? r >> 1 & 3 : r & 7) : c; };
    auto fetch = [&](int step) {
        if (step < STEPS) {
            const float* source = STREAM ? in + (step * gridDim.x + blockIdx.x) * SIZE : cached_tile<SIZE>(in, step);
            for (int n = 0; n < CHUNKS; n++) {
                unsigned i = n * 128 + threadIdx.x;
                float4* to = &tile[step % STAGES][i / CHUNKS][chunk(i / CHUNKS, i % CHUNKS)];
                if constexpr (BYPASS_L1) copy_cg(to, source + 4 * i);
                else copy_ca<16>(to, source + 4 * i);
            }
        }
        commit();
    };
    int t = threadIdx.x;
    float sum = 0;
    for (int step = 0; step < STAGES - 1; step++) fetch(step);
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        fetch(step + STAGES - 1);
        wait_copies<STAGES - 1>();
        __syncthreads();
        for (int w = 0; w < WORK; w++) {
            int r = (t + w) & 127;
            for (int c = 0; c < CHUNKS; c++) {
                float4 v = tile[step % STAGES][r][chunk(r, c)];
                sum += dot4(v, v);
            }
        }
        __syncthreads();
    }
    out[global_id()] = sum;
}

// Single-stage cp.async.cg, rows padded by 16 bytes.
__global__ void async_single_padded(Floats in, Output out) {
    pipelined_rows<8, EDITED, false, 1, 24, 1, true, false>(in, out);
}

// Two-stage cp.async.cg with neighbouring rows reused, swizzled.
__global__ void async_double_swizzled(Floats in, Output out) {
    pipelined_rows<8, 0, EDITED, 2, 24, 3, true, false>(in, out);
}

// Four-stage cp.async.cg of 64-byte rows from DRAM, padded.
__global__ void async_stream_padded(Floats in, Output out) {
    pipelined_rows<4, EDITED, false, 4, 36, 1, true, true>(in, out);
}

// Three-stage 16-byte cp.async.ca, one block per SM, swizzled.
__global__ void async_cached_swizzled(Floats in, Output out) {
    pipelined_rows<4, 0, EDITED, 3, 160, 2, false, false>(in, out);
}

// A transposing 4-byte cp.async.ca: the copies themselves conflict.
__global__ void async_transpose(Floats in, Output out) {
    __shared__ float tile[32][64 + EDITED];
    int t = threadIdx.x;
    float sum = 0;
    for (int step = 0; step < 12; step++) {
        const float* source = cached_tile<2048>(in, step);
        for (int n = 0; n < 8; n++) copy_ca<4>(&tile[t & 31][n * 8 + (t >> 5)], source + n * 256 + t);
        commit();
        wait_copies<0>();
        __syncthreads();
        for (int n = 0; n < 8; n++) sum += tile[n * 4 + (t >> 6)][t & 63];
        __syncthreads();
    }
    out[global_id()] = sum;
}

// Complex products of rows copied by 8-byte cp.async.ca.
__global__ void async_complex(Floats in, Output out) {
    __shared__ float2 tile[128][8 + EDITED];
    int t = threadIdx.x;
    float2 z = {1, 0};
    for (int step = 0; step < 32; step++) {
        const float* source = cached_tile<2048>(in, step);
        for (int n = 0; n < 8; n++) copy_ca<8>(&tile[n * 16 + (t >> 3)][t & 7], source + 2 * (n * 128 + t));
        commit();
        wait_copies<0>();
        __syncthreads();
#pragma unroll 1
        for (int k = 0; k < 8; k++) {
            float2 v = tile[t][k];
            z = {z.x * v.x - z.y * v.y + 0.1f, z.x * v.y + z.y * v.x};
        }
        __syncthreads();
    }
    out[global_id()] = z.x + z.y;
}

template <int K, int PAD, bool SWIZZLE, int STEPS, bool TRANSPOSE> INLINE void tensor_gemm(Halves in, Output out) {
    __shared__ __align__(128) __half tile[2][128][K + PAD];
    constexpr int CHUNKS = K / 8;
    static_assert(!TRANSPOSE || K == 64);
    int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
    auto at = [&](int stage, int r, int c) {
        return &tile[stage][r][8 * (SWIZZLE ? c ^ (K == 32 ? r >> 1 & 3 : r & 7) : c)];
    };
    auto fetch = [&](int step) {
        for (int n = 0; n < CHUNKS; n++) {
            unsigned i = n * 128 + threadIdx.x;
            copy_cg(at(step & 1, i / CHUNKS, i % CHUNKS), cached_tile<128 * K>(in, step) + 8 * i);
        }
    };
    float4 acc[2][4] = {};
    fetch(0);
    commit();
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        if (step + 1 < STEPS) fetch(step + 1);
        commit();
        wait_copies<1>();
        __syncthreads();
        for (int k = 0; k < CHUNKS; k += 2) {
            unsigned a[2][4], b[2][4];
            int r = lane & 15, c = lane >> 4, s = step & 1;
            for (int i = 0; i < 2; i++) {
                int m = (warp & 1) * 2 + i, n = (warp >> 1) * 2 + i;
                load_matrix(a[i], at(s, m * 16 + r, k + c));
                if constexpr (TRANSPOSE) load_matrix_transposed(b[i], at(s, 64 + k * 8 + r, n * 2 + c));
                else load_matrix(b[i], at(s, 64 + n * 16 + c * 8 + (lane & 7), k + (r >> 3)));
            }
            for (int i = 0; i < 2; i++)
                for (int j = 0; j < 4; j++) mma(acc[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 8; i++) reinterpret_cast<float4*>(out)[i * gridDim.x * 128 + global_id()] = acc[i / 4][i % 4];
}

// A pipelined mma.sync product with transposed ldmatrix, swizzled.
__global__ void mma_swizzled(Halves in, Output out) { tensor_gemm<64, 0, EDITED, 32, true>(in, out); }

// A pipelined mma.sync product with 64-byte rows, padded.
__global__ void mma_padded(Halves in, Output out) { tensor_gemm<32, 8 * EDITED, false, 64, false>(in, out); }

// Attention scores against resident keys, with an exponential per score.
__global__ void attention_scores(Floats in, Output out) {
    __shared__ __align__(16) __half keys[256][64 + 8 * EDITED];
    load_tile<64, 256>(keys, cached_tile<16384>(in, 0));
    int lane = threadIdx.x & 31;
    unsigned q[4][4], b[4];
    for (int k = 0; k < 4; k++) load_matrix(q[k], &keys[threadIdx.x / 32 * 16 + (lane & 15)][k * 16 + lane / 16 * 8]);
    float sum = 0;
    for (int i = 0; i < 200; i++) {
        float4 s = {};
        for (int k = 0; k < 2; k++) {
            load_matrix(b, &keys[(i & 31) * 8 + (lane & 7)][k * 32 + lane / 8 * 8]);
            mma(s, q[2 * k], b[0], b[1]);
            mma(s, q[2 * k + 1], b[2], b[3]);
        }
        sum += __expf(-s.x) + __expf(-s.y) + __expf(-s.z) + __expf(-s.w);
    }
    out[global_id()] = sum;
}

// Tensor-bound: each ldmatrix of 32-byte rows feeds eight mma.sync.
__global__ void mma_resident_weights(Floats in, Keys keys, Output out) {
    __shared__ __align__(16) __half x[256][16 + 8 * EDITED];
    load_tile<16, 256>(x, cached_tile<4096>(in, 0));
    int lane = threadIdx.x & 31;
    unsigned a[4], w[16];
    for (int j = 0; j < 16; j++) w[j] = keys[j * 256 + threadIdx.x] & 0x33ff33ff;
    float4 acc[8] = {};
    for (int i = 0; i < 400; i++) {
        load_matrix(a, &x[(i & 15) * 16 + (lane & 15)][lane / 16 * 8]);
        for (int j = 0; j < 8; j++) mma(acc[j], a, w[2 * j], w[2 * j + 1]);
    }
    float sum = 0;
    for (int j = 0; j < 8; j++) sum += sum4(acc[j]);
    out[global_id()] = sum;
}

// A wmma product of resident tiles, padded.
__global__ void wmma_tiles(Floats in, Output out) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __half tile[128][64 + 8 * EDITED];
    load_tile<64, 128>(tile, cached_tile<8192>(in, 0));
    int warp = threadIdx.x >> 5;
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0.f);
#pragma unroll 1
    for (int i = 0; i < 80; i++)
        for (int k = 0; k < 64; k += 16) {
            load_matrix_sync(a, &tile[((i + warp) & 7) * 16][k], 64 + 8 * EDITED);
            load_matrix_sync(b, &tile[(i * 3 & 7) * 16][k], 64 + 8 * EDITED);
            mma_sync(c, a, b, c);
        }
    store_matrix_sync(out + (blockIdx.x * 4 + warp) * 256, c, 16, mem_row_major);
}

// An FP32 product with 8 by 8 register tiles; the edit interleaves the columns of each thread.
__global__ void sgemm_registers(Floats in, Output out) {
    __shared__ __align__(16) float tile[32][128];
    int x = threadIdx.x & 15, y = threadIdx.x >> 4;
    float acc[8][8] = {};
    for (int step = 0; step < 24; step++) {
        load_tile<128, 256>(tile, cached_tile<4096>(in, step));
#pragma unroll 4
        for (int k = 0; k < 16; k++) {
            float4 p = load4(&tile[k][y * 8]), q = load4(&tile[k][y * 8 + 4]);
            float4 u = load4(&tile[16 + k][EDITED ? x * 4 : x * 8]);
            float4 v = load4(&tile[16 + k][EDITED ? x * 4 + 64 : x * 8 + 4]);
            float a[] = {p.x, p.y, p.z, p.w, q.x, q.y, q.z, q.w}, b[] = {u.x, u.y, u.z, u.w, v.x, v.y, v.z, v.w};
            for (int i = 0; i < 64; i++) acc[i / 8][i % 8] += a[i / 8] * b[i % 8];
        }
        __syncthreads();
    }
    for (int i = 0; i < 64; i++) out[i * gridDim.x * 256 + global_id()] = acc[i / 8][i % 8];
}

template <class T, int COLS, int PAD, int STEPS, class F> INLINE void scan_own_row(Floats in, F visit) {
    __shared__ T table[256][COLS + PAD];
    load_tile<COLS, 256>(table, cached_tile<256 * COLS>(in, 0));
#pragma unroll 1
    for (int i = 0; i < STEPS; i++) visit(table[threadIdx.x][i & (COLS - 1)]);
}

// FP32-bound: 32 multiply-adds per 8-way load.
__global__ void polynomial_bank(Floats in, Output out) {
    float p[8] = {};
    scan_own_row<float, 8, EDITED, 200>(in, [&](float x) {
        for (int j = 0; j < 32; j++) p[j % 8] = p[j % 8] * x + 0.01f * (j + 1);
    });
    out[global_id()] = p[0] + p[1] + p[2] + p[3] + p[4] + p[5] + p[6] + p[7];
}

// Integer-bound: add, rotate and xor rounds per 16-way load.
__global__ void hash_rounds(Floats in, Output out) {
    unsigned a = global_id(), b = 0x9e3779b9;
    scan_own_row<float, 16, EDITED, 200>(in, [&](float x) {
        a ^= __float_as_uint(x);
        for (int j = 0; j < 8; j++) {
            a += b;
            b = __funnelshift_l(b, b, 5 + 3 * j) ^ a;
        }
    });
    out[global_id()] = a ^ b;
}

// MUFU-bound: three special functions per 4-way load.
__global__ void damped_waves(Floats in, Output out) {
    float phase = in[global_id()], sum = 0;
    scan_own_row<float, 4, EDITED, 320>(in, [&](float x) {
        phase += 0.01f;
        sum += __sinf(x + phase) * __cosf(x * phase) * __expf(-x);
    });
    out[global_id()] = sum;
}

// FP64-bound: twelve multiply-adds per conflicted 64-bit load.
__global__ void series_double(Floats in, Output out) {
    double p[4] = {};
    scan_own_row<double, 4, EDITED, 300>(in, [&](double x) {
        for (int j = 0; j < 12; j++) p[j % 4] = p[j % 4] * x + 0.125 * (j + 1);
    });
    out[global_id()] = p[0] + p[1] + p[2] + p[3];
}

// A half2 filter that decimates by two; the edit separates even and odd samples.
__global__ void decimate_half2(Floats in, Output out) {
    __shared__ __half2 samples[1024];
    int t = threadIdx.x;
    for (int i = t; i < 1024; i += 256)
        samples[field<2, 512>(i >> 1, i & 1)] = __float2half2_rn(cached_tile<1024>(in, 0)[i]);
    __syncthreads();
    __half2 acc[4] = {};
#pragma unroll 1
    for (int i = 0; i < 200; i++)
        for (int k = 0; k < 4; k++) {
            __half2 x = samples[field<2, 512>(t + i + 8 * k, 0) + (i & 1) * (EDITED ? 512 : 1)];
            for (int j = 0; j < 4; j++) acc[j] = __hfma2(acc[j], x, __float2half2_rn(0.01f * (j + 1)));
        }
    float2 sum = __half22float2(__hadd2(__hadd2(acc[0], acc[1]), __hadd2(acc[2], acc[3])));
    out[global_id()] = sum.x + sum.y;
}

template <int PITCH, class T> INLINE void transpose(const T* in, T* out) {
    __shared__ T tile[32][PITCH];
    int x = threadIdx.x & 31, y = threadIdx.x >> 5, bx = blockIdx.x % 128 * 32, by = blockIdx.x / 128 * 32;
    for (int j = 0; j < 32; j += 8) tile[y + j][x] = in[(by + y + j) * SIDE + bx + x];
    __syncthreads();
    for (int j = 0; j < 32; j += 8) out[(bx + y + j) * SIDE + by + x] = tile[x][y + j];
}

// A DRAM-bound transpose of floats.
__global__ void transpose_floats(Floats in, Output out) { transpose<32 + EDITED>(in, out); }

// A DRAM-bound transpose of complex values.
__global__ void transpose_complex(Floats in, Output out) {
    transpose<32 + EDITED>(reinterpret_cast<const float2*>(in), reinterpret_cast<float2*>(out));
}

// Streams eight planes into interleaved records: conflicted stores only.
__global__ void interleave_planes(Floats in, Output out) {
    __shared__ float records[2048 + 64 * EDITED];
    int t = threadIdx.x;
#pragma unroll
    for (int f = 0; f < 8; f++) records[skew(t * 8 + f)] = in[f * gridDim.x * 256 + global_id()];
    __syncthreads();
    for (int n = 0; n < 8; n++) out[blockIdx.x * 2048 + n * 256 + t] = records[skew(n * 256 + t)];
}

// Streams rows of 32 values and writes a running maximum per row.
__global__ void stream_running_max(Floats in, Output out) {
    __shared__ float tile[128][32 + EDITED];
    load_tile<32, 128>(tile, in + blockIdx.x * 4096);
    int t = threadIdx.x;
    float top = 0;
#pragma unroll 1
    for (int k = 0; k < 32; k++) tile[t][k] = top = fmaxf(top, tile[t][k]);
    __syncthreads();
    for (int n = 0; n < 32; n++) out[blockIdx.x * 4096 + n * 128 + t] = tile[n * 4 + (t >> 5)][t & 31];
}

// Streams rows of sixteen values and writes only their norms, with 128-bit accesses.
__global__ void stream_row_norms(Floats in, Output out) {
    __shared__ float4 rows[256][4 + EDITED];
    int t = threadIdx.x;
    for (int n = 0; n < 4; n++) rows[n * 64 + (t >> 2)][t & 3] = load4(in + blockIdx.x * 4096 + 4 * (n * 256 + t));
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 4; k++) sum += dot4(rows[t][k], rows[t][k]);
    out[global_id()] = sqrtf(sum);
}

// Streams a Haar wavelet step: a mild conflict behind DRAM.
__global__ void stream_haar(Floats in, Output out, int odd) {
    __shared__ float s[2048 + 64 * EDITED];
    int t = threadIdx.x;
    for (int n = 0; n < 8; n++) s[skew(n * 256 + t)] = in[blockIdx.x * 2048 + n * 256 + t];
    __syncthreads();
    for (int n = 0; n < 4; n++) {
        int i = n * 256 + t;
        float a = s[skew(2 * i + odd)], b = s[skew(2 * i + 1 - odd)];
        out[blockIdx.x * 2048 + i] = a + b;
        out[blockIdx.x * 2048 + 1024 + i] = a - b;
    }
}

// Streams keys into a private histogram per thread; the edit is a struct of arrays.
__global__ void stream_private_bins(Keys keys, Output out) {
    __shared__ unsigned bins[16 * 256];
    int t = threadIdx.x;
    for (int b = 0; b < 16; b++) bins[field<16, 256>(t, b)] = 0;
#pragma unroll 4
    for (int n = 0; n < 16; n++) {
        uint4 k = reinterpret_cast<const uint4*>(keys)[blockIdx.x * 4096 + n * 256 + t];
        unsigned words[] = {k.x, k.y, k.z, k.w};
        for (int j = 0; j < 4; j++) bins[field<16, 256>(t, words[j] & 15)]++;
    }
    unsigned squares = 0;
    for (int b = 0; b < 16; b++) squares += bins[field<16, 256>(t, b)] * bins[field<16, 256>(t, b)];
    out[global_id()] = squares;
}

// L2-resident tiles added to their own transposes, swizzled.
__global__ void symmetrize_tiles(Floats in, Output out) {
    __shared__ float tile[32][32];
    int x = threadIdx.x & 31, y = threadIdx.x >> 5;
    float sum = 0;
    for (int step = 0; step < 20; step++) {
        float v[4];
        for (int j = 0; j < 4; j++) {
            int r = y + 8 * j;
            tile[r][EDITED ? x ^ r : x] = v[j] = cached_tile<1024>(in, step)[r * 32 + x];
        }
        __syncthreads();
        for (int j = 0; j < 4; j++) sum += fabsf(v[j] + tile[x][EDITED ? (y + 8 * j) ^ x : y + 8 * j]);
        __syncthreads();
    }
    out[global_id()] = sum;
}

// A tree reduction with strided indices, on L2-resident data.
__global__ void tree_reduce(Floats in, Output out) {
    __shared__ float s[512 + 16 * EDITED];
    int t = threadIdx.x;
    for (int n = 0; n < 2; n++) s[skew(n * 256 + t)] = cached_tile<512>(in, 0)[n * 256 + t];
    __syncthreads();
    for (int d = 1; d < 512; d *= 2) {
        int i = 2 * d * t;
        if (i < 512) s[skew(i)] += s[skew(i + d)];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = s[0];
}

// A work-efficient inclusive scan with an up-sweep and a down-sweep.
__global__ void tree_scan(Floats in, Output out) {
    __shared__ float s[1024 + 32 * EDITED];
    int t = threadIdx.x;
    for (int n = 0; n < 2; n++) s[skew(n * 512 + t)] = cached_tile<1024>(in, 0)[n * 512 + t];
    __syncthreads();
    for (int d = 1; d < 1024; d *= 2) {
        int i = 2 * d * (t + 1) - 1;
        if (i < 1024) s[skew(i)] += s[skew(i - d)];
        __syncthreads();
    }
    for (int d = 256; d > 0; d /= 2) {
        int i = 2 * d * (t + 1) - 1;
        if (i + d < 1024) s[skew(i + d)] += s[skew(i)];
        __syncthreads();
    }
    for (int n = 0; n < 2; n++) out[blockIdx.x * 1024 + n * 512 + t] = s[skew(n * 512 + t)];
}

// A bitonic sort of 512 keys; the edit mirrors every other row of banks.
__global__ void sort_bitonic(Keys keys, Output out) {
    __shared__ unsigned s[512];
    auto at = [&](int i) -> unsigned& { return s[EDITED && (i & 32) ? i ^ 31 : i]; };
    int t = threadIdx.x;
    for (int i = t; i < 512; i += 256) at(i) = cached_tile<512>(keys, 0)[i];
    __syncthreads();
#pragma unroll
    for (int level = 1; level <= 9; level++) {
#pragma unroll
        for (int stage = level - 1; stage >= 0; stage--) {
            int d = 1 << stage, i = 2 * t - (t & (d - 1));
            unsigned a = at(i), b = at(i + d);
            if ((a > b) == !(i >> level & 1)) {
                at(i) = b;
                at(i + d) = a;
            }
            __syncthreads();
        }
    }
    for (int i = t; i < 512; i += 256) out[blockIdx.x * 512 + i] = at(i);
}

// A radix-2 FFT of 512 complex points with a bit-reversed scatter.
__global__ void fft_radix2(Floats in, Output out) {
    __shared__ float2 s[512 + 32 * EDITED];
    auto at = [&](int i) -> float2& { return s[EDITED ? i + (i >> 4) : i]; };
    int t = threadIdx.x;
    for (int i = t; i < 512; i += 256)
        at(__brev(i) >> 23) = reinterpret_cast<const float2*>(cached_tile<1024>(in, 0))[i];
    __syncthreads();
#pragma unroll
    for (int d = 1; d < 512; d *= 2) {
        int k = t & (d - 1), i = 2 * t - k;
        float sine, cosine;
        __sincosf(k * (-3.14159265f / d), &sine, &cosine);
        float2 a = at(i), b = at(i + d), w = {b.x * cosine - b.y * sine, b.x * sine + b.y * cosine};
        at(i) = {a.x + w.x, a.y + w.y};
        at(i + d) = {a.x - w.x, a.y - w.y};
        __syncthreads();
    }
    for (int i = t; i < 512; i += 256) reinterpret_cast<float2*>(out)[blockIdx.x * 512 + i] = at(i);
}

// Shared atomics on a histogram per lane; the edit gives each lane a bank.
__global__ void atomic_lane_bins(Keys keys, Output out) {
    __shared__ unsigned bins[32 * 32];
    int t = threadIdx.x;
    for (int i = t; i < 1024; i += 256) bins[i] = 0;
    __syncthreads();
    for (int step = 0; step < 48; step++) {
        unsigned k = cached_tile<256>(keys, step)[t];
        for (int j = 0; j < 4; j++) atomicAdd(&bins[field<32, 32>(t & 31, __popc(k >> 8 * j & 255))], 1);
    }
    __syncthreads();
    for (int i = t; i < 1024; i += 256) out[blockIdx.x * 1024 + i] = bins[field<32, 32>(i & 31, i >> 5)];
}

// Column norms by shuffles, which share the pipe with the conflicted loads.
__global__ void shuffle_columns(Floats in, Output out) {
    __shared__ float tile[32][40 + EDITED];
    load_tile<40, 256>(tile, cached_tile<1280>(in, 0));
    float sum = 0;
    for (int i = 0; i < 160; i++) {
        float v = tile[threadIdx.x & 31][((threadIdx.x >> 5) + i) & 31] + i;
        v *= v;
        for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffff, v, d);
        sum += v;
    }
    out[global_id()] = sum;
}

// Odd padding splits conflict-free 128-bit broadcasts into scalars.
__global__ void harm_split_broadcast(Floats in, Output out) {
    __shared__ __align__(16) float centres[64][16 + EDITED];
    load_tile<16, 256>(centres, cached_tile<1024>(in, 0));
    float point[16], best = 0;
    for (int k = 0; k < 16; k++) point[k] = centres[threadIdx.x & 63][k];
#pragma unroll 1
    for (int i = 0; i < 160; i++) {
        const float* c = centres[i & 63];
        float sum = 0;
        for (int k = 0; k < 16; k += 4) {
            float4 v = EDITED ? make_float4(c[k], c[k + 1], c[k + 2], c[k + 3]) : load4(c + k);
            sum += dot4(v, make_float4(point[k], point[k + 1], point[k + 2], point[k + 3]));
        }
        best = fmaxf(best, sum);
    }
    out[global_id()] = best;
}

// Odd padding trades a 2-way 128-bit conflict for four times the loads, in an issue-bound loop.
__global__ void harm_split_records(Floats in, Output out) {
    __shared__ __align__(16) float bodies[256][8 + EDITED];
    load_tile<8, 256>(bodies, cached_tile<2048>(in, 0));
    float4 me = load4(in + 4 * global_id());
    float3 force = {};
#pragma unroll 2
    for (int i = 0; i < 240; i++) {
        const float* b = &bodies[(threadIdx.x + i) & 255][(i >> 7) * 4];
        float4 v = EDITED ? make_float4(b[0], b[1], b[2], b[3]) : load4(b);
        float x = v.x - me.x, y = v.y - me.y, z = v.z - me.z, r2 = x * x + y * y + z * z, f = v.w;
        for (int j = 0; j < 24; j++) f = f * r2 + 0.03f * j;
        force = {force.x + f * x, force.y + f * y, force.z + f * z};
    }
    out[global_id()] = force.x + force.y + force.z;
}

template <class Map> INLINE void strided_filter(Floats in, Output out, int rounds, Map map) {
    __shared__ float s[1088];
    for (unsigned i = threadIdx.x; i < 1024; i += 256) s[map(i)] = cached_tile<1024>(in, 0)[i];
    __syncthreads();
    float acc[4] = {1, 2, 3, 4};
#pragma unroll 1
    for (int i = 0; i < rounds; i++)
        for (int k = 0; k < 4; k++) {
            float x = s[map(2 * threadIdx.x + i + 37 * k)];
            for (int j = 0; j < 8; j++) acc[j % 4] = acc[j % 4] * x + 0.25f;
        }
    out[global_id()] = acc[0] + acc[1] + acc[2] + acc[3];
}

// A division by a run-time period in the inner loop, against a 2-way conflict.
__global__ void harm_division(Floats in, Output out, unsigned period) {
    strided_filter(in, out, 120, [=](unsigned i) { return EDITED ? i + i / period : i; });
}

// A constant modulo in the inner loop, against a 2-way conflict.
__global__ void harm_modulo(Floats in, Output out) {
    strided_filter(in, out, 160, [](unsigned i) { return EDITED ? i % 2 * 528 + i / 2 % 521 : i; });
}

// A swizzle in an issue-bound loop.
__global__ void harm_swizzle(Floats in, Output out) {
    strided_filter(in, out, 200, [](unsigned i) { return EDITED ? i ^ (i >> 5 & 1) : i; });
}

// Generous padding leaves a latency-bound gather with five blocks per SM instead of thirteen.
__global__ void harm_occupancy(Keys keys, Output out) {
    __shared__ unsigned history[64][EDITED ? 161 : 62];
    int t = threadIdx.x;
    unsigned k = global_id(), sum = 0;
#pragma unroll 1
    for (int i = 0; i < 60; i++) history[t][i] = k = keys[(__shfl_sync(0xffffffff, k, 0) + i) % 32768 * 32 + (t & 31)];
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < 60; i++) sum += history[63 - t][i];
    out[global_id()] = sum;
}

// Padding by one float forces 4-byte cp.async instead of 16-byte.
__global__ void harm_async_narrow(Floats in, Output out) {
    __shared__ __align__(16) float tile[128][32 + EDITED];
    int t = threadIdx.x;
    float sum = 0;
    for (int step = 0; step < 24; step++) {
        const float* source = cached_tile<4096>(in, step);
        for (int n = 0; n < 8; n++) {
            int i = 4 * (n * 128 + t);
            if constexpr (EDITED) {
                for (int j = 0; j < 4; j++) copy_ca<4>(&tile[i >> 5][(i & 31) + j], source + i + j);
            } else {
                copy_cg(&tile[i >> 5][i & 31], source + i);
            }
        }
        commit();
        wait_copies<0>();
        __syncthreads();
        float scale = tile[t][step];
        for (int n = 0; n < 8; n++) sum += scale * tile[n * 16 + (t >> 5)][t & 31];
        __syncthreads();
    }
    out[global_id()] = sum;
}

// Padding by 16 bytes misaligns the cp.async.cg rows of a tile that is read mostly along rows.
__global__ void harm_async_misaligned(Floats in, Output out) {
    __shared__ __align__(128) float tile[64][32 + 4 * EDITED];
    int t = threadIdx.x;
    float sum = 0;
    for (int step = 0; step < 40; step++) {
        const float* source = cached_tile<2048>(in, step);
        for (int n = 0; n < 4; n++) copy_cg(&tile[n * 16 + (t >> 3)][(t & 7) * 4], source + 4 * (n * 128 + t));
        commit();
        wait_copies<0>();
        __syncthreads();
        float scale = tile[t & 3][step & 31];
        for (int n = 0; n < 16; n++) sum += scale * tile[n * 4 + (t >> 5)][t & 31];
        __syncthreads();
    }
    out[global_id()] = sum;
}

// Padding fixes one column read and makes every anti-diagonal read conflict.
__global__ void harm_diagonals(Floats in, Output out) {
    __shared__ float tile[32][96 + EDITED];
    load_tile<96, 256>(tile, cached_tile<3072>(in, 0));
    int lane = threadIdx.x & 31;
    float sum = tile[lane][threadIdx.x >> 5];
#pragma unroll 4
    for (int i = 0; i < 256; i++) sum = 0.9f * sum + tile[lane][(i & 63) + 31 - lane];
    out[global_id()] = sum;
}

// A conflicted private array moves to local memory.
__global__ void harm_local_array(Keys keys, Output out) {
    __shared__ float shared_bins[256][34];
    float local_bins[32];
    float* bins = EDITED ? local_bins : shared_bins[threadIdx.x];
    unsigned k = keys[global_id()];
    for (int b = 0; b < 32; b++) bins[b] = b;
    float sum = 0;
    for (int i = 0; i < 100; i++) {
        k = k * 1664525u + 1013904223u;
        sum += bins[k >> 27] += 1;
    }
    out[global_id()] = sum;
}

int main() {
    float *in, *out;
    unsigned* keys;
    __half* halves;
    if (cudaMalloc(&in, FLOATS * sizeof(float)) || cudaMalloc(&out, FLOATS * sizeof(float)) ||
        cudaMalloc(&keys, KEYS * sizeof(unsigned)) || cudaMalloc(&halves, HALVES * sizeof(__half))) {
        std::fprintf(stderr, "cudaMalloc failed\n");
        return 1;
    }
    fill<<<2112, 256>>>(in, keys, halves);

    chase_lists<<<1, 32>>>(keys, out);
    correlate_rows<<<64, 32>>>(in, out);
    recursive_filter<<<128, 64>>>(in, out);
    power_iteration<<<16, 96>>>(in, out);
    align_sequences<<<120, 64>>>(keys, out);
    delay_line<<<40, 128>>>(in, out, 1);
    relax_paths<<<4, 1024>>>(in, out);

    async_single_padded<<<1056, 128>>>(in, out);
    async_double_swizzled<<<528, 128>>>(in, out);
    async_stream_padded<<<660, 128>>>(in, out);
    async_cached_swizzled<<<132, 128>>>(in, out);
    async_transpose<<<1056, 256>>>(in, out);
    async_complex<<<1056, 128>>>(in, out);

    mma_swizzled<<<528, 128>>>(halves, out);
    mma_padded<<<528, 128>>>(halves, out);
    attention_scores<<<528, 256>>>(in, out);
    mma_resident_weights<<<396, 256>>>(in, keys, out);
    wmma_tiles<<<528, 128>>>(in, out);

    sgemm_registers<<<264, 256>>>(in, out);
    polynomial_bank<<<1056, 256>>>(in, out);
    hash_rounds<<<1056, 256>>>(in, out);
    damped_waves<<<1056, 256>>>(in, out);
    series_double<<<1056, 256>>>(in, out);
    decimate_half2<<<1056, 256>>>(in, out);

    transpose_floats<<<16384, 256>>>(in, out);
    transpose_complex<<<16384, 256>>>(in, out);
    interleave_planes<<<16384, 256>>>(in, out);
    stream_running_max<<<5120, 128>>>(in, out);
    stream_row_norms<<<12288, 256>>>(in, out);
    stream_haar<<<12288, 256>>>(in, out, 0);
    stream_private_bins<<<2048, 256>>>(keys, out);

    symmetrize_tiles<<<1056, 256>>>(in, out);
    tree_reduce<<<24576, 256>>>(in, out);
    tree_scan<<<6144, 512>>>(in, out);
    sort_bitonic<<<2112, 256>>>(keys, out);
    fft_radix2<<<8192, 256>>>(in, out);
    atomic_lane_bins<<<1056, 256>>>(keys, out);
    shuffle_columns<<<1056, 256>>>(in, out);

    harm_split_broadcast<<<1056, 256>>>(in, out);
    harm_split_records<<<1056, 256>>>(in, out);
    harm_division<<<1056, 256>>>(in, out, 32);
    harm_modulo<<<1056, 256>>>(in, out);
    harm_swizzle<<<1056, 256>>>(in, out);
    harm_occupancy<<<5148, 64>>>(keys, out);
    harm_async_narrow<<<792, 128>>>(in, out);
    harm_async_misaligned<<<1056, 128>>>(in, out);
    harm_diagonals<<<1056, 256>>>(in, out);
    harm_local_array<<<528, 256>>>(keys, out);

    cudaError_t status = cudaDeviceSynchronize();
    if (status == cudaSuccess) status = cudaGetLastError();
    if (status != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
