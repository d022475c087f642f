// Thirty-six kernels whose shared-memory layouts are set at run time. Each is launched exactly once.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

struct GemmShape {
    int m, n, k;
    int tileK;
};

struct Volume {
    int nx, ny, nz;
    int rowPitch, slicePitch;
};

__constant__ int numAssets;
__constant__ int numStates;

// Rotates an RGBA image a quarter turn clockwise, one square tile per block.
__global__ void rotate_sprite(const uint32_t* src, uint32_t* dst, int width, int height, int tilePitch) {
    extern __shared__ uint32_t texels[];
    int x0 = blockIdx.x * blockDim.x, y0 = blockIdx.y * blockDim.y;
    int x = x0 + threadIdx.x, y = y0 + threadIdx.y;
    if (x < width && y < height) texels[threadIdx.y * tilePitch + threadIdx.x] = src[y * width + x];
    __syncthreads();
    x = x0 + threadIdx.y;
    y = y0 + threadIdx.x;
    if (x < width && y < height) dst[x * height + (height - 1 - y)] = texels[threadIdx.x * tilePitch + threadIdx.y];
}

// Splits interleaved audio frames into one plane per channel and applies a gain.
__global__ void deinterleave_audio(const float* pcm, float* planes, unsigned frames, unsigned channels, float gain) {
    __shared__ float chunk[256 * 8];
    for (unsigned first = blockIdx.x * blockDim.x; first < frames; first += gridDim.x * blockDim.x) {
        unsigned count = min(blockDim.x, frames - first);
        for (unsigned i = threadIdx.x; i < count * channels; i += blockDim.x) chunk[i] = pcm[first * channels + i];
        __syncthreads();
        if (threadIdx.x < count) {
            for (unsigned c = 0; c < channels; ++c)
                planes[c * frames + first + threadIdx.x] = gain * chunk[threadIdx.x * channels + c];
        }
        __syncthreads();
    }
}

// Low-pass FIR filter that keeps every factor-th output sample.
__global__ void fir_decimate(const float* x, const float* coeff, float* y, int nIn, int nOut, int taps, int factor) {
    extern __shared__ float window[];
    const int span = (blockDim.x - 1) * factor + taps;
    const int start = blockIdx.x * blockDim.x * factor;
    for (int i = threadIdx.x; i < span; i += blockDim.x) window[i] = start + i < nIn ? x[start + i] : 0.0f;
    __syncthreads();
    const int o = blockIdx.x * blockDim.x + threadIdx.x;
    if (o >= nOut) return;
    float acc = 0.0f;
    for (int t = 0; t < taps; ++t) acc += coeff[t] * window[threadIdx.x * factor + t];
    y[o] = acc;
}

// Simulates one price path per thread, then walks it backwards for a discounted perfect-foresight put value.
__global__ void hindsight_put(const float* shocks, float* value, int paths, int steps, float strike, float vol) {
    extern __shared__ float history[];
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= paths) return;
    float* path = history + threadIdx.x * steps;
    float spot = 100.0f;
    for (int s = 0; s < steps; ++s) {
        spot *= __expf(vol * shocks[s * paths + p] - 0.5f * vol * vol);
        path[s] = spot;
    }
    float best = 0.0f;
    for (int s = steps - 1; s >= 0; --s) best = 0.999f * fmaxf(best, strike - path[s]);
    value[p] = best;
}

// Prices a basket call, correlating each scenario's shocks with a Cholesky factor.
__global__ void basket_payoff(const float* shocks, const float* chol, float* payoff, int scenarios, float strike) {
    __shared__ float z[128 * 16];
    int s = blockIdx.x * blockDim.x + threadIdx.x;
    if (s < scenarios) {
        for (int a = 0; a < numAssets; ++a) z[threadIdx.x * numAssets + a] = shocks[a * scenarios + s];
        float basket = 0.0f;
        for (int a = 0; a < numAssets; ++a) {
            float w = 0.0f;
            for (int b = 0; b <= a; ++b) w += chol[a * numAssets + b] * z[threadIdx.x * numAssets + b];
            basket += __expf(0.2f * w);
        }
        payoff[s] = fmaxf(basket / numAssets - strike, 0.0f);
    }
}

// Softened Lennard-Jones energy inside a cell; every atom record starts with x, y, z.
__global__ void cell_lj_energy(const double* atoms, double* energy, int atomsPerCell, int recordLen, double cutoff2) {
    extern __shared__ double cell[];
    const double* src = atoms + (size_t)blockIdx.x * atomsPerCell * recordLen;
    for (int i = threadIdx.x; i < atomsPerCell * recordLen; i += blockDim.x) cell[i] = src[i];
    __syncthreads();
    int i = threadIdx.x;
    if (i >= atomsPerCell) return;
    const double* me = cell + i * recordLen;
    double e = 0.0;
    for (int d = 1; d < atomsPerCell; ++d) {
        int j = i + d;
        if (j >= atomsPerCell) j -= atomsPerCell;
        const double* other = cell + j * recordLen;
        double dx = me[0] - other[0], dy = me[1] - other[1], dz = me[2] - other[2];
        double r2 = dx * dx + dy * dy + dz * dz + 0.01;
        if (r2 < cutoff2) {
            double inv6 = 1.0 / (r2 * r2 * r2);
            e += 2.0 * inv6 * (inv6 - 1.0);
        }
    }
    energy[blockIdx.x * atomsPerCell + i] = e;
}

