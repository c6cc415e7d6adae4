// Takes batches through a device in order, on two threads, so that one batch is encoded while the GPU runs another.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "device.h"

namespace k3::gpu {

struct Batch {
  std::vector<Command> commands;
  std::atomic<bool> aborted{false};
  std::unique_ptr<Work> work;
  std::string error;
};

// A thread that handles batches one after another. Its destructor waits for those that it was given.
class Stage {
 public:
  explicit Stage(std::function<void(Batch&)> handle) : handle_(std::move(handle)), thread_([this] { serve(); }) {}

  ~Stage() {
    push(nullptr);
    thread_.join();
  }

  void push(Batch* batch) {
    {
      std::lock_guard lock(mutex_);
      waiting_.push_back(batch);
      count_++;
    }
    changed_.notify_one();
  }

 private:
  void serve() {
    while (Batch* batch = take()) handle_(*batch);
  }

  Batch* take() {
    // Waking a sleeping core can take 0.1 ms, several times a layer. Experts land less than a millisecond apart.
    static const bool hasSpareCores = std::thread::hardware_concurrency() >= 8;
    const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(hasSpareCores ? 1 : 0);
    while (count_ == 0 && std::chrono::steady_clock::now() < until) std::this_thread::yield();

    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !waiting_.empty(); });
    Batch* batch = waiting_.front();
    waiting_.pop_front();
    count_--;
    return batch;
  }

  std::function<void(Batch&)> handle_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch*> waiting_;
  std::atomic<size_t> count_{0};
  std::thread thread_;
};

class Pipeline {
 public:
  // `onEnd` is called once for each batch, in order, after which the pipeline no longer touches it.
  Pipeline(Device& device, std::function<void()> onEnd)
      : waiter_([onEnd = std::move(onEnd)](Batch& batch) {
          if (batch.work) attempt(batch, [&] { batch.work->wait(); });
          batch.work.reset();
          onEnd();
        }),
        starter_([this, &device](Batch& batch) {
          if (!batch.aborted) attempt(batch, [&] { batch.work = device.start(batch.commands, batch.aborted); });
          waiter_.push(&batch);
        }) {}

  void push(Batch& batch) { starter_.push(&batch); }

 private:
  template <class Step>
  static void attempt(Batch& batch, Step step) {
    try {
      step();
    } catch (const std::exception& failure) {
      batch.error = failure.what();
    }
  }

  // The starter feeds the waiter, so it is destroyed first.
  Stage waiter_, starter_;
};

}  // namespace k3::gpu
