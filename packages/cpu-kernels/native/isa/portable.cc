// For any CPU, through the compiler's generic vectors. It also documents what an instruction set must provide.
#include "../instructions.h"

namespace k3::portable {

constexpr size_t kLanes = 4;
// Weight rows in a register tile of kGroup tokens.
constexpr size_t kFloatRows = 2;
// The tokens in a register tile where there are many.
constexpr size_t kFloatTokens = 4;
// Whether the templates below differ with kVnni.
constexpr bool kKnowsVnni = false;

#include "../kernels/vector.h"

// Fused where the CPU can. What matters is that it is the same everywhere in one instruction set.
K3_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) { return a * b + c; }
K3_INLINE float sumLanes(Floats x) { return (x[0] + x[2]) + (x[1] + x[3]); }
// The same for four vectors at once, with the same bits.
K3_INLINE Four sumLanes(Floats a, Floats b, Floats c, Floats d) {
  return Four{sumLanes(a), sumLanes(b), sumLanes(c), sumLanes(d)};
}
// The lanes are in -127..127.
K3_INLINE Bytes narrow(Ints x) { return __builtin_convertvector(x, Bytes); }

K3_INLINE Floats widenHalves(Shorts halves) { return widenHalvesByBits(halves); }

// 2 * kLanes signed bytes, each times 128.
K3_INLINE TwiceShorts loadShiftedBytes(const uint8_t* at) {
  using TwiceBytes = int8_t __attribute__((vector_size(kLanes * 2)));
  return __builtin_convertvector(load<TwiceBytes>(at), TwiceShorts) * 128;
}

// kCount words, 4 or 8, over and over. Where there are fewer lanes, the first of them.
template <size_t kCount>
K3_INLINE Words loadRepeated(const uint8_t* at) {
  return load<Words>(at);
}
K3_INLINE Words rotateLeft(Words x, Words bits) { return x << bits | x >> (-bits & 31); }

// kLanes weights as floats.
K3_INLINE Floats loadBf16(const uint8_t* at) {
  return Floats(shiftLeft(__builtin_convertvector(load<Shorts>(at), Ints), 16));
}
K3_INLINE Floats loadInt8(const uint8_t* at) { return toFloats(__builtin_convertvector(load<Bytes>(at), Ints)); }
K3_INLINE Floats loadFp4(const uint8_t* at) {
  return Floats{kFp4Values[at[0] & 15], kFp4Values[at[0] >> 4], kFp4Values[at[1] & 15], kFp4Values[at[1] >> 4]};
}

// int8 weights by 16-bit inputs: kStep columns at a time, in a register tile of kRows by kTokens.
template <bool kVnni>
struct Int8Lanes {
  using Weight = Floats;
  using Input = Floats;
  using Sum = Floats;
  static constexpr size_t kRows = 2, kTokens = 4, kStep = kLanes;
  static constexpr float kInputLimit = 32767;

  // May reorder the bytes of 32 rounded inputs to suit `input`.
  static K3_INLINE void arrange(int16_t*) {}
  static K3_INLINE Weight weight(const uint8_t* at) { return loadInt8(at); }
  static K3_INLINE Input input(const int16_t* x) { return toFloats(__builtin_convertvector(load<Shorts>(x), Ints)); }
  static K3_INLINE Sum add(Sum sum, Weight w, Input x) { return multiplyAdd(w, x, sum); }
  static K3_INLINE Floats finish(Sum sum) { return sum; }
};

// Lane r of out[i] gets bytes 4i to 4i + 3 of row r.
K3_INLINE void loadTransposed(const uint8_t* at, size_t rowBytes, Ints* out) {
  for (size_t i = 0; i < 4; i++) {
    for (size_t r = 0; r < kLanes; r++) out[i][r] = load<int32_t>(at + r * rowBytes + 4 * i);
  }
}

// Turns each low and each high nibble into a byte that dotBlocks understands.
template <bool kVnni>
K3_INLINE void decodeFp4(Ints packed, Ints& low, Ints& high) {
  uint8_t bytes[sizeof(Ints)];
  int8_t lows[sizeof(Ints)], highs[sizeof(Ints)];
  store(bytes, packed);
  for (size_t i = 0; i < sizeof(Ints); i++) {
    lows[i] = kFp4Doubled[bytes[i] & 15];
    highs[i] = kFp4Doubled[bytes[i] >> 4];
  }
  low = load<Ints>(lows);
  high = load<Ints>(highs);
}

// Per lane, the four bytes of each of eight vectors times x[t].values, summed.
template <bool kVnni, size_t T>
K3_INLINE void dotBlocks(const Ints* codes, const InputBlock* x, Ints (&sums)[T]) {
  for (size_t t = 0; t < T; t++) {
    Floats sum{};  // Exact, and baseline x86 has no 32-bit integer multiply.
    K3_UNROLL for (size_t i = 0; i < 8; i++) {
      K3_UNROLL for (int byte = 0; byte < 4; byte++) {
        sum += toFloats(shiftLeft(codes[i], 24 - 8 * byte) >> 24) * float(x[t].values[4 * i + byte]);
      }
    }
    sums[t] = __builtin_convertvector(sum, Ints);
  }
}

#include "../kernels/all.h"

}  // namespace k3::portable
