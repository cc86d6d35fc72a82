#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "check/numerics/explain.h"
#include "check/numerics/library_calls.h"
#include "check/numerics/numerics_checker.h"
#include "check/objects.h"
#include "check/tag_tracker.h"
#include "check/trial.h"
#include "exec/access.h"
#include "isa/warp.h"

namespace margay::check {
namespace {

using exec::Access;
using exec::Warp;
using isa::Finiteness;
using program::Instruction;

struct NonFinite {
  std::shared_ptr<const Birth> birth;  // null if it was loaded from where it had been reported
  ptx::Type type = ptx::Type::kF32;    // as it now is
  Finiteness value = Finiteness::kFinite;
};

// By offset in local or shared memory, for every second byte.
struct StoredTags {
  std::unordered_map<std::uint64_t, NonFinite> tags;
};

// What bits that hold numbers of this type hold at worst. A double may travel as two words, of which the upper one
// counts.
Finiteness worst_in(ptx::Type type, isa::Bits128 bits, unsigned bytes) {
  if (type == ptx::Type::kF64 && bytes == 4) return isa::finiteness(type, static_cast<std::uint64_t>(bits) << 32, 8);
  const Finiteness low = isa::finiteness(type, static_cast<std::uint64_t>(bits), std::min(bytes, 8U));
  return bytes > 8 ? std::max(low, isa::finiteness(type, static_cast<std::uint64_t>(bits >> 64), 8)) : low;
}

// The type of the result, if the instruction says that it is a real number.
std::optional<ptx::Type> real_result_type(const Instruction& instruction) {
  const program::Site& site = *instruction.site;
  if ((instruction.watches & program::kWatchNonFinite) != 0) return site.watch.real;
  const std::optional<ptx::Type> type = site.operation.type;
  return type && ptx::is_float(*type) && site.flow == isa::Flow::kCompute ? type : std::nullopt;
}

// 0 * inf is a NaN too, so with all other sources zero a product of matrices is finite only if this source is.
bool has_finite_matrices(const Instruction& product, std::byte* registers, LaneMask lanes) {
  const unsigned last_source = product.operand_count - 1;  // the member mask
  for (unsigned kept = last_source; kept-- > product.result_count;) {
    Trial trial(product, registers);
    for (unsigned i = product.result_count; i < last_source; ++i) {
      for (const unsigned lane : Lanes(i != kept ? kAllLanes : 0)) trial.put(i, lane, 0);
    }
    trial.run(kAllLanes);
    for (unsigned i = 0; i < product.result_count; ++i) {
      for (const unsigned lane : Lanes(lanes)) {
        const unsigned bytes = product.operands[i].lane_bytes();
        if (worst_in(product.site->watch.real, trial.get(i, lane), bytes) != Finiteness::kFinite) return false;
      }
    }
  }
  return true;
}

bool is_unwatched(const Instruction& instruction) {
  if (instruction.kind == isa::Kind::kWarpgroupProduct || instruction.kind == isa::Kind::kTensorMemory) return true;
  using enum isa::Op;
  const isa::Operation& operation = instruction.site->operation;
  const bool is_basic = operation.op == kAdd || operation.op == kSub || operation.op == kMul || operation.op == kFma;
  // .f32x2 is the one type of 8 bytes that no register has.
  return is_basic && !operation.type && instruction.operands[0].lane_bytes() == 8;
}

// The registers that an access moves, and where their bytes lie in it.
struct MovedRegister {
  const isa::Operand* row;
  std::uint32_t first_byte;
  std::uint32_t bytes;
};

std::vector<MovedRegister> registers_moved_by(const Access& access) {
  const Instruction& instruction = *access.instruction;
  const isa::Kind kind = instruction.kind;
  const bool is_matrix = kind == isa::Kind::kMatrixMemory;
  if (!is_matrix && kind != isa::Kind::kLoad && kind != isa::Kind::kStore && kind != isa::Kind::kAtomic) return {};
  const isa::Operand* data = access.kind == exec::AccessKind::kRead ? instruction.operands : &instruction.source(1);
  const std::uint32_t size = is_matrix ? data->lane_bytes() : instruction.memory.element_bytes;
  std::vector<MovedRegister> moved;
  for (std::uint32_t byte = 0; byte < access.bytes; byte += size)
    moved.push_back({data + ((access.first_byte + byte) / size), byte, std::min(size, access.bytes)});
  return moved;
}

isa::Bits128 bits_in_memory(const Access& access, unsigned lane, const MovedRegister& moved) {
  isa::Bits128 bits = 0;
  for (std::uint32_t byte = 0; byte < moved.bytes; ++byte)
    bits |= isa::Bits128{static_cast<std::uint8_t>(*access.at(lane, moved.first_byte + byte))} << (8 * byte);
  return bits;
}

class NanChecker final : public TagTracker<NonFinite> {
 public:
  explicit NanChecker(Reporter& reporter) : reporter_(reporter) {}

