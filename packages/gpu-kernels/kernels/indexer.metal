// The indexer, and the pooling of its keys. A row's candidates are all keys that it sees, or its listed blocks in turn.
// One kernel ranks them, and another lists the best.
#include <metal_stdlib>
#include "attend-tile.h"
#include "math.h"
using namespace metal;

struct ChooseArgs {
  // `blocks` is the width of `within`, or 0 without it.
  uint start, tokensPerKey, keyCount, blockKeys, blocks, withinStride, ranksStride;
  uint heads, width, weightsStride, qStride, keysStride, aligned, keepsNewest;
  // An item is `itemKeys` candidates, and is listed as `itemNumbers` numbers.
  uint itemKeys, itemNumbers, columns, outStride;
};

inline uint keys_seen(constant ChooseArgs& p, uint row) { return min(p.keyCount, (p.start + row + 1) / p.tokensPerKey); }

inline uint candidates_of(constant ChooseArgs& p, uint row) {
  return p.blocks != 0 ? p.blocks * p.blockKeys : keys_seen(p, row);
}

inline uint candidate_key(constant ChooseArgs& p, device const float* within, uint row, uint candidate) {
  if (candidate >= candidates_of(p, row)) return NO_ROW;
  if (p.blocks == 0) return candidate;
  uint seen = keys_seen(p, row);
  uint block = named_row(within[element_at(row, p.withinStride, candidate / p.blockKeys)], seen / p.blockKeys + 1);
  uint key = block * p.blockKeys + candidate % p.blockKeys;
  return block != NO_ROW && key < seen ? key : uint(NO_ROW);
}

// Ranks are in the order of scores, and -0 ties with 0. A candidate that is no key has rank 0, and NaN has rank 1.
inline uint rank_of(float score) {
  uint bits = score == 0.0f ? 0u : as_type<uint>(score);
  return isnan(score) ? 1u : bits >> 31 != 0 ? ~bits : bits | 0x80000000u;
}

// A tile is 32 heads by 128 candidates. The grid is tiles of candidates, and rows.
[[max_total_threads_per_threadgroup(256)]]
kernel void choose_ranks(constant ChooseArgs& p [[buffer(0)]], device const float* weights [[buffer(1)]],
                         device const float* q [[buffer(2)]], device const float* keys [[buffer(3)]],
                         device const float* within [[buffer(4)]], device uint* ranks [[buffer(5)]],
                         uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[32 * 24];
  SHARED float tileB[128 * 24];
  SHARED float parts[16 * 136];
  SHARED uint lines[128];
  uint row = group.y, first = group.x * 128, candidates = candidates_of(p, row);
  if (first >= candidates) return;
  if (tid < 128) lines[tid] = candidate_key(p, within, row, first + tid);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  weights += element_at(row, p.weightsStride, 0);

  uint2 own = attend_place<4, 1, 4>(tid);
  float scores[8] = {};
  for (uint head = 0; head < p.heads; head += 32) {
    AttendTile tile = {p.heads - head, 128, p.width, p.width, p.keysStride, p.aligned != 0};
    float4 sums[4] = {};
    attend_multiply<4, 1, 4, 16, true>(tile, q + element_at(row, p.qStride, head * p.width), keys, lines, sums, tileA,
                                       tileB, tid);
#pragma unroll
    for (uint lower = 0; lower < 2; lower++) {
      if (own.x + lower * 8 >= tile.rows) continue;
      float weight = weights[head + own.x + lower * 8];
#pragma unroll
      for (uint n = 0; n < 8; n++) {
        float product = sums[n / 2][lower * 2 + n % 2];
        scores[n] = fma(weight, product < 0.0f ? 0.0f : product, scores[n]);
      }
    }
  }
#pragma unroll
  for (uint n = 0; n < 8; n++) parts[(own.x / 16 * 8 + own.x % 8) * 136 + own.y + n / 2 * 8 + n % 2] = scores[n];
  threadgroup_barrier(mem_flags::mem_threadgroup);

  if (tid >= 128 || first + tid >= candidates) return;
  float score = 0.0f;
#pragma unroll
  for (uint i = 0; i < 16; i++) score += parts[i * 136 + tid];
  bool isKept = p.keepsNewest != 0 && lines[tid] + 1 == keys_seen(p, row);
  ranks[element_at(row, p.ranksStride, first + tid)] = lines[tid] == NO_ROW ? 0u : isKept ? ~0u : rank_of(score);
}

inline uint item_rank(constant ChooseArgs& p, device const uint* ranks, uint candidates, uint item) {
  uint first = item * p.itemKeys, rank = ranks[first];
  if (p.itemKeys == 1) return rank;
  for (uint i = first + 1; i < min(first + p.itemKeys, candidates); i++) rank = max(rank, ranks[i]);
  return rank;
}

