// A file's bytes on huge pages, which a simulated drive reads from. In a virtual machine a core copies little more
// than 1 GB/s out of the page cache, so reading the file itself could not keep pace with a few fast drives.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>

#include "read-range.h"
#include "slab.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace io {

class Image {
 public:
  // Loads the file, unless some drive holds it already. Throws std::system_error.
  static std::shared_ptr<Image> of(const std::string& path) {
    // Never destroyed: detached threads may still run while the process exits.
    static auto* const mutex = new std::mutex;
    static auto* const images = new std::map<std::string, std::weak_ptr<Image>>;
    std::lock_guard lock(*mutex);
    if (const auto held = (*images)[path].lock()) return held;

    FileCache files(1);
    const std::shared_ptr<File> file = files.get(path);
    struct stat status;
    if (fstat(file->descriptor, &status) != 0) throw std::system_error(errno, std::generic_category());
    const auto image = std::make_shared<Image>();
    image->byteLength_ = status.st_size;
    image->slab_ = Slab::allocate(image->byteLength_);
    if (!readRange(*file, {0, image->byteLength_, image->slab_->data()}, std::memcpy)) {
      throw std::system_error(EIO, std::generic_category());
    }
    (*images)[path] = image;
    return image;
  }

  // The range's bytes in the image, or null if the file ends before it does.
  const uint8_t* find(const Range& range) const {
    return range.offset + range.byteLength <= byteLength_ ? slab_->data() + range.offset : nullptr;
  }

 private:
  std::shared_ptr<Slab> slab_;
  uint64_t byteLength_ = 0;
};

#ifdef __x86_64__
// One store for each cache line, which is a third faster than four.
__attribute__((target("avx512f"))) inline size_t streamLines(uint8_t* to, const uint8_t* from, size_t byteLength) {
  size_t done = 0;
  for (; done + 64 <= byteLength; done += 64) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + done), _mm512_loadu_si512(from + done));
  }
  return done;
}
#endif

// Like a drive's DMA, this writes past the processor's caches, and so does not read the old bytes first.
inline void copyUncached(uint8_t* to, const uint8_t* from, size_t byteLength) {
  // An empty view may have no address, which memcpy forbids even for no bytes.
  if (byteLength == 0) return;
  size_t done = 0;
#ifdef __x86_64__
  done = std::min(byteLength, -reinterpret_cast<uintptr_t>(to) % 64);
  std::memcpy(to, from, done);
  if (__builtin_cpu_supports("avx512f")) done += streamLines(to + done, from + done, byteLength - done);
  for (; done + 16 <= byteLength; done += 16) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, byteLength - done);
}

}  // namespace io
