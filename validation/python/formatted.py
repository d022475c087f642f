"""A CuPy kernel whose string is built at run time, so its edit can only be advice."""
import cupy as cp
import numpy as np

TILE = 32
source = f"""
extern "C" __global__ void flip(const float* a, float* b, int n) {{
    __shared__ float tile[{TILE}][{TILE}];
    int x = threadIdx.x, x0 = blockIdx.x * {TILE}, y0 = blockIdx.y * {TILE};
    for (int y = threadIdx.y; y < {TILE}; y += 8) tile[y][x] = a[(y0 + y) * n + x0 + x];
    __syncthreads();
    for (int y = threadIdx.y; y < {TILE}; y += 8) b[(x0 + y) * n + y0 + x] = tile[x][y];
}}
"""
n = 4096
a = cp.asarray(np.random.default_rng(0).random((n, n), dtype=np.float32))
b = cp.empty_like(a)
cp.RawKernel(source, "flip", options=("-lineinfo",))((n // TILE, n // TILE), (TILE, 8), (a, b, np.int32(n)))
assert (b.get() == a.get().T).all()
