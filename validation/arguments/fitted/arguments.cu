// Thirty kernels whose pitches, strides and loop bounds are known only at run time.
// Each is launched once; arguments.tsv lists the integer values of every launch.

#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

struct ConvShape {
    int width, height, radius;
};

struct NormShape {
    int pixels, channels, groups;
};

__constant__ int c_lattice_side;
__constant__ int c_features;

__device__ __forceinline__ float warp_sum(float v) {
    for (int offset = 16; offset > 0; offset >>= 1) v += __shfl_xor_sync(0xffffffffu, v, offset);
    return v;
}

// One explicit heat-equation step on a tile with a one-cell halo.
__global__ void heat_step(const float* in, float* out, int nx, int ny, int pitch, float alpha) {
    extern __shared__ float smem[];
    const int x0 = blockIdx.x * blockDim.x, y0 = blockIdx.y * blockDim.y;
    for (int j = threadIdx.y; j < blockDim.y + 2; j += blockDim.y)
        for (int i = threadIdx.x; i < blockDim.x + 2; i += blockDim.x) {
            int gx = min(max(x0 + i - 1, 0), nx - 1), gy = min(max(y0 + j - 1, 0), ny - 1);
            smem[j * pitch + i] = in[gy * nx + gx];
        }
    __syncthreads();
    const int x = x0 + threadIdx.x, y = y0 + threadIdx.y;
    if (x < nx && y < ny) {
        const float* c = smem + (threadIdx.y + 1) * pitch + threadIdx.x + 1;
        out[y * nx + x] = c[0] + alpha * (c[-1] + c[1] + c[-pitch] + c[pitch] - 4.0f * c[0]);
    }
}

// Zero-padded 2-D convolution with a square filter of any radius.
__global__ void conv2d(const float* __restrict__ image, const float* __restrict__ filter, float* out, ConvShape s) {
    extern __shared__ float smem[];
    const int span = 2 * s.radius + 1, side = 16 + 2 * s.radius;
    const int left = blockIdx.x * 16, top = blockIdx.y * 16;
    for (int i = threadIdx.y * 16 + threadIdx.x; i < side * side; i += 256) {
        int gx = left + i % side - s.radius, gy = top + i / side - s.radius;
        bool inside = gx >= 0 && gx < s.width && gy >= 0 && gy < s.height;
        smem[i] = inside ? image[gy * s.width + gx] : 0.0f;
    }
    __syncthreads();
    float sum = 0.0f;
    for (int dy = 0; dy < span; ++dy)
        for (int dx = 0; dx < span; ++dx)
            sum += filter[dy * span + dx] * smem[(threadIdx.y + dy) * side + threadIdx.x + dx];
    const int x = left + threadIdx.x, y = top + threadIdx.y;
    if (x < s.width && y < s.height) out[y * s.width + x] = sum;
}

// Euclidean distances between two point sets, 16 x 16 pairs per block.
__global__ void distance_matrix(const float* a, const float* b, float* dist, int na, int nb, int dim) {
    extern __shared__ float smem[];
    float* sa = smem;
    float* sb = smem + 16 * dim;
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * 16 + ty, col = blockIdx.x * 16 + tx, brow = blockIdx.x * 16 + ty;
    for (int d = tx; d < dim; d += 16) {
        sa[ty * dim + d] = row < na ? a[row * dim + d] : 0.0f;
        sb[ty * dim + d] = brow < nb ? b[brow * dim + d] : 0.0f;
    }
    __syncthreads();
    if (row >= na || col >= nb) return;
    float sum = 0.0f;
    for (int d = 0; d < dim; ++d) {
        float diff = sa[ty * dim + d] - sb[tx * dim + d];
        sum += diff * diff;
    }
    dist[row * nb + col] = sqrtf(sum);
}

// Softmax over short rows, one thread per row, staged for coalesced global traffic.
__global__ void short_row_softmax(const float* logits, float* probs, int rows, int classes) {
    extern __shared__ float smem[];
    const int first = blockIdx.x * blockDim.x;
    const int count = min((int)blockDim.x, rows - first);
    for (int i = threadIdx.x; i < count * classes; i += blockDim.x) smem[i] = logits[first * classes + i];
    __syncthreads();
    if (threadIdx.x < count) {
        float* row = smem + threadIdx.x * classes;
        float peak = row[0], total = 0.0f;
        for (int c = 1; c < classes; ++c) peak = fmaxf(peak, row[c]);
        for (int c = 0; c < classes; ++c) {
            row[c] = expf(row[c] - peak);
            total += row[c];
        }
        for (int c = 0; c < classes; ++c) row[c] /= total;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < count * classes; i += blockDim.x) probs[first * classes + i] = smem[i];
}

