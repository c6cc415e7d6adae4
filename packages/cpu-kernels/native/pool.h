#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

namespace k3 {

// Shares numbered tiles between the calling thread (number 0) and its helpers. Tiles are claimed one by one, so a
// helper that is asleep, or has lost its core to a reader, delays nobody unless it holds a tile.
class Pool {
 public:
  using Task = void (*)(const void* closure, size_t tile, size_t thread);

  explicit Pool(size_t threads);
  ~Pool();

  size_t threads() const { return helpers_.size() + 1; }
  // Returns when every tile has ended. `task` does not throw.
  void run(size_t tiles, Task task, const void* closure);

 private:
  // A place to wait for a condition on atomics: it spins briefly, then sleeps.
  class Gate {
   public:
    template <class Ready>
    void wait(Ready ready);
    void wake();

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<size_t> sleepers_{0};
  };

  void work(size_t thread);
  void stop();

  // Read only by a thread that holds a tile, so they cannot change under it.
  Task task_ = nullptr;
  const void* closure_ = nullptr;
  size_t tiles_ = 0;

  std::atomic<size_t> unclaimed_{0}, unfinished_{0};
  std::atomic<bool> stopping_{false};
  Gate started_, finished_;
  std::vector<std::thread> helpers_;
};

}  // namespace k3
