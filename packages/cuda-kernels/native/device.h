// An NVIDIA GPU as a k3::gpu::Device.
#pragma once

#include <utility>

#include "../../gpu-kernels/native/gpu/pipeline.h"
#include "staging.h"

namespace k3::cuda {

// How the GPU's memory is shared out.
struct Budget {
  explicit Budget(size_t limitBytes) {
    check(driver().cuMemGetInfo_v2(&freeBytes, &totalBytes), "measure the GPU's memory");
    // The driver takes more later, for kernels' stacks and for the page tables of pinned memory.
    size_t usableBytes = freeBytes - std::min(768 * kMiB, freeBytes / 8);
    if (limitBytes) usableBytes = std::min(usableBytes, limitBytes);
    // At K3's size the largest ring holds three layers' experts.
    ringBytes = std::min(1024 * kMiB, roundUp(usableBytes / 8 + 1, kAlignmentBytes));
    heapBytes = usableBytes - std::min(usableBytes, ringBytes);
  }
  // The rest is for alignment, and for the ends of blocks that nothing fits into.
  size_t promisedBytes() const { return heapBytes - heapBytes / 64; }
  size_t freeBytes, totalBytes, ringBytes, heapBytes;
};

class Kernels {
 public:
  explicit Kernels(const gpu::Program& program) : module_(load(program.code)) {
    for (const gpu::Kernel& kernel : program.kernels) {
      Function function;
      check(driver().cuModuleGetFunction(&function, module_.get(), ("k3_" + kernel.name).c_str()),
            ("load the kernel " + kernel.name).c_str(), kAdvice);
      const bool copies = kernel.name == "copy_words" || kernel.name == "copy_quads";
      entries_.push_back({function, kernel.threads, startsEarly(function), copies, "launch " + kernel.name});
    }
  }

  // Whether all that it does is to copy its first buffer to its second. See CopyArgs in kernels/copy.metal.
  bool copiesOneRow(const gpu::Dispatch& dispatch) const {
    return entries_[dispatch.kernel].copies && dispatch.args[0] == dispatch.args[1] &&
           dispatch.buffers[0].byteLength == dispatch.buffers[1].byteLength;
  }

  void launch(const gpu::Dispatch& dispatch, std::vector<Address>& addresses, Stream stream) const {
    const Entry& entry = entries_[dispatch.kernel];
    std::vector<void*> parameters(1 + addresses.size());
    parameters[0] = const_cast<uint32_t*>(dispatch.args.data());
    for (size_t i = 0; i < addresses.size(); i++) parameters[1 + i] = &addresses[i];
    const auto [x, y, z] = dispatch.groups;
    const LaunchAttribute early{kProgrammaticStreamSerialization, {1}};
    const LaunchConfig config{{x, y, z}, {entry.threads, 1, 1}, 0, stream, &early, entry.startsEarly ? 1u : 0u};
    check(driver().cuLaunchKernelEx(&config, entry.function, parameters.data(), nullptr), entry.action.c_str());
  }

 private:
  static constexpr const char* kAdvice =
      " The kernels need compute capability 8.0 or later, and a driver as new as the nvcc that compiled them. Update "
      "the driver, or compile them again for this GPU.";

  struct Entry {
    Function function;
    uint32_t threads;
    bool startsEarly, copies;
    std::string action;
  };

  // Compiled for 9.0 or later, a kernel itself waits for the one before it (scripts/nvcc.ts), which hides its launch.
  // Tiles, which have much shared memory, are slower for starting early.
  static bool startsEarly(Function function) {
    int architecture, sharedBytes;
    check(driver().cuFuncGetAttribute(&architecture, kPtxVersion, function), "describe a kernel");
    check(driver().cuFuncGetAttribute(&sharedBytes, kSharedBytes, function), "describe a kernel");
    return architecture >= 90 && sharedBytes <= 8192;
  }

  static Owned<Module> load(const std::string& code) {
    Module module;
    check(driver().cuModuleLoadData(&module, code.data()), "load the kernels", kAdvice);
    return {module, driver().cuModuleUnload};
  }

  const Owned<Module> module_;
  std::vector<Entry> entries_;
};

class Device : public gpu::Device {
 public:
  Device(const gpu::Program& program, size_t memoryLimitBytes) : kernels_(program), budget_(memoryLimitBytes) {}
  ~Device() override {
    context_.enter();
    context_.drain();
  }

  const gpu::Description& description() const override { return description_; }

  std::unique_ptr<gpu::Buffer> allocate(size_t byteLength) override {
    context_.enter();
    auto buffer = std::make_unique<DeviceBuffer>(heap_, byteLength);
    if (byteLength) {
      check(driver().cuMemsetD8Async(buffer->piece.address(), 0, byteLength, context_.compute()), "clear memory");
    }
    buffer->lastBatch = startedBatches_ + 1;
    return buffer;
  }

  std::unique_ptr<gpu::Buffer> allocateOnHost(size_t byteLength) override {
    auto mapping = std::make_unique<Mapping>(byteLength);
    auto buffer = wrap(mapping->data(), byteLength);
    static_cast<HostBuffer&>(*buffer).mapping = std::move(mapping);
    return buffer;
  }

  std::unique_ptr<gpu::Buffer> wrap(void* data, size_t byteLength) override {
    auto buffer = std::make_unique<HostBuffer>(context_, data, byteLength);
    pinner_.push(buffer->pin);
    return buffer;
  }

