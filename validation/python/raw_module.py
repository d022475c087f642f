"""A CuPy module with a template, in an indented string. The fix is a longer row of `partial`."""
import cupy as cp
import numpy as np


def make_module() -> cp.RawModule:
    code = '''
    template <typename T, int WIDTH>
    __global__ void row_sums(const T* x, T* y) {
        __shared__ T partial[WIDTH][WIDTH];
        for (int r = 0; r < WIDTH; r++) partial[r][threadIdx.x] = x[(blockIdx.x * WIDTH + r) * WIDTH + threadIdx.x];
        __syncthreads();
        T sum = 0;
        for (int c = 0; c < WIDTH; c++) sum = sum * T(0.5) + partial[threadIdx.x][(c * 7) % WIDTH];
        y[blockIdx.x * WIDTH + threadIdx.x] = sum;
    }
    '''
    return cp.RawModule(code=code, options=("-lineinfo",), name_expressions=["row_sums<float, 32>"])


rows = 1 << 17
x = cp.asarray(np.random.default_rng(0).random((rows, 32), dtype=np.float32))
y = cp.empty(rows, dtype=cp.float32)
make_module().get_function("row_sums<float, 32>")((rows // 32,), (32,), (x, y))
print(y.get().sum())
