#include "h.h"
// The second stage reuses the tile's memory. In mode 2 it adds to what is there, and otherwise starts from zero.
__global__ void flip(const float* in, float* out, int mode) {
    extern __shared__ int memory[];
    auto tile = reinterpret_cast<int (*)[32]>(memory);
    unsigned* counts = reinterpret_cast<unsigned*>(memory);
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
    __syncthreads();
    const int t = ty * 32 + tx;
    if (mode != 2) counts[t] = 0;
    __syncthreads();
    atomicAdd(&counts[(int)in[WORDS + blockIdx.x * 256 + t] * 4], 1u);
    __syncthreads();
    out[WORDS + blockIdx.x * 256 + t] = counts[t];
}
struct Job { const char* label; int mode; };
const std::vector<Job> jobs = {{"profiled", 0}, {"other", 2}};
int main() {
    for (size_t j = 0; j < jobs.size(); j++) {
        const int mode = jobs[j].mode;
        for (Run r(jobs[j].label); r.next();) flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT, mode);
    }
}
