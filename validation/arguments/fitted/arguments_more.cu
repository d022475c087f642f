// More kernels whose shared-memory pitches, strides and loop bounds are only known at run time.
// The launched values are listed in arguments_more.tsv.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <cuda_runtime.h>
#include <mma.h>

#include <cfloat>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

// Mean filter over a square window, from a tile with a clamped halo.
__global__ void box_blur(const float* in, float* out, int width, int height, int radius) {
    extern __shared__ float halo_tile[];
    const int tile_w = blockDim.x + 2 * radius, tile_h = blockDim.y + 2 * radius;
    const int x0 = blockIdx.x * blockDim.x, y0 = blockIdx.y * blockDim.y;
    const int tx = threadIdx.x, ty = threadIdx.y;
    for (int j = ty; j < tile_h; j += blockDim.y) {
        const int gy = min(max(y0 + j - radius, 0), height - 1);
        for (int i = tx; i < tile_w; i += blockDim.x) {
            const int gx = min(max(x0 + i - radius, 0), width - 1);
            halo_tile[j * tile_w + i] = in[gy * width + gx];
        }
    }
    __syncthreads();
    if (x0 + tx >= width || y0 + ty >= height) return;
    const int side = 2 * radius + 1;
    float sum = 0.0f;
    for (int dy = 0; dy < side; ++dy)
        for (int dx = 0; dx < side; ++dx) sum += halo_tile[(ty + dy) * tile_w + tx + dx];
    out[(y0 + ty) * width + x0 + tx] = sum / (side * side);
}

// Assignment step of k-means, one point per thread.
__global__ void kmeans_assign(const float* __restrict__ points, const float* __restrict__ centroids, int* labels,
                              int n, int dims, int k) {
    extern __shared__ float kmeans_smem[];
    float* s_centroids = kmeans_smem;
    float* s_points = kmeans_smem + k * dims;
    const int first = blockIdx.x * blockDim.x;
    const int count = min((int)blockDim.x, n - first);
    for (int i = threadIdx.x; i < k * dims; i += blockDim.x) s_centroids[i] = centroids[i];
    for (int i = threadIdx.x; i < count * dims; i += blockDim.x) s_points[i] = points[first * dims + i];
    __syncthreads();
    if (threadIdx.x < count) {
        const float* p = s_points + threadIdx.x * dims;
        float best = FLT_MAX;
        int label = 0;
        for (int c = 0; c < k; ++c) {
            float dist = 0.0f;
            for (int d = 0; d < dims; ++d) {
                const float diff = p[d] - s_centroids[c * dims + d];
                dist += diff * diff;
            }
            if (dist < best) {
                best = dist;
                label = c;
            }
        }
        labels[first + threadIdx.x] = label;
    }
}

// Scaled query-key products for 8 queries and 32 keys per block.
__global__ void attention_scores(const __half* q, const __half* k, float* scores, int seq_len, int head_dim,
                                 float scale) {
    extern __shared__ __half qk_smem[];
    __half* sq = qk_smem;
    __half* sk = qk_smem + 8 * head_dim;
    const int query = blockIdx.y * 8 + threadIdx.y, key0 = blockIdx.x * 32;
    const __half zero = __float2half(0.0f);
    for (int d = threadIdx.x; d < head_dim; d += 32) {
        sq[threadIdx.y * head_dim + d] = query < seq_len ? q[query * head_dim + d] : zero;
        for (int r = threadIdx.y; r < 32; r += 8)
            sk[r * head_dim + d] = key0 + r < seq_len ? k[(key0 + r) * head_dim + d] : zero;
    }
    __syncthreads();
    float dot = 0.0f;
    for (int d = 0; d < head_dim; ++d)
        dot += __half2float(sq[threadIdx.y * head_dim + d]) * __half2float(sk[threadIdx.x * head_dim + d]);
    const int key = key0 + threadIdx.x;
    if (query < seq_len && key < seq_len) scores[query * seq_len + key] = dot * scale;
}

// Layer normalisation of short rows, one row per thread.
__global__ void layer_norm_rows(const float* x, const float* gamma, const float* beta, float* y, size_t rows,
                                unsigned features, unsigned pitch, float eps) {
    extern __shared__ float norm_rows[];
    const size_t first = (size_t)blockIdx.x * blockDim.x;
    const unsigned count = rows - first < blockDim.x ? (unsigned)(rows - first) : blockDim.x;
    for (unsigned r = 0; r < count; ++r)
        for (unsigned c = threadIdx.x; c < features; c += blockDim.x)
            norm_rows[r * pitch + c] = x[(first + r) * features + c];
    __syncthreads();
    if (threadIdx.x < count) {
        float* row = norm_rows + threadIdx.x * pitch;
        float mean = 0.0f, var = 0.0f;
        for (unsigned c = 0; c < features; ++c) mean += row[c];
        mean /= features;
        for (unsigned c = 0; c < features; ++c) var += (row[c] - mean) * (row[c] - mean);
        const float rstd = rsqrtf(var / features + eps);
        for (unsigned c = 0; c < features; ++c) row[c] = (row[c] - mean) * rstd;
    }
    __syncthreads();
    for (unsigned r = 0; r < count; ++r)
        for (unsigned c = threadIdx.x; c < features; c += blockDim.x)
            y[(first + r) * features + c] = norm_rows[r * pitch + c] * gamma[c] + beta[c];
}

