#include "h.h"
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
// A background launch fills its 48 KB with unused dynamic memory, so that few of its blocks share an SM.
template <class... Arguments> void in_background(void (*kernel)(Arguments...), Arguments... arguments) {
    kernel<<<4096, dim3(32, 8), 44 * 1024>>>(arguments...);
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
    for (Run r("background"); r.next();) {
        in_background(flip, (const float*)IN, OUT);
    }
}
