// A 32-bin brightness histogram of each 16384-pixel patch of a mostly dark image.
#include "harness.h"

const int NUM_THREADS = 128;
const int NUM_BINS = 32;
const int PATCH_PIXELS = 16384;

__global__ void patchHistogram(const uchar4* pixels, unsigned* histograms, int patches) {
    // One private histogram for each thread, so that no atomics are needed.
    __shared__ __align__(16) unsigned counts[NUM_THREADS][NUM_BINS];
    const int tid = threadIdx.x;

    for (int patch = blockIdx.x; patch < patches; patch += gridDim.x) {
        uint4* wide = reinterpret_cast<uint4*>(counts);
        for (int i = tid; i < NUM_THREADS * NUM_BINS / 4; i += NUM_THREADS) wide[i] = make_uint4(0, 0, 0, 0);
        __syncthreads();

        for (int i = tid; i < PATCH_PIXELS / 4; i += NUM_THREADS) {
            const uchar4 p = pixels[patch * (PATCH_PIXELS / 4) + i];
            counts[tid][p.x >> 3]++;
            counts[tid][p.y >> 3]++;
            counts[tid][p.z >> 3]++;
            counts[tid][p.w >> 3]++;
        }
        __syncthreads();

        if (tid < NUM_BINS) {
            unsigned total = 0;
            for (int t = 0; t < NUM_THREADS; t++) total += counts[t][tid];
            histograms[patch * NUM_BINS + tid] = total;
        }
        __syncthreads();
    }
}

static void computeHistograms(const uint8_t* image, unsigned* histograms, int patches) {
    patchHistogram<<<std::min(patches, 1024), NUM_THREADS>>>((const uchar4*)image, histograms, patches);
}

static void countAndCheck(int patches) {
    auto image = harness::random<uint8_t>(patches * PATCH_PIXELS, 0, 255, 23);
    auto lit = harness::random<uint8_t>(image.size(), 0, 9, 24);
    std::vector<unsigned> want(patches * NUM_BINS);
    for (size_t i = 0; i < image.size(); i++) {
        if (lit[i] != 0) image[i] &= 7;  // nine pixels in ten are background
        want[i / PATCH_PIXELS * NUM_BINS + image[i] / 8]++;
    }
    harness::Buffer<uint8_t> dImage(image);
    harness::Buffer<unsigned> dHistograms(want.size());
    harness::run([&] { computeHistograms(dImage.ptr, dHistograms.ptr, patches); });
    harness::expect(dHistograms.fetch() == want);
}

int main() {
    harness::begin("patch_histogram");
    countAndCheck(2048);
    if (harness::bench()) countAndCheck(37);
    return harness::finish();
}