// Batched product of a small square matrix and a vector, one matrix per thread.
__global__ void batched_matvec(int m, int batch, const double* a, const double* x, double* y) {
    extern __shared__ double matvec_smem[];
    double* sa = matvec_smem;
    double* sx = matvec_smem + blockDim.x * m * m;
    const int t = threadIdx.x, first = blockIdx.x * blockDim.x;
    const int count = min((int)blockDim.x, batch - first);
    for (int i = t; i < count * m * m; i += blockDim.x) sa[i] = a[(size_t)first * m * m + i];
    for (int i = t; i < count * m; i += blockDim.x) sx[i] = x[(size_t)first * m + i];
    __syncthreads();
    if (t >= count) return;
    for (int i = 0; i < m; ++i) {
        double sum = 0.0;
        for (int j = 0; j < m; ++j) sum += sa[(t * m + i) * m + j] * sx[t * m + j];
        y[(size_t)(first + t) * m + i] = sum;
    }
}

// Thomas algorithm for implicit diffusion lines with a varying diagonal, one system per thread.
__global__ void thomas_solve(const float* diag, float* rhs, float off, int n, int systems) {
    extern __shared__ float thomas_smem[];
    float* sb = thomas_smem;
    float* sd = thomas_smem + blockDim.x * n;
    const int first = blockIdx.x * blockDim.x;
    const int count = min((int)blockDim.x, systems - first);
    for (int i = threadIdx.x; i < count * n; i += blockDim.x) {
        sb[i] = diag[first * n + i];
        sd[i] = rhs[first * n + i];
    }
    __syncthreads();
    if (threadIdx.x < count) {
        float* b = sb + threadIdx.x * n;
        float* d = sd + threadIdx.x * n;
        for (int i = 1; i < n; ++i) {
            const float w = off / b[i - 1];
            b[i] -= w * off;
            d[i] -= w * d[i - 1];
        }
        d[n - 1] /= b[n - 1];
        for (int i = n - 2; i >= 0; --i) d[i] = (d[i] - off * d[i + 1]) / b[i];
    }
    __syncthreads();
    for (int i = threadIdx.x; i < count * n; i += blockDim.x) rhs[first * n + i] = sd[i];
}

// Needleman-Wunsch score of one pair per block, swept by anti-diagonals.
__global__ void align_global(const char* seq_a, const char* seq_b, int* result, int len_a, int len_b, int match,
                             int gap) {
    extern __shared__ int table[];
    const char* a = seq_a + blockIdx.x * len_a;
    const char* b = seq_b + blockIdx.x * len_b;
    const int w = len_b + 1;
    for (int j = threadIdx.x; j <= len_b; j += blockDim.x) table[j] = -j * gap;
    const int i = threadIdx.x + 1;
    if (i <= len_a) table[i * w] = -i * gap;
    __syncthreads();
    for (int diagonal = 2; diagonal <= len_a + len_b; ++diagonal) {
        const int j = diagonal - i;
        if (i <= len_a && j >= 1 && j <= len_b) {
            const int both = table[(i - 1) * w + j - 1] + (a[i - 1] == b[j - 1] ? match : -1);
            table[i * w + j] = max(both, max(table[(i - 1) * w + j], table[i * w + j - 1]) - gap);
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) result[blockIdx.x] = table[len_a * w + len_b];
}

// A run of radix-2 FFT stages on up to 1024 points, starting at a given butterfly span.
__global__ void fft_stages(float2* data, unsigned n, unsigned first_span, unsigned stages) {
    __shared__ float2 buf[1024];
    float2* signal = data + blockIdx.x * n;
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) buf[i] = signal[i];
    __syncthreads();
    for (unsigned s = 0; s < stages; ++s) {
        const unsigned span = first_span << s;
        for (unsigned t = threadIdx.x; t < n / 2; t += blockDim.x) {
            const unsigned pos = t & (span - 1), lo = 2 * (t - pos) + pos;
            float sn, cs;
            sincospif(-(float)pos / span, &sn, &cs);
            const float2 u = buf[lo], v = buf[lo + span];
            const float2 tv = make_float2(v.x * cs - v.y * sn, v.x * sn + v.y * cs);
            buf[lo] = make_float2(u.x + tv.x, u.y + tv.y);
            buf[lo + span] = make_float2(u.x - tv.x, u.y - tv.y);
        }
        __syncthreads();
    }
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) signal[i] = buf[i];
}

