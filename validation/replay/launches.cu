// Kernels whose counts follow from their launch by hand. Each reads a column of a tile: 32 wavefronts where 1 would do.
using Tile = volatile float[32][32];

__device__ float column(Tile& tile, int x) { return tile[threadIdx.x % 32][x % 32u]; }

extern "C" __global__ void rounds(float* out, int n) {
    __shared__ Tile tile;
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += column(tile, k);
    out[threadIdx.x] = sum;
}

// One round in three, by a counter that wraps.
extern "C" __global__ void stages(float* out, int n) {
    __shared__ Tile tile;
    float sum = 0;
#pragma unroll 1
    for (int k = 0, stage = 0; k < n; ++k) {
        if (stage == 0) sum += column(tile, k);
        if (++stage == 3) stage = 0;
    }
    out[threadIdx.x] = sum;
}

// One round in 100, which a few rounds do not show.
extern "C" __global__ void seldom(float* out, unsigned n) {
    __shared__ Tile tile;
    float sum = 0;
#pragma unroll 1
    for (unsigned k = 1; k <= n; ++k)
        if (k % 100 == 0) sum += column(tile, k);
    out[threadIdx.x] = sum;
}

extern "C" __global__ void strided(float* out, int n) {
    __shared__ Tile tile;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = column(tile, 0);
}

extern "C" __global__ void later_blocks(float* out) {
    __shared__ Tile tile;
    if (blockIdx.x > 0) out[threadIdx.x] = column(tile, 0);
}

extern "C" __global__ void either(float* out, int mode) {
    __shared__ Tile tile;
    if (mode == 0) {
        for (int y = 0; y < 32; ++y) tile[y][threadIdx.x % 32] = y;
    } else {
        __syncthreads();
        out[threadIdx.x] = column(tile, 0);
    }
}

// It needs 32 rows of 33 words.
extern "C" __global__ void dynamic(float* out) {
    extern __shared__ float rows[];
    rows[threadIdx.x % 32 * 33 + 32] = 1;
    __syncthreads();
    out[threadIdx.x] = rows[threadIdx.x % 32];
}

extern "C" __global__ void plain(float* out) { out[threadIdx.x] = 0; }

extern "C" __global__ void one_in_four(float* out) {
    __shared__ Tile tile;
    if (blockIdx.x % 4 == 0) out[threadIdx.x] = column(tile, 0);
}

extern "C" __global__ void one_block(float* out) {
    __shared__ Tile tile;
    out[threadIdx.x] = blockIdx.x == 37'000 ? column(tile, 0) : tile[0][0];
}

// Its rounds are clean up to the 500th.
extern "C" __global__ void late(float* out, int n) {
    __shared__ Tile tile;
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < n; ++k) sum += tile[k < 500 ? 0 : threadIdx.x % 32][0];
    out[threadIdx.x] = sum;
}

extern "C" __global__ void any_space(float* out, int is_shared) {
    __shared__ float words[1024];
    volatile float* to = is_shared ? words : out;
    to[threadIdx.x % 32 * 32] = 1;
}

__global__ void scaled(float* out, float rows) {
    __shared__ Tile tile;
    out[threadIdx.x] = tile[int(threadIdx.x % 32 * rows)][0];
}

// In blocks of 64 threads, the first leaves its array in every block after the first, and the second in thread 0.
extern "C" __global__ void global_index(float* out) {
    __shared__ volatile float words[64];
    out[threadIdx.x] = words[blockIdx.x * 64 + threadIdx.x];
}

extern "C" __global__ void halo(float* out) {
    __shared__ volatile float words[64];
    out[threadIdx.x] = words[int(threadIdx.x) - 1];
}

extern "C" __global__ void guarded(float* out, int n) {
    __shared__ volatile float words[16];
    if (threadIdx.x < n) out[threadIdx.x] = words[threadIdx.x];
}
