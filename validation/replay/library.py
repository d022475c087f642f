"""Launches PyTorch's own kernels, and through it those of CUB, CUTLASS, cuBLAS, cuDNN and cuFFT."""
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

torch.manual_seed(0)
x = torch.randn(2048, 4096, device="cuda")
h, small = x.half(), x[:, :512].contiguous()
q = torch.randn(4, 8, 1024, 64, device="cuda", dtype=torch.half)
image, weight = torch.randn(16, 32, 56, 56, device="cuda"), torch.randn(64, 32, 3, 3, device="cuda")
torch.cuda.cudart().cudaProfilerStart()
x.softmax(1), x.softmax(0), F.layer_norm(x, (4096,)), x.sum(0), x.sum(), x.var(1)
x.cumsum(1), x.flatten().cumsum(0), small.sort(1), x.flatten()[: 1 << 20].sort(), small.topk(8, 1)
x.histc(100), F.group_norm(image, 4), F.batch_norm(image, None, None, training=True)
x @ x.T, h @ h.T, small.double() @ small.double().T, x @ x[0], F.conv2d(image, weight), torch.fft.fft(small)
for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
    with sdpa_kernel(backend):
        F.scaled_dot_product_attention(q, q, q)
torch.cuda.synchronize()
torch.cuda.cudart().cudaProfilerStop()
