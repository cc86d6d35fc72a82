// Lets gdb see device memory. Nothing is mapped at device addresses, so that the host faults on them. For as long as
// gdb evaluates one expression, a copy of the bytes is put there, which the host still may not touch but a tracer may.
#pragma once

#include <functional>

#include "memory/address_space.h"

namespace margay::debug {

class Mirror {
 public:
  Mirror() = default;
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror();

  // The part of an allocation that lies around `address`. Throws Error.
  void show(const memory::AddressSpace& space, Address address);
  // Takes it all away, and keeps what gdb has changed. `before_change` is as Scope's.
  void take_back(const std::function<void()>& before_change);

 private:
  struct Part {
    memory::AllocationPtr allocation;
    Address address;
    std::uint64_t size;
  };

  void unmap();

  std::vector<Part> parts_;
};

}  // namespace margay::debug
