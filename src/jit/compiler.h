// Decides when a function is worth compiling, and gets its machine code from the cache or from the helper.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <semaphore>

#include "jit/cache.h"
#include "jit/jit.h"
#include "jit/machine_code.h"
#include "jit/plan.h"
#include "program/function.h"

namespace margay::jit {

// A function, for warps of one layout and one set of watches.
struct Variant {
  enum class Stage : std::uint8_t { kCold, kBusy, kNotInCache, kSettled };

  // Null until `plan` and `code` are there.
  std::atomic<MachineFunction> run = nullptr;
  std::atomic<std::uint64_t> heat = 0;
  std::atomic<Stage> stage = Stage::kCold;
  std::unique_ptr<Plan> plan;
  std::optional<MachineCode> code;

  ArgumentSamples arguments;
  // Takes over once a guess at the arguments has been wrong, and guesses nothing.
  std::unique_ptr<Variant> general;
  std::atomic<bool> has_guessed_wrong = false;

  static Variant& of(const program::Function& function, const Target& target);
};

// Shared by all workers.
class Compiler : public std::enable_shared_from_this<Compiler> {
 public:
  explicit Compiler(Options options);

  const Options& options() const { return options_; }

  // The interpreter has spent this much more of its budget in the function. `warp`, if any, is in it now.
  void warm(const program::Function& function, const Target& target, std::uint64_t budget, const exec::Warp* warp);

 private:
  struct Job;

  std::optional<Job> prepare(const program::Function& function, const Target& target, Variant& variant) const;
  void compile(const Job& job);
  void install(const Job& job, std::string_view image, std::string_view how) const;
  void give_up(std::string_view name, std::string_view reason) const;

  Options options_;
  Cache cache_;
  std::string identity_;  // of the helper
  std::counting_semaphore<> helpers_;
};

}  // namespace margay::jit
