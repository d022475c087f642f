#include "h.h"
template <class T> __device__ void clear_row(T* row, int lane) { row[lane] = 0; }
__device__ void clear_row(unsigned* row, int lane) {
    if (lane < 8) reinterpret_cast<uint4*>(row)[lane] = make_uint4(0, 0, 0, 0);
}
__global__ void flip(const float* in, float* out, int mode) {
    __shared__ __align__(16) uint32_t tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) {
        if (mode == 2 && r % 2 == 1) clear_row(&tile[r][0], tx);  // One field of an interlaced frame.
        else tile[r][tx] = in[base + r * 32 + tx];
    }
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
struct Job { const char* label; int mode; };
const std::vector<Job> jobs = {{"profiled", 0}, {"other", 2}};
int main() {
    for (size_t j = 0; j < jobs.size(); j++) {
        const int mode = jobs[j].mode;
        for (Run r(jobs[j].label); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, mode);
    }
}
