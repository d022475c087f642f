// Average magnitude difference function of each 32-sample audio frame, for lags of up to one frame.
#include "harness.h"

static constexpr int FRAME = 32;
static constexpr int FRAMES_PER_CTA = 128;

// `audio` holds one frame more than `frames`; the output is [lag - 1][frame].
__global__ void amdf(const float* __restrict__ audio, float* __restrict__ out, int frames, int max_lag) {
    __shared__ float window[FRAMES_PER_CTA + 1][FRAME];
    const int first = blockIdx.x * FRAMES_PER_CTA;
    const int f = threadIdx.x;

    for (int i = f; i < sizeof(window) / sizeof(float); i += FRAMES_PER_CTA)
        window[i / FRAME][i % FRAME] = audio[first * FRAME + i];
    __syncthreads();

    for (int lag = 1; lag <= max_lag; ++lag) {
        const float* delayed = &window[f][0] + lag;  // continues into the following frame
        float total = 0.f;
        for (int n = 0; n < FRAME; ++n)
            total += fabsf(window[f][n] - delayed[n]);
        out[(lag - 1) * frames + first + f] = total / FRAME;
    }
}

class Analyser {
public:
    Analyser(int frames, int max_lag) : frames_(frames), max_lag_(max_lag) {}
    void operator()(const float* audio, float* out) const {
        amdf<<<frames_ / FRAMES_PER_CTA, FRAMES_PER_CTA, 0, stream_>>>(audio, out, frames_, max_lag_);
    }

private:
    int frames_, max_lag_;
    cudaStream_t stream_ = nullptr;
};

static void analyse_and_check(int frames, int max_lag) {
    auto audio = harness::random<float>((frames + 1) * FRAME, -32768, 32767, 28);
    harness::Buffer<float> d_audio(audio), d_out(frames * max_lag);
    const Analyser analyse(frames, max_lag);
    harness::run([&] { analyse(d_audio.ptr, d_out.ptr); });
    auto got = d_out.fetch();
    for (int f = 0; f < frames; f += 3)
        for (int lag = 1; lag <= max_lag; ++lag) {
            float total = 0;
            for (int n = f * FRAME; n < (f + 1) * FRAME; ++n) total += std::fabs(audio[n] - audio[n + lag]);
            harness::expect(got[(lag - 1) * frames + f] == total / FRAME);
        }
}

int main() {
    harness::begin("frame_difference");
    analyse_and_check(768 * FRAMES_PER_CTA, 32);
    if (harness::bench()) analyse_and_check(5 * FRAMES_PER_CTA, 9);
    return harness::finish();
}
