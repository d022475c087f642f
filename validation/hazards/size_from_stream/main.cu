#include "h.h"
#include <sstream>
#include <string>
__global__ void flip(const float* in, float* out, int entries) {
    __shared__ float tile[32][32];
    extern __shared__ float table[];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int i = ty * 32 + tx; i < entries; i += 256) table[i] = i;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r] + table[entries - 1 - r];
}
void run(const std::string& settings) {
    int entries = 256;
    std::istringstream words(settings);
    if (!settings.empty()) words >> entries;
    flip<<<4096, dim3(32, 8), entries * sizeof(float)>>>(IN, OUT, entries);
}
int main() {
    for (Run r("profiled"); r.next();) run("");
    for (Run r("other"); r.next();) run("11264");
}
