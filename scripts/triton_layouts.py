"""Prints where Triton puts the elements of its shared layouts, for tests/data/triton-layouts.tsv.

A row has a layout as Python writes it, the same as the IR prints it, a shape, and then the coordinates of the elements at the
offsets 1, 2, 4 and so on. Triton's layouts are linear over bits, so those give the place of every element.
"""
from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from triton._C.libtriton import gluon_ir, ir
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.experimental.gluon import language as gl


def layouts() -> Iterator[tuple[str, list[int]]]:
    for parameters, order, shape in itertools.product(
        ["1, 1, 1", "1, 1, 32", "8, 1, 8", "4, 2, 4", "2, 4, 16", "16, 8, 2"], [[1, 0], [0, 1]], [[32, 64], [128, 16]]
    ):
        yield f"SwizzledSharedLayout({parameters}, {order})", shape
    for swizzle, bits, transposed in itertools.product([0, 32, 64, 128], [8, 16, 32], [False, True]):
        shape = [256, 16] if transposed else [16, 256]
        yield f"NVMMASharedLayout({swizzle}, {bits}, transposed={transposed})", shape


context = ir.context()
ir.load_dialects(context)
CUDABackend(GPUTarget("cuda", 90, 32)).load_dialects(context)
builder = gluon_ir.GluonOpBuilder(context)
for text, shape in layouts():
    layout = eval(text, vars(gl))._to_ir(builder)
    memory = builder.get_shared_mem_desc_ty(builder.get_half_ty(), shape, layout, shape)
    in_ir = re.search(r"#ttg\.\w+<\{.*?\}>", str(memory))[0]
    bases = builder.to_linear_layout(layout, shape).offset_bases
    print(text, in_ir, *(f"{row},{column}" for row, column in [shape, *bases]), sep="\t")
del layout, memory, builder, context
