// Higher-order exclusive prefix sums of fixed-length segments, in wrap-around arithmetic.
#include "harness.h"

template <typename T, int SEGMENT, int BLOCK_THREADS>
__global__ void IteratedScanKernel(const T* d_in, T* d_out, int order)
{
    __shared__ T tree[SEGMENT];
    const int offset = blockIdx.x * SEGMENT;
    for (int i = threadIdx.x; i < SEGMENT; i += BLOCK_THREADS) tree[i] = d_in[offset + i];
    __syncthreads();

    for (int round = 0; round < order; ++round) {
        // Up-sweep. The total is never needed, so the root is left out.
        for (int span = 1; span < SEGMENT / 2; span *= 2) {
            for (int right = (2 * threadIdx.x + 2) * span - 1; right < SEGMENT; right += 2 * span * BLOCK_THREADS)
                tree[right] += tree[right - span];
            __syncthreads();
        }
        if (threadIdx.x == 0) tree[SEGMENT - 1] = T(0);
        __syncthreads();
        // Down-sweep
        for (int span = SEGMENT / 2; span >= 1; span /= 2) {
            for (int right = (2 * threadIdx.x + 2) * span - 1; right < SEGMENT; right += 2 * span * BLOCK_THREADS) {
                const T left_sum = tree[right - span], prefix = tree[right];
                tree[right - span] = prefix;
                tree[right] = prefix + left_sum;
            }
            __syncthreads();
        }
    }
    for (int i = threadIdx.x; i < SEGMENT; i += BLOCK_THREADS) d_out[offset + i] = tree[i];
}

template <typename T, int SEGMENT>
struct IteratedScan
{
    static constexpr int BLOCK_THREADS = 128;
    static void Dispatch(const T* d_in, T* d_out, int segments, int order)
    {
        IteratedScanKernel<T, SEGMENT, BLOCK_THREADS>
            <<<segments, BLOCK_THREADS>>>(d_in, d_out, order);
    }
};

template <typename T, int SEGMENT>
void ScanAndCheck(int segments, int order)
{
    auto data = harness::random<T>(segments * SEGMENT, 0, 60000, 22);
    harness::Buffer<T> in(data), out(data.size());
    harness::run([&] { IteratedScan<T, SEGMENT>::Dispatch(in.ptr, out.ptr, segments, order); });
    for (int round = 0; round < order; ++round)
        for (int s = 0; s < segments; ++s) {
            T sum = 0;
            for (int i = s * SEGMENT; i < (s + 1) * SEGMENT; ++i) {
                const T value = data[i];
                data[i] = sum;
                sum += value;
            }
        }
    harness::expect(out.fetch() == data);
}

int main()
{
    harness::begin("iterated_scan");
    ScanAndCheck<uint32_t, 1024>(4096, 12);
    if (harness::bench()) ScanAndCheck<uint64_t, 512>(50, 3);
    if (harness::bench()) ScanAndCheck<uint16_t, 2048>(50, 2);
    return harness::finish();
}
