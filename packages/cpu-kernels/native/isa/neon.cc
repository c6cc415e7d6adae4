// NEON with the dot product, as on the M1 and Neoverse N1. portable.cc says what each function is for.
#ifdef __aarch64__
#include <arm_neon.h>

#include "../instructions.h"

#if defined(__ARM_FEATURE_DOTPROD)
#elif defined(__clang__)
K3_BEGIN_TARGET("dotprod")
#else
K3_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif

namespace k3::neon {

constexpr size_t kLanes = 4;
constexpr size_t kFloatRows = 4, kFloatTokens = 6;
constexpr bool kKnowsVnni = false;

#include "../kernels/vector.h"

K3_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) {
  return Floats(vfmaq_f32(float32x4_t(c), float32x4_t(a), float32x4_t(b)));
}
K3_INLINE float sumLanes(Floats x) { return vaddvq_f32(float32x4_t(x)); }
K3_INLINE Four sumLanes(Floats a, Floats b, Floats c, Floats d) {
  return Four(vpaddq_f32(vpaddq_f32(float32x4_t(a), float32x4_t(b)), vpaddq_f32(float32x4_t(c), float32x4_t(d))));
}

K3_INLINE Bytes narrow(Ints x) {
  const int16x4_t shorts = vmovn_s32(int32x4_t(x));
  return Bytes(vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
}

K3_INLINE Floats widenHalves(Shorts halves) { return Floats(vcvt_f32_f16(vreinterpret_f16_s16(int16x4_t(halves)))); }
K3_INLINE TwiceShorts loadShiftedBytes(const uint8_t* at) { return TwiceShorts(vshll_n_s8(load<int8x8_t>(at), 7)); }

template <size_t kCount>
K3_INLINE Words loadRepeated(const uint8_t* at) {
  return load<Words>(at);
}
K3_INLINE Words rotateLeft(Words x, Words bits) { return x << bits | x >> (-bits & 31); }

K3_INLINE Floats loadBf16(const uint8_t* at) { return Floats(vshll_n_u16(load<uint16x4_t>(at), 16)); }

K3_INLINE Floats loadInt8(const uint8_t* at) {
  const int8x8_t bytes = vreinterpret_s8_s32(vdup_n_s32(load<int32_t>(at)));
  return toFloats(Ints(vmovl_s16(vget_low_s16(vmovl_s8(bytes)))));
}

// One lookup by byte builds the four floats.
K3_INLINE Floats loadFp4(const uint8_t* at) {
  const uint32x4_t codes = vshlq_u32(vdupq_n_u32(load<uint16_t>(at)), int32x4_t{0, -4, -8, -12}) & 15;
  const uint8_t* bytes = reinterpret_cast<const uint8_t*>(kFp4Values);
  const uint8x16x4_t table = {{vld1q_u8(bytes), vld1q_u8(bytes + 16), vld1q_u8(bytes + 32), vld1q_u8(bytes + 48)}};
  return Floats(vqtbl4q_u8(table, vreinterpretq_u8_u32(codes * 0x04040404 + 0x03020100)));
}

// The dot product takes only bytes, so an input is split into 256 * high + low, both signed.
template <bool kVnni>
struct Int8Lanes {
  using Weight = int8x16_t;
  struct Input {
    int8x16_t high, low;
  };
  struct Sum {
    int32x4_t high, low;
  };
  static constexpr size_t kRows = 3, kTokens = 4, kStep = 16;
  static constexpr float kInputLimit = 256 * 127 + 127;

  static K3_INLINE void arrange(int16_t* block) {
    for (int16_t* x = block; x < block + kBlockColumns; x += kStep) {
      const int16x8_t a = vld1q_s16(x), b = vld1q_s16(x + 8);
      store(x, vcombine_s8(vrshrn_n_s16(a, 8), vrshrn_n_s16(b, 8)));
      store(x + 8, vcombine_s8(vmovn_s16(a), vmovn_s16(b)));
    }
  }
  static K3_INLINE Weight weight(const uint8_t* at) { return load<int8x16_t>(at); }
  static K3_INLINE Input input(const int16_t* x) { return {load<int8x16_t>(x), load<int8x16_t>(x + 8)}; }
  static K3_INLINE Sum add(Sum sum, Weight w, Input x) {
    return {vdotq_s32(sum.high, w, x.high), vdotq_s32(sum.low, w, x.low)};
  }
  static K3_INLINE Floats finish(Sum sum) { return toFloats(Ints(vmlaq_n_s32(sum.low, sum.high, 256))); }
};

K3_INLINE void loadTransposed(const uint8_t* at, size_t rowBytes, Ints* out) {
  int32x4_t rows[4];
  K3_UNROLL for (size_t r = 0; r < 4; r++) rows[r] = load<int32x4_t>(at + r * rowBytes);
  const int32x4_t a = vzip1q_s32(rows[0], rows[2]), b = vzip1q_s32(rows[1], rows[3]);
  const int32x4_t c = vzip2q_s32(rows[0], rows[2]), d = vzip2q_s32(rows[1], rows[3]);
  out[0] = Ints(vzip1q_s32(a, b));
  out[1] = Ints(vzip2q_s32(a, b));
  out[2] = Ints(vzip1q_s32(c, d));
  out[3] = Ints(vzip2q_s32(c, d));
}

template <bool kVnni>
K3_INLINE void decodeFp4(Ints packed, Ints& low, Ints& high) {
  const int8x16_t table = vld1q_s8(kFp4Doubled);
  low = Ints(vqtbl1q_s8(table, uint8x16_t(packed & 0x0f0f0f0f)));
  high = Ints(vqtbl1q_s8(table, vshrq_n_u8(uint8x16_t(packed), 4)));
}

template <bool kVnni, size_t T>
K3_INLINE void dotBlocks(const Ints* codes, const InputBlock* x, Ints (&sums)[T]) {
  int32x4_t dots[T] = {};
  K3_UNROLL for (size_t half = 0; half < 2; half++) {
    K3_UNROLL for (size_t t = 0; t < T; t++) {
      const int8x16_t inputs = vld1q_s8(x[t].values + 16 * half);
      dots[t] = vdotq_laneq_s32(dots[t], int8x16_t(codes[4 * half]), inputs, 0);
      dots[t] = vdotq_laneq_s32(dots[t], int8x16_t(codes[4 * half + 1]), inputs, 1);
      dots[t] = vdotq_laneq_s32(dots[t], int8x16_t(codes[4 * half + 2]), inputs, 2);
      dots[t] = vdotq_laneq_s32(dots[t], int8x16_t(codes[4 * half + 3]), inputs, 3);
    }
  }
  K3_UNROLL for (size_t t = 0; t < T; t++) sums[t] = Ints(dots[t]);
}

#include "../kernels/all.h"

}  // namespace k3::neon

#ifndef __ARM_FEATURE_DOTPROD
K3_END_TARGET
#endif
#endif
