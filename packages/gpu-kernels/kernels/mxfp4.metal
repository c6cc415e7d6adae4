// MXFP4 experts times rounded rows. Each chunk of x becomes int8 with a scale, so its sum with a block of weights is an
// exact integer. An output adds up sum * (the weights' scale * x's scale) from 0, in the order of the chunks.
//
// Rounded rows are [chunk][place][32 bytes], followed by their scales as [chunk][place].
#include <metal_stdlib>
#include "expert.h"
#include "fragments.h"
#include "math.h"
#include "rounding.h"
using namespace metal;

// Eight threads round a chunk of the row that a place takes as its input. The grid is runs of columns, and places.
[[max_total_threads_per_threadgroup(128)]]
kernel void round_chunks(constant ExpertArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                         device uint* rounded [[buffer(2)]], device const uint* slots [[buffer(3)]],
                         uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint column = group.x * 512 + tid * 4, row = expertRows(p, slots, group.y).x;
  float4 four = loadFour(x + element_at(row, p.xStride, min(column, p.columns - 4)), p.alignedX != 0);
  uint bits = largestBits(four, 0);
#pragma unroll
  for (ushort mask = 1; mask < 8; mask *= 2) bits = max(bits, simd_shuffle_xor(bits, mask));
  if (column >= p.columns) return;
  uint chunk = column / CHUNK * p.places + group.y;
  rounded[chunk * 8 + tid % 8] = roundFour(four, roundingFactor(as_type<float>(bits), 127.0f), 0.0f).x;
  // The codes count as twice their values, which this makes up for.
  if (tid % 8 == 0) rounded[p.columns / 4 * p.places + chunk] = as_type<uint>(precise::divide(as_type<float>(bits), 254.0f));
}

inline device const float* roundedScales(constant ExpertArgs& p, device const uint4* x) {
  return (device const float*)x + p.columns / 4 * p.places;
}

// Experts lie at multiples of 8 bytes only.
inline uint4 loadBlock(device const uchar* values, uint block) {
  device const uint2* halves = (device const uint2*)values + 2 * ulong(block);
  return uint4(halves[0], halves[1]);
}

// `biasedSum` has been added up from the bits of INTEGER_BIAS.
inline float chunkTerm(int biasedSum, float weightScale, float xScale) {
  return (as_type<float>(biasedSum) - INTEGER_BIAS) * (weightScale * xScale);
}

