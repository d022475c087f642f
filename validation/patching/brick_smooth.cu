// Repeated recursive smoothing of 16x16x16 bricks of a volume along x, y and z.
#include "harness.h"

constexpr int B = 16;
constexpr int VOXELS = B * B * B;

__host__ __device__ inline float blend(float previous, float v) { return 0.125f * previous + 0.875f * v; }

__global__ void smooth_bricks(const float* __restrict__ in, float* __restrict__ out, int passes)
{
    __shared__ float brick[B][B][B];
    const int u = threadIdx.x, v = threadIdx.y;
    const int base = blockIdx.x * VOXELS + v * B + u;

    for (int z = 0; z < B; ++z) brick[z][v][u] = in[base + z * B * B];
    __syncthreads();

    for (int pass = 0; pass < passes; ++pass) {
        float carry = brick[v][u][0];
        for (int x = 1; x < B; ++x) brick[v][u][x] = carry = blend(carry, brick[v][u][x]);
        __syncthreads();
        carry = brick[v][0][u];
        for (int y = 1; y < B; ++y) brick[v][y][u] = carry = blend(carry, brick[v][y][u]);
        __syncthreads();
        carry = brick[0][v][u];
        for (int z = 1; z < B; ++z) brick[z][v][u] = carry = blend(carry, brick[z][v][u]);
        __syncthreads();
    }
    for (int z = 0; z < B; ++z) out[base + z * B * B] = brick[z][v][u];
}

static void smooth_and_check(int bricks, int passes)
{
    auto volume = harness::random<float>(bricks * VOXELS, 0, 255, 3);
    harness::Buffer<float> in(volume), out(volume.size());
    harness::run([&] { smooth_bricks<<<bricks, dim3(B, B)>>>(in.ptr, out.ptr, passes); });
    auto got = out.fetch();
    for (int b = 0; b < bricks; b += 31) {
        float* want = &volume[b * VOXELS];
        for (int pass = 0; pass < passes; ++pass)
            for (int step = 1; step < VOXELS; step *= B)
                for (int i = 0; i < VOXELS; ++i)
                    if (i / step % B > 0) want[i] = blend(want[i - step], want[i]);
        for (int i = 0; i < VOXELS; ++i) harness::expect_near(got[b * VOXELS + i], want[i], 0.01);
    }
}

int main()
{
    harness::begin("brick_smooth");
    smooth_and_check(1024, 24);
    if (harness::bench()) smooth_and_check(63, 3);
    return harness::finish();
}
