// One half of several experts. The first half takes rows of x to hidden rows, which lie in the order of the slot list,
// and the other takes those to their slots. The grid is an expert's rows, outputs and experts.
#pragma once
#include <metal_stdlib>
#include "matrix.h"
using namespace metal;

struct ExpertArgs {
  // `slotsPerRow` is 0 in the second half.
  uint gated, columns, outputs, xStride, outStride, alignedX, slotsPerRow;
  float gateCap, upCap, limit;
  // The slot list's length, and whether it is `fewSlots`, which saves an upload, or the buffer `slots`.
  uint places, hasFewSlots;
  // Expert e has the places from starts[e] to starts[e + 1] in the slot list.
  uint starts[17];
  uint fewSlots[64];
  // One matrix an expert, or two if gated. They come last, so that those not in use need not be sent.
  uint matrices[192];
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
  // No expert is packed BF16. Knowing that, a compiler drops its code, which needs more registers.
  first.format %= FORMAT_PACKED_BF16;
  second.format %= FORMAT_PACKED_BF16;
  Product product = {first, second, p.gated != 0, {p.gateCap, p.upCap, p.limit}, 0, p.outputs, p.columns, p.alignedX != 0};
  return product;
}

// The rows of x and of out for a place in the slot list.
inline uint2 expertRows(constant ExpertArgs& p, device const uint* slots, uint place) {
  uint slot = p.hasFewSlots != 0 ? p.fewSlots[place] : slots[place];
  return p.slotsPerRow != 0 ? uint2(slot / p.slotsPerRow, place) : uint2(place, slot);
}

// The product of the expert that a threadgroup belongs to.
#define EXPERT_PRODUCT \
  expertProduct(p, EXPERT_MATRIX(expertAt(p, group.z, 0)), EXPERT_MATRIX(expertAt(p, group.z, 1)))