// Gravitational accelerations; four neighbouring threads share a body and take a chunk of each tile.
__global__ void nbody_split(const float4* bodies, float4* accel, int n, int chunk, float softening) {
    extern __shared__ float4 sources[];
    const int gid = blockIdx.x * blockDim.x + threadIdx.x;
    const int body = gid / 4, part = threadIdx.x % 4, tile = 4 * chunk;
    const float4 me = bodies[min(body, n - 1)];
    float3 a = make_float3(0.0f, 0.0f, 0.0f);
    for (int base = 0; base < n; base += tile) {
        for (int i = threadIdx.x; i < tile; i += blockDim.x)
            sources[i] = base + i < n ? bodies[base + i] : make_float4(0.0f, 0.0f, 0.0f, 0.0f);
        __syncthreads();
        for (int j = 0; j < chunk; ++j) {
            const float4 other = sources[part * chunk + j];
            const float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
            const float inv = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
            const float f = other.w * inv * inv * inv;
            a.x += f * dx;
            a.y += f * dy;
            a.z += f * dz;
        }
        __syncthreads();
    }
    for (int mask = 1; mask < 4; mask *= 2) {
        a.x += __shfl_xor_sync(0xffffffffu, a.x, mask);
        a.y += __shfl_xor_sync(0xffffffffu, a.y, mask);
        a.z += __shfl_xor_sync(0xffffffffu, a.z, mask);
    }
    if (part == 0 && body < n) accel[body] = make_float4(a.x, a.y, a.z, 0.0f);
}

// Sparse matrix-vector product in row-major ELL form: stream the products, then sum each row.
__global__ void ell_spmv(size_t rows, size_t row_nnz, const int* cols, const float* vals, const float* x, float* y) {
    extern __shared__ float products[];
    const size_t first = (size_t)blockIdx.x * blockDim.x;
    const size_t base = first * row_nnz, total = rows * row_nnz;
    for (size_t i = threadIdx.x; i < blockDim.x * row_nnz && base + i < total; i += blockDim.x)
        products[i] = vals[base + i] * x[cols[base + i]];
    __syncthreads();
    const size_t row = first + threadIdx.x;
    if (row < rows) {
        float sum = 0.0f;
        for (size_t j = 0; j < row_nnz; ++j) sum += products[threadIdx.x * row_nnz + j];
        y[row] = sum;
    }
}

struct ElementShape {
    int elements;
    int nodes;  // per direction
    int quads;  // per direction, at least `nodes`
};

// Sum-factorised interpolation from the nodes of a quadrilateral element to its quadrature points.
__global__ void element_interpolate(ElementShape shape, const double* basis, const double* u, double* uq) {
    extern __shared__ double element_smem[];
    const int p = shape.nodes, q = shape.quads;
    double* sb = element_smem;
    double* su = sb + q * p;
    double* partial = su + p * p;
    const int tx = threadIdx.x, ty = threadIdx.y;
    if (tx < p) sb[ty * p + tx] = basis[ty * p + tx];
    for (int e = blockIdx.x; e < shape.elements; e += gridDim.x) {
        if (tx < p && ty < p) su[ty * p + tx] = u[(e * p + ty) * p + tx];
        __syncthreads();
        if (ty < p) {
            double sum = 0.0;
            for (int i = 0; i < p; ++i) sum += sb[tx * p + i] * su[ty * p + i];
            partial[ty * q + tx] = sum;
        }
        __syncthreads();
        double sum = 0.0;
        for (int j = 0; j < p; ++j) sum += sb[ty * p + j] * partial[j * q + tx];
        uq[(e * q + ty) * q + tx] = sum;
    }
}

struct PoolParams {
    int in_w, in_h;
    int out_w, out_h;
    int window, stride;
};

