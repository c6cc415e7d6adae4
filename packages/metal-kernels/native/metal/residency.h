// Keeps buffers wired. Otherwise macOS wires and unwires the weights around each use, which costs more than the use.
// Changing residency sets beside running work has panicked macOS, so every change waits for an idle GPU.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "objc.h"

namespace k3::metal {

// Does nothing on a system without residency sets. Any thread may call it.
class Residency {
 public:
  // Held by each batch until its work has ended. Wires what was added, and keeps all wired for some minutes.
  class Use {
   public:
    explicit Use(Residency& residency);
    ~Use();
    Use(const Use&) = delete;

   private:
    Residency& residency_;
  };

  Residency(Id device, Id queue, size_t budgetBytes);
  ~Residency();

  bool available() const { return available_; }
  // A buffer that would pass the budget stays unwired: wired memory is lost to the rest of the system.
  void add(Id buffer, size_t byteLength);
  // False if it was not wired.
  bool remove(Id buffer);

 private:
  struct Set {
    Owned object;
    size_t bytes = 0;
  };
  struct Member {
    size_t set, byteLength;
  };

  bool addSet();
  size_t chooseSet(size_t byteLength);
  void wireAdded(std::unique_lock<std::mutex>& lock);
  void keepAlive();

  const Id device_, queue_;
  const size_t budgetBytes_;
  bool available_ = false;

  // Also guards the sets themselves, which are not thread-safe.
  std::mutex mutex_;
  std::vector<Set> sets_;
  std::unordered_map<Id, Member> members_;
  std::vector<std::pair<Id, size_t>> added_;
  size_t wiredBytes_ = 0, uses_ = 0;
  std::chrono::steady_clock::time_point idleAt_;
  bool closing_ = false;
  std::condition_variable changed_, unused_;
  std::thread keeper_;
};

}  // namespace k3::metal
