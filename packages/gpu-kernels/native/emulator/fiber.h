// Switches between stacks. swapcontext would also save the signal mask, which costs a system call each time.
#pragma once

#include <cstdint>

// Pushes the registers that a callee must keep, stores the stack pointer in `*from`, and pops them from stack `to`.
extern "C" void k3_switch_stack(void** from, void* to);

#ifdef __APPLE__
#define K3_SWITCH_STACK \
  ".text\n.p2align 4\n.globl _k3_switch_stack\n.private_extern _k3_switch_stack\n_k3_switch_stack:\n"
#else
#define K3_SWITCH_STACK ".text\n.p2align 4\n.globl k3_switch_stack\n.hidden k3_switch_stack\nk3_switch_stack:\n"
#endif

namespace k3::emulator {

#if defined(__x86_64__)
asm(K3_SWITCH_STACK R"(
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
)");
// Six registers, the return address, and a word that aligns the stack as a call would.
constexpr int frameWords = 8, returnWord = 6;
#elif defined(__aarch64__)
asm(K3_SWITCH_STACK R"(
  sub sp, sp, #160
  stp x19, x20, [sp, #0]
  stp x21, x22, [sp, #16]
  stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48]
  stp x27, x28, [sp, #64]
  stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #0]
  ldp x21, x22, [sp, #16]
  ldp x23, x24, [sp, #32]
  ldp x25, x26, [sp, #48]
  ldp x27, x28, [sp, #64]
  ldp x29, x30, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  add sp, sp, #160
  ret
)");
constexpr int frameWords = 20, returnWord = 11;
#else
#error "The emulator runs on x86-64 and arm64."
#endif

// A stack that enters `entry` when switched to. `top` is 16-byte aligned, and `entry` never returns.
inline void* newFiber(char* top, void (*entry)()) {
  uintptr_t* frame = reinterpret_cast<uintptr_t*>(top) - frameWords;
  for (int word = 0; word < frameWords; word++) frame[word] = 0;
  frame[returnWord] = reinterpret_cast<uintptr_t>(entry);
  return frame;
}

}  // namespace k3::emulator
