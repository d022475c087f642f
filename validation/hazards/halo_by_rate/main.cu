#include "h.h"
// The samples follow the history. At high rates the filter's last tap lies beyond the history, in the samples.
__global__ void echo(const float* in, float* out, int rate) {
    extern __shared__ float pool[];
    float* history = pool;
    float* samples = pool + 64;
    const int t = threadIdx.x % 64, base = 64 + blockIdx.x * 1024;
    history[t] = in[base - 64 + t];
    for (int i = t; i < 1024; i += 64) samples[i] = in[base + i];
    __syncthreads();
    float level = history[63 - t];
    for (int k = 0; k < 16; k++) level = level * 0.5f + samples[t * 16 + k];
    if (rate > 48000) level += history[t + 60];
    out[blockIdx.x * 64 + t] = level;
}
const int rates[] = {44100, 96000};
void run(int preset) { echo<<<4096, 64, 4352>>>(IN, OUT, rates[preset]); }
int main() {
    for (Run r("profiled"); r.next();) run(0);
    for (Run r("high"); r.next();) run(1);
}
