// Kernels that the timing models are fitted to. Each is launched conflicted, then as its fixed twin.
#include <cuda_fp16.h>
#include <mma.h>

#include "twins.cuh"

template <int PAD>
__global__ void flip_doubles(const double* in, double* out, int n) {
    __shared__ double tile[32][32 + PAD];
    const int x = threadIdx.x, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    for (int y = threadIdx.y; y < 32; y += 16) tile[y][x] = in[(y0 + y) * n + x0 + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 16) out[(x0 + y) * n + y0 + x] = tile[x][y];
}

template <int PAD>
__global__ void flip_halves(const __half* in, __half* out, int n) {
    __shared__ __half tile[64][64 + PAD];
    const int x = threadIdx.x, x0 = blockIdx.x * 64, y0 = blockIdx.y * 64;
    for (int y = threadIdx.y; y < 64; y += 4) tile[y][x] = in[(y0 + y) * n + x0 + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 64; y += 4) out[(x0 + y) * n + y0 + x] = tile[x][y];
}

template <int PAD>
__global__ void gram(const float* a, float* c, int n) {
    __shared__ float left[32][32], right[32][32 + PAD];
    const int x = threadIdx.x, y = threadIdx.y;
    float sum = 0;
    for (int k0 = 0; k0 < n; k0 += 32) {
        left[y][x] = a[(blockIdx.y * 32 + y) * n + k0 + x];
        right[y][x] = a[(blockIdx.x * 32 + y) * n + k0 + x];
        __syncthreads();
        for (int k = 0; k < 32; ++k) sum += left[y][k] * right[x][k];
        __syncthreads();
    }
    c[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x] = sum;
}

template <int PAD>
__global__ void blur_columns(const float* in, float* out, int n) {
    __shared__ float column[32][40 + PAD];
    const int x = threadIdx.x, gx = blockIdx.x * 32 + x, y0 = blockIdx.y * 32;
    for (int y = threadIdx.y; y < 40; y += 8) column[x][y] = in[min(y0 + y, n - 1) * n + gx];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8) {
        float sum = 0;
        for (int k = 0; k < 9; ++k) sum += column[x][y + k] * (0.1f + 0.01f * k);
        out[(y0 + y) * n + gx] = sum;
    }
}

template <int PAD>
__global__ void running_sums(const float* in, float* out) {
    __shared__ float items[2048 + 64 * PAD];
    const auto at = [](int i) { return i + PAD * (i >> 5); };
    const int t = threadIdx.x, base = blockIdx.x * 2048;
    for (int i = t; i < 2048; i += 128) items[at(i)] = in[base + i];
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < 16; ++k) items[at(t * 16 + k)] = sum += items[at(t * 16 + k)];
    __syncthreads();
    for (int i = t; i < 2048; i += 128) out[base + i] = items[at(i)];
}

template <int PAD>
__global__ void align_tiles(const int* scores, int* out) {
    __shared__ int best[33][33 + PAD];
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    best[0][t + 1] = -t, best[t][0] = -t;
    if (t == 0) best[32][0] = -32;
    for (int y = 0; y < 32; ++y) best[y + 1][t + 1] = scores[base + y * 32 + t];
    __syncthreads();
    for (int d = 0; d < 63; ++d) {
        const int y = d - t;
        if (y >= 0 && y < 32) best[y + 1][t + 1] = max(best[y][t] + best[y + 1][t + 1], max(best[y][t + 1], best[y + 1][t]) - 1);
        __syncthreads();
    }
    for (int y = 0; y < 32; ++y) out[base + y * 32 + t] = best[y + 1][t + 1];
}

template <bool BY_BIN>
__global__ void private_counts(const unsigned* in, unsigned* out, int n) {
    __shared__ unsigned counts[16 * 256];
    const int t = threadIdx.x;
    const auto at = [t](int bin) { return BY_BIN ? bin * 256 + t : t * 16 + bin; };
    for (int bin = 0; bin < 16; ++bin) counts[at(bin)] = 0;
    for (int i = blockIdx.x * 256 + t; i < n; i += gridDim.x * 256) {
        const unsigned word = in[i];
        counts[at(word & 15)]++, counts[at(word >> 8 & 15)]++;
    }
    unsigned total = 0;
    for (int bin = 0; bin < 16; ++bin) total += counts[at(bin)] * bin;
    out[blockIdx.x * 256 + t] = total;
}

template <int PAD>
__global__ void softmax_rows(const float* in, float* out) {
    __shared__ float rows[64][64 + PAD];
    const int t = threadIdx.x, base = blockIdx.x * 4096;
    for (int r = 0; r < 64; ++r) rows[r][t] = in[base + r * 64 + t];
    __syncthreads();
    float top = -1e30f, sum = 0;
    for (int k = 0; k < 64; ++k) top = fmaxf(top, rows[t][k]);
    for (int k = 0; k < 64; ++k) sum += __expf(rows[t][k] - top);
    for (int k = 0; k < 64; ++k) rows[t][k] = __expf(rows[t][k] - top) / sum;
    __syncthreads();
    for (int r = 0; r < 64; ++r) out[base + r * 64 + t] = rows[r][t];
}