// A threadgroup takes a row. It finds the lowest rank that is kept, two bits at a time, and lists all items above
// that rank and the first that tie with it.
[[max_total_threads_per_threadgroup(512)]]
kernel void choose_best(constant ChooseArgs& p [[buffer(0)]], device const uint* ranks [[buffer(1)]],
                        device const float* within [[buffer(2)]], device float* out [[buffer(3)]],
                        uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  // Each SIMD-group's counts, in two sets that take turns so that a round needs one barrier.
  SHARED uint counts[2 * 3 * 16];
  SHARED uint aboves[512];
  SHARED uint ties[512];
  uint row = group.x, candidates = candidates_of(p, row), k = p.columns / p.itemNumbers;
  uint items = (candidates + p.itemKeys - 1) / p.itemKeys;
  ranks += element_at(row, p.ranksStride, 0);
  out += element_at(row, p.outStride, 0);

  uint lowest = 0;
  for (uint turn = 0; turn < 16 && items > k; turn++) {
    uint unit = 1u << (30 - 2 * turn), set = turn % 2 * 48, own[3] = {};
#pragma unroll 8
    for (uint item = tid; item < items; item += 512) {
      uint rank = item_rank(p, ranks, candidates, item);
#pragma unroll
      for (uint n = 0; n < 3; n++) own[n] += rank >= lowest + (n + 1) * unit ? 1 : 0;
    }
#pragma unroll
    for (uint n = 0; n < 3; n++) {
      uint count = tid / 32 * 32 < items ? simd_sum(own[n]) : 0u;
      if (tid % 32 == 0) counts[set + n * 16 + tid / 32] = count;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint n = 0; n < 3; n++) {
      uint count = 0;
      for (uint i = 0; i < 16; i++) count += counts[set + n * 16 + i];
      if (count >= k) lowest += unit;
    }
  }

  // From here on a thread has a run of items, so that the list comes out in order.
  uint run = (items + 511) / 512, first = min(tid * run, items), end = min(first + run, items);
  uint above = 0, tied = 0;
  for (uint item = first; item < end; item++) {
    uint rank = item_rank(p, ranks, candidates, item);
    above += rank > lowest ? 1 : 0;
    tied += rank == lowest && rank != 0 ? 1 : 0;
  }
  aboves[tid] = above;
  ties[tid] = tied;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  uint allAbove = 0, allTied = 0;
  for (uint i = 0; i < 512 && i * run < items; i++) {
    if (i == tid) {
      above = allAbove;
      tied = allTied;
    }
    allAbove += aboves[i];
    allTied += ties[i];
  }
  uint keptTies = min(allTied, k - allAbove), place = above + min(tied, keptTies);
  for (uint item = first; item < end; item++) {
    uint rank = item_rank(p, ranks, candidates, item);
    if (rank < lowest || (rank == lowest && tied++ >= keptTies)) continue;
    uint number = candidate_key(p, within, row, item * p.itemKeys) / p.itemKeys * p.itemNumbers;
    for (uint i = 0; i < p.itemNumbers; i++) out[place * p.itemNumbers + i] = float(number + i);
    place++;
  }
  uint listed = (allAbove + keptTies) * p.itemNumbers, tokens = p.start + row + 1, tail = tokens % p.itemNumbers;
  for (uint i = tid; listed + i < p.columns; i += 512) out[listed + i] = i < tail ? float(tokens - tail + i) : -1.0f;
}

struct PoolArgs {
  uint count, columns, members, xStride, gatesStride, biasStride, outStride;
};

inline float pool_logit(constant PoolArgs& p, device const float* gates, device const float* bias, uint i, uint c) {
  return gates[element_at(i, p.gatesStride, c)] + (p.biasStride != 0 ? bias[element_at(i, p.biasStride, c)] : 0.0f);
}

// One thread for each output. Without a bias, its stride is 0.
[[max_total_threads_per_threadgroup(256)]]
kernel void pool_rows(constant PoolArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                      device const float* gates [[buffer(2)]], device const float* bias [[buffer(3)]],
                      device float* out [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                      uint tid [[thread_index_in_threadgroup]]) {
  uint index = group.x * 256 + tid, row = index / p.columns, c = index % p.columns;
  if (index >= p.count) return;
  x += element_at(row * p.members, p.xStride, c);
  gates += element_at(row * p.members, p.gatesStride, 0);
  float largest = -INFINITY, total = 0.0f, sum = 0.0f;
  for (uint i = 0; i < p.members; i++) largest = max(largest, pool_logit(p, gates, bias, i, c));
  for (uint i = 0; i < p.members; i++) {
    float power = precise::exp(pool_logit(p, gates, bias, i, c) - largest);
    total += power;
    sum = fma(power, x[element_at(i, p.xStride, 0)], sum);
  }
  out[element_at(row, p.outStride, c)] = precise::divide(sum, total);
}
