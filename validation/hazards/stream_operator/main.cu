#include "h.h"
// A reader of packed 10-bit codes, used like a stream.
struct Reader {
    unsigned bits;
    __device__ Reader& operator>>(int& code) { code = bits & 1023; bits >>= 10; return *this; }
};
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[1024];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < sizeof(tile) / sizeof(float); i += 256) tile[i] = in[base + i];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    Reader reader{(unsigned)in[WORDS + blockIdx.x * 256 + t] * 2654435761u};
    int first = 0, second = 0;
    reader >> first >> second;
    out[WORDS + blockIdx.x * 256 + t] = tile[first] - tile[second];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
