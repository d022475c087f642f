#include "h.h"
__global__ void fold(const float* in, float* out, int tiles) {
    __shared__ float tile[192][32];
    const int t = threadIdx.x;
    float sum = 0;
    for (int n = blockIdx.x; n < tiles; n += gridDim.x) {
        for (int i = t; i < 192 * 32; i += 96) tile[i / 32][i % 32] = in[n % 256 * 192 * 32 + i];
        __syncthreads();
        for (int r = t; r < 192; r += 96) {
            const float* row = tile[r];
            for (int k = 0; k < 32; k++) sum = sum * 0.5f + row[k];
        }
        __syncthreads();
    }
    out[blockIdx.x * 96 + t] = sum;
}
// Nine blocks of this kernel fit on an SM of an H100 or H200.
void launch_resident(int sms) {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t config{dim3(9 * sms), dim3(96), 0, nullptr, &attribute, 1};
    cudaLaunchKernelEx(&config, fold, (const float*)IN, OUT, 4096);
}
int main() {
    int sms = 0;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    for (Run r("profiled"); r.next();) {
        fold<<<4096, 96>>>(IN, OUT, 4096);
    }
    for (Run r("cooperative"); r.next();) {
        launch_resident(sms);
    }
}
