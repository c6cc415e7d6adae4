#include "slab.h"

#include <sys/mman.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

namespace io {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;

struct Registry {
  std::mutex mutex;
  std::map<const uint8_t*, std::weak_ptr<Slab>> slabs;
};

// Never destroyed: detached threads may still drop a slab while the process exits.
Registry& registry() {
  static Registry* const instance = new Registry;
  return *instance;
}

}  // namespace

Slab::Slab(size_t byteLength) : byteLength_(byteLength) {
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

Slab::~Slab() {
  {
    std::lock_guard lock(registry().mutex);
    registry().slabs.erase(data_);
  }
  munmap(mapping_, byteLength_ + kHugePageBytes);
}

std::shared_ptr<Slab> Slab::allocate(size_t byteLength) {
  std::shared_ptr<Slab> slab(new Slab(byteLength));
  std::lock_guard lock(registry().mutex);
  registry().slabs[slab->data_] = slab;
  return slab;
}

std::shared_ptr<Slab> Slab::containing(const uint8_t* address) {
  std::shared_ptr<Slab> slab;
  {
    std::lock_guard lock(registry().mutex);
    const auto next = registry().slabs.upper_bound(address);
    if (next != registry().slabs.begin()) slab = std::prev(next)->second.lock();
  }
  return slab && address < slab->data_ + slab->byteLength_ ? slab : nullptr;
}

void Slab::discard() {
#ifdef __linux__
  madvise(data_, byteLength_, MADV_DONTNEED);
#else
  // MADV_FREE would leave the pages in the process's footprint until the system runs short.
  mmap(data_, byteLength_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0);
#endif
}

}  // namespace io
