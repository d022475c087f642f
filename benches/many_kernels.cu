// A thousand tiled transposes that all differ, as a library's template instances do.
#include <utility>

template <int PITCH, int ROUNDS>
__global__ void transpose(float* out, const float* in) {
    __shared__ float tile[32][PITCH];
    for (int round = 0; round < ROUNDS; round++) {
        for (int y = threadIdx.y; y < 32; y += 8) tile[y][threadIdx.x] = in[(round * 32 + y) * 32 + threadIdx.x];
        __syncthreads();
        for (int y = threadIdx.y; y < 32; y += 8) out[(round * 32 + y) * 32 + threadIdx.x] = tile[threadIdx.x][y];
        __syncthreads();
    }
}

template <int... N>
void launch_each(std::integer_sequence<int, N...>) {
    int launched[] = {(transpose<32 + N % 250, 1 + N / 250><<<1, dim3(32, 8)>>>(nullptr, nullptr), 0)...};
}

int main() { launch_each(std::make_integer_sequence<int, 1000>()); }
