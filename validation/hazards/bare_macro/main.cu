#include "h.h"
#define TILE 28
#define HALO 2
#define WIDTH TILE + 2 * HALO
__global__ void flip(const float* in, float* out, int mode) {
    __shared__ float tile[32][WIDTH];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    if (mode == 2) {
        const float* flat = &tile[0][0];
        for (int i = ty * 32 + tx; i < 1024; i += 256) out[base + i] = flat[1023 - i];
    } else {
        for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
    }
}
struct Job { const char* label; int mode; };
const std::vector<Job> jobs = {{"profiled", 0}, {"other", 2}};
int main() {
    for (size_t j = 0; j < jobs.size(); j++) {
        const int mode = jobs[j].mode;
        for (Run r(jobs[j].label); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, mode);
    }
}
