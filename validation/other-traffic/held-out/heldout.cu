// Kernels to which no model is fitted. Each is launched conflicted, then as its fixed twin.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include "twins.cuh"

template <int PAD>
__global__ void add_transposed(const float* a, const float* b, float* out, int n) {
    __shared__ float tile[32][32 + PAD];
    const int x = threadIdx.x, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    for (int y = threadIdx.y; y < 32; y += 4) tile[x][y] = b[(x0 + y) * n + y0 + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 4) out[(y0 + y) * n + x0 + x] = a[(y0 + y) * n + x0 + x] + tile[y][x];
}

template <int PAD>
__global__ void matrix_vector(const float* m, const float* v, float* out, int n) {
    __shared__ float part[128][32 + PAD], factor[32];
    const int t = threadIdx.x;
    float sum = 0;
    for (int k0 = 0; k0 < 128; k0 += 32) {
        for (int r = t / 32; r < 128; r += 4) part[r][t % 32] = m[(blockIdx.x * 128 + r) * n + k0 + t % 32];
        if (t < 32) factor[t] = v[k0 + t];
        __syncthreads();
#pragma unroll 1
        for (int k = 0; k < 32; ++k) sum += part[t][k] * factor[k];
        __syncthreads();
    }
    out[blockIdx.x * 128 + t] = sum;
}

template <int PAD>
__global__ void shortest_paths(const int* in, int* out, int n) {
    __shared__ int from[32][32 + PAD], to[32][32];
    const int x = threadIdx.x, y = threadIdx.y, cell = (blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x;
    from[y][x] = in[(blockIdx.y * 32 + y) * n + x], to[y][x] = in[y * n + blockIdx.x * 32 + x];
    __syncthreads();
    int best = in[cell];
#pragma unroll 1
    for (int k = 0; k < 32; ++k) best = min(best, from[x][k] + to[k][y]);
    out[cell] = best;
}

template <int PAD>
__global__ void decimate(const float* in, float* out) {
    __shared__ float signal[2080 + 65 * PAD];
    const auto at = [](int i) { return i + PAD * (i >> 5); };
    const int t = threadIdx.x;
    for (int i = t; i < 2080; i += 256) signal[at(i)] = in[blockIdx.x * 2048 + i];
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < 8; ++k) sum += signal[at(t * 8 + k)] * (k + 1);
    out[blockIdx.x * 256 + t] = sum;
}

template <int PAD>
__global__ void reverse_bits(const float* in, float* out) {
    __shared__ float values[1024 + 32 * PAD];
    const auto at = [](int i) { return i + PAD * (i >> 5); };
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    for (int i = t; i < 1024; i += 512) values[at(__brev(i) >> 22)] = in[base + i];
    __syncthreads();
    for (int i = t; i < 1024; i += 512) out[base + i] = values[at(i)];
}

template <int PAD>
__global__ void sort_rows(const int* in, int* out) {
    __shared__ int rows[128][8 + PAD];
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    for (int k = 0; k < 8; ++k) rows[t][k] = in[base + k * 128 + t];
#pragma unroll 1
    for (int pass = 0; pass < 8; ++pass)
#pragma unroll 1
        for (int k = pass % 2; k < 7; k += 2) {
            const int a = rows[t][k], b = rows[t][k + 1];
            rows[t][k] = min(a, b), rows[t][k + 1] = max(a, b);
        }
    for (int k = 0; k < 8; ++k) out[base + k * 128 + t] = rows[t][k];
}

template <int PAD>
__global__ void integral_image(const float* in, float* out, int n) {
    __shared__ float tile[64][64 + PAD];
    const int t = threadIdx.x, corner = blockIdx.y * 64 * n + blockIdx.x * 64;
    for (int i = t; i < 4096; i += 256) tile[i / 64][i % 64] = in[corner + i / 64 * n + i % 64];
    __syncthreads();
    if (t < 64)
#pragma unroll 1
        for (int x = 1; x < 64; ++x) tile[t][x] += tile[t][x - 1];
    __syncthreads();
    for (int i = t; i < 4096; i += 256) out[corner + i / 64 * n + i % 64] = tile[i / 64][i % 64];
}

