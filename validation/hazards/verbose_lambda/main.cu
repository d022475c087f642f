#include "h.h"
#ifndef CHECK_LEVEL
#define CHECK_LEVEL 0
#endif
__global__ void score(const float* in, float* out, int dim) {
    extern __shared__ float rows[];
    const int t = threadIdx.x, count = blockDim.x * dim;
    for (int i = t; i < count; i += blockDim.x) rows[i] = in[blockIdx.x * count + i];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < dim; k++) sum = sum * 0.5f + rows[t * dim + k];
#if CHECK_LEVEL >= 2
    auto is_bad = [t, dim](int k) { return rows[t * dim + k] < 0; };
    for (int k = 0; k < dim; k++)
        if (is_bad(k)) sum = -1;
#endif
    out[blockIdx.x * blockDim.x + t] = sum;
}
void run(int dim) { score<<<4096, 64, 64 * dim * sizeof(float)>>>(IN, OUT, dim); }
int main() {
    for (Run r("profiled"); r.next();) run(32);
}
