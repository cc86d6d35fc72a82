// The linker sends the core's own calls of operator new here. A std::bad_alloc that reached a destructor, a signal's
// handler or the program would look like the program's crash.
#include <new>

#include "base/out_of_memory.h"

extern "C" void* __real__Znwm(std::size_t bytes);

extern "C" void* __wrap__Znwm(std::size_t bytes) {
  try {
    return __real__Znwm(bytes);
  } catch (const std::bad_alloc&) {
    margay::refuse_for_lack_of_memory();
  }
}