// Group normalisation of one channels-last sample per block, one thread per channel.
__global__ void group_norm(NormShape shape, const float* x, float* y, float eps) {
    __shared__ float sums[512], squares[512], mean[64], rstd[64];
    const int c = threadIdx.x, per_group = shape.channels / shape.groups;
    const size_t base = (size_t)blockIdx.x * shape.pixels * shape.channels;
    float s = 0.0f, q = 0.0f;
    for (int p = 0; p < shape.pixels; ++p) {
        float v = x[base + p * shape.channels + c];
        s += v;
        q += v * v;
    }
    sums[c] = s;
    squares[c] = q;
    __syncthreads();
    if (c < shape.groups) {
        s = q = 0.0f;
        for (int k = 0; k < per_group; ++k) {
            s += sums[c * per_group + k];
            q += squares[c * per_group + k];
        }
        float n = per_group * shape.pixels, m = s / n;
        mean[c] = m;
        rstd[c] = rsqrtf(q / n - m * m + eps);
    }
    __syncthreads();
    const float m = mean[c / per_group], r = rstd[c / per_group];
    for (int p = 0; p < shape.pixels; ++p) {
        size_t at = base + p * shape.channels + c;
        y[at] = (x[at] - m) * r;
    }
}

// In-place LU factorisation without pivoting, one matrix per block and one thread per row.
__global__ void batched_lu(int n, float* matrices) {
    extern __shared__ float smem[];
    float* a = matrices + blockIdx.x * n * n;
    const int row = threadIdx.x;
    for (int i = threadIdx.x; i < n * n; i += blockDim.x) smem[i] = a[i];
    __syncthreads();
    for (int k = 0; k < n - 1; ++k) {
        if (row > k && row < n) {
            float factor = smem[row * n + k] / smem[k * n + k];
            smem[row * n + k] = factor;
            for (int j = k + 1; j < n; ++j) smem[row * n + j] -= factor * smem[k * n + j];
        }
        __syncthreads();
    }
    for (int i = threadIdx.x; i < n * n; i += blockDim.x) a[i] = smem[i];
}

// Left-looking Cholesky factorisation of small matrices held with a padded leading dimension.
__global__ void batched_cholesky(double* matrices, int n, int ld) {
    __shared__ double l[32 * 33];
    double* a = matrices + (size_t)blockIdx.x * n * n;
    const int i = threadIdx.x;
    if (i < n)
        for (int r = 0; r < n; ++r) l[r * ld + i] = a[r * n + i];
    __syncthreads();
    for (int j = 0; j < n; ++j) {
        double v = 0.0;
        if (i >= j && i < n) {
            v = l[i * ld + j];
            for (int k = 0; k < j; ++k) v -= l[i * ld + k] * l[j * ld + k];
        }
        double pivot = sqrt(__shfl_sync(0xffffffffu, v, j));
        if (i >= j && i < n) l[i * ld + j] = v / pivot;
        __syncthreads();
    }
    if (i < n)
        for (int r = 0; r < n; ++r) a[r * n + i] = i <= r ? l[r * ld + i] : 0.0;
}

// Inclusive scan of each block's tile, with a run of consecutive items per thread.
__global__ void tile_scan(const int* in, int* out, unsigned n, unsigned items) {
    extern __shared__ int smem_int[];
    __shared__ int totals[128];
    const unsigned t = threadIdx.x, tile = 128 * items, base = blockIdx.x * tile;
    for (unsigned i = t; i < tile; i += 128) smem_int[i] = base + i < n ? in[base + i] : 0;
    __syncthreads();
    int own = 0;
    for (unsigned k = 0; k < items; ++k) own += smem_int[t * items + k];
    totals[t] = own;
    __syncthreads();
    for (unsigned d = 1; d < 128; d *= 2) {
        int below = t >= d ? totals[t - d] : 0;
        __syncthreads();
        totals[t] += below;
        __syncthreads();
    }
    int running = totals[t] - own;
    for (unsigned k = 0; k < items; ++k) {
        running += smem_int[t * items + k];
        smem_int[t * items + k] = running;
    }
    __syncthreads();
    for (unsigned i = t; i < tile && base + i < n; i += 128) out[base + i] = smem_int[i];
}

