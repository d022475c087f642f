#include "h.h"
// A cluster has eight blocks, and each thread keeps one running sum for each of them.
constexpr int PEERS = 8;
__global__ void __cluster_dims__(PEERS, 1, 1) spread(const float* in, float* out) {
    __shared__ float sums[256][PEERS];
    const int t = threadIdx.x, base = blockIdx.x * 256;
    const float x = in[base + t];
#pragma unroll 1
    for (int k = 0; k < 8; k++) sums[t][k] = x + k;
    __syncthreads();
    float y = 0;
#pragma unroll 1
    for (int k = 0; k < 16; k++) y = y * 0.5f + sums[(t + k) & 255][k & 7];
    out[base + t] = y;
}
int main() {
    for (Run r("profiled"); r.next();) spread<<<4096, 256>>>(IN, OUT);
}
