// Opens the Mac's GPU.
#include "../../../gpu-kernels/native/gpu/device.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "batch.h"

namespace k3::metal {
namespace {

// The first with version 3.1 of the shading language.
constexpr NSOperatingSystemVersion kOldestMacOs{14, 0, 0};

Id processInfo() { return send<Id>(classNamed("NSProcessInfo"), "processInfo"); }

std::string macOsVersion() { return fromNSString(send<Id>(processInfo(), "operatingSystemVersionString")); }

Owned findDevice() {
  if (!send<bool>(processInfo(), "isOperatingSystemAtLeastVersion:", kOldestMacOs)) {
    throw std::runtime_error("Expected macOS 14 or later for Metal, found " + macOsVersion() +
                             ". Update it, or use the CPU backend.");
  }
  // The driver reads this as it starts. Without it, it ends long command buffers sooner while a display is in use.
  setenv("AGX_RELAX_CDM_CTXSTORE_TIMEOUT", "1", 0);
  // MTLCreateSystemDefaultDevice would need CoreGraphics.
  const Owned all(systemFunction<Id()>("MTLCopyAllDevices")());
  Owned device = retain(all ? send<Id>(all.get(), "firstObject") : nullptr);
  if (!device) throw std::runtime_error("Metal lists no GPU, as on some virtual Macs. Use the CPU backend.");
  if (!send<bool>(device.get(), "hasUnifiedMemory")) {
    throw std::runtime_error("Expected Metal on Apple silicon, found " + fromNSString(send<Id>(device.get(), "name")) +
                             ", which has memory of its own. Use the CPU backend.");
  }
  return device;
}

Owned makeQueue(Id device) {
  Owned queue(send<Id>(device, "newCommandQueue"));
  if (!queue) throw std::runtime_error("Metal cannot make a command queue. Close other programs that use the GPU.");
  return queue;
}

std::string mebibytes(size_t bytes) { return std::to_string(bytes >> 20) + " MiB"; }

class Device final : public gpu::Device {
 public:
  Device(const gpu::Program& program, size_t memoryLimitBytes)
      : device_(findDevice()),
        queue_(makeQueue(device_.get())),
        pipelines_(compilePipelines(device_.get(), program)),
        workingSetBytes_(send<uint64_t>(device_.get(), "recommendedMaxWorkingSetSize")),
        memoryBytes_(memoryLimitBytes ? std::min(memoryLimitBytes, workingSetBytes_) : workingSetBytes_),
        residency_(device_.get(), queue_.get(), memoryBytes_),
        buffers_(device_.get(), residency_, memoryBytes_),
        description_{fromNSString(send<Id>(device_.get(), "name")), details(), true, memoryBytes_} {}

  const gpu::Description& description() const override { return description_; }
  std::unique_ptr<gpu::Buffer> allocate(size_t byteLength) override { return buffers_.allocate(byteLength); }
  std::unique_ptr<gpu::Buffer> wrap(void* data, size_t byteLength) override { return buffers_.wrap(data, byteLength); }
  void wire(gpu::Buffer& buffer) override { residency_.add(static_cast<Buffer&>(buffer).object(), buffer.byteLength); }

  std::unique_ptr<gpu::Work> start(const std::vector<gpu::Command>& commands,
                                   const std::atomic<bool>& aborted) override {
    auto batch = std::make_unique<Batch>(queue_.get(), pipelines_, buffers_, residency_);
    batch->submit(commands, aborted);
    return batch;
  }

 private:
  std::vector<std::string> details() const {
    return {
        "macOS: " + macOsVersion(),
        "working set: " + mebibytes(workingSetBytes_) + " (sysctl iogpu.wired_limit_mb raises it)",
        "largest buffer: " + mebibytes(buffers_.maxByteLength()),
        residency_.available() ? "residency sets: yes"
                               : "residency sets: no, so weights are not wired (needs macOS 15)",
    };
  }

  const Owned device_, queue_;
  const std::vector<Pipeline> pipelines_;
  const size_t workingSetBytes_, memoryBytes_;
  Residency residency_;
  Buffers buffers_;
  const gpu::Description description_;
};

}  // namespace
}  // namespace k3::metal

std::unique_ptr<k3::gpu::Device> k3::gpu::openDevice(const Program& program, size_t memoryLimitBytes) {
  metal::Pool pool;
  return std::make_unique<metal::Device>(program, memoryLimitBytes);
}
