#include "residency.h"

#include <algorithm>
#include <set>
#include <utility>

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
  // Wiring takes time, so it is left to the next batch, off the JavaScript thread.
  added_.emplace_back(buffer, byteLength);
  wiredBytes_ += byteLength;
}

void Residency::wireAdded(std::unique_lock<std::mutex>& lock) {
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

bool Residency::remove(Id buffer) {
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

Residency::Use::Use(Residency& residency) : residency_(residency) {
  std::unique_lock lock(residency.mutex_);
  const bool wires = !residency.added_.empty();
  if (wires) residency.wireAdded(lock);
  residency.uses_++;
  const auto now = std::chrono::steady_clock::now();
  if (wires || now >= residency.idleAt_) residency.changed_.notify_one();
  residency.idleAt_ = now + kKeepAliveSpan;
}

Residency::Use::~Use() {
  std::lock_guard lock(residency_.mutex_);
  if (--residency_.uses_ == 0) residency_.unused_.notify_all();
}

void Residency::keepAlive() {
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

}  // namespace k3::metal