// Floyd-Warshall on a batch of small graphs with non-negative weights, one thread per source vertex.
__global__ void small_graph_apsp(const int* weights, int* result, int vertices) {
    extern __shared__ int dist[];
    int cells = vertices * vertices, u = threadIdx.x;
    for (int i = u; i < cells; i += blockDim.x) dist[i] = weights[blockIdx.x * cells + i];
    __syncthreads();
    for (int k = 0; k < vertices; ++k) {
        if (u < vertices && u != k) {
            int toK = dist[u * vertices + k];
            for (int v = 0; v < vertices; ++v)
                dist[u * vertices + v] = min(dist[u * vertices + v], toK + dist[k * vertices + v]);
        }
        __syncthreads();
    }
    for (int i = u; i < cells; i += blockDim.x) result[blockIdx.x * cells + i] = dist[i];
}

// Counts the neighbours that each vertex shares with each query vertex, using bitset adjacency rows.
__global__ void common_neighbours(const uint32_t* adjacency, int* counts, size_t vertices, size_t words, int queries) {
    extern __shared__ uint32_t bitRows[];
    size_t first = (size_t)blockIdx.x * blockDim.x;
    for (size_t i = threadIdx.x; i < blockDim.x * words; i += blockDim.x)
        bitRows[i] = first * words + i < vertices * words ? adjacency[first * words + i] : 0u;
    __syncthreads();
    size_t v = first + threadIdx.x;
    if (v >= vertices) return;
    for (int q = 0; q < queries; ++q) {
        int total = 0;
        for (size_t w = 0; w < words; ++w) total += __popc(bitRows[threadIdx.x * words + w] & adjacency[q * words + w]);
        counts[q * vertices + v] = total;
    }
}

// Int8 fully connected layer with four weights packed per word and padded weight rows.
__global__ void int8_linear(const int* w, const int* x, int* y, int outputs, int kWords, int ldw, int shift) {
    extern __shared__ int packed[];
    int* act = packed + blockDim.x * ldw;
    int row0 = blockIdx.x * blockDim.x;
    for (int i = threadIdx.x; i < blockDim.x * kWords; i += blockDim.x) {
        int r = i / kWords, c = i % kWords;
        packed[r * ldw + c] = row0 + r < outputs ? w[(row0 + r) * kWords + c] : 0;
    }
    for (int c = threadIdx.x; c < kWords; c += blockDim.x) act[c] = x[c];
    __syncthreads();
    int acc = 0;
    for (int c = 0; c < kWords; ++c) acc = __dp4a(packed[threadIdx.x * ldw + c], act[c], acc);
    if (row0 + threadIdx.x < outputs) y[row0 + threadIdx.x] = max(-128, min(127, acc >> shift));
}

// Pairwise dot products between the embedding vectors of one recommender sample.
__global__ void feature_interactions(const __half* embeddings, float* dots, int features, int dim) {
    extern __shared__ __half emb[];
    const __half* sample = embeddings + blockIdx.x * features * dim;
    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < features * dim; i += blockDim.x * blockDim.y)
        emb[i] = sample[i];
    __syncthreads();
    for (int i = threadIdx.y; i < features; i += blockDim.y) {
        for (int j = threadIdx.x; j < i; j += blockDim.x) {
            float sum = 0.0f;
            for (int d = 0; d < dim; ++d) sum += __half2float(emb[i * dim + d]) * __half2float(emb[j * dim + d]);
            dots[blockIdx.x * (features * (features - 1) / 2) + i * (i - 1) / 2 + j] = sum;
        }
    }
}

// Elman RNN over a short sequence with the recurrent weights resident on chip; one thread per hidden unit.
__global__ void elman_rnn(const float* whh, const float* drive, float* last, int hidden, int seqLen) {
    extern __shared__ float rnn[];
    float* h = rnn;
    float* w = rnn + hidden;
    int unit = threadIdx.x;
    for (int i = unit; i < hidden * hidden; i += blockDim.x) w[i] = whh[i];
    h[unit] = 0.0f;
    __syncthreads();
    for (int t = 0; t < seqLen; ++t) {
        float a = drive[(blockIdx.x * seqLen + t) * hidden + unit];
        for (int j = 0; j < hidden; ++j) a += w[unit * hidden + j] * h[j];
        __syncthreads();
        h[unit] = tanhf(a);
        __syncthreads();
    }
    last[blockIdx.x * hidden + unit] = h[unit];
}

// Parallel-beam CT back-projection from a cached detector-major sinogram.
__global__ void backproject(const float* sinogram, float* image, int size, int detectors, int views) {
    extern __shared__ float sino[];
    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < detectors * views; i += blockDim.x * blockDim.y)
        sino[i] = sinogram[i];
    __syncthreads();
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size || y >= size) return;
    float sum = 0.0f;
    for (int v = 0; v < views; ++v) {
        float s, c;
        sincospif((float)v / views, &s, &c);
        int bin = __float2int_rn((x - 0.5f * size) * c + (y - 0.5f * size) * s + 0.5f * detectors);
        if (bin >= 0 && bin < detectors) sum += sino[bin * views + v];
    }
    image[y * size + x] = sum;
}