template <int PAD>
__global__ void tensor_tiles(const __half* a, const __half* b, float* c, int n) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __half left[64][64 + PAD], right[64][64 + PAD];
    const int warp = threadIdx.x / 32;
    fragment<accumulator, 16, 16, 16, float> sum[4];
    for (auto& part : sum) fill_fragment(part, 0);
    for (int k0 = 0; k0 < n; k0 += 64) {
        for (int i = threadIdx.x; i < 512; i += 128) {
            *(uint4*)&left[i / 8][i % 8 * 8] = *(const uint4*)&a[(blockIdx.y * 64 + i / 8) * n + k0 + i % 8 * 8];
            *(uint4*)&right[i / 8][i % 8 * 8] = *(const uint4*)&b[(blockIdx.x * 64 + i / 8) * n + k0 + i % 8 * 8];
        }
        __syncthreads();
        for (int k = 0; k < 64; k += 16) {
            fragment<matrix_a, 16, 16, 16, __half, row_major> p;
            fragment<matrix_b, 16, 16, 16, __half, col_major> q;
            load_matrix_sync(p, &left[warp * 16][k], 64 + PAD);
            for (int j = 0; j < 4; ++j) {
                load_matrix_sync(q, &right[j * 16][k], 64 + PAD);
                mma_sync(sum[j], p, q, sum[j]);
            }
        }
        __syncthreads();
    }
    for (int j = 0; j < 4; ++j) store_matrix_sync(&c[(blockIdx.y * 64 + warp * 16) * n + blockIdx.x * 64 + j * 16], sum[j], n, mem_row_major);
}

template <int COPIES>
__global__ void substitute(const unsigned* in, unsigned* out, int n) {
    __shared__ unsigned table[256][COPIES];
    for (int i = threadIdx.x; i < 256 * COPIES; i += 512) table[i / COPIES][i % COPIES] = i / COPIES * 2654435761u;
    __syncthreads();
    for (int i = blockIdx.x * 512 + threadIdx.x; i < n; i += gridDim.x * 512) {
        unsigned word = in[i];
        for (int round = 0; round < 8; ++round) word = (word >> 8) ^ table[word & 255][threadIdx.x % COPIES];
        out[i] = word;
    }
}

template <int SLOT>
__global__ void orbit(const float* in, float* out) {
    __shared__ float seed[256 * SLOT];
    const int t = threadIdx.x, i = blockIdx.x * 256 + t;
    seed[t * SLOT] = in[i];
    __syncthreads();
    float x = seed[(t ^ 1) * SLOT], y = seed[(t ^ 2) * SLOT];
    for (int k = 0; k < 100; ++k) x = x * x - y * 0.3f, y = y * 0.5f + x * 0.1f;
    out[i] = x + y;
}

template <int PAD>
__global__ void split_channels(const float* in, float* out, int pixels) {
    __shared__ float packed[1024 + 32 * PAD];
    const auto at = [](int i) { return i + PAD * (i >> 5); };
    const int t = threadIdx.x;
    for (int i = t; i < 1024; i += 256) packed[at(i)] = in[blockIdx.x * 1024 + i];
    __syncthreads();
#pragma unroll 1
    for (int c = 0; c < 4; ++c) out[c * pixels + blockIdx.x * 256 + t] = packed[at(t * 4 + c)];
}

template <int PAD>
__global__ void eliminate(const float* in, float* out) {
    __shared__ float m[32][32 + PAD];
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    for (int r = 0; r < 32; ++r) m[r][t] = in[base + r * 32 + t] + (r == t ? 40 : 0);
    __syncwarp();
    for (int p = 0; p < 31; ++p) {
        if (t > p) {
            const float factor = m[t][p] /= m[p][p];
            for (int k = p + 1; k < 32; ++k) m[t][k] -= factor * m[p][k];
        }
        __syncwarp();
    }
    for (int r = 0; r < 32; ++r) out[base + r * 32 + t] = m[r][t];
}

template <int PAD>
__global__ void nearest_centre(const float* points, const float* centres, int* out) {
    __shared__ float point[128][8 + PAD], centre[16][8];
    const int t = threadIdx.x;
    centre[t / 8][t % 8] = centres[t];
    for (int k = 0; k < 8; ++k) point[t][k] = points[(blockIdx.x * 8 + k) * 128 + t];
    __syncthreads();
    float least = 1e30f;
    int nearest = 0;
#pragma unroll 1
    for (int c = 0; c < 16; ++c) {
        float distance = 0;
        for (int k = 0; k < 8; ++k) {
            const float d = ((volatile float*)point[t])[k] - centre[c][k];
            distance += d * d;
        }
        if (distance < least) least = distance, nearest = c;
    }
    out[blockIdx.x * 128 + t] = nearest;
}

