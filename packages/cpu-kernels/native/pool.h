#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

namespace k3 {

// Long enough to bridge the small operations between two large ones, and short beside a wait for a drive.
constexpr std::chrono::microseconds kSpin{50};

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Shares numbered tiles between the calling thread (number 0) and its helpers. Tiles are claimed one by one, so a
// helper that is asleep, or has lost its core to a reader, delays nobody unless it holds a tile.
class Pool {
 public:
  using Task = void (*)(const void* closure, size_t tile, size_t thread);

  explicit Pool(size_t threads) {
    try {
      for (size_t thread = 1; thread < threads; thread++) {
        helpers_.emplace_back([this, thread] {
          while (!stopping_) {
            work(thread);
            started_.wait([this] { return unclaimed_ > 0 || stopping_; });
          }
        });
      }
    } catch (...) {
      stop();
      throw;
    }
  }

  ~Pool() { stop(); }

  size_t threads() const { return helpers_.size() + 1; }

  // Returns when every tile has ended. `task` does not throw.
  void run(size_t tiles, Task task, const void* closure) {
    task_ = task;
    closure_ = closure;
    tiles_ = tiles;
    unfinished_ = tiles;
    unclaimed_ = tiles;
    started_.wake();
    work(0);
    finished_.wait([this] { return unfinished_ == 0; });
  }

 private:
  // A place to wait for a condition on atomics: it spins briefly, then sleeps.
  class Gate {
   public:
    template <class Ready>
    void wait(Ready ready) {
      if (ready()) return;
      const auto deadline = std::chrono::steady_clock::now() + kSpin;
      do {
        for (int i = 0; i < 16; i++) {
          relax();
          if (ready()) return;
        }
      } while (std::chrono::steady_clock::now() < deadline);
      std::unique_lock lock(mutex_);
      sleepers_++;
      changed_.wait(lock, ready);
      sleepers_--;
    }

    void wake() {
      if (sleepers_ == 0) return;
      // A sleeper holds the lock from its last look at the condition until it sleeps.
      mutex_.lock();
      mutex_.unlock();
      changed_.notify_all();
    }

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<size_t> sleepers_{0};
  };

  void work(size_t thread) {
    for (size_t left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      task_(closure_, tiles_ - left, thread);
      if (--unfinished_ == 0) finished_.wake();
      left = unclaimed_;
    }
  }

  void stop() {
    stopping_ = true;
    started_.wake();
    for (std::thread& helper : helpers_) helper.join();
  }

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
