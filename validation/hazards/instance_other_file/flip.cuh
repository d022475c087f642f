#pragma once
template <int ROUNDS> __global__ void flip(const float* in, float* out) {
    __shared__ __align__(16) float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) {
        float x = tile[tx][r];
#pragma unroll 1
        for (int n = 0; n < ROUNDS; n++) {
            const float* row = tile[(r + n) & 31];
#pragma unroll
            for (int k = 0; k < 32; k++) x = x * 0.5f + row[k];
        }
        out[base + r * 32 + tx] = x;
    }
}
