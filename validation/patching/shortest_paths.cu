// Floyd-Warshall all-pairs shortest paths on a batch of small dense graphs.
#include "harness.h"

__global__ void floyd_warshall(const int* __restrict__ weights, int* __restrict__ paths, int n) {
  extern __shared__ int dist[];
  const int ld = n;
  const size_t graph = size_t(blockIdx.x) * n * n;

  for (int r = threadIdx.y; r < n; r += blockDim.y)
    for (int c = threadIdx.x; c < n; c += blockDim.x)
      dist[r * ld + c] = weights[graph + r * n + c];
  __syncthreads();

  for (int via = 0; via < n; ++via) {
    for (int from = threadIdx.x; from < n; from += blockDim.x) {
      const int first_leg = dist[from * ld + via];
      for (int to = threadIdx.y; to < n; to += blockDim.y) {
        const int candidate = first_leg + dist[via * ld + to];
        if (candidate < dist[from * ld + to]) dist[from * ld + to] = candidate;
      }
    }
    __syncthreads();
  }

  for (int r = threadIdx.y; r < n; r += blockDim.y)
    for (int c = threadIdx.x; c < n; c += blockDim.x)
      paths[graph + r * n + c] = dist[r * ld + c];
}

cudaError_t all_pairs(const int* weights, int* paths, int graphs, int n) {
  floyd_warshall<<<graphs, dim3(32, 4), n * n * sizeof(int)>>>(weights, paths, n);
  return cudaPeekAtLastError();
}

static void solve_and_check(int graphs, int n) {
  auto w = harness::random<int>(graphs * n * n, 1, 999, 10);
  for (int row = 0; row < graphs * n; ++row) w[row * n + row % n] = 0;
  harness::Buffer<int> weights(w), paths(w.size());
  harness::run([&] { harness::cuda(all_pairs(weights.ptr, paths.ptr, graphs, n)); });
  auto got = paths.fetch();
  for (int g = 0; g < graphs; g += 9) {
    int* d = &w[g * n * n];
    for (int k = 0; k < n; ++k)
      for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j) d[i * n + j] = std::min(d[i * n + j], d[i * n + k] + d[k * n + j]);
    harness::expect(std::equal(d, d + n * n, &got[g * n * n]));
  }
}

int main() {
  harness::begin("shortest_paths");
  solve_and_check(2048, 32);
  if (harness::bench()) {
    solve_and_check(64, 80);
    solve_and_check(64, 21);
  }
  return harness::finish();
}
