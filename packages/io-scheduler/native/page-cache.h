// Keeps files out of the system's page cache.
#pragma once
#include <string>

namespace io {

// On macOS, transfers through this descriptor then bypass the cache. Where that is refused, and on Linux, which can
// do it only for aligned transfers, `evict` keeps the cache small.
void bypassCache(int descriptor);

// Writes the file's dirty pages to its drive, and drops all its pages. Blocks for as long as that takes.
// Returns an errno, or 0.
int evict(const std::string& path);

}  // namespace io
