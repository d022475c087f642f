// Keeps the diagonal of the tile.
if (ty == 0) out[WORDS + blockIdx.x * 32 + tx] = tile[tx * 32 + tx];
