// Needleman-Wunsch scores of each 64-base read against every prefix of its reference window.
#include "harness.h"

#define LEN 64
#define PAIRS 4096
#define GAP 2
#define SUBST(a, b) ((a) == (b) ? 3 : -1)
#define H(i, j) table[(i) * (LEN + 1) + (j)]

__global__ void align_pairs(const char *reads, const char *refs, int *scores)
{
    __shared__ int table[(LEN + 1) * (LEN + 1)];
    __shared__ char ref[LEN];
    int t = threadIdx.x;
    int i = t + 1;
    char base = reads[blockIdx.x * LEN + t];

    ref[t] = refs[blockIdx.x * LEN + t];
    H(i, 0) = -GAP * i;
    H(0, i) = -GAP * i;
    if (t == 0)
        H(0, 0) = 0;
    __syncthreads();

    /* the cells of one anti-diagonal are independent */
    for (int d = 2; d <= 2 * LEN; d++) {
        int j = d - i;
        if (j >= 1 && j <= LEN) {
            int match = H(i - 1, j - 1) + SUBST(base, ref[j - 1]);
            H(i, j) = max(match, max(H(i - 1, j), H(i, j - 1)) - GAP);
        }
        __syncthreads();
    }
    scores[blockIdx.x * LEN + t] = H(LEN, t + 1);
}

int main(void)
{
    harness::begin("sequence_align");
    auto reads = harness::random<char>(PAIRS * LEN, 0, 3, 5);
    auto refs = harness::random<char>(PAIRS * LEN, 0, 3, 6);
    harness::Buffer<char> d_reads(reads), d_refs(refs);
    harness::Buffer<int> d_scores(PAIRS * LEN);
    harness::run([&] {
        align_pairs<<<PAIRS, LEN>>>(d_reads.ptr, d_refs.ptr, d_scores.ptr);
    });
    auto scores = d_scores.fetch();

    for (int p = 0; p < PAIRS; p += 7) {
        int h[LEN + 1][LEN + 1];
        for (int i = 0; i <= LEN; i++)
            h[i][0] = h[0][i] = -GAP * i;
        for (int i = 1; i <= LEN; i++)
            for (int j = 1; j <= LEN; j++)
                h[i][j] = std::max({h[i - 1][j - 1] + SUBST(reads[p * LEN + i - 1], refs[p * LEN + j - 1]),
                                    h[i - 1][j] - GAP, h[i][j - 1] - GAP});
        for (int j = 1; j <= LEN; j++)
            harness::expect(scores[p * LEN + j - 1] == h[LEN][j]);
    }
    return harness::finish();
}
