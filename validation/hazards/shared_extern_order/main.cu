#include "h.h"
// A class finds the dynamic shared memory itself, as in CUDA's samples. A threshold turns on a second output of the odd blocks, which uses it.
template <typename T> struct SharedMemory {
    __device__ T* get() const {
        extern __align__(sizeof(T)) __shared__ unsigned char bytes[];
        return reinterpret_cast<T*>(bytes);
    }
};
__global__ void flip(const float* in, float* out, float threshold) {
    extern __shared__ float tile[];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    if (threshold > 0.5f && blockIdx.x % 2) {
        const float* cells = SharedMemory<float>().get();
        out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = fmaxf(threshold, cells[(ty + 8) * 32 + tx]);
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT, 0.f);
    for (Run r("clipped"); r.next();) flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT, 8.f);
}
