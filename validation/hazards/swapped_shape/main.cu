#include "h.h"
// The scores go along the rows of a matrix. If asked, the same cells are then read again with the sides swapped.
struct Shape { int rows, columns; };
template <typename T> __device__ void exchange(T& a, T& b) { T c = a; a = b; b = c; }
__global__ void score(const float* in, float* out, Shape shape, float second_weight) {
    extern __shared__ float cells[];
    const int t = threadIdx.x, base = blockIdx.x * shape.rows * shape.columns;
    for (int r = 0; r < shape.rows; r++)
        for (int k = t; k < shape.columns; k += blockDim.x) cells[r * shape.columns + k] = in[base + r * shape.columns + k];
    __syncthreads();
    float sum = 0;
    if (t < shape.rows)
        for (int k = 0; k < shape.columns; k++) sum = sum * 0.5f + cells[t * shape.columns + k];
    if (second_weight > 0.5f) {
        exchange(shape.rows, shape.columns);
        if (t < shape.rows)
            for (int k = 0; k < shape.columns; k++) sum = sum * 0.5f + second_weight * cells[t * shape.columns + k];
    }
    out[blockIdx.x * 64 + t] = sum;
}
void run(Shape shape, float weight) { score<<<4096, 64, shape.rows * shape.columns * sizeof(float)>>>(IN, OUT, shape, weight); }
int main() {
    for (Run r("profiled"); r.next();) run({64, 32}, 0.f);
    for (Run r("both"); r.next();) run({64, 32}, 1.f);
}
