// Multi-level reversible 5/3 wavelet transform of the 64x64 tiles of an image.
#include "harness.h"
#include "wavelet_lifting.h"

static const int kTile = 64;

__global__ void dwt53(const uint8_t* image, int16_t* coeffs, int width, int levels) {
    __shared__ int tile[kTile * kTile];
    size_t origin = size_t(blockIdx.y) * kTile * width + blockIdx.x * kTile;

    copy_tile(tile, kTile, image + origin, width, kTile);
    for (int level = 0; level < levels; ++level) lift_level(tile, kTile, kTile, 1 << level);
    copy_tile(coeffs + origin, width, tile, kTile, kTile);
}

struct Encoder {
    int width, height, levels;
    void transform(const uint8_t* image, int16_t* coeffs) const {
        dwt53<<<dim3(width / kTile, height / kTile), kTile>>>(image, coeffs, width, levels);
    }
};

static void reference_line(int* p, int stride, int n) {
    auto at = [&](int i) -> int& { return p[(i < 0 ? -i : i >= n ? 2 * n - 2 - i : i) * stride]; };
    for (int i = 1; i < n; i += 2) at(i) -= (at(i - 1) + at(i + 1)) >> 1;
    for (int i = 0; i < n; i += 2) at(i) += (at(i - 1) + at(i + 1) + 2) >> 2;
}

static void encode_and_check(const Encoder& e) {
    auto image = harness::random<uint8_t>(e.width * e.height, 0, 255, 7);
    harness::Buffer<uint8_t> d_image(image);
    harness::Buffer<int16_t> d_coeffs(image.size());
    harness::run([&] { e.transform(d_image.ptr, d_coeffs.ptr); });
    auto coeffs = d_coeffs.fetch();
    const int across = e.width / kTile;
    for (int t = 0; t < across * (e.height / kTile); t += 11) {
        auto pixel = [&](int i) { return (t / across * kTile + i / kTile) * e.width + t % across * kTile + i % kTile; };
        std::vector<int> want(kTile * kTile);
        for (int i = 0; i < kTile * kTile; ++i) want[i] = image[pixel(i)];
        for (int step = 1; step < 1 << e.levels; step *= 2) {
            for (int y = 0; y < kTile; y += step) reference_line(&want[y * kTile], step, kTile / step);
            for (int x = 0; x < kTile; x += step) reference_line(&want[x], step * kTile, kTile / step);
        }
        for (int i = 0; i < kTile * kTile; ++i) harness::expect(coeffs[pixel(i)] == want[i]);
    }
}

int main() {
    harness::begin("wavelet_lifting");
    encode_and_check({4096, 4096, 3});
    if (harness::bench()) encode_and_check({448, 320, 5});
    return harness::finish();
}
