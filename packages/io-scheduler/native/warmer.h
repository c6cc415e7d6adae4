// Touches new slabs on a thread that runs only when a core is idle. The first touch of fresh memory can take longer
// than the read that would otherwise pay for it.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <deque>
#include <thread>

#include "slab.h"

namespace io {

class Warmer {
 public:
  // Sets `slab->isWarm` when done. Nothing else may use the slab until then.
  static void warmLater(const std::shared_ptr<Slab>& slab) {
    std::lock_guard lock(mutex_);
    if (!isRunning_) std::thread(work).detach();
    isRunning_ = true;
    queue_.push_back(slab);
  }

 private:
  static void work() {
#ifdef __APPLE__
    pthread_set_qos_class_self_np(QOS_CLASS_BACKGROUND, 0);
#else
    const sched_param none{};
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &none);
#endif
    for (std::unique_lock lock(mutex_); (isRunning_ = !queue_.empty()); lock.lock()) {
      const std::shared_ptr<Slab> slab = queue_.front().lock();
      queue_.pop_front();
      lock.unlock();
      if (!slab) continue;
      volatile uint8_t* const data = slab->data();
      for (size_t offset = 0; offset < slab->byteLength(); offset += 4096) data[offset] = 0;
      slab->isWarm = true;
    }
  }

  // Never destroyed: the thread is detached.
  static inline std::mutex& mutex_ = *new std::mutex;
  static inline auto& queue_ = *new std::deque<std::weak_ptr<Slab>>;
  static inline bool isRunning_ = false;
};

}  // namespace io
