#include "h.h"
// A persistent kernel with as many blocks as fit. A second kernel adds up the blocks' sums, in order.
__global__ void weigh(const float* in, float* partial, int tiles) {
    __shared__ float tile[220][32];
    const int t = threadIdx.x;
    float sum = 0;
    for (int n = blockIdx.x; n < tiles; n += gridDim.x) {
        for (int r = t / 32; r < 220; r += 7) tile[r][t % 32] = in[n * 1024 + r * 32 + t % 32];
        __syncthreads();
        const float* row = tile[t % 220];
#pragma unroll 1
        for (int c = 0; c < 32; c++) sum += row[c] * 0.013f;
        __syncthreads();
    }
    partial[blockIdx.x * 224 + t] = sum;
}
__global__ void total(const float* partial, float* out, int blocks) {
    float sum = 0;
    for (int b = 0; b < blocks; b++) sum += partial[b * 224 + threadIdx.x];
    out[threadIdx.x] = sum;
}
int main() {
    int per_sm, sms;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, weigh, 224, 0);
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    float* partial;
    cudaMalloc(&partial, per_sm * sms * 224 * sizeof(float));
    for (Run r("profiled"); r.next();) {
        weigh<<<per_sm * sms, 224>>>(IN, partial, 2048);
        total<<<1, 224>>>(partial, OUT, per_sm * sms);
    }
}
