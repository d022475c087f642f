"""A PyTorch extension in a string that takes tensors, so that it compiles only with PyTorch's headers."""
import torch
from torch.utils.cpp_extension import load_inline

CUDA = """
__global__ void flip(const float* a, float* b, int n) {
    __shared__ float tile[32 * 32];
    int x = threadIdx.x, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    for (int y = threadIdx.y; y < 32; y += 8) tile[y * 32 + x] = a[(y0 + y) * n + x0 + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8) b[(x0 + y) * n + y0 + x] = tile[x * 32 + y];
}

torch::Tensor flipped(torch::Tensor a) {
    auto b = torch::empty_like(a);
    int n = a.size(0);
    flip<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(a.data_ptr<float>(), b.data_ptr<float>(), n);
    return b;
}
"""
module = load_inline("flipping", "torch::Tensor flipped(torch::Tensor a);", cuda_sources=[CUDA], functions=["flipped"])
a = torch.rand(4096, 4096)
assert torch.equal(module.flipped(a.cuda()).cpu(), a.T)
