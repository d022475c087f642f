#include "h.h"
// A delay line. The last samples of the block before lie just ahead of this block's, so a lag reaches back into them.
__global__ void echo(const float* in, const int* lags, float* out) {
    extern __shared__ float pool[];
    float* history = pool;
    float* samples = pool + 64;
    const int t = threadIdx.x, base = 64 + blockIdx.x * 1024;
    history[t] = in[base - 64 + t];
    for (int i = t; i < 1024; i += 64) samples[i] = in[base + i];
    __syncthreads();
    float level = 0;
    for (int k = 0; k < 16; k++) level = level * 0.5f + samples[t * 16 + k];
    const int lag = lags[blockIdx.x];
    for (int i = t; i < 1024; i += 64) out[base + i] = level + 0.5f * samples[i - lag];
}
int main() {
    std::vector<int> host(4096);
    for (int b = 0; b < 4096; b++) host[b] = b % 64;
    int* lags;
    cudaMalloc(&lags, 4096 * sizeof(int));
    cudaMemcpy(lags, host.data(), 4096 * sizeof(int), cudaMemcpyHostToDevice);
    for (Run r("profiled"); r.next();) echo<<<4096, 64, 4352>>>(IN, lags, OUT);
}
