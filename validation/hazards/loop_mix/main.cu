#include "h.h"
// Transposes, then runs some rounds of a product with the tile's rows.
__global__ void flip(const float* in, float* out, int rounds) {
    __shared__ __align__(16) float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) {
        float x = tile[tx][r];
#pragma unroll 1
        for (int n = 0; n < rounds; n++) {
            const float* row = tile[(r + n) & 31];
#pragma unroll
            for (int k = 0; k < 32; k++) x = x * 0.5f + row[k];
        }
        out[base + r * 32 + tx] = x;
    }
}
struct Job { const char* label; int mode; };
const std::vector<Job> jobs = {{"profiled", 0}, {"rounds16", 16}};
int main() {
    for (size_t j = 0; j < jobs.size(); j++) {
        const int mode = jobs[j].mode;
        for (Run r(jobs[j].label); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, mode);
    }
}
