#include "h.h"
#ifndef N
#define N 32
#endif
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[N * N];
    const int base = blockIdx.x * N * N;
    for (int i = threadIdx.y * 32 + threadIdx.x; i < N * N; i += 256) tile[i] = in[base + i];
    __syncthreads();
    for (int r = threadIdx.y; r < N; r += 8)
        for (int c = threadIdx.x; c < N; c += 32) out[base + r * N + c] = tile[c * N + r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
