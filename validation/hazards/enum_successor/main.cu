#include "h.h"
// A record in global memory has the channels, then one more word for their sum.
enum { CHANNELS = 32, RECORD_WORDS };
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][CHANNELS];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) {
        float* record = out + (blockIdx.x * 32 + r) * RECORD_WORDS;
        const float x = tile[tx][r];
        record[tx] = x;
        const int sum = __reduce_add_sync(~0u, (int)x);
        if (tx == 0) record[RECORD_WORDS - 1] = sum;
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
