"""A CuPy kernel whose shared size Python sets. It must be swizzled, since a padding would not fit."""
import cupy as cp
import numpy as np

flip = cp.RawKernel("""\
#define ELEMENT(matrix, y, x) \\
    matrix[(y) * n + (x)]

extern "C" __global__ void flip(const float* a, float* b, int n) {
    extern __shared__ float tile[];
    int x = threadIdx.x, x0 = blockIdx.x * SIDE, y0 = blockIdx.y * SIDE;
    for (int y = threadIdx.y; y < SIDE; y += 8) tile[y * SIDE + x] = ELEMENT(a, y0 + y, x0 + x);
    __syncthreads();
    for (int y = threadIdx.y; y < SIDE; y += 8) ELEMENT(b, x0 + y, y0 + x) = tile[x * SIDE + y];
}""", "flip", options=("-DSIDE=32", "-lineinfo"))
n = 4096
a = cp.asarray(np.random.default_rng(0).random((n, n), dtype=np.float32))
b = cp.empty_like(a)
flip((n // 32, n // 32), (32, 8), (a, b, np.int32(n)), shared_mem=32 * 32 * 4)
assert (b.get() == a.get().T).all()
