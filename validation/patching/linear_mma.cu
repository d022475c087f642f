// A linear layer, Y = X * transpose(W), with a two-stage cp.async pipeline, ldmatrix and mma.sync.
#include "harness.h"
#include "linear_mma.h"

constexpr int TILE_MN = 64, TILE_K = 64, STAGES = 2, THREADS = 128;

__global__ void __launch_bounds__(THREADS) linear_fwd(const half* X, const half* W, float* Y, int N, int K) {
  __shared__ alignas(128) half sX[STAGES][TILE_MN * TILE_K];
  __shared__ alignas(128) half sW[STAGES][TILE_MN * TILE_K];
  const int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
  const int m0 = blockIdx.y * TILE_MN, n0 = blockIdx.x * TILE_MN;

  auto prefetch = [&](int stage, int k0) {
    for (int chunk = threadIdx.x; chunk < TILE_MN * TILE_K / 8; chunk += THREADS) {
      const int row = chunk / (TILE_K / 8), col = chunk % (TILE_K / 8) * 8;
      cp_async_16(smem_u32(&sX[stage][row * TILE_K + col]), X + (m0 + row) * K + k0 + col);
      cp_async_16(smem_u32(&sW[stage][row * TILE_K + col]), W + (n0 + row) * K + k0 + col);
    }
  };

  float acc[TILE_MN / 8][4] = {};
  prefetch(0, 0);
  for (int k0 = 0, stage = 0; k0 < K; k0 += TILE_K, stage ^= 1) {
    cp_async_wait_all();
    __syncthreads();
    if (k0 + TILE_K < K) prefetch(stage ^ 1, k0 + TILE_K);
#pragma unroll
    for (int k = 0; k < TILE_K; k += 16) {
      uint32_t a[4], b[4];
      ldmatrix_x4(a, smem_u32(&sX[stage][(warp * 16 + (lane & 15)) * TILE_K + k + (lane >> 4) * 8]));
#pragma unroll
      for (int j = 0; j < TILE_MN / 16; ++j) {
        const int row = j * 16 + (lane >> 4) * 8 + (lane & 7);
        ldmatrix_x4(b, smem_u32(&sW[stage][row * TILE_K + k + (lane & 8)]));
        mma_16816(acc[2 * j], a, b[0], b[1]);
        mma_16816(acc[2 * j + 1], a, b[2], b[3]);
      }
    }
  }
  float* y = Y + (m0 + warp * 16 + lane / 4) * N + n0 + lane % 4 * 2;
#pragma unroll
  for (int j = 0; j < TILE_MN / 8; ++j) {
    *reinterpret_cast<float2*>(y + j * 8) = make_float2(acc[j][0], acc[j][1]);
    *reinterpret_cast<float2*>(y + 8 * N + j * 8) = make_float2(acc[j][2], acc[j][3]);
  }
}

static void forward_and_check(int M, int N, int K) {
  auto X = harness::random<half>(M * K, -3, 3, 19), W = harness::random<half>(N * K, -3, 3, 20);
  harness::Buffer<half> dX(X), dW(W);
  harness::Buffer<float> dY(M * N);
  const dim3 grid(N / TILE_MN, M / TILE_MN), block(THREADS);
  harness::run([&] { linear_fwd<<<grid, block>>>(dX.ptr, dW.ptr, dY.ptr, N, K); });
  auto Y = dY.fetch();
  for (int p = 0; p < M * N; p += M * N / 4096 + 1) {
    float want = 0;
    for (int k = 0; k < K; ++k) want += __half2float(X[p / N * K + k]) * __half2float(W[p % N * K + k]);
    harness::expect(Y[p] == want);
  }
}

int main() {
  harness::begin("linear_mma");
  forward_and_check(2048, 2048, 1024);
  if (harness::bench()) forward_and_check(128, 320, 192);
  return harness::finish();
}
