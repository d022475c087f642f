#include "h.h"
// The kernel asks how much dynamic memory it was given, and takes that as the size of a record in global memory.
__device__ unsigned dynamic_bytes() {
    unsigned bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}
__global__ void flip(const float* in, float* out) {
    extern __shared__ float tile[];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * (dynamic_bytes() / sizeof(float));
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT);
}
