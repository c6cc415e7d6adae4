// AVX-512 F and BW, as on Skylake and later. portable.cc says what each function is for.
#ifdef __x86_64__
#include "../instructions.h"

// The tests also run this file on CPUs without AVX-512, through SIMDe's versions of the intrinsics.
#ifdef K3_EMULATE_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
// SIMDe 0.7 gives this alias the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#else
// g++ 12 warns about the deliberately undefined vectors in its own header.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
K3_BEGIN_TARGET("avx2,fma,avx512f,avx512bw")
#endif

namespace k3::avx512 {

constexpr size_t kLanes = 16;
constexpr size_t kFloatRows = 4, kFloatTokens = 6;

#include "../kernels/vector.h"

K3_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

K3_INLINE float sumLanes(Floats x) {
  const auto eight = __builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7) +
                     __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15);
  const auto four =
      __builtin_shufflevector(eight, eight, 0, 1, 2, 3) + __builtin_shufflevector(eight, eight, 4, 5, 6, 7);
  const auto two = four + __builtin_shufflevector(four, four, 2, 3, 2, 3);
  return two[0] + two[1];
}

// _mm512_shuffle_f32x4, which SIMDe 0.7 lacks.
template <int kChoice>
K3_INLINE Floats quarters(Floats x, Floats y) {
  constexpr int a = kChoice % 4 * 4, b = kChoice / 4 % 4 * 4, c = 16 + kChoice / 16 % 4 * 4, d = 16 + kChoice / 64 * 4;
  return __builtin_shufflevector(x, y, a, a + 1, a + 2, a + 3, b, b + 1, b + 2, b + 3, c, c + 1, c + 2, c + 3, d, d + 1,
                                 d + 2, d + 3);
}

K3_INLINE Four sumLanes(Floats a, Floats b, Floats c, Floats d) {
  const Floats ab = quarters<0x44>(a, b) + quarters<0xee>(a, b);
  const Floats cd = quarters<0x44>(c, d) + quarters<0xee>(c, d);
  const Floats fours = quarters<0x88>(ab, cd) + quarters<0xdd>(ab, cd);
  const Floats twos =
      fours + __builtin_shufflevector(fours, fours, 2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13);
  const Floats ones = twos + __builtin_shufflevector(twos, twos, 1, 1, 3, 3, 5, 5, 7, 7, 9, 9, 11, 11, 13, 13, 15, 15);
  const Floats first = _mm512_permutexvar_ps(__m512i(Ints{0, 4, 8, 12}), ones);
  return __builtin_shufflevector(first, first, 0, 1, 2, 3);
}

K3_INLINE Bytes narrow(Ints x) { return __builtin_convertvector(x, Bytes); }

// SIMDe 0.7 has no widening to 32 bits, and g++ 12 makes poor code of the generic conversion.
#ifdef K3_EMULATE_AVX512
constexpr bool kKnowsVnni = false;
K3_INLINE Floats loadBf16(const uint8_t* at) {
  return Floats(shiftLeft(__builtin_convertvector(load<Shorts>(at), Ints), 16));
}
K3_INLINE Ints widen(Bytes x) { return __builtin_convertvector(x, Ints); }
K3_INLINE Floats widenHalves(Shorts halves) { return widenHalvesByBits(halves); }
K3_INLINE Words rotateLeft(Words x, Words bits) { return x << bits | x >> (-bits & 31); }
#else
constexpr bool kKnowsVnni = true;
K3_INLINE Floats loadBf16(const uint8_t* at) {
  const __m512i places = __m512i(Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} << 16);
  return Floats(_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, places, _mm512_castsi256_si512(load<__m256i>(at))));
}
K3_INLINE Ints widen(Bytes x) { return Ints(_mm512_cvtepi8_epi32(__m128i(x))); }
K3_INLINE Floats widenHalves(Shorts halves) { return _mm512_cvtph_ps(__m256i(halves)); }
K3_INLINE Words rotateLeft(Words x, Words bits) { return Words(_mm512_rolv_epi32(__m512i(x), __m512i(bits))); }
#endif

K3_INLINE TwiceShorts loadShiftedBytes(const uint8_t* at) {
  return TwiceShorts(_mm512_cvtepi8_epi16(load<__m256i>(at))) * 128;
}

template <size_t kCount>
K3_INLINE Words loadRepeated(const uint8_t* at) {
  if constexpr (kCount == 4) return Words(_mm512_broadcast_i32x4(load<__m128i>(at)));
  return Words(_mm512_broadcast_f64x4(load<__m256d>(at)));
}

K3_INLINE Floats loadInt8(const uint8_t* at) { return toFloats(widen(load<Bytes>(at))); }

