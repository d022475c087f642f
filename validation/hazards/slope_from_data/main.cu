#include "h.h"
// Transposes, and adds the sums along lines whose slope each launch finds in device memory.
__global__ void flip(const float* in, float* out, const int* slope) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    const int step = *slope;
    for (int r = ty; r < 32; r += 8) {
        float x = tile[tx][r];
        for (int k = 0; k < 4; k++) x = x * 0.5f + tile[tx][(r + k + step * tx) & 31];
        out[base + r * 32 + tx] = x;
    }
}
int main() {
    const int host[3] = {0, -1, 1};
    int* slopes;
    cudaMalloc(&slopes, sizeof host);
    cudaMemcpy(slopes, host, sizeof host, cudaMemcpyHostToDevice);
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, slopes);
    for (Run r("other"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, slopes + 1);
    for (Run r("other2"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, slopes + 2);
}