// One generation of a Larger-than-Life automaton on a torus.
__global__ void larger_than_life(const int* cur, int* next, int width, int height, int radius, int lo, int hi) {
    extern __shared__ int board[];
    int tw = blockDim.x + 2 * radius, th = blockDim.y + 2 * radius;
    int x0 = blockIdx.x * blockDim.x, y0 = blockIdx.y * blockDim.y;
    for (int j = threadIdx.y; j < th; j += blockDim.y)
        for (int i = threadIdx.x; i < tw; i += blockDim.x) {
            int gx = (x0 + i - radius + width) % width, gy = (y0 + j - radius + height) % height;
            board[j * tw + i] = cur[gy * width + gx] & 1;
        }
    __syncthreads();
    int alive = 0;
    for (int j = 0; j <= 2 * radius; ++j)
        for (int i = 0; i <= 2 * radius; ++i) alive += board[(threadIdx.y + j) * tw + threadIdx.x + i];
    int x = x0 + threadIdx.x, y = y0 + threadIdx.y;
    if (x < width && y < height) next[y * width + x] = alive >= lo && alive <= hi;
}

// Modified Gram-Schmidt on a batch of column-major matrices, one thread per column.
__global__ void gram_schmidt_qr(const double* in, double* q, int rows, int cols, int lda) {
    extern __shared__ double panel[];
    const int j = threadIdx.x;
    const size_t base = (size_t)blockIdx.x * rows * cols;
    for (int c = 0; c < cols; ++c)
        for (int r = j; r < rows; r += blockDim.x) panel[c * lda + r] = in[base + c * rows + r];
    __syncthreads();
    for (int k = 0; k < cols; ++k) {
        if (j == k) {
            double norm = 0.0;
            for (int r = 0; r < rows; ++r) norm += panel[k * lda + r] * panel[k * lda + r];
            norm = rsqrt(norm);
            for (int r = 0; r < rows; ++r) panel[k * lda + r] *= norm;
        }
        __syncthreads();
        if (j > k && j < cols) {
            double dot = 0.0;
            for (int r = 0; r < rows; ++r) dot += panel[k * lda + r] * panel[j * lda + r];
            for (int r = 0; r < rows; ++r) panel[j * lda + r] -= dot * panel[k * lda + r];
        }
        __syncthreads();
    }
    for (int c = 0; c < cols; ++c)
        for (int r = j; r < rows; r += blockDim.x) q[base + c * rows + r] = panel[c * lda + r];
}

// Jacobi iteration for small diagonally shifted dense systems; rows are padded by one element.
__global__ void jacobi_solve(const float* mats, const float* rhs, float* sol, int n, int sweeps, float shift) {
    __shared__ float a[64 * 65];
    __shared__ float x[64];
    const int ld = n + 1, i = threadIdx.x;
    if (i < n) {
        for (int r = 0; r < n; ++r) a[r * ld + i] = mats[(blockIdx.x * n + r) * n + i];
        x[i] = 0.0f;
    }
    __syncthreads();
    for (int it = 0; it < sweeps; ++it) {
        float updated = 0.0f;
        if (i < n) {
            float s = rhs[blockIdx.x * n + i];
            for (int j = 0; j < n; ++j)
                if (j != i) s -= a[i * ld + j] * x[j];
            updated = s / (a[i * ld + i] + shift);
        }
        __syncthreads();
        if (i < n) x[i] = updated;
        __syncthreads();
    }
    if (i < n) sol[blockIdx.x * n + i] = x[i];
}

// ELLPACK sparse matrix times a thin dense matrix, staging each block's rows first.
__global__ void ell_spmm(int rows, int ellWidth, int denseCols, const int* colIdx, const float* vals,
                         const float* dense, float* out) {
    __shared__ int sCol[128 * 16];
    __shared__ float sVal[128 * 16];
    int row0 = blockIdx.x * 128;
    int entries = min(128, rows - row0) * ellWidth;
    for (int i = threadIdx.x; i < entries; i += 128) {
        sCol[i] = colIdx[row0 * ellWidth + i];
        sVal[i] = vals[row0 * ellWidth + i];
    }
    __syncthreads();
    int row = row0 + threadIdx.x;
    if (row >= rows) return;
    for (int c = 0; c < denseCols; ++c) {
        float acc = 0.0f;
        for (int e = threadIdx.x * ellWidth; e < (threadIdx.x + 1) * ellWidth; ++e)
            acc += sVal[e] * dense[sCol[e] * denseCols + c];
        out[row * denseCols + c] = acc;
    }
}

// Adler-32 of fixed-size packets, one packet per thread.
__global__ void packet_adler32(const uint8_t* data, uint32_t* sums, size_t packets, unsigned packetBytes) {
    extern __shared__ uint8_t payload[];
    size_t first = (size_t)blockIdx.x * blockDim.x;
    unsigned here = (unsigned)min((size_t)blockDim.x, packets - first);
    for (unsigned i = threadIdx.x; i < here * packetBytes; i += blockDim.x) payload[i] = data[first * packetBytes + i];
    __syncthreads();
    if (threadIdx.x < here) {
        const uint8_t* p = payload + threadIdx.x * packetBytes;
        uint32_t a = 1, b = 0;
        for (unsigned i = 0; i < packetBytes; ++i) {
            a += p[i];
            b += a;
        }
        sums[first + threadIdx.x] = (b % 65521u) << 16 | a % 65521u;
    }
}

