#include "flip.cuh"
void flip_small(const float* in, float* out) {
    const auto kernel = flip<20>;
    kernel<<<4096, dim3(32, 8)>>>(in, out);
}
