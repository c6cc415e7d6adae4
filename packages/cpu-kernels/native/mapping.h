#pragma once

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

namespace k3 {

constexpr size_t kHugePageBytes = 2 << 20;

// Zero-filled pages of any size, huge ones where the system offers them.
class Mapping {
 public:
  explicit Mapping(size_t bytes) : bytes_(bytes) {
    // Huge pages start on their own boundary. The slack is never touched, so it costs only addresses.
    const size_t slackBytes = bytes >= kHugePageBytes ? kHugePageBytes : 0;
    mappedBytes_ = std::max<size_t>(bytes + slackBytes, 1);
    mapped_ = mmap(nullptr, mappedBytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapped_ == MAP_FAILED) {
      throw std::runtime_error("Expected room for " + std::to_string(bytes) + " bytes, found \"" +
                               std::strerror(errno) + "\". Close other programs or ask for less memory.");
    }
    data_ = static_cast<uint8_t*>(mapped_);
    if (slackBytes == 0) return;
    data_ += -reinterpret_cast<uintptr_t>(mapped_) % kHugePageBytes;
#ifdef MADV_HUGEPAGE
    madvise(data_, bytes, MADV_HUGEPAGE);
#endif
  }

  ~Mapping() { munmap(mapped_, mappedBytes_); }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  uint8_t* data() const { return data_; }
  size_t bytes() const { return bytes_; }

  // Keeps the pages out of swap, if the system allows it.
  void lock() {
#ifdef __linux__
    // Page by page as they are filled, so that the caller's thread does not wait for gigabytes of zeros.
    mlock2(data_, bytes_, MLOCK_ONFAULT);
#else
    mlock(data_, bytes_);
#endif
  }

 private:
  size_t bytes_, mappedBytes_;
  void* mapped_;
  uint8_t* data_;
};

// The most that this process may lock, or infinity.
inline double lockableBytes() {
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

// Working memory that is kept between operations, because fresh pages are slow to touch.
class Scratch {
 public:
  // Earlier contents and pointers are lost.
  template <class T = uint8_t>
  T* reserve(size_t count) {
    const size_t bytes = count * sizeof(T);
    if (!mapping_ || mapping_->bytes() < bytes) mapping_ = std::make_unique<Mapping>(bytes + bytes / 2);
    return reinterpret_cast<T*>(mapping_->data());
  }

 private:
  std::unique_ptr<Mapping> mapping_;
};

}  // namespace k3
