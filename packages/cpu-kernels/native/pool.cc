#include "pool.h"

#include <chrono>

namespace k3 {
namespace {

// Long enough to bridge the small operations between two large ones, and short beside a wait for a drive.
constexpr std::chrono::microseconds kSpin{50};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

template <class Ready>
void Pool::Gate::wait(Ready ready) {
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

void Pool::Gate::wake() {
  if (sleepers_ == 0) return;
  // A sleeper holds the lock from its last look at the condition until it sleeps.
  mutex_.lock();
  mutex_.unlock();
  changed_.notify_all();
}

Pool::Pool(size_t threads) {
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

Pool::~Pool() { stop(); }

void Pool::stop() {
  stopping_ = true;
  started_.wake();
  for (std::thread& helper : helpers_) helper.join();
}

void Pool::run(size_t tiles, Task task, const void* closure) {
  task_ = task;
  closure_ = closure;
  tiles_ = tiles;
  unfinished_ = tiles;
  unclaimed_ = tiles;
  started_.wake();
  work(0);
  finished_.wait([this] { return unfinished_ == 0; });
}

void Pool::work(size_t thread) {
  for (size_t left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    task_(closure_, tiles_ - left, thread);
    if (--unfinished_ == 0) finished_.wake();
    left = unclaimed_;
  }
}

}  // namespace k3
