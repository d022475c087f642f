// Manhattan distance between every pair of rows of two matrices.
#include "harness.h"

#define TILE 32

__global__ void l1Distance(const float* x, const float* y, float* dist, int n, int dim) {
    __shared__ float xs[TILE][TILE];
    __shared__ float ys[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int xRow = blockIdx.y * TILE + ty;
    int yRow = blockIdx.x * TILE + ty;

    float sum = 0.0f;
    for (int k0 = 0; k0 < dim; k0 += TILE) {
        xs[ty][tx] = x[xRow * dim + k0 + tx];
        ys[ty][tx] = y[yRow * dim + k0 + tx];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += fabsf(xs[ty][k] - ys[tx][k]);
        __syncthreads();
    }
    dist[xRow * n + blockIdx.x * TILE + tx] = sum;
}

void launchL1Distance(const float* x, const float* y, float* dist, int n, int dim) {
    dim3 block(TILE, TILE);
    dim3 grid(n / TILE, n / TILE);
    l1Distance<<<grid, block>>>(x, y, dist, n, dim);
}

static void runCase(int n, int dim) {
    auto x = harness::random<float>(n * dim, -50, 50, 1);
    auto y = harness::random<float>(n * dim, -50, 50, 2);
    harness::Buffer<float> dx(x), dy(y), dDist(n * n);
    harness::run([&] { launchL1Distance(dx.ptr, dy.ptr, dDist.ptr, n, dim); });
    auto dist = dDist.fetch();
    for (int p = 0; p < n * n; p += 37) {
        float want = 0;
        for (int k = 0; k < dim; k++) want += std::fabs(x[p / n * dim + k] - y[p % n * dim + k]);
        harness::expect(dist[p] == want);
    }
}

int main() {
    harness::begin("l1_distance");
    runCase(1024, 256);
    if (harness::bench()) runCase(160, 96);
    return harness::finish();
}
