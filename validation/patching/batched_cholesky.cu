// Cholesky factors of a batch of small symmetric positive definite matrices, in double precision.
#include "harness.h"

template <int N>
__global__ void potrf_batched(const double* __restrict__ A, double* __restrict__ L) {
  __shared__ double a[N * N];
  const int t = threadIdx.x;
  A += size_t(blockIdx.x) * N * N;
  L += size_t(blockIdx.x) * N * N;

  for (int r = 0; r < N; ++r) a[r * N + t] = A[r * N + t];
  __syncthreads();

  for (int k = 0; k < N; ++k) {
    const double pivot = sqrt(a[k * N + k]);
    __syncthreads();
    double l = 0.0;
    if (t >= k) {
      l = a[t * N + k] / pivot;
      a[t * N + k] = l;
    }
    __syncthreads();
    for (int j = k + 1; j <= t; ++j) a[t * N + j] -= l * a[j * N + k];
    __syncthreads();
  }
  for (int r = 0; r < N; ++r) L[r * N + t] = t <= r ? a[r * N + t] : 0.0;
}

template <int N>
void potrf(const double* A, double* L, int batch, cudaStream_t stream = 0) {
  potrf_batched<N><<<batch, N, 0, stream>>>(A, L);
}

template <int N>
void factor_and_check(int batch) {
  auto A = harness::random<double>(batch * N * N, -4, 4, 4);  // only the lower triangle is used
  for (int row = 0; row < batch * N; ++row) A[row * N + row % N] += 5 * N;
  harness::Buffer<double> dA(A), dL(A.size());
  harness::run([&] { potrf<N>(dA.ptr, dL.ptr, batch); });
  auto L = dL.fetch();
  for (int b = 0; b < batch; b += 13)
    for (int i = 0; i < N; ++i)
      for (int j = 0; j <= i; ++j) {
        double dot = 0;
        for (int k = 0; k < N; ++k) dot += L[(b * N + i) * N + k] * L[(b * N + j) * N + k];
        harness::expect_near(dot, A[(b * N + i) * N + j], 1e-9);
      }
}

int main() {
  harness::begin("batched_cholesky");
  factor_and_check<32>(4096);
  if (harness::bench()) {
    factor_and_check<24>(100);
    factor_and_check<64>(40);
  }
  return harness::finish();
}
