"""A kernel that NVRTC compiles through cuda.core. The fix is `tile[32][33]`."""
import cupy as cp
import numpy as np
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

CODE = """extern "C" __global__ void flip(const float* a, float* b, int n) {
    __shared__ float tile[32][32];
    int x = threadIdx.x, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    for (int y = threadIdx.y; y < 32; y += 8) tile[y][x] = a[(y0 + y) * n + x0 + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8) b[(x0 + y) * n + y0 + x] = tile[x][y];
}
"""
device = Device()
device.set_current()
options = ProgramOptions(arch=f"sm_{device.arch}", lineinfo=True)
flip = Program(CODE, code_type="c++", options=options).compile("cubin").get_kernel("flip")
n = 4096
a = cp.asarray(np.random.default_rng(0).random((n, n), dtype=np.float32))
b = cp.empty_like(a)
config = LaunchConfig(grid=(n // 32, n // 32), block=(32, 8))
launch(device.default_stream, config, flip, a.data.ptr, b.data.ptr, np.int32(n))
device.sync()
assert (b.get() == a.get().T).all()
