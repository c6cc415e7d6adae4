#include "mapping.h"

#include <sys/mman.h>
#include <sys/resource.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cmath>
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

void Mapping::lock() {
#ifdef __linux__
  // Page by page as they are filled, so that the caller's thread does not wait for gigabytes of zeros.
  mlock2(data_, bytes_, MLOCK_ONFAULT);
#else
  mlock(data_, bytes_);
#endif
}

double lockableBytes() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  double bytes = limit.rlim_cur == RLIM_INFINITY ? INFINITY : double(limit.rlim_cur);
#ifdef __APPLE__
  uint64_t wireLimit = 0;
  size_t size = sizeof wireLimit;
  sysctlbyname("vm.user_wire_limit", &wireLimit, &size, nullptr, 0);
  bytes = std::min(bytes, double(wireLimit));
#endif
  return bytes;
}

}  // namespace k3
