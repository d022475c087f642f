#include "h.h"
// A C header's frame, which is also the format in global memory.
typedef struct {
    float cells[32][32];
} Frame, *FramePtr;
__global__ void flip(FramePtr in, float* out) {
    __shared__ Frame frame;
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) frame.cells[r][tx] = in[blockIdx.x].cells[r][tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = frame.cells[tx][r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>((FramePtr)IN, OUT);
}
