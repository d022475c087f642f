// Block-wide Walsh-Hadamard transform of a square tile. blockDim.x equals the tile's side.
#pragma once

__device__ inline void butterfly(int& a, int& b) {
    const int sum = a + b, difference = a - b;
    a = sum;
    b = difference;
}

// Unnormalised: applying it twice multiplies the tile by S * S.
template <int S>
__device__ void hadamard2d(int (&tile)[S][S]) {
    const int line = threadIdx.x;
    for (int span = 1; span < S; span <<= 1) {
        __syncthreads();
        for (int pair = threadIdx.y; pair < S / 2; pair += blockDim.y) {
            const int lo = 2 * pair - (pair & (span - 1));
            butterfly(tile[line][lo], tile[line][lo + span]);
        }
        __syncthreads();
        for (int pair = threadIdx.y; pair < S / 2; pair += blockDim.y) {
            const int lo = 2 * pair - (pair & (span - 1));
            butterfly(tile[lo][line], tile[lo + span][line]);
        }
    }
    __syncthreads();
}
