#include "h.h"
// A tree of sums, then a look-up at a fraction of the array.
__global__ void tree(const float* in, float* out) {
    __shared__ float sums[1024];
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    sums[t] = in[base + t];
    sums[t + 512] = in[base + t + 512];
    for (int step = 1; step < 1024; step *= 2) {
        __syncthreads();
        const int i = 2 * step * t;
        if (i < 1024) sums[i] += sums[i + step];
    }
    __syncthreads();
    const float fraction = in[WORDS + blockIdx.x] / 65.0f;
    const int at = fraction * 1024;
    const float picked = sums[at];
    out[base + t] = sums[t] / (sizeof(sums) / sizeof(float)) - picked;
}
int main() {
    for (Run r("profiled"); r.next();) {
        tree<<<4096, 512>>>(IN, OUT);
    }
}
