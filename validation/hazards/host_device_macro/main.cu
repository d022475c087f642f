#include "h.h"
#include "tree.h"
__global__ void tree(const float* in, float* out) {
    __shared__ float part[1024];
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    part[t] = in[base + t];
    part[t + 512] = in[base + t + 512];
    for (int step = 1; step < 1024; step *= 2) {
        __syncthreads();
        const int i = 2 * step * t;
        if (i < 1024) merge(part, i, i + step);
    }
    __syncthreads();
    out[base + t] = part[t];
}
int main() {
    for (Run r("profiled"); r.next();) tree<<<blocks_for(WORDS), 512>>>(IN, OUT);
}
