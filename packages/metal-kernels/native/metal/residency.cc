#include "residency.h"

#include <algorithm>

#include "constants.h"

namespace k3::metal {
namespace {

// Changing a set costs in proportion to its size, so each holds a twentieth of the budget. A queue takes at most 32.
constexpr size_t kSetsPerBudget = 20, kMaxSets = 32;
// macOS unwires the memory of a GPU that idles, as this one does whenever the drives are behind.
constexpr std::chrono::milliseconds kKeepAlivePeriod(5);
constexpr std::chrono::minutes kKeepAliveSpan(3);

}  // namespace

Residency::Residency(Id device, Id queue, size_t budgetBytes)
    : device_(device), queue_(queue), budgetBytes_(budgetBytes) {
  Pool pool;
  // A virtual Mac's GPU can know the selector without having the feature.
  available_ = responds(device, "newResidencySetWithDescriptor:error:") &&
               send<bool>(device, "supportsFamily:", MTLGPUFamilyMetal3) && addSet();
  if (available_) keeper_ = std::thread([this] { keepAlive(); });
}

Residency::~Residency() {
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

bool Residency::addSet() {
  const Owned descriptor(send<Id>(classNamed("MTLResidencySetDescriptor"), "new"));
  Id error = nullptr;
  Owned set(send<Id>(device_, "newResidencySetWithDescriptor:error:", descriptor.get(), &error));
  if (!set) return false;
  send(queue_, "addResidencySet:", set.get());
  sets_.push_back({std::move(set)});
  return true;
}

size_t Residency::chooseSet(size_t byteLength) {
  const size_t emptiest =
      std::min_element(sets_.begin(), sets_.end(), [](auto& a, auto& b) { return a.bytes < b.bytes; }) - sets_.begin();
  const size_t bytes = sets_[emptiest].bytes;
  const bool fits = bytes == 0 || bytes + byteLength <= budgetBytes_ / kSetsPerBudget;
  return !fits && sets_.size() < kMaxSets && addSet() ? sets_.size() - 1 : emptiest;
}

void Residency::add(Id buffer, size_t byteLength) {
  std::lock_guard lock(mutex_);
  if (!available_ || wiredBytes_ + byteLength > budgetBytes_) return;
  Pool pool;
  const size_t index = chooseSet(byteLength);
  Set& set = sets_[index];
  send(set.object.get(), "addAllocation:", buffer);
  // Wiring takes time, so it is left to prepare(), off the JavaScript thread.
  set.uncommitted = true;
  set.bytes += byteLength;
  wiredBytes_ += byteLength;
  members_[buffer] = {index, byteLength};
}

void Residency::remove(Id buffer) {
  std::lock_guard lock(mutex_);
  const auto member = members_.extract(buffer);
  if (!member) return;
  Pool pool;
  Set& set = sets_[member.mapped().set];
  send(set.object.get(), "removeAllocation:", buffer);
  // The set holds the buffer until the commit, and the caller is about to unmap its pages.
  send(set.object.get(), "commit");
  set.bytes -= member.mapped().byteLength;
  wiredBytes_ -= member.mapped().byteLength;
}

void Residency::prepare() {
  std::lock_guard lock(mutex_);
  Pool pool;
  for (Set& set : sets_) {
    if (!set.uncommitted) continue;
    send(set.object.get(), "commit");
    send(set.object.get(), "requestResidency");
    set.uncommitted = false;
  }
  const auto now = std::chrono::steady_clock::now();
  if (now >= idleAt_) changed_.notify_one();
  idleAt_ = now + kKeepAliveSpan;
}

void Residency::keepAlive() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    if (std::chrono::steady_clock::now() >= idleAt_) {
      changed_.wait(lock);
      continue;
    }
    Pool pool;
    for (const Set& set : sets_) send(set.object.get(), "requestResidency");
    changed_.wait_for(lock, kKeepAlivePeriod);
  }
}

}  // namespace k3::metal
