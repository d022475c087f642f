// Undoes PNG-style "Sub" filtering of 128-byte scanlines: each byte adds the one a pixel to its left.
#include "harness.h"

constexpr unsigned LINES = 64;
constexpr unsigned LINE_BYTES = 128;
constexpr unsigned STRIP_WORDS = LINES * LINE_BYTES / 4;

union Strip {
    uint8_t bytes[LINES][LINE_BYTES];
    uint32_t words[STRIP_WORDS];
};

__global__ void unfilter_sub(const uint32_t* __restrict__ filtered, uint32_t* __restrict__ raw, unsigned bpp) {
    __shared__ Strip strip;
    const unsigned line = threadIdx.x;
    const size_t base = size_t{blockIdx.x} * STRIP_WORDS;

    for (unsigned w = threadIdx.x; w < STRIP_WORDS; w += LINES) {
        strip.words[w] = filtered[base + w];
    }
    __syncthreads();

    for (unsigned x = bpp; x < LINE_BYTES; ++x) {
        strip.bytes[line][x] += strip.bytes[line][x - bpp];
    }
    __syncthreads();

    for (unsigned w = threadIdx.x; w < STRIP_WORDS; w += LINES) {
        raw[base + w] = strip.words[w];
    }
}

static void decode_and_check(unsigned strips, unsigned bpp) {
    auto data = harness::random<uint8_t>(strips * LINES * LINE_BYTES, 0, 255, 26);
    harness::Buffer<uint8_t> filtered(data), raw(data.size());
    const auto decode = [&] {
        unfilter_sub<<<dim3{strips}, dim3{LINES}>>>(reinterpret_cast<const uint32_t*>(filtered.ptr),
                                                    reinterpret_cast<uint32_t*>(raw.ptr), bpp);
    };
    harness::run(decode);
    for (size_t i = 0; i < data.size(); ++i) {
        if (i % LINE_BYTES >= bpp) data[i] += data[i - bpp];
    }
    harness::expect(raw.fetch() == data);
}

int main() {
    harness::begin("scanline_unfilter");
    decode_and_check(3072, 4);
    if (harness::bench()) {
        decode_and_check(20, 1);
        decode_and_check(33, 8);
    }
    return harness::finish();
}
