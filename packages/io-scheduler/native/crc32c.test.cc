// Compares the instruction with the table. The tests build it for other processors and run it under qemu.
#include "crc32c.h"

#include <cstdio>
#include <random>
#include <vector>

int main() {
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(300'000);
  for (uint8_t& byte : bytes) byte = random();
  int mismatches = 0;
  for (const size_t base : {0, 8170, 299'900}) {
    for (size_t extra = 0; extra < 60; ++extra) {
      const uint8_t* start = bytes.data() + random() % 16;
      mismatches += io::crc32c(start, base + extra) != io::crc32cByTable(start, base + extra);
    }
  }
  const uint32_t check = io::crc32c(reinterpret_cast<const uint8_t*>("123456789"), 9);
  std::printf("%s %08x %d mismatches\n", io::hasCrcInstruction() ? "instruction" : "table", check, mismatches);
}
