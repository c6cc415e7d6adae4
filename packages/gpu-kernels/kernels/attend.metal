// Causal attention in four steps: scores, a softmax within each chunk of positions, each chunk's weighted values,
// and a merge of the chunks in order. Chunks start at multiples of POSITIONS, and every sum takes its terms eight at
// a time through the matrix units, so a row's bits depend on neither the tile size nor the other rows.
//
// Both products take the heads that share a key-value head as the rows of a tile. A tile belongs to one token, so it
// needs no causal mask, and one token is enough to fill it.
#include <metal_stdlib>
#include "fragments.h"
#include "math.h"
using namespace metal;

// As in src/lowering/attend.ts.
enum { POSITIONS = 512 };

// Temporaries are [row][head][chunk], of POSITIONS scores, of a largest score and a total, or of `valueWidth` sums.
struct AttendArgs {
  // Row r sees the first `firstLength + r` of the bound positions.
  uint firstLength, chunks, heads, kvHeads, headTiles, keyWidth, valueWidth, qStride, keysStride, valuesStride;
  uint alignedKeys, alignedValues;
  float scale;
};

// out = scale * a · b, where a is rows x depth, and b is depth x columns or its transpose.
struct AttendTile {
  uint rows, columns, depth, aStride, bStride, outStride;
  // Whether each row of a and b starts at a multiple of 16 bytes.
  bool aligned;
  float scale;
};

// The four floats from `first` on, in a row of `length`, and zeros past its end.
inline float4 attend_load(device const float* row, uint first, uint length, bool aligned) {
  if (aligned && first + 4 <= length) return *(device const float4*)(row + first);
  return float4(first < length ? row[first] : 0.0f, first + 1 < length ? row[first + 1] : 0.0f,
                first + 2 < length ? row[first + 2] : 0.0f, first + 3 < length ? row[first + 3] : 0.0f);
}

