// int8 weights times rounded rows. A row of x becomes integers 256 * high + low, of two signed bytes each. The sums of
// the high and of the low products are exact, so every kernel gets the same two, in whatever order it adds.
//
// Rounded rows are [chunk][row][4 parts], where a part is 8 columns as the words (high, low, high, low).
#include <metal_stdlib>
#include "fragments.h"
#include "math.h"
#include "matrix.h"
#include "rounding.h"
using namespace metal;

// The rounded rows have `paddedColumns`, and are zero past `columns`.
struct RoundRowsArgs {
  uint rows, columns, paddedColumns, xStride, alignedX;
};

// A threadgroup rounds one row.
[[max_total_threads_per_threadgroup(512)]]
kernel void round_rows(constant RoundRowsArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                       device uint2* rounded [[buffer(2)]], device float* xScales [[buffer(3)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED uint parts[16];
  x += element_at(group.x, p.xStride, 0);
  uint bits = 0;
#pragma unroll 4
  for (uint c = tid * 4; c < p.columns; c += 2048) bits = largestBits(loadFour(x + c, p.alignedX != 0), bits);
  bits = simd_max(bits);
  if (tid % 32 == 0) parts[tid / 32] = bits;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  float largest = as_type<float>(simd_max(parts[tid % 16]));

  // 256 * 127 + 127 is the most that two signed bytes hold.
  float factor = roundingFactor(largest, 32639.0f);
  if (tid == 0) xScales[group.x] = precise::divide(largest, 32639.0f);
#pragma unroll 4
  for (uint c = tid * 4; c < p.paddedColumns; c += 2048) {
    float4 four = c < p.columns ? loadFour(x + c, p.alignedX != 0) : float4(0.0f);
    uint2 bytes = roundFour(four, factor, 128.0f);
    rounded[(c / CHUNK * p.rows + group.x) * 8 + c % CHUNK / 4] = uint2(bytes.y, bytes.x ^ 0x80808080u);
  }
}

struct Int8Args {
  uint rows, columns, outputs, outStride;
};

inline float int8Output(int high, int low, float xScale, float rowScale) {
  return fma(256.0f, float(high), float(low)) * xScale * rowScale;
}

// For one row, which memory bounds. A SIMD-group makes OUTPUTS outputs, with STEPS loads in flight for each.
template <uint OUTPUTS, uint STEPS>
inline void multiplyInt8Row(constant Int8Args& p, device const uint4* x, device const float* xScales,
                            device const uint4* values, device const float* scales, device float* out, uint row,
                            uint firstOutput, uint lane) {
  uint loads = p.columns / 16;
  int highs[OUTPUTS] = {}, lows[OUTPUTS] = {};
#pragma unroll 1
  for (uint first = lane; first - lane < loads; first += 32 * STEPS) {
    uint4 weights[STEPS][OUTPUTS];
#pragma unroll
    for (uint n = 0; n < STEPS * OUTPUTS; n++) {
      uint output = min(firstOutput + n % OUTPUTS, p.outputs - 1);
      weights[n / OUTPUTS][n % OUTPUTS] = values[output * loads + min(first + n / OUTPUTS * 32, loads - 1)];
    }
    // Without this, a compiler saves registers by putting each load just before its use, and so waits for every one.
    simdgroup_barrier(mem_flags::mem_device);
#pragma unroll
    for (uint s = 0; s < STEPS; s++) {
      uint load = first + s * 32;
      if (load >= loads) continue;
#pragma unroll
      for (uint part = 0; part < 2; part++) {
        uint4 words = x[(load / 2 * p.rows + row) * 4 + load % 2 * 2 + part];
        Eight high = eightBytes(words.x, words.z), low = eightBytes(words.y, words.w);
#pragma unroll
        for (uint o = 0; o < OUTPUTS; o++) {
          Eight eight = eightBytes(weights[s][o][2 * part], weights[s][o][2 * part + 1]);
          highs[o] = dotEight(eight, high, highs[o]);
          lows[o] = dotEight(eight, low, lows[o]);
        }
      }
    }
  }
#pragma unroll
  for (uint o = 0; o < OUTPUTS; o++) {
    int high = simd_sum(highs[o]), low = simd_sum(lows[o]);
    if (lane != o || firstOutput + o >= p.outputs) continue;
    out[element_at(row, p.outStride, firstOutput + o)] = int8Output(high, low, xScales[row], scales[firstOutput + o]);
  }
}

// SIMD-groups lie DOWN by ACROSS, and each keeps 8 * ROW_BLOCKS rows by 8 * OUTPUT_BLOCKS outputs. CHUNKS chunks at a
// time pass through threadgroup memory, where those of the weights lie a little apart to fall on different banks.
template <uint DOWN, uint ACROSS, uint ROW_BLOCKS, uint OUTPUT_BLOCKS, uint CHUNKS>
inline void multiplyInt8Tile(constant Int8Args& p, device const uint4* x, device const float* xScales,
                             device const uint4* values, device const float* scales, device float* out,
                             threadgroup uint4* tileX, threadgroup uint4* tileWeights, uint3 group, uint tid) {
  const uint THREADS = 32 * DOWN * ACROSS, ROWS = 8 * DOWN * ROW_BLOCKS, OUTPUTS = 8 * ACROSS * OUTPUT_BLOCKS;
  const uint X_LOADS = CHUNKS * ROWS * 4 / THREADS, WEIGHT_LOADS = CHUNKS * OUTPUTS * 2 / THREADS;
  const uint WEIGHT_PITCH = OUTPUTS * 2 + (CHUNKS == 2 ? 4 : 2), OUTPUTS_APART = THREADS / (2 * CHUNKS);
  uint firstRow = group.x * ROWS, firstOutput = group.y * OUTPUTS, loads = p.columns / 16, lane = tid % 32;
  uint ownRow = tid / 32 / ACROSS * ROW_BLOCKS * 8, ownOutput = tid / 32 % ACROSS * OUTPUT_BLOCKS * 8;
  FragmentPlace place = fragmentPlace(lane);

  // What this thread stages. Past the last row or output it repeats that one, and past the last column x is zero.
  uint load = tid % (2 * CHUNKS), line = tid / (2 * CHUNKS);
  uint xAt = (tid / (4 * ROWS) * p.rows + min(firstRow + tid / 4 % ROWS, p.rows - 1)) * 4 + tid % 4;
  int4 sums[ROW_BLOCKS][OUTPUT_BLOCKS] = {};
  // Each turn starts the loads from `next` on, and multiplies the earlier ones while those are in flight.
#pragma unroll 1
  for (uint next = 0;; next += 2 * CHUNKS) {
    uint4 nextX[X_LOADS], nextWeights[WEIGHT_LOADS];
    if (next < loads) {
#pragma unroll
      for (uint n = 0; n < WEIGHT_LOADS; n++) {
        uint output = min(firstOutput + line + n * OUTPUTS_APART, p.outputs - 1);
        nextWeights[n] = values[output * loads + min(next + load, loads - 1)];
      }
#pragma unroll
      for (uint n = 0; n < X_LOADS; n++) nextX[n] = x[xAt + (next / 2 + n * (THREADS / 4 / ROWS)) * p.rows * 4];
    }
    if (next > 0) {
#pragma unroll
      for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        Eight weights[OUTPUT_BLOCKS];
#pragma unroll
        for (uint j = 0; j < OUTPUT_BLOCKS; j++) {
          uint at = chunk * WEIGHT_PITCH + (ownOutput + j * 8) * 2;
          weights[j] = loadByteColumns((threadgroup const uint2*)(tileWeights + at), lane);
        }
#pragma unroll
        for (uint i = 0; i < ROW_BLOCKS; i++) {
          uint4 words = tileX[(chunk * ROWS + ownRow + i * 8 + place.row) * 4 + place.part];
          Eight high = eightBytes(words.x, words.z), low = eightBytes(words.y, words.w);
#pragma unroll
          for (uint j = 0; j < OUTPUT_BLOCKS; j++) sums[i][j] = multiplyIntegers(high, low, weights[j], sums[i][j]);
        }
      }
    }
    if (next >= loads) break;
    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
    for (uint n = 0; n < WEIGHT_LOADS; n++) {
      tileWeights[load / 2 * WEIGHT_PITCH + (line + n * OUTPUTS_APART) * 2 + load % 2] = nextWeights[n];
    }
#pragma unroll
    for (uint n = 0; n < X_LOADS; n++) tileX[tid + n * THREADS] = nextX[n];
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

#pragma unroll
  for (uint n = 0; n < ROW_BLOCKS * OUTPUT_BLOCKS * 2; n++) {
    uint i = n / 2 / OUTPUT_BLOCKS, j = n / 2 % OUTPUT_BLOCKS;
    uint row = firstRow + ownRow + i * 8 + place.row, output = firstOutput + ownOutput + j * 8 + place.part * 2 + n % 2;
    if (row >= p.rows || output >= p.outputs) continue;
    out[element_at(row, p.outStride, output)] =
        int8Output(sums[i][j][n % 2], sums[i][j][2 + n % 2], xScales[row], scales[output]);
  }
}

// The grid of these three is rows and outputs, so that threadgroups which share weights run together.
[[max_total_threads_per_threadgroup(128)]]
kernel void int8_one(constant Int8Args& p [[buffer(0)]], device const uint4* x [[buffer(1)]],
                     device const float* xScales [[buffer(2)]], device const uint4* values [[buffer(3)]],
                     device const float* scales [[buffer(4)]], device float* out [[buffer(5)]],
                     uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  multiplyInt8Row<2, 2>(p, x, xScales, values, scales, out, group.x, group.y * 8 + tid / 32 * 2, tid % 32);
}

// 16 rows by 32 outputs, for drafts and shared passes: small tiles keep many loads in flight.
[[max_total_threads_per_threadgroup(128)]]
kernel void int8_narrow(constant Int8Args& p [[buffer(0)]], device const uint4* x [[buffer(1)]],
                        device const float* xScales [[buffer(2)]], device const uint4* values [[buffer(3)]],
                        device const float* scales [[buffer(4)]], device float* out [[buffer(5)]],
                        uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED uint4 tileX[8 * 64];
  SHARED uint4 tileWeights[8 * 66];
  multiplyInt8Tile<1, 4, 2, 1, 8>(p, x, xScales, values, scales, out, tileX, tileWeights, group, tid);
}

// 64 rows by 128 outputs, for prompts.
[[max_total_threads_per_threadgroup(256)]]
kernel void int8_wide(constant Int8Args& p [[buffer(0)]], device const uint4* x [[buffer(1)]],
                      device const float* xScales [[buffer(2)]], device const uint4* values [[buffer(3)]],
                      device const float* scales [[buffer(4)]], device float* out [[buffer(5)]],
                      uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED uint4 tileX[2 * 256];
  SHARED uint4 tileWeights[2 * 260];
  multiplyInt8Tile<2, 4, 4, 4, 2>(p, x, xScales, values, scales, out, tileX, tileWeights, group, tid);
}
