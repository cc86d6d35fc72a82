#include "hostcode/activations.h"

#include <unwind.h>

namespace margay::hostcode {
namespace {

constexpr int kFramePointerRegister = 6;  // in DWARF's numbering

_Unwind_Reason_Code add_activation(_Unwind_Context* context, void* argument) {
  auto& found = *static_cast<std::vector<Activation>*>(argument);
  const std::uintptr_t next = _Unwind_GetIP(context);
  if (next == 0) return _URC_END_OF_STACK;
  // What the unwinder calls this frame's CFA is that of the function which it has called.
  const std::uintptr_t bottom = _Unwind_GetCFA(context);
  if (!found.empty()) {
    found.back().top = bottom;
    found.back().caller = next - 1;
  }
  found.push_back({.call = next - 1,
                   .function = _Unwind_GetRegionStart(context),
                   .bottom = bottom,
                   .top = bottom,
                   .frame_pointer = _Unwind_GetGR(context, kFramePointerRegister)});
  return _URC_NO_REASON;
}

}  // namespace

std::vector<Activation> activations() {
  std::vector<Activation> found;
  _Unwind_Backtrace(add_activation, &found);
  return found;
}

}  // namespace margay::hostcode
