// The stand-in's command buffers. They run as late as Metal allows, at a wait, so that a missing wait shows.
#include <algorithm>
#include <array>
#include <cstring>

#include "../../../gpu-kernels/native/emulator/emulator.h"
#include "metal.h"

namespace k3::metal::stand_in {
namespace {

enum Status : NSUInteger { kNotEnqueued = 0, kCommitted = 2, kCompleted = 4, kError = 5 };

struct CommandBuffer : Object {
  void dealloc() override {
    if (status >= kCompleted && !statusRead) record.violations.push_back("a command buffer's status was never read");
  }
  Queue* queue = nullptr;
  Status status = kNotEnqueued;
  bool encoding = false, fails = false, statusRead = false;
  size_t dispatches = 0;
  std::vector<std::function<void()>> steps;
};

struct Encoder : Object {
  void dealloc() override {
    if (!ended) record.violations.push_back("an encoder was released without endEncoding");
  }
  CommandBuffer& open() const {
    require(!ended, "after endEncoding");
    return *owner;
  }
  CommandBuffer* owner = nullptr;
  bool ended = false;
  std::string kernel;
  std::vector<uint8_t> args;
  std::array<void*, 31> bound{};
};

Id begin(CommandBuffer& commands, const std::string& kind) {
  require(commands.status == kNotEnqueued, "after commit");
  require(!commands.encoding, "while another encoder is open");
  commands.encoding = true;
  auto* encoder = make<Encoder>(kind);
  encoder->owner = &commands;
  hold(*encoder, &commands);
  return autorelease(encoder);
}

uint8_t* use(Encoder& encoder, Id object, NSUInteger offset, NSUInteger byteLength) {
  auto& buffer = as<FakeBuffer>(object, "MTLBuffer");
  require(!buffer.purged, "of a purged buffer");
  require(offset % 4 == 0 && byteLength % 4 == 0, "is not aligned to 4 bytes");
  require(offset < buffer.byteLength && byteLength <= buffer.byteLength - offset, "passes the end of a buffer");
  hold(encoder.open(), object);
  return buffer.data + offset;
}

bool isWired(const Queue& queue, Id buffer) {
  return std::any_of(queue.held.begin(), queue.held.end(), [&](Id set) {
    return static_cast<ResidencySet*>(set)->requested && std::count(set->held.begin(), set->held.end(), buffer);
  });
}

void runOldest(Queue& queue) {
  auto& commands = static_cast<CommandBuffer&>(*queue.inFlight.front());
  queue.inFlight.pop_front();
  record.inFlight--;
  commands.status = kError;
  try {
    if (!commands.fails) {
      for (const auto& step : commands.steps) step();
      commands.status = kCompleted;
    }
  } catch (const std::exception& failure) {
    record.violations.push_back(failure.what());
  }
  commands.steps.clear();
  release(&commands);
}

void defineCommandBuffer() {
  const char* kind = "MTLCommandBuffer";
  define("MTLCommandQueue", "commandBuffer", [=](Queue& self) {
    auto* commands = make<CommandBuffer>(kind);
    commands->queue = &self;
    hold(*commands, &self);
    return autorelease(commands);
  });
  define(kind, "computeCommandEncoder", [](CommandBuffer& self) { return begin(self, "MTLComputeCommandEncoder"); });
  define(kind, "blitCommandEncoder", [](CommandBuffer& self) { return begin(self, "MTLBlitCommandEncoder"); });
  define(kind, "commit", [](CommandBuffer& self) {
    require(!self.encoding, "while an encoder is open");
    require(self.status == kNotEnqueued, "twice");
    self.status = kCommitted;
    self.fails = record.dispatches.size() == scene.failingCommandBuffer;
    self.references++;
    self.queue->inFlight.push_back(&self);
    record.dispatches.push_back(self.dispatches);
    record.mostInFlight = std::max(record.mostInFlight, ++record.inFlight);
  });
  define(kind, "waitUntilCompleted", [](CommandBuffer& self) {
    require(self.status != kNotEnqueued, "would wait for ever: nothing was committed");
    while (self.status == kCommitted) runOldest(*self.queue);
  });
  define(kind, "status", [](CommandBuffer& self) -> NSUInteger {
    require(self.status != kCommitted, "read before a wait");
    self.statusRead = true;
    return self.status;
  });
  define(kind, "error", [](CommandBuffer& self) {
    return self.status == kError ? textual("NSError", "Impacting Interactivity") : nullptr;
  });
}

void defineEncoders() {
  const char *compute = "MTLComputeCommandEncoder", *blit = "MTLBlitCommandEncoder";
  for (const char* kind : {compute, blit}) {
    define(kind, "endEncoding", [](Encoder& self) {
      self.open().encoding = false;
      self.ended = true;
    });
  }
  define(compute, "setComputePipelineState:", [](Encoder& self, Id state) {
    self.kernel = as<Text>(state, "MTLComputePipelineState").text;
    hold(self.open(), state);
  });
  define(compute, "setBytes:length:atIndex:", [](Encoder& self, const void* data, NSUInteger length, NSUInteger index) {
    require(length > 0 && length <= 4096 && index == 0, "is not 1 to 4096 bytes at index 0");
    self.args.assign(static_cast<const uint8_t*>(data), static_cast<const uint8_t*>(data) + length);
  });
  define(compute, "setBuffer:offset:atIndex:", [](Encoder& self, Id buffer, NSUInteger offset, NSUInteger index) {
    require(index >= 1 && index < self.bound.size(), "is not at index 1 to 30");
    self.bound[index] = use(self, buffer, offset, 0);
    record.unwiredBindings += !isWired(*self.owner->queue, buffer);
  });
  define(compute, "dispatchThreadgroups:threadsPerThreadgroup:", [](Encoder& self, MTLSize groups, MTLSize threads) {
    const emulator::Kernel* kernel = emulator::find(self.kernel);
    require(kernel, "without a pipeline");
    require(groups.width && groups.height && groups.depth, "with an empty grid");
    require(threads.width == kernel->threads && threads.height == 1 && threads.depth == 1, "with other threadgroups");
    require(self.args.size() == 4 * kernel->argWords, "with arguments of the wrong length");
    require(!std::count(&self.bound[1], &self.bound[1] + kernel->buffers, nullptr), "with a buffer missing");
    self.open().dispatches++;
    self.open().steps.push_back([groups, kernel, args = self.args, bound = self.bound] {
      const uint32_t counts[] = {uint32_t(groups.width), uint32_t(groups.height), uint32_t(groups.depth)};
      if (scene.runsKernels) emulator::run(kernel->name, args.data(), &bound[1], counts);
    });
  });
  define(blit, "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",
         [](Encoder& self, Id source, NSUInteger sourceOffset, Id target, NSUInteger targetOffset, NSUInteger size) {
           const uint8_t* from = use(self, source, sourceOffset, size);
           uint8_t* to = use(self, target, targetOffset, size);
           self.open().steps.push_back([=] { std::memcpy(to, from, size); });
         });
}

}  // namespace

void defineCommands() {
  defineCommandBuffer();
  defineEncoders();
}

}  // namespace k3::metal::stand_in
