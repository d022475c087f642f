// Kernels whose counts invite a wrong cause, fix or estimate.
#include "harness.cuh"
#include "tensor_ops.cuh"

constexpr int BLOCKS = 4096, THREADS = 256;

// Many widths give 2 wavefronts a load. Only the true one gives the measured number of requests.
__global__ void box_sum(const float* in, float* out, int width) {
    extern __shared__ float patch[];
    const int pitch = 16 + width - 1, thread = threadIdx.y * 16 + threadIdx.x;
    for (int i = thread; i < pitch * pitch; i += THREADS) patch[i] = in[i];
    __syncthreads();
    float sum = 0;
    for (int dy = 0; dy < width; ++dy)
        for (int dx = 0; dx < width; ++dx) sum += patch[(threadIdx.y + dy) * pitch + threadIdx.x + dx];
    out[blockIdx.x * THREADS + thread] = sum;
}

// Each group of threads keeps its values behind as many zeros. Only the loop's count tells the group's size.
__global__ void group_prefix(const float* in, float* out, unsigned group) {
    __shared__ float sums[2 * THREADS];
    const unsigned first = threadIdx.x + (threadIdx.x & ~(group - 1)), own = first + group;
    sums[first] = 0;
    sums[own] = in[blockIdx.x * THREADS + threadIdx.x];
    for (unsigned back = 1; back < group; back *= 2) {
        __syncthreads();
        const float sum = sums[own] + sums[own - back];
        __syncthreads();
        sums[own] = sum;
    }
    __syncthreads();
    out[blockIdx.x * THREADS + threadIdx.x] = sums[own];
}

// Steps of 2, 6, 10 and 14 give the same counts, and nothing in the report tells them apart.
__global__ void any_step(const float* in, float* out, unsigned step) {
    __shared__ float values[4096];
    for (int i = threadIdx.x; i < 4096; i += THREADS) values[i] = in[i];
    __syncthreads();
    out[blockIdx.x * THREADS + threadIdx.x] = values[threadIdx.x * step];
}

// Data decides which lanes store, but not where.
template <bool SWIZZLED>
__global__ void compare_exchange(const uint32_t* in, uint32_t* out) {
    __shared__ uint32_t keys[2 * THREADS];
    const auto at = [](unsigned i) { return SWIZZLED ? i ^ (i >> 5 & 1) * 31 : i; };
    for (int i = threadIdx.x; i < 2 * THREADS; i += THREADS) keys[at(i)] = in[blockIdx.x * 2 * THREADS + i];
#pragma unroll 1
    for (int round = 0; round < 32; ++round) {
        __syncthreads();
        const unsigned left = 2 * threadIdx.x + round % 2, right = (left + 1) % (2 * THREADS);
        const uint32_t a = keys[at(left)], b = keys[at(right)];
        if (a > b) keys[at(left)] = b, keys[at(right)] = a;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < 2 * THREADS; i += THREADS) out[blockIdx.x * 2 * THREADS + i] = keys[at(i)];
}

// `left` conflicts in the hardware counter alone, since its lanes pair up; `right` has plain excess.
__global__ void two_arrays(float* out) {
    __shared__ float4 left[64], right[64];
    left[threadIdx.x] = make_float4(threadIdx.x, 1, 2, 3);
    right[threadIdx.x] = make_float4(4, threadIdx.x, 5, 6);
    __syncthreads();
    const float4 a = left[threadIdx.x % 32 / 8 * 8], b = right[threadIdx.x % 8 * 2];
    out[blockIdx.x * 64 + threadIdx.x] = a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

// One line, two arrays, two different conflicts.
__global__ void one_line(float* out) {
    __shared__ float p[THREADS], q[THREADS];
    p[threadIdx.x] = threadIdx.x;
    q[threadIdx.x] = blockIdx.x;
    __syncthreads();
    out[blockIdx.x * THREADS + threadIdx.x] = p[threadIdx.x % 32 * 8] * q[threadIdx.x % 32 * 2];
}

__constant__ int constant_row;

__global__ void constant_pitch(const float* in, float* out) {
    __shared__ float tile[32 * 40];
    for (int y = threadIdx.x / 32; y < 32; y += THREADS / 32) tile[y * constant_row + threadIdx.x % 32] = in[y * 32 + threadIdx.x % 32];
    __syncthreads();
    out[blockIdx.x * THREADS + threadIdx.x] = tile[threadIdx.x % 32 * constant_row + threadIdx.x / 32];
}

// A 64-bit remainder compiles to wide multiplies with carries.
__global__ void wide_remainder(const float* in, float* out) {
    __shared__ float tile[24][32];
    for (int i = threadIdx.x; i < 24 * 32; i += THREADS) tile[i / 32][i % 32] = in[i];
    __syncthreads();
    const size_t item = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    out[item] = tile[item % 24][threadIdx.x / 32];
}

// One warp on one SM: each conflict is on the critical path, though the GPU as a whole is idle.
template <int PITCH>
__global__ void one_warp(const float* in, float* out) {
    __shared__ float tile[32][PITCH];
    for (int y = 0; y < 32; ++y) tile[y][threadIdx.x] = in[y * 32 + threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < 16; ++round)
#pragma unroll 1
        for (int x = 1; x < 32; ++x) {
            __syncwarp();
            tile[threadIdx.x][x] = tile[threadIdx.x][x] * 0.5f + tile[(threadIdx.x + 1) % 32][x - 1];
        }
    __syncwarp();
    for (int y = 0; y < 32; ++y) out[y * 32 + threadIdx.x] = tile[y][threadIdx.x];
}

// cp.async.cg of a tile whose rows have CHUNKS × 16 bytes, PITCH × 16 apart in shared memory, from a source SHIFT chunks off a line.
template <int CHUNKS, int PITCH, int SHIFT>
__global__ void copy_rows(const float4* in, float* out) {
    __shared__ __align__(128) float4 tile[THREADS / CHUNKS * PITCH];
    const int row = threadIdx.x / CHUNKS, chunk = threadIdx.x % CHUNKS;
    float sum = 0;
#pragma unroll 1
    for (int step = 0; step < 16; ++step) {
        tc::cp_async(&tile[row * PITCH + chunk], &in[(blockIdx.x % 64 * 64 + row) * 512 + step * CHUNKS + chunk + SHIFT]);
        tc::cp_async_wait_all();
        __syncthreads();
        sum += reinterpret_cast<float*>(tile)[threadIdx.x % 16];
        __syncthreads();
    }
    out[blockIdx.x * THREADS + threadIdx.x] = sum;
}

// A 4-byte cp.async that transposes on the way in.
template <int PITCH>
__global__ void copy_transposing(const float* in, float* out) {
    __shared__ float tile[32][PITCH];
    const int x = threadIdx.x % 32, y = threadIdx.x / 32;
    float sum = 0;
#pragma unroll 1
    for (int step = 0; step < 16; ++step) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(tc::shared_address(&tile[x][y])),
                     "l"(&in[(blockIdx.x % 64 * 8 + y) * 1024 + step * 32 + x]) : "memory");
        tc::cp_async_wait_all();
        __syncthreads();
        sum += tile[y][x % 8];
        __syncthreads();
    }
    out[blockIdx.x * THREADS + threadIdx.x] = sum;
}

