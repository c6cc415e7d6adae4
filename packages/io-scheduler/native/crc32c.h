// CRC-32C (Castagnoli), with the processor's instruction where it has one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <nmmintrin.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace io {

// Polynomials are reflected: the top bit is x^0.
constexpr uint32_t kPolynomial = 0x82f63b78;
constexpr uint32_t kOne = 0x80000000;

constexpr uint32_t timesX(uint32_t value) { return (value >> 1) ^ (value & 1 ? kPolynomial : 0); }

constexpr auto kByteTable = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) table[byte] = timesX(table[byte]);
  }
  return table;
}();

inline uint32_t addBytes(uint32_t state, const uint8_t* bytes, size_t byteLength) {
  for (size_t i = 0; i < byteLength; ++i) state = (state >> 8) ^ kByteTable[(state ^ bytes[i]) & 0xff];
  return state;
}

constexpr uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = timesX(b)) product ^= a & kOne ? b : 0;
  return product;
}

// x^(8 * 2^k) for each k.
constexpr auto kShifts = [] {
  std::array<uint32_t, 64> table{kOne >> 8};
  for (size_t k = 1; k < table.size(); ++k) table[k] = multiply(table[k - 1], table[k - 1]);
  return table;
}();

// The CRC of A followed by B. Multiplying by x^(8 n) is the same as feeding n zeros.
inline uint32_t crc32cCombine(uint32_t a, uint32_t b, uint64_t byteLengthB) {
  for (; byteLengthB != 0; byteLengthB &= byteLengthB - 1) a = multiply(a, kShifts[__builtin_ctzll(byteLengthB)]);
  return a ^ b;
}

#if defined(__x86_64__) || defined(__aarch64__)
#define HAS_HARDWARE_PATH

// Only these functions may hold the instruction, so that the addon still loads on a processor that lacks it.
#ifdef __x86_64__
#define HARDWARE __attribute__((target("sse4.2")))
HARDWARE inline uint32_t instruction(uint32_t state, uint64_t word) { return _mm_crc32_u64(state, word); }
#else
#define HARDWARE
// Assembly, because compilers disagree on how one function may ask for the intrinsic.
inline uint32_t instruction(uint32_t state, uint64_t word) {
  asm volatile(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
  return state;
}
#endif

HARDWARE inline uint32_t addWord(uint32_t state, const uint8_t* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, sizeof word);
  return instruction(state, word);
}

// Below this, joining the streams costs more than they save.
constexpr size_t kMinInterleavedBytes = 8192;

HARDWARE uint32_t crc32cByInstruction(const uint8_t* bytes, size_t byteLength) {
  uint32_t state = ~0u;
  size_t done = 0;
  if (byteLength >= kMinInterleavedBytes) {
    // The instruction takes three cycles and one can start in each, so three independent streams keep it busy.
    const size_t streamBytes = byteLength / 192 * 64;
    uint32_t second = 0, third = 0;
    for (size_t line = 0; line < streamBytes; line += 64) {
      // A drive leaves its bytes in no cache, and a processor's own prefetching stops at each page.
      for (size_t stream = 0; stream < 3; ++stream) __builtin_prefetch(bytes + stream * streamBytes + line + 2048, 0, 2);
      for (size_t i = line; i < line + 64; i += 8) {
        state = addWord(state, bytes + i);
        second = addWord(second, bytes + streamBytes + i);
        third = addWord(third, bytes + 2 * streamBytes + i);
      }
    }
    state = crc32cCombine(crc32cCombine(state, second, streamBytes), third, streamBytes);
    done = 3 * streamBytes;
  }
  for (; done + 8 <= byteLength; done += 8) state = addWord(state, bytes + done);
  return ~addBytes(state, bytes + done, byteLength - done);
}
#endif

// What crc32c() uses on a processor without the instruction.
inline uint32_t crc32cByTable(const uint8_t* bytes, size_t byteLength) { return ~addBytes(~0u, bytes, byteLength); }

inline bool hasCrcInstruction() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("sse4.2");
#elif defined(__aarch64__) && defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_CRC32;
#elif defined(__aarch64__) && defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

inline uint32_t crc32c(const uint8_t* bytes, size_t byteLength) {
#ifdef HAS_HARDWARE_PATH
  static const bool hardware = hasCrcInstruction();
  if (hardware) return crc32cByInstruction(bytes, byteLength);
#endif
  return crc32cByTable(bytes, byteLength);
}

}  // namespace io
