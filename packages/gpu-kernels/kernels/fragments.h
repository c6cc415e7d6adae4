// The matrix units: the only part of the kernels that differs by platform. A SIMD-group multiplies 16 rows by 8 columns,
// over 32 small integers or over 8 floats. Integer sums are exact, so both platforms and `dotEight` agree on them.
//
// Each lane has a place (row, part), with 8 rows and 4 parts. It holds that part of the terms of rows `row` and
// `row + 8`, and gets their sums with columns 2 * part and 2 * part + 1, as (top, top, bottom, bottom).
#pragma once
#include <metal_stdlib>
using namespace metal;

struct FragmentPlace {
  uint row, part;
};

#ifdef HAS_MMA

// Eight integers from -128 to 127.
typedef uint2 Eight;

inline FragmentPlace fragmentPlace(uint lane) {
  FragmentPlace place = {lane / 4, lane % 4};
  return place;
}

inline Eight eightBytes(uint low, uint high) { return uint2(low, high); }

// Twice the values of the four E2M1 codes in the low 16 bits. The lookup gives 0 for a code that has its sign set.
inline uint fourCodes(uint codes, uint negated) {
  uint positive = permute_bytes(0x03020100u, 0x0c080604u, codes);
  uint negative = permute_bytes(0x03020100u, 0x0c080604u, negated);
  return (positive + 0x80808080u - negative) ^ 0x80808080u;
}

inline Eight eightCodes(uint codes) {
  uint negated = codes ^ 0x88888888u;
  return uint2(fourCodes(codes, negated), fourCodes(codes >> 16, negated >> 16));
}

inline int dotEight(Eight a, Eight b, int sum) { return dot_bytes(a.y, b.y, dot_bytes(a.x, b.x, sum)); }

// From [8 columns][32 bytes].
inline Eight loadByteColumns(threadgroup const uint2* columns, uint lane) { return columns[lane]; }

inline int4 multiplyIntegers(Eight top, Eight bottom, Eight columns, int4 sums) {
  return mma_bytes(uint4(top.x, bottom.x, top.y, bottom.y), columns, sums);
}

inline float2 loadFloatColumns(threadgroup const float* first, uint columnPitch, uint termPitch, uint lane) {
  first += lane / 4 * columnPitch + lane % 4 * 2 * termPitch;
  return termPitch == 1 ? *(threadgroup const float2*)first : float2(first[0], first[termPitch]);
}

inline float4 multiplyFloats(float2 top, float2 bottom, float2 columns, float4 sums) {
  return mma_floats(float4(top.x, bottom.x, top.y, bottom.y), columns, sums);
}

#else

// Apple's units take no integers, but halves hold these exactly, and a float holds the sum of 32 products.
struct Eight {
  half2 pairs[4];
};

// Metal does not document which two elements of an 8 x 8 matrix a lane holds. MLX relies on this layout, and the
// self-test fails on a GPU that has another.
inline FragmentPlace fragmentPlace(uint lane) {
  FragmentPlace place = {lane / 16 * 4 + lane / 2 % 4, lane / 8 % 2 * 2 + lane % 2};
  return place;
}

// Bytes 0 and 2. Converting an integer is slow, so byte + 128 goes into the fraction of 1024, where it counts in ones.
inline half2 twoBytes(uint word) { return as_type<half2>((word & 0x00ff00ffu) ^ 0x64806480u) - half2(half(1152.0f)); }

// Twice the values of codes 0 and 4, whose bits go where a half has its sign and bits 11 to 9.
inline half2 twoCodes(uint codes) {
  uint bits = (((codes & 0x00070007u) << 9) | ((codes & 0x00080008u) << 12));
  return as_type<half2>(bits) * half2(half(32768.0f));
}

inline Eight eightBytes(uint low, uint high) {
  half2 a = twoBytes(low), b = twoBytes(low >> 8), c = twoBytes(high), d = twoBytes(high >> 8);
  Eight eight = {{half2(a.x, b.x), half2(a.y, b.y), half2(c.x, d.x), half2(c.y, d.y)}};
  return eight;
}

inline Eight eightCodes(uint codes) {
  half2 a = twoCodes(codes), b = twoCodes(codes >> 4), c = twoCodes(codes >> 8), d = twoCodes(codes >> 12);
  Eight eight = {{half2(a.x, b.x), half2(c.x, d.x), half2(a.y, b.y), half2(c.y, d.y)}};
  return eight;
}

inline int dotEight(Eight a, Eight b, int sum) {
  float exact = 0.0f;
#pragma unroll
  for (uint i = 0; i < 4; i++) {
    exact = fma(float(a.pairs[i].y), float(b.pairs[i].y), fma(float(a.pairs[i].x), float(b.pairs[i].x), exact));
  }
  return sum + int(exact);
}

// Step i multiplies pair i of every part. So its term `row` is byte 2 * i + row % 2 of part row / 2.
inline Eight loadByteColumns(threadgroup const uint2* columns, uint lane) {
  FragmentPlace place = fragmentPlace(lane);
  uint2 left = columns[place.part * 8 + place.row / 2], right = columns[place.part * 8 + 4 + place.row / 2];
  uint shift = place.row % 2 * 8;
  half2 a = twoBytes(left.x >> shift), b = twoBytes(right.x >> shift);
  half2 c = twoBytes(left.y >> shift), d = twoBytes(right.y >> shift);
  Eight eight = {{half2(a.x, b.x), half2(a.y, b.y), half2(c.x, d.x), half2(c.y, d.y)}};
  return eight;
}

template <typename T>
inline float2 multiplyEightByEight(T a0, T a1, T b0, T b1, float2 sums) {
  simdgroup_matrix<T, 8, 8> a, b;
  simdgroup_matrix<float, 8, 8> c;
  a.thread_elements()[0] = a0;
  a.thread_elements()[1] = a1;
  b.thread_elements()[0] = b0;
  b.thread_elements()[1] = b1;
  c.thread_elements()[0] = sums.x;
  c.thread_elements()[1] = sums.y;
  simdgroup_multiply_accumulate(c, a, b, c);
  return float2(c.thread_elements()[0], c.thread_elements()[1]);
}

inline int4 multiplyIntegers(Eight top, Eight bottom, Eight columns, int4 sums) {
  float2 upper = float2(0.0f), lower = float2(0.0f);
#pragma unroll
  for (uint i = 0; i < 4; i++) {
    half2 b = columns.pairs[i];
    upper = multiplyEightByEight<half>(top.pairs[i].x, top.pairs[i].y, b.x, b.y, upper);
    lower = multiplyEightByEight<half>(bottom.pairs[i].x, bottom.pairs[i].y, b.x, b.y, lower);
  }
  return sums + int4(int(upper.x), int(upper.y), int(lower.x), int(lower.y));
}

inline float2 loadFloatColumns(threadgroup const float* first, uint columnPitch, uint termPitch, uint lane) {
  FragmentPlace place = fragmentPlace(lane);
  first += place.part * 2 * columnPitch + place.row * termPitch;
  return float2(first[0], first[columnPitch]);
}

inline float4 multiplyFloats(float2 top, float2 bottom, float2 columns, float4 sums) {
  float2 upper = multiplyEightByEight<float>(top.x, top.y, columns.x, columns.y, float2(sums.x, sums.y));
  return float4(upper, multiplyEightByEight<float>(bottom.x, bottom.y, columns.x, columns.y, float2(sums.z, sums.w)));
}

#endif