// For one row, which memory bounds. A threadgroup makes 8 sums: if gated, four outputs' gates and then their ups. Each
// thread makes one chunk's terms, and then one thread for each sum adds its terms in order.
inline void multiplyMxfp4Row(constant ExpertArgs& p, Product product, device const uint4* x, device float* out,
                             uint place, uint group, threadgroup float4* terms, uint tid) {
  uint chunks = p.columns / CHUNK, outputs = product.gated ? 4u : 8u, firstOutput = group * outputs;
  float total = 0.0f;
  for (uint first = 0; first < chunks; first += 128) {
    // Threads past the end repeat the last chunk, and their terms count as zero.
    uint chunk = min(first + tid, chunks - 1), at = chunk * p.places + place;
    if (first > 0) threadgroup_barrier(mem_flags::mem_threadgroup);
    if (first + tid / 32 * 32 < chunks) {
      uint4 codes[8];
      uint scaleBytes[8];
#pragma unroll
      for (uint s = 0; s < 8; s++) {
        Matrix matrix = s < 4 ? product.first : product.second;
        uint block = min(firstOutput + (s & (outputs - 1)), p.outputs - 1) * chunks + chunk;
        codes[s] = loadBlock(matrix.values, block);
        scaleBytes[s] = matrix.scales[block];
      }
      uint4 low = x[at * 2], high = x[at * 2 + 1];
      Eight parts[4] = {eightBytes(low.x, low.y), eightBytes(low.z, low.w), eightBytes(high.x, high.y),
                        eightBytes(high.z, high.w)};
      float xScale = first + tid < chunks ? roundedScales(p, x)[at] : 0.0f;
      // Without this, a compiler saves registers by putting each load just before its use, and so waits for every one.
      simdgroup_barrier(mem_flags::mem_device);
#pragma unroll
      for (uint s = 0; s < 8; s++) {
        int sum = as_type<int>(INTEGER_BIAS);
#pragma unroll
        for (uint i = 0; i < 4; i++) sum = dotEight(eightCodes(codes[s][i]), parts[i], sum);
        // Each sum's quads are in an order of their own, which keeps the adding threads on different banks.
        ((threadgroup float*)terms)[s * 128 + (tid ^ s * 4)] = chunkTerm(sum, powerOfTwo(scaleBytes[s]), xScale);
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    uint quads = tid < 8 ? min(32u, (chunks - first + 3) / 4) : 0u;
#pragma unroll 4
    for (uint quad = 0; quad < quads; quad++) {
      float4 four = terms[tid * 32 + (quad ^ tid)];
      total = total + four.x + four.y + four.z + four.w;
    }
  }
  if (tid >= 32) return;
  if (product.gated) total = activate(total, simd_shuffle_xor(total, ushort(4)), product.activation);
  if (tid < outputs && firstOutput + tid < p.outputs) out[firstOutput + tid] = total;
}

// A threadgroup takes 8 * ROW_BLOCKS places through 16 * SUM_BLOCKS sums for each of its GROUPS SIMD-groups, four chunks
// at a time. If gated, a block of 16 sums is eight outputs' gates above their ups.
template <uint GROUPS, uint SUM_BLOCKS, uint ROW_BLOCKS>
inline void multiplyMxfp4Tile(constant ExpertArgs& p, Product product, device const uint4* x, device float* out,
                              device const uint* slots, threadgroup uint4* tileX, threadgroup float* tileXScales,
                              threadgroup uint4* tileCodes, threadgroup float* tileScales, uint3 group, uint tid) {
  const uint THREADS = 32 * GROUPS, SUMS = 16 * SUM_BLOCKS * GROUPS, ROWS = 8 * ROW_BLOCKS;
  const uint CODE_LOADS = 4 * SUMS / THREADS, X_LOADS = (4 * ROWS + THREADS - 1) / THREADS;
  uint firstPlace = p.starts[group.z] + group.x * ROWS, end = p.starts[group.z + 1];
  if (firstPlace >= end) return;
  uint chunks = p.columns / CHUNK, lane = tid % 32, ownSum = tid / 32 * 16 * SUM_BLOCKS;
  uint blockOutputs = product.gated ? 8u : 16u, firstOutput = group.y * (SUMS / 16) * blockOutputs;
  FragmentPlace place = fragmentPlace(lane);
  // A thread stages one chunk of some sums, which are all gates or all ups.
  Matrix matrix = tid / 4 % 16 < 8 ? product.first : product.second;
  uint stagedOutput = firstOutput + tid / 64 * blockOutputs + (tid / 4 & (blockOutputs - 1));

  float4 totals[SUM_BLOCKS][ROW_BLOCKS] = {};
  // Each turn starts the loads of the chunks from `next` on, and multiplies the earlier ones while those are in flight.
#pragma unroll 1
  for (uint next = 0;; next += 4) {
    uint4 nextCodes[CODE_LOADS], nextX[X_LOADS][2];
    uint nextScaleBytes[CODE_LOADS];
    float nextXScales[X_LOADS];
    if (next < chunks) {
#pragma unroll
      for (uint n = 0; n < CODE_LOADS; n++) {
        uint output = min(stagedOutput + n * (THREADS / 64) * blockOutputs, p.outputs - 1);
        uint block = output * chunks + min(next + tid % 4, chunks - 1);
        nextCodes[n] = loadBlock(matrix.values, block);
        nextScaleBytes[n] = matrix.scales[block];
      }
#pragma unroll
      for (uint n = 0; n < X_LOADS; n++) {
        uint item = tid + n * THREADS;
        if (item >= 4 * ROWS) continue;
        uint at = min(next + item / ROWS, chunks - 1) * p.places + min(firstPlace + item % ROWS, end - 1);
        nextX[n][0] = x[at * 2];
        nextX[n][1] = x[at * 2 + 1];
        nextXScales[n] = roundedScales(p, x)[at];
      }
    }
    uint staged = next == 0 ? 0u : min(4u, chunks + 4 - next);
#pragma unroll 1
    for (uint chunk = 0; chunk < staged; chunk++) {
      Eight weights[SUM_BLOCKS * 2];
      float scales[SUM_BLOCKS * 2];
#pragma unroll
      for (uint i = 0; i < SUM_BLOCKS * 2; i++) {
        uint sum = ownSum + i * 8 + place.row;
        weights[i] = eightCodes(((threadgroup const uint*)tileCodes)[(chunk * (SUMS + 2) + sum) * 4 + place.part]);
        scales[i] = tileScales[sum * 4 + chunk];
      }
#pragma unroll
      for (uint j = 0; j < ROW_BLOCKS; j++) {
        if (j % 2 == 0 && firstPlace + j * 8 >= end) break;
        Eight rows = loadByteColumns((threadgroup const uint2*)(tileX + (chunk * ROWS + j * 8) * 2), lane);
        float2 xScales = ((threadgroup const float2*)tileXScales)[(chunk * ROWS + j * 8) / 2 + place.part];
#pragma unroll
        for (uint i = 0; i < SUM_BLOCKS; i++) {
          int4 sums = multiplyIntegers(weights[2 * i], weights[2 * i + 1], rows, int4(as_type<int>(INTEGER_BIAS)));
          totals[i][j] += float4(chunkTerm(sums.x, scales[2 * i], xScales.x), chunkTerm(sums.y, scales[2 * i], xScales.y),
                                 chunkTerm(sums.z, scales[2 * i + 1], xScales.x),
                                 chunkTerm(sums.w, scales[2 * i + 1], xScales.y));
        }
      }
    }
    if (next >= chunks) break;
    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
    for (uint n = 0; n < CODE_LOADS; n++) {
      tileCodes[tid % 4 * (SUMS + 2) + tid / 4 + n * (THREADS / 4)] = nextCodes[n];
      tileScales[tid + n * THREADS] = powerOfTwo(nextScaleBytes[n]);
    }
#pragma unroll
    for (uint n = 0; n < X_LOADS; n++) {
      uint item = tid + n * THREADS;
      if (item >= 4 * ROWS) continue;
      tileX[item * 2] = nextX[n][0];
      tileX[item * 2 + 1] = nextX[n][1];
      tileXScales[item] = nextXScales[n];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

#pragma unroll
  for (uint n = 0; n < ROW_BLOCKS * 2; n++) {
    uint own = firstPlace + n / 2 * 8 + place.part * 2 + n % 2;
    if (own >= end) continue;
    device float* row = out + element_at(expertRows(p, slots, own).y, p.outStride, 0);
#pragma unroll
    for (uint i = 0; i < SUM_BLOCKS; i++) {
      uint output = firstOutput + (ownSum / 16 + i) * blockOutputs + place.row;
      float top = totals[i][n / 2][n % 2], bottom = totals[i][n / 2][2 + n % 2];
      if (output < p.outputs) row[output] = product.gated ? activate(top, bottom, product.activation) : top;
      if (!product.gated && output + 8 < p.outputs) row[output + 8] = bottom;
    }
  }
}

[[max_total_threads_per_threadgroup(128)]]
kernel void mxfp4_one(constant ExpertArgs& p [[buffer(0)]], device const uint4* x [[buffer(1)]],
                      device float* out [[buffer(2)]], device const uint* slots [[buffer(3)]],
                      device const uchar* w0 [[buffer(4)]], device const uchar* w1 [[buffer(5)]],
                      device const uchar* w2 [[buffer(6)]], device const uchar* w3 [[buffer(7)]],
                      device const uchar* w4 [[buffer(8)]], device const uchar* w5 [[buffer(9)]],
                      device const uchar* w6 [[buffer(10)]], device const uchar* w7 [[buffer(11)]],
                      device const uchar* w8 [[buffer(12)]], device const uchar* w9 [[buffer(13)]],
                      device const uchar* w10 [[buffer(14)]], device const uchar* w11 [[buffer(15)]],
                      device const uchar* w12 [[buffer(16)]], device const uchar* w13 [[buffer(17)]],
                      device const uchar* w14 [[buffer(18)]], device const uchar* w15 [[buffer(19)]],
                      uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float4 terms[256];
  uint place = p.starts[group.z] + group.x;
  if (place >= p.starts[group.z + 1]) return;
  out += element_at(expertRows(p, slots, place).y, p.outStride, 0);
  multiplyMxfp4Row(p, EXPERT_PRODUCT, x, out, place, group.y, terms, tid);
}

// 48 places by 128 sums.
[[max_total_threads_per_threadgroup(128)]]
kernel void mxfp4_tile(constant ExpertArgs& p [[buffer(0)]], device const uint4* x [[buffer(1)]],
                       device float* out [[buffer(2)]], device const uint* slots [[buffer(3)]],
                       device const uchar* w0 [[buffer(4)]], device const uchar* w1 [[buffer(5)]],
                       device const uchar* w2 [[buffer(6)]], device const uchar* w3 [[buffer(7)]],
                       device const uchar* w4 [[buffer(8)]], device const uchar* w5 [[buffer(9)]],
                       device const uchar* w6 [[buffer(10)]], device const uchar* w7 [[buffer(11)]],
                       device const uchar* w8 [[buffer(12)]], device const uchar* w9 [[buffer(13)]],
                       device const uchar* w10 [[buffer(14)]], device const uchar* w11 [[buffer(15)]],
                       device const uchar* w12 [[buffer(16)]], device const uchar* w13 [[buffer(17)]],
                       device const uchar* w14 [[buffer(18)]], device const uchar* w15 [[buffer(19)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED uint4 tileX[4 * 48 * 2];
  SHARED float tileXScales[4 * 48];
  SHARED uint4 tileCodes[4 * 130];
  SHARED float tileScales[128 * 4];
  multiplyMxfp4Tile<4, 2, 6>(p, EXPERT_PRODUCT, x, out, slots, tileX, tileXScales, tileCodes, tileScales, group, tid);
}
