// Kernels of traps.cu with their printed fixes typed in, each at several values of what the fix claims to hold for.
// Each writes what the unchanged kernel writes, which main checks.
#include <cstdio>
#include <vector>

constexpr int BLOCKS = 1024, THREADS = 256;

template <bool FIXED>
__global__ void box_sum(const float* in, float* out, int width) {
    extern __shared__ float patch[];
    const int side = 16 + width - 1, pitch = FIXED ? side + ((16 - side) & 31) : side;
    const int thread = threadIdx.y * 16 + threadIdx.x;
    for (int i = thread; i < side * side; i += THREADS) patch[i / side * pitch + i % side] = in[i];
    __syncthreads();
    float sum = 0;
    for (int dy = 0; dy < width; ++dy)
        for (int dx = 0; dx < width; ++dx) sum += patch[(threadIdx.y + dy) * pitch + threadIdx.x + dx];
    out[blockIdx.x * THREADS + thread] = sum;
}

template <bool FIXED>
__global__ void any_step(const float* in, float* out, int step) {
    __shared__ float values[4096];
    const auto at = [](int i) { return FIXED ? i ^ ((i >> 5) & 1) : i; };
    for (int i = threadIdx.x; i < 4096; i += THREADS) values[at(i)] = in[i];
    __syncthreads();
    out[blockIdx.x * THREADS + threadIdx.x] = values[at(threadIdx.x * step)];
}

template <bool FIXED>
__global__ void two_arrays(const float*, float* out, int) {
    __shared__ float4 left[72], right[72];
    const auto at = [](int i) { return FIXED ? i + (i >> 3) : i; };
    left[at(threadIdx.x)] = make_float4(threadIdx.x, 1, 2, 3);
    right[at(threadIdx.x)] = make_float4(4, threadIdx.x, 5, 6);
    __syncthreads();
    const float4 a = left[at(threadIdx.x % 32 / 8 * 8)], b = right[at(threadIdx.x % 8 * 2)];
    out[blockIdx.x * 64 + threadIdx.x] = a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

// Rows of 8 chunks, padded to 9 or else swizzled. cp.async fills them, and lanes read a column of chunks.
template <bool FIXED>
__global__ void copy_rows(const float* in, float* out, int pitch) {
    __shared__ __align__(128) float4 tile[32 * (FIXED ? 8 : 9)];
    const auto at = [](int y, int x) { return FIXED ? y * 8 + (x ^ (y & 7)) : y * 9 + x; };
    const int row = threadIdx.x / 8, chunk = threadIdx.x % 8;
    const unsigned to = __cvta_generic_to_shared(&tile[at(row, chunk)]);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(in + row * pitch + chunk * 4) : "memory");
    asm volatile("cp.async.commit_group;\ncp.async.wait_group 0;" ::: "memory");
    __syncthreads();
    const float4 v = tile[at(threadIdx.x % 32, threadIdx.x / 32)];
    out[blockIdx.x * THREADS + threadIdx.x] = v.x + v.y * v.z + v.w;
}

using Kernel = void (*)(const float*, float*, int);
float *input, *output;

std::vector<float> result(Kernel kernel, dim3 block, int bytes, int argument) {
    std::vector<float> host(BLOCKS * block.x * block.y);
    kernel<<<BLOCKS, block, bytes>>>(input, output, argument);
    cudaMemcpy(host.data(), output, host.size() * sizeof(float), cudaMemcpyDeviceToHost);
    return host;
}

bool agree(Kernel before, Kernel after, dim3 block, int argument, int bytes_before = 0, int bytes_after = 0) {
    const std::vector<float> expected = result(before, block, bytes_before, argument);
    return result(after, block, bytes_after, argument) == expected;
}

int main() {
    std::vector<float> host(1 << 20);
    for (size_t i = 0; i < host.size(); i++) host[i] = i % 1021;
    cudaMalloc(&input, host.size() * sizeof(float));
    cudaMalloc(&output, host.size() * sizeof(float));
    cudaMemcpy(input, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice);

    bool right = true;
    for (int width : {9, 4, 21}) {
        const int side = 16 + width - 1, pitch = side + ((16 - side) & 31);
        right &= agree(box_sum<false>, box_sum<true>, dim3(16, 16), width, side * side * 4, side * pitch * 4);
    }
    for (int step : {2, 6, 10, 14}) right &= agree(any_step<false>, any_step<true>, THREADS, step);
    right &= agree(two_arrays<false>, two_arrays<true>, 64, 0);
    for (int pitch : {1024, 1028}) right &= agree(copy_rows<false>, copy_rows<true>, THREADS, pitch);
    printf(right ? "all results agree\n" : "results differ\n");
    return !right || cudaDeviceSynchronize() != cudaSuccess;
}