// Max pooling, one plane per blockIdx.z.
__global__ void max_pool(const float* in, float* out, PoolParams p) {
    extern __shared__ float patch[];
    const int patch_w = (blockDim.x - 1) * p.stride + p.window, patch_h = (blockDim.y - 1) * p.stride + p.window;
    const int x0 = blockIdx.x * blockDim.x * p.stride, y0 = blockIdx.y * blockDim.y * p.stride;
    const float* plane = in + (size_t)blockIdx.z * p.in_w * p.in_h;
    for (int y = threadIdx.y; y < patch_h; y += blockDim.y)
        for (int x = threadIdx.x; x < patch_w; x += blockDim.x) {
            const bool inside = x0 + x < p.in_w && y0 + y < p.in_h;
            patch[y * patch_w + x] = inside ? plane[(y0 + y) * p.in_w + x0 + x] : -FLT_MAX;
        }
    __syncthreads();
    const int ox = blockIdx.x * blockDim.x + threadIdx.x, oy = blockIdx.y * blockDim.y + threadIdx.y;
    if (ox < p.out_w && oy < p.out_h) {
        const float* corner = patch + threadIdx.y * p.stride * patch_w + threadIdx.x * p.stride;
        float best = -FLT_MAX;
        for (int y = 0; y < p.window; ++y)
            for (int x = 0; x < p.window; ++x) best = fmaxf(best, corner[y * patch_w + x]);
        out[(blockIdx.z * p.out_h + oy) * p.out_w + ox] = best;
    }
}

// Channels-last to channels-first transpose, 32 pixels per block.
template <typename T>
__global__ void nhwc_to_nchw(const T* src, T* dst, unsigned pixels, unsigned channels) {
    extern __shared__ __align__(16) unsigned char permute_smem[];
    T* tile = reinterpret_cast<T*>(permute_smem);
    const unsigned first = blockIdx.x * 32;
    const size_t image = (size_t)blockIdx.y * pixels * channels;
    for (unsigned p = threadIdx.y; p < 32 && first + p < pixels; p += blockDim.y)
        for (unsigned c = threadIdx.x; c < channels; c += 32)
            tile[p * channels + c] = src[image + (first + p) * channels + c];
    __syncthreads();
    if (first + threadIdx.x < pixels)
        for (unsigned c = threadIdx.y; c < channels; c += blockDim.y)
            dst[image + c * pixels + first + threadIdx.x] = tile[threadIdx.x * channels + c];
}

// Double-buffered tensor-core C = A * B^T with a 32x32 tile per block of four warps; k is a multiple of 32.
__global__ void hgemm_async(const __half* a, int lda, const __half* b, int ldb, float* c, int ldc, int k) {
    using namespace nvcuda;
    __shared__ __align__(128) __half sa[2][32][32];
    __shared__ __align__(128) __half sb[2][32][32];
    const int row = threadIdx.x / 4, col = threadIdx.x % 4 * 8;
    const int warp = threadIdx.x / 32, wm = warp / 2 * 16, wn = warp % 2 * 16;
    auto prefetch = [&](int stage, int k0) {
        __pipeline_memcpy_async(&sa[stage][row][col], a + (blockIdx.y * 32 + row) * lda + k0 + col, 16);
        __pipeline_memcpy_async(&sb[stage][row][col], b + (blockIdx.x * 32 + row) * ldb + k0 + col, 16);
    };
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> acc;
    wmma::fill_fragment(acc, 0.0f);
    prefetch(0, 0);
    __pipeline_commit();
    for (int k0 = 0, stage = 0; k0 < k; k0 += 32, stage ^= 1) {
        if (k0 + 32 < k) prefetch(stage ^ 1, k0 + 32);
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
#pragma unroll
        for (int kk = 0; kk < 32; kk += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> fa;
            wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> fb;
            wmma::load_matrix_sync(fa, &sa[stage][wm][kk], 32);
            wmma::load_matrix_sync(fb, &sb[stage][wn][kk], 32);
            wmma::mma_sync(acc, fa, fb, acc);
        }
        __syncthreads();
    }
    wmma::store_matrix_sync(c + (blockIdx.y * 32 + wm) * ldc + blockIdx.x * 32 + wn, acc, ldc, wmma::mem_row_major);
}

__constant__ int c_decimation;
__constant__ float c_taps[64];

// Decimating FIR filter, one output sample per thread.
__global__ void fir_decimate(const float* in, float* out, int n_in, int n_out, int taps) {
    extern __shared__ float samples[];
    const int start = blockIdx.x * blockDim.x * c_decimation;
    const int needed = (blockDim.x - 1) * c_decimation + taps;
    for (int i = threadIdx.x; i < needed; i += blockDim.x) samples[i] = start + i < n_in ? in[start + i] : 0.0f;
    __syncthreads();
    const int o = blockIdx.x * blockDim.x + threadIdx.x;
    if (o < n_out) {
        float acc = 0.0f;
        for (int t = 0; t < taps; ++t) acc = fmaf(c_taps[t], samples[threadIdx.x * c_decimation + t], acc);
        out[o] = acc;
    }
}

