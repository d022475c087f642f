#include "h.h"
// Each thread compares its row with the one `shift` rows on, clamped to the tile.
__global__ void score(const float* in, float* out, int dim, int shift) {
    extern __shared__ float rows[];
    const float* mine = in + (size_t)blockIdx.x * 32 * dim;
    for (int r = 0; r < 32; r++)
        for (int k = threadIdx.x; k < dim; k += 32) rows[r * dim + k] = mine[r * dim + k];
    __syncthreads();
    if (threadIdx.x < 32) {
        const int t = threadIdx.x;
        const int other = min(max(t + shift, 0), 31);
        const float* theirs = rows + other * dim;
        float sum = 0;
        for (int k = 0; k < dim; k++) sum = sum * 0.5f + rows[t * dim + k] - theirs[k];
        out[blockIdx.x * 32 + t] = sum;
    }
}
void run(int dim, int shift) { score<<<4096, 32, 32 * dim * sizeof(float)>>>(IN, OUT, dim, shift); }
struct Job { const char* label; int mode; };
const std::vector<Job> jobs = {{"profiled", 1}, {"backwards", -2}};
int main() {
    for (size_t j = 0; j < jobs.size(); j++) {
        const int mode = jobs[j].mode;
        for (Run r(jobs[j].label); r.next();) run(32, mode);
    }
}
