// One half of several experts. The gated half takes rows of x to hidden rows, which lie in the order of the slot list,
// and the other takes those to their slots. The grid is an expert's rows, outputs and experts.
#include <metal_stdlib>
#include "product-few.h"
#include "product-tile.h"
using namespace metal;

struct ExpertArgs {
  uint gated, columns, outputs, xStride, outStride, alignedX, groupOutputs, slotsPerRow;
  float gateCap, upCap;
  // Whether the slot list is `fewSlots`, which saves an upload, or the buffer `slots`.
  uint hasFewSlots;
  // Expert e has the places from starts[e] to starts[e + 1] in the slot list.
  uint starts[17];
  // One matrix an expert, or two if gated.
  uint matrices[192];
  uint fewSlots[64];
};

// Selects among the kernel's own parameters, since an array of them would be kept in memory.
#define EXPERT_FOUR(i, a, b, c, d) ((i) & 2 ? ((i) & 1 ? d : c) : ((i) & 1 ? b : a))
#define EXPERT_BUFFER(i)                                                                 \
  EXPERT_FOUR((i) / 4, EXPERT_FOUR(i, w0, w1, w2, w3), EXPERT_FOUR(i, w4, w5, w6, w7), \
              EXPERT_FOUR(i, w8, w9, w10, w11), EXPERT_FOUR(i, w12, w13, w14, w15))
#define EXPERT_MATRIX(at) matrixOf(p.matrices + at, EXPERT_BUFFER(p.matrices[at + 4]), EXPERT_BUFFER(p.matrices[at + 5]))

// Where a matrix's words start. A half that is not gated repeats its first matrix.
inline uint expertAt(constant ExpertArgs& p, uint expert, uint second) {
  return (p.gated != 0 ? expert * 2 + second : expert) * MATRIX_WORDS;
}

inline Product expertProduct(constant ExpertArgs& p, Matrix first, Matrix second) {
  Product product = {first, second, p.gated != 0, p.gateCap, p.upCap, 0, p.outputs, p.columns, p.alignedX != 0};
  return product;
}

// The rows of x and of out for a place in the slot list.
inline uint2 expertRows(constant ExpertArgs& p, device const uint* slots, uint place) {
  uint slot = p.hasFewSlots != 0 ? p.fewSlots[place] : slots[place];
  return p.gated != 0 ? uint2(slot / p.slotsPerRow, place) : uint2(place, slot);
}

inline RowPair expertPair(constant ExpertArgs& p, device const float* x, device float* out, uint2 first, uint2 second) {
  RowPair pair = {x + ulong(first.x) * p.xStride, x + ulong(second.x) * p.xStride, out + ulong(first.y) * p.outStride,
                  out + ulong(second.y) * p.outStride};
  return pair;
}

[[max_total_threads_per_threadgroup(128)]]
kernel void expert_one(constant ExpertArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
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
  SHARED float sums[4128];
  Product product = expertProduct(p, EXPERT_MATRIX(expertAt(p, group.z, 0)), EXPERT_MATRIX(expertAt(p, group.z, 1)));
  uint2 rows = expertRows(p, slots, p.starts[group.z]);
  multiplyFew<1>(product, expertPair(p, x, out, rows, rows), group.y, p.groupOutputs, sums, tid);
}

[[max_total_threads_per_threadgroup(128)]]
kernel void expert_two(constant ExpertArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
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
  SHARED float sums[4128];
  uint place = p.starts[group.z] + group.x * 2, end = p.starts[group.z + 1];
  if (place >= end) return;
  Product product = expertProduct(p, EXPERT_MATRIX(expertAt(p, group.z, 0)), EXPERT_MATRIX(expertAt(p, group.z, 1)));
  RowPair pair = expertPair(p, x, out, expertRows(p, slots, place), expertRows(p, slots, min(place + 1, end - 1)));
  multiplyFew<2>(product, pair, group.y, p.groupOutputs, sums, tid);
}

[[max_total_threads_per_threadgroup(128)]]
kernel void expert_tile(constant ExpertArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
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
  SHARED float4 tileWeights[1024];
  SHARED float4 tileX[576];
  SHARED float4 tileScales[32];
  SHARED uint rowNumbers[128];
  uint place = p.starts[group.z] + group.x * TILE_ROWS, end = p.starts[group.z + 1];
  if (place >= end) return;
  Product product = expertProduct(p, EXPERT_MATRIX(expertAt(p, group.z, 0)), EXPERT_MATRIX(expertAt(p, group.z, 1)));
  uint2 rows = expertRows(p, slots, min(place + tid % TILE_ROWS, end - 1));
  rowNumbers[tid] = tid < TILE_ROWS ? rows.x : rows.y;
  uint count = min(uint(TILE_ROWS), end - place);
  Tile tile = {(threadgroup float*)tileWeights, tileX, (threadgroup float*)tileScales, rowNumbers, count};
  multiplyTile(product, tile, x, p.xStride, out, p.outStride, group.y, tid);
}
