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
