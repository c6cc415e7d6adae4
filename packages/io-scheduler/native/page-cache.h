// Keeps files out of the system's page cache.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string>

namespace io {

// Returns an errno, or 0.
inline int dropPages(int descriptor) {
  // Dirty pages cannot be dropped. A read-only file system, such as squashfs, may have no fsync.
  if (fsync(descriptor) != 0 && errno != EINVAL && errno != EROFS && errno != ENOTSUP) return errno;
#ifdef __APPLE__
  // macOS has no posix_fadvise. Invalidating a shared mapping drops the pages, and touches none.
  const off_t byteLength = lseek(descriptor, 0, SEEK_END);
  if (byteLength <= 0) return byteLength == 0 ? 0 : errno;
  void* const mapping = mmap(nullptr, byteLength, PROT_READ, MAP_SHARED, descriptor, 0);
  if (mapping == MAP_FAILED) return errno;
  const int error = msync(mapping, byteLength, MS_INVALIDATE) == 0 ? 0 : errno;
  munmap(mapping, byteLength);
  return error;
#else
  return posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
#endif
}

// On macOS, transfers through this descriptor then bypass the cache. Where that is refused, and on Linux, which can
// do it only for aligned transfers, `evict` keeps the cache small.
inline void bypassCache([[maybe_unused]] int descriptor) {
#ifdef __APPLE__
  fcntl(descriptor, F_NOCACHE, 1);
#endif
}

// Writes the file's dirty pages to its drive, and drops all its pages. Blocks for as long as that takes.
// Returns an errno, or 0.
inline int evict(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return errno;
  const int error = dropPages(descriptor);
  close(descriptor);
  return error;
}

}  // namespace io
