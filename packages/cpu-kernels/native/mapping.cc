#include "mapping.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace k3 {

constexpr size_t kHugePageBytes = 2 << 20;

Mapping::Mapping(size_t bytes) : bytes_(bytes) {
  // Huge pages start on their own boundary. The slack is never touched, so it costs only addresses.
  const size_t slackBytes = bytes >= kHugePageBytes ? kHugePageBytes : 0;
  mappedBytes_ = std::max<size_t>(bytes + slackBytes, 1);
  mapped_ = mmap(nullptr, mappedBytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (mapped_ == MAP_FAILED) {
    throw std::runtime_error("Expected room for " + std::to_string(bytes) + " bytes, found \"" + std::strerror(errno) +
                             "\". Close other programs or ask for less memory.");
  }
  data_ = static_cast<uint8_t*>(mapped_);
  if (slackBytes == 0) return;
  data_ += -reinterpret_cast<uintptr_t>(mapped_) % kHugePageBytes;
#ifdef MADV_HUGEPAGE
  madvise(data_, bytes, MADV_HUGEPAGE);
#endif
}

Mapping::~Mapping() { munmap(mapped_, mappedBytes_); }

}  // namespace k3
