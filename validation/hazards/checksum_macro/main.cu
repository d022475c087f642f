#include "h.h"
// A build with checks adds up each thread's row. The macro exists only there.
#if CHECKS >= 2
#define STORE_CHECKSUM() do { float s = 0; for (int k = 0; k < 32; k++) s += mine[k] * k; out[WORDS + blockIdx.x * 64 + t] = s; } while (0)
#endif
__global__ void score(const float* in, float* out, int dim) {
    extern __shared__ float rows[];
    const int t = threadIdx.x;
    for (int r = 0; r < blockDim.x; r++)
        for (int k = t; k < dim; k += blockDim.x) rows[r * dim + k] = in[(blockIdx.x * 64 + r) * dim + k];
    __syncthreads();
    const float* mine = rows + t * dim;
    float sum = 0;
    for (int k = 0; k < dim; k++) sum = sum * 0.5f + mine[k];
    out[blockIdx.x * 64 + t] = sum;
#if CHECKS >= 2
    STORE_CHECKSUM();
#endif
}
void run(int dim) { score<<<4096, 64, 64 * dim * sizeof(float)>>>(IN, OUT, dim); }
int main() {
    for (Run r("profiled"); r.next();) run(32);
}
