// Turns a batch of commands into short command buffers. They wait for nothing but each other.
#pragma once

#include <cstring>
#include <deque>
#include <optional>
#include <stdexcept>

#include "../../../gpu-kernels/native/gpu/device.h"
#include "buffers.h"
#include "constants.h"
#include "pipelines.h"

namespace k3::metal {

// macOS kills a command buffer that runs for seconds. The bytes that commands touch stand for their time.
constexpr size_t kMaxDispatches = 48, kMaxBytes = 256 << 20;
// Enough to keep the GPU busy. Committed work cannot be withdrawn, so more would only delay an abort.
constexpr size_t kMaxCommitted = 8;

inline const Buffer& bufferOf(const gpu::Range& range) { return static_cast<const Buffer&>(*range.buffer); }

class Batch final : public gpu::Work {
 public:
  Batch(Id queue, const std::vector<Pipeline>& pipelines, Buffers& buffers, Residency& residency)
      : use_(residency), queue_(queue), pipelines_(pipelines), buffers_(buffers) {}

  // Waits for what was committed, so that nothing runs on after an exception.
  ~Batch() override {
    Pool pool;
    endPass();
    open_.reset();
    drain();
    if (staging_) buffers_.returnStaging(std::move(staging_));
  }

  void submit(const std::vector<gpu::Command>& commands, const std::atomic<bool>& aborted) {
    reserveStaging(commands);
    for (const gpu::Command& command : commands) {
      if (aborted || failure_) break;
      // A pool that outlived a command buffer's wait would keep its buffers from being released.
      Pool pool;
      std::visit([this](const auto& one) { encode(one); }, command);
      if (openDispatches_ >= kMaxDispatches || openBytes_ >= kMaxBytes) commit();
      if (committed_.size() > kMaxCommitted) waitForOldest();
    }
    Pool pool;
    commit();
  }

  void wait() override {
    drain();
    if (failure_) throw std::runtime_error("Metal failed to run a command buffer: " + *failure_);
    for (const Delivery& delivery : deliveries_) std::memcpy(delivery.into, delivery.from, delivery.byteLength);
  }

 private:
  enum class Pass { kNone, kCompute, kBlit };
  struct Delivery {
    const uint8_t* from;
    void* into;
    size_t byteLength;
  };

  void reserveStaging(const std::vector<gpu::Command>& commands) {
    size_t byteLength = 0;
    for (const gpu::Command& command : commands) {
      if (const auto* write = std::get_if<gpu::Write>(&command)) byteLength += write->to.byteLength;
      if (const auto* read = std::get_if<gpu::Read>(&command)) byteLength += read->from.byteLength;
    }
    if (byteLength == 0) return;
    Pool pool;
    staging_ = buffers_.takeStaging(byteLength);
    stagingData_ = static_cast<uint8_t*>(send<void*>(staging_->object(), "contents"));
  }

  void encode(const gpu::Dispatch& dispatch) {
    const Pipeline& pipeline = pipelines_[dispatch.kernel];
    const Id encoder = encoderFor(Pass::kCompute);
    send(encoder, "setComputePipelineState:", pipeline.state.get());
    send(encoder, "setBytes:length:atIndex:", static_cast<const void*>(dispatch.args.data()),
         NSUInteger{dispatch.args.size() * sizeof(uint32_t)}, NSUInteger{0});
    NSUInteger index = 1;
    for (const gpu::Range& range : dispatch.buffers) {
      // An empty range may lie at the very end of its buffer, where Metal allows no binding.
      const NSUInteger offset = range.byteLength ? bufferOf(range).offsetOf(range.byteOffset) : 0;
      send(encoder, "setBuffer:offset:atIndex:", bufferOf(range).object(), offset, index++);
      openBytes_ += range.byteLength;
    }
    send(encoder, "dispatchThreadgroups:threadsPerThreadgroup:",
         MTLSize{dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]}, MTLSize{pipeline.threads, 1, 1});
    openDispatches_++;
  }

  void encode(const gpu::Write& write) {
    const gpu::Range staged = stage(write.to.byteLength);
    std::memcpy(stagingData_ + staged.byteOffset, write.from, staged.byteLength);
    copy(staged, write.to);
  }

  void encode(const gpu::Read& read) {
    const gpu::Range staged = stage(read.from.byteLength);
    copy(read.from, staged);
    deliveries_.push_back({stagingData_ + staged.byteOffset, read.into, staged.byteLength});
  }

  void copy(const gpu::Range& from, const gpu::Range& to) {
    send(encoderFor(Pass::kBlit),
         "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:", bufferOf(from).object(),
         bufferOf(from).offsetOf(from.byteOffset), bufferOf(to).object(), bufferOf(to).offsetOf(to.byteOffset),
         NSUInteger{to.byteLength});
    openBytes_ += to.byteLength;
  }

  gpu::Range stage(size_t byteLength) {
    stagedBytes_ += byteLength;
    return {staging_.get(), stagedBytes_ - byteLength, byteLength, false};
  }

  // Metal's defaults give the order: a compute pass is serial, and passes that share a buffer wait for each other.
  Id encoderFor(Pass pass) {
    if (pass == pass_) return encoder_.get();
    endPass();
    if (!open_) open_ = retain(send<Id>(queue_, "commandBuffer"));
    if (open_) {
      encoder_ = retain(pass == Pass::kCompute ? send<Id>(open_.get(), "computeCommandEncoder")
                                               : send<Id>(open_.get(), "blitCommandEncoder"));
    }
    if (!encoder_)
      throw std::runtime_error("Metal cannot begin a command buffer. Close other programs that use the GPU.");
    pass_ = pass;
    return encoder_.get();
  }

  void endPass() {
    if (encoder_) send(encoder_.get(), "endEncoding");
    encoder_.reset();
    pass_ = Pass::kNone;
  }

  void commit() {
    if (!open_) return;
    endPass();
    send(open_.get(), "commit");
    committed_.push_back(std::move(open_));
    openDispatches_ = openBytes_ = 0;
  }

  // A command buffer that fails completes like any other, with its output unwritten.
  void waitForOldest() {
    Pool pool;
    const Id oldest = committed_.front().get();
    send(oldest, "waitUntilCompleted");
    if (send<NSUInteger>(oldest, "status") != MTLCommandBufferStatusCompleted && !failure_) {
      failure_ = describeError(send<Id>(oldest, "error"));
    }
    committed_.pop_front();
  }

  void drain() {
    while (!committed_.empty()) waitForOldest();
  }

  const Residency::Use use_;
  const Id queue_;
  const std::vector<Pipeline>& pipelines_;
  Buffers& buffers_;

  // Writes and reads are copies on the GPU, from and to this, so they keep their place without stopping the CPU.
  std::unique_ptr<Buffer> staging_;
  uint8_t* stagingData_ = nullptr;
  size_t stagedBytes_ = 0;
  std::vector<Delivery> deliveries_;

  // The command buffer being filled, and how much it holds.
  Owned open_, encoder_;
  Pass pass_ = Pass::kNone;
  size_t openDispatches_ = 0, openBytes_ = 0;

  std::deque<Owned> committed_;
  std::optional<std::string> failure_;
};

}  // namespace k3::metal
