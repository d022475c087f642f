#include "h.h"
// The class has shared memory of its own. With 3072 words, the kernel takes just the 48 KB that need no opt-in.
template <int N> struct Mirror {
    static __device__ float of(const float* from, int t) {
        __shared__ float words[N];
        for (int i = t; i < N; i += 256) words[i] = from[i];
        __syncthreads();
        return words[N - 1 - t];
    }
};
template <int N> __global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][32];
    extern __shared__ float table[];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < 8192; i += 256) table[i] = i;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
    out[WORDS + blockIdx.x * 256 + t] = Mirror<N>::of(in + base, t) + table[(base + 255 - t) % 8192];
}
int main() {
    for (Run r("profiled"); r.next();) flip<512><<<4096, dim3(32, 8), 32768>>>(IN, OUT);
    for (Run r("long"); r.next();) flip<3072><<<4096, dim3(32, 8), 32768>>>(IN, OUT);
}
