#include "h.h"
__global__ void score(const float* in, float* out, int dim, int blocks) {
    extern __shared__ float rows[];
    const int t = threadIdx.x, count = blockDim.x * dim;
#ifdef CHECKED
    if (blockIdx.x < blocks)
#endif
        for (int i = t; i < count; i += blockDim.x) rows[i] = in[blockIdx.x * count + i];
    __syncthreads();
    float top = 0;
    for (int k = 0; k < dim; k++) top = fmaxf(top * 0.5f, rows[t * dim + k]);
    out[blockIdx.x * blockDim.x + t] = top;
}
void run(int dim, int threads) {
    const int blocks = WORDS / (dim * threads);
    score<<<blocks, threads, dim * threads * sizeof(float)>>>(IN, OUT, dim, blocks);
}
int main() {
    for (Run r("profiled"); r.next();) run(32, 32);
    for (Run r("other"); r.next();) run(33, 64);
}
