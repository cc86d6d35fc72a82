// The linked, lowered and compiled code that a module runs. It is the costly part of a module, so it is used again.
//
// One that is unloaded waits for the next load of the same PTX, in any context of its device, and then gets fresh
// variables at the old addresses; under check, only if it has none. Contexts that exist together share the code too, if
// it has no variables and launches nothing. The few that were unloaded last are kept and the rest freed, unless there
// are tools, which point into them.
#pragma once

#include "device/code.h"
#include "program/program.h"

namespace margay::device {

// The storage that all modules of a library share for its __managed__ variables.
using ManagedVariables = std::map<std::string, memory::AllocationPtr, std::less<>>;

class LoadedProgram : public std::enable_shared_from_this<LoadedProgram> {
 public:
  struct Linked;

  // Throws Error if the code does not link.
  static std::shared_ptr<LoadedProgram> load(const Code& code, int device, const ManagedVariables& managed);
  // With `is_guest`, another has the program's own kernels.
  LoadedProgram(std::shared_ptr<Linked> linked, bool is_guest) : linked_(std::move(linked)), is_guest_(is_guest) {}

  const program::Program& program() const;
  // Its `needs` are this module's to change. Null if there is none of that name.
  program::Kernel* find_kernel(std::string_view name);
  // Releases all variables but the managed ones. None of its kernels may be running.
  void unload();

 private:
  struct Found {
    program::Kernel* kernel;
    card::KernelNeeds as_built;
    std::unique_ptr<program::Kernel> copy;  // a guest's
  };

  static std::shared_ptr<LoadedProgram> take_unloaded(const Code& code, int device, const ManagedVariables& managed);
  void release_variables() const;

  const std::shared_ptr<Linked> linked_;
  const bool is_guest_;
  std::map<std::string, Found, std::less<>> kernels_;
};

}  // namespace margay::device
