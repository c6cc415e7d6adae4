#pragma once

#include <deque>
#include <functional>
#include <string>

#include "batch.h"

namespace k3 {

struct Batch {
  uint64_t id;
  std::vector<Command> commands;
  // Keeps memory that the caller frees mapped until the batch has ended.
  std::vector<std::shared_ptr<Mapping>> mappings;
};

// Runs batches in order on a thread of its own, which also computes.
class Queue {
 public:
  // Called once for each batch when it no longer touches memory, on any thread. `error` is empty unless it failed.
  using OnEnd = std::function<void(uint64_t id, std::string error)>;

  Queue(Execute execute, size_t threads, OnEnd onEnd)
      : execute_(execute), onEnd_(std::move(onEnd)), context_(threads), thread_([this] { serve(); }) {}

  // Stops at the next tile, and drops the batches that wait.
  ~Queue() {
    {
      std::lock_guard lock(mutex_);
      stopping_ = true;
      aborted_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  void push(Batch batch) {
    {
      std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(batch));
    }
    changed_.notify_one();
  }

  void abort(uint64_t id) {
    std::lock_guard lock(mutex_);
    const auto found = std::find_if(waiting_.begin(), waiting_.end(), [id](const Batch& b) { return b.id == id; });
    if (found != waiting_.end()) {
      waiting_.erase(found);
      onEnd_(id, "");
    } else if (id == runningId_) {
      aborted_ = true;
    }
  }

 private:
  void serve() {
    context_.watch(aborted_);
    for (Batch batch{}; take(batch);) {
      std::string error;
      try {
        runBatch(batch.commands, execute_, context_);
      } catch (const std::exception& failure) {
        error = failure.what();
      }
      batch.mappings.clear();
      onEnd_(batch.id, std::move(error));
    }
  }

  bool take(Batch& batch) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (stopping_) return false;
    batch = std::move(waiting_.front());
    waiting_.pop_front();
    runningId_ = batch.id;
    aborted_ = false;
    return true;
  }

  const Execute execute_;
  const OnEnd onEnd_;
  Context context_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> waiting_;
  uint64_t runningId_ = 0;
  bool stopping_ = false;
  std::atomic<bool> aborted_{false};
  std::thread thread_;
};

}  // namespace k3
