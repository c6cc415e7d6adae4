// Keeps buffers wired. Otherwise macOS wires and unwires the weights around each use, which costs more than the use.
// Changing residency sets beside running work has panicked macOS, so every change waits for an idle GPU.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "constants.h"
#include "objc.h"

namespace k3::metal {

// Changing a set costs in proportion to its size, so each holds a twentieth of the budget. A queue takes at most 32.
constexpr size_t kSetsPerBudget = 20, kMaxSets = 32;
// macOS unwires the memory of a GPU that idles, as this one does whenever the drives are behind.
constexpr std::chrono::milliseconds kKeepAlivePeriod(5);
constexpr std::chrono::minutes kKeepAliveSpan(3);

// Does nothing on a system without residency sets. Any thread may call it.
class Residency {
 public:
  // Held by each batch until its work has ended. Wires what was added, and keeps all wired for some minutes.
  class Use {
   public:
    explicit Use(Residency& residency) : residency_(residency) {
      std::unique_lock lock(residency.mutex_);
      const bool wires = !residency.added_.empty();
      if (wires) residency.wireAdded(lock);
      residency.uses_++;
      const auto now = std::chrono::steady_clock::now();
      if (wires || now >= residency.idleAt_) residency.changed_.notify_one();
      residency.idleAt_ = now + kKeepAliveSpan;
    }

    ~Use() {
      std::lock_guard lock(residency_.mutex_);
      if (--residency_.uses_ == 0) residency_.unused_.notify_all();
    }

    Use(const Use&) = delete;

   private:
    Residency& residency_;
  };

  Residency(Id device, Id queue, size_t budgetBytes) : device_(device), queue_(queue), budgetBytes_(budgetBytes) {
    Pool pool;
    // A virtual Mac's GPU can know the selector without having the feature.
    available_ = responds(device, "newResidencySetWithDescriptor:error:") &&
                 send<bool>(device, "supportsFamily:", MTLGPUFamilyMetal3) && addSet();
    if (available_) keeper_ = std::thread([this] { keepAlive(); });
  }

  ~Residency() {
    {
      std::lock_guard lock(mutex_);
      closing_ = true;
    }
    changed_.notify_one();
    if (keeper_.joinable()) keeper_.join();
    Pool pool;
    for (const Set& set : sets_) {
      send(queue_, "removeResidencySet:", set.object.get());
      send(set.object.get(), "endResidency");
    }
  }

  bool available() const { return available_; }

  // A buffer that would pass the budget stays unwired: wired memory is lost to the rest of the system.
  void add(Id buffer, size_t byteLength) {
    std::lock_guard lock(mutex_);
    if (!available_ || wiredBytes_ + byteLength > budgetBytes_) return;
    // Wiring takes time, so it is left to the next batch, off the JavaScript thread.
    added_.emplace_back(buffer, byteLength);
    wiredBytes_ += byteLength;
  }

  // False if it was not wired.
  bool remove(Id buffer) {
    std::unique_lock lock(mutex_);
    const auto added = std::find_if(added_.begin(), added_.end(), [&](auto& one) { return one.first == buffer; });
    if (added != added_.end()) {
      wiredBytes_ -= added->second;
      added_.erase(added);
    }
    const auto member = members_.extract(buffer);
    if (!member) return false;
    unused_.wait(lock, [this] { return uses_ == 0; });
    Pool pool;
    Set& set = sets_[member.mapped().set];
    send(set.object.get(), "removeAllocation:", buffer);
    // The set holds the buffer until the commit, and the caller is about to unmap its pages.
    send(set.object.get(), "commit");
    set.bytes -= member.mapped().byteLength;
    wiredBytes_ -= member.mapped().byteLength;
    return true;
  }

 private:
  struct Set {
    Owned object;
    size_t bytes = 0;
  };
  struct Member {
    size_t set, byteLength;
  };

  bool addSet() {
    const Owned descriptor(send<Id>(classNamed("MTLResidencySetDescriptor"), "new"));
    Id error = nullptr;
    Owned set(send<Id>(device_, "newResidencySetWithDescriptor:error:", descriptor.get(), &error));
    if (!set) return false;
    send(queue_, "addResidencySet:", set.get());
    sets_.push_back({std::move(set)});
    return true;
  }

  size_t chooseSet(size_t byteLength) {
    const size_t emptiest =
        std::min_element(sets_.begin(), sets_.end(), [](auto& a, auto& b) { return a.bytes < b.bytes; }) -
        sets_.begin();
    const size_t bytes = sets_[emptiest].bytes;
    const bool fits = bytes == 0 || bytes + byteLength <= budgetBytes_ / kSetsPerBudget;
    return !fits && sets_.size() < kMaxSets && addSet() ? sets_.size() - 1 : emptiest;
  }

  void wireAdded(std::unique_lock<std::mutex>& lock) {
    unused_.wait(lock, [this] { return uses_ == 0; });
    Pool pool;
    std::set<size_t> changed;
    for (const auto& [buffer, byteLength] : std::exchange(added_, {})) {
      const size_t index = chooseSet(byteLength);
      send(sets_[index].object.get(), "addAllocation:", buffer);
      sets_[index].bytes += byteLength;
      members_[buffer] = {index, byteLength};
      changed.insert(index);
    }
    for (const size_t index : changed) {
      send(sets_[index].object.get(), "commit");
      send(sets_[index].object.get(), "requestResidency");
    }
  }

  void keepAlive() {
    std::unique_lock lock(mutex_);
    while (!closing_) {
      if (members_.empty() || std::chrono::steady_clock::now() >= idleAt_) {
        changed_.wait(lock);
        continue;
      }
      Pool pool;
      for (const Set& set : sets_) send(set.object.get(), "requestResidency");
      changed_.wait_for(lock, kKeepAlivePeriod);
    }
  }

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