  void on_allocate(const memory::AllocationPtr& allocation) override {
    allocation->attachments.find_or_attach<ReportedInfinities>();
  }

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) override {
    if (work.kind() == sched::WorkKind::kGrid) static_cast<sched::Grid&>(work).watches |= program::kWatchNonFinite;
  }

  void on_operation(sched::Operation& operation) override { note_inputs(operation); }
  void on_operation_end(sched::Operation& operation) override {
    if (check_outputs(operation, reporter_)) any_made_ = true;
  }

  void on_block_start(exec::Block& block) override {
    forget(block.attachments);
    if (block.rank() != 0 || std::ranges::none_of(block.launch().kernel().function.code().instructions, is_unwatched))
      return;
    if (has_met_unwatched_.exchange(true)) return;
    reporter_.caveat("unwatched arithmetic",
                     "--numerics does not see a NaN or an infinity that wgmma, tcgen05 or .f32x2 arithmetic makes");
  }
  void on_warp_start(Warp& warp) override {
    TagTracker::on_warp_start(warp);
    forget(warp.attachments);
  }

  void on_watch(Warp& warp, const Instruction& instruction, LaneMask lanes) override {
    if ((instruction.watches & program::kWatchNonFinite) == 0) return;
    const bool of_matrices = instruction.kind == isa::Kind::kCollective;
    if (of_matrices && !has_finite_matrices(instruction, warp.registers(), lanes)) return;
    any_made_ = true;
    const ptx::Type type = instruction.site->watch.real;
    Trial trial(instruction, warp.registers());
    trial.run(of_matrices ? kAllLanes : lanes);
    for (unsigned result = 0; result < instruction.result_count; ++result) {
      for (const unsigned lane : Lanes(lanes)) {
        const Finiteness made = worst_in(type, trial.get(result, lane), ptx::size_of(type));
        if (made == Finiteness::kFinite) continue;
        // follow() has just passed on the tag of any infinity that this NaN is made from.
        const NonFinite* const earlier = tag_of(warp, instruction.operands[result], lane);
        if (earlier != nullptr && !earlier->birth) continue;
        Birth birth{Place::of(warp, instruction, lane), made};
        for (unsigned i = 0; i < instruction.source_count() && !of_matrices; ++i)
          birth.sources[i] = instruction.source(i).get(warp.registers(), lane);
        if (earlier != nullptr) birth.cause = earlier->birth;
        set_tag(warp, instruction.operands[result], lane, {std::make_shared<Birth>(std::move(birth)), type, made});
      }
    }
  }

  void on_access(Warp& warp, const Access& access) override {
    if (access.instruction->kind == isa::Kind::kAtomic && access.allocation != nullptr) check_narrow_sum(warp, access);
    if (!any_made_.load(std::memory_order_relaxed) || access.space == ptx::Space::kParam) return;
    if (access.kind == exec::AccessKind::kRead) {
      load(warp, access);
    } else {
      store(warp, access);
    }
  }

