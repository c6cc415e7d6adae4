// Causal attention in four steps: scores, a softmax within each chunk of positions, each chunk's weighted values,
// and a merge of the chunks in order. Chunks count from the first position that a row sees, and every sum takes its
// terms eight at a time through the matrix units, so a row's bits depend on neither the tile size nor the other rows.
//
// Both products take the heads that share a key-value head as the rows of a tile. A tile belongs to one token, so it
// needs no causal mask, and one token is enough to fill it.
#include <metal_stdlib>
#include "attend-tile.h"
#include "math.h"
using namespace metal;

// As in src/lowering/attend.ts.
enum { POSITIONS = 512 };

// Temporaries are [row][head][chunk], of POSITIONS scores, of a largest score and a total, or of `valueWidth` sums.
struct AttendArgs {
  // Row r sees the last `window` of the first `firstLength + r` bound positions. If it `isListed`, those are
  // places in its row of `chosen`, whose numbers name some of `entries`.
  uint firstLength, window, isListed, chosenStride, entries;
  uint chunks, heads, kvHeads, headTiles, keyWidth, valueWidth, qStride, keysStride, valuesStride;
  uint alignedKeys, alignedValues;
  float scale;
};

// Both outputs are temporaries whose rows are padded to whole quads.
template <uint ACROSS, uint ROW_BLOCKS, uint COLUMN_BLOCKS>
inline void attend_store(AttendTile tile, thread const float4* sums, float scale, device float* out, uint stride, uint tid) {
  uint2 own = attend_place<ACROSS, ROW_BLOCKS, COLUMN_BLOCKS>(tid);
#pragma unroll
  for (uint n = 0; n < ROW_BLOCKS * COLUMN_BLOCKS * 2; n++) {
    uint row = own.x + n / 2 / COLUMN_BLOCKS * 16 + n % 2 * 8, column = own.y + n / 2 % COLUMN_BLOCKS * 8;
    if (row >= tile.rows || column >= tile.columns) continue;
    *(device float2*)(out + element_at(row, stride, column)) =
        float2(scale * sums[n / 2][n % 2 * 2], scale * sums[n / 2][n % 2 * 2 + 1]);
  }
}

inline uint attend_length(constant AttendArgs& p, uint row) {
  return min(min(p.firstLength + row, p.window), p.chunks * POSITIONS);
}

// The row of keys and values that is a row's `position`-th.
inline uint attend_line(constant AttendArgs& p, device const float* chosen, uint row, uint position) {
  if (position >= attend_length(p, row)) return NO_ROW;
  if (p.isListed != 0) return named_row(chosen[element_at(row, p.chosenStride, position)], p.entries);
  return max(p.firstLength + row, p.window) - p.window + position;
}

inline uint attend_first_head(constant AttendArgs& p, uint kvHead) {
  return (kvHead * p.heads + p.kvHeads - 1) / p.kvHeads;
}

inline uint whole_quads(uint words) { return (words + 3) / 4 * 4; }

// The grid is tiles of positions, rows, and tiles of heads.
template <uint ACROSS, uint ROW_BLOCKS, uint COLUMN_BLOCKS, uint DEPTH>
inline void attend_scores(constant AttendArgs& p, device const float* q, device const float* keys,
                          device const float* chosen, device float* scores, threadgroup float* tileA,
                          threadgroup float* tileB, threadgroup uint* lines, uint3 group, uint tid) {
  const uint ROWS = 32 * ROW_BLOCKS, COLUMNS = 8 * ACROSS * COLUMN_BLOCKS;
  uint kvHead = group.z / p.headTiles, position = group.x * COLUMNS, positions = attend_length(p, group.y);
  uint head = attend_first_head(p, kvHead) + group.z % p.headTiles * ROWS, end = attend_first_head(p, kvHead + 1);
  if (head >= end || position >= positions) return;
  if (tid < COLUMNS) lines[tid] = attend_line(p, chosen, group.y, position + tid);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  AttendTile tile = {end - head, positions - position, p.keyWidth, p.keyWidth, p.keysStride, p.alignedKeys != 0};
  q += element_at(group.y, p.qStride, head * p.keyWidth);
  keys += kvHead * p.keyWidth;
  float4 sums[ROW_BLOCKS * COLUMN_BLOCKS] = {};
  attend_multiply<ACROSS, ROW_BLOCKS, COLUMN_BLOCKS, DEPTH, true>(tile, q, keys, lines, sums, tileA, tileB, tid);
  scores += element_at(group.y * p.heads + head, p.chunks * POSITIONS, position);
  attend_store<ACROSS, ROW_BLOCKS, COLUMN_BLOCKS>(tile, sums, p.scale, scores, p.chunks * POSITIONS, tid);
}

