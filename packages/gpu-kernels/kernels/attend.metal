// Causal attention in four steps: scores, a softmax within each chunk of 256 positions, each chunk's weighted values,
// and a merge of the chunks in order. Chunks start at multiples of 256 and every sum runs in the order of its index,
// so a row's bits depend on neither the tile size nor the other rows.
//
// Both products take the heads that share a key-value head as the rows of a tile. A tile belongs to one token, so it
// needs no causal mask, and one token is enough to fill it.
#include <metal_stdlib>
#include "math.h"
using namespace metal;

// Temporaries are [row][head][chunk], of 256 scores, of a largest score and a total, or of `valueWidth` sums.
struct AttendArgs {
  // Row r sees the first `firstLength + r` of the bound positions.
  uint firstLength, chunks, heads, kvHeads, headTiles, keyWidth, valueWidth, qStride, keysStride, valuesStride;
  float scale;
};

// out = scale * a · b, where a is rows x depth, and b is depth x columns or its transpose.
struct AttendTile {
  uint rows, columns, depth, aStride, bStride, outStride;
  float scale;
};

// 16 x ACROSS threads each keep ROWS x QUADS * 4 sums, and take DEPTH terms at a time through threadgroup memory.
// Rows there are one quad longer than their contents, which spreads them over the banks.
template <uint ACROSS, uint ROWS, uint QUADS, uint DEPTH, bool TRANSPOSED>
inline void attend_multiply(AttendTile tile, device const float* a, device const float* b, device float* out,
                            threadgroup float4* aQuads, threadgroup float4* bQuads, uint tid) {
  const uint THREADS = 16 * ACROSS, COLUMNS = ACROSS * QUADS * 4, B_RUN = TRANSPOSED ? DEPTH : COLUMNS;
  const uint A_LOADS = 16 * ROWS * DEPTH / THREADS, B_LOADS = COLUMNS * DEPTH / THREADS;
  uint firstRow = tid / ACROSS * ROWS, across = tid % ACROSS;
  // Where this thread's first load lies in each operand, as it is stored.
  uint aLine = tid / DEPTH, aPlace = tid % DEPTH, bLine = tid / B_RUN, bPlace = tid % B_RUN;
  a += element_at(aLine, tile.aStride, aPlace);
  b += element_at(bLine, tile.bStride, bPlace);

  float sums[ROWS][QUADS * 4] = {};
  // Each turn starts the loads of the terms from `next` on, and adds up the earlier ones while those are in flight.
  for (uint next = 0;; next += DEPTH) {
    uint left = tile.depth - min(next, tile.depth);
    float aLoaded[A_LOADS], bLoaded[B_LOADS];
#pragma unroll
    for (uint n = 0; n < A_LOADS; n++) {
      uint skip = n * (THREADS / DEPTH);
      aLoaded[n] = aLine + skip < tile.rows && aPlace < left ? a[element_at(skip, tile.aStride, 0)] : 0.0f;
    }
#pragma unroll
    for (uint n = 0; n < B_LOADS; n++) {
      uint skip = n * (THREADS / B_RUN);
      bool inside = bLine + skip < (TRANSPOSED ? tile.columns : left) && bPlace < (TRANSPOSED ? left : tile.columns);
      bLoaded[n] = inside ? b[element_at(skip, tile.bStride, 0)] : 0.0f;
    }
    a += DEPTH;
    b += element_at(DEPTH, TRANSPOSED ? 1 : tile.bStride, 0);

    if (next != 0 && firstRow < tile.rows) {
#pragma unroll
      for (uint k = 0; k < DEPTH; k += 4) {
        float4 factors[ROWS];
#pragma unroll
        for (uint i = 0; i < ROWS; i++) factors[i] = aQuads[(firstRow + i) * (DEPTH / 4 + 1) + k / 4];
#pragma unroll
        for (uint n = 0; n < 4 * QUADS; n++) {
          uint term = n / QUADS, j = n % QUADS;
          float4 others = bQuads[(k + term) * (COLUMNS / 4 + 1) + j * ACROSS + across];
#pragma unroll
          for (uint i = 0; i < ROWS; i++) {
#pragma unroll
            for (uint c = 0; c < 4; c++) sums[i][j * 4 + c] = fma(factors[i][term], others[c], sums[i][j * 4 + c]);
          }
        }
      }
    }
    if (left == 0) break;

    if (next != 0) threadgroup_barrier(mem_flags::mem_threadgroup);
    threadgroup float* aWords = (threadgroup float*)aQuads;
    threadgroup float* bWords = (threadgroup float*)bQuads;
#pragma unroll
    for (uint n = 0; n < A_LOADS; n++) aWords[(aLine + n * (THREADS / DEPTH)) * (DEPTH + 4) + aPlace] = aLoaded[n];
#pragma unroll
    for (uint n = 0; n < B_LOADS; n++) {
      uint line = bLine + n * (THREADS / B_RUN);
      bWords[TRANSPOSED ? bPlace * (COLUMNS + 4) + line : line * (COLUMNS + 4) + bPlace] = bLoaded[n];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  // Both outputs are temporaries whose rows are padded to whole quads.
#pragma unroll
  for (uint n = 0; n < ROWS * QUADS; n++) {
    uint i = n / QUADS, j = n % QUADS, column = (j * ACROSS + across) * 4;
    if (firstRow + i >= tile.rows || column >= tile.columns) continue;
    *(device float4*)(out + element_at(firstRow + i, tile.outStride, column)) =
        float4(tile.scale * sums[i][j * 4], tile.scale * sums[i][j * 4 + 1], tile.scale * sums[i][j * 4 + 2],
               tile.scale * sums[i][j * 4 + 3]);
  }
}

inline uint attend_length(constant AttendArgs& p, uint row) { return min(p.firstLength + row, p.chunks * 256); }

inline uint attend_first_head(constant AttendArgs& p, uint kvHead) {
  return (kvHead * p.heads + p.kvHeads - 1) / p.kvHeads;
}

inline uint whole_quads(uint words) { return (words + 3) / 4 * 4; }

// The grid is tiles of positions, rows, and tiles of heads.
template <uint ACROSS, uint ROWS, uint QUADS, uint DEPTH>
inline void attend_scores(constant AttendArgs& p, device const float* q, device const float* keys,
                          device float* scores, threadgroup float4* aQuads, threadgroup float4* bQuads, uint3 group,
                          uint tid) {
  uint kvHead = group.z / p.headTiles, position = group.x * ACROSS * QUADS * 4, positions = attend_length(p, group.y);
  uint head = attend_first_head(p, kvHead) + group.z % p.headTiles * 16 * ROWS, end = attend_first_head(p, kvHead + 1);
  if (head >= end || position >= positions) return;
  AttendTile tile = {end - head, positions - position, p.keyWidth, p.keyWidth, p.keysStride, p.chunks * 256, p.scale};
  q += element_at(group.y, p.qStride, head * p.keyWidth);
  keys += element_at(position, p.keysStride, kvHead * p.keyWidth);
  scores += element_at(group.y * p.heads + head, tile.outStride, position);
  attend_multiply<ACROSS, ROWS, QUADS, DEPTH, true>(tile, q, keys, scores, aQuads, bQuads, tid);
}

// The grid is tiles of columns within chunks, rows, and tiles of heads.
template <uint ACROSS, uint ROWS, uint QUADS, uint DEPTH>
inline void attend_values(constant AttendArgs& p, device const float* powers, device const float* values,
                          device float* sums, threadgroup float4* aQuads, threadgroup float4* bQuads, uint3 group,
                          uint tid) {
  uint tiles = (p.valueWidth - 1) / (ACROSS * QUADS * 4) + 1, padded = whole_quads(p.valueWidth);
  uint chunk = group.x / tiles, column = group.x % tiles * ACROSS * QUADS * 4;
  uint kvHead = group.z / p.headTiles, position = chunk * 256, positions = attend_length(p, group.y);
  uint head = attend_first_head(p, kvHead) + group.z % p.headTiles * 16 * ROWS, end = attend_first_head(p, kvHead + 1);
  if (head >= end || position >= positions) return;
  uint depth = min(positions - position, 256u);
  AttendTile tile = {end - head, p.valueWidth - column, depth, p.chunks * 256, p.valuesStride, p.chunks * padded, 1.0f};
  powers += element_at(group.y * p.heads + head, tile.aStride, position);
  values += element_at(position, p.valuesStride, kvHead * p.valueWidth + column);
  sums += element_at(group.y * p.heads + head, tile.outStride, chunk * padded + column);
  attend_multiply<ACROSS, ROWS, QUADS, DEPTH, false>(tile, powers, values, sums, aQuads, bQuads, tid);
}

// Small tiles are 32 x 32, to spread little work widely. Large ones are 96 x 128, to load less for each product.
[[max_total_threads_per_threadgroup(128)]]
kernel void attend_scores_small(constant AttendArgs& p [[buffer(0)]], device const float* q [[buffer(1)]],
                                device const float* keys [[buffer(2)]], device float* scores [[buffer(3)]],
                                uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float4 aQuads[32 * 17];
  SHARED float4 bQuads[64 * 9];
  attend_scores<8, 2, 1, 64>(p, q, keys, scores, aQuads, bQuads, group, tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void attend_scores_large(constant AttendArgs& p [[buffer(0)]], device const float* q [[buffer(1)]],
                                device const float* keys [[buffer(2)]], device float* scores [[buffer(3)]],
                                uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float4 aQuads[96 * 5];
  SHARED float4 bQuads[16 * 33];
  attend_scores<16, 6, 2, 16>(p, q, keys, scores, aQuads, bQuads, group, tid);
}

[[max_total_threads_per_threadgroup(128)]]
kernel void attend_values_small(constant AttendArgs& p [[buffer(0)]], device const float* powers [[buffer(1)]],
                                device const float* values [[buffer(2)]], device float* sums [[buffer(3)]],
                                uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float4 aQuads[32 * 17];
  SHARED float4 bQuads[64 * 9];
  attend_values<8, 2, 1, 64>(p, powers, values, sums, aQuads, bQuads, group, tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void attend_values_large(constant AttendArgs& p [[buffer(0)]], device const float* powers [[buffer(1)]],
                                device const float* values [[buffer(2)]], device float* sums [[buffer(3)]],
                                uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float4 aQuads[96 * 5];
  SHARED float4 bQuads[16 * 33];
  attend_values<16, 6, 2, 16>(p, powers, values, sums, aQuads, bQuads, group, tid);
}

// A SIMD-group turns a chunk's scores into exp(score - largest), in place. The grid is chunks, rows and heads in fours.
[[max_total_threads_per_threadgroup(128)]]
kernel void attend_powers(constant AttendArgs& p [[buffer(0)]], device float* scores [[buffer(1)]],
                          device float2* totals [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                          uint tid [[thread_index_in_threadgroup]]) {
  uint head = group.z * 4 + tid / 32, lane = tid % 32, positions = attend_length(p, group.y);
  if (head >= p.heads || group.x * 256 >= positions) return;
  uint count = positions - group.x * 256, chunk = (group.y * p.heads + head) * p.chunks + group.x;
  scores += element_at(chunk, 256, 0);
  // Finite, so that a chunk whose scores are all -INFINITY gets no weight, rather than NaN.
  float largest = -3.402823466e38f, total = 0.0f;
  float own[8];
#pragma unroll
  for (uint n = 0; n < 8; n++) {
    own[n] = n * 32 + lane < count ? scores[n * 32 + lane] : -INFINITY;
    largest = max(largest, own[n]);
  }
  largest = simd_max(largest);
#pragma unroll
  for (uint n = 0; n < 8; n++) {
    if (n * 32 + lane >= count) continue;
    float power = precise::exp(own[n] - largest);
    scores[n * 32 + lane] = power;
    total += power;
  }
  total = simd_sum(total);
  if (lane == 0) totals[chunk] = float2(largest, total);
}

struct AttendMergeArgs {
  // A row with too many chunks for the temporaries takes several passes, and its merge waits in `carried` between them.
  uint firstLength, chunks, heads, valueWidth, outStride, resumes, pauses;
};

// One thread for each output. The grid is runs of columns, and rows.
[[max_total_threads_per_threadgroup(128)]]
kernel void attend_merge(constant AttendMergeArgs& p [[buffer(0)]], device const float2* totals [[buffer(1)]],
                         device const float* sums [[buffer(2)]], device float4* carried [[buffer(3)]],
                         device float* out [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                         uint tid [[thread_index_in_threadgroup]]) {
  uint column = group.x * 128 + tid, head = column / p.valueWidth, padded = whole_quads(p.valueWidth);
  if (head >= p.heads) return;
  uint first = (group.y * p.heads + head) * p.chunks, chunks = min((p.firstLength + group.y + 255) / 256, p.chunks);
  totals += first;
  sums += element_at(first, padded, column % p.valueWidth);
  float4 start = float4(-INFINITY, 0.0f, 0.0f, 0.0f);
  if (p.resumes != 0) start = carried[column];
  float largest = start.x, total = start.y, sum = start.z;
#pragma unroll 8
  for (uint chunk = 0; chunk < chunks; chunk++) {
    float2 own = totals[chunk];
    // Whichever side has the smaller largest score shrinks.
    float shrink = precise::exp(-fabs(own.x - largest));
    float before = own.x > largest ? shrink : 1.0f, weight = own.x > largest ? 1.0f : shrink;
    largest = max(largest, own.x);
    total = fma(weight, own.y, before * total);
    sum = fma(weight, sums[chunk * padded], before * sum);
  }
  if (p.pauses != 0) carried[column] = float4(largest, total, sum, 0.0f);
  // Adding 0 turns -0 into 0: a tile's padding can change the sign of a sum that has underflowed.
  else out[element_at(group.y, p.outStride, column)] = precise::divide(sum, total) + 0.0f;
}
