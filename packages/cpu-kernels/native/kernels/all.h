// Every kernel, in the order in which they build on each other.

// clang-format off
#include "math.h"
#include "packed.h"
#include "dense.h"
#include "mxfp4.h"
#include "products.h"
#include "rows.h"
#include "recurrence.h"
#include "attention.h"
#include "attend.h"
#include "indexer.h"
#include "streams.h"
// clang-format on

void execute(const Command& command, Context& context) {
  std::visit([&](const auto& op) { run(op, context); }, command);
}
