#include "h.h"
// The parameters are a matrix of weights, and for some layers four rows of biases after it. One loop loads them all.
__global__ void layer(const float* in, float* out, int dim, int count, int mode) {
    extern __shared__ float memory[];
    float* weights = memory;
    float* bias = weights + 32 * dim;
    const int t = threadIdx.x;
    for (int i = t; i < count; i += 32) weights[i] = in[blockIdx.x * 1152 + i];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < dim; k++) sum = sum * 0.5f + weights[t * dim + k];
    if (mode == 2) sum += bias[blockIdx.x % 4 * 32 + t];
    out[blockIdx.x * 32 + t] = sum;
}
void run(int dim, int mode) { layer<<<4096, 32, (32 * dim + 128) * sizeof(float)>>>(IN, OUT, dim, 32 * dim + (mode == 2 ? 128 : 0), mode); }
struct Job { const char* label; int mode; };
const std::vector<Job> jobs = {{"profiled", 0}, {"other", 2}};
int main() {
    for (size_t j = 0; j < jobs.size(); j++) {
        const int mode = jobs[j].mode;
        for (Run r(jobs[j].label); r.next();) run(32, mode);
    }
}
