#include "image.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <system_error>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace io {

std::shared_ptr<Image> Image::of(const std::string& path) {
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

const uint8_t* Image::find(const Range& range) const {
  return range.offset + range.byteLength <= byteLength_ ? slab_->data() + range.offset : nullptr;
}

void copyUncached(uint8_t* to, const uint8_t* from, size_t byteLength) {
  // An empty view may have no address, which memcpy forbids even for no bytes.
  if (byteLength == 0) return;
  size_t done = 0;
#ifdef __x86_64__
  done = std::min(byteLength, -reinterpret_cast<uintptr_t>(to) % 64);
  std::memcpy(to, from, done);
  for (; done + 16 <= byteLength; done += 16) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, byteLength - done);
}

}  // namespace io
