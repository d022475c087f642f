// Held-out kernel pairs that judge the timing model: -DEDITED=0 is the original, -DEDITED=1 the edit.
#include <cuda_runtime.h>

constexpr unsigned ALL = 0xffffffffu;

__host__ __device__ constexpr int pick(int original, int edited) { return EDITED ? edited : original; }
__host__ __device__ constexpr int skew(int i) { return EDITED ? i + (i >> 5) : i; }
__device__ inline unsigned rotl(unsigned x, int n) { return (x << n) | (x >> (32 - n)); }
__device__ inline float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

__device__ inline unsigned scramble(unsigned x) {
    x = (x ^ (x >> 16)) * 0x9e3779b1u;
    x = (x ^ (x >> 13)) * 0x2c9277b5u;
    return x ^ (x >> 15);
}

__device__ inline unsigned shared_address(const void* p) { return (unsigned)__cvta_generic_to_shared(p); }

__device__ inline void copy_cg(void* to, const void* from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
}

template <int BYTES> __device__ inline void copy_ca(void* to, const void* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(to)), "l"(from), "n"(BYTES)
                 : "memory");
}

__device__ inline void copy_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PENDING> __device__ inline void copy_wait() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

__device__ inline void load_matrices(unsigned (&r)[4], const void* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(row)) : "memory");
}

