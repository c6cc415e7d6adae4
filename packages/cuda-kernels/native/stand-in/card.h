// A pretend card, for tests. Its streams run nothing when it is queued, and later run it in an unkind order.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

// A step returns false while it has to wait for another stream.
struct CUstream_st {
  std::deque<std::function<bool()>> steps;
};

struct CUevent_st {
  // Each recording has a flag of its own, because a wait is for the recording that came before it.
  std::shared_ptr<bool> passed = std::make_shared<bool>(true);
};

namespace k3::stand_in {

class Allocations : public std::map<uintptr_t, size_t> {
 public:
  bool hold(uintptr_t address, size_t byteLength) const {
    auto next = upper_bound(address);
    return next != begin() && address + byteLength <= std::prev(next)->first + std::prev(next)->second;
  }
  bool overlap(uintptr_t address, size_t byteLength) const {
    auto next = lower_bound(address + byteLength);
    return next != begin() && address < std::prev(next)->first + std::prev(next)->second;
  }
  size_t totalBytes() const {
    size_t sum = 0;
    for (const auto& each : *this) sum += each.second;
    return sum;
  }
};

// What a test asks for.
struct Settings {
  // This stream, by order of creation, runs as far ahead as it may, and the other only when it must. -1 mixes them.
  int eagerStream = -1;
  // A planted fault: this stream does not wait for events.
  int deafStream = -1;
  // The name of a function that fails, and its result.
  std::string failing;
  int failure = 0;
};

struct Card {
  static constexpr size_t kMemoryBytes = size_t{1} << 30;

  Settings settings;
  std::mt19937 random;
  std::vector<CUstream_st*> streams;
  Allocations memory, pinned;
  // Contexts, modules and events.
  int handles = 0;
  size_t uploadedBytes = 0, peakBytes = 0, registrations = 0;
  // Once a kernel has failed, so does every wait.
  bool hasFailed = false;
  // Misuse of the driver.
  std::vector<std::string> problems;

  bool is(int index, const CUstream_st* stream) const {
    return size_t(index) < streams.size() && streams[index] == stream;
  }

  // Follows each call that queues something.
  void drift() {
    if (settings.eagerStream >= 0) {
      while (size_t(settings.eagerStream) < streams.size() && step(*streams[settings.eagerStream])) continue;
    } else {
      while (random() % 3 == 0 && advance()) continue;
    }
  }

  bool advance() {
    const size_t first = settings.eagerStream >= 0 ? settings.eagerStream : random();
    for (size_t i = 0; i < streams.size(); i++) {
      if (step(*streams[(first + i) % streams.size()])) return true;
    }
    return false;
  }

  void runUntil(const std::function<bool()>& isDone) {
    while (!isDone()) {
      if (!advance()) return problems.push_back("deadlock");
    }
  }

 private:
  static bool step(CUstream_st& stream) {
    if (stream.steps.empty() || !stream.steps.front()()) return false;
    stream.steps.pop_front();
    return true;
  }
};

}  // namespace k3::stand_in
