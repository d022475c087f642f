// One line for each operation declares its kernel and defines its wrapper.
#define WRAP(op, threads, bytes) \
    __global__ void op##_kernel(const float*, float*); \
    void op##_again(const float* in, float* out) { op##_kernel<<<4096, threads, bytes>>>(in, out); }
WRAP(fold, 128, 16384)
