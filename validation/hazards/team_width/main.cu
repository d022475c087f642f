#include "h.h"
// A team of blockDim.x lanes shares each row. The pitch of 40 suits teams of 8.
__global__ void weigh(const float* in, float* out) {
    __shared__ float rows[64][40];
    const int lane = threadIdx.x, team = threadIdx.y, t = team * blockDim.x + lane, threads = blockDim.x * blockDim.y;
    for (int i = t; i < 2048; i += threads) rows[i / 32][i % 32] = in[blockIdx.x * 1024 + i];
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int n = 0; n < 8; n++) {
#pragma unroll
        for (int k = 0; k < 16; k++) sum = sum * 0.5f + rows[(team + n * 4) & 63][(lane & 7) + k];
    }
    out[blockIdx.x * threads + t] = sum;
}
void run(int lanes) { weigh<<<4096, dim3(lanes, 64)>>>(IN, OUT); }
int main() {
    for (Run r("profiled"); r.next();) run(1);
    for (Run r("teams8"); r.next();) run(getenv("LANES") ? atoi(getenv("LANES")) : 8);
}