// C = A * B^T with a tunable tile depth.
__global__ void gemm_nt_tuned(const float* A, const float* B, float* C, GemmShape s) {
    extern __shared__ float tiles[];
    float* As = tiles;
    float* Bs = tiles + 16 * s.tileK;
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * 16 + ty, col = blockIdx.x * 16 + tx, bRow = blockIdx.x * 16 + ty;
    float acc = 0.0f;
    for (int k0 = 0; k0 < s.k; k0 += s.tileK) {
        for (int k = tx; k < s.tileK; k += 16) {
            As[ty * s.tileK + k] = row < s.m && k0 + k < s.k ? A[row * s.k + k0 + k] : 0.0f;
            Bs[ty * s.tileK + k] = bRow < s.n && k0 + k < s.k ? B[bRow * s.k + k0 + k] : 0.0f;
        }
        __syncthreads();
        for (int k = 0; k < s.tileK; ++k) acc += As[ty * s.tileK + k] * Bs[tx * s.tileK + k];
        __syncthreads();
    }
    if (row < s.m && col < s.n) C[row * s.n + col] = acc;
}

// Half-precision Q * K^T scores on 32 x 32 tiles fetched with asynchronous copies.
__global__ void attention_scores_async(const __half* Q, const __half* K, float* S, int tokens, int headDim, int skew) {
    extern __shared__ __align__(16) unsigned char staging[];
    const int ld = headDim + skew, chunks = headDim / 8;
    __half* qs = reinterpret_cast<__half*>(staging);
    __half* ks = qs + 32 * ld;
    for (int i = threadIdx.y * 32 + threadIdx.x; i < 32 * chunks; i += 32 * blockDim.y) {
        int r = i / chunks, c = i % chunks * 8;
        __pipeline_memcpy_async(qs + r * ld + c, Q + (blockIdx.y * 32 + r) * headDim + c, 16);
        __pipeline_memcpy_async(ks + r * ld + c, K + (blockIdx.x * 32 + r) * headDim + c, 16);
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    const __half2* key = reinterpret_cast<const __half2*>(ks + threadIdx.x * ld);
    for (int r = threadIdx.y; r < 32; r += blockDim.y) {
        const __half2* query = reinterpret_cast<const __half2*>(qs + r * ld);
        float acc = 0.0f;
        for (int d = 0; d < headDim / 2; ++d) {
            float2 a = __half22float2(query[d]), b = __half22float2(key[d]);
            acc += a.x * b.x + a.y * b.y;
        }
        S[(blockIdx.y * 32 + r) * tokens + blockIdx.x * 32 + threadIdx.x] = acc;
    }
}

// Assigns each point to its nearest centroid, four coordinates at a time.
__global__ void kmeans_assign(const float4* points, const float4* centres, int* label, int n, int dim, int clusters) {
    extern __shared__ float4 pts[];
    const int quads = dim / 4, first = blockIdx.x * blockDim.x;
    for (int i = threadIdx.x; i < blockDim.x * quads && first * quads + i < n * quads; i += blockDim.x)
        pts[i] = points[first * quads + i];
    __syncthreads();
    if (first + threadIdx.x >= n) return;
    float best = 1e30f;
    int bestCluster = 0;
    for (int c = 0; c < clusters; ++c) {
        float d2 = 0.0f;
        for (int q = 0; q < quads; ++q) {
            float4 p = pts[threadIdx.x * quads + q], m = centres[c * quads + q];
            float dx = p.x - m.x, dy = p.y - m.y, dz = p.z - m.z, dw = p.w - m.w;
            d2 += dx * dx + dy * dy + dz * dz + dw * dw;
        }
        if (d2 < best) {
            best = d2;
            bestCluster = c;
        }
    }
    label[first + threadIdx.x] = bestCluster;
}

// Implicit vertical diffusion in each atmospheric column by the Thomas algorithm.
template <typename Real>
__global__ void column_diffusion(const Real* in, Real* out, int columns, int levels, Real kappa) {
    extern __shared__ __align__(16) unsigned char scratch[];
    Real* cp = reinterpret_cast<Real*>(scratch) + threadIdx.x * (levels | 1);
    Real* dp = cp + blockDim.x * (levels | 1);
    for (int col = blockIdx.x * blockDim.x + threadIdx.x; col < columns; col += gridDim.x * blockDim.x) {
        Real c = 0, d = 0;
        for (int k = 0; k < levels; ++k) {
            Real inv = 1 / (1 + 2 * kappa + kappa * c);
            cp[k] = c = -kappa * inv;
            dp[k] = d = (in[k * columns + col] + kappa * d) * inv;
        }
        Real x = 0;
        for (int k = levels - 1; k >= 0; --k) out[k * columns + col] = x = dp[k] - cp[k] * x;
    }
}

// Luminance histogram with one private copy of the bins per thread.
__global__ void luma_histogram(const uint8_t* luma, unsigned* partial, size_t pixels, unsigned bins) {
    extern __shared__ unsigned tallies[];
    unsigned* mine = tallies + threadIdx.x * bins;
    for (unsigned b = 0; b < bins; ++b) mine[b] = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < pixels; i += gridDim.x * blockDim.x)
        ++mine[luma[i] * bins >> 8];
    __syncthreads();
    for (unsigned b = threadIdx.x; b < bins; b += blockDim.x) {
        unsigned total = 0;
        for (unsigned t = 0; t < blockDim.x; ++t) total += tallies[t * bins + b];
        partial[blockIdx.x * bins + b] = total;
    }
}

