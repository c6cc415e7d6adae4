// AVX2 with FMA, and the F16C that every such CPU has. portable.cc says what each function is for.
#ifdef __x86_64__
#include <immintrin.h>

#include "../instructions.h"

K3_BEGIN_TARGET("avx2,fma,f16c")
namespace k3::avx2 {

constexpr size_t kLanes = 8;
// 12 sums, 3 weights and an input fill the 16 registers.
constexpr size_t kFloatRows = 3, kFloatTokens = 4;
constexpr bool kKnowsVnni = true;

#include "../kernels/vector.h"

K3_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

K3_INLINE float sumLanes(Floats x) {
  const __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1), two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

K3_INLINE Four sumLanes(Floats a, Floats b, Floats c, Floats d) {
  const __m256 ac = _mm256_permute2f128_ps(a, c, 0x20) + _mm256_permute2f128_ps(a, c, 0x31);
  const __m256 bd = _mm256_permute2f128_ps(b, d, 0x20) + _mm256_permute2f128_ps(b, d, 0x31);
  const __m256 twos = _mm256_shuffle_ps(ac, bd, 0x44) + _mm256_shuffle_ps(ac, bd, 0xee);
  return _mm_hadd_ps(_mm256_castps256_ps128(twos), _mm256_extractf128_ps(twos, 1));
}

K3_INLINE Bytes narrow(Ints x) {
  const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(x)), _mm256_extracti128_si256(__m256i(x), 1));
  return Bytes(_mm_cvtsi128_si64(_mm_packs_epi16(shorts, shorts)));
}

K3_INLINE Floats widenHalves(Shorts halves) { return _mm256_cvtph_ps(__m128i(halves)); }

K3_INLINE TwiceShorts loadShiftedBytes(const uint8_t* at) {
  return TwiceShorts(_mm256_slli_epi16(_mm256_cvtepi8_epi16(load<__m128i>(at)), 7));
}

template <size_t kCount>
K3_INLINE Words loadRepeated(const uint8_t* at) {
  return kCount == 4 ? Words(_mm256_broadcastsi128_si256(load<__m128i>(at))) : load<Words>(at);
}
K3_INLINE Words rotateLeft(Words x, Words bits) { return x << bits | x >> (-bits & 31); }

K3_INLINE Floats loadBf16(const uint8_t* at) {
  return Floats(shiftLeft(Ints(_mm256_cvtepu16_epi32(load<__m128i>(at))), 16));
}

K3_INLINE Floats loadInt8(const uint8_t* at) {
  return toFloats(Ints(_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(at)))));
}

K3_INLINE Floats loadFp4(const uint8_t* at) {
  const Ints codes = (Ints{} + load<int32_t>(at)) >> Ints{0, 4, 8, 12, 16, 20, 24, 28};
  return Floats(Ints(_mm256_permutevar8x32_ps(load(kFp4Values), __m256i(codes))) | shiftLeft(codes & 8, 28));
}

// Stops the compiler from regrouping a chain of integer sums into a tree, which spills registers.
template <class T>
K3_INLINE T pinned(T value) {
  asm("" : "+x"(value));
  return value;
}

// As assembly, VNNI needs no second compilation of all the other kernels.
#define K3_DOT(instruction, sum, a, b) asm("%{vex%} " instruction " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))

template <bool kVnni>
struct Int8Lanes {
  using Weight = __m256i;
  using Input = const int16_t (*)[16];
  using Sum = Ints;
  static constexpr size_t kRows = kVnni ? 3 : 2, kTokens = 4, kStep = 16;
  static constexpr float kInputLimit = 32767;

  static K3_INLINE void arrange(int16_t*) {}
  static K3_INLINE Weight weight(const uint8_t* at) { return _mm256_cvtepi8_epi16(load<__m128i>(at)); }
  static K3_INLINE Input input(const int16_t* x) { return reinterpret_cast<Input>(x); }
  static K3_INLINE Sum add(Sum sum, Weight w, Input x) {
    // As assembly, the sum stays in its register. g++ copies it about.
    [[maybe_unused]] Ints products;
    if constexpr (kVnni) K3_DOT("vpdpwssd", sum, w, load<__m256i>(x));
    else asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sum), "=x"(products) : "x"(w), "m"(*x));
    return sum;
  }
  static K3_INLINE Floats finish(Sum sum) { return toFloats(sum); }
};

K3_INLINE void loadTransposed(const uint8_t* at, size_t rowBytes, Ints* out) {
  __m256i rows[4];
  K3_UNROLL for (size_t r = 0; r < 4; r++) {
    rows[r] = _mm256_inserti128_si256(_mm256_castsi128_si256(load<__m128i>(at + r * rowBytes)),
                                      load<__m128i>(at + (r + 4) * rowBytes), 1);
  }
  const __m256i a = _mm256_unpacklo_epi32(rows[0], rows[1]), b = _mm256_unpacklo_epi32(rows[2], rows[3]);
  const __m256i c = _mm256_unpackhi_epi32(rows[0], rows[1]), d = _mm256_unpackhi_epi32(rows[2], rows[3]);
  out[0] = Ints(_mm256_unpacklo_epi64(a, b));
  out[1] = Ints(_mm256_unpackhi_epi64(a, b));
  out[2] = Ints(_mm256_unpacklo_epi64(c, d));
  out[3] = Ints(_mm256_unpackhi_epi64(c, d));
}

template <bool kVnni>
K3_INLINE void decodeFp4(Ints packed, Ints& low, Ints& high) {
  const __m256i table =
      _mm256_add_epi8(_mm256_broadcastsi128_si256(load<__m128i>(kFp4Doubled)), _mm256_set1_epi8(kFp4Offset));
  low = Ints(_mm256_shuffle_epi8(table, __m256i(packed & 0x0f0f0f0f)));
  high = Ints(_mm256_shuffle_epi8(table, __m256i((packed >> 4) & 0x0f0f0f0f)));
}

template <bool kVnni, size_t T>
K3_INLINE void dotBlocks(const Ints* codes, const InputBlock* x, Ints (&sums)[T]) {
  K3_UNROLL for (size_t t = 0; t < T; t++) sums[t] = Ints{} + x[t].offset;
  K3_UNROLL for (size_t i = 0; i < 8; i++) {
    K3_UNROLL for (size_t t = 0; t < T; t++) {
      const __m256i inputs = _mm256_set1_epi32(load<int32_t>(x[t].values + 4 * i));
      if constexpr (kVnni) K3_DOT("vpdpbusd", sums[t], codes[i], inputs);
      else sums[t] = pinned(Ints(_mm256_add_epi16(__m256i(sums[t]), _mm256_maddubs_epi16(__m256i(codes[i]), inputs))));
    }
  }
  if constexpr (kVnni) return;
  K3_UNROLL for (Ints& sum : sums) sum = Ints(_mm256_madd_epi16(__m256i(sum), _mm256_set1_epi16(1)));
}

#include "../kernels/all.h"

}  // namespace k3::avx2
K3_END_TARGET
#endif
