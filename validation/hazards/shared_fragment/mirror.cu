#include "h.h"
__global__ void mirror(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[r * 32 + 31 - tx];
#include "diagonal.inc"
}
void run_mirror() { mirror<<<4096, dim3(32, 8)>>>(IN, OUT); }
