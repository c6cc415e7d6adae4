// What macOS tells of memory only through system calls. Elsewhere both give undefined.
#pragma once

#include "arguments.h"

#ifdef __APPLE__
#include <libproc.h>
#include <mach/mach.h>
#endif

namespace io {

// In bytes. `pageable` is all that is neither wired nor compressed.
inline Napi::Value macMemory(const Napi::CallbackInfo& info) {
#ifdef __APPLE__
  static const mach_port_t host = mach_host_self();
  vm_statistics64_data_t pages;
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) == KERN_SUCCESS) {
    const double page = vm_kernel_page_size;
    auto bytes = Napi::Object::New(info.Env());
    // Pages that were read ahead count both as free and as file-backed.
    bytes["free"] = page * (pages.free_count - pages.speculative_count);
    bytes["fileBacked"] = page * pages.external_page_count;
    bytes["purgeable"] = page * pages.purgeable_count;
    bytes["pageable"] = page * (pages.free_count + pages.active_count + pages.inactive_count);
    return bytes;
  }
#endif
  return info.Env().Undefined();
}

// A process's phys_footprint. Unlike its resident set, that has Metal's buffers and its compressed pages.
inline Napi::Value macFootprint(const Napi::CallbackInfo& info) {
  [[maybe_unused]] const int pid = arguments::whole(info[0], "pid", 1, INT32_MAX);
#ifdef __APPLE__
  if (rusage_info_v0 usage; proc_pid_rusage(pid, RUSAGE_INFO_V0, reinterpret_cast<rusage_info_t*>(&usage)) == 0) {
    return Napi::Number::New(info.Env(), usage.ri_phys_footprint);
  }
#endif
  return info.Env().Undefined();
}

}  // namespace io
