"""A Gluon kernel with two buffers, whose swizzle has too few phases for a column. The fix is `max_phase=32`."""
import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def flip(a, b, n, SIDE: gl.constexpr):
    by_rows: gl.constexpr = gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0])
    by_columns: gl.constexpr = gl.BlockedLayout([1, 1], [32, 1], [1, 4], [0, 1])
    layout: gl.constexpr = gl.SwizzledSharedLayout(vec=1, per_phase=2, max_phase=2, order=[1, 0])
    tiles = gl.allocate_shared_memory(gl.float32, [2, SIDE, SIDE], layout)
    left = gl.program_id(0) * SIDE
    for half in gl.static_range(2):
        top = (gl.program_id(1) * 2 + half) * SIDE
        tile = tiles.index(half)
        y = top + gl.arange(0, SIDE, gl.SliceLayout(1, by_rows))[:, None]
        x = left + gl.arange(0, SIDE, gl.SliceLayout(0, by_rows))[None, :]
        tile.store(gl.load(a + y * n + x))
        y = top + gl.arange(0, SIDE, gl.SliceLayout(1, by_columns))[:, None]
        x = left + gl.arange(0, SIDE, gl.SliceLayout(0, by_columns))[None, :]
        gl.store(b + x * n + y, tile.load(by_columns))


n = 2048
a = torch.rand(n, n)
b = torch.empty(n, n, device="cuda")
flip[(n // 32, n // 64)](a.cuda(), b, n, SIDE=32, num_warps=4)
assert torch.equal(b.cpu(), a.T)
