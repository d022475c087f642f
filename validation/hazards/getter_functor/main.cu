#include "h.h"
__device__ float* workspace() {
    extern __shared__ float memory[];
    return memory;
}
struct Diagonal {
    int dim;
    __device__ float operator()(int i) const { return workspace()[i * dim + i % dim]; }
};
__global__ void score(const float* in, float* out, int dim, int mode) {
    float* rows = workspace();
    const int t = threadIdx.x;
    const float* mine = in + (size_t)blockIdx.x * blockDim.x * dim;
    for (int r = 0; r < blockDim.x; r++)
        for (int k = t; k < dim; k += blockDim.x) rows[r * dim + k] = mine[r * dim + k];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < dim; k++) sum = sum * 0.5f + rows[t * dim + k];
    if (mode == 2) sum -= Diagonal{dim}(t);
    out[blockIdx.x * blockDim.x + t] = sum;
}
void run(int dim, int mode) { score<<<4096, 32, 32 * dim * sizeof(float)>>>(IN, OUT, dim, mode); }
struct Job { const char* label; int mode; };
const std::vector<Job> jobs = {{"profiled", 0}, {"other", 2}};
int main() {
    for (size_t j = 0; j < jobs.size(); j++) {
        const int mode = jobs[j].mode;
        for (Run r(jobs[j].label); r.next();) run(32, mode);
    }
}
