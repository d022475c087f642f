#include "h.h"
// Two trees of sums. Odd blocks then walk a pointer over both, and add up their partial sums.
__global__ void trees(const float* in, float* out) {
    __shared__ float part[2][512];
    const int t = threadIdx.x % 256, base = blockIdx.x * 1024;
    for (int s = 0; s < 2; s++) {
        part[s][t] = in[base + s * 512 + t];
        part[s][t + 256] = in[base + s * 512 + t + 256];
    }
    for (int step = 1; step < 512; step *= 2) {
        __syncthreads();
        const int i = 2 * step * t;
        if (i + step < 512)
            for (int s = 0; s < 2; s++) part[s][i] += part[s][i + step];
    }
    __syncthreads();
    float sum = part[0][t];
    if (blockIdx.x % 2) {
        auto* stage = part;
        for (int s = 0; s < 2; s++) {
            sum += (*stage)[t + 256];
            ++stage;
        }
    }
    out[base + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) trees<<<4096, 256>>>(IN, OUT);
}
