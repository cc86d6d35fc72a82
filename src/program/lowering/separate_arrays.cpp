// Puts a gap on each side of every local array, so that an overrun lands in nothing, through any pointer and any call.
//
// Without optimisation, nvcc reaches a variable only as the start of the function's block of locals plus a constant, so
// moving the variables means changing those constants. If the block is used in any other way, nothing is moved.
#include <algorithm>
#include <set>

#include "hostcode/user_code.h"
#include "isa/memory.h"
#include "program/debugging.h"
#include "program/lowering/draft.h"
#include "program/program.h"

namespace margay::program::lowering {
namespace {

constexpr std::uint32_t kArrayGap = Code::kArrayGap;
// These keep a frame far from the limit on local memory.
constexpr std::size_t kMostArrays = 128;
constexpr std::uint64_t kLargestLocals = 256 << 10;

bool is_users(const Function& function) {
  const std::vector<ptx::Location>& locations = function.body().locations;
  const std::map<std::uint32_t, std::string>& files = function.unit().module().files;
  const auto file = locations.empty() ? files.end() : files.find(locations.front().file);
  return file != files.end() && hostcode::is_user_file(file->second);
}

// A debugger finds variables where the DWARF says that they are. The toolkit's functions are not worth reading it for.
std::span<const Code::LocalArray> arrays_to_separate(const Function& function, const ptx::Variable& locals) {
  const Unit& unit = function.unit();
  if (!unit.module().debug || !unit.program().space().exact() || keep_source_registers) return {};
  if (locals.space != ptx::Space::kLocal || locals.alignment > kArrayGap || locals.size() > kLargestLocals) return {};
  if (!is_users(function)) return {};
  const auto found = unit.local_arrays().find(locals.name);
  if (found == unit.local_arrays().end() || found->second.size() > kMostArrays) return {};
  const auto fits = [&](const Code::LocalArray& array) {
    return std::uint64_t{array.slot.offset} + array.slot.size <= locals.size();
  };
  return std::ranges::all_of(found->second, fits) ? found->second : std::span<const Code::LocalArray>();
}

// The offsets before which a gap goes.
std::set<std::uint32_t> boundaries_of(std::span<const Code::LocalArray> arrays, const ptx::Variable& locals) {
  std::set<std::uint32_t> boundaries;
  for (const Code::LocalArray& array : arrays)
    boundaries.insert({array.slot.offset, array.slot.offset + array.slot.size});
  boundaries.erase(0);
  boundaries.erase(locals.size());
  return boundaries;
}

class Separator {
 public:
  Separator(Draft& draft, const ptx::Variable& locals, std::span<const Code::LocalArray> arrays)
      : draft_(draft),
        block_(draft.code.local_variables.at(locals.name)),
        size_(locals.size()),
        arrays_(arrays),
        boundaries_(boundaries_of(arrays, locals)) {}

  void run() {
    Code& code = draft_.code;
    bool understood = true;
    for (BasicBlock& block : draft_.blocks) {
      for (Step& step : block.steps) understood = understood && visit(step);
    }
    if (!understood) return code.local_gaps.push_back({block_.offset + size_, block_.size - size_});

    for (Step* step : sums_) step->operands.back().bits = moved(step->operands.back().bits);
    for (Step* step : accesses_) step->instruction.displacement = moved(step->instruction.displacement);
    for (const std::uint32_t boundary : boundaries_)
      code.local_gaps.push_back({block_.offset + moved(boundary) - kArrayGap, kArrayGap});
    for (const Code::LocalArray& array : arrays_)
      code.local_arrays.push_back({array.name, {block_.offset + moved(array.slot.offset), array.slot.size}});
  }

 private:
  std::uint32_t moved(std::uint64_t offset) const {
    return offset + (kArrayGap * std::distance(boundaries_.begin(), boundaries_.upper_bound(offset)));
  }

  bool is_base(const Value& value) const { return value.id && bases_.contains(*value.id); }

  // Such a constant would show that the compiler had folded an index into it, and one past the end would be misread.
  bool is_inside_array(std::uint64_t offset) const {
    return std::ranges::any_of(arrays_, [&](const Code::LocalArray& array) {
      return offset > array.slot.offset && offset - array.slot.offset < array.slot.size;
    });
  }

  // Returns false if the step uses the block in a way that cannot be moved.
  bool visit(Step& step) {
    const Instruction& instruction = step.instruction;
    const bool in_block = static_cast<std::uint64_t>(instruction.displacement - block_.offset) < block_.size;
    if (instruction.kind == isa::Kind::kLocalAddress && in_block) {
      bases_.insert(step.results()[0].id.value_or(0));
      return instruction.displacement == block_.offset;
    }
    if (instruction.frame_relative) return !in_block;
    const std::span<const Value> sources = step.sources();
    const auto uses = std::ranges::count_if(sources, [&](const Value& source) { return is_base(source); });
    if (uses == 0) return true;
    if (uses > 1 || !is_base(sources[0])) return false;

    if (isa::converts_address(instruction.kind, instruction.modes)) {
      bases_.insert(step.results()[0].id.value_or(0));
      return true;
    }
    if (instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kStore) {
      accesses_.push_back(&step);
      return instruction.displacement >= 0;
    }
    if (step.site.operation.op != isa::Op::kAdd || sources.size() != 2 || sources[1].id) return false;
    sums_.push_back(&step);
    return sources[1].bits < size_ && !is_inside_array(sources[1].bits);
  }

  Draft& draft_;
  Slot block_;
  std::uint32_t size_;  // without the gaps
  std::span<const Code::LocalArray> arrays_;
  std::set<std::uint32_t> boundaries_;
  std::set<RegisterId> bases_;  // the registers that hold the block's address
  std::vector<Step*> sums_;
  std::vector<Step*> accesses_;
};

}  // namespace

std::uint32_t room_for_gaps(const Function& function, const ptx::Variable& locals) {
  return kArrayGap * boundaries_of(arrays_to_separate(function, locals), locals).size();
}

void separate_arrays(Draft& draft) {
  if (draft.code.gap_bytes == 0) return;
  for (const ptx::Statement& statement : draft.function.body().statements) {
    const auto* locals = std::get_if<ptx::Variable>(&statement);
    if (locals == nullptr) continue;
    const std::span<const Code::LocalArray> arrays = arrays_to_separate(draft.function, *locals);
    if (!arrays.empty()) Separator(draft, *locals, arrays).run();
  }
}

}  // namespace margay::program::lowering
