#include "program/lowering/step_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/diagnostics.h"
#include "isa/asynchronous.h"
#include "isa/barriers.h"
#include "isa/decode.h"
#include "isa/matrix/warpgroup.h"
#include "isa/memory.h"
#include "program/special_registers.h"
#include "ptx/operands.h"

namespace margay::program::lowering {
namespace {

using isa::Kind;
using isa::Op;
using ptx::Operand;
using ptx::Space;
using ptx::Type;
using Use = isa::Role::Use;

constexpr auto kComponents = std::to_array<std::string_view>({"x", "y", "z", "w"});

unsigned lane_bytes_of(Type type) {
  return std::max(4U, ptx::size_of(type));
}
Value constant(std::uint64_t bits, unsigned lane_bytes) {
  return {.bits = bits, .lane_bytes = lane_bytes};
}
bool is_literal(const Operand& operand) {
  return operand.kind >= Operand::Kind::kInteger && operand.kind <= Operand::Kind::kFloat64;
}
bool is_narrow(Space space) {
  return space == Space::kShared || space == Space::kLocal || space == Space::kParam;
}
bool is_access(Kind kind) {
  return kind == Kind::kLoad || kind == Kind::kStore || kind == Kind::kAtomic;
}

const SharedVariable* as_shared(const Meaning& meaning) {
  const auto* symbol = std::get_if<Symbol>(&meaning);
  const auto* variable = symbol != nullptr ? std::get_if<const SharedVariable*>(symbol) : nullptr;
  return variable != nullptr ? *variable : nullptr;
}

// Global and constant addresses are generic addresses already.
bool is_identity(const isa::Form& form) {
  return isa::converts_address(form.kind, form.modes) &&
         (form.memory.space == Space::kGlobal || form.memory.space == Space::kConst);
}

}  // namespace

void StepBuilder::begin(ScopeId scope, const ptx::Instruction* written) {
  scope_ = scope;
  written_ = written;
  steps_.clear();
  afterwards_.clear();
}

std::vector<Step> StepBuilder::finish() {
  std::ranges::move(afterwards_, std::back_inserter(steps_));
  if (!steps_.empty()) steps_.front().site.first_of_written = written_ != nullptr;
  return std::move(steps_);
}

Step StepBuilder::bare(Kind kind) const {
  return {.instruction = {.kind = kind}, .site = {.function = &draft_.function, .written = written_}};
}

void StepBuilder::guard(Step& step) {
  if (written_ == nullptr || !written_->guard) return;
  step.guard = read({.name = written_->guard->name}, Type::kPred).id;
  step.instruction.guard_inverted = written_->guard->inverted;
  if (!step.guard) throw Error("its guard is not a predicate");
}

Step StepBuilder::make(const isa::Form& form) {
  Step step = bare(form.kind);
  step.instruction.function = form.function;
  step.instruction.modes = form.modes;
  step.instruction.memory = form.memory;
  step.site.operation = form.operation;
  step.site.flow = form.flow;
  step.site.hardware = form.hardware;
  step.site.capability = form.capability;
  step.site.combine = form.combine;
  guard(step);
  return step;
}

Step StepBuilder::synthesize(const isa::Operation& operation, std::vector<Value> operands) {
  Step step = make(isa::form_of(operation, operands.size()));
  step.guard.reset();
  step.instruction.guard_inverted = false;
  step.instruction.result_count = 1;
  step.operands = std::move(operands);
  return step;
}

Value StepBuilder::compute(const isa::Operation& operation, unsigned lane_bytes, std::vector<Value> sources) {
  const Value result = temporary(lane_bytes);
  sources.insert(sources.begin(), result);
  add(synthesize(operation, std::move(sources)));
  return result;
}

Value StepBuilder::temporary(unsigned lane_bytes) {
  draft_.registers.push_back({.lane_bytes = lane_bytes});
  return {.id = static_cast<RegisterId>(draft_.registers.size() - 1), .lane_bytes = lane_bytes};
}

Value StepBuilder::carry_flag() {
  if (!carry_) {
    carry_ = temporary(4).id;
    draft_.registers.back() = {.name = "CC.CF", .type = Type::kPred};
  }
  return {.id = carry_};
}

Value StepBuilder::register_value(const RegisterName& name, std::string_view selector) {
  const ptx::Variable& declaration = *name.declaration;
  const unsigned lane_bytes = lane_bytes_of(declaration.type);
  const std::size_t component = declaration.vector_width > 1 ? std::string_view("xyzwrgba").find(selector) % 4 : 0;
  const auto [entry, added] = registers_.try_emplace({&declaration, name.name, component}, draft_.registers.size());
  if (added) draft_.registers.push_back({std::string(name.name), declaration.type, lane_bytes});
  return {.id = entry->second, .lane_bytes = lane_bytes};
}

Meaning StepBuilder::meaning_of(const Operand& operand) const {
  if (operand.kind != Operand::Kind::kName) throw Error("an operand should be a name");
  if (const std::optional<Meaning> meaning = scopes_.find(scope_, operand.name)) return *meaning;
  if (operand.name.starts_with('%')) throw Error(fmt::format("the register {} is unknown", operand.name));
  for (const ptx::Variable& variable : draft_.function.unit().module().variables) {
    if (variable.name != operand.name || variable.unsupported.empty()) continue;
    throw Error(
        fmt::format("'{}' is declared with {}, which margay does not support", variable.name, variable.unsupported));
  }
  throw Error(fmt::format("nothing with PTX defines '{}'", operand.name));
}

std::optional<std::uint64_t> StepBuilder::constant_address(const Meaning& meaning) const {
  if (const auto* parameter = std::get_if<KernelParameter>(&meaning)) return parameter->slot.offset;
  const auto* symbol = std::get_if<Symbol>(&meaning);
  if (symbol == nullptr) return std::nullopt;
  if (const auto* function = std::get_if<const Function*>(symbol)) return (*function)->address().value();
  if (const auto* variable = std::get_if<const GlobalVariable*>(symbol))
    return (*variable)->allocation->address.value();
  return std::nullopt;
}

// The step, still without its result, that gives a name its value when only the running warp knows it.
std::optional<Step> StepBuilder::materialize(const Operand& operand) {
  if (operand.kind != Operand::Kind::kName || !operand.elements.empty()) return std::nullopt;
  const std::optional<Meaning> meaning = scopes_.find(scope_, operand.name);
  Step step = bare(Kind::kReadSpecial);
  step.instruction.result_count = 1;
  step.instruction.displacement = static_cast<std::int64_t>(operand.bits);
  if (!meaning) {
    const std::optional<SpecialRegister> special = special_register_named(operand.name, operand.selector);
    if (!special) return std::nullopt;
    step.instruction.modes = static_cast<isa::Modes>(special->special);
    step.instruction.target = special->index;
  } else if (const auto* variable = std::get_if<FrameVariable>(&*meaning)) {
    step.instruction.kind = Kind::kLocalAddress;
    step.instruction.displacement += variable->slot.offset;
  } else if (const SharedVariable* shared = as_shared(*meaning)) {
    step.instruction.kind = Kind::kSharedAddress;
    step.instruction.target = static_cast<std::uint32_t>(draft_.code.shared_variables.size());
    draft_.code.shared_variables.push_back(shared);
  } else {
    return std::nullopt;
  }
  return step;
}

Value StepBuilder::read_name(const Operand& operand, Type type) {
  const unsigned wanted = lane_bytes_of(type);
  if (std::optional<Step> step = materialize(operand)) {
    const Value result = temporary(std::min(wanted, 8U));
    step->operands = {result};
    add(std::move(*step));
    return result;
  }
  const Meaning meaning = meaning_of(operand);
  if (const auto* name = std::get_if<RegisterName>(&meaning)) return register_value(*name, operand.selector);
  const std::optional<std::uint64_t> address = constant_address(meaning);
  if (!address) throw Error(fmt::format("'{}' has no value", operand.name));
  return constant(*address + operand.bits, wanted);
}

// a[i], where i is a register.
Value StepBuilder::read_element_address(const Operand& operand, Type type) {
  const unsigned bytes = lane_bytes_of(type);
  const Value start = read({.name = operand.name, .bits = operand.bits}, type);
  const Value index = read(operand.elements.front(), type);
  const Value shift = constant(std::countr_zero(operand.stride), 4);
  const Value offset = compute({Op::kShl, bytes == 4 ? Type::kB32 : Type::kB64}, bytes, {index, shift});
  return compute({Op::kAdd, bytes == 4 ? Type::kS32 : Type::kS64}, bytes, {start, offset});
}

// A program may keep just the low half of a constant address, and all have the same high half.
Value StepBuilder::in_constant_bank(Value address) {
  return compute({Op::kOr, Type::kB64}, 8, {address, constant(memory::kConstantBank, 8)});
}

Value StepBuilder::read(const Operand& operand, Type type) {
  const unsigned wanted = lane_bytes_of(type);
  if (is_literal(operand)) return constant(ptx::literal_bits(operand, type), wanted);
  if (operand.kind == Operand::Kind::kName && !operand.elements.empty()) return read_element_address(operand, type);
  Value value = read_name(operand, type);
  if (value.lane_bytes == 8 && wanted == 4) value = compute({Op::kCvt, Type::kU32, Type::kU64}, 4, {value});
  if (value.lane_bytes == 4 && wanted == 8) value = compute({Op::kCvt, Type::kU64, Type::kU32}, 8, {value});
  if (value.lane_bytes != wanted) throw Error(fmt::format("{} has the wrong size", operand.name));
  if (operand.inverted) value = compute({Op::kNot, Type::kPred}, 4, {value});
  if (operand.bits != 0 && value.id && !materialize(operand)) {
    value = compute({Op::kAdd, wanted == 4 ? Type::kS32 : Type::kS64}, wanted, {value, constant(operand.bits, wanted)});
  }
  return value;
}

Value StepBuilder::write(const Operand& operand, Type type) {
  const unsigned given = lane_bytes_of(type);
  if (operand.kind == Operand::Kind::kSink) return temporary(given);
  const Meaning meaning = meaning_of(operand);
  const auto* name = std::get_if<RegisterName>(&meaning);
  if (name == nullptr) throw Error(fmt::format("'{}' is not a register", operand.name));
  const Value value = register_value(*name, operand.selector);
  if (value.lane_bytes == given) return value;
  if (value.lane_bytes != 8 || given != 4) throw Error(fmt::format("{} has the wrong size", operand.name));

  const Value narrow = temporary(given);
  Step widen = ptx::is_signed(type) ? synthesize({Op::kCvt, Type::kS64, Type::kS32}, {value, narrow})
                                    : synthesize({Op::kCvt, Type::kU64, Type::kU32}, {value, narrow});
  guard(widen);
  afterwards_.push_back(std::move(widen));
  return narrow;
}

std::vector<Operand> StepBuilder::flatten(const Operand& operand) const {
  if (operand.kind == Operand::Kind::kVector) return operand.elements;
  if (operand.kind != Operand::Kind::kName || !operand.selector.empty()) return {operand};
  const std::optional<Meaning> meaning = scopes_.find(scope_, operand.name);
  const auto* name = meaning ? std::get_if<RegisterName>(&*meaning) : nullptr;
  const bool has_axes =
      !meaning && !special_register_named(operand.name, "") && special_register_named(operand.name, "x");
  if (!has_axes && (name == nullptr || name->declaration->vector_width == 1)) return {operand};
  std::vector<Operand> components(has_axes ? kComponents.size() : name->declaration->vector_width, operand);
  for (std::size_t i = 0; i < components.size(); ++i) components[i].selector = kComponents[i];
  if (has_axes) components.back() = {.kind = Operand::Kind::kInteger};
  return components;
}

// Loads, stores and atomics are hot, so they add the displacement themselves and take a base of either size.
Value StepBuilder::base_of_access(Step& step, const Operand& base) {
  Instruction& instruction = step.instruction;
  Space& space = instruction.memory.space;
  instruction.displacement = static_cast<std::int64_t>(base.bits);
  if (space == Space::kParam && !draft_.function.syntax().is_kernel) space = Space::kLocal;
  if (is_literal(base)) return constant(0, 8);

  const Meaning meaning = meaning_of(base);
  if (!base.elements.empty()) {
    instruction.displacement = 0;
    if (std::holds_alternative<FrameVariable>(meaning)) space = Space::kLocal;
    if (as_shared(meaning) != nullptr) space = Space::kShared;
    return read(base, is_narrow(space) ? Type::kU32 : Type::kU64);
  }
  if (const auto* variable = std::get_if<FrameVariable>(&meaning)) {
    space = Space::kLocal;
    instruction.frame_relative = true;
    instruction.displacement += variable->slot.offset;
    return constant(0, 4);
  }
  if (const auto* parameter = std::get_if<KernelParameter>(&meaning)) {
    const unsigned bytes = instruction.memory.bytes();
    const bool inside = bytes <= parameter->slot.size && base.bits <= parameter->slot.size - bytes;
    if (instruction.kind == Kind::kLoad && inside) instruction.kind = Kind::kLoadParameter;
    space = Space::kParam;
    instruction.displacement += parameter->slot.offset;
    return constant(0, 4);
  }
  if (as_shared(meaning) != nullptr) space = Space::kShared;
  const Operand name{.name = base.name};
  return is_narrow(space) ? read_name(name, Type::kU32) : read(name, Type::kU64);
}

void StepBuilder::add_address(Step& step, const Operand& operand, Type rest, std::vector<Value>& sources) {
  if (operand.stride != 0) {
    add_address(step, {.kind = Operand::Kind::kAddress, .elements = {operand}}, rest, sources);
    return;
  }
  if (operand.kind != Operand::Kind::kAddress) throw Error("an operand should be an address in brackets");
  const Operand& base = operand.elements.front();
  sources.push_back(is_access(step.instruction.kind) ? base_of_access(step, base) : read(base, Type::kU64));
  for (const Operand& further : std::span(operand.elements).subspan(1)) {
    for (const Operand& element : flatten(further)) sources.push_back(read(element, rest));
  }
}

// "mov.u32 %r1, %tid.x" begins most kernels, and is worth one step rather than two.
bool StepBuilder::add_direct_move(const isa::Form& form) {
  const bool moves = form.operation.op == Op::kMov && written_->operands[0].kind == Operand::Kind::kName;
  std::optional<Step> step = moves ? materialize(written_->operands[1]) : std::nullopt;
  if (!step || lane_bytes_of(form.roles[0].type) > 8) return false;
  step->operands = {write(written_->operands[0], form.roles[0].type)};
  guard(*step);
  add(std::move(*step));
  return true;
}

Step StepBuilder::meeting_of(isa::Meeting who) {
  if (who == isa::Meeting::kWarpgroup) {
    const isa::BarrierModes modes{.op = isa::BarrierOp::kWarpgroup, .counted = true, .aligned = true};
    Step meet = make({.kind = Kind::kBarrier, .modes = std::bit_cast<isa::Modes>(modes)});
    meet.operands = {constant(0, 4), constant(std::uint64_t{isa::matrix::kWarpgroupWarps} * kWarpSize, 4)};
    return meet;
  }
  Step meet = synthesize({.op = Op::kWarpBarrier, .modifiers = {isa::Modifier::kWarp, isa::Modifier::kSync}},
                         {constant(kAllLanes, 4)});
  meet.instruction.result_count = 0;
  guard(meet);
  return meet;
}

void StepBuilder::add_with_operands(const isa::Form& form) {
  if (add_direct_move(form)) return;
  // .sync: the warp meets before any lane does its part.
  if (form.kind == Kind::kMatrixMemory || form.meeting != isa::Meeting::kNone) add(meeting_of(isa::Meeting::kWarp));
  if (form.meeting != isa::Meeting::kNone) afterwards_.push_back(meeting_of(form.meeting));
  Step step = make(form);
  std::vector<Value> results;
  std::vector<Value> sources;
  std::size_t roles_used = 0;
  for (std::size_t i = 0; i < form.roles.size(); ++i) {
    const auto [use, type] = form.roles[i];
    const Operand& operand = written_->operands[i];
    roles_used += use != Use::kIgnored ? 1 : 0;
    if (use == Use::kAddress) add_address(step, operand, type, sources);
    if (use != Use::kResult && use != Use::kSource) continue;
    const bool pair = operand.kind == Operand::Kind::kPair;
    for (const Operand& element : flatten(pair ? operand.elements[0] : operand)) {
      (use == Use::kResult ? results : sources)
          .push_back(use == Use::kResult ? write(element, type) : read(element, type));
    }
    if (pair) results.push_back(write(operand.elements[1], Type::kPred));
  }
  if (results.size() + sources.size() != (form.rows != 0 ? form.rows : roles_used)) {
    throw Error("it has the wrong number of operands");
  }
  // Only its register's type tells whether cp.async's fourth operand is a size or a predicate.
  if (form.kind == Kind::kAsyncCopy && isa::AsyncModes::from(form.modes).op == isa::AsyncOp::kCopy &&
      written_->operands.size() > 3 && sources.size() == 4 && sources[3].id &&
      (written_->operands[3].inverted || draft_.registers[*sources[3].id].type == Type::kPred)) {
    step.instruction.modes = std::bit_cast<isa::Modes>(isa::AsyncModes{.op = isa::AsyncOp::kCopyUnless});
  }
  if (form.reads_results) sources.insert(sources.end(), results.begin(), results.end());
  if (form.writes_carry) results.push_back(carry_flag());
  if (form.reads_carry) sources.push_back(carry_flag());
  if (form.whole_warp) sources.push_back(constant(kAllLanes, 4));

  if (is_identity(form)) {
    const bool widens = form.memory.space == Space::kConst && sources[0].lane_bytes == 8 &&
                        form.modes == static_cast<isa::Modes>(isa::AddressOp::kToGeneric);
    if (widens) sources[0] = in_constant_bank(sources[0]);
    step = synthesize({Op::kMov, results[0].lane_bytes == 8 ? Type::kB64 : Type::kB32}, {results[0], sources[0]});
    guard(step);
  } else {
    step.instruction.result_count = static_cast<std::uint8_t>(results.size());
    step.operands = std::move(results);
    step.operands.insert(step.operands.end(), sources.begin(), sources.end());
  }
  add(std::move(step));
}

Step StepBuilder::frame_access(Kind kind, Slot slot, std::size_t component, std::size_t components) {
  const auto size = static_cast<unsigned>(components > 1 ? slot.size / components : std::max(slot.size, 4U));
  if (size > 8) throw Error("a register argument is wider than 64 bits");
  constexpr std::array kBySize = {Type::kB8, Type::kB16, Type::kB32, Type::kB64};
  const isa::MemoryForm memory{.space = Space::kLocal,
                               .type = kBySize.at(std::bit_width(size / 2)),
                               .element_bytes = static_cast<std::uint8_t>(size)};
  Step step = make({.kind = kind, .flow = isa::Flow::kCopy, .memory = memory});
  step.instruction.frame_relative = true;
  step.instruction.displacement = static_cast<std::int64_t>(slot.offset + (component * size));
  return step;
}

void StepBuilder::store_to_frame(const Operand& operand, Slot slot) {
  const std::vector<Operand> components = flatten(operand);
  for (std::size_t i = 0; i < components.size(); ++i) {
    Step step = frame_access(Kind::kStore, slot, i, components.size());
    step.operands = {constant(0, 4), read(components[i], step.instruction.memory.type)};
    add(std::move(step));
  }
}

void StepBuilder::load_from_frame(const Operand& operand, Slot slot) {
  const std::vector<Operand> components = flatten(operand);
  for (std::size_t i = 0; i < components.size(); ++i) {
    Step step = frame_access(Kind::kLoad, slot, i, components.size());
    step.instruction.result_count = 1;
    step.operands = {write(components[i], step.instruction.memory.type), constant(0, 4)};
    add(std::move(step));
  }
}

}  // namespace margay::program::lowering
