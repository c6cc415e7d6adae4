// Aligned anonymous memory. A read in flight shares ownership, so a slab outlives the JavaScript that made it.
#pragma once
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace io {

class Slab {
 public:
  // Throws std::system_error when the address space is refused.
  static std::shared_ptr<Slab> allocate(size_t byteLength);
  // The slab that holds `address`, or null for other memory.
  static std::shared_ptr<Slab> containing(const uint8_t* address);

  Slab(const Slab&) = delete;
  ~Slab();

  uint8_t* data() const { return data_; }
  size_t byteLength() const { return byteLength_; }
  // Gives the pages back now, without waiting for a garbage collection. The addresses stay valid.
  void discard();

  // Every page has been touched; see warmer.h.
  std::atomic<bool> isWarm{false};

 private:
  explicit Slab(size_t byteLength);

  size_t byteLength_;
  void* mapping_;
  uint8_t* data_;
};

}  // namespace io
