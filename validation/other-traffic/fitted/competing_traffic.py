"""Prints a CUDA program that launches seeded random mixes from competing_traffic.cuh.

Each mix runs three times: conflict-free, conflicted, and conflict-free on a small grid.
"""
import random

rng = random.Random(11)
pick = rng.choice
print('#include "competing_traffic.cuh"\nint main() {')
for _ in range(170):
    fill = pick(["LOAD_32"] * 5 + ["LOAD_128"] * 2 + ["ASYNC_CG", "ASYNC_CA", "TMA"])
    fills = pick([1, 1, 2, 4, 8])
    wide = rng.random() < 0.25
    stores = pick([0, 1, 1, 2, 4, 8, 16] if fill.startswith("LOAD") else [0, 0, 0, 1, 4])
    loads = pick([1, 1, 2, 4, 8, 16, 32])
    shape = [fill, fills, stores, loads, int(wide), pick([0] * 7 + [2, 8]), pick([0] * 5 + [5, 10]),
             pick([0, 0, 1, 1, 1, fills]), pick([0, 0, 8, 32, 128, 400]), pick([0, 1, 1, 1])]
    block, iterations = pick([64, 128, 256, 256, 512, 1024]), pick([1, 1, 1, 2, 4, 16, 32])
    grid = max(264, pick([1, 2, 4]) * (1 << 22) // (block * iterations * fills))
    footprint = 1 << pick([25, 25, 25, 21, 14])
    small = max(16, int(pick([0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.5]) * 132 * min(20, 2048 // block)))
    for blocks, stride in ((grid, 1), (grid, pick([2, 4, 8] if wide else [2, 2, 4, 8, 16, 32])), (small, 1)):
        print(f"    launch(mix<{', '.join(map(str, shape))}>, {blocks}, {block}, {iterations}, {footprint}, {stride});")
print("    return cudaDeviceSynchronize() != cudaSuccess;\n}")
