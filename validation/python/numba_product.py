"""A Numba kernel with two arrays whose shapes are constants. Only `right` is read by columns."""
import numpy as np

np.row_stack = np.vstack  # Some versions of numba-cuda still use this name.
from numba import cuda, float32

TILE = 32


@cuda.jit(lineinfo=True)
def times_transposed(a, b, c):
    left = cuda.shared.array(shape=(TILE, TILE), dtype=float32)
    right = cuda.shared.array(shape=(TILE, TILE), dtype=float32)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row, column = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[ty, tx] = a[row + ty, start + tx]
        right[ty, tx] = b[column + ty, start + tx]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[ty, k] * right[tx, k]
        cuda.syncthreads()
    c[row + ty, column + tx] = total


n = 1024
a = np.random.default_rng(0).integers(0, 4, (n, n)).astype(np.float32)
c = cuda.device_array_like(a)
times_transposed[(n // TILE, n // TILE), (TILE, TILE)](cuda.to_device(a), cuda.to_device(a), c)
assert (c.copy_to_host() == a @ a.T).all()
