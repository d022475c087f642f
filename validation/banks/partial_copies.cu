// cp.async with inactive lanes and with zero-fill. Prints each pattern; each is one instruction, in the same order.
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

constexpr int BATCH = 64, LANES = 32;

struct Pattern {
    uint32_t rounds[LANES], source_bytes[LANES], shared[LANES], global[LANES];
};

enum class Form { Bypass, BypassFilling, Cached, CachedFilling };

template <Form FORM>
__global__ void copies(const Pattern* patterns, const char* source, uint32_t* out) {
    __shared__ __align__(1024) uint32_t memory[8192];
    const uint32_t lane = threadIdx.x, base = __cvta_generic_to_shared(memory);
    memory[lane] = lane;
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
        const uint32_t to = base + patterns[i].shared[lane], bytes = patterns[i].source_bytes[lane];
        const char* from = source + patterns[i].global[lane];
        // A loop of zero rounds or one, since ncu loses the counts of some guarded copies.
#pragma unroll 1
        for (uint32_t round = 0; round < patterns[i].rounds[lane]; round++) {
            if (FORM == Form::Bypass) asm volatile("cp.async.cg.shared.global [%0],[%1],16;" ::"r"(to), "l"(from) : "memory");
            if (FORM == Form::Cached) asm volatile("cp.async.ca.shared.global [%0],[%1],16;" ::"r"(to), "l"(from) : "memory");
            if (FORM == Form::BypassFilling)
                asm volatile("cp.async.cg.shared.global [%0],[%1],16,%2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
            if (FORM == Form::CachedFilling)
                asm volatile("cp.async.ca.shared.global [%0],[%1],16,%2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
        }
        __syncwarp();
    }
    asm volatile("cp.async.commit_group;\ncp.async.wait_group 0;" ::: "memory");
    __syncthreads();
    out[lane] = memory[lane];
}

// Whether lanes of a compare-and-swap loop merge: each `SHARING` lanes add to one word, `STRIDE` words apart.
template <int SHARING, int STRIDE>
__global__ void float_adds(float* out) {
    __shared__ float sums[32 * 32];
    sums[threadIdx.x * STRIDE] = 0;
    __syncwarp();
    atomicAdd(&sums[threadIdx.x / SHARING * STRIDE], 1.0f + threadIdx.x);
    __syncwarp();
    out[threadIdx.x] = sums[threadIdx.x];
}

std::mt19937 dice(1);

uint32_t one_of(std::vector<uint32_t> choices) { return choices[dice() % choices.size()]; }

// The first lanes, the first columns of each row, or any.
uint32_t some_lanes(uint32_t columns) {
    const uint32_t kind = dice() % 3, first = 1 + dice() % 31, kept = 1 + dice() % columns, any = dice() | 1 << first;
    uint32_t mask = 0;
    for (uint32_t lane = 0; lane < LANES; lane++)
        mask |= uint32_t(kind == 0 ? lane < first : kind == 1 ? lane % columns < kept : any >> lane & 1) << lane;
    return mask;
}

// Rows of a tile: plain, padded or swizzled, from a source with any pitch and start.
Pattern draw(const char* opcode, bool fills) {
    const uint32_t columns = one_of({1, 2, 4, 4, 8, 8, 8, 16, 32}), pad = one_of({0, 0, 0, 1, 1, 2, 4});
    const uint32_t key = pad ? 0 : one_of({0, 1, 3, 7}) & (columns - 1), first = dice() % 8 * (LANES / columns);
    const uint32_t pitch = one_of({columns, 64, 64, 64, 65, 66}), shift = one_of({0, 0, 0, 0, 1, 2, 4});
    const uint32_t active = fills && dice() % 2 ? ~0u : some_lanes(columns);
    const uint32_t reading = !fills ? ~0u : dice() % 16 ? some_lanes(columns) : 0;
    const bool parks = fills && dice() % 2;  // Lanes that only fill often point at the start of the source.
    Pattern pattern;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        const uint32_t row = first + lane / columns, column = lane % columns, reads = reading >> lane & 1;
        pattern.rounds[lane] = active >> lane & 1;
        pattern.source_bytes[lane] = 16 * reads;
        pattern.shared[lane] = 16 * ((row * (columns + pad) + (column ^ (row & key))) % 1024);
        pattern.global[lane] = parks && !reads ? 0 : 16 * (shift + (row - first) * pitch + column);
    }
    printf("%s\t%08x\t%08x", opcode, active, reading & active);
    for (uint32_t lane = 0; lane < LANES; lane++) printf("%c%u", lane ? ',' : '\t', pattern.shared[lane]);
    for (uint32_t lane = 0; lane < LANES; lane++) printf("%c%u", lane ? ',' : '\t', pattern.global[lane]);
    printf("\n");
    return pattern;
}

template <Form FORM>
void run(const char* opcode, int batches, const char* source, uint32_t* out) {
    Pattern* patterns;
    cudaMalloc(&patterns, BATCH * sizeof(Pattern));
    for (int batch = 0; batch < batches; batch++) {
        std::vector<Pattern> host;
        for (int i = 0; i < BATCH; i++) host.push_back(draw(opcode, FORM == Form::BypassFilling || FORM == Form::CachedFilling));
        cudaMemcpy(patterns, host.data(), BATCH * sizeof(Pattern), cudaMemcpyHostToDevice);
        copies<FORM><<<1, LANES>>>(patterns, source, out);
    }
}

int main() {
    char* source;
    uint32_t* out;
    cudaMalloc(&source, 1 << 20);
    cudaMalloc(&out, 128);
    run<Form::Bypass>("LDGSTS.BYPASS.128", 8, source, out);
    run<Form::BypassFilling>("LDGSTS.BYPASS.128.ZFILL", 8, source, out);
    run<Form::Cached>("LDGSTS.128", 4, source, out);
    run<Form::CachedFilling>("LDGSTS.128.ZFILL", 4, source, out);
    float* sums = reinterpret_cast<float*>(out);
    float_adds<1, 1><<<1, LANES>>>(sums);
    float_adds<1, 4><<<1, LANES>>>(sums);
    float_adds<2, 1><<<1, LANES>>>(sums);
    float_adds<32, 1><<<1, LANES>>>(sums);
    float_adds<2, 32><<<1, LANES>>>(sums);
    return cudaDeviceSynchronize() != cudaSuccess;
}