// Histogram of values in [0, 1) with private counters for each thread.
__global__ void private_histogram(const float* values, size_t n, unsigned* histogram, unsigned bins) {
    extern __shared__ unsigned counters[];
    unsigned* mine = counters + threadIdx.x * bins;
    for (unsigned b = 0; b < bins; ++b) mine[b] = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += (size_t)gridDim.x * blockDim.x)
        ++mine[min((unsigned)(values[i] * bins), bins - 1)];
    __syncthreads();
    for (unsigned b = threadIdx.x; b < bins; b += blockDim.x) {
        unsigned total = 0;
        for (unsigned t = 0; t < blockDim.x; ++t) total += counters[t * bins + b];
        atomicAdd(&histogram[b], total);
    }
}

__constant__ int c_plate_pitch;

// Jacobi relaxation of one small plate per block, with its boundary held fixed.
__global__ void plate_relax(float* plates, int nx, int ny, int sweeps) {
    extern __shared__ float plate_smem[];
    const int pitch = c_plate_pitch;
    float* cur = plate_smem;
    float* next = plate_smem + ny * pitch;
    float* plate = plates + blockIdx.x * nx * ny;
    for (int y = threadIdx.y; y < ny; y += blockDim.y)
        for (int x = threadIdx.x; x < nx; x += blockDim.x) cur[y * pitch + x] = next[y * pitch + x] = plate[y * nx + x];
    __syncthreads();
    for (int s = 0; s < sweeps; ++s) {
        for (int y = threadIdx.y + 1; y < ny - 1; y += blockDim.y)
            for (int x = threadIdx.x + 1; x < nx - 1; x += blockDim.x) {
                const int i = y * pitch + x;
                next[i] = 0.25f * (cur[i - 1] + cur[i + 1] + cur[i - pitch] + cur[i + pitch]);
            }
        __syncthreads();
        float* old = cur;
        cur = next;
        next = old;
    }
    for (int y = threadIdx.y; y < ny; y += blockDim.y)
        for (int x = threadIdx.x; x < nx; x += blockDim.x) plate[y * nx + x] = cur[y * pitch + x];
}

// Softmax with one warp per row and the row cached between passes.
__global__ void softmax_cached(const float* logits, float* probs, int rows, int cols, size_t ld) {
    extern __shared__ float row_cache[];
    const int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
    const int row = blockIdx.x * (blockDim.x >> 5) + warp;
    if (row >= rows) return;
    float* cache = row_cache + warp * cols;
    float top = -FLT_MAX, sum = 0.0f;
    for (int c = lane; c < cols; c += 32) {
        cache[c] = logits[row * ld + c];
        top = fmaxf(top, cache[c]);
    }
    for (int m = 16; m > 0; m >>= 1) top = fmaxf(top, __shfl_xor_sync(0xffffffffu, top, m));
    for (int c = lane; c < cols; c += 32) {
        cache[c] = __expf(cache[c] - top);
        sum += cache[c];
    }
    for (int m = 16; m > 0; m >>= 1) sum += __shfl_xor_sync(0xffffffffu, sum, m);
    for (int c = lane; c < cols; c += 32) probs[row * ld + c] = cache[c] / sum;
}

// Inclusive scan within each block; every thread first scans up to 16 consecutive items.
template <int THREADS>
__global__ void blocked_scan(const int* in, int* out, unsigned n, unsigned items) {
    __shared__ int data[THREADS * 16];
    __shared__ int totals[THREADS];
    const unsigned tid = threadIdx.x, base = blockIdx.x * THREADS * items;
    for (unsigned i = tid; i < THREADS * items; i += THREADS) data[i] = base + i < n ? in[base + i] : 0;
    __syncthreads();
    int running = 0;
    for (unsigned j = 0; j < items; ++j) {
        running += data[tid * items + j];
        data[tid * items + j] = running;
    }
    totals[tid] = running;
    __syncthreads();
    for (unsigned d = 1; d < THREADS; d <<= 1) {
        const int left = tid >= d ? totals[tid - d] : 0;
        __syncthreads();
        totals[tid] += left;
        __syncthreads();
    }
    const int before = totals[tid] - running;
    for (unsigned j = 0; j < items; ++j) data[tid * items + j] += before;
    __syncthreads();
    for (unsigned i = tid; i < THREADS * items; i += THREADS)
        if (base + i < n) out[base + i] = data[i];
}

// Left-looking Cholesky factorisation of one matrix of order at most 32 per block, one row per thread.
__global__ void cholesky_small(double* matrices, int n, int lda, long long batch_stride) {
    __shared__ double l[32 * 32];
    double* a = matrices + blockIdx.x * batch_stride;
    const int i = threadIdx.x;
    if (i < n)
        for (int r = 0; r < n; ++r) l[r * n + i] = a[r * lda + i];
    __syncthreads();
    for (int j = 0; j < n; ++j) {
        double v = 0.0;
        if (i >= j && i < n) {
            v = l[i * n + j];
            for (int p = 0; p < j; ++p) v -= l[i * n + p] * l[j * n + p];
            if (i == j) l[j * n + j] = sqrt(v);
        }
        __syncthreads();
        if (i > j && i < n) l[i * n + j] = v / l[j * n + j];
        __syncthreads();
    }
    if (i < n)
        for (int r = i; r < n; ++r) a[r * lda + i] = l[r * n + i];
}

