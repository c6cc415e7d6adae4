// What a compiled kernel needs from the emulator. Kernels see this file, so it includes nothing.
#pragma once

namespace k3::emulator {

struct Kernel {
  const char* name;
  unsigned threads, argWords, buffers;
  // Runs one thread.
  void (*body)(const void* args, void* const* pointers, const unsigned* group, unsigned threadIndex);
};

// Makes a kernel known for as long as the process lives.
bool add(const Kernel& kernel);

// What one lane hands to the others.
struct alignas(16) Slot {
  unsigned char bytes[48];
  template <class T> T& as() { return *reinterpret_cast<T*>(bytes); }
};
using Reduce = void (*)(Slot* lanes);

unsigned threadIndex();
Slot& ownSlot();
// Waits for the SIMD-group, lets `reduce` see all its slots once, and returns that of `lane`.
Slot& meet(unsigned lane, Reduce reduce, const char* file, int line);
void waitForSimdGroup(const char* file, int line);
void waitForThreadgroup(const char* file, int line);
// Follows each SHARED declaration. The first thread to come by fills the array with NaNs.
void share(void* array, unsigned long byteLength);

template <class T> T exchange(T value, unsigned lane, Reduce reduce, const char* file, int line) {
  static_assert(sizeof(T) <= sizeof(Slot));
  ownSlot().as<T>() = value;
  return meet(lane, reduce, file, line).as<T>();
}

}  // namespace k3::emulator
