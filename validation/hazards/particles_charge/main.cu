#include "h.h"
struct Particle {
    float x, y, z;
#ifdef CHARGED
    float charge;
#endif
    float mass, vx, vy, vz, age;
};
__global__ void pull(const float* in, float* out) {
    __shared__ Particle near[128];
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    near[t].x = in[base + t];
    near[t].mass = in[base + 128 + t];
#ifdef CHARGED
    near[t].charge = in[base + 256 + t];
#endif
    __syncthreads();
    float force = 0;
    for (int k = 1; k <= 8; k++) {
        force = force * 0.5f + near[(t + k) & 127].x * near[(t + k) & 127].mass;
#ifdef CHARGED
        force += near[(t + k) & 127].charge;
#endif
    }
    out[blockIdx.x * 128 + t] = force;
}
int main() {
    for (Run r("profiled"); r.next();) pull<<<4096, 128>>>(IN, OUT);
}
