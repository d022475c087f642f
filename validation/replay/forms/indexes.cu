// Each stores to a column of `tile`, at a row that takes some unusual arithmetic. Blocks have 256 threads.
#define COLUMN(name, row)                              \
    extern "C" __global__ void name(float* out) {      \
        __shared__ float tile[32][32];                 \
        const int t = threadIdx.x, lane = t & 31;      \
        tile[row][t >> 5] = t;                         \
        __syncthreads();                               \
        out[t] = tile[t >> 5][lane];                   \
    }

// Rows 0 to 20.
COLUMN(clamped, max(min(lane - int(blockDim.x >> 6), 20), 0))
// Rows 0 to 12.
COLUMN(long_minimum, min((long long)lane * blockDim.x << 24, 12ll << 32) >> 32)
// Rows 0 to 15.
COLUMN(scaled, int(floorf((lane + 0.5f) * (128.0f / blockDim.x))))
// Rows 0 to 10.
COLUMN(long_quotient, ((unsigned long long)lane << 32 | blockDim.x) / (3ull * blockDim.x << 24))
