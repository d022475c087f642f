#include "h.h"
#ifndef N
#define N 32
#endif
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[N][N];
    const int tx = threadIdx.x, base = blockIdx.x * N * N;
    for (int r = threadIdx.y; r < N; r += 8)
        if (tx < N) tile[r][tx] = in[base + r * N + tx];
    __syncthreads();
    for (int r = threadIdx.y; r < N; r += 8)
        if (tx < N) out[base + r * N + tx] = tile[tx][r];
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
}
