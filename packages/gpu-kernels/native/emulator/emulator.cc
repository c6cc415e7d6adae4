// Each GPU thread is a fiber that runs until a SIMD call or a barrier. A SIMD-group runs all the way to the next
// barrier before another starts. The order flips between threadgroups, so a missing barrier changes the result.
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <unordered_map>

#include "fiber.h"
#include "running.h"

namespace k3::emulator {

Running running;
alignas(64) char stacks[maxThreads][stackBytes];

namespace {

constexpr size_t maxSharedBytes = 32 * 1024;

struct Stop {
  enum Kind { ended, simdCall, barrier } kind;
  int line;
  const char* file;

  bool differsFrom(const Stop& other) const { return kind != other.kind || line != other.line; }
  // Fills `text`, since a fiber that fails is never unwound and so must own nothing.
  const char* describe(char (&text)[160]) const {
    if (kind == ended) return "has returned";
    snprintf(text, sizeof text, "is at the %s at %s:%d", kind == barrier ? "barrier" : "SIMD call", file, line);
    return text;
  }
};

void* scheduler;
// Null for a thread that has not begun.
void* fibers[maxThreads];
unsigned current;
// Lanes and SIMD-groups run in descending order while this is set.
bool backwards;
// Where the first lane of the running SIMD-group stopped.
Stop leader;
// The first lanes reach the next SIMD call before the last have read the results of this one, so two sets alternate.
Slot slots[2][simdWidth];
unsigned filling;
char failure[512];

std::unordered_map<std::string, Kernel>& kernels() {
  static std::unordered_map<std::string, Kernel> all;
  return all;
}

unsigned firstLane() { return backwards ? simdWidth - 1 : 0; }
bool isLastLane() { return current % simdWidth == simdWidth - 1 - firstLane(); }
unsigned nextThread() { return current / simdWidth * simdWidth + (current + (backwards ? -1 : 1)) % simdWidth; }

void failDiverged(Stop stop) {
  char mine[160], theirs[160];
  fail("Threads diverge: this one %s, and another of its SIMD-group %s", stop.describe(mine), leader.describe(theirs));
}

inline void arrive(Stop stop) {
  if (current % simdWidth == firstLane()) leader = stop;
  else if (stop.differsFrom(leader)) failDiverged(stop);
}

void enter();

inline void switchTo(unsigned thread, void** from) {
  current = thread;
  k3_switch_stack(from, fibers[thread] ? fibers[thread] : newFiber(stacks[thread] + stackBytes, enter));
}

inline void leave() {
  if (isLastLane()) k3_switch_stack(&fibers[current], scheduler);
  else switchTo(nextThread(), &fibers[current]);
}

void enter() {
  for (;;) {
    running.kernel->body(running.args, running.pointers, running.group, current);
    arrive({Stop::ended, 0, nullptr});
    // A thread that has not begun takes over this stack, so a kernel that never waits hardly ever switches.
    if (!isLastLane() && !fibers[nextThread()]) current = nextThread();
    else leave();
  }
}

[[noreturn]] void report(const std::string& what) {
  const auto text = [](unsigned number) { return std::to_string(number); };
  throw std::runtime_error(std::string("Kernel ") + running.kernel->name + ", threadgroup (" + text(running.group[0]) +
                           ", " + text(running.group[1]) + ", " + text(running.group[2]) + "), thread " +
                           text(current) + ": " + what + ".");
}

void runThreadgroup() {
  const unsigned simdGroups = running.kernel->threads / simdWidth;
  memset(fibers, 0, running.kernel->threads * sizeof fibers[0]);
  running.shared.clear();
  Stop first{};
  do {
    for (unsigned turn = 0; turn < simdGroups; turn++) {
      switchTo((backwards ? simdGroups - 1 - turn : turn) * simdWidth + firstLane(), &scheduler);
      if (failure[0]) report(failure);
      if (turn == 0) first = leader;
      if (!leader.differsFrom(first)) continue;
      char mine[160], theirs[160];
      report(std::string("SIMD-groups diverge: this one ") + leader.describe(mine) + ", and another " +
             first.describe(theirs));
    }
  } while (first.kind != Stop::ended);
}

}  // namespace

void fail(const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(failure, sizeof failure, format, values);
  va_end(values);
  k3_switch_stack(&fibers[current], scheduler);
}

unsigned threadIndex() { return current; }

Slot& ownSlot() { return slots[filling][current % simdWidth]; }

Slot& meet(unsigned lane, Reduce reduce, const char* file, int line) {
  if (lane >= simdWidth) fail("Expected a lane below 32 at %s:%d, found %u", file, line, lane);
  arrive({Stop::simdCall, line, file});
  Slot* const filled = slots[filling];
  if (isLastLane()) {
    if (reduce) reduce(filled);
    filling ^= 1;
  }
  switchTo(nextThread(), &fibers[current]);
  return filled[lane];
}

void waitForSimdGroup(const char* file, int line) { meet(0, nullptr, file, line); }

void waitForThreadgroup(const char* file, int line) {
  arrive({Stop::barrier, line, file});
  leave();
}

void share(void* array, unsigned long byteLength) {
  size_t totalBytes = byteLength;
  for (const Span& span : running.shared) {
    if (span.start == array) return;
    totalBytes += span.byteLength;
  }
  if (totalBytes > maxSharedBytes) fail("Expected at most %zu SHARED bytes, found %zu", maxSharedBytes, totalBytes);
  running.shared.push_back({array, byteLength});
  memset(array, 0xff, byteLength);
}

bool add(const Kernel& kernel) { return kernels().emplace(kernel.name, kernel).second; }

const Kernel* find(const std::string& name) {
  const auto found = kernels().find(name);
  return found == kernels().end() ? nullptr : &found->second;
}

void run(const std::string& name, const void* args, void* const* pointers, const uint32_t groups[3],
         const size_t* byteLengths, uint32_t written) {
  static std::mutex turn;
  static bool descending;
  const std::lock_guard<std::mutex> lock(turn);
  const Kernel* const kernel = find(name);
  if (!kernel) throw std::runtime_error("Expected a kernel named " + name + ", found none.");
  running.kernel = kernel;
  running.args = args;
  running.pointers = pointers;
  running.byteLengths = byteLengths;
  running.written = written;
  failure[0] = 0;
  descending = !descending;
  const uint64_t count = uint64_t{groups[0]} * groups[1] * groups[2];
  for (uint64_t step = 0; step < count; step++) {
    const uint64_t index = descending ? count - 1 - step : step;
    running.group[0] = index % groups[0];
    running.group[1] = index / groups[0] % groups[1];
    running.group[2] = index / groups[0] / groups[1];
    backwards = descending != (step % 2 == 1);
    runThreadgroup();
  }
}

}  // namespace k3::emulator