// Sums of equal-length segments, such as daily values into weeks, in a grid-stride loop.
template <typename T>
__global__ void segment_sums(const T* values, T* sums, size_t segments, size_t length) {
    __shared__ T stage[2048];
    for (size_t first = (size_t)blockIdx.x * blockDim.x; first < segments; first += (size_t)gridDim.x * blockDim.x) {
        const size_t count = segments - first < blockDim.x ? segments - first : blockDim.x;
        for (size_t i = threadIdx.x; i < count * length; i += blockDim.x) stage[i] = values[first * length + i];
        __syncthreads();
        if (threadIdx.x < count) {
            T sum = 0;
            for (size_t k = 0; k < length; ++k) sum += stage[threadIdx.x * length + k];
            sums[first + threadIdx.x] = sum;
        }
        __syncthreads();
    }
}

// Median of each short list by an odd-even transposition network, one list per thread.
__global__ void list_medians(const float* lists, float* medians, int count, short length) {
    extern __shared__ float smem[];
    const int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id >= count) return;
    float* v = smem + threadIdx.x * length;
    for (int k = 0; k < length; ++k) v[k] = lists[k * count + id];
    for (int pass = 0; pass < length; ++pass)
        for (int k = pass & 1; k + 1 < length; k += 2) {
            float a = v[k], b = v[k + 1];
            v[k] = fminf(a, b);
            v[k + 1] = fmaxf(a, b);
        }
    medians[id] = 0.5f * (v[(length - 1) / 2] + v[length / 2]);
}

// Checkerboard Metropolis sweeps of one periodic Ising lattice per block.
__global__ void ising_sweeps(const int* start, const float* noise, int* result, int sweeps, float beta) {
    extern __shared__ int smem_int[];
    int* spin = smem_int;
    const int side = c_lattice_side, sites = side * side, per_row = side / 2;
    for (int i = threadIdx.x; i < sites; i += blockDim.x) spin[i] = start[blockIdx.x * sites + i] & 1 ? 1 : -1;
    __syncthreads();
    for (int step = 0; step < 2 * sweeps; ++step) {
        const float* chance = noise + (blockIdx.x * sweeps + step / 2) * sites;
        for (int i = threadIdx.x; i < sites / 2; i += blockDim.x) {
            int y = i / per_row, x = 2 * (i % per_row) + ((y + step) & 1);
            int up = y == 0 ? side - 1 : y - 1, down = y == side - 1 ? 0 : y + 1;
            int left = x == 0 ? side - 1 : x - 1, right = x == side - 1 ? 0 : x + 1;
            int field = spin[up * side + x] + spin[down * side + x] + spin[y * side + left] + spin[y * side + right];
            int s = spin[y * side + x];
            spin[y * side + x] = chance[y * side + x] < expf(-2.0f * beta * s * field) ? -s : s;
        }
        __syncthreads();
    }
    for (int i = threadIdx.x; i < sites; i += blockDim.x) result[blockIdx.x * sites + i] = spin[i];
}

// Viterbi forward pass of a dense hidden Markov model, one sequence per block and one thread per state.
__global__ void viterbi_forward(const float* transition, const float* emission, int* back, int states, int steps) {
    extern __shared__ float smem[];
    float* trans = smem;
    float* score = smem + states * states;
    const int to = threadIdx.x;
    for (int i = threadIdx.x; i < states * states; i += blockDim.x) trans[i] = transition[i];
    if (to < states) score[to] = 0.0f;
    __syncthreads();
    for (int t = 0; t < steps; ++t) {
        const float* previous = score + (t & 1) * states;
        float* next = score + (~t & 1) * states;
        if (to < states) {
            float best = -INFINITY;
            int best_from = 0;
            for (int from = 0; from < states; ++from) {
                float candidate = previous[from] + trans[to * states + from];
                if (candidate > best) {
                    best = candidate;
                    best_from = from;
                }
            }
            int at = (blockIdx.x * steps + t) * states + to;
            next[to] = best + emission[at];
            back[at] = best_from;
        }
        __syncthreads();
    }
}

// Polyphase FIR decimator, one output sample per thread.
__global__ void polyphase_decimate(const float* x, const float* h, float* y, int samples, int factor, int taps) {
    extern __shared__ float smem[];
    float* coeff = smem;
    float* window = smem + taps;
    const int first = blockIdx.x * blockDim.x * factor, needed = blockDim.x * factor + taps;
    for (int i = threadIdx.x; i < taps; i += blockDim.x) coeff[i] = h[i];
    for (int i = threadIdx.x; i < needed; i += blockDim.x) window[i] = first + i < samples ? x[first + i] : 0.0f;
    __syncthreads();
    float acc = 0.0f;
    for (int phase = 0; phase < factor; ++phase)
        for (int k = phase; k < taps; k += factor) acc += coeff[k] * window[threadIdx.x * factor + k];
    const int o = blockIdx.x * blockDim.x + threadIdx.x;
    if (o < samples / factor) y[o] = acc;
}

