#include "h.h"
// The scaled copy follows the input, or replaces it for shapes where both do not fit.
__global__ void normalise(const float* in, float* out, int dim, int has_room) {
    extern __shared__ float pool[];
    const int t = threadIdx.x, count = blockDim.x * dim, base = blockIdx.x * count;
    float* rows = pool;
    float* scaled = pool + has_room * count;
    for (int i = t; i < count; i += blockDim.x) rows[i] = in[base + i];
    __syncthreads();
    float top = 0;
    for (int k = 0; k < dim; k++) top = fmaxf(top * 0.5f, rows[t * dim + k]);
    __syncthreads();
    for (int i = t; i < count; i += blockDim.x) scaled[i] = rows[i] * 0.25f + top;
    __syncthreads();
    for (int i = t; i < count; i += blockDim.x) out[base + i] = scaled[count - 1 - i];
}
void run(int dim, int threads) {
    const int count = dim * threads, has_room = 2 * count * sizeof(float) <= 48 * 1024;
    normalise<<<WORDS / count, threads, (1 + has_room) * count * sizeof(float)>>>(IN, OUT, dim, has_room);
}
int main() {
    for (Run r("profiled"); r.next();) run(32, 32);
    for (Run r("other"); r.next();) run(160, 48);
}
