// Touches new slabs on a thread that runs only when a core is idle. The first touch of fresh memory can take longer
// than the read that would otherwise pay for it.
#pragma once
#include <memory>

#include "slab.h"

namespace io {

// Sets `slab->isWarm` when done. Nothing else may use the slab until then.
void warmLater(const std::shared_ptr<Slab>& slab);

}  // namespace io
