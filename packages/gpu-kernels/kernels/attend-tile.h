// The product that attention and the indexer share: some heads of one token, against listed rows of a cache.
#pragma once
#include <metal_stdlib>
#include "fragments.h"
#include "math.h"
using namespace metal;

// In a list of rows, it stands for a row of zeros.
enum { NO_ROW = 0x7fffffff };

// The thing of `count` that a number in a list names.
inline uint named_row(float number, uint count) {
  return number >= 0.0f && number < 2147483520.0f && uint(number) < count ? uint(number) : uint(NO_ROW);
}

// a · b, where a is rows x depth, and b is depth x columns or its transpose.
struct AttendTile {
  uint rows, columns, depth, aStride, bStride;
  // Whether each row of a and b starts at a multiple of 16 bytes.
  bool aligned;
};

// The four floats from `first` on, in a row of `length`, and zeros past its end.
inline float4 attend_load(device const float* row, uint first, uint length, bool aligned) {
  if (aligned && first + 4 <= length) return *(device const float4*)(row + first);
  return float4(first < length ? row[first] : 0.0f, first + 1 < length ? row[first + 1] : 0.0f,
                first + 2 < length ? row[first + 2] : 0.0f, first + 3 < length ? row[first + 3] : 0.0f);
}

// The row and column of a thread's first sum. Its quad (i, j) lies 16i rows and 8j columns further on.
template <uint ACROSS, uint ROW_BLOCKS, uint COLUMN_BLOCKS>
inline uint2 attend_place(uint tid) {
  FragmentPlace place = fragmentPlace(tid % 32);
  return uint2(tid / 32 / ACROSS * 16 * ROW_BLOCKS + place.row, tid / 32 % ACROSS * 8 * COLUMN_BLOCKS + place.part * 2);
}

// SIMD-groups lie 2 by ACROSS, and each keeps 16 * ROW_BLOCKS by 8 * COLUMN_BLOCKS sums. DEPTH terms at a time pass
// through threadgroup memory, whose rows are padded to fall on different banks. `lines` lists the rows of b, as it
// is stored, padded to whole tiles. `sums` starts as zeros.
template <uint ACROSS, uint ROW_BLOCKS, uint COLUMN_BLOCKS, uint DEPTH, bool TRANSPOSED>
inline void attend_multiply(AttendTile tile, device const float* a, device const float* b, threadgroup const uint* lines,
                            thread float4* sums, threadgroup float* tileA, threadgroup float* tileB, uint tid) {
  const uint THREADS = 64 * ACROSS, ROWS = 32 * ROW_BLOCKS, COLUMNS = 8 * ACROSS * COLUMN_BLOCKS;
  const uint A_QUADS = DEPTH / 4, B_QUADS = (TRANSPOSED ? DEPTH : COLUMNS) / 4;
  const uint A_PITCH = DEPTH + 8, B_PITCH = TRANSPOSED ? DEPTH + 8 : COLUMNS + 4;
  const uint A_LOADS = (ROWS * A_QUADS + THREADS - 1) / THREADS, B_LOADS = COLUMNS * DEPTH / 4 / THREADS;
  uint ownRow = tid / 32 / ACROSS * 16 * ROW_BLOCKS, ownColumn = tid / 32 % ACROSS * 8 * COLUMN_BLOCKS;
  FragmentPlace place = fragmentPlace(tid % 32);
  // Where this thread's first load lies in each operand, as it is stored.
  uint aLine = tid / A_QUADS, aPlace = tid % A_QUADS * 4, bLine = tid / B_QUADS, bPlace = tid % B_QUADS * 4;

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
        uint line = lines[bLine + n * (THREADS / B_QUADS) + (TRANSPOSED ? 0 : next)];
        uint length = line == NO_ROW ? 0u : TRANSPOSED ? tile.depth : tile.columns;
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
          for (uint j = 0; j < COLUMN_BLOCKS; j++) {
            sums[i * COLUMN_BLOCKS + j] = multiplyFloats(top, bottom, columns[j], sums[i * COLUMN_BLOCKS + j]);
          }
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
}
