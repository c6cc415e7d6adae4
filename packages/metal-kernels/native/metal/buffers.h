// Memory that the CPU and the GPU share.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "../../../gpu-kernels/native/gpu/device.h"
#include "objc.h"
#include "residency.h"

namespace k3::metal {

class Buffers;

class Buffer final : public gpu::Buffer {
 public:
  // `pooledBytes` is the length of Metal's buffer if it may be reused, and else 0.
  Buffer(Buffers& owner, Owned object, size_t startOffset, size_t byteLength, size_t pooledBytes)
      : gpu::Buffer(byteLength),
        owner_(owner),
        object_(std::move(object)),
        startOffset_(startOffset),
        pooledBytes_(pooledBytes) {}
  ~Buffer() override;

  Id object() const { return object_.get(); }
  // Where a byte of this buffer lies in Metal's, which begins earlier if it wraps memory that starts inside a page.
  NSUInteger offsetOf(size_t byteOffset) const { return startOffset_ + byteOffset; }

 private:
  Buffers& owner_;
  Owned object_;
  const size_t startOffset_, pooledBytes_;
};

// Freed buffers give their pages back and are kept for reuse, so that sequences and passes that come and go make no
// new ones. Any thread may call it.
class Buffers {
 public:
  Buffers(Id device, Residency& residency, size_t maxSpareBytes);

  size_t maxByteLength() const { return maxByteLength_; }
  std::unique_ptr<Buffer> allocate(size_t byteLength);
  std::unique_ptr<Buffer> wrap(void* data, size_t byteLength);

  // For a batch's writes and reads. Small ones keep their pages, since every layer has a batch that reads its routes.
  std::unique_ptr<Buffer> takeStaging(size_t byteLength);
  void returnStaging(std::unique_ptr<Buffer> staging);

 private:
  friend class Buffer;

  void checkLength(size_t byteLength) const;
  Owned takeSpare(size_t length);
  void giveBack(Owned object, size_t pooledBytes);

  const Id device_;
  Residency& residency_;
  const size_t maxByteLength_, maxSpareBytes_;
  std::mutex mutex_;
  // By length. The staging comes last, because it returns here as it is destroyed.
  std::multimap<size_t, Owned> spare_;
  size_t spareBytes_ = 0;
  std::vector<std::unique_ptr<Buffer>> spareStaging_;
};

}  // namespace k3::metal
