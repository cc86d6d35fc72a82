#include "jit/compiler.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <chrono>

#include "base/diagnostics.h"
#include "base/text.h"
#include "jit/helper.h"
#include "jit/translate/translate.h"
#include "sched/threads.h"

namespace margay::jit {
namespace {

using Stage = Variant::Stage;
using Variants = std::array<std::array<Variant, kLayouts>, program::kWatchSets>;

// A unit of budget takes the interpreter some tens of nanoseconds.
struct Threshold {
  std::uint64_t fixed;
  std::uint64_t per_instruction;

  bool is_reached(std::uint64_t heat, std::size_t instructions) const {
    return heat >= fixed + (per_instruction * instructions);
  }
};
// About what the translation itself costs, which the worker does.
constexpr Threshold kWorthLookingUp{20'000, 200};
// A fraction of what compiling costs, since that is on another thread and is kept for later runs.
constexpr Threshold kWorthCompiling{400'000, 2'000};
// Compiling a larger function takes minutes, while others wait. Thrust's sort kernels come to 5 MB of IR.
constexpr std::size_t kMostInstructions = 30'000;
constexpr std::size_t kMostModuleBytes = std::size_t{8} << 20;
// So that a small callee need not wait for its large caller.
constexpr unsigned kLeastHelpers = 2;

const std::shared_ptr<void>& variants_of(const program::Function& function) {
  return function.compiled.get([] { return std::make_unique<std::shared_ptr<void>>(std::make_shared<Variants>()); });
}

Variant& first_variant(const program::Function& function, const Target& target) {
  Variants& variants = *static_cast<Variants*>(variants_of(function).get());
  return variants[target.watches][static_cast<std::size_t>(target.layout)];
}

// A warp that waits at a barrier keeps its rows as one plan has them, so that plan must stay in use.
bool may_be_replaced(const program::Code& code) {
  return std::ranges::count(code.instructions, isa::Kind::kBarrier, &program::Instruction::kind) == 0;
}

std::string identify(const std::string& path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  return fmt::format("{} {}", status.st_size, status.st_mtime);
}

}  // namespace

// It refers to nothing of the function, since its thread is detached.
struct Compiler::Job {
  std::shared_ptr<Variant> variant;
  std::string name;
  std::string level;
  std::string module;
  std::string key;
  std::chrono::steady_clock::time_point start;
};

Variant& Variant::of(const program::Function& function, const Target& target) {
  Variant& first = first_variant(function, target);
  return first.has_guessed_wrong.load(std::memory_order_acquire) ? *first.general : first;
}

Compiler::Compiler(Options options)
    : options_(std::move(options)),
      cache_(options_.cache_folder),
      identity_(identify(options_.compiler)),
      helpers_(std::max(kLeastHelpers, sched::usable_cores() / 2)) {}

void Compiler::warm(const program::Function& function, const Target& target, std::uint64_t budget,
                    const exec::Warp* warp) {
  Variant& variant = Variant::of(function, target);
  Stage stage = variant.stage;
  if (stage == Stage::kBusy && options_.eager) variant.stage.wait(stage);
  if (stage == Stage::kBusy || stage == Stage::kSettled) return;
  if (warp != nullptr) variant.arguments.take(*warp);
  const std::uint64_t heat = variant.heat += budget;
  const std::size_t size = function.code().instructions.size();
  const bool compiles = options_.eager || kWorthCompiling.is_reached(heat, size);
  if (!compiles && !(stage == Stage::kCold && kWorthLookingUp.is_reached(heat, size))) return;
  if (!variant.stage.compare_exchange_strong(stage, Stage::kBusy)) return warm(function, target, 0, nullptr);

  stage = Stage::kSettled;
  if (std::optional<Job> job = prepare(function, target, variant)) {
    if (const std::optional<std::string> image = cache_.find(job->key)) {
      install(*job, *image, "found in the cache");
    } else if (!compiles) {
      stage = Stage::kNotInCache;
    } else if (options_.eager) {
      compile(*job);
    } else {
      sched::start_thread("jit", [self = shared_from_this(), work = std::move(*job)] { self->compile(work); }).detach();
    }
  }
  variant.stage = stage;
  variant.stage.notify_all();
}

std::optional<Compiler::Job> Compiler::prepare(const program::Function& function, const Target& target,
                                               Variant& variant) const {
  const auto exceeds = [&](std::size_t count, std::size_t most, std::string_view what) {
    if (count > most)
      give_up(plain_name(function.name()), fmt::format("it has {} {}, and the limit is {}", count, what, most));
    return count > most;
  };
  if (exceeds(function.code().instructions.size(), kMostInstructions, "instructions")) return std::nullopt;
  Job job{.variant = {variants_of(function), &variant},
          .name = plain_name(function.name()),
          .level = target.avx512 ? "avx512" : "avx2",
          .start = std::chrono::steady_clock::now()};
  Plan& plan = *(job.variant->plan = std::make_unique<Plan>(function.code(), target));
  if (exceeds(plan.flow.blocks().size(), kMostBlocks, "basic blocks")) return std::nullopt;
  if (&variant == &first_variant(function, target) && may_be_replaced(function.code()))
    plan.arguments = variant.arguments.guess();
  if (plan.arguments.uniform != 0) variant.general = std::make_unique<Variant>();
  job.module = translate(function, plan);
  if (exceeds(job.module.size(), kMostModuleBytes, "bytes of LLVM IR")) return std::nullopt;
  job.key = Cache::key_for(fmt::format("{} {} {}", identity_, job.level, job.module));
  return job;
}

void Compiler::compile(const Job& job) {
  std::string image;
  helpers_.acquire();
  try {
    const std::string variable = options_.library_path.empty() ? "" : "LD_LIBRARY_PATH=" + options_.library_path;
    image = run_helper({options_.compiler, job.level, options_.cache_folder, job.key}, variable, job.module);
  } catch (const Error& error) {
    give_up(job.name, error.what());
  }
  helpers_.release();
  if (!image.empty()) install(job, image, "compiled");
}

void Compiler::install(const Job& job, std::string_view image, std::string_view how) const try {
  job.variant->run = job.variant->code.emplace(image).function();
  if (!options_.verbose) return;
  const auto elapsed =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - job.start);
  remark(fmt::format("jit: {}: {} in {} ms, {}", job.name, how, elapsed.count(), counted(image.size(), "byte")));
} catch (const Error& error) {
  give_up(job.name, error.what());
}

// The interpreter gives the same results, so a clean run stays silent.
void Compiler::give_up(std::string_view name, std::string_view reason) const {
  const std::string message = fmt::format("jit: {} stays in the interpreter: {}", name, reason);
  if (options_.eager) refuse(message);
  if (options_.verbose) remark(message);
}

}  // namespace margay::jit
