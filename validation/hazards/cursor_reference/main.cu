#include "h.h"
// A cursor moves a position that its owner keeps.
struct Cursor {
    int& position;
    __device__ explicit Cursor(int& p) : position(p) {}
    __device__ void skip(int cells) { position += cells; }
};
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[1024];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < sizeof(tile) / sizeof(float); i += 256) tile[i] = in[base + i];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    int at;
    auto cursor = Cursor(at);
    at = 0;
    cursor.skip((int)in[WORDS + blockIdx.x * 256 + t] * 16);
    out[WORDS + blockIdx.x * 256 + t] = tile[at];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
