// Checks kernels' loads and stores. The compiler's sanitizers insert the calls, and this file answers them in place of
// their runtimes: it knows each binding to the byte, where AddressSanitizer knows only whole allocations.
#include <algorithm>

#include "running.h"

using namespace k3::emulator;

namespace {

struct AlignmentSite {
  const char* file;
  uint32_t line, column;
  const void* type;
  unsigned char logAlignment;
};

}  // namespace

extern "C" void __ubsan_handle_type_mismatch_v1(const AlignmentSite* site, uintptr_t address) {
  const unsigned alignment = 1u << site->logAlignment;
  fail("Expected an address aligned to %u bytes at %s:%u, found one %u past that", alignment, site->file, site->line,
       unsigned(address % alignment));
}

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
// The linker's names for where this library starts and ends.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];

namespace {

inline bool holds(const void* start, size_t length, uintptr_t address, size_t bytes) {
  const uintptr_t offset = address - reinterpret_cast<uintptr_t>(start);
  return offset < length && bytes <= length - offset;
}

void failOutside(uintptr_t address, size_t bytes, bool store) {
  unsigned nearest = 0;
  uintptr_t least = UINTPTR_MAX;
  for (unsigned i = 0; i < running.kernel->buffers; i++) {
    const uintptr_t start = reinterpret_cast<uintptr_t>(running.pointers[i]), end = start + running.byteLengths[i];
    const uintptr_t distance = address < start ? start - address : address - std::min(address, end);
    if (distance < least) least = distance, nearest = i;
  }
  fail("A %s of %zu bytes is not allowed by any binding. It is at offset %td of buffer(%u), which has %zu bytes",
       store ? "store" : "load", bytes, ptrdiff_t(address - reinterpret_cast<uintptr_t>(running.pointers[nearest])),
       nearest + 1, running.byteLengths[nearest]);
}

inline void check(uintptr_t address, size_t bytes, bool store) {
  // The stacks, SHARED arrays and constant tables are all in this library.
  if (holds(__ehdr_start, _end - __ehdr_start, address, bytes) || !running.byteLengths) return;
  const Kernel& kernel = *running.kernel;
  if (!store && holds(running.args, kernel.argWords * 4, address, bytes)) return;
  for (unsigned i = 0; i < kernel.buffers; i++) {
    const bool allowed = !store || running.written >> i & 1;
    if (allowed && holds(running.pointers[i], running.byteLengths[i], address, bytes)) return;
  }
  if (!store && holds(running.pointers, kernel.buffers * sizeof(void*), address, bytes)) return;
  failOutside(address, bytes, store);
}

}  // namespace

#define K3_CHECKS(bytes)                                                                          \
  void __asan_load##bytes##_noabort(uintptr_t address) { check(address, bytes, false); }          \
  void __asan_store##bytes##_noabort(uintptr_t address) { check(address, bytes, true); }

extern "C" {
K3_CHECKS(1) K3_CHECKS(2) K3_CHECKS(4) K3_CHECKS(8) K3_CHECKS(16)
void __asan_loadN_noabort(uintptr_t address, size_t bytes) { check(address, bytes, false); }
void __asan_storeN_noabort(uintptr_t address, size_t bytes) { check(address, bytes, true); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}
}
#endif