// Interleaved 16-bit audio of up to eight channels to planar floats, 256 frames per block.
__global__ void deinterleave_pcm(const short* pcm, float* planar, int frames, int channels) {
    __shared__ short stage[256 * 8];
    const int first = blockIdx.x * 256;
    const int count = min(256, frames - first);
    for (int i = threadIdx.x; i < count * channels; i += 256) stage[i] = pcm[first * channels + i];
    __syncthreads();
    const int f = threadIdx.x;
    if (f < count)
        for (int c = 0; c < channels; ++c) planar[c * frames + first + f] = stage[f * channels + c] / 32768.0f;
}

// Accumulates the Gram matrix X^T X, one slab of observations per block.
__global__ void gram_accumulate(const float* x, float* gram, int observations, int features, int slab) {
    extern __shared__ float slab_rows[];
    const int first = blockIdx.x * slab;
    const int count = min(slab, observations - first);
    for (int i = threadIdx.x; i < count * features; i += blockDim.x) slab_rows[i] = x[first * features + i];
    __syncthreads();
    for (int entry = threadIdx.x; entry < features * features; entry += blockDim.x) {
        const int i = entry / features, j = entry % features;
        float sum = 0.0f;
        for (int r = 0; r < count; ++r) sum += slab_rows[r * features + i] * slab_rows[r * features + j];
        atomicAdd(&gram[entry], sum);
    }
}

// Viterbi recursion in the log domain for up to 64 states, one sequence per block and one state per thread.
__global__ void viterbi_forward(const float* transitions, const float* emissions, float* final_scores, int* back,
                                int steps, int states) {
    __shared__ float trans[64 * 64];
    __shared__ float score[2][64];
    const int s = threadIdx.x;
    const int base = blockIdx.x * steps * states;
    for (int i = s; i < states * states; i += blockDim.x) trans[i] = transitions[i];
    if (s < states) score[0][s] = emissions[base + s];
    __syncthreads();
    for (int t = 1; t < steps; ++t) {
        if (s < states) {
            float best = -FLT_MAX;
            int from = 0;
            for (int prev = 0; prev < states; ++prev) {
                const float candidate = score[(t - 1) & 1][prev] + trans[s * states + prev];
                if (candidate > best) {
                    best = candidate;
                    from = prev;
                }
            }
            score[t & 1][s] = best + emissions[base + t * states + s];
            back[base + t * states + s] = from;
        }
        __syncthreads();
    }
    if (s < states) final_scores[blockIdx.x * states + s] = score[(steps - 1) & 1][s];
}

// Dot products between all pairs of a sample's embedding vectors, as in recommendation models.
__global__ void feature_interaction(const float4* embeddings, float* dots, int fields, int dim, int pad) {
    extern __shared__ float4 vectors[];
    const int vec_dim = dim / 4, pitch = vec_dim + pad;
    const float4* sample = embeddings + blockIdx.x * fields * vec_dim;
    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < fields * vec_dim; i += blockDim.x * blockDim.y)
        vectors[i / vec_dim * pitch + i % vec_dim] = sample[i];
    __syncthreads();
    for (int i = threadIdx.y; i < fields; i += blockDim.y)
        for (int j = threadIdx.x; j < fields; j += blockDim.x) {
            float sum = 0.0f;
            for (int d = 0; d < vec_dim; ++d) {
                const float4 u = vectors[i * pitch + d], v = vectors[j * pitch + d];
                sum += u.x * v.x + u.y * v.y + u.z * v.z + u.w * v.w;
            }
            dots[(blockIdx.x * fields + i) * fields + j] = sum;
        }
}

namespace {

std::mt19937 rng(2718);
std::vector<void*> allocations;

void check(cudaError_t status, const char* what) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s: %s\n", what, cudaGetErrorString(status));
    std::exit(1);
}

void finish(const char* kernel) {
    check(cudaGetLastError(), kernel);
    check(cudaDeviceSynchronize(), kernel);
}

int ceil_div(int a, int b) { return (a + b - 1) / b; }

float uniform() { return (rng() >> 8) / 16777216.0f; }

template <typename T, typename F>
T* filled(size_t count, F value) {
    std::vector<T> host(count);
    for (size_t i = 0; i < count; ++i) host[i] = value(i);
    T* device = nullptr;
    check(cudaMalloc(&device, count * sizeof(T)), "cudaMalloc");
    check(cudaMemcpy(device, host.data(), count * sizeof(T), cudaMemcpyHostToDevice), "cudaMemcpy");
    allocations.push_back(device);
    return device;
}

