// Sinkhorn balancing: scales rows and columns of positive 64x64 matrices in turn so that each sums to one.
#include <cuda_pipeline.h>
#include "harness.h"

#define N 64
#define IDX(r, c) ((r) * N + (c))

__global__ void sinkhorn(const float* in, float* out, int iters)
{
    __shared__ __align__(16) float P[N * N];
    int t = threadIdx.x;
    in += blockIdx.x * N * N;
    out += blockIdx.x * N * N;

#if __CUDA_ARCH__ >= 800
    for (int r = t / 16; r < N; r += N / 16)
        __pipeline_memcpy_async(&P[IDX(r, t % 16 * 4)], &in[IDX(r, t % 16 * 4)], 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
#else
    for (int r = 0; r < N; r++) P[IDX(r, t)] = in[IDX(r, t)];
#endif
    __syncthreads();

    for (int it = 0; it < iters; it++) {
        float sum = 0;
        for (int c = 0; c < N; c++) sum += P[IDX(t, c)];
        float scale = 1.0f / sum;
        for (int c = 0; c < N; c++) P[IDX(t, c)] *= scale;
        __syncthreads();

        sum = 0;
        for (int r = 0; r < N; r++) sum += P[IDX(r, t)];
        scale = 1.0f / sum;
        for (int r = 0; r < N; r++) P[IDX(r, t)] *= scale;
        __syncthreads();
    }
    for (int r = 0; r < N; r++) out[IDX(r, t)] = P[IDX(r, t)];
}

void balance(const float* in, float* out, int batch, int iters) { sinkhorn<<< batch, N >>>(in, out, iters); }

static void balance_and_check(int batch, int iters)
{
    auto cost = harness::random<float>(batch * 4096, 1, 1000, 27);
    harness::Buffer<float> in(cost), out(cost.size());
    harness::run([&] { balance(in.ptr, out.ptr, batch, iters); });
    auto got = out.fetch();
    for (int b = 0; b < batch; b += 23) {
        std::vector<double> m(cost.data() + b * 4096, cost.data() + (b + 1) * 4096);
        for (int half_step = 0; half_step < 2 * iters; half_step++) {
            double sums[64] = {};
            for (int i = 0; i < 4096; i++) sums[half_step % 2 ? i % 64 : i / 64] += m[i];
            for (int i = 0; i < 4096; i++) m[i] /= sums[half_step % 2 ? i % 64 : i / 64];
        }
        for (int i = 0; i < 4096; i++) harness::expect_near(got[b * 4096 + i], m[i], 1e-4 * m[i]);
    }
}

int main()
{
    harness::begin("sinkhorn");
    balance_and_check(2048, 12);
    if (harness::bench()) balance_and_check(47, 1);
    return harness::finish();
}