template <int PAD>
__global__ void register_tiles(const float* a, const float* b, float* c, int n) {
    __shared__ float left[32][64 + PAD], right[32][64];
    const int t = threadIdx.x, x = t % 16, y = t / 16;
    float sum[4][4] = {};
    for (int k0 = 0; k0 < n; k0 += 32) {
        for (int i = t; i < 2048; i += 256) {
            left[i % 32][i / 32] = a[(blockIdx.y * 64 + i / 32) * n + k0 + i % 32];
            right[i / 64][i % 64] = b[(k0 + i / 64) * n + blockIdx.x * 64 + i % 64];
        }
        __syncthreads();
        for (int k = 0; k < 32; ++k)
            for (int i = 0; i < 4; ++i)
                for (int j = 0; j < 4; ++j) sum[i][j] += left[k][y + 16 * i] * right[k][x + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) c[(blockIdx.y * 64 + y + 16 * i) * n + blockIdx.x * 64 + x + 16 * j] = sum[i][j];
}

template <int COPIES>
__global__ void count_nibbles(const unsigned* in, unsigned* out, int n) {
    __shared__ unsigned counts[128][COPIES];
    for (int i = threadIdx.x; i < 128 * COPIES; i += 256) counts[i / COPIES][i % COPIES] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)
        for (int shift = 0; shift < 16; shift += 4) atomicAdd(&counts[in[i] >> shift & 127][threadIdx.x % COPIES], shift + 2);
    __syncthreads();
    out[blockIdx.x * 256 + threadIdx.x] = counts[threadIdx.x / COPIES % 128][threadIdx.x % COPIES];
}

template <int SLOT>
__global__ void lattice_step(const double* in, double* out, int cells) {
    __shared__ double density[128 * SLOT];
    const int t = threadIdx.x, i = blockIdx.x * 128 + t;
#pragma unroll 1
    for (int q = 0; q < 8; ++q) density[t * SLOT + q] = in[q * cells + i];
    __syncthreads();
#pragma unroll 1
    for (int q = 0; q < 8; ++q) out[q * cells + i] = 0.9 * density[((t + q) & 127) * SLOT + q];
}

template <int PAD>
__global__ void staged_rows(const float4* in, float* out) {
    __shared__ float4 rows[128][8 + PAD];
    const int t = threadIdx.x;
    for (int k = 0; k < 8; ++k) __pipeline_memcpy_async(&rows[t / 8 + k * 16][t % 8], &in[blockIdx.x * 1024 + k * 128 + t], 16);
    __pipeline_commit(), __pipeline_wait_prior(0);
    __syncthreads();
    float sum = 0;
    for (int repeat = 1; repeat < 4; ++repeat)
#pragma unroll 1
        for (int k = 0; k < 8; ++k) sum += rows[t][k].x * rows[t][k].y + rows[t][k].z * rows[t][k].w * repeat;
    out[blockIdx.x * 128 + t] = sum;
}

template <int PAD>
__global__ void channels_last(const __half* in, __half* out, int pixels) {
    __shared__ __half2 tile[32][32 + PAD];
    const int x = threadIdx.x;
    for (int c = threadIdx.y; c < 32; c += 8) tile[c][x] = reinterpret_cast<const __half2*>(in)[c * pixels + blockIdx.x * 32 + x];
    __syncthreads();
    for (int p = threadIdx.y; p < 32; p += 8) reinterpret_cast<__half2*>(out)[(blockIdx.x * 32 + p) * 32 + x] = __hmul2(tile[x][p], tile[x][p]);
}

template <int SLOT>
__global__ void random_walk(float* out) {
    __shared__ unsigned state[256 * SLOT];
    volatile unsigned* mine = &state[threadIdx.x * SLOT];
    *mine = blockIdx.x * 256 + threadIdx.x;
    float position = 0;
    for (int step = 0; step < 64; ++step) position += __sinf((*mine = *mine * 1664525u + 1013904223u) * 1e-9f);
    out[blockIdx.x * 256 + threadIdx.x] = position;
}

template <int PAD>
__global__ void column_variance(const float* in, float* out) {
    __shared__ float partial[32][16 + PAD];
    const int x = threadIdx.x, y = threadIdx.y;
    float sum = 0;
    for (int k = 0; k < 4; ++k) sum += in[((blockIdx.x * 4 + k) * 16 + y) * 32 + x] * (k + 1);
    partial[x][y] = sum;
    __syncthreads();
    if (y == 0) {
        float total = 0;
#pragma unroll 1
        for (int k = 0; k < 16; ++k) total += partial[x][k] * partial[x][k];
        out[blockIdx.x * 32 + x] = total;
    }
}

template <int PAD>
__global__ void wavelet_rows(const float* in, float* out) {
    __shared__ float row[1024 + 32 * PAD];
    const auto at = [](int i) { return i + PAD * (i >> 5); };
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    row[at(t)] = in[base + t], row[at(t + 512)] = in[base + t + 512];
#pragma unroll 1
    for (int span = 1; span < 32; span *= 2) {
        __syncthreads();
        if (2 * span * t < 1024) {
            const float a = row[at(2 * span * t)], b = row[at(2 * span * t + span)];
            row[at(2 * span * t)] = a + b, row[at(2 * span * t + span)] = a - b;
        }
    }
    __syncthreads();
    out[base + t] = row[at(t)], out[base + t + 512] = row[at(t + 512)];
}

template <int PAD>
__global__ void compare_bytes(const unsigned char* in, int* out) {
    __shared__ unsigned char text[256][32 + PAD];
    const int t = threadIdx.x;
    for (int i = t; i < 2048; i += 256) *reinterpret_cast<unsigned*>(&text[t][i / 256 * 4]) = reinterpret_cast<const unsigned*>(in)[blockIdx.x * 2048 + i];
    __syncthreads();
    int equal = 0;
#pragma unroll 1
    for (int k = 0; k < 32; ++k) equal += text[t][k] == text[t ^ 32][k];
    out[blockIdx.x * 256 + t] = equal;
}

