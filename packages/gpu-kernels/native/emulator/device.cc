// The emulator as a GPU. Given a memory limit, it poses as a discrete GPU with that much memory of its own.
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "../gpu/binding.h"
#include "emulator.h"

namespace k3::gpu {
namespace {

constexpr size_t bufferAlignment = 256;
constexpr size_t workingSetBytes = size_t{1} << 40;

struct HostBuffer : Buffer {
  HostBuffer(void* data, size_t byteLength) : Buffer(byteLength), data(static_cast<char*>(data)) {}
  char* data;
};

struct OwnedBuffer : HostBuffer {
  explicit OwnedBuffer(size_t byteLength)
      : HostBuffer(nullptr, byteLength), block(calloc(byteLength + bufferAlignment, 1)) {
    if (!block) throw std::runtime_error("Cannot allocate " + std::to_string(byteLength) + " bytes.");
    data = static_cast<char*>(block) + bufferAlignment - reinterpret_cast<uintptr_t>(block) % bufferAlignment;
  }
  ~OwnedBuffer() override { free(block); }
  void* const block;
};

char* addressOf(const Range& range) { return static_cast<HostBuffer*>(range.buffer)->data + range.byteOffset; }

struct Finished : Work {
  void wait() override {}
};

class EmulatedDevice : public Device {
 public:
  EmulatedDevice(const Program& program, size_t memoryLimitBytes)
      : kernels(program.kernels),
        about{"emulator", {}, memoryLimitBytes == 0, memoryLimitBytes ? memoryLimitBytes : workingSetBytes} {}

  const Description& description() const override { return about; }
  std::unique_ptr<Buffer> allocate(size_t byteLength) override { return std::make_unique<OwnedBuffer>(byteLength); }
  std::unique_ptr<Buffer> wrap(void* data, size_t byteLength) override {
    return std::make_unique<HostBuffer>(data, byteLength);
  }

  std::unique_ptr<Work> start(const std::vector<Command>& commands, const std::atomic<bool>& aborted) override {
    for (const Command& command : commands) {
      if (aborted) break;
      std::visit([this](const auto& which) { execute(which); }, command);
    }
    return std::make_unique<Finished>();
  }

 private:
  void execute(const Write& write) { memmove(addressOf(write.to), write.from, write.to.byteLength); }
  void execute(const Read& read) { memmove(read.into, addressOf(read.from), read.from.byteLength); }

  void execute(const Dispatch& dispatch) {
    const std::string& name = kernels.at(dispatch.kernel).name;
    std::vector<void*> pointers;
    std::vector<size_t> byteLengths;
    uint32_t written = 0;
    for (const Range& range : dispatch.buffers) {
      if (range.byteOffset % 4) {
        throw std::runtime_error("Kernel " + name + ": Expected buffer(" + std::to_string(pointers.size() + 1) +
                                 ") at a multiple of 4 bytes, found " + std::to_string(range.byteOffset) + ".");
      }
      written |= uint32_t{range.written} << pointers.size();
      pointers.push_back(addressOf(range));
      byteLengths.push_back(range.byteLength);
    }
    emulator::run(name, dispatch.args.data(), pointers.data(), dispatch.groups, byteLengths.data(), written);
  }

  const std::vector<Kernel> kernels;
  const Description about;
};

}  // namespace

std::unique_ptr<Device> openDevice(const Program& program, size_t memoryLimitBytes) {
  return std::make_unique<EmulatedDevice>(program, memoryLimitBytes);
}

}  // namespace k3::gpu

K3_GPU_MODULE(emulator)
