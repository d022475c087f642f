// In-place 5/3 lifting on square tiles; a block has one thread for each row or column.
#pragma once

template <class Dst, class Src>
__device__ void copy_tile(Dst* dst, int dst_pitch, const Src* src, int src_pitch, int size) {
    for (int y = 0; y < size; ++y) dst[y * dst_pitch + threadIdx.x] = src[y * src_pitch + threadIdx.x];
    __syncthreads();
}

// Transforms n samples that lie `stride` elements apart. n is even.
__device__ inline void lift_line(int* line, int stride, int n) {
    for (int i = 1; i < n; i += 2) {
        int next = i + 1 < n ? i + 1 : i - 1;
        line[i * stride] -= (line[(i - 1) * stride] + line[next * stride]) >> 1;
    }
    for (int i = 0; i < n; i += 2) {
        int previous = i > 0 ? i - 1 : 1;
        line[i * stride] += (line[previous * stride] + line[(i + 1) * stride] + 2) >> 2;
    }
}

// One level: rows, then columns, of the samples that lie `step` apart.
__device__ inline void lift_level(int* tile, int pitch, int size, int step) {
    int n = size / step, t = threadIdx.x;
    if (t < n) lift_line(tile + t * step * pitch, step, n);
    __syncthreads();
    if (t < n) lift_line(tile + t * step, step * pitch, n);
    __syncthreads();
}
