#include "h.h"
// Some blocks have a reference tile in a cache in global memory. The others use their own tile.
struct Cache {
    const float* tiles;
    int count;
    __device__ bool find(int key, const float** found) const {
        if (key >= count) return false;
        *found = tiles + key * 1024;
        return true;
    }
};
__global__ void flip(const float* in, float* out, Cache cache) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const float* reference = nullptr;
    if (!cache.find(blockIdx.x, &reference)) reference = tile;
    out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = reference[(ty + 8) * 32 + tx];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, Cache{IN + WORDS, 0});
    for (Run r("cached"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, Cache{IN + WORDS, 1000});
}
