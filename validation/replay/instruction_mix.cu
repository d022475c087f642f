// Compiled, never run: gives the SASS decoder's check the instructions that the samples lack.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cstdio>
#include <cub/cub.cuh>

template <class T>
__global__ void block_algorithms(T* data, int n, long long wide) {
    using Sort = cub::BlockRadixSort<T, 128, 3>;
    using Scan = cub::BlockScan<T, 128>;
    __shared__ typename Sort::TempStorage sort;
    __shared__ typename Scan::TempStorage scan;
    T items[3];
    cub::LoadDirectStriped<128>(threadIdx.x, data + wide / n, items, n);
    Sort(sort).Sort(items);
    Scan(scan).InclusiveSum(items, items);
    cub::StoreDirectBlocked(threadIdx.x, data, items, n);
}
template __global__ void block_algorithms(short*, int, long long);
template __global__ void block_algorithms(double*, int, long long);
template __global__ void block_algorithms(unsigned long long*, int, long long);

__constant__ int lookup[64];

__global__ void integers(int* data, int n, unsigned char small, short medium, size_t wide) {
    __shared__ int s[1024];
    __shared__ signed char bytes[256];
    __shared__ short shorts[256];
    const unsigned t = threadIdx.x, v = data[t], b = blockIdx.x;
    int local[8];
    for (int i = 0; i < 8; ++i) local[i] = data[i];
    s[t / n] = t % n + __popc(v) + __clz(v) + __brev(v) + abs(int(v)) + min(v, t) + max(int(v), n) + __byte_perm(v, t, 0x5410);
    s[b % n + min(b, n) + __popc(b) + __clz(n) + __brev(n) + (n >> b) + abs(n) + (b > n ? 3 : small)] = __dp4a(v, t, v) + __sad(v, t, 1);
    bytes[t] = medium, shorts[t] = lookup[t] + lookup[b] + local[v & 7];
    __syncthreads();
    data[0] = bytes[v] + shorts[v] + __ballot_sync(~0u, v) + __any_sync(~0u, t) + __match_any_sync(~0u, v) + __syncthreads_count(v);
    data[1] = __shfl_up_sync(~0u, v, 1) + __shfl_down_sync(~0u, v, n) + __shfl_sync(~0u, v, 0) + __activemask() + __funnelshift_l(v, t, n);
    data[2] = atomicAdd(s + v, t) + atomicMin(s + v, n) + atomicMax((unsigned*)s + v, t) + atomicAnd(s + v, t) + atomicOr(s + v, t);
    data[3] = atomicXor(s + v, t) + atomicExch(s + v, t) + atomicCAS(s + v, t, n) + atomicInc((unsigned*)s + v, t) + atomicDec((unsigned*)s + v, t);
    data[4] = atomicAdd((float*)s + v, 1.0f) + atomicAdd((double*)s + v, 1.0) + atomicExch((unsigned long long*)s + v, wide);
    data[5] = atomicAdd((n ? s : data) + v, t) + atomicCAS((n ? s : data) + v, t, n) + atomicAdd(data + v, t) + min(wide, size_t(v) * n) + clock();
    atomicAdd(s + v, 1), atomicAdd(data + t, n);
    switch (v) {
        case 0: s[t] = sinf(v); break;
        case 1: s[t + 1] = sqrt(double(v)); break;
        case 2: printf("%u", v); break;
        case 3: __nanosleep(v); break;
        case 4: s[t + 2] = __half2int_rn(__hmul(__int2half_rn(v), __int2half_rn(t))); break;
        case 5: __threadfence(), s[t + 3] = (long long)(float(wide) / v); break;
    }
    __pipeline_memcpy_async(s + t, data + t, 4), __pipeline_memcpy_async(s + 2 * t, data + 2 * t, 8);
    __pipeline_memcpy_async(s + 4 * t, data + 4 * t, 16), __pipeline_commit(), __pipeline_wait_prior(0);
#if __CUDA_ARCH__ >= 750
    unsigned r[2];
    const unsigned row = __cvta_generic_to_shared(s + 4 * t);
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(r[0]), "=r"(r[1]) : "r"(row));
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(r[0]) : "r"(row + r[0]));
    data[6] = r[0] + r[1];
#endif
#if __CUDA_ARCH__ >= 800
    data[7] = __reduce_add_sync(~0u, v) + __vimax3_s32(v, t, n) + __viaddmin_u32(v, t, n);
#endif
#if __CUDA_ARCH__ >= 900
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(r[0]), "r"(r[1]));
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %1, %2};" ::"r"(row), "r"(r[0]), "r"(r[1]));
#endif
}

template <class In, class Out, int M, int K>
__global__ void tensor_cores(const In* in, Out* out) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, M, M, K, In, row_major> a;
    fragment<matrix_b, M, M, K, In, col_major> b;
    fragment<accumulator, M, M, K, Out> c;
    load_matrix_sync(a, in, 16), load_matrix_sync(b, in, 16), fill_fragment(c, 0), mma_sync(c, a, b, c);
    store_matrix_sync(out, c, 16, mem_row_major);
}
template __global__ void tensor_cores<__half, __half, 16, 16>(const __half*, __half*);
#if __CUDA_ARCH__ >= 750
template __global__ void tensor_cores<signed char, int, 16, 16>(const signed char*, int*);
#endif
#if __CUDA_ARCH__ >= 800
template __global__ void tensor_cores<double, double, 8, 4>(const double*, double*);
#endif
