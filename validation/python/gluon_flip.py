"""A Gluon kernel whose author chose no swizzle. The fix is `SwizzledSharedLayout(1, 1, 32, [1, 0])`."""
import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def flip(a, b, n):
    by_rows: gl.constexpr = gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0])
    by_columns: gl.constexpr = gl.BlockedLayout([1, 1], [32, 1], [1, 4], [0, 1])
    top, left = gl.program_id(1) * 32, gl.program_id(0) * 32
    tile = gl.allocate_shared_memory(gl.float32, [32, 32], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
    y = top + gl.arange(0, 32, gl.SliceLayout(1, by_rows))[:, None]
    x = left + gl.arange(0, 32, gl.SliceLayout(0, by_rows))[None, :]
    tile.store(gl.load(a + y * n + x))
    values = tile.load(by_columns)
    y = top + gl.arange(0, 32, gl.SliceLayout(1, by_columns))[:, None]
    x = left + gl.arange(0, 32, gl.SliceLayout(0, by_columns))[None, :]
    gl.store(b + x * n + y, values)


n = 4096
a = torch.rand(n, n)
b = torch.empty(n, n, device="cuda")
flip[(n // 32, n // 32)](a.cuda(), b, n, num_warps=4)
assert torch.equal(b.cpu(), a.T)
