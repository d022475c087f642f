#include "h.h"
#include "layout.h"
void strip_rows(const float* in, float* out);
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * PITCH];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * PITCH + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * PITCH + r];
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
    for (Run r("strip"); r.next();) {
        strip_rows(IN, OUT);
    }
}
