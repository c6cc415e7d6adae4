// The stand-in's Metal objects that both the device and command buffers know.
#pragma once

#include <cstdlib>
#include <deque>
#include <set>

#include "runtime.h"

namespace k3::metal::stand_in {

struct FakeBuffer : Object {
  void dealloc() override {
    if (!noCopy) std::free(data);
  }
  uint8_t* data = nullptr;
  size_t byteLength = 0;
  bool noCopy = false, purged = false;
};

// `held` is what the last commit left in it.
struct ResidencySet : Object {
  std::set<Id> wanted;
  bool requested = false;
};

// `held` is its residency sets.
struct Queue : Object {
  std::deque<Id> inFlight;
};

}  // namespace k3::metal::stand_in
