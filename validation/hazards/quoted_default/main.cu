#include "h.h"
#define COLUMNS 32
#define QUOTE_(x) #x
#define QUOTE(x) QUOTE_(x)
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][COLUMNS];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
// Settings are text, and so are their defaults.
int setting(const char* name, const char* otherwise) {
    const char* given = getenv(name);
    return atoi(given ? given : otherwise);
}
int main() {
    const int width = setting("FLIP_STRIP_WIDTH", QUOTE(COLUMNS));
    for (Run r("profiled"); r.next();) flip<<<WORDS / (32 * width), dim3(32, 8)>>>(IN, OUT);
}
