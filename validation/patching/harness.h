// Device buffers, timing, checksum and the one-line report that every program here uses.
#pragma once
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace harness {

struct State {
    const char* name = "?";
    bool ok = true;
    int launches = 0;
    uint64_t checksum = 0xcbf29ce484222325ull;  // FNV-1a
    float microseconds = 0;
};
inline State state;

inline void begin(const char* name) { state.name = name; }

// Prints the report and returns the exit status.
inline int finish() {
    std::printf("%s %s checksum=%016llx %.1f us\n", state.name, state.ok ? "OK" : "WRONG",
                (unsigned long long)state.checksum, state.microseconds);
    return state.ok ? 0 : 1;
}

inline void cuda(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(error));
    state.ok = false;
    std::exit(finish());
}

inline bool bench() {
    const char* value = std::getenv("BENCH");
    return value && std::strcmp(value, "1") == 0;
}

inline void expect(bool condition) { state.ok = state.ok && condition; }

inline void expect_near(double got, double want, double tolerance) {
    expect(std::fabs(got - want) <= tolerance);
}

// Launches once. With BENCH=1 the program's first launch is also repeated 21 times and timed.
template <class Launch>
void run(Launch&& launch) {
    launch();
    cuda(cudaGetLastError());
    cuda(cudaDeviceSynchronize());
    if (state.launches++ > 0 || !bench()) return;
    cudaEvent_t start, stop;
    cuda(cudaEventCreate(&start));
    cuda(cudaEventCreate(&stop));
    std::vector<float> ms(21);
    for (float& elapsed : ms) {
        cuda(cudaEventRecord(start));
        launch();
        cuda(cudaGetLastError());
        cuda(cudaEventRecord(stop));
        cuda(cudaEventSynchronize(stop));
        cuda(cudaEventElapsedTime(&elapsed, start, stop));
    }
    cuda(cudaEventDestroy(start));
    cuda(cudaEventDestroy(stop));
    std::sort(ms.begin(), ms.end());
    state.microseconds = 1000 * ms[ms.size() / 2];
}

template <class T>
struct Buffer {
    T* ptr = nullptr;
    size_t count;

    explicit Buffer(size_t n) : count(n) {
        cuda(cudaMalloc(&ptr, n * sizeof(T)));
        cuda(cudaMemset(ptr, 0xff, n * sizeof(T)));
    }
    explicit Buffer(const std::vector<T>& host) : Buffer(host.size()) {
        cuda(cudaMemcpy(ptr, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { cudaFree(ptr); }

    // Copies the buffer to the host and folds all its bytes into the checksum.
    std::vector<T> fetch() const {
        std::vector<T> host(count);
        cuda(cudaMemcpy(host.data(), ptr, count * sizeof(T), cudaMemcpyDeviceToHost));
        const unsigned char* bytes = reinterpret_cast<const unsigned char*>(host.data());
        uint64_t hash = state.checksum;
        for (size_t i = 0; i < count * sizeof(T); ++i) hash = (hash ^ bytes[i]) * 0x100000001b3ull;
        state.checksum = hash;
        return host;
    }
};

// n repeatable whole numbers in [lo, hi], as T. Bounds are at most 2^24 in magnitude.
template <class T>
std::vector<T> random(size_t n, int lo, int hi, uint64_t seed) {
    std::vector<T> values(n);
    uint64_t x = seed * 0x9e3779b97f4a7c15ull;
    for (T& value : values) {
        x = x * 6364136223846793005ull + 1442695040888963407ull;
        value = T(float(lo + int(((x >> 32) * uint64_t(hi - lo + 1)) >> 32)));
    }
    return values;
}

}  // namespace harness
