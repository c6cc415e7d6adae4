// What macOS tells of memory only through system calls. Elsewhere both give nothing.
#pragma once
#include <cstdint>
#include <optional>

namespace io {

// In bytes. `pageable` is all that is neither wired nor compressed.
struct MacMemory {
  uint64_t free, fileBacked, purgeable, pageable;
};

std::optional<MacMemory> macMemory();

// A process's phys_footprint. Unlike its resident set, that has Metal's buffers and its compressed pages.
std::optional<uint64_t> macFootprint(int pid);

}  // namespace io
