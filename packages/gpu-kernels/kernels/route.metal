// The router's choice. A threadgroup takes a row, and thread t stands for experts t, t + 128 and so on.
#include <metal_stdlib>
#include "math.h"
using namespace metal;

struct RouteArgs {
  uint experts, chosen, logitsStride, idsStride, weightsStride, softmax, sqrtSoftplus, biased, renormalize;
  float scale;
};

// Ids are floats here as in the output. An id of INFINITY means that there is no candidate.
struct RouteCandidate {
  float rank, id;
};

inline bool ranks_before(RouteCandidate a, RouteCandidate b) {
  return a.rank > b.rank || (a.rank == b.rank && a.id < b.id);
}

// The best of this thread's experts that rank after `last`.
inline RouteCandidate next_candidate(device const float* ranks, uint experts, uint tid, RouteCandidate last) {
  RouteCandidate best = {-INFINITY, INFINITY};
#pragma unroll 8
  for (uint id = tid; id < experts; id += 128) {
    RouteCandidate candidate = {ranks[id], float(id)};
    if (ranks_before(last, candidate) && ranks_before(candidate, best)) best = candidate;
  }
  return best;
}

// ln(1 + y) is taken as 2 atanh(y / (2 + y)), since 1 + y would round away a small y, which the root makes large.
inline float sqrt_softplus(float x) {
  float y = precise::exp(-fabs(x)), z = precise::divide(y, 2.0f + y), series = 0.0f;
#pragma unroll
  for (int n = 15; n > 0; n -= 2) series = fma(series, z * z, 2.0f / float(n));
  return precise::sqrt(fma(series, z, max(x, 0.0f)));
}

inline float route_score(constant RouteArgs& p, float logit, float largest, float total) {
  if (p.sqrtSoftplus != 0) return sqrt_softplus(logit);
  return p.softmax != 0 ? precise::divide(precise::exp(logit - largest), total) : sigmoid(logit);
}

// A thread reads back only what it wrote itself to `ranks` and `ids`.
[[max_total_threads_per_threadgroup(128)]]
kernel void route_rows(constant RouteArgs& p [[buffer(0)]], device const float* logits [[buffer(1)]],
                       device const float* bias [[buffer(2)]], device float* ranks [[buffer(3)]],
                       device float* ids [[buffer(4)]], device float* weights [[buffer(5)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float parts[4];
  // Each SIMD-group's best, in two sets that take turns so that a round needs one barrier.
  SHARED float bestRanks[8];
  SHARED float bestIds[8];
  logits += element_at(group.x, p.logitsStride, 0);
  ranks += element_at(group.x, p.experts, 0);
  ids += element_at(group.x, p.idsStride, 0);
  weights += element_at(group.x, p.weightsStride, 0);

  float largest = -INFINITY, total = 0.0f;
  if (p.softmax != 0) {
    for (uint id = tid; id < p.experts; id += 128) largest = max(largest, logits[id]);
    largest = threadgroup_max<128>(largest, parts, tid);
    for (uint id = tid; id < p.experts; id += 128) total += precise::exp(logits[id] - largest);
    total = threadgroup_sum<128>(total, parts, tid);
  }
  for (uint first = tid; first < p.experts; first += 128 * 8) {
    float ownLogits[8], ownBiases[8];
#pragma unroll
    for (uint n = 0; n < 8; n++) {
      uint id = min(first + n * 128, p.experts - 1);
      ownLogits[n] = logits[id];
      ownBiases[n] = p.biased != 0 ? bias[id] : 0.0f;
    }
#pragma unroll
    for (uint n = 0; n < 8; n++) {
      if (first + n * 128 >= p.experts) continue;
      float rank = route_score(p, ownLogits[n], largest, total) + ownBiases[n];
      ranks[first + n * 128] = isnan(rank) ? -INFINITY : rank;
    }
  }

  RouteCandidate winner = {INFINITY, -1.0f};
  RouteCandidate own = next_candidate(ranks, p.experts, tid, winner);
  for (uint j = 0; j < p.chosen; j++) {
    uint set = j % 2 * 4;
    winner.rank = simd_max(own.rank);
    winner.id = -simd_max(own.rank == winner.rank ? -own.id : -INFINITY);
    if (tid % 32 == 0) {
      bestRanks[set + tid / 32] = winner.rank;
      bestIds[set + tid / 32] = winner.id;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint i = 0; i < 4; i++) {
      RouteCandidate candidate = {bestRanks[set + i], bestIds[set + i]};
      if (ranks_before(candidate, winner)) winner = candidate;
    }
    if (tid == j % 128) ids[j] = float(uint(winner.id));
    if (own.id == winner.id) own = next_candidate(ranks, p.experts, tid, winner);
  }

  float divisor = 1.0f;
  if (p.renormalize != 0) {
    float sum = 0.0f;
    for (uint j = tid; j < p.chosen; j += 128) sum += route_score(p, logits[uint(ids[j])], largest, total);
    divisor = threadgroup_sum<128>(sum, parts, tid) + 1e-20f;
  }
  for (uint j = tid; j < p.chosen; j += 128) {
    weights[j] = precise::divide(p.scale * route_score(p, logits[uint(ids[j])], largest, total), divisor);
  }
}
