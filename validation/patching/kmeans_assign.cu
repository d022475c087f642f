// The assignment step of k-means: each point's nearest centroid, and the size of each cluster per block.
#include "harness.h"

__global__ void assignClusters(const float* points, const float* centroids, int* labels, int* blockCounts,
                               int n, int k, int dim) {
    extern __shared__ float smem[];
    float* sPoints = smem;
    float* sCentroids = sPoints + blockDim.x * dim;
    int* sCounts = (int*)(sCentroids + k * dim);

    const int tid = threadIdx.x;
    const int first = blockIdx.x * blockDim.x;
    const int here = min((int)blockDim.x, n - first);
    for (int i = tid; i < here * dim; i += blockDim.x) sPoints[i] = points[first * dim + i];
    for (int i = tid; i < k * dim; i += blockDim.x) sCentroids[i] = centroids[i];
    if (tid < k) sCounts[tid] = 0;
    __syncthreads();

    if (tid < here) {
        int best = 0;
        float bestDist = INFINITY;
        for (int c = 0; c < k; c++) {
            float dist = 0.f;
            for (int d = 0; d < dim; d++) {
                float diff = sPoints[tid * dim + d] - sCentroids[c * dim + d];
                dist += diff * diff;
            }
            if (dist < bestDist) { bestDist = dist; best = c; }
        }
        labels[first + tid] = best;
        atomicAdd(&sCounts[best], 1);
    }
    __syncthreads();
    if (tid < k) blockCounts[blockIdx.x * k + tid] = sCounts[tid];
}

static void assignAndCheck(int n, int k, int dim) {
    const int threads = 128, blocks = (n + threads - 1) / threads;
    auto points = harness::random<float>(n * dim, -20, 20, 8);
    auto centroids = harness::random<float>(k * dim, -20, 20, 9);
    harness::Buffer<float> dPoints(points), dCentroids(centroids);
    harness::Buffer<int> dLabels(n), dCounts(blocks * k);
    size_t smemBytes = (threads * dim + k * dim) * sizeof(float) + k * sizeof(int);
    harness::run([&] {
        assignClusters<<<blocks, threads, smemBytes>>>(dPoints.ptr, dCentroids.ptr, dLabels.ptr, dCounts.ptr, n, k, dim);
    });
    std::vector<int> labels(n), counts(blocks * k);
    for (int p = 0; p < n; p++) {
        std::vector<float> dist(k);
        for (int c = 0; c < k; c++)
            for (int d = 0; d < dim; d++) {
                float diff = points[p * dim + d] - centroids[c * dim + d];
                dist[c] += diff * diff;
            }
        labels[p] = std::min_element(dist.begin(), dist.end()) - dist.begin();
        counts[p / threads * k + labels[p]]++;
    }
    harness::expect(dLabels.fetch() == labels);
    harness::expect(dCounts.fetch() == counts);
}

int main() {
    harness::begin("kmeans_assign");
    assignAndCheck(65536, 32, 32);
    if (harness::bench()) {
        assignAndCheck(1000, 10, 48);
        assignAndCheck(777, 5, 7);
    }
    return harness::finish();
}
