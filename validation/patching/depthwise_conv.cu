// Depthwise 1-D convolution of half-precision [channel][time] input into [time][channel] output.
#include <cuda_fp16.h>
#include "harness.h"

namespace conv {

constexpr int kChannels = 32, kSteps = 96, kMaxTaps = 32, kWarps = 8;

struct SharedStorage {
  __half signal[kChannels][kSteps + kMaxTaps];
  __half filter[kChannels][kMaxTaps];
  float bias[kChannels];
};

struct Params {
  const __half *x, *w;  // rows of x hold steps + kMaxTaps samples
  const float* bias;
  float* y;
  int channels, steps, taps;
};

__global__ void __launch_bounds__(32 * kWarps) DepthwiseKernel(Params p) {
  __shared__ SharedStorage storage;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int c0 = blockIdx.y * kChannels, t0 = blockIdx.x * kSteps;

  for (int c = warp; c < kChannels; c += kWarps) {
    for (int t = lane; t < kSteps + kMaxTaps; t += 32)
      storage.signal[c][t] = p.x[(c0 + c) * (p.steps + kMaxTaps) + t0 + t];
    if (lane < p.taps) storage.filter[c][lane] = p.w[(c0 + c) * p.taps + lane];
  }
  if (warp == 0) storage.bias[lane] = p.bias[c0 + lane];
  __syncthreads();

  for (int t = warp; t < kSteps; t += kWarps) {
    float acc = storage.bias[lane];
    for (int k = 0; k < p.taps; ++k)
      acc += __half2float(storage.signal[lane][t + k]) * __half2float(storage.filter[lane][k]);
    p.y[(t0 + t) * p.channels + c0 + lane] = acc;
  }
}

void Forward(const Params& p) {
  DepthwiseKernel<<<dim3(p.steps / kSteps, p.channels / kChannels), 32 * kWarps>>>(p);
}

}  // namespace conv

static void RunAndCheck(int channels, int steps, int taps) {
  const int length = steps + conv::kMaxTaps;
  auto x = harness::random<__half>(channels * length, -8, 8, 13), w = harness::random<__half>(channels * taps, -4, 4, 14);
  auto bias = harness::random<float>(channels, -9, 9, 15);
  harness::Buffer<__half> dx(x), dw(w);
  harness::Buffer<float> dbias(bias), dy(channels * steps);
  harness::run([&] { conv::Forward({dx.ptr, dw.ptr, dbias.ptr, dy.ptr, channels, steps, taps}); });
  auto y = dy.fetch();
  for (int i = 0; i < channels * steps; i += 19) {
    const int t = i / channels, c = i % channels;
    float want = bias[c];
    for (int k = 0; k < taps; ++k) want += __half2float(x[c * length + t + k]) * __half2float(w[c * taps + k]);
    harness::expect(y[i] == want);
  }
}

int main() {
  harness::begin("depthwise_conv");
  RunAndCheck(256, 6144, 31);
  if (harness::bench()) RunAndCheck(96, 288, 4);
  return harness::finish();
}
