#pragma once
template <int N> __global__ void flip(const float* in, float* out) {
    __shared__ float tile[N][N];
    const int base = blockIdx.x * (sizeof(tile) / sizeof(float));
    for (int r = threadIdx.y; r < N; r += 8)
        for (int c = threadIdx.x; c < N; c += 32) tile[r][c] = in[base + r * N + c];
    __syncthreads();
    for (int r = threadIdx.y; r < N; r += 8)
        for (int c = threadIdx.x; c < N; c += 32) out[base + r * N + c] = tile[c][r];
}
