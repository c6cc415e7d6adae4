#pragma once

#include <deque>
#include <functional>
#include <string>

#include "instructions.h"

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

  Queue(Execute execute, size_t threads, OnEnd onEnd);
  // Stops at the next tile, and drops the batches that wait.
  ~Queue();

  void push(Batch batch);
  void abort(uint64_t id);

 private:
  void serve();
  bool take(Batch& batch);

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
