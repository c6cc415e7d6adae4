// Both platforms' matrix units, for ../../fragments.h. That takes NVIDIA's, which need fewer meetings of the lanes,
// unless a test hides HAS_MMA from it.
#pragma once

#define HAS_MMA

namespace metal {

K3_FUNCTION int dot_bytes(uint a, uint b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += static_cast<signed char>(a >> shift) * static_cast<signed char>(b >> shift);
  return sum;
}

// A selector with its high bit set fills its byte with the sign of the byte that it chooses.
K3_FUNCTION uint permute_bytes(uint low, uint high, uint selectors) {
  uint bytes = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    const uint chosen = (selectors & 4 ? high : low) >> (selectors & 3) * 8 & 0xff;
    bytes |= (selectors & 8 ? (chosen >> 7) * 0xff : chosen) << i * 8;
  }
  return bytes;
}

template <class Term, class Sum> struct MmaOperands {
  vec<Term, 4> a;
  vec<Term, 2> b;
  vec<Sum, 4> sums;
};

K3_FUNCTION int add_product(uint a, uint b, int sum) { return dot_bytes(a, b, sum); }
K3_FUNCTION float add_product(float a, float b, float sum) { return fma(a, b, sum); }

template <class Operands> void mma_lanes(k3::emulator::Slot* lanes) {
  for (int lane = 0; lane < 32; lane++) {
    for (int i = 0; i < 4; i++) {
      auto& sum = lanes[lane].as<Operands>().sums[i];
      for (int part = 0; part < 4; part++) {
        const Operands &row = lanes[lane / 4 * 4 + part].as<Operands>(), &column = lanes[(lane % 4 * 2 + i % 2) * 4 + part].as<Operands>();
        sum = add_product(row.a[2 + i / 2], column.b.y, add_product(row.a[i / 2], column.b.x, sum));
      }
    }
  }
}

template <class Operands> K3_FUNCTION Operands with_all_lanes(Operands own, k3::emulator::Reduce step, K3_SITE) {
  return k3::emulator::exchange(own, k3::emulator::threadIndex() % 32, step, file, line);
}

K3_FUNCTION int4 mma_bytes(uint4 a, uint2 b, int4 sums, K3_SITE) {
  using Operands = MmaOperands<uint, int>;
  return with_all_lanes(Operands{a, b, sums}, mma_lanes<Operands>, file, line).sums;
}

K3_FUNCTION float4 mma_floats(float4 a, float2 b, float4 sums, K3_SITE) {
  using Operands = MmaOperands<float, float>;
  return with_all_lanes(Operands{a, b, sums}, mma_lanes<Operands>, file, line).sums;
}

template <class T, int Rows, int Columns> struct simdgroup_matrix {
  static_assert(Rows == 8 && Columns == 8);
  T elements[2];
  K3_FUNCTION T* thread_elements() { return elements; }
};

struct AppleOperands {
  float2 a, b, sums;
};

// Bits 1, 2 and 4 of a lane's number give its row, and bits 0 and 3 its pair of columns.
inline void apple_lanes(k3::emulator::Slot* lanes) {
  const auto holder = [&](int row, int column) -> AppleOperands& {
    return lanes[(row & 3) << 1 | (row & 4) << 2 | (column & 2) >> 1 | (column & 4) << 1].as<AppleOperands>();
  };
  for (int at = 0; at < 64; at++) {
    const int row = at / 8, column = at % 8;
    float& sum = holder(row, column).sums[column % 2];
    for (int k = 0; k < 8; k++) sum = fma(holder(row, k).a[k % 2], holder(k, column).b[column % 2], sum);
  }
}

template <class T>
K3_FUNCTION void simdgroup_multiply_accumulate(simdgroup_matrix<float, 8, 8>& d, simdgroup_matrix<T, 8, 8> a,
                                               simdgroup_matrix<T, 8, 8> b, simdgroup_matrix<float, 8, 8> c, K3_SITE) {
  const auto pair = [](auto matrix) { return float2(matrix.elements[0], matrix.elements[1]); };
  const float2 sums = with_all_lanes(AppleOperands{pair(a), pair(b), pair(c)}, apple_lanes, file, line).sums;
  d = {{sums.x, sums.y}};
}

}  // namespace metal
