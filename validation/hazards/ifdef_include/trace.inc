// Part of a kernel's body: keeps the diagonal of its tile.
if (ty == 0) out[WORDS + blockIdx.x * 32 + tx] = tile[tx * 32 + tx];