// Mean-pooled embedding bags: rows are gathered as float4, then summed down each column.
__global__ void embedding_bag(const float4* table, const int* ids, float4* pooled, int bag_size, int vectors) {
    extern __shared__ float4 smem_vec[];
    for (int r = threadIdx.y; r < bag_size; r += blockDim.y) {
        const float4* row = table + (size_t)ids[blockIdx.x * bag_size + r] * vectors;
        for (int v = threadIdx.x; v < vectors; v += blockDim.x) smem_vec[r * vectors + v] = row[v];
    }
    __syncthreads();
    for (int v = threadIdx.y * blockDim.x + threadIdx.x; v < vectors; v += blockDim.x * blockDim.y) {
        float4 sum = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
        for (int r = 0; r < bag_size; ++r) {
            float4 e = smem_vec[r * vectors + v];
            sum = make_float4(sum.x + e.x, sum.y + e.y, sum.z + e.z, sum.w + e.w);
        }
        float w = 1.0f / bag_size;
        pooled[blockIdx.x * vectors + v] = make_float4(sum.x * w, sum.y * w, sum.z * w, sum.w * w);
    }
}

// Interleaved 16-bit audio frames to planar floats.
__global__ void deinterleave_pcm(const short* pcm, float* planes, short channels, size_t frames) {
    __shared__ short chunk[256 * 16];
    for (size_t first = blockIdx.x * 256; first < frames; first += gridDim.x * 256) {
        const int count = frames - first < 256 ? (int)(frames - first) : 256;
        for (int i = threadIdx.x; i < count * channels; i += 256) chunk[i] = pcm[first * channels + i];
        __syncthreads();
        if (threadIdx.x < count)
            for (int c = 0; c < channels; ++c)
                planes[c * frames + first + threadIdx.x] = chunk[threadIdx.x * channels + c] / 32768.0f;
        __syncthreads();
    }
}

// C = A * B^T on 32 x 32 tiles, double-buffered with cp.async; the sizes are multiples of 32.
__global__ void gemm_nt_async(int k, const float* a, int lda, const float* b, int ldb, float* c, int ldc) {
    __shared__ __align__(16) float sa[2][32][36];
    __shared__ __align__(16) float sb[2][32][36];
    const int r = threadIdx.x / 8, q = threadIdx.x % 8 * 4;
    auto prefetch = [&](int stage, int k0) {
        __pipeline_memcpy_async(&sa[stage][r][q], a + (blockIdx.y * 32 + r) * lda + k0 + q, 16);
        __pipeline_memcpy_async(&sb[stage][r][q], b + (blockIdx.x * 32 + r) * ldb + k0 + q, 16);
        __pipeline_commit();
    };
    float acc[4] = {};
    prefetch(0, 0);
    for (int k0 = 0, stage = 0; k0 < k; k0 += 32, stage ^= 1) {
        __pipeline_wait_prior(0);
        __syncthreads();
        if (k0 + 32 < k) prefetch(stage ^ 1, k0 + 32);
        for (int kk = 0; kk < 32; ++kk)
            for (int j = 0; j < 4; ++j) acc[j] += sa[stage][r][kk] * sb[stage][q + j][kk];
    }
    for (int j = 0; j < 4; ++j) c[(blockIdx.y * 32 + r) * ldc + blockIdx.x * 32 + q + j] = acc[j];
}

// Histogram of values in [0, 1) with private counters per thread, merged at the end.
__global__ void private_histogram(const float* values, size_t n, int* histogram, unsigned bins) {
    extern __shared__ int smem_int[];
    int* mine = smem_int + threadIdx.x * bins;
    for (unsigned b = 0; b < bins; ++b) mine[b] = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        ++mine[min((unsigned)(values[i] * bins), bins - 1)];
    __syncthreads();
    for (unsigned b = threadIdx.x; b < bins; b += blockDim.x) {
        int total = 0;
        for (unsigned t = 0; t < blockDim.x; ++t) total += smem_int[t * bins + b];
        atomicAdd(&histogram[b], total);
    }
}

