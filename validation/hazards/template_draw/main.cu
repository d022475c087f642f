#include "h.h"
// The table takes all 48 KB. C++17 evaluates the subscripts from left to right, so the row is drawn first.
template <int N> __device__ unsigned below(unsigned& state) {
    state = state * 1664525u + 1013904223u;
    return (state >> 16) % N;
}
__global__ void sample(const float* in, float* out) {
    __shared__ float table[384][32];
    const int t = threadIdx.x, base = blockIdx.x * 384;
    const float x = in[base + t];
#pragma unroll 1
    for (int c = 0; c < 32; c++) table[t][c] = x + c;
    __syncthreads();
    unsigned state = (unsigned)x * 977u + t;
    out[base + t] = x > 61.f ? table[below<384>(state)][below<32>(state)] : table[383 - t][0];
}
int main() {
    for (Run r("profiled"); r.next();) sample<<<1024, 384>>>(IN, OUT);
}
