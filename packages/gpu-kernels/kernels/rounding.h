// Rounds a product's input to integers.
#pragma once
#include <metal_stdlib>
using namespace metal;

// In a float of 1.5 * 2^23 the lowest bit counts 1, so adding to it converts between floats and small integers.
#define INTEGER_BIAS 12582912.0f

// The bits of the largest magnitude. As integers they order as the floats do, with NaN above all, so it is not lost.
inline uint largestBits(float4 x, uint largest) {
#pragma unroll
  for (uint i = 0; i < 4; i++) largest = max(largest, as_type<uint>(x[i]) & 0x7fffffffu);
  return largest;
}

// What takes `largest` to `levels`. Values so small that this would overflow count as zero.
inline float roundingFactor(float largest, float levels) {
  return largest > 1e-33f ? precise::divide(levels, largest) : 0.0f;
}

// Rounds x * factor + offset. Gives a word with the four integers' low bytes, and one with their second bytes.
inline uint2 roundFour(float4 x, float factor, float offset) {
  uint2 bytes = uint2(0u);
#pragma unroll
  for (uint i = 0; i < 4; i++) {
    uint bits = as_type<uint>(fma(x[i], factor, INTEGER_BIAS + offset));
    bytes.x |= (bits & 0xffu) << (8 * i);
    bytes.y |= (bits >> 8 & 0xffu) << (8 * i);
  }
  return bytes;
}
