// XOR convolution of pairs of 4096-entry tables, summed over channels, by Walsh-Hadamard transforms.
#include "harness.h"
#include "xor_convolution.h"

constexpr int SIDE = 64;
constexpr int ENTRIES = SIDE * SIDE;

__global__ void xorConvolve(const int8_t* f, const int8_t* g, int* result, int channels) {
    __shared__ int specF[SIDE][SIDE];
    __shared__ int specG[SIDE][SIDE];
    __shared__ int product[SIDE][SIDE];
    const int x = threadIdx.x;

    for (int y = threadIdx.y; y < SIDE; y += blockDim.y) product[y][x] = 0;
    for (int c = 0; c < channels; ++c) {
        const int table = (blockIdx.x * channels + c) * ENTRIES;
        for (int y = threadIdx.y; y < SIDE; y += blockDim.y) {
            specF[y][x] = f[table + y * SIDE + x];
            specG[y][x] = g[table + y * SIDE + x];
        }
        hadamard2d(specF);
        hadamard2d(specG);
        for (int y = threadIdx.y; y < SIDE; y += blockDim.y) product[y][x] += specF[y][x] * specG[y][x];
    }
    hadamard2d(product);
    for (int y = threadIdx.y; y < SIDE; y += blockDim.y)
        result[blockIdx.x * ENTRIES + y * SIDE + x] = product[y][x] / ENTRIES;
}

template <class... Args>
static void launch(int batch, Args... args) {
    xorConvolve<<<batch, dim3(SIDE, 4)>>>(args...);
}

static void convolveAndCheck(int batch, int channels) {
    auto f = harness::random<int8_t>(batch * channels * ENTRIES, -2, 2, 29);
    auto g = harness::random<int8_t>(f.size(), -2, 2, 30);
    harness::Buffer<int8_t> dF(f), dG(g);
    harness::Buffer<int> dResult(batch * ENTRIES);
    harness::run([&] { launch(batch, dF.ptr, dG.ptr, dResult.ptr, channels); });
    auto result = dResult.fetch();
    for (int p = 0; p < batch * ENTRIES; p += 251) {
        const int first = p / ENTRIES * channels * ENTRIES;
        int want = 0;
        for (int i = 0; i < channels * ENTRIES; ++i) want += f[first + i] * g[first + (i ^ (p % ENTRIES))];
        harness::expect(result[p] == want);
    }
}

int main() {
    harness::begin("xor_convolution");
    convolveAndCheck(512, 2);
    if (harness::bench()) convolveAndCheck(19, 3);
    return harness::finish();
}
