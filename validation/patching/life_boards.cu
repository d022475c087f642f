// Advances many 64x64 wrap-around boards of Conway's Game of Life.
#include "harness.h"

enum { ROWS = 64, COLS = 64, CELLS = ROWS * COLS };
typedef unsigned char cell_t;

__global__ void life(const cell_t *in, cell_t *out, int generations) {
    __shared__ cell_t ping[ROWS * COLS];
    __shared__ cell_t pong[ROWS * COLS];
    cell_t *cur = ping, *nxt = pong;
    const int t = threadIdx.x;

    for (int r = 0; r < ROWS; r++) cur[r * COLS + t] = in[blockIdx.x * CELLS + r * COLS + t];
    __syncthreads();

    for (int g = 0; g < generations; g++) {
        const cell_t *up = cur + ((t + ROWS - 1) % ROWS) * COLS;
        const cell_t *mid = cur + t * COLS;
        const cell_t *down = cur + ((t + 1) % ROWS) * COLS;
        // slide a window of three column sums along the row
        int left = up[COLS - 1] + mid[COLS - 1] + down[COLS - 1];
        int centre = up[0] + mid[0] + down[0];
        for (int c = 0; c < COLS; c++) {
            int e = (c + 1) % COLS;
            int right = up[e] + mid[e] + down[e];
            int sum = left + centre + right;
            nxt[t * COLS + c] = sum == 3 || (sum == 4 && mid[c]);
            left = centre;
            centre = right;
        }
        __syncthreads();
        cell_t *tmp = cur;
        cur = nxt;
        nxt = tmp;
    }
    for (int r = 0; r < ROWS; r++) out[blockIdx.x * CELLS + r * COLS + t] = cur[r * COLS + t];
}

static void play(int boards, int generations) {
    auto seed = harness::random<cell_t>(boards * CELLS, 0, 1, 16);
    harness::Buffer<cell_t> in(seed), out(seed.size());
    harness::run([=, src = in.ptr, dst = out.ptr] { life<<<boards, ROWS>>>(src, dst, generations); });
    auto got = out.fetch();
    for (int b = 0; b < boards; b += 33) {
        std::vector<cell_t> now(seed.data() + b * CELLS, seed.data() + (b + 1) * CELLS), next(CELLS);
        for (int g = 0; g < generations; g++, now.swap(next))
            for (int i = 0; i < CELLS; i++) {
                int around = -now[i];
                for (int k = 0; k < 9; k++)
                    around += now[(i / COLS + ROWS + k / 3 - 1) % ROWS * COLS + (i + COLS + k % 3 - 1) % COLS];
                next[i] = around == 3 || (around == 2 && now[i]);
            }
        harness::expect(std::equal(now.begin(), now.end(), &got[b * CELLS]));
    }
}

int main() {
    harness::begin("life_boards");
    play(1024, 10);
    if (harness::bench()) play(67, 3);
    return harness::finish();
}
