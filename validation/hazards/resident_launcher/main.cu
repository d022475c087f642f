#include "h.h"
// Eight blocks fit on an SM. The project's launcher, in a file of its own, starts a grid whose blocks are all resident.
void launch_resident(const void* kernel, int blocks_per_sm, int threads, void** arguments);
__global__ void weigh(const float* in, float* out) {
    __shared__ float tile[220][32];
    const int t = threadIdx.x;
    for (int r = t / 32; r < 220; r += 7) tile[r][t % 32] = in[blockIdx.x * 1024 + r * 32 + t % 32];
    __syncthreads();
    float sum = 0;
    const float* row = tile[t % 220];
#pragma unroll 1
    for (int c = 0; c < 32; c++) sum = sum * 0.5f + row[c];
    out[blockIdx.x * 224 + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) weigh<<<2048, 224>>>(IN, OUT);
    void* arguments[] = {&IN, &OUT};
    for (Run r("resident"); r.next();) launch_resident((const void*)weigh, 8, 224, arguments);
}
