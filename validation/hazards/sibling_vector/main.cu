#include "h.h"
#ifdef WIDE
typedef float4 chunk;
#else
typedef float chunk;
#endif
struct alignas(16) Stage { float tile[30][32]; float bias[32]; };
__global__ void flip(const float* in, float* out) {
    __shared__ Stage s;
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 30; r += 8) s.tile[r][tx] = in[base + r * 32 + tx];
    if (ty == 0 && tx < 128 / sizeof(chunk)) reinterpret_cast<chunk*>(s.bias)[tx] = reinterpret_cast<const chunk*>(in + WORDS)[tx];
    __syncthreads();
    if (tx < 30) {
        const float* row = s.tile[tx];
        for (int c = ty; c < 32; c += 8) out[base + c * 30 + tx] = row[c] + s.bias[c];
    }
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
}
