#include "profile/collect/loops.h"

#include <algorithm>
#include <map>
#include <set>

#include "profile/collect/instructions.h"
#include "program/special_registers.h"

namespace margay::profile {
namespace {

using program::Instruction;

// How a register depends on the value that another had when the pass began.
enum class Tie : std::uint8_t { kNone, kAccumulated, kComputed };

// Whether passes that each do this to a running value could be combined afterwards, in any order.
bool accumulates(const Instruction& instruction, unsigned source) {
  using enum isa::Op;
  constexpr isa::Op kAssociative[] = {kMov, kCvt, kNeg, kSelp, kAdd, kSub, kMin, kMax, kAnd, kOr, kXor};
  const isa::Op op = instruction.site->operation.op;
  if (op == kFma || op == kMad) return source == 2;
  return std::ranges::find(kAssociative, op) != std::end(kAssociative);
}

// The registers that a pass reads before it writes them, and then writes.
std::set<std::uint32_t> carried_registers(Instructions body) {
  std::set<std::uint32_t> inputs;
  std::set<std::uint32_t> written;
  for (const Instruction& instruction : body) {
    for (const isa::Operand& source : sources_of(instruction)) {
      if (source.is_register() && !written.contains(source.register_offset())) inputs.insert(source.register_offset());
    }
    for (const isa::Operand& result : results_of(instruction)) written.insert(result.register_offset());
  }
  std::erase_if(inputs, [&](std::uint32_t offset) { return !written.contains(offset); });
  return inputs;
}

bool is_computed_from_itself(Instructions body, std::uint32_t carried) {
  std::map<std::uint32_t, Tie> ties = {{carried, Tie::kAccumulated}};
  for (const Instruction& instruction : body) {
    Tie tie = Tie::kNone;
    for (unsigned index = 0; index < instruction.source_count(); ++index) {
      const isa::Operand& source = instruction.source(index);
      const Tie inherited = source.is_register() ? ties[source.register_offset()] : Tie::kNone;
      if (inherited != Tie::kNone) tie = std::max(tie, accumulates(instruction, index) ? inherited : Tie::kComputed);
    }
    for (const isa::Operand& result : results_of(instruction)) ties[result.register_offset()] = tie;
  }
  return ties[carried] == Tie::kComputed;
}

}  // namespace

bool passes_can_part(const program::Code& code, const program::Loop& loop) {
  const Instructions body = Instructions(code.instructions).subspan(loop.header, loop.latch - loop.header);
  const auto meets_or_launches = [&](const Instruction& instruction) {
    return instruction.kind == isa::Kind::kBarrier || instruction.kind == isa::Kind::kClusterBarrier ||
           builtin_called(code, instruction).find("Launch") != std::string_view::npos;
  };
  return !loop.may_poll && std::ranges::none_of(body, meets_or_launches) &&
         std::ranges::none_of(carried_registers(body),
                              [&](std::uint32_t carried) { return is_computed_from_itself(body, carried); });
}

std::vector<bool> find_grid_stride_loops(const program::Code& code) {
  std::set<std::uint32_t> from_grid_size;
  std::vector<bool> found(code.loops.size());
  const auto is_from_grid_size = [&](const isa::Operand& source) {
    return source.is_register() && from_grid_size.contains(source.register_offset());
  };
  for (const Instruction& instruction : code.instructions) {
    const bool reads_size = instruction.kind == isa::Kind::kReadSpecial &&
                            static_cast<program::Special>(instruction.modes) == program::Special::kNctaId;
    const bool derives =
        instruction.kind == isa::Kind::kCompute && std::ranges::any_of(sources_of(instruction), is_from_grid_size);
    for (const isa::Operand& result : results_of(instruction)) {
      if (reads_size || derives) {
        from_grid_size.insert(result.register_offset());
      } else {
        from_grid_size.erase(result.register_offset());
      }
    }
    const bool branches = instruction.kind == isa::Kind::kBranch || instruction.kind == isa::Kind::kLatch;
    if (!branches || !from_grid_size.contains(instruction.guard)) continue;
    const std::uint32_t index = code.index_of(instruction);
    for (std::size_t number = 0; number < found.size(); ++number) {
      const program::Loop& loop = code.loops[number];
      const bool decides = index == loop.latch || instruction.target >= loop.latch;
      if (index >= loop.header && index <= loop.latch && decides && !loop.exit_may_read_clock) found[number] = true;
    }
  }
  return found;
}

}  // namespace margay::profile
