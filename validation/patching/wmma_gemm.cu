// C = A * B on tensor cores with the WMMA API: half inputs, float output, all row-major.
#include <cuda_fp16.h>
#include <mma.h>
#include "harness.h"
using namespace nvcuda;

constexpr int BM = 64, BN = 64, BK = 64;

__global__ void hgemm_wmma(const half* A, const half* B, float* C, int N, int K) {
    __shared__ __align__(32) half As[BM][BK];
    __shared__ __align__(32) half Bs[BK][BN];
    const int warp = threadIdx.x / 32, wm = warp / 2 * 32, wn = warp % 2 * 32;
    const int m0 = blockIdx.y * BM, n0 = blockIdx.x * BN;

    wmma::fragment<wmma::accumulator, 16, 16, 16, float> acc[2][2];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++) wmma::fill_fragment(acc[i][j], 0.0f);

    for (int k0 = 0; k0 < K; k0 += BK) {
        for (int r = threadIdx.x / 8; r < 64; r += 16) {
            const int c = threadIdx.x % 8 * 8;
            *(int4*)&As[r][c] = *(const int4*)&A[(m0 + r) * K + k0 + c];
            *(int4*)&Bs[r][c] = *(const int4*)&B[(k0 + r) * N + n0 + c];
        }
        __syncthreads();
        for (int k = 0; k < BK; k += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a[2];
            wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b[2];
            for (int i = 0; i < 2; i++) {
                wmma::load_matrix_sync(a[i], &As[wm + 16 * i][k], BK);
                wmma::load_matrix_sync(b[i], &Bs[k][wn + 16 * i], BN);
            }
            for (int i = 0; i < 2; i++)
                for (int j = 0; j < 2; j++) wmma::mma_sync(acc[i][j], a[i], b[j], acc[i][j]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            wmma::store_matrix_sync(C + (m0 + wm + 16 * i) * N + n0 + wn + 16 * j, acc[i][j], N, wmma::mem_row_major);
}

void hgemm(const half* A, const half* B, float* C, int M, int N, int K) {
    dim3 grid(N / BN, M / BM);
    hgemm_wmma<<<grid, 128, 0, nullptr>>>(A, B, C, N, K);
}

static void multiply_and_check(int M, int N, int K) {
    auto A = harness::random<half>(M * K, -3, 3, 17), B = harness::random<half>(K * N, -3, 3, 18);
    harness::Buffer<half> dA(A), dB(B);
    harness::Buffer<float> dC(M * N);
    harness::run([&] { hgemm(dA.ptr, dB.ptr, dC.ptr, M, N, K); });
    auto C = dC.fetch();
    for (int p = 0; p < M * N; p += M * N / 4096 + 1) {
        float want = 0;
        for (int k = 0; k < K; k++) want += __half2float(A[p / N * K + k]) * __half2float(B[k * N + p % N]);
        harness::expect(C[p] == want);
    }
}

int main() {
    harness::begin("wmma_gemm");
    multiply_and_check(2048, 2048, 2048);
    if (harness::bench()) multiply_and_check(128, 320, 192);
    return harness::finish();
}