 private:
  static void forget(Attachments& attachments) {
    auto* const stored = attachments.find<StoredTags>();
    if (stored != nullptr && !stored->tags.empty()) stored->tags.clear();
  }

  static std::unordered_map<std::uint64_t, NonFinite>& stored_tags(Warp& warp, const Access& access) {
    return (access.space == ptx::Space::kShared ? access.owner->attachments : warp.attachments)
        .find_or_attach<StoredTags>()
        .tags;
  }

  static std::uint64_t offset_of(const Access& access, unsigned lane, std::uint32_t byte) {
    return access.at(lane, byte) - access.base;
  }

  // The tag that is worst among the sources that the lane's result can come from.
  static const NonFinite* source_tag(Warp& warp, const Instruction& instruction, unsigned lane) {
    if (instruction.site->flow == isa::Flow::kShuffle) {
      const unsigned from = isa::shuffle_source(warp.registers(), instruction.operands, instruction.modes, lane);
      return tag_of(warp, instruction.source(0), from);
    }
    if (instruction.site->operation.op == isa::Op::kSelp)
      return tag_of(warp, instruction.source(instruction.source(2).get(warp.registers(), lane) != 0 ? 0 : 1), lane);
    if (instruction.kind == isa::Kind::kCollective) lane = first_lane(tagged_sources(warp, instruction));
    const NonFinite* worst = nullptr;
    for (unsigned i = 0; i < instruction.source_count(); ++i) {
      const NonFinite* const tag = tag_of(warp, instruction.source(i), lane);
      if (tag != nullptr && (worst == nullptr || tag->value > worst->value)) worst = tag;
    }
    return worst;
  }

  // A tag goes on only to a result that is still as bad, so whatever drops the value also drops the tag.
  std::vector<Tagged> follow(Warp& warp, const Instruction& instruction, LaneMask active) override {
    if (instruction.kind != isa::Kind::kCompute && instruction.kind != isa::Kind::kCollective) return {};
    const isa::Operation& operation = instruction.site->operation;
    const std::optional<ptx::Type> real = real_result_type(instruction);
    const bool leaves_reals = operation.op == isa::Op::kCvt && operation.names_real() && !real;
    if (operation.relations != 0 || leaves_reals) return {};
    Trial trial(instruction, warp.registers());
    trial.run(active);
    std::vector<Tagged> results;
    for (unsigned result = 0; result < instruction.result_count; ++result) {
      for (const unsigned lane : Lanes(active)) {
        const isa::Bits128 bits = trial.get(result, lane);
        const NonFinite* const source = source_tag(warp, instruction, lane);
        if (source == nullptr) continue;
        const ptx::Type type = real.value_or(source->type);
        const Finiteness value =
            worst_in(type, bits, real ? ptx::size_of(type) : instruction.operands[result].lane_bytes());
        if (value >= source->value) results.push_back({result, lane, {source->birth, type, value}});
      }
    }
    return results;
  }

  void load(Warp& warp, const Access& access) {
    const ptx::Type reported =
        access.allocation != nullptr ? ReportedInfinities::of(*access.allocation).type.load() : ptx::Type::kB8;
    if (access.allocation != nullptr ? !ptx::is_float(reported) : stored_tags(warp, access).empty()) return;
    for (const MovedRegister& moved : registers_moved_by(access)) {
      for (const unsigned lane : Lanes(access.lanes)) {
        const NonFinite tag = access.allocation != nullptr ? NonFinite{nullptr, reported, Finiteness::kInfinite}
                                                           : stored_tag(warp, access, lane, moved);
        if (tag.value == Finiteness::kFinite) continue;
        if (worst_in(tag.type, bits_in_memory(access, lane, moved), moved.bytes) == tag.value)
          set_tag(warp, *moved.row, lane, tag);
      }
    }
  }