template <int PAD>
__global__ void cosine_blocks(const float* in, float* out, int n) {
    __shared__ float strip[32][32 + PAD];
    const int x = threadIdx.x, y = threadIdx.y;
    for (int k = 0; k < 8; ++k) strip[y * 8 + k][x] = in[(blockIdx.y * 32 + y * 8 + k) * n + blockIdx.x * 32 + x];
    __syncthreads();
    float v[8];
    for (int k = 0; k < 8; ++k) v[k] = strip[x][y * 8 + k];
    for (int f = 0; f < 8; ++f) {
        float sum = 0;
        for (int k = 0; k < 8; ++k) sum += v[k] * (1.0f - 0.03f * ((2 * k + 1) * f % 32));
        strip[x][y * 8 + f] = sum;
    }
    __syncthreads();
    for (int k = 0; k < 8; ++k) out[(blockIdx.y * 32 + y * 8 + k) * n + blockIdx.x * 32 + x] = strip[y * 8 + k][x];
}

template <int SLOT>
__global__ void lane_tallies(const int* in, int* out, int n) {
    __shared__ int tally[32 * SLOT];
    const int t = threadIdx.x;
    if (t < 32) tally[t * SLOT] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + t; i < n; i += gridDim.x * 256) atomicAdd(&tally[t % 32 * SLOT], in[i]);
    __syncthreads();
    if (t < 32) out[blockIdx.x * 32 + t] = tally[t * SLOT];
}

template <int PAD>
__global__ void heat_steps(const float* in, float* out, int n) {
    __shared__ float plate[2][34][PAD ? 40 : 34];
    const int t = threadIdx.x, x = t % 8 + t / 32 % 4 * 8 + 1, y = t / 8 % 4 + t / 128 * 4 + 1;
    const int cell = (blockIdx.y * 32 + y - 1) * n + blockIdx.x * 32 + x - 1;
    plate[0][y][x] = in[cell];
#pragma unroll 1
    for (int step = 0; step < 6; ++step) {
        __syncthreads();
        const auto& now = plate[step & 1];
        plate[~step & 1][y][x] = 0.25f * (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]);
    }
    out[cell] = plate[0][y][x];
}

template <int PAD>
__global__ void small_batch(const float* in, float* out) {
    __shared__ float rows[128][32 + PAD];
    const int t = threadIdx.x;
    for (int i = t; i < 4096; i += 128) rows[i / 32][i % 32] = in[blockIdx.x * 4096 + i];
    __syncthreads();
    float state = 0;
#pragma unroll 1
    for (int k = 0; k < 256; ++k) state = state * 0.9f + rows[t][k % 32];
    out[blockIdx.x * 128 + t] = state;
}

int main(int argc, char** argv) {
    harness::init(argc, argv);
    constexpr int N = 4096, ALL = N * N;
    harness::Buffer<float> in(2 * ALL, 1), out(2 * ALL);
    const float* f = in.get();
    float* o = out.get();

    PAIR(flip_doubles, 0, 1, dim3(128, 128), dim3(32, 16), in.as<double>(), out.as<double>(), N);
    PAIR(flip_halves, 0, 2, dim3(64, 64), dim3(64, 4), in.as<__half>(), out.as<__half>(), N);
    PAIR(gram, 0, 4, dim3(32, 32), dim3(32, 32), f, o, 1024);
    PAIR(blur_columns, 0, 1, dim3(128, 128), dim3(32, 8), f, o, N);
    PAIR(running_sums, 0, 1, ALL / 2048, 128, f, o);
    PAIR(align_tiles, 0, 1, 8192, 32, in.as<int>(), out.as<int>());
    PAIR(private_counts, false, true, 1584, 256, in.as<unsigned>(), out.as<unsigned>(), ALL);
    PAIR(softmax_rows, 0, 4, 4096, 64, f, o);
    PAIR(tensor_tiles, 0, 8, dim3(32, 32), 128, in.as<__half>(), in.as<__half>() + ALL, o, 2048);
    PAIR(substitute, 1, 32, 528, 512, in.as<unsigned>(), out.as<unsigned>(), ALL);
    PAIR(orbit, 4, 1, 16384, 256, f, o);
    PAIR(split_channels, 0, 1, ALL / 1024, 256, f, o, ALL / 4);
    PAIR(eliminate, 0, 1, 4096, 32, f, o);
    PAIR(nearest_centre, 0, 1, 8192, 128, f, f + ALL, out.as<int>());
    PAIR(cosine_blocks, 0, 1, dim3(128, 128), dim3(32, 4), f, o, N);
    PAIR(lane_tallies, 8, 1, 2112, 256, in.as<int>(), out.as<int>(), ALL);
    PAIR(heat_steps, 0, 1, dim3(64, 64), 1024, f, o, 2048);
    PAIR(small_batch, 0, 1, 100, 128, f, o);
}
