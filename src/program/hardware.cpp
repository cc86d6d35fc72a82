#include "program/hardware.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/mutex.h"
#include "base/text.h"
#include "isa/decode.h"
#include "isa/features.h"
#include "program/program.h"
#include "program/source.h"

namespace margay::program {
namespace {

constexpr auto kUnsupportedDevSideSync = static_cast<Status>(225);
constexpr unsigned kCapabilityWithoutCdp1 = 90;

// Measured on an H100: it runs a CDP1 build by the rules of CDP2, unless the build waits for its children.
std::optional<Failure> missing_device_synchronize(const Kernel& kernel, const card::Card& card) {
  const auto waits = [](const Function* function) {
    const std::string_view name = function->name();
    return !function->is_defined() && (name == "cudaDeviceSynchronize" || name.starts_with("__cudaDeviceSynchronize"));
  };
  if (card.cdp1 || std::ranges::none_of(kernel.reachable, waits)) return std::nullopt;
  constexpr std::string_view kFeature = "cudaDeviceSynchronize on the device is legacy dynamic parallelism (CDP1)";
  return Failure{kUnsupportedDevSideSync,
                 card.capability < kCapabilityWithoutCdp1
                     ? fmt::format("{}, which the profile `{}` turns off", kFeature, card.id)
                     : fmt::format("{}, which needs a compute capability below {}; the {} has {}", kFeature,
                                   card::capability_text(kCapabilityWithoutCdp1), card.short_name,
                                   card::capability_text(card.capability)),
                 "build without -DCUDA_FORCE_CDP1_IF_SUPPORTED, and move what follows each wait into a tail launch"};
}

// Looks at the text first, so that functions without matrix instructions are not lowered before they are called.
bool may_use_tensor_cores(const Function& function) {
  return function.is_defined() && isa::may_use_tensor_cores(*function.syntax().body);
}

std::optional<Failure> missing_tensor_cores(const Kernel& kernel, const card::Card& card) {
  for (const Function* function : kernel.reachable) {
    if (!may_use_tensor_cores(*function)) continue;
    for (const Instruction& instruction : function->code().instructions) {
      const Site& site = *instruction.site;
      if (site.hardware != isa::Hardware::kTensorCores || (card.tensor_cores && card.capability >= site.capability))
        continue;
      const std::string use =
          fmt::format("the matrix product at {} needs tensor cores", to_string(user_frame({&instruction})));
      return Failure{
          Status::kNoKernelImageForDevice,
          card.capability < site.capability ? card::capability_gap(card, use + " of", site.capability)
                                            : fmt::format("{}, which the {} lacks", use, card.short_name),
          "give older cards a kernel with ordinary arithmetic, and choose by cudaDevAttrComputeCapabilityMajor"};
    }
  }
  return std::nullopt;
}

// Libraries such as CUB choose their instructions by __CUDA_ARCH__, so a build for an older card would have others.
// The toolkit's intrinsics have nothing to fall back on.
bool is_users_choice(const Instruction& instruction) {
  const auto is_intrinsic = [](const SourceFrame& frame) {
    const std::string name(base_name(frame.file));
    return name.starts_with("sm_") || name.starts_with("device_") || name == "cuda_fp16.hpp";
  };
  const std::vector<SourceFrame> frames = source_frames(instruction);
  const auto caller = std::ranges::find_if_not(frames, is_intrinsic);
  // With -G an intrinsic is a function of its own, and its callers are unknown.
  return caller != frames.end() && is_user_frame(*caller);
}

std::optional<Failure> missing_instruction(const Kernel& kernel, const card::Card& card) {
  for (const Function* function : kernel.reachable) {
    if (!function->is_defined() || function->unit().module().target <= card.capability) continue;
    for (const Instruction& instruction : function->code().instructions) {
      const ptx::Instruction* const written = instruction.site->written;
      const std::optional<isa::Feature> feature = written != nullptr ? isa::feature_of(*written) : std::nullopt;
      if (!feature || feature->capability <= card.capability || !is_users_choice(instruction)) continue;
      const std::string use = fmt::format("{} at {} needs", feature->name, to_string(user_frame({&instruction})));
      return Failure{
          Status::kNoKernelImageForDevice, card::capability_gap(card, use, feature->capability),
          "give older cards another way under #if __CUDA_ARCH__, and build for the oldest card that you can"};
    }
  }
  return std::nullopt;
}

}  // namespace

const std::optional<Failure>& missing_hardware(const Kernel& kernel, const card::Card& card) {
  static Mutex mutex;
  static std::map<const Kernel*, std::optional<Failure>> answers;
  static thread_local const decltype(answers)::value_type* last = nullptr;
  if (last != nullptr && last->first == &kernel) return last->second;

  const Lock lock(mutex);
  auto answer = answers.find(&kernel);
  if (answer == answers.end()) {
    std::optional<Failure> failure = missing_device_synchronize(kernel, card);
    if (!failure) failure = missing_tensor_cores(kernel, card);
    if (!failure) failure = missing_instruction(kernel, card);
    answer = answers.emplace(&kernel, std::move(failure)).first;
  }
  last = &*answer;
  return last->second;
}

}  // namespace margay::program
