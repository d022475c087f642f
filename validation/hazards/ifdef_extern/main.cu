#include "h.h"
#ifdef SNAPSHOT
__device__ void snapshot(float* to, int count) {
    extern __shared__ float whole[];
    for (int i = threadIdx.x; i < count; i += blockDim.x) to[i] = whole[i];
}
#endif
__global__ void score(const float* in, float* out, int dim) {
    extern __shared__ float rows[];
    const int t = threadIdx.x;
    const float* mine = in + (size_t)blockIdx.x * blockDim.x * dim;
    for (int r = 0; r < blockDim.x; r++)
        for (int k = t; k < dim; k += blockDim.x) rows[r * dim + k] = mine[r * dim + k];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < dim; k++) sum = sum * 0.5f + rows[t * dim + k];
#ifdef SNAPSHOT
    if (blockIdx.x == 0) snapshot(out + WORDS, blockDim.x * dim);
#endif
    out[blockIdx.x * blockDim.x + t] = sum;
}
void run(int dim) { score<<<4096, 32, 32 * dim * sizeof(float)>>>(IN, OUT, dim); }
int main() {
    for (Run r("profiled"); r.next();) {
        run(32);
    }
}
