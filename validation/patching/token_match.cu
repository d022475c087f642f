// For each token embedding, the most similar of the next few tokens in its group of 128 (wrapping round).
#include "harness.h"

#define GROUP 128
#define DIM 32
#define FLOAT4(v) (reinterpret_cast<float4*>(&(v))[0])

__global__ void token_match_f32x4(float* emb, int* match, float* score, int window) {
  __shared__ __align__(16) float s_emb[GROUP * DIM];
  int tid = threadIdx.x;
  int token = blockIdx.x * GROUP + tid;

  for (int v = tid; v < GROUP * DIM / 4; v += GROUP) {
    int row = v / (DIM / 4), col = v % (DIM / 4) * 4;
    FLOAT4(s_emb[row * DIM + col]) = FLOAT4(emb[(blockIdx.x * GROUP + row) * DIM + col]);
  }
  __syncthreads();

  float4 mine[DIM / 4];
#pragma unroll
  for (int q = 0; q < DIM / 4; q++) mine[q] = FLOAT4(s_emb[tid * DIM + 4 * q]);

  float best = -INFINITY;
  int best_lag = 0;
  for (int lag = 1; lag <= window; lag++) {
    const float4* other = reinterpret_cast<const float4*>(s_emb + ((tid + lag) % GROUP) * DIM);
    float dot = 0.0f;
#pragma unroll
    for (int q = 0; q < DIM / 4; q++) {
      float4 o = other[q];
      dot += mine[q].x * o.x + mine[q].y * o.y + mine[q].z * o.z + mine[q].w * o.w;
    }
    if (dot > best) best = dot, best_lag = lag;
  }
  match[token] = best_lag;
  score[token] = best;
}

#define LAUNCH_TOKEN_MATCH(tokens, ...) token_match_f32x4<<<(tokens) / GROUP, GROUP>>>(__VA_ARGS__)

static void match_and_check(int tokens, int window) {
  auto emb = harness::random<float>(tokens * DIM, -15, 15, 21);
  harness::Buffer<float> d_emb(emb), d_score(tokens);
  harness::Buffer<int> d_match(tokens);
  harness::run([&] { LAUNCH_TOKEN_MATCH(tokens, d_emb.ptr, d_match.ptr, d_score.ptr, window); });
  auto match = d_match.fetch();
  auto score = d_score.fetch();
  for (int t = 0; t < tokens; t += 11) {
    std::vector<float> dots(window);
    for (int lag = 1; lag <= window; lag++)
      for (int d = 0; d < DIM; d++)
        dots[lag - 1] += emb[t * DIM + d] * emb[(t / GROUP * GROUP + (t + lag) % GROUP) * DIM + d];
    auto top = std::max_element(dots.begin(), dots.end());
    harness::expect(score[t] == *top && match[t] == top - dots.begin() + 1);
  }
}

int main() {
  harness::begin("token_match");
  match_and_check(1024 * GROUP, 64);
  if (harness::bench()) match_and_check(9 * GROUP, 5);
  return harness::finish();
}
