#include "h.h"
#ifndef N
#define N 32
#endif
constexpr int TABLE = 8192;
// With N = 64, the tile and the table take just the 48 KB that need no opt-in.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[N][N];
    extern __shared__ float table[];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * N * N;
    for (int r = ty; r < N; r += 8)
        for (int c = tx; c < N; c += 32) tile[r][c] = in[base + r * N + c];
    for (int i = ty * 32 + tx; i < TABLE; i += 256) table[i] = i;
    __syncthreads();
    for (int r = ty; r < N; r += 8)
        for (int c = tx; c < N; c += 32) out[base + r * N + c] = tile[c][r] + table[(base + r * N + c) % TABLE];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<WORDS / (N * N), dim3(32, 8), TABLE * sizeof(float)>>>(IN, OUT);
}