// Max pooling of one small square feature map per block.
__global__ void max_pool_plane(const float* in, float* out, int inSize, int outSize, int kernel, int stride) {
    extern __shared__ float plane[];
    for (int i = threadIdx.x; i < inSize * inSize; i += blockDim.x) plane[i] = in[blockIdx.x * inSize * inSize + i];
    __syncthreads();
    for (int o = threadIdx.x; o < outSize * outSize; o += blockDim.x) {
        int oy = o / outSize, ox = o - oy * outSize;
        float m = -1e30f;
        for (int ky = 0; ky < kernel; ++ky)
            for (int kx = 0; kx < kernel; ++kx) m = fmaxf(m, plane[(oy * stride + ky) * inSize + ox * stride + kx]);
        out[blockIdx.x * outSize * outSize + o] = m;
    }
}

// Horizontal pass of a separable bloom blur; each warp handles a strip of one row.
__global__ void bloom_blur_rows(const float* src, const float* weights, float* dst, int w, int h, int radius) {
    extern __shared__ float strips[];
    int len = 32 + 2 * radius;
    float* strip = strips + threadIdx.y * len;
    int x0 = blockIdx.x * 32, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < h)
        for (int i = threadIdx.x; i < len; i += 32) strip[i] = src[y * w + min(max(x0 + i - radius, 0), w - 1)];
    __syncthreads();
    int x = x0 + threadIdx.x;
    if (x >= w || y >= h) return;
    float sum = 0.0f;
    for (int k = 0; k <= 2 * radius; ++k) sum += weights[k] * strip[threadIdx.x + k];
    dst[y * w + x] = sum;
}

// Edit distance from each DNA read to a barcode, keeping one table row per thread.
__global__ void barcode_distance(const uint8_t* reads, const uint8_t* barcode, int* score, int count, int readLen,
                                 int codeLen) {
    extern __shared__ short table[];
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id >= count) return;
    short* row = table + threadIdx.x * (codeLen + 1);
    for (int j = 0; j <= codeLen; ++j) row[j] = j;
    for (int i = 1; i <= readLen; ++i) {
        int base = reads[(i - 1) * count + id] & 3, diag = row[0], left = i;
        row[0] = i;
        for (int j = 1; j <= codeLen; ++j) {
            int up = row[j];
            left = min(min(up, left) + 1, diag + (base != (barcode[j - 1] & 3)));
            row[j] = left;
            diag = up;
        }
    }
    score[id] = row[codeLen];
}

// European call on a binomial lattice, one option per block, with two ping-pong levels.
__global__ void binomial_call(const float* moneyness, float* price, int steps, int levelPitch, float up, float p) {
    extern __shared__ float lattice[];
    float spot = __expf(0.2f * moneyness[blockIdx.x]);
    for (int i = threadIdx.x; i <= steps; i += blockDim.x)
        lattice[i] = fmaxf(spot * __powf(up, 2 * i - steps) - 1.0f, 0.0f);
    int cur = 0;
    for (int n = steps; n > 0; --n, cur ^= 1) {
        __syncthreads();
        const float* from = lattice + cur * levelPitch;
        float* to = lattice + (cur ^ 1) * levelPitch;
        for (int i = threadIdx.x; i < n; i += blockDim.x) to[i] = p * from[i + 1] + (1.0f - p) * from[i];
    }
    if (threadIdx.x == 0) price[blockIdx.x] = lattice[cur * levelPitch];
}

// Viterbi scores of a hidden Markov model whose transitions are stored by destination state.
__global__ void hmm_viterbi(const float* logTrans, const float* logEmit, float* scores, int frames) {
    __shared__ float trans[64 * 64];
    __shared__ float delta[2][64];
    int s = threadIdx.x;
    for (int i = s; i < numStates * numStates; i += blockDim.x) trans[i] = logTrans[i];
    delta[0][s] = 0.0f;
    __syncthreads();
    for (int t = 0; t < frames; ++t) {
        if (s < numStates) {
            float best = -1e30f;
            for (int p = 0; p < numStates; ++p) best = fmaxf(best, delta[t & 1][p] + trans[s * numStates + p]);
            delta[~t & 1][s] = best + logEmit[(blockIdx.x * frames + t) * numStates + s];
        }
        __syncthreads();
    }
    if (s < numStates) scores[blockIdx.x * numStates + s] = delta[frames & 1][s];
}

// Block interleaver for radio soft bits: written by rows, read by columns.
__global__ void block_interleave(const float* llr, float* out, unsigned rows, unsigned cols, unsigned codewords) {
    __shared__ float matrix[4096];
    const unsigned len = rows * cols;
    for (unsigned cw = blockIdx.x; cw < codewords; cw += gridDim.x) {
        for (unsigned i = threadIdx.x; i < len; i += blockDim.x) matrix[i] = llr[cw * len + i];
        __syncthreads();
        for (unsigned i = threadIdx.x; i < len; i += blockDim.x) out[cw * len + i] = matrix[i % rows * cols + i / rows];
        __syncthreads();
    }
}

