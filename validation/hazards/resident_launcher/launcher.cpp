#include <cuda_runtime.h>
void launch_resident(const void* kernel, int blocks_per_sm, int threads, void** arguments) {
    int sms;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    cudaLaunchCooperativeKernel(kernel, dim3(blocks_per_sm * sms), dim3(threads), arguments, 0, nullptr);
}
