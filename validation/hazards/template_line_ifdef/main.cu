#include "h.h"
#ifdef ANY_OUTPUT
template <typename Output>
#else
typedef float Output;
#endif
__global__ void flip(const float* in, Output* out) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * (sizeof(tile) / sizeof(tile[0][0]));
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