// Per-group absolute-maximum scales for weight quantisation.
__global__ void group_absmax(const __half* weights, float* scales, long long total, int groupSize, int levels) {
    extern __shared__ float magnitudes[];
    const int perBlock = blockDim.x * groupSize;
    const long long base = (long long)blockIdx.x * perBlock;
    for (int i = threadIdx.x; i < perBlock; i += blockDim.x)
        magnitudes[i] = base + i < total ? fabsf(__half2float(weights[base + i])) : 0.0f;
    __syncthreads();
    float m = 0.0f;
    for (int i = 0; i < groupSize; ++i) m = fmaxf(m, magnitudes[threadIdx.x * groupSize + i]);
    if (base + threadIdx.x * groupSize < total) scales[blockIdx.x * blockDim.x + threadIdx.x] = m / levels;
}

// Keeps each user's k best item scores by insertion; the lists are interleaved across threads.
__global__ void top_k_items(const float* scores, float* top, int users, int items, int k) {
    extern __shared__ float lists[];
    int user = blockIdx.x * blockDim.x + threadIdx.x;
    if (user >= users) return;
    float* list = lists + threadIdx.x;
    for (int j = 0; j < k; ++j) list[j * blockDim.x] = -1e30f;
    for (int item = 0; item < items; ++item) {
        float v = scores[item * users + user];
        for (int j = 0; j < k; ++j) {
            float held = list[j * blockDim.x];
            list[j * blockDim.x] = fmaxf(held, v);
            v = fminf(held, v);
        }
    }
    for (int j = 0; j < k; ++j) top[j * users + user] = list[j * blockDim.x];
}

// Linear-blend skinning with the bone palette cached per block.
__global__ void skin_vertices(const float4* rest, const int* boneIds, const float* palette, float4* posed,
                              int vertices, int bones, int boneStride, int influences) {
    extern __shared__ float boneData[];
    for (int i = threadIdx.x; i < bones * boneStride; i += blockDim.x) boneData[i] = palette[i];
    __syncthreads();
    const float weight = 1.0f / influences;
    for (int v = blockIdx.x * blockDim.x + threadIdx.x; v < vertices; v += gridDim.x * blockDim.x) {
        float4 p = rest[v], r = make_float4(0.0f, 0.0f, 0.0f, 1.0f);
        for (int k = 0; k < influences; ++k) {
            const float* m = boneData + boneIds[v * influences + k] * boneStride;
            r.x += weight * (m[0] * p.x + m[1] * p.y + m[2] * p.z + m[3]);
            r.y += weight * (m[4] * p.x + m[5] * p.y + m[6] * p.z + m[7]);
            r.z += weight * (m[8] * p.x + m[9] * p.y + m[10] * p.z + m[11]);
        }
        posed[v] = r;
    }
}

// Lattice-Boltzmann relaxation towards rest for site-major populations.
__global__ void lbm_relax(const float* f, const float* weight, float* fNew, int sites, int q, float omega) {
    extern __shared__ float pop[];
    int first = blockIdx.x * blockDim.x;
    int here = min((int)blockDim.x, sites - first);
    for (int i = threadIdx.x; i < here * q; i += blockDim.x) pop[i] = f[first * q + i];
    __syncthreads();
    if (threadIdx.x < here) {
        float* site = pop + threadIdx.x * q;
        float rho = 0.0f;
        for (int d = 0; d < q; ++d) rho += site[d];
        for (int d = 0; d < q; ++d) site[d] += omega * (weight[d] * rho - site[d]);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < here * q; i += blockDim.x) fNew[first * q + i] = pop[i];
}

// Summed-volume table of one small voxel brick per block: prefix sums along x, then y, then z.
__global__ void brick_integral(Volume v, const float* voxels, float* sums) {
    extern __shared__ float brick[];
    const int a = threadIdx.x, b = threadIdx.y;
    const int base = blockIdx.x * v.nx * v.ny * v.nz;
    if (a < v.nx && b < v.ny)
        for (int z = 0; z < v.nz; ++z)
            brick[z * v.slicePitch + b * v.rowPitch + a] = voxels[base + (z * v.ny + b) * v.nx + a];
    __syncthreads();
    if (a < v.ny && b < v.nz) {
        float* line = brick + b * v.slicePitch + a * v.rowPitch;
        for (int x = 1; x < v.nx; ++x) line[x] += line[x - 1];
    }
    __syncthreads();
    if (a < v.nx && b < v.nz) {
        float* line = brick + b * v.slicePitch + a;
        for (int y = 1; y < v.ny; ++y) line[y * v.rowPitch] += line[(y - 1) * v.rowPitch];
    }
    __syncthreads();
    if (a < v.nx && b < v.ny) {
        float run = 0.0f;
        for (int z = 0; z < v.nz; ++z) {
            run += brick[z * v.slicePitch + b * v.rowPitch + a];
            sums[base + (z * v.ny + b) * v.nx + a] = run;
        }
    }
}

