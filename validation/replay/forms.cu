// Launches those kernels of forms/ that an H100 can run, and some more whose indexes take unusual arithmetic.
#include "forms/arguments.cu"
#include "forms/fp8.cu"
#include "forms/indexes.cu"
#include "forms/large.cu"

int main() {
    float* out;
    cudaMalloc(&out, 1 << 20);
    const int pitch = 24, blocks = 64, bytes = 32 * pitch * sizeof(float);
    cudaMemcpyToSymbol(cpitch, &pitch, sizeof pitch);
    plain<<<blocks, 256, bytes>>>(out, pitch);
    big<<<blocks, 256, bytes>>>(out, pitch, Big{});
    big2<<<blocks, 256, bytes>>>(out, Big{}, pitch);
    mid<<<blocks, 256, bytes>>>(out, Mid{}, pitch);
    map<<<blocks, 128, bytes>>>(out, Map{}, pitch);
    shrt<<<blocks, 256, bytes>>>(out, 'x', pitch);
    sz<<<blocks, 256, bytes>>>(out, pitch);
    cst<<<blocks, 256, bytes>>>(out);
    bdiv<<<blocks, 256>>>(out);
    bdivi<<<blocks, 256>>>(out);
    wide<<<blocks, 256>>>(out);
    clamped<<<blocks, 256>>>(out);
    long_minimum<<<blocks, 256>>>(out);
    scaled<<<blocks, 256>>>(out);
    long_quotient<<<blocks, 256>>>(out);
    big_static<<<blocks, 512>>>(out);
    dyn48<<<blocks, 384, 49152>>>(out);
    f16<<<blocks, 128>>>(out, 64, 64);
    fp8<<<blocks, 128>>>(out, 64, 64);
    return cudaDeviceSynchronize() != cudaSuccess;
}
