// CRC-32C (Castagnoli), with the processor's instruction where it has one.
#pragma once
#include <cstddef>
#include <cstdint>

namespace io {

uint32_t crc32c(const uint8_t* bytes, size_t byteLength);

// What crc32c() uses on a processor without the instruction.
uint32_t crc32cByTable(const uint8_t* bytes, size_t byteLength);

bool hasCrcInstruction();

// The CRC of A followed by B.
uint32_t crc32cCombine(uint32_t a, uint32_t b, size_t byteLengthB);

}  // namespace io
