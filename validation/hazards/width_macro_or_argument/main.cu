#include "h.h"
// The usual build is specialised for one width. ANY_WIDTH takes it from the argument.
#ifdef ANY_WIDTH
#define WIDTH width
#else
#define WIDTH 32
#endif
__global__ void flip(const float* in, float* out, int width) {
    __shared__ float tile[1024];
    const int base = blockIdx.x * 1024;
    for (int r = threadIdx.y; r < WIDTH; r += 8)
        for (int c = threadIdx.x; c < WIDTH; c += 32) tile[r * WIDTH + c] = in[base + r * WIDTH + c];
    __syncthreads();
    for (int r = threadIdx.y; r < WIDTH; r += 8)
        for (int c = threadIdx.x; c < WIDTH; c += 32) out[base + r * WIDTH + c] = tile[c * WIDTH + r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 32);
}