K3_INLINE Floats loadFp4(const uint8_t* at) {
  const Ints halves = Ints(_mm512_set1_epi64(load<int64_t>(at)));
  const Ints codes = __builtin_shufflevector(halves, halves, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1) >>
                     Ints{0, 4, 8, 12, 16, 20, 24, 28, 0, 4, 8, 12, 16, 20, 24, 28};
  return _mm512_permutexvar_ps(__m512i(codes), load(kFp4Values));
}

// VNNI and VBMI are assembly, so that they need no second compilation of all the other kernels.
template <bool kVnni>
struct Int8Lanes {
  using Weight = __m512i;
  using Input = __m512i;
  using Sum = Ints;
  static constexpr size_t kRows = 4, kTokens = kVnni ? 6 : 4, kStep = 32;
  static constexpr float kInputLimit = 32767;

  static K3_INLINE void arrange(int16_t*) {}
  static K3_INLINE Weight weight(const uint8_t* at) { return _mm512_cvtepi8_epi16(load<__m256i>(at)); }
  static K3_INLINE Input input(const int16_t* x) { return load<__m512i>(x); }
  static K3_INLINE Sum add(Sum sum, Weight w, Input x) {
    if constexpr (kVnni) asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(w), "v"(x));
    return kVnni ? sum : sum + Ints(_mm512_madd_epi16(w, x));
  }
  static K3_INLINE Floats finish(Sum sum) { return toFloats(sum); }
};

K3_INLINE void loadTransposed(const uint8_t* at, size_t rowBytes, Ints* out) {
  __m512i rows[4];
  K3_UNROLL for (size_t r = 0; r < 4; r++) {
    rows[r] = _mm512_castsi128_si512(load<__m128i>(at + r * rowBytes));
    rows[r] = _mm512_inserti32x4(rows[r], load<__m128i>(at + (r + 4) * rowBytes), 1);
    rows[r] = _mm512_inserti32x4(rows[r], load<__m128i>(at + (r + 8) * rowBytes), 2);
    rows[r] = _mm512_inserti32x4(rows[r], load<__m128i>(at + (r + 12) * rowBytes), 3);
  }
  const __m512i a = _mm512_unpacklo_epi32(rows[0], rows[1]), b = _mm512_unpacklo_epi32(rows[2], rows[3]);
  const __m512i c = _mm512_unpackhi_epi32(rows[0], rows[1]), d = _mm512_unpackhi_epi32(rows[2], rows[3]);
  out[0] = Ints(_mm512_unpacklo_epi64(a, b));
  out[1] = Ints(_mm512_unpackhi_epi64(a, b));
  out[2] = Ints(_mm512_unpacklo_epi64(c, d));
  out[3] = Ints(_mm512_unpackhi_epi64(c, d));
}

template <bool kVnni>
K3_INLINE void decodeFp4(Ints packed, Ints& low, Ints& high) {
  const __m512i table =
      _mm512_add_epi8(_mm512_broadcast_i32x4(load<__m128i>(kFp4Doubled)), _mm512_set1_epi8(kFp4Offset));
  if constexpr (kVnni) {
    // The table repeats, so the bits above a code do not matter.
    asm("vpermb %2, %1, %0" : "=v"(low) : "v"(packed), "v"(table));
    asm("vpermb %2, %1, %0" : "=v"(high) : "v"(packed >> 4), "v"(table));
  } else {
    low = Ints(_mm512_shuffle_epi8(table, __m512i(packed & 0x0f0f0f0f)));
    high = Ints(_mm512_shuffle_epi8(table, __m512i((packed >> 4) & 0x0f0f0f0f)));
  }
}

template <bool kVnni, size_t T>
K3_INLINE void dotBlocks(const Ints* codes, const InputBlock* x, Ints (&sums)[T]) {
  K3_UNROLL for (size_t t = 0; t < T; t++) sums[t] = Ints{} + x[t].offset;
  K3_UNROLL for (size_t i = 0; i < 8; i++) {
    K3_UNROLL for (size_t t = 0; t < T; t++) {
      const int8_t(&four)[4] = reinterpret_cast<const int8_t(&)[4]>(x[t].values[4 * i]);
      if constexpr (kVnni) {
        asm("vpdpbusd %2%{1to16%}, %1, %0" : "+v"(sums[t]) : "v"(codes[i]), "m"(four));
      } else {
        const __m512i products = _mm512_maddubs_epi16(__m512i(codes[i]), _mm512_set1_epi32(load<int32_t>(four)));
        sums[t] = Ints(_mm512_add_epi16(__m512i(sums[t]), products));
      }
    }
  }
  if constexpr (kVnni) return;
  K3_UNROLL for (Ints& sum : sums) sum = Ints(_mm512_madd_epi16(__m512i(sum), _mm512_set1_epi16(1)));
}

#include "../kernels/all.h"

}  // namespace k3::avx512

#ifndef K3_EMULATE_AVX512
K3_END_TARGET
#endif
#endif