// The guard compiles to `@P0`, for which ncu 2025.3 gives a cp.async.cg no wavefronts at all.
__global__ void copy_guarded(const float4* in, float* out, uint32_t lanes) {
    __shared__ __align__(128) float4 tile[THREADS / 8 * 9];
    const int i = blockIdx.x * THREADS + threadIdx.x;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(
                     tc::shared_address(&tile[threadIdx.x / 8 * 9 + threadIdx.x % 8])), "l"(&in[i]), "r"(lanes >> threadIdx.x % 32 & 1)
                 : "memory");
    tc::cp_async_wait_all();
    __syncthreads();
    out[i] = reinterpret_cast<float*>(tile)[threadIdx.x % 32];
}

int main(int argc, char** argv) {
    using harness::run;
    harness::init(argc, argv);
    harness::Buffer<float> input(1 << 24, 1), output(1 << 22);
    const float* in = input.get();
    float* out = output.get();
    const int row = 32;
    harness::check(cudaMemcpyToSymbol(constant_row, &row, sizeof row), "cudaMemcpyToSymbol");

    run("box_sum", [&] { box_sum<<<BLOCKS, dim3(16, 16), 24 * 24 * sizeof(float)>>>(in, out, 9); });
    run("group_prefix", [&] { group_prefix<<<BLOCKS, THREADS>>>(in, out, 1); });
    run("group_prefix", [&] { group_prefix<<<BLOCKS, THREADS>>>(in, out, 4); });
    run("any_step", [&] { any_step<<<BLOCKS, THREADS>>>(in, out, 6); });
    run("compare_exchange", [&] { compare_exchange<false><<<BLOCKS, THREADS>>>(input.as<uint32_t>(), output.as<uint32_t>()); });
    run("compare_exchange", [&] { compare_exchange<true><<<BLOCKS, THREADS>>>(input.as<uint32_t>(), output.as<uint32_t>()); });
    run("two_arrays", [&] { two_arrays<<<BLOCKS, 64>>>(out); });
    run("one_line", [&] { one_line<<<BLOCKS, THREADS>>>(out); });
    run("constant_pitch", [&] { constant_pitch<<<BLOCKS, THREADS>>>(in, out); });
    run("wide_remainder", [&] { wide_remainder<<<BLOCKS, THREADS>>>(in, out); });
    run("one_warp", [&] { one_warp<32><<<1, 32>>>(in, out); });
    run("one_warp", [&] { one_warp<33><<<1, 32>>>(in, out); });
    run("copy_rows", [&] { copy_rows<8, 8, 0><<<BLOCKS, THREADS>>>(input.as<float4>(), out); });
    run("copy_rows", [&] { copy_rows<8, 9, 0><<<BLOCKS, THREADS>>>(input.as<float4>(), out); });
    run("copy_rows", [&] { copy_rows<8, 10, 0><<<BLOCKS, THREADS>>>(input.as<float4>(), out); });
    run("copy_rows", [&] { copy_rows<8, 8, 1><<<BLOCKS, THREADS>>>(input.as<float4>(), out); });
    run("copy_rows", [&] { copy_rows<4, 4, 0><<<BLOCKS, THREADS>>>(input.as<float4>(), out); });
    run("copy_transposing", [&] { copy_transposing<32><<<BLOCKS, THREADS>>>(in, out); });
    run("copy_transposing", [&] { copy_transposing<33><<<BLOCKS, THREADS>>>(in, out); });
    run("copy_guarded", [&] { copy_guarded<<<BLOCKS, THREADS>>>(input.as<float4>(), out, ~0u); });
}
