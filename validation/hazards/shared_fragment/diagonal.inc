if (threadIdx.y == 0) out[WORDS + blockIdx.x * 32 + threadIdx.x] = tile[threadIdx.x % 32 * 32 + threadIdx.x % 32];
