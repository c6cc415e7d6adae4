#include "queue.h"

namespace k3 {

Queue::Queue(Execute execute, size_t threads, OnEnd onEnd)
    : execute_(execute), onEnd_(std::move(onEnd)), context_(threads), thread_([this] { serve(); }) {}

Queue::~Queue() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
    aborted_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Queue::push(Batch batch) {
  {
    std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(batch));
  }
  changed_.notify_one();
}

void Queue::abort(uint64_t id) {
  std::lock_guard lock(mutex_);
  const auto found = std::find_if(waiting_.begin(), waiting_.end(), [id](const Batch& b) { return b.id == id; });
  if (found != waiting_.end()) {
    waiting_.erase(found);
    onEnd_(id, "");
  } else if (id == runningId_) {
    aborted_ = true;
  }
}

bool Queue::take(Batch& batch) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
  if (stopping_) return false;
  batch = std::move(waiting_.front());
  waiting_.pop_front();
  runningId_ = batch.id;
  aborted_ = false;
  return true;
}

void Queue::serve() {
  context_.watch(aborted_);
  for (Batch batch{}; take(batch);) {
    std::string error;
    try {
      for (const Command& command : batch.commands) {
        if (aborted_) break;
        execute_(command, context_);
      }
    } catch (const std::exception& failure) {
      error = failure.what();
    }
    batch.mappings.clear();
    onEnd_(batch.id, std::move(error));
  }
}

}  // namespace k3
