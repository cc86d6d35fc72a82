#include "check/races/sites.h"

#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "program/function.h"

namespace margay::check::races {
namespace {

using program::CodePlace;
using program::Instruction;

// What Record::site can hold. Only recursion makes so many places, and those past it go without their callers.
constexpr std::size_t kMostSitesWithCallers = 1 << 23;

bool is_in_library_kernel(CodePlace place) {
  while (place.caller != nullptr) place = *place.caller;
  const std::string name = plain_name(place.instruction->site->function->name());
  return is_algorithm_library(hostcode::owner_of(name, ""));
}

bool is_dead_result(const Instruction& instruction) {
  const program::Code& code = instruction.site->function->code();
  const std::uint32_t index = code.index_of(instruction);
  return std::ranges::any_of(code.registers, [&](const program::Code::Register& candidate) {
    return candidate.live_from == index && candidate.live_to == index &&
           candidate.row.register_offset() == instruction.operands[0].register_offset();
  });
}

bool is_only_returned(const Instruction& instruction) {
  const Instruction* const next = &instruction + 1;
  return next->kind == isa::Kind::kStore && next->frame_relative && next[1].kind == isa::Kind::kReturn;
}

// nvcc writes atom even when the result is not wanted, and leaves it to ptxas to make that a red. With -G the result
// comes back through the functions of CUDA's headers first.
bool result_is_used(CodePlace place) {
  const Instruction* producer = place.instruction;
  if (producer->kind != isa::Kind::kAtomic || producer->result_count == 0) return false;
  for (const CodePlace* call = place.caller; call != nullptr && is_only_returned(*producer); call = call->caller) {
    producer = call->instruction + 1;
    if (producer->kind != isa::Kind::kLoad || !producer->frame_relative) return true;
  }
  return !is_dead_result(*producer);
}

// A loop that also stores through volatile is taken to be computing, not waiting.
bool is_in_polling_loop(const Instruction& instruction) {
  const program::Code& code = instruction.site->function->code();
  const std::uint32_t index = code.index_of(instruction);
  return std::ranges::any_of(code.loops, [&](const program::Loop& loop) {
    if (!loop.may_poll || index < loop.header || index > loop.latch) return false;
    return std::none_of(&code.instructions[loop.header], &code.instructions[loop.latch], [](const Instruction& other) {
      return other.kind == isa::Kind::kStore && other.memory.order == isa::Order::kVolatile;
    });
  });
}

}  // namespace

const SiteTraits& AccessSite::traits() const {
  return lazy_traits.get([&] {
    auto found = std::make_unique<SiteTraits>();
    const std::vector<program::SourceFrame> frames = program::source_frames(place);
    found->in_library_kernel = is_in_library_kernel(place);
    found->in_library = program::is_inside(place, hostcode::is_header_library);
    found->user_frame = program::user_frame(place);
    found->has_lines = std::ranges::any_of(frames, [](const auto& frame) { return !frame.file.empty(); });
    if (!found->has_lines) found->in_library = found->in_library_kernel;
    found->polls = is_in_polling_loop(*place.instruction);
    return found;
  });
}

const AccessSite& AccessSites::intern(CodePlace place) {
  const std::lock_guard lock(mutex_);
  if (sites_.size() >= kMostSitesWithCallers) place.caller = nullptr;
  const AccessSite*& known = by_place_[place];
  if (known != nullptr) return *known;
  AccessSite& site = sites_.emplace_back();
  site.id = sites_.size();
  site.place = place;
  site.result_is_used = result_is_used(place);
  known = &site;
  return site;
}

const AccessSite& AccessSites::at(std::uint32_t id) const {
  const std::lock_guard lock(mutex_);
  return sites_[id - 1];
}

}  // namespace margay::check::races
