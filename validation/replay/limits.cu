// Occupancy under a carve-out, before and after a padding, and wgmma in several shapes.
#include <cstdint>
#include <initializer_list>

template <int PITCH>
__global__ void column(float* out) {
    __shared__ float tile[120][PITCH];
    for (int y = threadIdx.x / 32; y < 120; y += 4) tile[y][threadIdx.x % 32] = y;
    __syncthreads();
    out[blockIdx.x * 128 + threadIdx.x] = tile[threadIdx.x % 120][blockIdx.x % 32];
}

#define ACCUMULATORS "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
#define MORE(n) "+r"(d[n]), "+r"(d[n + 1]), "+r"(d[n + 2]), "+r"(d[n + 3])
#define PRODUCT(name, text, ...)                                                       \
    __global__ void name(float* out) {                                                 \
        __shared__ __align__(1024) uint32_t tiles[4096];                               \
        for (int i = threadIdx.x; i < 4096; i += 128) tiles[i] = 0;                    \
        __syncthreads();                                                               \
        const uint64_t descriptor = __cvta_generic_to_shared(tiles) >> 4 | 8ull << 16 | 16ull << 32; \
        uint32_t d[12] = {};                                                           \
        asm volatile("wgmma.fence.sync.aligned;");                                     \
        asm volatile("wgmma.mma_async.sync.aligned." text : __VA_ARGS__ : "l"(descriptor) : "memory"); \
        asm volatile("wgmma.commit_group.sync.aligned;");                              \
        asm volatile("wgmma.wait_group.sync.aligned 0;" : __VA_ARGS__ : : "memory");   \
        out[threadIdx.x] = d[0] + d[11];                                               \
    }

PRODUCT(half_8, "m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %4, 1, 1, 1, 0, 0;", ACCUMULATORS)
PRODUCT(half_24, "m64n24k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11}, %12, %12, 1, 1, 1, 0, 0;", ACCUMULATORS, MORE(4), MORE(8))
PRODUCT(tf32_16, "m64n16k8.f32.tf32.tf32 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %8, 1, 1, 1;", ACCUMULATORS, MORE(4))
PRODUCT(byte_16, "m64n16k32.s32.s8.s8 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %8, 1;", ACCUMULATORS, MORE(4))

int main() {
    float* out;
    cudaMalloc(&out, 4096 * 128 * sizeof(float));
    for (int percent : {-1, 25, 50}) {
        for (auto kernel : {column<32>, column<33>}) {
            cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, percent);
            kernel<<<4096, 128>>>(out);
        }
    }
    for (auto kernel : {half_8, half_24, tf32_16, byte_16}) kernel<<<64, 128>>>(out);
    return cudaDeviceSynchronize() != cudaSuccess;
}
