#include "h.h"
void fold_again(const float* in, float* out);
__global__ void fold_kernel(const float* in, float* out) {
    extern __shared__ float memory[];
    auto tile = reinterpret_cast<float (*)[32]>(memory);
    const int t = threadIdx.x, base = blockIdx.x % 2048 * 4096;
    for (int i = t; i < 4096; i += 128) tile[i / 32][i % 32] = in[base + i];
    __syncthreads();
    const float* row = tile[t];
    float sum = 0;
    for (int k = 0; k < 32; k++) sum = sum * 0.5f + row[k];
    out[blockIdx.x * 128 + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) {
        fold_kernel<<<4096, 128, 16384>>>(IN, OUT);
    }
    for (Run r("from_table"); r.next();) {
        fold_again(IN, OUT);
    }
}