template <int PAD>
__global__ void edge_filter(const float* in, float* out, int n) {
    __shared__ float tile[18][PAD ? 48 : 32];
    const int x = threadIdx.x, y = threadIdx.y, cell = (blockIdx.y * 16 + y) * n + blockIdx.x * 16 + x;
    tile[y][x] = in[cell];
    if (y < 2) tile[y + 16][x] = in[cell + 16 * n];
    __syncthreads();
    float sum = 0;
    for (int dy = 0; dy < 3; ++dy)
        for (int dx = 0; dx < 3; ++dx) sum += tile[y + dy][x + dx] * (dx - dy + 0.5f);
    out[cell] = sqrtf(fabsf(sum));
}

template <int PAD>
__global__ void attention_scores(const float* q, float* out) {
    __shared__ float keys[64][64 + PAD], query[4][64];
    const int t = threadIdx.x;
    for (int i = t; i < 4096; i += 256) keys[i / 64][i % 64] = q[blockIdx.x * 4096 + i];
    query[t / 64][t % 64] = q[t];
    __syncthreads();
    float score = 0;
    for (int k = 0; k < 64; ++k) score += keys[t % 64][k] * query[t / 64][k];
    float top = score;
    for (int lane = 16; lane > 0; lane /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, lane));
    out[blockIdx.x * 256 + t] = __expf(score - top);
}

template <int SLOT>
__global__ void unpack_pairs(const float2* in, float* out) {
    __shared__ float halves[512 * SLOT];
    const int t = threadIdx.x, i = blockIdx.x * 512 + t;
    const float2 pair = in[i];
    halves[t * SLOT] = pair.y;
    __syncthreads();
    out[i] = pair.x + halves[(511 - t) * SLOT];
}

template <int PAD>
__global__ void small_products(const double* in, double* out) {
    __shared__ double a[8][8][8 + PAD];
    const int t = threadIdx.x, m = t / 8, r = t % 8;
    for (int k = 0; k < 8; ++k) a[m][r][k] = in[blockIdx.x * 512 + k * 64 + t];
    __syncthreads();
#pragma unroll 1
    for (int c = 0; c < 8; ++c) {
        double sum = 0;
#pragma unroll 1
        for (int k = 0; k < 8; ++k) sum += a[m][r][k] * a[m][r][c];
        out[blockIdx.x * 512 + c * 64 + t] = sum;
    }
}

int main(int argc, char** argv) {
    harness::init(argc, argv);
    constexpr int N = 4096, ALL = N * N;
    harness::Buffer<float> in(2 * ALL, 1), out(2 * ALL);
    const float* f = in.get();
    float* o = out.get();

    PAIR(add_transposed, 0, 1, dim3(128, 128), dim3(32, 4), f, f + ALL, o, N);
    PAIR(matrix_vector, 0, 1, 2048, 128, f, f, o, 128);
    PAIR(shortest_paths, 0, 1, dim3(64, 64), dim3(32, 32), in.as<int>(), out.as<int>(), 2048);
    PAIR(decimate, 0, 1, 8192, 256, f, o);
    PAIR(reverse_bits, 0, 1, 16384, 512, f, o);
    PAIR(sort_rows, 0, 1, 8192, 128, in.as<int>(), out.as<int>());
    PAIR(integral_image, 0, 1, dim3(64, 64), 256, f, o, N);
    PAIR(register_tiles, 0, 1, dim3(32, 32), 256, f, f + ALL, o, 2048);
    PAIR(count_nibbles, 1, 32, 3168, 256, in.as<unsigned>(), out.as<unsigned>(), ALL);
    PAIR(lattice_step, 8, 9, 8192, 128, in.as<double>(), out.as<double>(), 8192 * 128);
    PAIR(staged_rows, 0, 1, 4096, 128, in.as<float4>(), o);
    PAIR(channels_last, 0, 1, 8192, dim3(32, 8), in.as<__half>(), out.as<__half>(), 8192 * 32);
    PAIR(random_walk, 4, 1, 4096, 256, o);
    PAIR(column_variance, 0, 1, 8192, dim3(32, 16), f, o);
    PAIR(wavelet_rows, 0, 1, 16384, 512, f, o);
    PAIR(compare_bytes, 0, 4, 4096, 256, in.as<unsigned char>(), out.as<int>());
    PAIR(edge_filter, 0, 1, dim3(256, 256), dim3(16, 16), f, o, N);
    PAIR(attention_scores, 0, 4, 4096, 256, f, o);
    PAIR(unpack_pairs, 2, 1, 32768, 512, in.as<float2>(), o);
    PAIR(small_products, 0, 1, 8192, 64, in.as<double>(), out.as<double>());
}