// The grid is tiles of columns within chunks, rows, and tiles of heads.
template <uint ACROSS, uint ROW_BLOCKS, uint COLUMN_BLOCKS, uint DEPTH>
inline void attend_values(constant AttendArgs& p, device const float* powers, device const float* values,
                          device const float* chosen, device float* out, threadgroup float* tileA,
                          threadgroup float* tileB, threadgroup uint* lines, uint3 group, uint tid) {
  const uint ROWS = 32 * ROW_BLOCKS, COLUMNS = 8 * ACROSS * COLUMN_BLOCKS;
  uint tiles = (p.valueWidth - 1) / (COLUMNS) + 1, padded = whole_quads(p.valueWidth);
  uint chunk = group.x / tiles, column = group.x % tiles * COLUMNS;
  uint kvHead = group.z / p.headTiles, position = chunk * POSITIONS, positions = attend_length(p, group.y);
  uint head = attend_first_head(p, kvHead) + group.z % p.headTiles * ROWS, end = attend_first_head(p, kvHead + 1);
  if (head >= end || position >= positions) return;
  for (uint i = tid; i < POSITIONS; i += 64 * ACROSS) lines[i] = attend_line(p, chosen, group.y, position + i);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  uint depth = min(positions - position, uint(POSITIONS));
  AttendTile tile = {end - head, p.valueWidth - column, depth, p.chunks * POSITIONS, p.valuesStride,
                     p.alignedValues != 0};
  powers += element_at(group.y * p.heads + head, tile.aStride, position);
  values += kvHead * p.valueWidth + column;
  float4 sums[ROW_BLOCKS * COLUMN_BLOCKS] = {};
  attend_multiply<ACROSS, ROW_BLOCKS, COLUMN_BLOCKS, DEPTH, false>(tile, powers, values, lines, sums, tileA, tileB, tid);
  out += element_at(group.y * p.heads + head, p.chunks * padded, chunk * padded + column);
  attend_store<ACROSS, ROW_BLOCKS, COLUMN_BLOCKS>(tile, sums, 1.0f, out, p.chunks * padded, tid);
}

