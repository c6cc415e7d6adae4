#include "mac-memory.h"

#ifdef __APPLE__
#include <libproc.h>
#include <mach/mach.h>

std::optional<io::MacMemory> io::macMemory() {
  static const mach_port_t host = mach_host_self();
  vm_statistics64_data_t pages;
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) != KERN_SUCCESS) return {};
  const uint64_t page = vm_kernel_page_size;
  // Pages that were read ahead count both as free and as file-backed.
  return MacMemory{page * (pages.free_count - pages.speculative_count), page * pages.external_page_count,
                   page * pages.purgeable_count, page * (pages.free_count + pages.active_count + pages.inactive_count)};
}

std::optional<uint64_t> io::macFootprint(int pid) {
  rusage_info_v0 usage;
  if (proc_pid_rusage(pid, RUSAGE_INFO_V0, reinterpret_cast<rusage_info_t*>(&usage)) != 0) return {};
  return usage.ri_phys_footprint;
}
#else
std::optional<io::MacMemory> io::macMemory() { return {}; }
std::optional<uint64_t> io::macFootprint(int) { return {}; }
#endif
