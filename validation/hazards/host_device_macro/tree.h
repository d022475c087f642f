#pragma once
// Plain C++ files include this too.
#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif
constexpr int per_block = 1024;
int blocks_for(int count);
HOST_DEVICE inline void merge(float* sums, int into, int from) { sums[into] += sums[from]; }
