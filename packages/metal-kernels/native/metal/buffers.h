// Memory that the CPU and the GPU share.
#pragma once

#include <mutex>
#include <vector>

#include "../../../gpu-kernels/native/gpu/device.h"
#include "objc.h"
#include "residency.h"

namespace k3::metal {

class Buffer final : public gpu::Buffer {
 public:
  Buffer(Owned object, size_t startOffset, size_t byteLength, Residency& residency);
  ~Buffer() override { residency_.remove(object_.get()); }

  Id object() const { return object_.get(); }
  // Where a byte of this buffer lies in Metal's, which begins earlier if it wraps memory that starts inside a page.
  NSUInteger offsetOf(size_t byteOffset) const { return startOffset_ + byteOffset; }

 private:
  const Owned object_;
  const size_t startOffset_;
  Residency& residency_;
};

// Any thread may call it.
class Buffers {
 public:
  Buffers(Id device, Residency& residency);

  size_t maxByteLength() const { return maxByteLength_; }
  std::unique_ptr<Buffer> allocate(size_t byteLength);
  std::unique_ptr<Buffer> wrap(void* data, size_t byteLength);

  // For a batch's writes and reads. Small ones are reused, since every layer has a batch that reads its routes.
  std::unique_ptr<Buffer> takeStaging(size_t byteLength);
  void returnStaging(std::unique_ptr<Buffer> staging);

 private:
  void checkLength(size_t byteLength) const;

  const Id device_;
  Residency& residency_;
  const size_t maxByteLength_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Buffer>> spareStaging_;
};

}  // namespace k3::metal