// Assignment step of k-means with the block's points and all centroids in shared memory.
__global__ void kmeans_assign(const float* points, const float* centroids, int* labels, int n, int clusters) {
    extern __shared__ float smem[];
    float* centre = smem;
    float* point = smem + clusters * c_features;
    const int first = blockIdx.x * blockDim.x, count = min((int)blockDim.x, n - first);
    for (int i = threadIdx.x; i < clusters * c_features; i += blockDim.x) centre[i] = centroids[i];
    for (int i = threadIdx.x; i < count * c_features; i += blockDim.x) point[i] = points[first * c_features + i];
    __syncthreads();
    if (threadIdx.x >= count) return;
    float nearest = INFINITY;
    int label = 0;
    for (int c = 0; c < clusters; ++c) {
        float d2 = 0.0f;
        for (int f = 0; f < c_features; ++f) {
            float d = point[threadIdx.x * c_features + f] - centre[c * c_features + f];
            d2 = fmaf(d, d, d2);
        }
        if (d2 < nearest) {
            nearest = d2;
            label = c;
        }
    }
    labels[first + threadIdx.x] = label;
}

// Channels-first to channels-last conversion of one small feature map per block.
template <typename T>
__global__ void to_channels_last(const T* src, T* dst, unsigned channels, unsigned pixels) {
    __shared__ T map[8192];
    const unsigned size = channels * pixels, base = blockIdx.x * size;
    for (unsigned i = threadIdx.x; i < size; i += blockDim.x) map[i] = src[base + i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < size; i += blockDim.x) dst[base + i] = map[i % channels * pixels + i / channels];
}

// Thomas algorithm for implicit diffusion along lines, one system per thread.
__global__ void thomas_lines(const double* rhs, double* solution, int n, double r) {
    extern __shared__ double smem_double[];
    const int total = blockDim.x * n;
    double* d = smem_double + threadIdx.x * n;
    double* c = d + total;
    for (int i = threadIdx.x; i < total; i += blockDim.x) smem_double[i] = rhs[blockIdx.x * total + i];
    __syncthreads();
    const double diagonal = 1.0 + 2.0 * r;
    c[0] = -r / diagonal;
    d[0] /= diagonal;
    for (int i = 1; i < n; ++i) {
        double m = 1.0 / (diagonal + r * c[i - 1]);
        c[i] = -r * m;
        d[i] = (d[i] + r * d[i - 1]) * m;
    }
    for (int i = n - 2; i >= 0; --i) d[i] -= c[i] * d[i + 1];
    __syncthreads();
    for (int i = threadIdx.x; i < total; i += blockDim.x) solution[blockIdx.x * total + i] = smem_double[i];
}

// Bitonic merge that finishes a global pass, from a given partner distance down to one.
__global__ void bitonic_merge(const int* in, int* out, unsigned run, unsigned distance) {
    __shared__ int keys[512];
    const unsigned t = threadIdx.x, base = blockIdx.x * 512;
    keys[t] = in[base + t];
    keys[t + 256] = in[base + t + 256];
    const bool ascending = ((base + 2 * t) & run) == 0;
    for (unsigned d = distance; d > 0; d >>= 1) {
        __syncthreads();
        unsigned low = 2 * t - (t & (d - 1));
        int a = keys[low], b = keys[low + d];
        keys[low] = ascending ? min(a, b) : max(a, b);
        keys[low + d] = ascending ? max(a, b) : min(a, b);
    }
    __syncthreads();
    out[base + t] = keys[t];
    out[base + t + 256] = keys[t + 256];
}

// Max pooling of one image plane per block.
__global__ void max_pool(const float* in, float* out, int height, int width, int window, int stride) {
    extern __shared__ float smem[];
    const int out_h = (height - window) / stride + 1, out_w = (width - window) / stride + 1;
    for (int i = threadIdx.x; i < height * width; i += blockDim.x) smem[i] = in[blockIdx.x * height * width + i];
    __syncthreads();
    for (int i = threadIdx.x; i < out_h * out_w; i += blockDim.x) {
        const int y = i / out_w * stride, x = i % out_w * stride;
        float best = -INFINITY;
        for (int dy = 0; dy < window; ++dy)
            for (int dx = 0; dx < window; ++dx) best = fmaxf(best, smem[(y + dy) * width + x + dx]);
        out[blockIdx.x * out_h * out_w + i] = best;
    }
}

// Scaled query-key scores in half precision for one head per block, one key per lane.
__global__ void attention_scores(const __half* q, const __half* k, float* scores, int tokens, int head_dim, int pad) {
    extern __shared__ __half smem_half[];
    const int pitch = head_dim + pad, head = blockIdx.x * tokens;
    __half* sq = smem_half;
    __half* sk = smem_half + tokens * pitch;
    for (int t = threadIdx.y; t < tokens; t += blockDim.y)
        for (int d = threadIdx.x; d < head_dim; d += 32) {
            sq[t * pitch + d] = q[(head + t) * head_dim + d];
            sk[t * pitch + d] = k[(head + t) * head_dim + d];
        }
    __syncthreads();
    for (int i = threadIdx.y; i < tokens; i += blockDim.y)
        for (int j = threadIdx.x; j < tokens; j += 32) {
            float dot = 0.0f;
            for (int d = 0; d < head_dim; ++d) dot += __half2float(sq[i * pitch + d]) * __half2float(sk[j * pitch + d]);
            scores[(head + i) * tokens + j] = dot * rsqrtf((float)head_dim);
        }
}

