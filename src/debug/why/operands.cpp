#include "debug/why/operands.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "debug/why/subject.h"
#include "exec/generic_address.h"

namespace margay::debug {
namespace {

using isa::Finiteness;
using program::Instruction;
using Touch = Step::Touch;

ptx::Type type_of_source(const Instruction& instruction, unsigned index) {
  if (instruction.site->flow == isa::Flow::kSelect && index == 2) return ptx::Type::kPred;
  return program::source_type(instruction.site->operation, index, instruction.source_count());
}

// Of the variable that a register holds; without -G, the register's own.
std::string name_of_register(const Step& step, const isa::Operand& row) {
  FunctionInfo& info = FunctionInfo::of(*step.instruction->site->function);
  const program::Code& code = info.function().code();
  const auto is_row = [&](const program::Code::Register* reg) {
    return reg != nullptr && reg->row.register_offset() == row.register_offset();
  };
  if (info.module() == nullptr) {
    const std::uint32_t index = code.index_of(*step.instruction);
    const auto found = std::ranges::find_if(
        code.registers, [&](const auto& reg) { return is_row(&reg) && reg.live_from < index && index <= reg.live_to; });
    return found != code.registers.end() ? found->name : "";
  }
  const Point& point = info.at(*step.instruction);
  for (const Activation& activation : point.activations) {
    for (const Variable& variable : activation.variables) {
      for (const dwarf::Location* location : info.holders_of(*variable.entry).at(point.statement)) {
        if (activation.is_user && is_row(info.find_register(location->name))) return variable.name;
      }
    }
  }
  return {};
}

// Adds nothing for a constant.
void add_source(const Step& step, const Subject& made, unsigned index, ptx::Type type, unsigned byte,
                std::vector<Operand>& operands) {
  if (index >= step.sources.size() || !step.instruction->source(index).is_register()) return;
  const isa::Operand& row = step.instruction->source(index);
  const Step::Source& source = step.sources[index];
  Subject subject{.in_register = true,
                  .address = row.register_offset() + byte,
                  .thread = made.thread,
                  .depth = step.depth,
                  .before = step.tick,
                  .name = name_of_register(step, row),
                  .type = type,
                  .bits = byte < 8 ? source.bits >> (8 * byte) : made.bits,
                  .is_unset = source.is_unset};
  if (source.lane != made.thread.thread % kWarpSize) {
    subject.thread.thread += source.lane - (made.thread.thread % kWarpSize);
    subject.name = fmt::format("{} of lane {}", subject.name.empty() ? "the value" : subject.name, source.lane);
    // It may come to the collective later than this lane did.
    subject.before = step.met;
  }
  operands.push_back({std::move(subject), source.maker, index});
}

MemoryName name_in(const Touch& touch, const Subject& subject) {
  const std::uint64_t offset = std::max(subject.address, touch.address) - touch.address;
  return touch.names.empty() ? MemoryName() : touch.names[offset * touch.names.size() / touch.bytes];
}

// As the thread's variables have it, or else by its address.
void name_by(const Touch& touch, Subject& subject) {
  const std::uint64_t address = subject.address;
  const MemoryName name = name_in(touch, subject);
  // Moves and loads say little of a type but its size.
  if (name.type && !ptx::is_float(subject.type) && ptx::size_of(*name.type) == ptx::size_of(subject.type))
    subject.type = *name.type;
  subject.name = name.text;
  if (!name.text.empty() || is_private(subject)) return;
  subject.name = exec::space_of(address) == ptx::Space::kShared
                     ? fmt::format("byte {} of shared memory", static_cast<std::uint32_t>(address))
                     : fmt::format("*{:#x}", address);
}

// `offset` bytes into what the step read.
Operand read_from(const Step& step, const Touch& touch, std::uint64_t offset, Subject made) {
  made.in_register = false;
  made.thread_wrote = false;
  made.address = touch.address + offset;
  made.block = touch.block;
  made.before = step.tick;
  made.operations = UINT64_MAX;
  name_by(touch, made);
  return {std::move(made), offset < touch.makers.size() ? touch.makers[offset] : nullptr};
}

// The subject's own type, if `room` bytes hold all of it.
ptx::Type type_within(const Subject& made, unsigned room, ptx::Type otherwise) {
  return ptx::size_of(made.type) <= room ? made.type : otherwise;
}

// Where the subject lies among the results, laid end to end with so many bytes each.
unsigned position_in_results(const Instruction& instruction, const Subject& made, unsigned element_bytes) {
  unsigned index = 0;
  while (index + 1 < instruction.result_count &&
         made.address - instruction.operands[index].register_offset() >= isa::kRowAlignment) {
    ++index;
  }
  return (index * element_bytes) + (made.address % isa::kRowAlignment);
}

std::vector<Operand> loaded(const Step& step, Subject made) {
  const Instruction& instruction = *step.instruction;
  const unsigned size = element_bytes_of(instruction);
  const unsigned position = position_in_results(instruction, made, size);
  for (const Touch& touch : step.touches) {
    if (position - touch.first_byte >= touch.bytes) continue;
    made.type = type_within(made, size - (position % size), instruction.memory.type);
    // The lanes before this one may have changed it in the same instruction.
    if (touch.kind == exec::AccessKind::kAtomic && position < 8) made.bits = touch.old_bits >> (8 * position);
    return {read_from(step, touch, position - touch.first_byte, std::move(made))};
  }
  return {};
}

const Touch* touch_that_wrote(const Step& step, const Subject& made) {
  const auto found = std::ranges::find_if(step.touches, [&](const Touch& touch) {
    return touch.kind != exec::AccessKind::kRead && touch.address < made.address + ptx::size_of(made.type) &&
           made.address < touch.address + touch.bytes;
  });
  return found != step.touches.end() ? &*found : nullptr;
}

std::vector<Operand> stored(const Step& step, const Subject& made) {
  const Instruction& instruction = *step.instruction;
  const Touch* const touch = touch_that_wrote(step, made);
  if (touch == nullptr || instruction.kind == isa::Kind::kCall) return {};
  const std::uint64_t offset = std::max(made.address, touch->address) - touch->address;
  if (instruction.kind == isa::Kind::kAsyncCopy) {
    const bool copies = touch != step.touches.data() && touch[-1].kind == exec::AccessKind::kRead;
    return copies && touch[-1].bytes == touch->bytes ? std::vector{read_from(step, touch[-1], offset, made)}
                                                     : std::vector<Operand>();
  }
  const unsigned size = element_bytes_of(instruction);
  const auto position = static_cast<unsigned>(touch->first_byte + offset);
  const unsigned room = made.address < touch->address ? 0 : size - (position % size);
  const ptx::Type type = type_within(made, room, instruction.memory.type);
  const bool swaps = touch->kind == exec::AccessKind::kAtomic && instruction.memory.atomic == isa::AtomicOp::kCas;
  std::vector<Operand> operands;
  add_source(step, made, swaps ? 2 : 1 + (position / size), type, position % size, operands);
  if (touch->kind != exec::AccessKind::kAtomic || offset >= 8) return operands;

  Operand& old = operands.emplace_back(read_from(step, *touch, offset, made));
  old.subject.bits = touch->old_bits >> (8 * offset);
  old.subject.name = "the old " + old.subject.name;
  if (finiteness_of(made.type, old.subject.bits) > finiteness_of(type, operands.front().subject.bits))
    std::ranges::reverse(operands);
  return operands;
}

// A move may pack or unpack. Nothing if the subject spans several of its sources.
std::optional<std::vector<Operand>> moved(const Step& step, const Subject& made) {
  const Instruction& instruction = *step.instruction;
  const unsigned bytes = std::max(ptx::size_of(instruction.site->operation.type.value_or(ptx::Type::kB32)), 1U);
  const unsigned position = position_in_results(instruction, made, bytes / instruction.result_count);
  const unsigned size = std::max(bytes / instruction.source_count(), 1U);
  if (instruction.source_count() > 1 && ptx::size_of(made.type) > size - (position % size)) return std::nullopt;
  std::vector<Operand> operands;
  add_source(step, made, position / size, made.type, position % size, operands);
  return operands;
}

const Step::Blame* blame_for(const Step& step, const Subject& made) {
  if (step.blames.empty()) return nullptr;
  const auto found = std::ranges::find(
      step.blames, position_in_results(*step.instruction, made, isa::kRowAlignment) / isa::kRowAlignment,
      &Step::Blame::result);
  return found != step.blames.end() ? &*found : nullptr;
}

// The type of A's and B's elements, if they are of 16 bits. wmma does not spell it for halves, but only with those does
// each fragment have eight registers.
std::optional<ptx::Type> narrow_factors_of(const Instruction& product) {
  constexpr unsigned kRegistersOfHalves = 2 * 8;
  const isa::Operation& operation = product.site->operation;
  if (operation.names(ptx::Type::kBf16)) return ptx::Type::kBf16;
  const unsigned factors = product.source_count() - product.result_count - 1;
  const bool has_halves = operation.names(ptx::Type::kF16) || factors == kRegistersOfHalves;
  return has_halves ? std::optional(ptx::Type::kF16) : std::nullopt;
}

std::vector<Operand> blamed(const Step& step, const Subject& made, const Step::Blame& blame) {
  const Instruction& product = *step.instruction;
  Step narrowed = step;
  if (blame.lane != made.thread.thread % kWarpSize) narrowed.sources[blame.source] = {blame.bits, blame.lane};
  const bool is_accumulator = blame.source + product.result_count + 1 >= product.source_count();
  const std::optional<ptx::Type> narrow = is_accumulator ? std::nullopt : narrow_factors_of(product);
  const ptx::Type type = narrow.value_or(made.type);
  const bool is_upper_half = ptx::size_of(type) == 2 && finiteness_of(type, blame.bits) == Finiteness::kFinite;
  std::vector<Operand> operands;
  add_source(narrowed, made, blame.source, type, is_upper_half ? 2 : 0, operands);
  return operands;
}

std::vector<Operand> computed(const Step& step, const Subject& made) {
  const Instruction& instruction = *step.instruction;
  const isa::Op op = instruction.site->operation.op;
  const bool divides = op == isa::Op::kDiv || op == isa::Op::kRem || op == isa::Op::kRcp;
  const bool zero_may_explain = !ptx::is_float(made.type) || magnitude_of(made.type, made.bits) == 0;
  std::vector<Operand> operands;
  for (unsigned i = 0; i < instruction.source_count(); ++i)
    add_source(step, made, i, type_of_source(instruction, i), 0, operands);
  std::ranges::sort(operands, std::greater(), [&](const Operand& operand) {
    const Subject& subject = operand.subject;
    const Finiteness finiteness = finiteness_of(subject.type, subject.bits);
    const double magnitude = magnitude_of(subject.type, subject.bits);
    const bool is_zero = magnitude == 0 && finiteness == Finiteness::kFinite;
    const bool is_divisor = divides && operand.source + 1 == instruction.source_count();
    const bool varies = operand.maker == nullptr || operand.maker->varies;
    return std::tuple(subject.is_unset, finiteness, is_zero && is_divisor, varies, is_zero && zero_may_explain,
                      magnitude, -static_cast<int>(operand.source));
  });
  return operands;
}

}  // namespace

std::string_view mnemonic_of(const Instruction& instruction) {
  std::string_view text = trimmed(instruction.site->written != nullptr ? instruction.site->written->text : "");
  if (text.starts_with('@')) text = trimmed(text.substr(text.find_first_of(" \t")));
  return text.substr(0, text.find_first_of(" \t;"));
}

bool is_opaque(const Step& step, const Subject& made) {
  const isa::Kind kind = step.instruction->kind;
  if (kind == isa::Kind::kCollective)
    return step.instruction->site->flow != isa::Flow::kShuffle && blame_for(step, made) == nullptr;
  return kind == isa::Kind::kWarpgroupProduct || kind == isa::Kind::kTexture || kind == isa::Kind::kMbarrier ||
         kind == isa::Kind::kTensorMap || kind == isa::Kind::kTensorMemory || kind == isa::Kind::kTensorAllocation ||
         kind == isa::Kind::kBarrier || kind == isa::Kind::kCall;
}

std::vector<Operand> operands_of(const Step& step, const Subject& made) {
  const Instruction& instruction = *step.instruction;
  if (is_opaque(step, made)) return {};
  if (const Step::Blame* const blame = blame_for(step, made)) return blamed(step, made, *blame);
  if (!made.in_register) return stored(step, made);
  if (!step.touches.empty() || instruction.kind == isa::Kind::kLoad) return loaded(step, made);
  if (instruction.site->operation.op == isa::Op::kMov && instruction.source_count() > 0) {
    if (std::optional<std::vector<Operand>> operands = moved(step, made)) return std::move(*operands);
  }
  const isa::Flow flow = instruction.site->flow;
  const bool selects = instruction.site->operation.op == isa::Op::kSelp;
  if (!selects && flow != isa::Flow::kShuffle) return computed(step, made);
  std::vector<Operand> operands;
  const unsigned chosen = selects && step.sources[2].bits == 0 ? 1 : 0;
  add_source(step, made, chosen, made.type, made.address % isa::kRowAlignment, operands);
  if (selects) add_source(step, made, 2, ptx::Type::kPred, 0, operands);
  return operands;
}

std::optional<Operand> address_operand_of(const Step& step, const Subject& made) {
  const isa::Kind kind = step.instruction->kind;
  if (kind != isa::Kind::kLoad && kind != isa::Kind::kStore && kind != isa::Kind::kAtomic) return std::nullopt;
  std::vector<Operand> operands;
  add_source(step, made, 0, step.instruction->source(0).lane_bytes() == 4 ? ptx::Type::kU32 : ptx::Type::kU64, 0,
             operands);
  return operands.empty() ? std::nullopt : std::optional(operands.front());
}

Subject as_written(const Step& step, Subject made) {
  const Touch* const touch = made.in_register ? nullptr : touch_that_wrote(step, made);
  const bool has_no_better = touch != nullptr && !made.name.empty() && name_in(*touch, made).text.empty();
  if (touch != nullptr && !has_no_better) name_by(*touch, made);
  return made;
}

std::optional<std::string> describe_birth(const Step& step, const Subject& made) {
  const Instruction& instruction = *step.instruction;
  const isa::Operation& operation = instruction.site->operation;
  const Finiteness result = finiteness_of(made.type, made.bits);
  const bool computes = instruction.kind == isa::Kind::kCompute && instruction.site->flow == isa::Flow::kCompute;
  if (result == Finiteness::kFinite || !computes || !operation.names_real()) return std::nullopt;
  std::vector<std::string> numbers;
  for (unsigned i = 0; i < step.sources.size(); ++i) {
    const ptx::Type type = type_of_source(instruction, i);
    if (finiteness_of(type, step.sources[i].bits) >= result) return std::nullopt;
    numbers.push_back(format_number(type, step.sources[i].bits));
  }
  if (operation.op == isa::Op::kAdd) return joined(numbers, " + ");
  if (operation.op == isa::Op::kSub) return joined(numbers, " - ");
  if (operation.op == isa::Op::kMul) return joined(numbers, " * ");
  if (operation.op == isa::Op::kDiv) return joined(numbers, " / ");
  if (operation.op == isa::Op::kFma) return fmt::format("{} * {} + {}", numbers[0], numbers[1], numbers[2]);
  return fmt::format("{} of {}", mnemonic_of(instruction), joined(numbers, " and "));
}

}  // namespace margay::debug
