#include "flip.cuh"
void flip_and_smooth(const float* in, float* out) { flip<16><<<4096, dim3(32, 8)>>>(in, out); }
