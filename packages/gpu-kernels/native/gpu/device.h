// What a GPU's binding implements. binding.h puts it behind Node-API, the same way for Metal and for CUDA.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace k3::gpu {

// Made and destroyed on the JavaScript thread, before its device is, and only when no work uses it.
struct Buffer {
  explicit Buffer(size_t byteLength) : byteLength(byteLength) {}
  virtual ~Buffer() = default;
  const size_t byteLength;
};

// Lies inside its buffer.
struct Range {
  Buffer* buffer;
  size_t byteOffset, byteLength;
  bool written;
};

struct Dispatch {
  // An index into Program::kernels.
  uint32_t kernel;
  // None is 0. The last two are at most 65,535.
  uint32_t groups[3];
  // As many as the kernel's struct has words, and as many as it has pointers.
  std::vector<uint32_t> args;
  std::vector<Range> buffers;
};

// Host memory that stays valid until the batch has ended. It is not pinned, and `byteLength` is not 0.
struct Write {
  const void* from;
  Range to;
};
struct Read {
  Range from;
  void* into;
};

using Command = std::variant<Dispatch, Write, Read>;

struct Kernel {
  std::string name;
  uint32_t threads, argWords, buffers;
};

struct Program {
  // The kernels as this GPU takes them: source text for Metal, a fat binary for CUDA.
  std::string code;
  std::vector<Kernel> kernels;
};

struct Description {
  // Such as "NVIDIA H100 80GB HBM3".
  std::string name;
  // Lines for a bug report: versions and limits.
  std::vector<std::string> details;
  // Whether allocate() takes from the host's memory.
  bool sharesHostMemory;
  // What allocate() may give in all, after the device has set aside what it needs for itself.
  size_t memoryBytes;
};

// A batch that a device has begun.
struct Work {
  virtual ~Work() = default;
  // Returns, or throws, once the GPU has stopped touching the batch's memory and its reads have been delivered.
  virtual void wait() = 0;
};

// Failures are std::exceptions whose text a user can act on.
class Device {
 public:
  virtual ~Device() = default;
  virtual const Description& description() const = 0;

  // These run on the JavaScript thread, also while work is under way. New memory is zero, and a length may be 0.
  virtual std::unique_ptr<Buffer> allocate(size_t byteLength) = 0;
  virtual std::unique_ptr<Buffer> allocateOnHost(size_t byteLength) { return allocate(byteLength); }
  virtual std::unique_ptr<Buffer> wrap(void* data, size_t byteLength) = 0;
  // Keeps a buffer in physical memory until it is destroyed, on a system that would otherwise page it.
  virtual void wire(Buffer&) {}

  // Runs on a thread of its own, one batch after another, while a third thread waits for earlier ones in order. The
  // commands outlive the work. It may block, and skips the rest once `aborted` is set. If it throws, nothing of the
  // batch is still running.
  virtual std::unique_ptr<Work> start(const std::vector<Command>& commands, const std::atomic<bool>& aborted) = 0;
};

// Each addon defines this. It runs on a pool thread, since compiling takes a while. A discrete GPU's `memoryLimitBytes` covers
// all that is allocated on it, the device's own buffers too; 0 means what is free.
std::unique_ptr<Device> openDevice(const Program& program, size_t memoryLimitBytes);

}  // namespace k3::gpu