  std::unique_ptr<gpu::Work> start(const std::vector<gpu::Command>& commands,
                                   const std::atomic<bool>& aborted) override {
    context_.enter();
    try {
      startedBatches_++;
      staging_.beginBatch();
      for (const gpu::Command& command : commands) {
        if (aborted) break;
        if (tryToUpload(command)) continue;
        awaitUploads();
        std::visit([&](const auto& each) { queue(each); }, command);
      }
      awaitUploads();
      return std::make_unique<Work>(*this);
    } catch (...) {
      context_.drain();
      transfers_.deliver(transfers_.queued());
      throw;
    }
  }

 private:
  // The compute stream waits for every upload, so it is the last to end.
  struct Work : gpu::Work {
    explicit Work(Device& device)
        : device(device),
          batch(device.startedBatches_),
          arrivals(device.transfers_.queued()),
          ended(device.context_.record(device.context_.compute())) {}
    void wait() override {
      device.context_.enter();
      device.transfers_.deliver(arrivals);
      waitFor(ended);
      device.endedBatches_ = batch;
    }
    Device& device;
    const uint64_t batch, arrivals;
    const Event ended;
  };

  // A copy from the host to a buffer that no queued work uses needs no kernel, and need not wait for earlier ones.
  bool tryToUpload(const gpu::Command& command) {
    const auto* dispatch = std::get_if<gpu::Dispatch>(&command);
    if (!dispatch || !kernels_.copiesOneRow(*dispatch)) return false;
    const gpu::Range &from = dispatch->buffers[0], &to = dispatch->buffers[1];
    if (!hostBufferOf(from) || !deviceBufferOf(to) || deviceBufferOf(to)->lastBatch > endedBatches_) return false;
    transfers_.toDevice(hostSpanOf(from), hostBufferOf(from)->pin->ensure(), deviceAddressOf(to), context_.upload());
    hasUploads_ = true;
    return true;
  }

  void awaitUploads() {
    if (std::exchange(hasUploads_, false)) context_.hold(context_.compute(), context_.record(context_.upload()));
  }

  void noteUse(const gpu::Range& range) const {
    if (DeviceBuffer* buffer = deviceBufferOf(range)) buffer->lastBatch = startedBatches_;
  }

  void queue(const gpu::Dispatch& dispatch) {
    for (const gpu::Range& range : dispatch.buffers) noteUse(range);
    staging_.run(dispatch.buffers,
                 [&](std::vector<Address>& addresses) { kernels_.launch(dispatch, addresses, context_.compute()); });
  }

  void queue(const gpu::Write& write) {
    noteUse(write.to);
    const HostSpan from{static_cast<char*>(const_cast<void*>(write.from)), write.to.byteLength};
    if (hostBufferOf(write.to)) return copyOnHost(from, hostSpanOf(write.to));
    transfers_.toDevice(from, false, deviceAddressOf(write.to), context_.compute());
  }

  void queue(const gpu::Read& read) {
    noteUse(read.from);
    const HostSpan into{static_cast<char*>(read.into), read.from.byteLength};
    if (hostBufferOf(read.from)) return copyOnHost(hostSpanOf(read.from), into);
    transfers_.toHost(deviceAddressOf(read.from), into, false);
    staging_.forget(into);
  }

  void copyOnHost(HostSpan from, HostSpan to) {
    transfers_.settle(from);
    transfers_.settle(to);
    // Earlier commands may not have uploaded the old bytes yet, and either stream may be the one to do it.
    waitFor(context_.record(context_.compute()));
    std::memmove(to.data, from.data, to.byteLength);
    staging_.forget(to);
  }

  gpu::Description describe() const {
    char name[256] = {};
    check(driver().cuDeviceGetName(name, sizeof name - 1, context_.device()), "name the GPU");
    int version;
    check(driver().cuDriverGetVersion(&version), "find the driver's version");
    const auto attribute = [&](int which) {
      int value;
      check(driver().cuDeviceGetAttribute(&value, which, context_.device()), "describe the GPU");
      return std::to_string(value);
    };
    const auto mebibytes = [](size_t bytes) { return std::to_string(bytes / kMiB) + " MiB"; };
    return {name,
            {"driver for CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10),
             "compute capability " + attribute(kCapabilityMajor) + "." + attribute(kCapabilityMinor) + ", " +
                 attribute(kMultiprocessorCount) + " multiprocessors",
             mebibytes(budget_.freeBytes) + " free of " + mebibytes(budget_.totalBytes),
             "staging ring of " + mebibytes(budget_.ringBytes)},
            false,
            budget_.promisedBytes()};
  }

  std::atomic<uint64_t> startedBatches_{0}, endedBatches_{0};
  // Of tryToUpload(), which the compute stream has yet to wait for.
  bool hasUploads_ = false;
  Context context_;
  const Kernels kernels_;
  const Budget budget_;
  const gpu::Description description_ = describe();
  Heap heap_{context_, budget_.heapBytes};
  Transfers transfers_{context_};
  Staging staging_{context_, heap_, transfers_, budget_.ringBytes};
  gpu::Stage<std::shared_ptr<Pin>> pinner_{[this](Pin& pin) {
    context_.enter();
    pin.ensure();
  }};
};

}  // namespace k3::cuda
