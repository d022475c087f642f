// applied_before.cu, with the first fix that smemlens printed for each kernel.
#include "harness.cuh"

struct Body {
    float x, y, z, mass, vx, vy, vz, radius;
    float padding;
};

// Radix-2 butterflies on 1,024 complex values.
__global__ void butterflies(const float2* in, float2* out) {
    __shared__ float2 wave[1024];
    const auto at = [](int i) { return i ^ (((i >> 4) & 1) * 15); };
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    wave[at(t)] = in[base + t];
    wave[at(t + 512)] = in[base + t + 512];
#pragma unroll 1
    for (int span = 1; span < 1024; span *= 2) {
        __syncthreads();
        const int low = t / span * 2 * span + t % span, high = low + span;
        const float2 a = wave[at(low)], b = wave[at(high)];
        wave[at(low)] = make_float2(a.x + b.x, a.y + b.y);
        wave[at(high)] = make_float2(a.x - b.x, a.y - b.y);
    }
    __syncthreads();
    out[base + t] = wave[at(t)];
    out[base + t + 512] = wave[at(t + 512)];
}

// Swaps the first and the last axis of a cube.
__global__ void turn_cube(const float* in, float* out) {
    __shared__ float cube[4112];
    const auto at = [](int i) { return i + (i >> 8); };
    const int x = threadIdx.x, y = threadIdx.y, base = blockIdx.x * 4096;
    for (int z = 0; z < 16; ++z) cube[at(z * 256 + y * 16 + x)] = in[base + z * 256 + y * 16 + x];
    __syncthreads();
#pragma unroll 1
    for (int z = 0; z < 16; ++z) out[base + z * 256 + y * 16 + x] = cube[at(x * 256 + y * 16 + z)];
}

// Each thread solves one tridiagonal system of 24 unknowns.
__global__ void sweep_systems(const double* in, double* out) {
    __shared__ double system[24][128];
    const int t = threadIdx.x, base = blockIdx.x * 128 * 24;
    for (int k = 0; k < 24; ++k) system[k][t] = in[base + k * 128 + t];
#pragma unroll 1
    for (int k = 1; k < 24; ++k) system[k][t] -= 0.25 * system[k - 1][t];
#pragma unroll 1
    for (int k = 23; k >= 0; --k) out[base + k * 128 + t] = system[k][t];
}

__global__ void touching_bodies(const float* in, float* out) {
    __shared__ Body bodies[256];
    const int t = threadIdx.x, i = blockIdx.x * 256 + t;
    bodies[t].x = in[i];
    bodies[t].radius = in[i] * 0.5f;
    __syncthreads();
    float gap = 0;
#pragma unroll 1
    for (int k = 1; k < 8; ++k) gap += bodies[t ^ k].x - bodies[t ^ k].radius;
    out[i] = gap;
}

// Transposes a tile of 16-bit pixels.
__global__ void rotate_pixels(const unsigned short* in, unsigned short* out, int n) {
    __shared__ unsigned short pixels[128][130];
    const int t = threadIdx.x, x0 = blockIdx.x * 128, y0 = blockIdx.y * 128;
    for (int y = 0; y < 128; ++y) pixels[y][t] = in[(y0 + y) * n + x0 + t];
    __syncthreads();
#pragma unroll 1
    for (int y = 0; y < 128; ++y) out[(x0 + y) * n + y0 + t] = pixels[t][y];
}

// The maximum of each row of `width` values.
__global__ void row_maxima(const float* in, float* out, int width, int pitch) {
    extern __shared__ float rows[];
    const int t = threadIdx.x;
    for (int k = 0; k < width; ++k) rows[t * pitch + k] = in[(blockIdx.x * width + k) * 64 + t];
    float top = 0;
    for (int k = 0; k < width; ++k) top = fmaxf(top, rows[t * pitch + k]);
    out[blockIdx.x * 64 + t] = top;
}

int main(int argc, char** argv) {
    harness::init(argc, argv);
    constexpr int N = 1 << 24, PITCH = 49;
    harness::Buffer<float> in(N, 1), out(N);

    harness::run("butterflies", [&] { butterflies<<<4096, 512>>>(in.as<float2>(), out.as<float2>()); });
    harness::run("turn_cube", [&] { turn_cube<<<2048, dim3(16, 16)>>>(in.get(), out.get()); });
    harness::run("sweep_systems", [&] { sweep_systems<<<2048, 128>>>(in.as<double>(), out.as<double>()); });
    harness::run("touching_bodies", [&] { touching_bodies<<<16384, 256>>>(in.get(), out.get()); });
    harness::run("rotate_pixels", [&] { rotate_pixels<<<dim3(32, 32), 128>>>(in.as<unsigned short>(), out.as<unsigned short>(), 4096); });
    harness::run("row_maxima", [&] { row_maxima<<<4096, 64, 64 * PITCH * sizeof(float)>>>(in.get(), out.get(), 48, PITCH); });
}
