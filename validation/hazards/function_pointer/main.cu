#include "h.h"
// The epilogue is a function pointer, which a small kernel fetches. It finds the tile in dynamic shared memory itself.
extern __shared__ float tile[];
using Epilogue = float (*)(int);
__device__ float mirrored(int t) { return tile[1023 - t]; }
__device__ float plain(int t) { return t; }
__global__ void fetch(Epilogue* to, int kind) { *to = kind ? mirrored : plain; }
__global__ void flip(const float* in, float* out, const Epilogue* epilogue) {
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    if (epilogue) out[WORDS + blockIdx.x * 256 + t] = (*epilogue)(t);
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT, nullptr);
    Epilogue* epilogue;
    cudaMalloc(&epilogue, sizeof(Epilogue));
    fetch<<<1, 1>>>(epilogue, 1);
    for (Run r("mirrored"); r.next();) flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT, epilogue);
}