// Small tiles are 32 x 32, to spread little work widely. Large ones are 96 x 128, to load less for each product.
[[max_total_threads_per_threadgroup(128)]]
kernel void attend_scores_small(constant AttendArgs& p [[buffer(0)]], device const float* q [[buffer(1)]],
                                device const float* keys [[buffer(2)]], device const float* chosen [[buffer(3)]],
                                device float* scores [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[32 * 72];
  SHARED float tileB[32 * 72];
  SHARED uint lines[32];
  attend_scores<2, 1, 2, 64>(p, q, keys, chosen, scores, tileA, tileB, lines, group, tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void attend_scores_large(constant AttendArgs& p [[buffer(0)]], device const float* q [[buffer(1)]],
                                device const float* keys [[buffer(2)]], device const float* chosen [[buffer(3)]],
                                device float* scores [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[96 * 24];
  SHARED float tileB[128 * 24];
  SHARED uint lines[128];
  attend_scores<4, 3, 4, 16>(p, q, keys, chosen, scores, tileA, tileB, lines, group, tid);
}

[[max_total_threads_per_threadgroup(128)]]
kernel void attend_values_small(constant AttendArgs& p [[buffer(0)]], device const float* powers [[buffer(1)]],
                                device const float* values [[buffer(2)]], device const float* chosen [[buffer(3)]],
                                device float* sums [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[32 * 72];
  SHARED float tileB[32 * 72];
  SHARED uint lines[POSITIONS];
  attend_values<2, 1, 2, 64>(p, powers, values, chosen, sums, tileA, tileB, lines, group, tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void attend_values_large(constant AttendArgs& p [[buffer(0)]], device const float* powers [[buffer(1)]],
                                device const float* values [[buffer(2)]], device const float* chosen [[buffer(3)]],
                                device float* sums [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[96 * 24];
  SHARED float tileB[128 * 24];
  SHARED uint lines[POSITIONS];
  attend_values<4, 3, 4, 16>(p, powers, values, chosen, sums, tileA, tileB, lines, group, tid);
}

// A SIMD-group turns a chunk's scores into exp(score - largest), in place. The grid is chunks, rows and heads in fours.
[[max_total_threads_per_threadgroup(128)]]
kernel void attend_powers(constant AttendArgs& p [[buffer(0)]], device const float* chosen [[buffer(1)]],
                          device float* scores [[buffer(2)]], device float2* totals [[buffer(3)]],
                          uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint head = group.z * 4 + tid / 32, lane = tid % 32, positions = attend_length(p, group.y);
  if (head >= p.heads || group.x * POSITIONS >= positions) return;
  uint count = positions - group.x * POSITIONS, chunk = (group.y * p.heads + head) * p.chunks + group.x;
  scores += element_at(chunk, POSITIONS, 0);
  // Finite, so that a chunk whose scores are all -INFINITY gets no weight, rather than NaN.
  float largest = -3.402823466e38f, total = 0.0f;
  float own[POSITIONS / 32];
#pragma unroll
  for (uint n = 0; n < POSITIONS / 32; n++) {
    bool isSeen = attend_line(p, chosen, group.y, group.x * POSITIONS + n * 32 + lane) != NO_ROW;
    own[n] = isSeen ? scores[n * 32 + lane] : -INFINITY;
    largest = max(largest, own[n]);
  }
  largest = simd_max(largest);
#pragma unroll
  for (uint n = 0; n < POSITIONS / 32; n++) {
    if (n * 32 + lane >= count) continue;
    float power = precise::exp(own[n] - largest);
    scores[n * 32 + lane] = power;
    total += power;
  }
  total = simd_sum(total);
  if (lane == 0) totals[chunk] = float2(largest, total);
}

struct AttendMergeArgs {
  // A row with two sources, or with too many chunks for the temporaries, takes several passes. Its merge waits in
  // `carried` between them.
  uint firstLength, window, chunks, heads, valueWidth, outStride, hasSinks, resumes, pauses;
};

// One thread for each output. The grid is runs of columns, and rows.
[[max_total_threads_per_threadgroup(128)]]
kernel void attend_merge(constant AttendMergeArgs& p [[buffer(0)]], device const float2* totals [[buffer(1)]],
                         device const float* sums [[buffer(2)]], device const float* sinks [[buffer(3)]],
                         device float4* carried [[buffer(4)]], device float* out [[buffer(5)]],
                         uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint column = group.x * 128 + tid, head = column / p.valueWidth, padded = whole_quads(p.valueWidth);
  if (head >= p.heads) return;
  uint first = (group.y * p.heads + head) * p.chunks;
  uint chunks = min((min(p.firstLength + group.y, p.window) + POSITIONS - 1) / POSITIONS, p.chunks);
  carried += element_at(group.y, p.heads * p.valueWidth, 0);
  totals += first;
  sums += element_at(first, padded, column % p.valueWidth);
  float4 start = float4(-INFINITY, 0.0f, 0.0f, 0.0f);
  if (p.hasSinks != 0) start = float4(sinks[head], 1.0f, 0.0f, 0.0f);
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
