#include "h.h"
// A vector whose members also go by the names of colours, as in GLM. Odd blocks use those.
struct Vec4 {
    union {
        struct { float x, y, z, w; };
        struct { float r, g, b, a; };
    };
};
__global__ void shade(const float* in, float* out) {
    __shared__ Vec4 points[256];
    const int t = threadIdx.x % 256, base = blockIdx.x * 1024;
    points[t].x = in[base + t];
    points[t].y = in[base + 256 + t];
    points[t].z = in[base + 512 + t];
    points[t].w = in[base + 768 + t];
    __syncthreads();
    float sum = 0;
    for (int k = 1; k <= 16; k++) sum = sum * 0.5f + points[(t + k) % 256].x * points[(t + 2 * k) % 256].w + points[(t + 3 * k) % 256].y * points[(t + 5 * k) % 256].z;
    if (blockIdx.x % 2) sum += points[255 - t].g;
    out[blockIdx.x * 256 + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) shade<<<4096, 256>>>(IN, OUT);
}
