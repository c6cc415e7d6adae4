// Aligned anonymous memory. A read in flight shares ownership, so a slab outlives the JavaScript that made it.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <system_error>

namespace io {

constexpr size_t kHugePageBytes = 2 << 20;

class Slab {
 public:
  // Throws std::system_error when the address space is refused.
  static std::shared_ptr<Slab> allocate(size_t byteLength) {
    std::shared_ptr<Slab> slab(new Slab(byteLength));
    std::lock_guard lock(mutex_);
    slabs_[slab->data_] = slab;
    return slab;
  }

  // The slab that holds `address`, or null for other memory.
  static std::shared_ptr<Slab> containing(const uint8_t* address) {
    std::shared_ptr<Slab> slab;
    {
      std::lock_guard lock(mutex_);
      const auto next = slabs_.upper_bound(address);
      if (next != slabs_.begin()) slab = std::prev(next)->second.lock();
    }
    return slab && address < slab->data_ + slab->byteLength_ ? slab : nullptr;
  }

  Slab(const Slab&) = delete;

  ~Slab() {
    {
      std::lock_guard lock(mutex_);
      slabs_.erase(data_);
    }
    munmap(mapping_, byteLength_ + kHugePageBytes);
  }

  uint8_t* data() const { return data_; }
  size_t byteLength() const { return byteLength_; }

  // Gives the pages back now, without waiting for a garbage collection. The addresses stay valid.
  void discard() {
#ifdef __linux__
    madvise(data_, byteLength_, MADV_DONTNEED);
#else
    // MADV_FREE would leave the pages in the process's footprint until the system runs short.
    mmap(data_, byteLength_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0);
#endif
  }

  // Every page has been touched; see warmer.h.
  std::atomic<bool> isWarm{false};

 private:
  explicit Slab(size_t byteLength) : byteLength_(byteLength) {
    // The slack that aligns the start is never touched, so it costs no memory.
    mapping_ = mmap(nullptr, byteLength + kHugePageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping_ == MAP_FAILED) throw std::system_error(errno, std::generic_category());
    const uintptr_t start = (reinterpret_cast<uintptr_t>(mapping_) + kHugePageBytes - 1) & ~(kHugePageBytes - 1);
    data_ = reinterpret_cast<uint8_t*>(start);
#ifdef __linux__
    // Both are advice: huge pages are cheaper to pin for a direct read, and a fork must not copy pages under one.
    madvise(data_, byteLength, MADV_HUGEPAGE);
    madvise(data_, byteLength, MADV_DONTFORK);
#endif
  }

  // Never destroyed: detached threads may still drop a slab while the process exits.
  static inline std::mutex& mutex_ = *new std::mutex;
  static inline auto& slabs_ = *new std::map<const uint8_t*, std::weak_ptr<Slab>>;

  size_t byteLength_;
  void* mapping_;
  uint8_t* data_;
};

}  // namespace io