// SIMD-groups lie 2 by ACROSS, and each keeps 16 * ROW_BLOCKS by 8 * COLUMN_BLOCKS sums. DEPTH terms at a time pass
// through threadgroup memory, whose rows are padded to fall on different banks.
template <uint ACROSS, uint ROW_BLOCKS, uint COLUMN_BLOCKS, uint DEPTH, bool TRANSPOSED>
inline void attend_multiply(AttendTile tile, device const float* a, device const float* b, device float* out,
                            threadgroup float* tileA, threadgroup float* tileB, uint tid) {
  const uint THREADS = 64 * ACROSS, ROWS = 32 * ROW_BLOCKS, COLUMNS = 8 * ACROSS * COLUMN_BLOCKS;
  const uint A_QUADS = DEPTH / 4, B_QUADS = (TRANSPOSED ? DEPTH : COLUMNS) / 4;
  const uint A_PITCH = DEPTH + 8, B_PITCH = TRANSPOSED ? DEPTH + 8 : COLUMNS + 4;
  const uint A_LOADS = (ROWS * A_QUADS + THREADS - 1) / THREADS, B_LOADS = COLUMNS * DEPTH / 4 / THREADS;
  uint ownRow = tid / 32 / ACROSS * 16 * ROW_BLOCKS, ownColumn = tid / 32 % ACROSS * 8 * COLUMN_BLOCKS;
  FragmentPlace place = fragmentPlace(tid % 32);
  // Where this thread's first load lies in each operand, as it is stored.
  uint aLine = tid / A_QUADS, aPlace = tid % A_QUADS * 4, bLine = tid / B_QUADS, bPlace = tid % B_QUADS * 4;

  float4 sums[ROW_BLOCKS][COLUMN_BLOCKS] = {};
  // Each turn starts the loads of the terms from `next` on, and adds up the earlier ones while those are in flight.
#pragma unroll 1
  for (uint next = 0;; next += DEPTH) {
    float4 nextA[A_LOADS], nextB[B_LOADS];
    if (next < tile.depth) {
#pragma unroll
      for (uint n = 0; n < A_LOADS; n++) {
        uint line = min(aLine + n * (THREADS / A_QUADS), min(ROWS, tile.rows) - 1);
        nextA[n] = attend_load(a + element_at(line, tile.aStride, 0), next + aPlace, tile.depth, tile.aligned);
      }
#pragma unroll
      for (uint n = 0; n < B_LOADS; n++) {
        uint line = bLine + n * (THREADS / B_QUADS) + (TRANSPOSED ? 0 : next);
        uint length = TRANSPOSED ? (line < tile.columns ? tile.depth : 0u) : (line < tile.depth ? tile.columns : 0u);
        uint first = bPlace + (TRANSPOSED ? next : 0);
        nextB[n] = attend_load(b + element_at(line, tile.bStride, 0), first, length, tile.aligned);
      }
    }
    if (next != 0 && ownRow < tile.rows) {
#pragma unroll 2
      for (uint k = 0; k < DEPTH; k += 8) {
        float2 columns[COLUMN_BLOCKS];
#pragma unroll
        for (uint j = 0; j < COLUMN_BLOCKS; j++) {
          const uint COLUMN_PITCH = TRANSPOSED ? B_PITCH : 1, TERM_PITCH = TRANSPOSED ? 1 : B_PITCH;
          threadgroup const float* first = tileB + (ownColumn + j * 8) * COLUMN_PITCH + k * TERM_PITCH;
          columns[j] = loadFloatColumns(first, COLUMN_PITCH, TERM_PITCH, tid % 32);
        }
#pragma unroll
        for (uint i = 0; i < ROW_BLOCKS; i++) {
          threadgroup const float* first = tileA + (ownRow + i * 16 + place.row) * A_PITCH + k + place.part * 2;
          float2 top = *(threadgroup const float2*)first, bottom = *(threadgroup const float2*)(first + 8 * A_PITCH);
#pragma unroll
          for (uint j = 0; j < COLUMN_BLOCKS; j++) sums[i][j] = multiplyFloats(top, bottom, columns[j], sums[i][j]);
        }
      }
    }
    if (next >= tile.depth) break;

    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
    for (uint n = 0; n < A_LOADS; n++) {
      uint line = aLine + n * (THREADS / A_QUADS);
      if (line < ROWS) *(threadgroup float4*)(tileA + line * A_PITCH + aPlace) = nextA[n];
    }
#pragma unroll
    for (uint n = 0; n < B_LOADS; n++) {
      *(threadgroup float4*)(tileB + (bLine + n * (THREADS / B_QUADS)) * B_PITCH + bPlace) = nextB[n];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  // Both outputs are temporaries whose rows are padded to whole quads.
#pragma unroll
  for (uint n = 0; n < ROW_BLOCKS * COLUMN_BLOCKS * 2; n++) {
    uint i = n / 2 / COLUMN_BLOCKS, j = n / 2 % COLUMN_BLOCKS;
    uint row = ownRow + i * 16 + n % 2 * 8 + place.row, column = ownColumn + j * 8 + place.part * 2;
    if (row >= tile.rows || column >= tile.columns) continue;
    *(device float2*)(out + element_at(row, tile.outStride, column)) =
        float2(tile.scale * sums[i][j][n % 2 * 2], tile.scale * sums[i][j][n % 2 * 2 + 1]);
  }
}

inline uint attend_length(constant AttendArgs& p, uint row) { return min(p.firstLength + row, p.chunks * POSITIONS); }

inline uint attend_first_head(constant AttendArgs& p, uint kvHead) {
  return (kvHead * p.heads + p.kvHeads - 1) / p.kvHeads;
}

inline uint whole_quads(uint words) { return (words + 3) / 4 * 4; }

// The grid is tiles of positions, rows, and tiles of heads.
template <uint ACROSS, uint ROW_BLOCKS, uint COLUMN_BLOCKS, uint DEPTH>
inline void attend_scores(constant AttendArgs& p, device const float* q, device const float* keys,
                          device float* scores, threadgroup float* tileA, threadgroup float* tileB, uint3 group, uint tid) {
  const uint ROWS = 32 * ROW_BLOCKS, COLUMNS = 8 * ACROSS * COLUMN_BLOCKS;
  uint kvHead = group.z / p.headTiles, position = group.x * COLUMNS, positions = attend_length(p, group.y);
  uint head = attend_first_head(p, kvHead) + group.z % p.headTiles * ROWS, end = attend_first_head(p, kvHead + 1);
  if (head >= end || position >= positions) return;
  AttendTile tile = {end - head, positions - position, p.keyWidth, p.keyWidth, p.keysStride, p.chunks * POSITIONS,
                     p.alignedKeys != 0, p.scale};
  q += element_at(group.y, p.qStride, head * p.keyWidth);
  keys += element_at(position, p.keysStride, kvHead * p.keyWidth);
  scores += element_at(group.y * p.heads + head, tile.outStride, position);
  attend_multiply<ACROSS, ROW_BLOCKS, COLUMN_BLOCKS, DEPTH, true>(tile, q, keys, scores, tileA, tileB, tid);
}

// The grid is tiles of columns within chunks, rows, and tiles of heads.
template <uint ACROSS, uint ROW_BLOCKS, uint COLUMN_BLOCKS, uint DEPTH>
inline void attend_values(constant AttendArgs& p, device const float* powers, device const float* values,
                          device float* sums, threadgroup float* tileA, threadgroup float* tileB, uint3 group, uint tid) {
  const uint ROWS = 32 * ROW_BLOCKS, COLUMNS = 8 * ACROSS * COLUMN_BLOCKS;
  uint tiles = (p.valueWidth - 1) / (COLUMNS) + 1, padded = whole_quads(p.valueWidth);
  uint chunk = group.x / tiles, column = group.x % tiles * COLUMNS;
  uint kvHead = group.z / p.headTiles, position = chunk * POSITIONS, positions = attend_length(p, group.y);
  uint head = attend_first_head(p, kvHead) + group.z % p.headTiles * ROWS, end = attend_first_head(p, kvHead + 1);
  if (head >= end || position >= positions) return;
  uint depth = min(positions - position, uint(POSITIONS));
  AttendTile tile = {end - head, p.valueWidth - column, depth, p.chunks * POSITIONS, p.valuesStride, p.chunks * padded,
                     p.alignedValues != 0, 1.0f};
  powers += element_at(group.y * p.heads + head, tile.aStride, position);
  values += element_at(position, p.valuesStride, kvHead * p.valueWidth + column);
  sums += element_at(group.y * p.heads + head, tile.outStride, chunk * padded + column);
  attend_multiply<ACROSS, ROW_BLOCKS, COLUMN_BLOCKS, DEPTH, false>(tile, powers, values, sums, tileA, tileB, tid);
}

// Small tiles are 32 x 32, to spread little work widely. Large ones are 96 x 128, to load less for each product.
[[max_total_threads_per_threadgroup(128)]]
kernel void attend_scores_small(constant AttendArgs& p [[buffer(0)]], device const float* q [[buffer(1)]],
                                device const float* keys [[buffer(2)]], device float* scores [[buffer(3)]],
                                uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[32 * 72];
  SHARED float tileB[32 * 72];
  attend_scores<2, 1, 2, 64>(p, q, keys, scores, tileA, tileB, group, tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void attend_scores_large(constant AttendArgs& p [[buffer(0)]], device const float* q [[buffer(1)]],
                                device const float* keys [[buffer(2)]], device float* scores [[buffer(3)]],
                                uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[96 * 24];
  SHARED float tileB[128 * 24];
  attend_scores<4, 3, 4, 16>(p, q, keys, scores, tileA, tileB, group, tid);
}

[[max_total_threads_per_threadgroup(128)]]
kernel void attend_values_small(constant AttendArgs& p [[buffer(0)]], device const float* powers [[buffer(1)]],
                                device const float* values [[buffer(2)]], device float* sums [[buffer(3)]],
                                uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[32 * 72];
  SHARED float tileB[32 * 72];
  attend_values<2, 1, 2, 64>(p, powers, values, sums, tileA, tileB, group, tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void attend_values_large(constant AttendArgs& p [[buffer(0)]], device const float* powers [[buffer(1)]],
                                device const float* values [[buffer(2)]], device float* sums [[buffer(3)]],
                                uint3 group [[threadgroup_position_in_grid]],
                                uint tid [[thread_index_in_threadgroup]]) {
  SHARED float tileA[96 * 24];
  SHARED float tileB[128 * 24];
  attend_values<4, 3, 4, 16>(p, powers, values, sums, tileA, tileB, group, tid);
}

// A SIMD-group turns a chunk's scores into exp(score - largest), in place. The grid is chunks, rows and heads in fours.
[[max_total_threads_per_threadgroup(128)]]
kernel void attend_powers(constant AttendArgs& p [[buffer(0)]], device float* scores [[buffer(1)]],
                          device float2* totals [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                          uint tid [[thread_index_in_threadgroup]]) {
  uint head = group.z * 4 + tid / 32, lane = tid % 32, positions = attend_length(p, group.y);
  if (head >= p.heads || group.x * POSITIONS >= positions) return;
  uint count = positions - group.x * POSITIONS, chunk = (group.y * p.heads + head) * p.chunks + group.x;
  scores += element_at(chunk, POSITIONS, 0);
  // Finite, so that a chunk whose scores are all -INFINITY gets no weight, rather than NaN.
  float largest = -3.402823466e38f, total = 0.0f;
  float own[POSITIONS / 32];
#pragma unroll
  for (uint n = 0; n < POSITIONS / 32; n++) {
    own[n] = n * 32 + lane < count ? scores[n * 32 + lane] : -INFINITY;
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
  uint first = (group.y * p.heads + head) * p.chunks, chunks = min((p.firstLength + group.y + POSITIONS - 1) / POSITIONS, p.chunks);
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
