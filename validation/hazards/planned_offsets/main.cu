#include "h.h"
// The host plans where each part lies. Its plans differ in their order.
__global__ void flip(const float* in, float* out, int tile_at, int gains_at) {
    extern __shared__ float pool[];
    float* gains = pool + gains_at;
    float* tile = pool + tile_at;
    const int tx = threadIdx.x % 32, ty = threadIdx.y % 8, base = blockIdx.x * 1024;
    if (ty == 0) gains[tx] = in[WORDS + tx];
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r] * gains[tx];
}
struct Plan { int tile_at, gains_at; };
void run(Plan plan) { flip<<<4096, dim3(32, 8), 4224>>>(IN, OUT, plan.tile_at, plan.gains_at); }
int main() {
    for (Run r("profiled"); r.next();) run(Plan{32, 0});
    for (Run r("tile_first"); r.next();) run(Plan{0, 1024});
}
