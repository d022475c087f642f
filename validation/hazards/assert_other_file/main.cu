#include "h.h"
#include "flip.cuh"
void flip_small(const float* in, float* out);
int main() {
    for (Run r("profiled"); r.next();) flip<32><<<4096, dim3(32, 8)>>>(IN, OUT);
    for (Run r("other"); r.next();) flip_small(IN, OUT);
}
