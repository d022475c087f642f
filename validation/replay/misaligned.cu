// Rows of `Pitch` floats that are read as float4. Row 1 starts at byte 4 * Pitch, so only 36 keeps the vectors aligned.
template <int Pitch>
__global__ void vector_rows(const float* in, float4* out) {
    __shared__ __align__(16) float tile[32][Pitch];
    for (int row = 0; row < 32; row++) tile[row][threadIdx.x] = in[row * 32 + threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = *reinterpret_cast<const float4*>(tile[threadIdx.x]);
}
template __global__ void vector_rows<33>(const float*, float4*);
template __global__ void vector_rows<36>(const float*, float4*);

// Lanes are 128 bytes apart in a launch with 4,096 bytes of dynamic shared memory.
extern "C" __global__ void pitch_from_size(float* out) {
    extern __shared__ float words[];
    unsigned bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    out[threadIdx.x] = words[threadIdx.x * (bytes / 128)];
}
