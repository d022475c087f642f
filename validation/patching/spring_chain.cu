// Time-steps closed chains of masses joined by springs and returns their final positions.
#include "harness.h"

constexpr int kBeads = 256;
constexpr float kDt = 0.05f;

struct Bead {
    float x, y, z, invMass;
    float vx, vy, vz, damping;
};

// Positions are three planes (x, y, z) of `total` floats.
__global__ void simulate(const float* start, const float* mass, float* end, int total, int steps) {
    __shared__ Bead beads[kBeads];
    const int i = threadIdx.x, g = blockIdx.x * kBeads + i;
    beads[i] = Bead{start[g], start[total + g], start[2 * total + g], 1.0f / mass[g], 0.f, 0.f, 0.f, 0.99f};
    __syncthreads();

    for (int s = 0; s < steps; ++s) {
        Bead& me = beads[i];
        const Bead& prev = beads[(i + kBeads - 1) % kBeads];
        const Bead& next = beads[(i + 1) % kBeads];
        me.vx = me.damping * me.vx + kDt * me.invMass * (prev.x + next.x - 2.f * me.x);
        me.vy = me.damping * me.vy + kDt * me.invMass * (prev.y + next.y - 2.f * me.y);
        me.vz = me.damping * me.vz + kDt * me.invMass * (prev.z + next.z - 2.f * me.z);
        __syncthreads();
        me.x += kDt * me.vx;
        me.y += kDt * me.vy;
        me.z += kDt * me.vz;
        __syncthreads();
    }
    end[g] = beads[i].x;
    end[total + g] = beads[i].y;
    end[2 * total + g] = beads[i].z;
}

static void simulateAndCheck(int chains, int steps) {
    const int total = chains * kBeads;
    auto start = harness::random<float>(3 * total, -10, 10, 11);
    auto mass = harness::random<float>(total, 1, 4, 12);
    harness::Buffer<float> dStart(start), dMass(mass), dEnd(start.size());
    auto launch = [&]() { simulate<<<chains, kBeads>>>(dStart.ptr, dMass.ptr, dEnd.ptr, total, steps); };
    harness::run(launch);
    auto end = dEnd.fetch();
    for (int line = 0; line < 3 * chains; line += 17) {
        std::vector<double> p(start.data() + line * kBeads, start.data() + (line + 1) * kBeads), v(kBeads);
        const float* m = &mass[line % chains * kBeads];
        for (int s = 0; s < steps; ++s) {
            for (int i = 0; i < kBeads; ++i)
                v[i] = 0.99 * v[i] + kDt / m[i] * (p[(i + kBeads - 1) % kBeads] + p[(i + 1) % kBeads] - 2 * p[i]);
            for (int i = 0; i < kBeads; ++i) p[i] += kDt * v[i];
        }
        for (int i = 0; i < kBeads; ++i) harness::expect_near(end[line * kBeads + i], p[i], 2e-3);
    }
}

int main() {
    harness::begin("spring_chain");
    simulateAndCheck(1024, 80);
    if (harness::bench()) simulateAndCheck(50, 7);
    return harness::finish();
}
