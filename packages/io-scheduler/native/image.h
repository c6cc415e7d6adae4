// A file's bytes on huge pages, which a simulated drive reads from. In a virtual machine a core copies little more
// than 1 GB/s out of the page cache, so reading the file itself could not keep pace with a few fast drives.
#pragma once
#include <memory>
#include <mutex>
#include <string>

#include "read-range.h"
#include "slab.h"

namespace io {

class Image {
 public:
  // Loads the file, unless some drive holds it already. Throws std::system_error.
  static std::shared_ptr<Image> of(const std::string& path);

  // The range's bytes in the image, or null if the file ends before it does.
  const uint8_t* find(const Range& range) const;

 private:
  std::shared_ptr<Slab> slab_;
  uint64_t byteLength_ = 0;
};

// Like a drive's DMA, this writes past the processor's caches, and so does not read the old bytes first.
void copyUncached(uint8_t* to, const uint8_t* from, size_t byteLength);

}  // namespace io
