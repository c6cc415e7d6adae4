// Runs a batch's commands in order, but for small experts, of which each thread takes whole ones.
#pragma once

#include "instructions.h"

namespace k3 {

// Up to this size, waiting for each other's tiles of a matrix costs the threads more than one whole expert at the end.
constexpr size_t kSmallMatrixBytes = 8 * Context::kTileWork;

inline bool isSame(const Tensor& a, const Tensor& b) {
  return a.data == b.data && a.rows == b.rows && a.columns == b.columns && a.stride == b.stride;
}

// How many commands from `first` on are small experts that each fill another slot of one output. No output overlaps
// its own inputs, so none of them reads what another writes.
inline size_t countSmallExperts(const std::vector<Command>& commands, size_t first) {
  size_t end = first;
  for (; end < commands.size(); end++) {
    const Expert* op = std::get_if<Expert>(&commands[end]);
    if (!op || op->slots.size() != 1 || op->gate.rows * op->gate.rowBytes > kSmallMatrixBytes) break;
    const auto isApart = [op](const Command& earlier) {
      const Expert& other = *std::get_if<Expert>(&earlier);
      return isSame(other.out, op->out) && other.slots != op->slots;
    };
    if (!std::all_of(commands.begin() + first, commands.begin() + end, isApart)) break;
  }
  return end - first;
}

inline void runBatch(const std::vector<Command>& commands, Execute execute, Context& context) {
  for (size_t next = 0; next < commands.size() && !context.aborted();) {
    // Those that would leave a thread without one are shared in tiles.
    const size_t whole = countSmallExperts(commands, next) / context.threads() * context.threads();
    if (whole < 2) {
      execute(commands[next++], context);
    } else {
      context.apart(whole, [&](size_t i, Context& own) { execute(commands[next + i], own); });
      next += whole;
    }
  }
}

}  // namespace k3
