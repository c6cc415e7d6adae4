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

// A thread that handles what is pushed, one after another. Its destructor waits for all that it was given.
template <class Pointer>
class Stage {
 public:
  using Handler = std::function<void(decltype(*std::declval<Pointer>()))>;

  // With `spins`, it stays awake for a moment after each item, if the machine has cores to spare.
  explicit Stage(Handler handle, bool spins = false)
      : spinTime_(spins && std::thread::hardware_concurrency() >= 8 ? 1 : 0), thread_([this, handle] {
          while (const Pointer item = take()) handle(*item);
        }) {}

  ~Stage() {
    push(nullptr);
    thread_.join();
  }

  void push(Pointer item) {
    {
      std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(item));
      count_++;
    }
    changed_.notify_one();
  }

 private:
  Pointer take() {
    const auto until = std::chrono::steady_clock::now() + spinTime_;
    while (count_ == 0 && std::chrono::steady_clock::now() < until) std::this_thread::yield();

    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !waiting_.empty(); });
    Pointer item = std::move(waiting_.front());
    waiting_.pop_front();
    count_--;
    return item;
  }

  const std::chrono::milliseconds spinTime_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Pointer> waiting_;
  std::atomic<size_t> count_{0};
  std::thread thread_;
};

class Pipeline {
 public:
  // `onEnd` is called once for each batch, in order, after which the pipeline no longer touches it.
  Pipeline(Device& device, std::function<void()> onEnd)
      : waiter_(
            [onEnd = std::move(onEnd)](Batch& batch) {
              if (batch.work) attempt(batch, [&] { batch.work->wait(); });
              batch.work.reset();
              onEnd();
            },
            kSpins),
        starter_(
            [this, &device](Batch& batch) {
              if (!batch.aborted) attempt(batch, [&] { batch.work = device.start(batch.commands, batch.aborted); });
              waiter_.push(&batch);
            },
            kSpins) {}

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

  // Waking a sleeping core can take 0.1 ms, several times a layer. Experts land less than a millisecond apart.
  static constexpr bool kSpins = true;

  // The starter feeds the waiter, so it is destroyed first.
  Stage<Batch*> waiter_, starter_;
};

}  // namespace k3::gpu
