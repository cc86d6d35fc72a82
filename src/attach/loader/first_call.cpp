#include "attach/loader/first_call.h"

#include <dlfcn.h>

#include <atomic>

#include "attach/loader/without_core.h"
#include "attach/slot.h"

namespace margay::attach {
namespace {

using Bind = decltype(&margay_bind);

// The core goes into the program's own namespace, to share its heap, threads and standard output, but locally, so that
// its symbols meet none of the program's.
Bind load_core() {
  void* core = dlmopen(LM_ID_BASE, beside_audit_library(kCoreLibrary).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* bind = core != nullptr ? dlsym(core, "margay_bind") : nullptr;
  if (bind == nullptr) give_up(std::string("cannot load the emulator: ") + dlerror());
  return reinterpret_cast<Bind>(bind);
}

}  // namespace

extern "C" [[gnu::used]] void* margay_bind_slot(Slot* slot) {
  // No lock, since a caller may hold the loader's. Threads that race get the same answers.
  static constinit std::atomic<Bind> bind = nullptr;
  if (bind == nullptr) bind = load_core();
  void* target = bind.load()(slot);
  std::atomic_ref(slot->target).store(target);
  return target;
}

// Seven pushes and the return address leave the stack aligned for a call.
asm(R"(
  .pushsection .text
  .globl margay_first_call
  .hidden margay_first_call
  .type margay_first_call, @function
margay_first_call:
  .cfi_startproc
  .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
    push %\register
    .cfi_adjust_cfa_offset 8
  .endr
  sub $128, %rsp
  .cfi_adjust_cfa_offset 128
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, \n*16(%rsp)
  .endr

  mov %r11, %rdi
  call margay_bind_slot
  mov %rax, %r11

  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups \n*16(%rsp), %xmm\n
  .endr
  add $128, %rsp
  .cfi_adjust_cfa_offset -128
  .irp register, r9, r8, rcx, rdx, rsi, rdi, rax
    pop %\register
    .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc
  .size margay_first_call, . - margay_first_call
  .popsection
)");

}  // namespace margay::attach