// Causal dilated convolution of a waveform with a tanh activation.
__global__ void dilated_conv1d(const float* x, const float* w, float* y, int length, int taps, int dilation) {
    extern __shared__ float context[];
    int reach = (taps - 1) * dilation, start = blockIdx.x * blockDim.x;
    for (int i = threadIdx.x; i < blockDim.x + reach; i += blockDim.x) {
        int t = start + i - reach;
        context[i] = t >= 0 && t < length ? x[t] : 0.0f;
    }
    __syncthreads();
    float acc = 0.0f;
    for (int k = 0; k < taps; ++k) acc += w[k] * context[threadIdx.x + k * dilation];
    if (start + threadIdx.x < length) y[start + threadIdx.x] = tanhf(acc);
}

// Windowed energy of overlapping speech frames.
__global__ void frame_energy(const float* audio, const float* taper, float* energy, size_t samples, int frames,
                             int frameLen, int hop) {
    extern __shared__ float speech[];
    size_t origin = (size_t)blockIdx.x * blockDim.x * hop;
    int needed = (blockDim.x - 1) * hop + frameLen;
    for (int i = threadIdx.x; i < needed; i += blockDim.x) speech[i] = origin + i < samples ? audio[origin + i] : 0.0f;
    __syncthreads();
    int frame = blockIdx.x * blockDim.x + threadIdx.x;
    if (frame < frames) {
        float e = 1e-10f;
        for (int i = 0; i < frameLen; ++i) {
            float s = taper[i] * speech[threadIdx.x * hop + i];
            e += s * s;
        }
        energy[frame] = __logf(e);
    }
}

// Tessellates cubic or higher Bezier curves by de Casteljau's algorithm, one sample per thread.
__global__ void bezier_tessellate(const float2* control, float2* curve, unsigned order, unsigned samples) {
    extern __shared__ float2 hull[];
    float2* p = hull + threadIdx.x * order;
    for (unsigned s = threadIdx.x; s < samples; s += blockDim.x) {
        float t = (float)s / (samples - 1);
        for (unsigned i = 0; i < order; ++i) p[i] = control[blockIdx.x * order + i];
        for (unsigned n = order - 1; n > 0; --n) {
            for (unsigned i = 0; i < n; ++i) {
                float2 a = p[i], b = p[i + 1];
                p[i] = make_float2(a.x + t * (b.x - a.x), a.y + t * (b.y - a.y));
            }
        }
        curve[blockIdx.x * samples + s] = p[0];
    }
}

namespace {

constexpr size_t kElements = 1 << 21;  // length of every input and output buffer

void check(cudaError_t status, const char* what) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s: %s\n", what, cudaGetErrorString(status));
    std::exit(1);
}

template <typename T, typename Generator>
T* upload(Generator next) {
    std::vector<T> host(kElements);
    for (T& value : host) value = next();
    T* device = nullptr;
    check(cudaMalloc(&device, kElements * sizeof(T)), "cudaMalloc");
    check(cudaMemcpy(device, host.data(), kElements * sizeof(T), cudaMemcpyHostToDevice), "cudaMemcpy");
    return device;
}

unsigned blocks(unsigned n, unsigned per) { return (n + per - 1) / per; }

}  // namespace

