// Python's frames in host stacks.
//
// A CUDA call is often made without the interpreter's lock and under a lock of the framework's, so taking the former
// could deadlock. It is not needed: a thread's own frames cannot change while it is in the call. They are read in
// place, as an outside profiler reads them, and only with functions that Python's own fault handler may call.
#pragma once

namespace margay::python {

// Does nothing in a process that is not Python.
void watch_interpreter();

}  // namespace margay::python
