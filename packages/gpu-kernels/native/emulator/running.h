// The dispatch under way, as the scheduler and the access checks share it.
#pragma once

#include <vector>

#include "emulator.h"

namespace k3::emulator {

constexpr unsigned simdWidth = 32, maxThreads = 512;
// No multiple of a page, so that the tops of the stacks do not compete for one cache set.
constexpr size_t stackBytes = 64 * 1024 + 320;

struct Span {
  const void* start;
  size_t byteLength;
};

struct Running {
  const Kernel* kernel;
  const void* args;
  void* const* pointers;
  const size_t* byteLengths;
  uint32_t written;
  unsigned group[3];
  // The SHARED arrays that this threadgroup has declared.
  std::vector<Span> shared;
};

extern Running running;

// Abandons the dispatch from inside a kernel, and never returns. run() then throws this, after saying where it was.
void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace k3::emulator
