// What a worker lends to the blocks that it runs.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "exec/observer.h"
#include "exec/tier.h"
#include "memory/translation_cache.h"

namespace margay::exec {

class BuiltinCall;
class Dismissals;
class PolledWords;
class WarpPool;
struct Launch;

// Chooses which of a block's warps runs next, and for how many instructions that are not plain arithmetic.
class WarpPolicy {
 public:
  struct Turn {
    unsigned warp;
    std::int32_t budget;
  };
  virtual ~WarpPolicy() = default;
  virtual Turn choose(const Block& block, std::uint32_t runnable_warps) = 0;
};

// A function that the device runtime provides, such as vprintf.
struct Builtin {
  std::string_view name;
  void (*run)(BuiltinCall&);
};
using BuiltinFinder = const Builtin* (*)(std::string_view name);

class Environment {
 public:
  Environment(memory::AddressSpace& address_space, std::vector<Observer*> watching, BuiltinFinder finder);
  virtual ~Environment();
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;

  // Never the same twice.
  virtual std::uint64_t now_ns() = 0;
  // A warp sleeps, so a virtual clock may jump.
  virtual void pass_time(std::uint64_t /*ns*/) {}
  // Sees to it that a cluster of a running grid never starts, and gives its rank. It may always decline.
  virtual std::optional<std::uint64_t> cancel_cluster(Launch& /*launch*/) { return std::nullopt; }

  bool observed() const { return !observers.empty(); }

  memory::AddressSpace& space;
  memory::TranslationCache translations;
  const std::vector<Observer*> observers;
  const BuiltinFinder find_builtin;
  WarpPolicy* warp_policy = nullptr;    // null: in turn, each until it waits
  std::unique_ptr<Tier> tier;           // null: the interpreter alone
  PolledWords* polled_words = nullptr;  // if set, is told of the interpreter's strong accesses
  bool slice_is_over = false;           // a built-in asks that the block stop after the call, as if out of budget
  const std::unique_ptr<WarpPool> pool;
  const std::unique_ptr<Dismissals> dismissals;  // null unless there are several observers
};

}  // namespace margay::exec
