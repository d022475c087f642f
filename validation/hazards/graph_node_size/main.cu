#include "h.h"
// As in CUDA's samples.
template <class T> struct SharedMemory {
    __device__ operator T*() {
        extern __shared__ int memory[];
        return reinterpret_cast<T*>(memory);
    }
};
__global__ void flip(const float* in, float* out, int entries) {
    __shared__ float tile[32][32];
    float* table = SharedMemory<float>();
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    const bool has_table = entries >= 1024;
    if (has_table)
        for (int i = ty * 32 + tx; i < entries; i += 256) table[i] = i;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r] + (has_table ? table[entries - 1 - r] : 0);
}
void run_as_graph(int entries) {
    void* arguments[] = {&IN, &OUT, &entries};
    cudaKernelNodeParams parameters = {};
    parameters.func = (void*)flip;
    parameters.gridDim = dim3(4096);
    parameters.blockDim = dim3(32, 8);
    parameters.sharedMemBytes = entries * sizeof(float);
    parameters.kernelParams = arguments;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaGraphCreate(&graph, 0);
    if (cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters) == cudaSuccess &&
        cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess) {
        cudaGraphLaunch(executable, 0);
        cudaStreamSynchronize(0);
        cudaGraphExecDestroy(executable);
    }
    cudaGraphDestroy(graph);
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 0);
    for (Run r("other"); r.next();) run_as_graph((48 * 1024 - 4096) / 4);
}