// Needleman-Wunsch score of one pair of sequences per block, swept by anti-diagonals.
__global__ void align_pairs(const int* a, const int* b, int* scores, int len_a, int len_b, int gap) {
    extern __shared__ int smem_int[];
    const int cols = len_b + 1, i = threadIdx.x + 1;
    for (int j = threadIdx.x; j <= len_b; j += blockDim.x) smem_int[j] = -j * gap;
    if (i <= len_a) smem_int[i * cols] = -i * gap;
    __syncthreads();
    for (int diagonal = 2; diagonal <= len_a + len_b; ++diagonal) {
        const int j = diagonal - i;
        if (i <= len_a && j >= 1 && j <= len_b) {
            int match = (a[blockIdx.x * len_a + i - 1] & 3) == (b[blockIdx.x * len_b + j - 1] & 3) ? 2 : -1;
            int skip = max(smem_int[(i - 1) * cols + j], smem_int[i * cols + j - 1]) - gap;
            smem_int[i * cols + j] = max(smem_int[(i - 1) * cols + j - 1] + match, skip);
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) scores[blockIdx.x] = smem_int[len_a * cols + len_b];
}

// Layer normalisation with one warp per row, caching the row between passes.
__global__ void layer_norm(const float* x, float* y, int rows, int hidden, float eps) {
    extern __shared__ float smem[];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, row = blockIdx.x * (blockDim.x / 32) + warp;
    if (row >= rows) return;
    float* cache = smem + warp * hidden;
    float sum = 0.0f, spread = 0.0f;
    for (int i = lane; i < hidden; i += 32) {
        cache[i] = x[row * hidden + i];
        sum += cache[i];
    }
    const float mean = warp_sum(sum) / hidden;
    for (int i = lane; i < hidden; i += 32) spread += (cache[i] - mean) * (cache[i] - mean);
    const float scale = rsqrtf(warp_sum(spread) / hidden + eps);
    for (int i = lane; i < hidden; i += 32) y[row * hidden + i] = (cache[i] - mean) * scale;
}

// Gravitational potential at each body, with the sources streamed through a tile.
__global__ void nbody_potential(const float4* bodies, float* potential, int n, int tile, float softening) {
    extern __shared__ float4 smem_vec[];
    const int id = blockIdx.x * blockDim.x + threadIdx.x;
    const float4 me = bodies[min(id, n - 1)];
    float phi = 0.0f;
    for (int first = 0; first < n; first += tile) {
        const int count = min(tile, n - first);
        for (int i = threadIdx.x; i < count; i += blockDim.x) smem_vec[i] = bodies[first + i];
        __syncthreads();
        for (int i = 0; i < count; ++i) {
            float4 other = smem_vec[i];
            float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
            phi -= other.w * rsqrtf(dx * dx + dy * dy + dz * dz + softening);
        }
        __syncthreads();
    }
    if (id < n) potential[id] = phi;
}

// Sum of the three directional derivatives on one spectral element per block.
__global__ void element_derivative(const float* u, const float* derivative, float* out, int points) {
    __shared__ float field[1000], d[100];
    const int plane = points * points, volume = plane * points;
    for (int p = threadIdx.x; p < plane; p += blockDim.x) d[p] = derivative[p];
    for (int p = threadIdx.x; p < volume; p += blockDim.x) field[p] = u[blockIdx.x * volume + p];
    __syncthreads();
    for (int p = threadIdx.x; p < volume; p += blockDim.x) {
        const int i = p % points, j = p / points % points, k = p / plane;
        float sum = 0.0f;
        for (int m = 0; m < points; ++m) {
            sum += d[i * points + m] * field[k * plane + j * points + m];
            sum += d[j * points + m] * field[k * plane + m * points + i];
            sum += d[k * points + m] * field[m * plane + j * points + i];
        }
        out[blockIdx.x * volume + p] = sum;
    }
}

// Banded matrix times vector, with the block's rows and its slice of the vector staged.
__global__ void banded_matvec(const float* band, const float* x, float* y, int n, int lower, int upper) {
    extern __shared__ float smem[];
    const int width = lower + upper + 1, first = blockIdx.x * blockDim.x, count = min((int)blockDim.x, n - first);
    float* rows = smem;
    float* slice = smem + blockDim.x * width;
    for (int i = threadIdx.x; i < count * width; i += blockDim.x) rows[i] = band[first * width + i];
    for (int i = threadIdx.x; i < count + width - 1; i += blockDim.x) {
        int col = first + i - lower;
        slice[i] = col >= 0 && col < n ? x[col] : 0.0f;
    }
    __syncthreads();
    if (threadIdx.x < count) {
        float sum = 0.0f;
        for (int k = 0; k < width; ++k) sum += rows[threadIdx.x * width + k] * slice[threadIdx.x + k];
        y[first + threadIdx.x] = sum;
    }
}

// Autocorrelation of overlapping speech frames, one lag per thread.
__global__ void frame_autocorrelation(const float* signal, float* r, unsigned frame, unsigned hop, unsigned lags) {
    __shared__ float samples[1024];
    for (unsigned i = threadIdx.x; i < frame; i += blockDim.x) samples[i] = signal[blockIdx.x * hop + i];
    __syncthreads();
    for (unsigned lag = threadIdx.x; lag < lags; lag += blockDim.x) {
        float sum = 0.0f;
        for (unsigned i = 0; i + lag < frame; ++i) sum += samples[i] * samples[i + lag];
        r[blockIdx.x * lags + lag] = sum;
    }
}

// Scatter matrix of each block's observations, stored feature by feature with a padded pitch.
__global__ void scatter_matrix(const float* data, float* out, int features, int observations, size_t pitch) {
    extern __shared__ float smem[];
    const int size = features * observations;
    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < size; i += blockDim.x * blockDim.y)
        smem[i % features * pitch + i / features] = data[blockIdx.x * size + i];
    __syncthreads();
    for (int a = threadIdx.y; a < features; a += blockDim.y)
        for (int b = threadIdx.x; b < features; b += blockDim.x) {
            float sum = 0.0f;
            for (int o = 0; o < observations; ++o) sum += smem[a * pitch + o] * smem[b * pitch + o];
            out[(blockIdx.x * features + a) * features + b] = sum;
        }
}