__device__ inline void mma_half(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ inline void mma_int8(int (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Pseudo-random floats in (0, 1], words, and pairs of small halves.
__global__ void fill(float* reals, unsigned* words, unsigned* halves, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        unsigned h = scramble(i + 1);
        reals[i] = ((h >> 8) + 1) * (1.0f / 16777216.0f);
        words[i] = scramble(h);
        if (i < n / 4) halves[i] = (h & 0x83ff83ffu) | 0x30003000u;
    }
}

// Cholesky factors of 32 x 32 covariance matrices, a lane per row.
__global__ void cholesky_batch(const float* in, float* out) {
    __shared__ float a[32][pick(32, 33)];
    int t = threadIdx.x;
    for (int m = 0; m < 4; m++) {
        int base = (blockIdx.x * 4 + m) * 1024;
        for (int r = 0; r < 32; r++) a[r][t] = in[base + r * 32 + t] + (r == t ? 32.0f : 0.0f);
        __syncwarp();
#pragma unroll 1
        for (int k = 0; k < 32; k++) {
            float l = a[t][k] * rsqrtf(a[k][k]);
            __syncwarp();
            if (t >= k) a[t][k] = l;
            __syncwarp();
#pragma unroll 1
            for (int j = k + 1; j < 32; j++)
                if (t >= j) a[t][j] -= l * a[j][k];
            __syncwarp();
        }
        for (int r = 0; r < 32; r++) out[base + r * 32 + t] = a[r][t];
        __syncwarp();
    }
}

// Local alignment of 64-base reads along anti-diagonals.
__global__ void smith_waterman(const unsigned* in, int* out) {
    __shared__ int h[65][pick(65, 66)];
    __shared__ int reference[64];
    int t = threadIdx.x;
    h[0][t] = 0;
    h[t + 1][0] = 0;
    if (t == 0) h[0][64] = 0;
    for (int pair = 0; pair < 6; pair++) {
        int at = (blockIdx.x * 6 + pair) * 64 + t, query = in[at] & 3, best = 0;
        reference[t] = in[at] >> 30;
        __syncthreads();
        for (int d = 0; d < 127; d++) {
            int j = d - t;
            if (j >= 0 && j < 64) {
                int match = h[t][j] + (reference[j] == query ? 2 : -1);
                int score = max(max(match, 0), max(h[t][j + 1], h[t + 1][j]) - 2);
                h[t + 1][j + 1] = score;
                best = max(best, score);
            }
            __syncthreads();
        }
        out[at] = best;
    }
}

// Viterbi scores of a 64-state hidden Markov model.
__global__ void viterbi_scores(const float* in, float* out, int steps) {
    __shared__ float4 transition[64][pick(16, 17)];
    __shared__ __align__(16) float score[2][64];
    int t = threadIdx.x;
    for (int i = t; i < 1024; i += 64) transition[i / 16][i % 16] = ((const float4*)in)[i];
    score[0][t] = 0;
    __syncthreads();
    for (int s = 0; s < steps; s++) {
        float emission = in[4096 + (blockIdx.x * steps + s) * 64 + t], best = 1e30f;
#pragma unroll
        for (int j = 0; j < 16; j++) {
            float4 a = transition[t][j], p = ((const float4*)score[s & 1])[j];
            best = fminf(best, fminf(fminf(a.x + p.x, a.y + p.y), fminf(a.z + p.z, a.w + p.w)));
        }
        score[~s & 1][t] = best + emission;
        __syncthreads();
    }
    out[blockIdx.x * 64 + t] = score[steps & 1][t];
}

// Row offsets of a graph from its degrees, by a work-efficient scan.
__global__ void degree_offsets(const unsigned* in, unsigned* out) {
    __shared__ unsigned s[skew(1024)];
    int t = threadIdx.x;
    unsigned carry = 0;
    for (int chunk = 0; chunk < 32; chunk++) {
        int base = (blockIdx.x * 32 + chunk) * 1024;
        s[skew(t)] = in[base + t] & 63;
        s[skew(t + 512)] = in[base + t + 512] & 63;
        for (int d = 1; d < 1024; d *= 2) {
            __syncthreads();
            int right = 2 * d * (t + 1) - 1;
            if (right < 1024) s[skew(right)] += s[skew(right - d)];
        }
        __syncthreads();
        unsigned total = s[skew(1023)];
        __syncthreads();
        if (t == 0) s[skew(1023)] = carry;
        carry += total;
        for (int d = 512; d > 0; d /= 2) {
            __syncthreads();
            int right = 2 * d * (t + 1) - 1;
            if (right < 1024) {
                unsigned left = s[skew(right - d)], here = s[skew(right)];
                s[skew(right - d)] = here;
                s[skew(right)] = here + left;
            }
        }
        __syncthreads();
        out[base + t] = s[skew(t)];
        out[base + t + 512] = s[skew(t + 512)];
        __syncthreads();
    }
}

// Implicit heat steps by the Thomas algorithm, a thread per rod.
__global__ void heat_tridiagonal(const float* in, float* out, int steps) {
    __shared__ float u[64][pick(48, 49)], c[64][pick(48, 49)];
    int t = threadIdx.x, base = blockIdx.x * 3072;
    for (int r = 0; r < 64; r++)
        if (t < 48) u[r][t] = in[base + r * 48 + t];
    __syncthreads();
    for (int s = 0; s < steps; s++) {
        float k = 0.2f + 0.001f * (t + s), upper = 0, value = 0;
#pragma unroll 1
        for (int i = 0; i < 48; i++) {
            float m = __fdividef(1.0f, 1 + 2 * k + k * upper);
            c[t][i] = upper = -k * m;
            u[t][i] = value = (u[t][i] + k * value) * m;
        }
#pragma unroll 1
        for (int i = 46; i >= 0; i--) u[t][i] = value = u[t][i] - c[t][i] * value;
    }
    __syncthreads();
    for (int r = 0; r < 64; r++)
        if (t < 48) out[base + r * 48 + t] = u[r][t];
}

// A biquad over 128 audio channels, from interleaved frames to planar blocks.
__global__ void biquad_bank(const float* __restrict__ in, float* __restrict__ out) {
    __shared__ float planar[32][pick(128, 129)];
    int t = threadIdx.x;
    float z1 = 0, z2 = 0;
    for (int frame = 0; frame < 48; frame++) {
        int base = (blockIdx.x * 48 + frame) * 4096;
#pragma unroll
        for (int i = 0; i < 32; i++) {
            float x = in[base + i * 128 + t], y = 0.2f * x + z1;
            z1 = 0.4f * x + 0.37f * y + z2;
            z2 = 0.2f * x - 0.19f * y;
            planar[i][t] = y;
        }
        __syncthreads();
        for (int c = t / 32; c < 128; c += 4) out[base + c * 32 + t % 32] = planar[t % 32][c];
        __syncthreads();
    }
}

__device__ inline int swizzled_chunk(int row, int chunk) { return row * 8 + (EDITED ? chunk ^ (row & 7) : chunk); }

// A half-precision linear layer, 2048 x 2048 x 1024, double-buffered.
__global__ void linear_half(const uint4* x, const uint4* w, float* out) {
    __shared__ uint4 xs[2][512], ws[2][512];
    int t = threadIdx.x, lane = t % 32, m0 = t / 64 * 32, n0 = t / 32 % 2 * 32;
    float acc[2][4][4] = {};
    auto stage = [&](int k) {
        for (int i = 0; i < 4; i++) {
            int r = i * 16 + t / 8, c = t % 8;
            copy_cg(&xs[k & 1][swizzled_chunk(r, c)], x + (blockIdx.y * 64 + r) * 128 + k * 8 + c);
            copy_cg(&ws[k & 1][swizzled_chunk(r, c)], w + (blockIdx.x * 64 + r) * 128 + k * 8 + c);
        }
    };
    stage(0);
    copy_commit();
    for (int k = 0; k < 16; k++) {
        if (k < 15) stage(k + 1);
        copy_commit();
        copy_wait<1>();
        __syncthreads();
#pragma unroll
        for (int s = 0; s < 4; s++) {
            unsigned a[2][4], b[2][4];
            for (int i = 0; i < 2; i++) {
                load_matrices(a[i], &xs[k & 1][swizzled_chunk(m0 + i * 16 + lane % 16, s * 2 + lane / 16)]);
                load_matrices(b[i], &ws[k & 1][swizzled_chunk(n0 + i * 16 + lane % 16, s * 2 + lane / 16)]);
            }
            for (int i = 0; i < 2; i++)
                for (int j = 0; j < 4; j++) mma_half(acc[i][j], a[i], b[j / 2][j % 2], b[j / 2][j % 2 + 2]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            int r = blockIdx.y * 64 + m0 + i * 8 + lane / 4, c = blockIdx.x * 64 + n0 + j * 8 + lane % 4 * 2;
            *(float2*)&out[r * 2048 + c] = make_float2(acc[i / 2][j][i % 2 * 2], acc[i / 2][j][i % 2 * 2 + 1]);
        }
}

// Softmax denominators of attention with 32-wide heads and 2048 keys.
__global__ void attention_norms(const uint4* q, const uint4* k, float* out) {
    __shared__ uint4 qs[64][pick(4, 5)], ks[128][pick(4, 5)];
    int t = threadIdx.x, lane = t % 32, warp = t / 32;
    int row = t % 8 + t / 32 * 8, chunk = t / 8 % 4;
    for (int r = row; r < 64; r += 32) copy_cg(&qs[r][chunk], q + (blockIdx.x * 64 + r) * 4 + chunk);
    copy_commit();
    copy_wait<0>();
    __syncthreads();
    unsigned a[2][4];
    for (int s = 0; s < 2; s++) load_matrices(a[s], &qs[warp * 16 + lane % 16][s * 2 + lane / 16]);
    float top = 0, bottom = 0;
    for (int tile = 0; tile < 16; tile++) {
        const uint4* keys = k + (blockIdx.x / 32 * 2048 + tile * 128) * 4;
        for (int i = 0; i < 4; i++) copy_cg(&ks[i * 32 + row][chunk], keys + (i * 32 + row) * 4 + chunk);
        copy_commit();
        copy_wait<0>();
        __syncthreads();
#pragma unroll 4
        for (int n = 0; n < 16; n++) {
            unsigned b[4];
            float c[4] = {};
            load_matrices(b, &ks[n * 8 + lane % 8][lane / 8]);
            mma_half(c, a[0], b[0], b[1]);
            mma_half(c, a[1], b[2], b[3]);
            top += __expf(c[0]) + __expf(c[1]);
            bottom += __expf(c[2]) + __expf(c[3]);
        }
        __syncthreads();
    }
    for (int d = 1; d < 4; d *= 2) {
        top += __shfl_xor_sync(ALL, top, d);
        bottom += __shfl_xor_sync(ALL, bottom, d);
    }
    if (lane % 4 < 2) out[blockIdx.x * 64 + warp * 16 + lane / 4 + lane % 4 * 8] = lane % 4 ? bottom : top;
}

// A quantised pointwise convolution whose fragments are loaded word by word.
__global__ void pointwise_int8(const unsigned* x, const unsigned* w, int* out) {
    __shared__ __align__(16) unsigned xs[128][pick(32, 36)], ws[64][pick(32, 36)];
    int t = threadIdx.x, g = t % 32 / 4, q = t % 4, m0 = t / 32 * 16;
    int acc[8][4] = {};
    for (int k = 0; k < 256; k += 32) {
        int c = t % 8 * 4;
        for (int r = t / 8; r < 128; r += 32) copy_ca<16>(&xs[r][c], x + (blockIdx.x * 128 + r) * 256 + k + c);
        for (int r = t / 8; r < 64; r += 32) copy_ca<16>(&ws[r][c], w + (blockIdx.y * 64 + r) * 256 + k + c);
        copy_commit();
        copy_wait<0>();
        __syncthreads();
#pragma unroll
        for (int s = 0; s < 32; s += 8) {
            unsigned a[4];
            for (int i = 0; i < 4; i++) a[i] = xs[m0 + g + i % 2 * 8][s + q + i / 2 * 4];
            for (int n = 0; n < 8; n++) mma_int8(acc[n], a, ws[n * 8 + g][s + q], ws[n * 8 + g][s + q + 4]);
        }
        __syncthreads();
    }
    for (int n = 0; n < 8; n++)
        for (int i = 0; i < 2; i++) {
            int at = (blockIdx.x * 128 + m0 + g + i * 8) * 512 + blockIdx.y * 64 + n * 8 + q * 2;
            *(int2*)&out[at] = make_int2(max(acc[n][i * 2], 0), max(acc[n][i * 2 + 1], 0));
        }
}

// The best inner product of four queries with 32-wide embeddings.
__global__ void embedding_search(const float4* in, float* out) {
    __shared__ float4 rows[2][128][pick(8, 9)], query[4][8];
    int t = threadIdx.x;
    if (t < 32) query[t / 8][t % 8] = in[blockIdx.y * 32 + t];
    auto stage = [&](int k) {
        for (int i = 0; i < 8; i++)
            copy_cg(&rows[k & 1][i * 16 + t / 8][t % 8], in + (blockIdx.x * 8 + k) * 1024 + i * 128 + t);
    };
    float best[4] = {};
    stage(0);
    copy_commit();
#pragma unroll 1
    for (int k = 0; k < 8; k++) {
        if (k < 7) stage(k + 1);
        copy_commit();
        copy_wait<1>();
        __syncthreads();
        float sum[4] = {};
        for (int c = 0; c < 8; c++) {
            float4 v = rows[k & 1][t][c];
            for (int j = 0; j < 4; j++) sum[j] += dot(v, query[j][c]);
        }
        for (int j = 0; j < 4; j++) best[j] = fmaxf(best[j], sum[j]);
        __syncthreads();
    }
    ((float4*)out)[(blockIdx.y * gridDim.x + blockIdx.x) * 128 + t] = make_float4(best[0], best[1], best[2], best[3]);
}

// A radar corner turn made while copying, then a three-pulse canceller.
__global__ void radar_corner_turn(const float* in, float* out) {
    __shared__ float turned[128][pick(36, 37)];
    int t = threadIdx.x;
    for (int pulse = t / 128; pulse < 36; pulse += 2)
        copy_ca<4>(&turned[t % 128][pulse], in + (blockIdx.x * 36 + pulse) * 128 + t % 128);
    copy_commit();
    copy_wait<0>();
    __syncthreads();
    for (int gate = t / 32; gate < 128; gate += 8) {
        float d = turned[gate][t % 32 + 4] - 2 * turned[gate][t % 32 + 2] + turned[gate][t % 32];
        out[(blockIdx.x * 128 + gate) * 32 + t % 32] = d * d;
    }
}

// Present values of 16-coupon bonds under six curves, in double precision.
__global__ void bond_values(const float2* in, double* out) {
    __shared__ float2 flows[128][pick(16, 17)];
    int t = threadIdx.x;
    for (int i = 0; i < 16; i++) copy_ca<8>(&flows[i * 8 + t / 16][t % 16], in + blockIdx.x * 2048 + i * 128 + t);
    copy_commit();
    copy_wait<0>();
    __syncthreads();
#pragma unroll 1
    for (int curve = 0; curve < 6; curve++) {
        double value = 0, discount = 0.99 - 0.005 * curve;
#pragma unroll 1
        for (int i = 15; i >= 0; i--) {
            float2 f = flows[t][i];
            value = value * discount + f.x * f.y;
        }
        out[(curve * gridDim.x + blockIdx.x) * 128 + t] = value;
    }
}

// Lennard-Jones forces from six-field atoms, each lane starting at its own atom.
__global__ void lennard_jones(const float* in, float4* out) {
    __shared__ float atoms[6 * 128];
    auto at = [](int atom, int field) { return EDITED ? field * 128 + atom : atom * 6 + field; };
    int t = threadIdx.x, me = blockIdx.x * 128 + t;
    float x = in[me], y = in[(1 << 18) + me], z = in[(2 << 18) + me], fx = 0, fy = 0, fz = 0;
    for (int cell = 0; cell < 3; cell++) {
        for (int f = 0; f < 6; f++) atoms[at(t, f)] = in[(f << 18) + me + (cell + 1) * 128];
        __syncthreads();
#pragma unroll 4
        for (int j = 0; j < 128; j++) {
            int o = (t + j) & 127;
            float dx = atoms[at(o, 0)] - x, dy = atoms[at(o, 2)] - y, dz = atoms[at(o, 4)] - z;
            float r = rsqrtf(dx * dx + dy * dy + dz * dz + 0.5f), r2 = r * r, r6 = r2 * r2 * r2;
            float f = r2 * r6 * (48 * r6 - 24) + r2 * r * __expf(-0.3f * r);
            fx += f * dx;
            fy += f * dy;
            fz += f * dz;
        }
        __syncthreads();
    }
    out[me] = make_float4(fx, fy, fz, 0);
}

// Option prices over a ladder of strikes, gathered per option before the write.
__global__ void strike_ladder(const float* in, float* out) {
    __shared__ float prices[skew(256 * 8)];
    int t = threadIdx.x, id = blockIdx.x * 256 + t;
    float spot = 80 + 40 * in[id], years = 0.25f + in[id + (1 << 21)], v = 0.3f * sqrtf(years);
#pragma unroll 1
    for (int k = 0; k < 8; k++) {
        float strike = 85.0f + 4 * k, d = (logf(spot / strike) + 0.075f * years) / v;
        prices[skew(t * 8 + k)] = spot * normcdff(d) - strike * expf(-0.03f * years) * normcdff(d - v);
    }
    __syncthreads();
    for (int k = 0; k < 8; k++) out[blockIdx.x * 2048 + k * 256 + t] = prices[skew(k * 256 + t)];
}

__device__ inline void quarter_round(unsigned& a, unsigned& b, unsigned& c, unsigned& d) {
    a += b, d = rotl(d ^ a, 16);
    c += d, b = rotl(b ^ c, 12);
    a += b, d = rotl(d ^ a, 8);
    c += d, b = rotl(b ^ c, 7);
}

// A ChaCha20 key stream, staged so that the writes coalesce.
__global__ void chacha_stream(const unsigned* key, uint4* out) {
    __shared__ uint4 stream[512];
    auto at = [](int i) { return EDITED ? i ^ (i >> 3 & 3) : i; };
    int t = threadIdx.x;
    unsigned start[16], x[16];
    for (int i = 0; i < 16; i++) x[i] = start[i] = i == 12 ? blockIdx.x * 128 + t : key[i];
#pragma unroll 2
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 4; i++) quarter_round(x[i], x[4 + i], x[8 + i], x[12 + i]);
        for (int i = 0; i < 4; i++) quarter_round(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
    }
    for (int i = 0; i < 16; i++) x[i] += start[i];
    for (int i = 0; i < 4; i++) stream[at(t * 4 + i)] = make_uint4(x[i * 4], x[i * 4 + 1], x[i * 4 + 2], x[i * 4 + 3]);
    __syncthreads();
    for (int i = 0; i < 4; i++) out[blockIdx.x * 512 + i * 128 + t] = stream[at(i * 128 + t)];
}

// A half-band decimator: each output reads every second input.
__global__ void decimate_by_two(const float* in, float* out) {
    __shared__ float s[2 * 304];
    auto at = [](int i) { return EDITED ? (i & 1) * 304 + (i >> 1) : i; };
    int t = threadIdx.x;
    for (int i = t; i < 576; i += 256) s[at(i)] = in[blockIdx.x * 512 + i];
    __syncthreads();
    float sum = 0.5f * s[at(2 * t + 31)], turn = 0.001f * t;
#pragma unroll
    for (int k = 0; k < 32; k++) sum += s[at(2 * t + 2 * k)] * __cosf(turn * k) * (0.3f / (k - 15.5f));
    out[blockIdx.x * 256 + t] = sum;
}

// Monte Carlo paths of an Asian option on a basket of four assets.
__global__ void basket_paths(const float* in, float* out, int assets) {
    __shared__ float level[256 * 4];
    auto at = [](int path, int asset) { return EDITED ? asset * 256 + path : path * 4 + asset; };
    int t = threadIdx.x, id = blockIdx.x * 256 + t;
    unsigned seed = scramble(id + 7);
    float average = 0;
    for (int a = 0; a < assets; a++) level[at(t, a)] = 1 + in[(a << 19) + id];
    for (int step = 0; step < 32; step++)
#pragma unroll 1
        for (int a = 0; a < assets; a++) {
            seed = seed * 1664525u + 1013904223u;
            float z = ((seed >> 16) + (seed & 0xffff)) * (2.45f / 65536) - 2.45f;
            float next = level[at(t, a)] * __expf(0.001f + 0.02f * z);
            level[at(t, a)] = next;
            average += next;
        }
    out[id] = fmaxf(average / 128 - 1.5f, 0);
}

// A bilateral filter on 8 x 32 pixel blocks.
__global__ void bilateral_filter(const float* in, float* out) {
    __shared__ float tile[38][pick(16, 24)];
    int x = threadIdx.x, y = threadIdx.y;
    for (int r = y; r < 38; r += 32)
        for (int c = x; c < 14; c += 8) tile[r][c] = in[(blockIdx.y * 32 + r) * 2080 + blockIdx.x * 8 + c];
    __syncthreads();
    float centre = tile[y + 3][x + 3], sum = 0, weight = 0;
#pragma unroll
    for (int dy = -3; dy <= 3; dy++)
#pragma unroll
        for (int dx = -3; dx <= 3; dx++) {
            float v = tile[y + 3 + dy][x + 3 + dx], d = v - centre;
            float w = __expf(-8 * d * d - 0.1f * (dx * dx + dy * dy));
            sum += w * v;
            weight += w;
        }
    out[(blockIdx.y * 32 + y) * 2048 + blockIdx.x * 8 + x] = sum / weight;
}

// A quarter turn of an 8192 x 4096 image.
__global__ void rotate_image(const float* in, float* out) {
    __shared__ float tile[32][pick(32, 33)];
    int x = threadIdx.x, y = threadIdx.y;
    for (int i = 0; i < 32; i += 8) tile[y + i][x] = in[(blockIdx.y * 32 + y + i) * 8192 + blockIdx.x * 32 + x];
    __syncthreads();
    for (int i = 0; i < 32; i += 8)
        out[(blockIdx.x * 32 + y + i) * 4096 + (127 - blockIdx.y) * 32 + x] = tile[31 - x][y + i];
}

// Eight interleaved sensor bands split into planes.
__global__ void split_bands(const float* in, float* out) {
    __shared__ float s[skew(2048)];
    int t = threadIdx.x;
    for (int i = 0; i < 8; i++) s[skew(i * 256 + t)] = in[blockIdx.x * 2048 + i * 256 + t];
    __syncthreads();
    for (int b = 0; b < 8; b++) out[(b * gridDim.x + blockIdx.x) * 256 + t] = 1.5f * s[skew(t * 8 + b)] - 0.1f;
}

// Sixteen-bit activations from channels-first to channels-last.
__global__ void channels_last(const unsigned* in, unsigned* out) {
    __shared__ __align__(4) unsigned short tile[64][pick(64, 66)];
    int x = threadIdx.x, y = threadIdx.y;
    for (int i = 0; i < 64; i += 8) {
        int c = y + i;
        *(unsigned*)&tile[c / 2 + c % 2 * 32][2 * x] = in[(c * gridDim.x + blockIdx.x) * 32 + x];
    }
    __syncthreads();
    for (int i = 0; i < 64; i += 8)
        out[(blockIdx.x * 64 + y + i) * 32 + x] = tile[x][y + i] | (unsigned)tile[x + 32][y + i] << 16;
}

// Delta decoding of 32-value runs, a thread per run.
__global__ void delta_decode(const unsigned* in, unsigned* out) {
    __shared__ unsigned run[128][pick(32, 33)];
    int t = threadIdx.x, base = blockIdx.x * 4096;
#pragma unroll
    for (int i = 0; i < 32; i++) run[i * 4 + t / 32][t % 32] = in[base + i * 128 + t];
    __syncthreads();
    unsigned value = 0;
#pragma unroll 2
    for (int i = 0; i < 32; i++) {
        unsigned z = run[t][i];
        run[t][i] = value += (z >> 1) ^ (0 - (z & 1));
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 32; i++) out[base + i * 128 + t] = run[i * 4 + t / 32][t % 32];
}

// A leapfrog step of particles stored as position and velocity quadruples.
__global__ void push_particles(const float4* in, float4* out) {
    __shared__ float4 s[2 * 260];
    auto at = [](int i) { return EDITED ? (i & 1) * 260 + (i >> 1) : i; };
    int t = threadIdx.x, base = blockIdx.x * 512;
    for (int i = 0; i < 512; i += 256) s[at(i + t)] = in[base + i + t];
    __syncthreads();
    float4 p = s[at(2 * t)], v = s[at(2 * t + 1)];
    v = make_float4(v.x + 0.01f * p.w * v.y, v.y - 0.01f * p.w * v.x, v.z - 0.098f, v.w + 1);
    s[at(2 * t)] = make_float4(p.x + 0.01f * v.x, p.y + 0.01f * v.y, p.z + 0.01f * v.z, p.w * 0.999f);
    s[at(2 * t + 1)] = v;
    __syncthreads();
    for (int i = 0; i < 512; i += 256) out[base + i + t] = s[at(i + t)];
}

// A checksum of each 256-byte record.
__global__ void record_checksums(const unsigned* in, unsigned* out) {
    __shared__ unsigned record[64][pick(64, 65)];
    int t = threadIdx.x;
#pragma unroll
    for (int i = 0; i < 16; i++) record[i * 4 + t / 64][t % 64] = in[blockIdx.x * 4096 + i * 256 + t];
    __syncthreads();
    if (t < 64) {
        unsigned h = 2166136261u;
#pragma unroll 1
        for (int i = 0; i < 64; i++) h = (h ^ record[t][i]) * 16777619u;
        out[blockIdx.x * 64 + t] = h;
    }
}

// Walsh-Hadamard rotation of 1024 activations: shuffles in rows, then in columns.
__global__ void hadamard_rotate(const float* in, float* out) {
    __shared__ float tile[32][32];
    auto column = [](int r, int c) { return EDITED ? c ^ r : c; };
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    auto transform = [&](float v) {
        for (int d = 1; d < 32; d *= 2) v = __shfl_xor_sync(ALL, v, d) + (lane & d ? -v : v);
        return v;
    };
    for (int i = 0; i < 4; i++) {
        int r = warp * 4 + i;
        tile[r][column(r, lane)] = transform(in[blockIdx.x * 1024 + r * 32 + lane]);
    }
    __syncthreads();
    for (int i = 0; i < 4; i++) {
        int c = warp + i * 8;
        out[blockIdx.x * 1024 + c * 32 + lane] = transform(tile[lane][column(lane, c)]) / 32;
    }
}

// A 256-point transform as two passes of 16-point sums.
__global__ void spectrum_256(const float2* in, float2* out) {
    __shared__ float2 s[16][pick(16, 17)], half_way[16][pick(16, 17)];
    int t = threadIdx.x, x = t % 16, y = t / 16;
    s[x][y] = in[blockIdx.x * 256 + t];
    __syncthreads();
    auto horner = [](const float2* row, float angle) {
        float c = __cosf(angle), n = __sinf(angle);
        float2 sum = {0, 0};
#pragma unroll 1
        for (int k = 15; k >= 0; k--) {
            float2 v = row[k];
            sum = make_float2(sum.x * c - sum.y * n + v.x, sum.x * n + sum.y * c + v.y);
        }
        return sum;
    };
    half_way[y][x] = horner(s[x], -0.39269908f * y);
    __syncthreads();
    out[blockIdx.x * 256 + t] = horner(half_way[x], -0.02454369f * t);
}

// A min-plus product of distance matrices whose left tile is stored transposed.
__global__ void shortest_paths(const float* a, const float* b, float* out) {
    __shared__ __align__(16) float as[8][pick(64, 68)], bs[8][64];
    int t = threadIdx.x, x = t % 16 * 4, y = t / 16 * 4;
    float best[4][4];
    for (int i = 0; i < 16; i++) best[i / 4][i % 4] = 1e30f;
    for (int k0 = 0; k0 < 256; k0 += 8) {
        for (int i = 0; i < 2; i++) {
            as[t % 8][i * 32 + t / 8] = a[(blockIdx.y * 64 + i * 32 + t / 8) * 256 + k0 + t % 8];
            bs[i * 4 + t / 64][t % 64] = b[(k0 + i * 4 + t / 64) * 2048 + blockIdx.x * 64 + t % 64];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; k++) {
            float4 p = *(const float4*)&as[k][y], q = *(const float4*)&bs[k][x];
            float u[4] = {p.x, p.y, p.z, p.w}, v[4] = {q.x, q.y, q.z, q.w};
            for (int i = 0; i < 16; i++) best[i / 4][i % 4] = fminf(best[i / 4][i % 4], u[i / 4] + v[i % 4]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        *(float4*)&out[(blockIdx.y * 64 + y + i) * 2048 + blockIdx.x * 64 + x] =
            make_float4(best[i][0], best[i][1], best[i][2], best[i][3]);
}

// Common neighbours of vertex pairs from adjacency bit sets.
__global__ void common_neighbours(const unsigned* in, int* out) {
    __shared__ unsigned rows[32][pick(32, 33)], columns[32][pick(32, 33)];
    int x = threadIdx.x, y = threadIdx.y, count[4] = {};
    for (int k0 = 0; k0 < 128; k0 += 32) {
        for (int r = y; r < 32; r += 8) {
            rows[r][x] = in[(blockIdx.y * 32 + r) * 128 + k0 + x];
            columns[r][x] = in[(blockIdx.x * 32 + r) * 128 + k0 + x];
        }
        __syncthreads();
#pragma unroll 1
        for (int k = 0; k < 32; k++) {
            unsigned other = columns[x][k];
            for (int i = 0; i < 4; i++) count[i] += __popc(other & rows[y + 8 * i][k]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 4; i++) out[(blockIdx.y * 32 + y + 8 * i) * 1024 + blockIdx.x * 32 + x] = count[i];
}

// Dinucleotide counts in per-thread counters.
__global__ void dinucleotide_counts(const unsigned* in, unsigned* out) {
    __shared__ unsigned counts[16 * 128];
    auto at = [](int thread, int bin) { return EDITED ? bin * 128 + thread : thread * 16 + bin; };
    int t = threadIdx.x;
    for (int b = 0; b < 16; b++) counts[at(t, b)] = 0;
    for (int i = 0; i < 16; i++) {
        unsigned bases = in[(blockIdx.x * 16 + i) * 128 + t];
#pragma unroll
        for (int p = 0; p < 15; p++) counts[at(t, bases >> 2 * p & 15)]++;
    }
    for (int b = 0; b < 16; b++) {
        unsigned sum = __reduce_add_sync(ALL, counts[at(t, b)]);
        if (t % 32 == 0) out[(blockIdx.x * 4 + t / 32) * 16 + b] = sum;
    }
}

// A Haar pyramid of 1024 samples, in place.
__global__ void haar_pyramid(const float* in, float* out) {
    __shared__ float s[skew(1024)];
    int t = threadIdx.x, base = blockIdx.x * 1024;
    for (int i = 0; i < 1024; i += 128) s[skew(i + t)] = in[base + i + t];
#pragma unroll
    for (int d = 1; d < 1024; d *= 2) {
        __syncthreads();
        for (int i = 2 * d * t; i < 1024; i += 256 * d) {
            float even = s[skew(i)], odd = s[skew(i + d)];
            s[skew(i)] = 0.70710678f * (even + odd);
            s[skew(i + d)] = 0.70710678f * (even - odd);
        }
    }
    __syncthreads();
    for (int i = 0; i < 1024; i += 128) out[base + i + t] = s[skew(i + t)];
}

// Red-black relaxation of a 32 x 64 patch in double precision.
__global__ void red_black_relax(const float* in, float* out, int sweeps) {
    __shared__ double u[34 * 80];
    auto at = [](int r, int c) { return r * 80 + (EDITED ? (c & 1) * 40 + (c >> 1) : c); };
    int x = threadIdx.x, y = threadIdx.y;
    for (int r = y; r < 34; r += 8)
        for (int c = x; c < 66; c += 32) u[at(r, c)] = in[(blockIdx.y * 32 + r) * 2112 + blockIdx.x * 64 + c];
    __syncthreads();
    for (int s = 0; s < 2 * sweeps; s++) {
        int c = 1 + 2 * x + ((y + s) & 1);
        for (int i = 0; i < 32; i += 8) {
            int r = 1 + y + i;
            u[at(r, c)] = 0.25 * (u[at(r - 1, c)] + u[at(r + 1, c)] + u[at(r, c - 1)] + u[at(r, c + 1)]);
        }
        __syncthreads();
    }
    for (int r = y; r < 32; r += 8)
        for (int c = x; c <= 64; c += 32)
            if (c > 0) out[(blockIdx.y * 32 + r) * 2048 + blockIdx.x * 64 + c - 1] = u[at(r + 1, c)];
}

// A Gram matrix tile; the odd pitch turns vector loads into scalar ones.
__global__ void harm_gram_odd_pitch(const float* in, float* out) {
    __shared__ __align__(16) float a[16][pick(64, 65)], b[16][pick(64, 65)];
    int t = threadIdx.x, x = t % 16 * 4, y = t / 16 * 4;
    float acc[4][4] = {};
    for (int k0 = 0; k0 < 256; k0 += 16) {
        for (int i = 0; i < 4; i++) {
            int r = t / 4, k = t % 4 + i * 4;
            a[k][r] = in[(blockIdx.y * 64 + r) * 256 + k0 + k];
            b[k][r] = in[(blockIdx.x * 64 + r) * 256 + k0 + k];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 16; i++) acc[i / 4][i % 4] += a[k][y + i / 4] * b[k][x + i % 4];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        *(float4*)&out[(blockIdx.y * 64 + y + i) * 2048 + blockIdx.x * 64 + x] =
            make_float4(acc[i][0], acc[i][1], acc[i][2], acc[i][3]);
}

// A comb filter on a delay line; the padded ring wraps by a remainder.
__global__ void harm_ring_modulo(const float* in, float* out, int delay) {
    constexpr unsigned LENGTH = skew(1024);
    __shared__ float ring[LENGTH];
    int t = threadIdx.x;
    for (int i = t; i < 1024; i += 256) ring[skew(i)] = in[blockIdx.x * 1024 + i];
    __syncthreads();
    float sum = 0;
#pragma unroll 8
    for (int tap = 0; tap < 96; tap++) sum = 0.97f * sum + ring[skew(2 * t + tap * delay) % LENGTH];
    out[blockIdx.x * 256 + t] = sum;
}

// Norms of gathered rows; generous padding lowers occupancy.
__global__ void harm_pooling_occupancy(const float* in, float* out) {
    __shared__ float rows[64][pick(66, 161)];
    int t = threadIdx.x;
#pragma unroll 4
    for (int r = 0; r < 64; r++) rows[r][t] = in[(scramble(blockIdx.x * 64 + r) & 0x7ffff) * 64 + t];
    __syncthreads();
    float norm = 0;
#pragma unroll 1
    for (int c = 0; c < 64; c++) norm += rows[t][c] * rows[t][c];
    out[blockIdx.x * 64 + t] = sqrtf(norm);
}

// Frame energies; the odd pitch forces four-byte asynchronous copies.
__global__ void harm_frames_misaligned(const float* in, float* out) {
    __shared__ __align__(16) float frames[128][pick(40, 41)];
    int t = threadIdx.x;
    float energy = 0;
#pragma unroll 1
    for (int k = 0; k < 8; k++) {
        const float* from = in + (blockIdx.x % 96 * 8 + k) * 5120;
        for (int i = t; i < 1280; i += 128) {
            float* to = &frames[i / 10][i % 10 * 4];
            if constexpr (EDITED) {
                for (int j = 0; j < 4; j++) copy_ca<4>(to + j, from + i * 4 + j);
            } else {
                copy_cg(to, from + i * 4);
            }
        }
        copy_commit();
        copy_wait<0>();
        __syncthreads();
#pragma unroll
        for (int c = 0; c < 40; c++) energy += frames[t][c] * frames[t][c];
        __syncthreads();
    }
    out[blockIdx.x * 128 + t] = energy;
}

// Keyed mixing of table words; the swizzle adds work to an issue-bound loop.
__global__ void harm_hash_swizzle(const unsigned* in, unsigned* out) {
    __shared__ unsigned table[1024];
    auto at = [](int i) { return EDITED ? i ^ (i >> 5 & 31) : i; };
    int t = threadIdx.x;
    for (int i = t; i < 1024; i += 256) table[at(i)] = in[blockIdx.x * 1024 + i];
    __syncthreads();
    unsigned a = t, b = blockIdx.x;
    for (int round = 0; round < 8; round++)
#pragma unroll
        for (int k = 0; k < 24; k++) {
            a = rotl(a + table[at(2 * t + round * 48 + 2 * k)], 7) ^ b;
            b = rotl(b, 13) + a;
        }
    out[blockIdx.x * 256 + t] = a ^ b;
}

// A box blur; transposing the tile cures its one store and spoils every load.
__global__ void harm_blur_transposed(const float* in, float* out) {
    __shared__ float tile[40 * 40];
    auto at = [](int r, int c) { return EDITED ? c * 40 + r : r * 40 + c; };
    int x = threadIdx.x, y = threadIdx.y;
    for (int c = y; c < 32; c += 8)
        for (int r = x; r < 40; r += 32) tile[at(r, c)] = in[(blockIdx.x * 32 + c) * 2080 + blockIdx.y * 32 + r];
    __syncthreads();
    for (int r = y; r < 32; r += 8) {
        float sum = 0;
#pragma unroll 1
        for (int k = 0; k < 9; k++) sum += tile[at(r + k, x)];
        out[(blockIdx.y * 32 + r) * 2048 + blockIdx.x * 32 + x] = sum / 9;
    }
}

// A binomial option tree; moved out of shared memory, it lands in local memory.
__global__ void harm_tree_spills(const float* in, float* out, int levels) {
    int t = threadIdx.x, id = blockIdx.x * 128 + t;
#if EDITED
    float node[66];
#else
    __shared__ float nodes[128][66];
    float* node = nodes[t];
#endif
    float spot = 80 + 40 * in[id];
#pragma unroll 1
    for (int i = 0; i <= levels; i++) node[i] = fmaxf(spot * __expf(0.02f * (2 * i - levels)) - 100, 0);
#pragma unroll 1
    for (int level = levels; level > 0; level--) {
        float down = node[0];
#pragma unroll 1
        for (int i = 0; i < level; i++) {
            float up = node[i + 1];
            node[i] = 0.495f * down + 0.504f * up;
            down = up;
        }
    }
    out[id] = node[0];
}

// A matched filter; a pad after every 24 samples costs a division for each tap.
__global__ void harm_taps_divide(const float* in, float* out, int spacing) {
    __shared__ float s[pick(1024, 1068)];
    auto at = [](int i) { return EDITED ? i + i / 24 : i; };
    int t = threadIdx.x;
    for (int i = t; i < 1024; i += 256) s[at(i)] = in[blockIdx.x * 512 + i];
    __syncthreads();
    float sum = 0;
#pragma unroll 8
    for (int k = 0; k < 64; k++) sum = 0.9f * sum + s[at(2 * t + k * spacing)];
    out[blockIdx.x * 256 + t] = sum;
}

// Colour grading with eight-float pixels; a ninth float splits the vector accesses.
__global__ void harm_pixels_split(const float4* in, float4* out, int passes) {
    __shared__ __align__(16) float pixel[256][pick(8, 9)];
    int t = threadIdx.x, id = blockIdx.x * 256 + t;
    float4 colour = in[id];
    for (int pass = 0; pass < passes; pass++) {
        float own[4] = {colour.x, colour.y, colour.z, colour.w}, sum[4] = {};
        for (int c = 0; c < 4; c++) pixel[t][c] = own[c];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; k++)
            for (int c = 0; c < 4; c++) sum[c] += pixel[t / 8 * 8 + k][c] * own[(c + k) % 4];
        colour = make_float4(sum[0] / 8 + 0.1f, sum[1] / 8 + 0.1f, sum[2] / 8 + 0.1f, sum[3] / 8 + 0.1f);
        __syncthreads();
    }
    out[id] = colour;
}

int main() {
    constexpr int N = 1 << 26;
    float *reals, *out;
    unsigned *words, *halves;
    if (cudaMalloc(&reals, N * sizeof(float)) || cudaMalloc(&out, N * sizeof(float)) ||
        cudaMalloc(&words, N * sizeof(unsigned)) || cudaMalloc(&halves, N / 4 * sizeof(unsigned)))
        return 2;
    const float2* reals2 = (const float2*)reals;
    const float4* reals4 = (const float4*)reals;
    const uint4* halves8 = (const uint4*)halves;
    unsigned* out_words = (unsigned*)out;
    const dim3 wide(32, 8), tall(8, 32);

    fill<<<4096, 256>>>(reals, words, halves, N);
    cholesky_batch<<<64, 32>>>(reals, out);
    smith_waterman<<<96, 64>>>(words, (int*)out);
    viterbi_scores<<<32, 64>>>(reals, out, 200);
    degree_offsets<<<8, 512>>>(words, out_words);
    heat_tridiagonal<<<264, 64>>>(reals, out, 12);
    biquad_bank<<<48, 128>>>(reals, out);
    linear_half<<<dim3(32, 32), 128>>>(halves8, halves8 + (1 << 20), out);
    attention_norms<<<1024, 128>>>(halves8, halves8 + (1 << 20), out);
    pointwise_int8<<<dim3(96, 8), 256>>>(words, words + (1 << 23), (int*)out);
    embedding_search<<<dim3(132, 8), 128>>>(reals4, out);
    radar_corner_turn<<<3072, 256>>>(reals, out);
    bond_values<<<3072, 128>>>(reals2, (double*)out);
    lennard_jones<<<1584, 128>>>(reals, (float4*)out);
    strike_ladder<<<6144, 256>>>(reals, out);
    chacha_stream<<<12288, 128>>>(words, (uint4*)out);
    decimate_by_two<<<16384, 256>>>(reals, out);
    basket_paths<<<2048, 256>>>(reals, out, 4);
    bilateral_filter<<<dim3(256, 64), tall>>>(reals, out);
    rotate_image<<<dim3(256, 128), wide>>>(reals, out);
    split_bands<<<16384, 256>>>(reals, out);
    channels_last<<<12000, wide>>>(words, out_words);
    delta_decode<<<6144, 128>>>(words, out_words);
    push_particles<<<20480, 256>>>(reals4, (float4*)out);
    record_checksums<<<12288, 256>>>(words, out_words);
    hadamard_rotate<<<8192, 256>>>(reals, out);
    spectrum_256<<<8192, 256>>>(reals2, (float2*)out);
    shortest_paths<<<dim3(32, 32), 256>>>(reals, reals + (1 << 22), out);
    common_neighbours<<<dim3(32, 32), wide>>>(words, (int*)out);
    dinucleotide_counts<<<2112, 128>>>(words, out_words);
    haar_pyramid<<<10240, 128>>>(reals, out);
    red_black_relax<<<dim3(32, 48), wide>>>(reals, out, 8);
    harm_gram_odd_pitch<<<dim3(32, 32), 256>>>(reals, out);
    harm_ring_modulo<<<8192, 256>>>(reals, out, 37);
    harm_pooling_occupancy<<<6144, 64>>>(reals, out);
    harm_frames_misaligned<<<1584, 128>>>(reals, out);
    harm_hash_swizzle<<<4224, 256>>>(words, out_words);
    harm_blur_transposed<<<dim3(64, 96), wide>>>(reals, out);
    harm_tree_spills<<<792, 128>>>(reals, out, 64);
    harm_taps_divide<<<12288, 256>>>(reals, out, 7);
    harm_pixels_split<<<2112, 256>>>(reals4, (float4*)out, 16);
    return cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess;
}