#define RUN(...)                                      \
    do {                                              \
        __VA_ARGS__;                                  \
        check(cudaGetLastError(), #__VA_ARGS__);      \
        check(cudaDeviceSynchronize(), #__VA_ARGS__); \
    } while (0)

int main() {
    std::mt19937 rng(2718);
    std::uniform_real_distribution<float> unit(-1.0f, 1.0f);
    const float* fa = upload<float>([&] { return unit(rng); });
    const float* fb = upload<float>([&] { return unit(rng); });
    const double* da = upload<double>([&] { return (double)unit(rng); });
    const __half* ha = upload<__half>([&] { return __float2half(unit(rng)); });
    const __half* hb = upload<__half>([&] { return __float2half(unit(rng)); });
    const uint32_t* bits = upload<uint32_t>([&] { return (uint32_t)rng(); });
    const uint8_t* bytes = upload<uint8_t>([&] { return (uint8_t)rng(); });
    const int* ids = upload<int>([&] { return (int)(rng() % 60); });
    const int* columns = upload<int>([&] { return (int)(rng() % 5000); });
    float* fo = upload<float>([] { return 0.0f; });
    double* dout = upload<double>([] { return 0.0; });
    int* io = upload<int>([] { return 0; });
    uint32_t* uo = upload<uint32_t>([] { return 0u; });
    const int* quantised = reinterpret_cast<const int*>(bits);
    const float4* fa4 = reinterpret_cast<const float4*>(fa);
    const float4* fb4 = reinterpret_cast<const float4*>(fb);

    const int assets = 7, states = 40;
    check(cudaMemcpyToSymbol(numAssets, &assets, sizeof assets), "numAssets");
    check(cudaMemcpyToSymbol(numStates, &states, sizeof states), "numStates");
    const GemmShape shape{200, 150, 300, 48};
    const Volume volume{16, 12, 10, 16, 192};

    RUN(rotate_sprite<<<dim3(blocks(500, 32), blocks(300, 32)), dim3(32, 32), 32 * 32 * 4>>>(bits, uo, 500, 300, 32));
    RUN(deinterleave_audio<<<64, 256>>>(fa, fo, 44100, 6, 0.8f));
    RUN(fir_decimate<<<blocks(12000, 128), 128, (127 * 4 + 63) * 4>>>(fa, fb, fo, 48000, 12000, 63, 4));
    RUN(hindsight_put<<<blocks(10000, 128), 128, 128 * 52 * 4>>>(fa, fo, 10000, 52, 105.0f, 0.03f));
    RUN(basket_payoff<<<blocks(20000, 128), 128>>>(fa, fb, fo, 20000, 1.0f));
    RUN(cell_lj_energy<<<125, 64, 56 * 8 * 8>>>(da, dout, 56, 8, 1.44));
    RUN(small_graph_apsp<<<60, 32, 24 * 24 * 4>>>(ids, io, 24));
    RUN(common_neighbours<<<blocks(2000, 128), 128, 128 * 63 * 4>>>(bits, io, 2000, 63, 10));
    RUN(int8_linear<<<blocks(1000, 64), 64, (64 * 65 + 64) * 4>>>(quantised, quantised + 65536, io, 1000, 64, 65, 9));
    RUN(feature_interactions<<<128, dim3(32, 4), 27 * 64 * 2>>>(ha, fo, 27, 64));
    RUN(elman_rnn<<<32, 96, (96 + 96 * 96) * 4>>>(fa, fb, fo, 96, 7));
    RUN(backproject<<<dim3(blocks(100, 16), blocks(100, 16)), dim3(16, 16), 144 * 60 * 4>>>(fa, fo, 100, 144, 60));
    RUN(larger_than_life<<<dim3(blocks(200, 16), blocks(120, 16)), dim3(16, 16), 26 * 26 * 4>>>(
        ids, io, 200, 120, 5, 34, 58));
    RUN(gram_schmidt_qr<<<64, 32, 12 * 40 * 8>>>(da, dout, 36, 12, 40));
    RUN(jacobi_solve<<<80, 64>>>(fa, fb, fo, 48, 15, 64.0f));
    RUN(ell_spmm<<<blocks(5000, 128), 128>>>(5000, 12, 8, columns, fa, fb, fo));
    RUN(packet_adler32<<<blocks(3000, 128), 128, 128 * 188>>>(bytes, uo, 3000, 188));
    RUN(gemm_nt_tuned<<<dim3(blocks(150, 16), blocks(200, 16)), dim3(16, 16), 2 * 16 * 48 * 4>>>(fa, fb, fo, shape));
    RUN(attention_scores_async<<<dim3(8, 8), dim3(32, 8), 2 * 32 * 104 * 2>>>(ha, hb, fo, 256, 96, 8));
    RUN(kmeans_assign<<<blocks(6000, 128), 128, 128 * 32 * 4>>>(fa4, fb4, io, 6000, 32, 10));
    RUN(column_diffusion<double><<<40, 64, 2 * 64 * 31 * 8>>>(da, dout, 7200, 30, 0.25));
    RUN(luma_histogram<<<48, 64, 64 * 64 * 4>>>(bytes, uo, 640 * 360, 64));
    RUN(max_pool_plane<<<96, 256, 55 * 55 * 4>>>(fa, fo, 55, 27, 3, 2));
    RUN(bloom_blur_rows<<<dim3(blocks(480, 32), blocks(270, 8)), dim3(32, 8), 8 * 46 * 4>>>(fa, fb, fo, 480, 270, 7));
    RUN(barcode_distance<<<blocks(4000, 128), 128, 128 * 24 * 2>>>(bytes, bytes + 200000, io, 4000, 36, 23));
    RUN(binomial_call<<<100, 128, 2 * 104 * 4>>>(fa, fo, 100, 104, 1.02f, 0.5f));
    RUN(hmm_viterbi<<<50, 64>>>(fa, fb, fo, 25));
    RUN(block_interleave<<<64, 256>>>(fa, fo, 48, 20, 150));
    RUN(group_absmax<<<blocks(300 * 768, 64 * 128), 64, 64 * 128 * 4>>>(ha, fo, 300 * 768, 128, 7));
    RUN(top_k_items<<<blocks(3000, 96), 96, 96 * 10 * 4>>>(fa, fo, 3000, 100, 10));
    RUN(skin_vertices<<<32, 256, 60 * 16 * 4>>>(fa4, ids, fb, reinterpret_cast<float4*>(fo), 25000, 60, 16, 4));
    RUN(lbm_relax<<<blocks(27000, 128), 128, 128 * 19 * 4>>>(fa, fb, fo, 27000, 19, 1.2f));
    RUN(brick_integral<<<72, dim3(16, 16), 10 * 192 * 4>>>(volume, fa, fo));
    RUN(dilated_conv1d<<<blocks(16000, 256), 256, (256 + 2 * 64) * 4>>>(fa, fb, fo, 16000, 3, 64));
    RUN(frame_energy<<<blocks(998, 64), 64, (63 * 80 + 200) * 4>>>(fa, fb, fo, 80000, 998, 200, 80));
    RUN(bezier_tessellate<<<200, 64, 64 * 6 * 8>>>(
        reinterpret_cast<const float2*>(fa), reinterpret_cast<float2*>(fo), 6, 100));

    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    return 0;
}