namespace {

// Every buffer has this many elements, more than any launch touches.
constexpr size_t kElements = 1 << 19;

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

template <typename T, typename Fill>
T* upload(Fill fill) {
    std::vector<T> host(kElements);
    for (size_t i = 0; i < kElements; ++i) host[i] = fill(i);
    T* device = nullptr;
    check(cudaMalloc(&device, kElements * sizeof(T)), "cudaMalloc");
    check(cudaMemcpy(device, host.data(), kElements * sizeof(T), cudaMemcpyHostToDevice), "cudaMemcpy");
    allocations.push_back(device);
    return device;
}

template <typename T>
T* zeros() {
    return upload<T>([](size_t) { return T{}; });
}

// A batch of symmetric, diagonally dominant n x n matrices.
template <typename T>
T* dominant_matrices(int n) {
    return upload<T>([n](size_t i) {
        int row = i / n % n, col = i % n;
        return row == col ? T(n) : T(1) / (1 + row + col);
    });
}

}  // namespace

int main() {
    std::mt19937 rng(1);
    auto unit = [&](size_t) { return (rng() >> 8) / 16777216.0f; };
    const float* x = upload<float>(unit);
    const float* w = upload<float>(unit);
    const double* xd = upload<double>(unit);
    const __half* xh = upload<__half>([&](size_t i) { return __float2half(unit(i)); });
    const float4* xv = upload<float4>([&](size_t i) { return make_float4(unit(i), unit(i), unit(i), unit(i)); });
    const int* xi = upload<int>([&](size_t) { return (int)(rng() % 1000); });
    const short* pcm = upload<short>([&](size_t) { return (short)((int)(rng() % 65536) - 32768); });
    float* lu = dominant_matrices<float>(24);
    double* spd = dominant_matrices<double>(20);
    float* y = zeros<float>();
    double* yd = zeros<double>();
    __half* yh = zeros<__half>();
    float4* yv = zeros<float4>();
    int* yi = zeros<int>();
    int* histogram = zeros<int>();

    const int lattice_side = 48, features = 100;
    check(cudaMemcpyToSymbol(c_lattice_side, &lattice_side, sizeof(int)), "c_lattice_side");
    check(cudaMemcpyToSymbol(c_features, &features, sizeof(int)), "c_features");

    heat_step<<<dim3(7, 15), dim3(32, 8), 10 * 34 * sizeof(float)>>>(x, y, 200, 120, 34, 0.1f);
    finish("heat_step");
    conv2d<<<dim3(10, 6), dim3(16, 16), 22 * 22 * sizeof(float)>>>(x, w, y, ConvShape{160, 90, 3});
    finish("conv2d");
    distance_matrix<<<dim3(8, 7), dim3(16, 16), 2 * 16 * 20 * sizeof(float)>>>(x, w, y, 100, 128, 20);
    finish("distance_matrix");
    short_row_softmax<<<32, 128, 128 * 48 * sizeof(float)>>>(x, y, 4000, 48);
    finish("short_row_softmax");
    group_norm<<<16, 384>>>(NormShape{49, 384, 32}, x, y, 1e-5f);
    finish("group_norm");
    batched_lu<<<64, 32, 24 * 24 * sizeof(float)>>>(24, lu);
    finish("batched_lu");
    batched_cholesky<<<64, 32>>>(spd, 20, 21);
    finish("batched_cholesky");
    tile_scan<<<49, 128, 128 * 8 * sizeof(int)>>>(xi, yi, 50000, 8);
    finish("tile_scan");
    segment_sums<float><<<16, 256>>>(x, y, 10000, 7);
    finish("segment_sums");
    list_medians<<<24, 128, 128 * 10 * sizeof(float)>>>(x, y, 3000, 10);
    finish("list_medians");
    ising_sweeps<<<16, 192, 48 * 48 * sizeof(int)>>>(xi, x, yi, 3, 0.44f);
    finish("ising_sweeps");
    viterbi_forward<<<32, 64, (40 * 40 + 2 * 40) * sizeof(float)>>>(w, x, yi, 40, 25);
    finish("viterbi_forward");
    polyphase_decimate<<<63, 128, (128 * 6 + 2 * 72) * sizeof(float)>>>(x, w, y, 48000, 6, 72);
    finish("polyphase_decimate");
    embedding_bag<<<64, dim3(32, 4), 20 * 24 * sizeof(float4)>>>(xv, xi, yv, 20, 24);
    finish("embedding_bag");
    deinterleave_pcm<<<32, 256>>>(pcm, y, 8, 22050);
    finish("deinterleave_pcm");
    gemm_nt_async<<<dim3(6, 4), 256>>>(96, x, 100, w, 128, y, 192);
    finish("gemm_nt_async");
    private_histogram<<<24, 128, 128 * 64 * sizeof(int)>>>(x, 100000, histogram, 64);
    finish("private_histogram");
    kmeans_assign<<<32, 64, (5 + 64) * 100 * sizeof(float)>>>(x, w, yi, 2000, 5);
    finish("kmeans_assign");
    to_channels_last<__half><<<32, 256>>>(xh, yh, 40, 144);
    finish("to_channels_last");
    thomas_lines<<<32, 64, 2 * 64 * 32 * sizeof(double)>>>(xd, yd, 32, 0.25);
    finish("thomas_lines");
    bitonic_merge<<<32, 256>>>(xi, yi, 2048, 256);
    finish("bitonic_merge");
    max_pool<<<48, 256, 56 * 56 * sizeof(float)>>>(x, y, 56, 56, 3, 2);
    finish("max_pool");
    attention_scores<<<12, dim3(32, 8), 2 * 64 * 104 * sizeof(__half)>>>(xh, xh + 12 * 64 * 96, y, 64, 96, 8);
    finish("attention_scores");
    align_pairs<<<32, 64, 61 * 101 * sizeof(int)>>>(xi, xi + 32 * 60, yi, 60, 100, 2);
    finish("align_pairs");
    layer_norm<<<63, 128, 4 * 768 * sizeof(float)>>>(x, y, 250, 768, 1e-5f);
    finish("layer_norm");
    nbody_potential<<<8, 128, 256 * sizeof(float4)>>>(xv, y, 1000, 256, 0.01f);
    finish("nbody_potential");
    element_derivative<<<64, 128>>>(x, w, y, 8);
    finish("element_derivative");
    banded_matvec<<<40, 128, (128 * 9 + 128 + 8) * sizeof(float)>>>(w, x, y, 5000, 3, 5);
    finish("banded_matvec");
    frame_autocorrelation<<<50, 64>>>(x, y, 400, 160, 48);
    finish("frame_autocorrelation");
    scatter_matrix<<<32, dim3(32, 8), 32 * 97 * sizeof(float)>>>(x, y, 32, 96, 97);
    finish("scatter_matrix");

    for (void* p : allocations) check(cudaFree(p), "cudaFree");
    return 0;
}
