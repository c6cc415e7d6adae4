#include "warmer.h"

#include <pthread.h>
#include <sched.h>

#include <deque>
#include <mutex>
#include <thread>

namespace io {
namespace {

struct Warmer {
  std::mutex mutex;
  std::deque<std::weak_ptr<Slab>> queue;
  bool isRunning = false;
};

// Never destroyed: the thread is detached.
Warmer& warmer() {
  static Warmer* const instance = new Warmer;
  return *instance;
}

void work() {
#ifdef __APPLE__
  pthread_set_qos_class_self_np(QOS_CLASS_BACKGROUND, 0);
#else
  const sched_param none{};
  pthread_setschedparam(pthread_self(), SCHED_IDLE, &none);
#endif
  while (true) {
    std::shared_ptr<Slab> slab;
    {
      std::lock_guard lock(warmer().mutex);
      warmer().isRunning = !warmer().queue.empty();
      if (!warmer().isRunning) return;
      slab = warmer().queue.front().lock();
      warmer().queue.pop_front();
    }
    if (!slab) continue;
    volatile uint8_t* const data = slab->data();
    for (size_t offset = 0; offset < slab->byteLength(); offset += 4096) data[offset] = 0;
    slab->isWarm = true;
  }
}

}  // namespace

void warmLater(const std::shared_ptr<Slab>& slab) {
  std::lock_guard lock(warmer().mutex);
  if (!warmer().isRunning) std::thread(work).detach();
  warmer().isRunning = true;
  warmer().queue.push_back(slab);
}

}  // namespace io
