#include "h.h"
struct Stage {
    float tile[32][32];
};
constexpr size_t STAGE_BYTES = sizeof(Stage);
__global__ void flip(const float* in, float* out) {
    extern __shared__ char memory[];
    Stage& stage = *reinterpret_cast<Stage*>(memory);
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) stage.tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = stage.tile[tx][r];
}
int main() {
    const size_t bytes = WORDS * sizeof(float);
    for (Run r("profiled"); r.next();) flip<<<bytes / STAGE_BYTES, dim3(32, 8), STAGE_BYTES>>>(IN, OUT);
}
