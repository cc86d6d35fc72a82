#include "check/numerics/library_calls.h"

#include <fmt/core.h>

#include <cstring>

#include "base/text.h"
#include "check/numerics/explain.h"
#include "check/objects.h"

namespace margay::check {
namespace {

using isa::Finiteness;

// The first of the worst elements of a region.
struct WorstElement {
  Finiteness value = Finiteness::kFinite;
  std::uint64_t offset = 0;  // in bytes

  bool operator==(const WorstElement&) const = default;
};

struct BeforeCall {
  std::vector<WorstElement> worst;  // for each effect
};

template <class Bits>
WorstElement scan(const sched::Effect& effect) {
  const ptx::Type type = isa::element_of(effect.element);
  const auto exponent = static_cast<Bits>(isa::infinity_bits(type));
  WorstElement worst;
  for (std::uint64_t row = 0; row < effect.extent.height * effect.extent.depth; ++row) {
    const std::uint64_t start = effect.region.row_offset(effect.extent, row);
    const std::byte* const bytes = effect.region.bytes() + start;
    for (std::uint64_t offset = 0; offset + sizeof(Bits) <= effect.extent.width; offset += sizeof(Bits)) {
      Bits bits = 0;
      std::memcpy(&bits, bytes + offset, sizeof bits);
      if ((bits & exponent) != exponent) continue;
      const Finiteness value = isa::finiteness(type, bits, sizeof bits);
      if (value > worst.value) worst = {value, start + offset};
      if (value == Finiteness::kNan) return worst;
    }
  }
  return worst;
}

bool holds_reals(const sched::Effect& effect) {
  return ptx::is_float(effect.element) && effect.fits();
}

WorstElement worst_of(const sched::Effect& effect) {
  if (!holds_reals(effect)) return {};
  if (effect.element == ptx::Type::kF64) return scan<std::uint64_t>(effect);
  return effect.element == ptx::Type::kF32 ? scan<std::uint32_t>(effect) : scan<std::uint16_t>(effect);
}

void pass_on_by_copy(const sched::Action& copy) {
  const memory::Allocation* const from = copy.effects[0].region.allocation.get();
  const memory::Allocation* const to = copy.effects[1].region.allocation.get();
  if (from == nullptr || to == nullptr) return;
  if (const ptx::Type type = ReportedInfinities::of(*from).type; ptx::is_float(type))
    ReportedInfinities::of(*to).type = type;
}

Finding explain_call(const sched::Operation& operation, const sched::Effect& output, WorstElement worst,
                     const sched::Effect* infinite_input) {
  const std::string inputs =
      infinite_input != nullptr ? fmt::format("an infinity in {}", infinite_input->argument) : "finite numbers";
  const std::uint64_t index = worst.offset * 8 / isa::element_bits(output.element);
  Finding finding{
      .kind = Kind::kNanProduced,
      .message = fmt::format("{} makes {} in {} from {}", operation.action.call, name_of(worst.value),
                             precision_of(output.element), inputs),
      .locations = {{"origin", Objects::place_of(operation),
                     fmt::format("writes it to number {} of {}", with_commas(index), output.argument)}},
      .hint =
          "scale the inputs down or give the result a wider type, and check that no matrix to solve with is singular"};
  if (infinite_input != nullptr) finding.hint = "inf - inf and 0 * inf are NaN: apply a mask of -inf after the call";
  Objects::of(*output.region.allocation).add_story_to(finding);
  return finding;
}

}  // namespace

void note_inputs(sched::Operation& operation) {
  const sched::Action& action = operation.action;
  if (action.flow == sched::Action::Flow::kCopy) return pass_on_by_copy(action);
  if (std::ranges::none_of(action.effects, holds_reals)) return;
  BeforeCall& before = operation.attachments.find_or_attach<BeforeCall>();
  for (const sched::Effect& effect : action.effects) before.worst.push_back(worst_of(effect));
}

bool check_outputs(sched::Operation& operation, Reporter& reporter) {
  const BeforeCall* const before = operation.attachments.find<BeforeCall>();
  if (before == nullptr) return false;
  const std::vector<sched::Effect>& effects = operation.action.effects;
  const sched::Effect* infinite_input = nullptr;
  bool follows_finding = false;
  for (std::size_t i = 0; i < effects.size(); ++i) {
    if (!effects[i].reads() || before->worst[i].value == Finiteness::kFinite) continue;
    if (before->worst[i].value == Finiteness::kNan) return false;
    infinite_input = &effects[i];
    follows_finding = follows_finding || ptx::is_float(ReportedInfinities::of(*effects[i].region.allocation).type);
  }

  bool made = false;
  for (std::size_t i = 0; i < effects.size(); ++i) {
    const sched::Effect& output = effects[i];
    const WorstElement worst = output.writes() ? worst_of(output) : WorstElement{};
    // A call may leave some of its output as it was.
    if (worst.value == Finiteness::kFinite || worst == before->worst[i]) continue;
    const bool is_new = !follows_finding && (infinite_input == nullptr || worst.value == Finiteness::kNan);
    if (is_new || follows_finding)
      ReportedInfinities::of(*output.region.allocation).type = isa::element_of(output.element);
    if (!is_new) continue;
    made = true;
    const Place& place = Objects::place_of(operation);
    reporter.report({.kind = Kind::kNanProduced, .first = place.code, .other = place.host_stack.hash()}, 1,
                    [&] { return explain_call(operation, output, worst, infinite_input); });
  }
  return made;
}

}  // namespace margay::check
