#include "check/indices/index_checker.h"

#include <fmt/core.h>

#include <atomic>

#include "base/text.h"
#include "check/indices/exact_index.h"
#include "check/objects.h"
#include "check/tag_tracker.h"
#include "check/trial.h"

namespace margay::check {
namespace {

using program::Instruction;
using Stage = ExactIndex::Stage;

// The least in which an undivided index can overflow: that is the sum in (low + high) / 2, over bytes.
constexpr std::uint64_t kLargeAllocation = std::uint64_t{1} << 30;

constexpr const char* kWidenFirst =
    "compute the index in 64 bits from its first product on, as in (size_t)row * width + column: widening the result "
    "comes too late";

// An access whose index has overflowed.
struct Overflow {
  Location wrap;
  Address actual;
  Address exact;
  const memory::Allocation* meant;
};

class IndexChecker final : public TagTracker<ExactIndex> {
 public:
  explicit IndexChecker(Reporter& reporter) : reporter_(reporter) {}

  static std::optional<Overflow> overflow_of(const exec::Warp& warp, const Instruction& access, unsigned lane) {
    const isa::Kind kind = access.kind;
    if (kind != isa::Kind::kLoad && kind != isa::Kind::kStore && kind != isa::Kind::kAtomic) return std::nullopt;
    const ExactIndex* const index = tag_of(warp, access.source(0), lane);
    if (index == nullptr || index->stage == Stage::kUnknown || index->stage == Stage::kTopBits) return std::nullopt;
    const std::uint64_t actual = access.source(0).get(warp.registers(), lane) + access.displacement;
    const isa::S128 exact = index->value + access.displacement;
    // What wraps downwards is a compiler's way to a remainder, or a difference of unsigned numbers.
    if (exact <= actual || exact > UINT64_MAX) return std::nullopt;
    const auto* meant =
        warp.environment().translations.find(0, static_cast<std::uint64_t>(exact), access.memory.bytes());
    if (meant == nullptr) return std::nullopt;
    Place place = Place::of(warp, access, lane);
    place.code = index->wrap->place;
    return Overflow{{"overflow", std::move(place), index->wrap->describe()},
                    Address(actual),
                    Address(static_cast<std::uint64_t>(exact)),
                    meant->allocation};
  }

  void on_allocate(const memory::AllocationPtr& allocation) override {
    if (allocation->size >= kLargeAllocation) ++large_allocations_;
  }

  void on_release(const memory::AllocationPtr& allocation) override {
    if (allocation->size >= kLargeAllocation) --large_allocations_;
  }

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) override {
    if (work.kind() != sched::WorkKind::kGrid) return;
    program::Watches& watches = static_cast<sched::Grid&>(work).watches;
    watches |= program::kWatchWrapBeforeDivision;
    if (large_allocations_ > 0) watches |= program::kWatchWrap;
  }

  void on_watch(exec::Warp& warp, const Instruction& instruction, LaneMask lanes) override {
    if ((instruction.watches & program::kWatchWrap) == 0) return;
    for (const unsigned lane : Lanes(lanes)) {
      // follow() has just carried an earlier wrap through this instruction.
      if (tag_of(warp, instruction.operands[0], lane) != nullptr) continue;
      Wrap wrap{warp.place_of(instruction)};
      for (unsigned i = 0; i < instruction.source_count(); ++i)
        wrap.sources[i] = instruction.source(i).get(warp.registers(), lane);
      set_tag(warp, instruction.operands[0], lane, exact_result_of(wrap));
    }
  }

 private:
  std::vector<Tagged> follow(exec::Warp& warp, const Instruction& instruction, LaneMask active) override {
    std::vector<Tagged> results;
    std::vector<IndexSource> sources(instruction.source_count());
    for (const unsigned lane : Lanes(tagged_sources(warp, instruction) & active)) {
      check_access(warp, instruction, lane);
      for (unsigned i = 0; i < sources.size(); ++i) {
        const isa::Operand& source = instruction.source(i);
        sources[i] = {static_cast<std::uint64_t>(lane_bits(source, warp.registers(), lane)), source.lane_bytes(),
                      tag_of(warp, source, lane)};
      }
      const std::optional<ExactIndex> exact = exact_result_of(instruction, sources);
      for (unsigned i = 0; exact && i < instruction.result_count; ++i) results.push_back({i, lane, *exact});
    }
    return results;
  }

  // One that lands outside is the memory checker's to report.
  void check_access(exec::Warp& warp, const Instruction& access, unsigned lane) {
    const std::optional<Overflow> overflow = overflow_of(warp, access, lane);
    if (!overflow || !overflow->meant->contains(overflow->actual, access.memory.bytes())) return;
    reporter_.report({.kind = Kind::kIndexOverflow, .first = overflow->wrap.place.code}, 1, [&] {
      const Object& object = Objects::of(*overflow->meant);
      const std::string role = access.kind == isa::Kind::kLoad ? "read" : "write";
      const std::string label =
          fmt::format("{}s at offset {} rather than {}", role, with_commas(overflow->actual - object.address),
                      with_commas(overflow->exact - object.address));
      Finding finding{.kind = Kind::kIndexOverflow,
                      .message = fmt::format("an index overflowed 32 bits, so a {} goes to the wrong place in {}", role,
                                             object.describe()),
                      .locations = {overflow->wrap, {role, Place::of(warp, access, lane), label}},
                      .hint = kWidenFirst};
      object.add_story_to(finding);
      return finding;
    });
  }

  Reporter& reporter_;
  std::atomic<std::uint64_t> large_allocations_ = 0;
};

}  // namespace

std::unique_ptr<sched::Tool> make_index_checker(const Context& context) {
  return std::make_unique<IndexChecker>(context.reporter);
}

void add_overflow_to(Finding& finding, const exec::Warp& warp, const Instruction& access, unsigned lane) {
  const std::optional<Overflow> overflow = IndexChecker::overflow_of(warp, access, lane);
  if (!overflow) return;
  const Object& object = Objects::of(*overflow->meant);
  finding.message += ", because its index overflowed 32 bits";
  finding.locations.insert(finding.locations.begin() + finding.identifying, overflow->wrap);
  finding.details.push_back(fmt::format("without the overflow it would be at offset {} of {}",
                                        with_commas(overflow->exact - object.address), object.describe()));
  finding.hint = kWidenFirst;
}

}  // namespace margay::check