  static NonFinite stored_tag(Warp& warp, const Access& access, unsigned lane, const MovedRegister& moved) {
    const auto& tags = stored_tags(warp, access);
    for (std::uint32_t byte = 0; byte < moved.bytes; byte += 2) {
      const auto found = tags.find(offset_of(access, lane, moved.first_byte + byte));
      if (found != tags.end()) return found->second;
    }
    return {};
  }

  void store(Warp& warp, const Access& access) {
    const LaneMask tagged = tagged_sources(warp, *access.instruction) & access.lanes;
    // An atomic sum keeps a NaN that is there.
    if (access.allocation == nullptr && access.kind == exec::AccessKind::kWrite && !stored_tags(warp, access).empty()) {
      for (const unsigned lane : Lanes(access.lanes)) {
        for (std::uint32_t byte = 0; byte < access.bytes; byte += 2)
          stored_tags(warp, access).erase(offset_of(access, lane, byte));
      }
    }
    if (tagged == 0) return;
    for (const MovedRegister& moved : registers_moved_by(access)) {
      for (const unsigned lane : Lanes(tagged)) {
        const NonFinite* const tag = tag_of(warp, *moved.row, lane);
        if (tag == nullptr ||
            worst_in(tag->type, lane_bits(*moved.row, warp.registers(), lane), moved.bytes) < tag->value)
          continue;
        if (access.allocation != nullptr) {
          reach_memory(warp, access, lane, *tag);
          continue;
        }
        for (std::uint32_t byte = 0; byte < moved.bytes; byte += 2)
          stored_tags(warp, access)[offset_of(access, lane, moved.first_byte + byte)] = *tag;
      }
    }
  }

  void reach_memory(Warp& warp, const Access& access, unsigned lane, const NonFinite& tag) {
    if (tag.value == Finiteness::kInfinite) ReportedInfinities::of(*access.allocation).type = isa::element_of(tag.type);
    if (!tag.birth) return;
    reporter_.report({.kind = Kind::kNanProduced, .first = tag.birth->first().place.code}, 1, [&] {
      Finding finding = explain_birth(*tag.birth, Place::of(warp, *access.instruction, lane));
      Objects::of(*access.allocation).add_story_to(finding);
      return finding;
    });
  }

  // An atomic sum in half precision overflows in memory itself.
  void check_narrow_sum(Warp& warp, const Access& access) {
    const Instruction& instruction = *access.instruction;
    const ptx::Type type = instruction.memory.type;
    if (isa::element_of(type) != ptx::Type::kF16 || instruction.memory.atomic != isa::AtomicOp::kAdd) return;
    for (const MovedRegister& moved : registers_moved_by(access)) {
      PerLane<std::uint64_t> sums{};
      for (const unsigned lane : Lanes(access.lanes)) {
        auto cell = static_cast<std::uint64_t>(bits_in_memory(access, lane, moved));
        for (const unsigned earlier : Lanes(access.lanes & lowest_lanes(lane))) {
          if (access.offsets[earlier] == access.offsets[lane]) cell = sums[earlier];
        }
        const std::uint64_t addend = moved.row->get(warp.registers(), lane);
        sums[lane] = instruction.site->combine(cell, addend, 0, access.space);
        const auto worst = [&](std::uint64_t bits) { return isa::finiteness(type, bits, moved.bytes); };
        const Finiteness made = worst(sums[lane]);
        if (made == Finiteness::kFinite || std::max(worst(cell), worst(addend)) != Finiteness::kFinite) continue;
        any_made_ = true;
        const Birth birth{Place::of(warp, instruction, lane), made, {cell, addend}};
        reach_memory(warp, access, lane, {std::make_shared<Birth>(birth), type, made});
      }
    }
  }

  Reporter& reporter_;
  std::atomic<bool> has_met_unwatched_ = false;
  std::atomic<bool> any_made_ = false;  // until then no access need be looked at
};

}  // namespace

std::unique_ptr<sched::Tool> make_nan_checker(const Context& context) {
  return std::make_unique<NanChecker>(context.reporter);
}

}  // namespace margay::check
