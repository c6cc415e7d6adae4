// Turns a batch of commands into short command buffers. They wait for nothing but each other.
#pragma once

#include <deque>
#include <optional>

#include "../../../gpu-kernels/native/gpu/device.h"
#include "buffers.h"
#include "pipelines.h"

namespace k3::metal {

class Batch final : public gpu::Work {
 public:
  Batch(Id queue, const std::vector<Pipeline>& pipelines, Buffers& buffers, Residency& residency)
      : use_(residency), queue_(queue), pipelines_(pipelines), buffers_(buffers) {}
  // Waits for what was committed, so that nothing runs on after an exception.
  ~Batch() override;

  void submit(const std::vector<gpu::Command>& commands, const std::atomic<bool>& aborted);
  void wait() override;

 private:
  enum class Pass { kNone, kCompute, kBlit };
  struct Delivery {
    const uint8_t* from;
    void* into;
    size_t byteLength;
  };

  void reserveStaging(const std::vector<gpu::Command>& commands);
  void encode(const gpu::Dispatch& dispatch);
  void encode(const gpu::Write& write);
  void encode(const gpu::Read& read);
  void copy(const gpu::Range& from, const gpu::Range& to);
  gpu::Range stage(size_t byteLength);
  Id encoderFor(Pass pass);
  void endPass();
  void commit();
  void waitForOldest();
  void drain();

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
