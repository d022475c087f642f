#pragma once

#include "harness.cuh"

// Launches a kernel with the layout `before`, then with `after`.
#define PAIR(kernel, before, after, grid, block, ...)                            \
    harness::run(#kernel, [&] { kernel<before><<<grid, block>>>(__VA_ARGS__); }); \
    harness::run(#kernel, [&] { kernel<after><<<grid, block>>>(__VA_ARGS__); })