template <typename T>
T* zeros(size_t count) {
    return filled<T>(count, [](size_t) { return T{}; });
}

template <typename T>
T* reals(size_t count) {
    return filled<T>(count, [](size_t) { return T(uniform()); });
}

template <typename T>
T* integers(size_t count, unsigned limit) {
    return filled<T>(count, [=](size_t) { return T(rng() % limit); });
}

float4* quads(size_t count) {
    return filled<float4>(count, [](size_t) { return float4{uniform(), uniform(), uniform(), uniform()}; });
}

}  // namespace

int main() {
    {
        const int width = 640, height = 360, radius = 3, side = 16 + 2 * radius;
        const dim3 grid(ceil_div(width, 16), ceil_div(height, 16));
        box_blur<<<grid, dim3(16, 16), side * side * sizeof(float)>>>(
            reals<float>(width * height), zeros<float>(width * height), width, height, radius);
        finish("box_blur");
    }
    {
        const int n = 10000, dims = 20, k = 12;
        kmeans_assign<<<ceil_div(n, 128), 128, (k + 128) * dims * sizeof(float)>>>(
            reals<float>(n * dims), reals<float>(k * dims), zeros<int>(n), n, dims, k);
        finish("kmeans_assign");
    }
    {
        const int seq_len = 197, head_dim = 96;
        const dim3 grid(ceil_div(seq_len, 32), ceil_div(seq_len, 8));
        attention_scores<<<grid, dim3(32, 8), (8 + 32) * head_dim * sizeof(__half)>>>(
            reals<__half>(seq_len * head_dim), reals<__half>(seq_len * head_dim), zeros<float>(seq_len * seq_len),
            seq_len, head_dim, 0.102f);
        finish("attention_scores");
    }
    {
        const unsigned rows = 4096, features = 100, pitch = 101;
        layer_norm_rows<<<ceil_div(rows, 64), 64, 64 * pitch * sizeof(float)>>>(
            reals<float>(rows * features), reals<float>(features), reals<float>(features),
            zeros<float>(rows * features), rows, features, pitch, 1e-5f);
        finish("layer_norm_rows");
    }
    {
        const int m = 6, batch = 5000;
        batched_matvec<<<ceil_div(batch, 64), 64, 64 * (m * m + m) * sizeof(double)>>>(
            m, batch, reals<double>(batch * m * m), reals<double>(batch * m), zeros<double>(batch * m));
        finish("batched_matvec");
    }
    {
        const int n = 48, systems = 2304;
        const float* diag = filled<float>(systems * n, [](size_t) { return 3.0f + uniform(); });
        thomas_solve<<<ceil_div(systems, 64), 64, 2 * 64 * n * sizeof(float)>>>(
            diag, reals<float>(systems * n), -1.0f, n, systems);
        finish("thomas_solve");
    }
    {
        const int pairs = 120, len_a = 64, len_b = 100, match = 2, gap = 3;
        align_global<<<pairs, len_a, (len_a + 1) * (len_b + 1) * sizeof(int)>>>(
            integers<char>(pairs * len_a, 4), integers<char>(pairs * len_b, 4), zeros<int>(pairs), len_a, len_b,
            match, gap);
        finish("align_global");
    }
    {
        const unsigned signals = 96, n = 1024, first_span = 4, stages = 5;
        float2* data = filled<float2>(signals * n, [](size_t) { return float2{uniform(), uniform()}; });
        fft_stages<<<signals, 256>>>(data, n, first_span, stages);
        finish("fft_stages");
    }
    {
        const int n = 1500, chunk = 64;
        nbody_split<<<ceil_div(4 * n, 128), 128, 4 * chunk * sizeof(float4)>>>(
            quads(n), zeros<float4>(n), n, chunk, 0.01f);
        finish("nbody_split");
    }
    {
        const int rows = 27000, row_nnz = 7;
        ell_spmv<<<ceil_div(rows, 256), 256, 256 * row_nnz * sizeof(float)>>>(
            rows, row_nnz, integers<int>(rows * row_nnz, rows), reals<float>(rows * row_nnz), reals<float>(rows),
            zeros<float>(rows));
        finish("ell_spmv");
    }
    {
        const int elements = 900, p = 7, q = 8;
        element_interpolate<<<256, dim3(q, q), (2 * q * p + p * p) * sizeof(double)>>>(
            ElementShape{elements, p, q}, reals<double>(q * p), reals<double>(elements * p * p),
            zeros<double>(elements * q * q));
        finish("element_interpolate");
    }
    {
        const PoolParams p{112, 112, 55, 55, 3, 2};
        const int planes = 16, patch_size = (31 * p.stride + p.window) * (7 * p.stride + p.window);
        const dim3 grid(ceil_div(p.out_w, 32), ceil_div(p.out_h, 8), planes);
        max_pool<<<grid, dim3(32, 8), patch_size * sizeof(float)>>>(
            reals<float>(planes * p.in_w * p.in_h), zeros<float>(planes * p.out_w * p.out_h), p);
        finish("max_pool");
    }
    {
        const unsigned images = 8, pixels = 784, channels = 72, total = images * pixels * channels;
        nhwc_to_nchw<float><<<dim3(ceil_div(pixels, 32), images), dim3(32, 8), 32 * channels * sizeof(float)>>>(
            reals<float>(total), zeros<float>(total), pixels, channels);
        finish("nhwc_to_nchw");
    }
    {
        const int m = 256, n = 384, k = 320, lda = 960, ldb = 320, ldc = 384;
        hgemm_async<<<dim3(n / 32, m / 32), 128>>>(
            reals<__half>(m * lda), lda, reals<__half>(n * ldb), ldb, zeros<float>(m * ldc), ldc, k);
        finish("hgemm_async");
    }
    {
        const int n_in = 96000, decimation = 6, taps = 31, n_out = n_in / decimation;
        const std::vector<float> weights(taps, 1.0f / taps);
        check(cudaMemcpyToSymbol(c_taps, weights.data(), taps * sizeof(float)), "c_taps");
        check(cudaMemcpyToSymbol(c_decimation, &decimation, sizeof(int)), "c_decimation");
        fir_decimate<<<ceil_div(n_out, 256), 256, (255 * decimation + taps) * sizeof(float)>>>(
            reals<float>(n_in), zeros<float>(n_out), n_in, n_out, taps);
        finish("fir_decimate");
    }
    {
        const unsigned n = 100000, bins = 32;
        private_histogram<<<64, 128, 128 * bins * sizeof(unsigned)>>>(reals<float>(n), n, zeros<unsigned>(bins), bins);
        finish("private_histogram");
    }
    {
        const int plates = 100, nx = 42, ny = 34, sweeps = 10, pitch = 48;
        check(cudaMemcpyToSymbol(c_plate_pitch, &pitch, sizeof(int)), "c_plate_pitch");
        plate_relax<<<plates, dim3(16, 16), 2 * ny * pitch * sizeof(float)>>>(
            reals<float>(plates * nx * ny), nx, ny, sweeps);
        finish("plate_relax");
    }
    {
        const int rows = 510, cols = 1000, ld = 1024;
        softmax_cached<<<ceil_div(rows, 4), 128, 4 * cols * sizeof(float)>>>(
            reals<float>(rows * ld), zeros<float>(rows * ld), rows, cols, ld);
        finish("softmax_cached");
    }
    {
        const unsigned n = 200000, items = 8;
        blocked_scan<256><<<ceil_div(n, 256 * items), 256>>>(integers<int>(n, 100), zeros<int>(n), n, items);
        finish("blocked_scan");
    }
    {
        const int batch = 200, n = 24, lda = 32, stride = n * lda;
        double* matrices = filled<double>(batch * stride, [=](size_t i) {
            const int r = i % stride / lda, c = i % lda;
            return r == c ? n + (double)uniform() : 1.0 / (1 + r + c);
        });
        cholesky_small<<<batch, 32>>>(matrices, n, lda, stride);
        finish("cholesky_small");
    }
    {
        const int frames = 44100, channels = 6;
        deinterleave_pcm<<<ceil_div(frames, 256), 256>>>(
            integers<short>(frames * channels, 32768), zeros<float>(frames * channels), frames, channels);
        finish("deinterleave_pcm");
    }
    {
        const int observations = 8000, features = 28, slab = 96;
        gram_accumulate<<<ceil_div(observations, slab), 256, slab * features * sizeof(float)>>>(
            reals<float>(observations * features), zeros<float>(features * features), observations, features, slab);
        finish("gram_accumulate");
    }
    {
        const int sequences = 64, steps = 25, states = 40, cells = sequences * steps * states;
        viterbi_forward<<<sequences, 64>>>(
            reals<float>(states * states), reals<float>(cells), zeros<float>(sequences * states), zeros<int>(cells),
            steps, states);
        finish("viterbi_forward");
    }
    {
        const int batch = 128, fields = 27, dim = 64, pad = 1;
        feature_interaction<<<batch, dim3(32, 4), fields * (dim / 4 + pad) * sizeof(float4)>>>(
            quads(batch * fields * dim / 4), zeros<float>(batch * fields * fields), fields, dim, pad);
        finish("feature_interaction");
    }
    for (void* pointer : allocations) check(cudaFree(pointer), "cudaFree");
    return 0;
}
