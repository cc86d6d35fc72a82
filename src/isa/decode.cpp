#include "isa/decode.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/diagnostics.h"

namespace margay::isa {
namespace {

template <class T>
std::optional<T> take_first(std::vector<std::string_view>& modifiers, std::optional<T> (*named)(std::string_view)) {
  for (auto modifier = modifiers.begin(); modifier != modifiers.end(); ++modifier) {
    if (const std::optional<T> value = named(*modifier)) {
      modifiers.erase(modifier);
      return value;
    }
  }
  return std::nullopt;
}

using OpcodeIndex = std::unordered_map<std::string_view, std::vector<const Opcode*>>;

OpcodeIndex index_opcodes() {
  OpcodeIndex index;
  for (const Family& family : families()) {
    for (const Opcode& opcode : family.opcodes) index[opcode.name].push_back(&opcode);
  }
  return index;
}

std::span<const Opcode* const> rows_named(std::string_view opcode) {
  static const auto* const kIndex = new OpcodeIndex(index_opcodes());  // never destroyed: kernels may run during exit
  const auto rows = kIndex->find(opcode);
  if (rows == kIndex->end()) return {};
  return rows->second;
}

struct NamedModifier {
  std::string_view name;
  Modifier modifier;
};

constexpr auto kModifiers = std::to_array<NamedModifier>({
    {"rn", Modifier::kRn},     {"rni", Modifier::kRni},       {"rmi", Modifier::kRmi},
    {"rpi", Modifier::kRpi},   {"rzi", Modifier::kRzi},       {"ftz", Modifier::kFtz},
    {"sat", Modifier::kSat},   {"approx", Modifier::kApprox}, {"lo", Modifier::kLo},
    {"hi", Modifier::kHi},     {"wide", Modifier::kWide},     {"l", Modifier::kL},
    {"r", Modifier::kR},       {"wrap", Modifier::kWrap},     {"shiftamt", Modifier::kShiftamt},
    {"all", Modifier::kAll},   {"any", Modifier::kAny},       {"ballot", Modifier::kBallot},
    {"warp", Modifier::kWarp}, {"sync", Modifier::kSync},     {"nc", Modifier::kNc},
});

void note_modifier(std::string_view name, Operation& operation) {
  if (const std::optional<ptx::Type> type = ptx::type_named(name); type && !operation.second_type) {
    (operation.type ? operation.second_type : operation.type) = type;
    return;
  }
  const auto* known = std::ranges::find(kModifiers, name, &NamedModifier::name);
  operation.modifiers.add(known != kModifiers.end() ? known->modifier : Modifier::kOther);
}

std::optional<Form> decode_by(const Opcode& row, const ptx::Instruction& instruction) {
  Spelling spelling(instruction);
  std::optional<Form> form = row.decode(spelling);
  if (!form || !spelling.left().empty() || form->roles.size() != instruction.operands.size()) return std::nullopt;
  Operation& operation = form->operation;
  operation.op = row.traits.op;
  operation.cost = row.traits.cost;
  if (row.traits.lanes != LaneUse::kAnyLane) operation.lanes = row.traits.lanes;
  for (const std::string_view modifier : instruction.modifiers) note_modifier(modifier, operation);
  return form;
}

}  // namespace

bool Spelling::take(std::string_view modifier) {
  const auto found = std::ranges::find(left_, modifier);
  if (found == left_.end()) return false;
  left_.erase(found);
  return true;
}

bool Spelling::take_prefixed(std::string_view prefix) {
  return std::erase_if(left_, [&](std::string_view modifier) { return modifier.starts_with(prefix); }) > 0;
}

std::optional<ptx::Type> Spelling::take_type() {
  return take_first(left_, ptx::type_named);
}

std::optional<ptx::Space> Spelling::take_space() {
  return take_first(left_, ptx::space_named);
}

std::optional<Form> decode(const ptx::Instruction& instruction) {
  for (const Opcode* row : rows_named(instruction.opcode)) {
    if (std::optional<Form> form = decode_by(*row, instruction)) return form;
  }
  return std::nullopt;
}

Form form_of(const Operation& operation, std::size_t operands) {
  ptx::Instruction instruction{.operands = std::vector<ptx::Operand>(operands)};
  for (const auto& [name, modifier] : kModifiers) {
    if (operation.has(modifier)) instruction.modifiers.push_back(name);
  }
  for (const std::optional<ptx::Type> type : {operation.type, operation.second_type}) {
    if (type) instruction.modifiers.push_back(ptx::to_string(*type));
  }
  for (const Family& family : families()) {
    for (const Opcode& row : family.opcodes) {
      if (row.traits.op != operation.op) continue;
      instruction.opcode = row.name;
      if (std::optional<Form> form = decode_by(row, instruction)) return *form;
    }
  }
  throw Error("it needs '" + spelling_of(instruction) + "', which is not supported");
}

bool is_call(const ptx::Instruction& instruction) {
  const std::span<const Opcode* const> rows = rows_named(instruction.opcode);
  return !rows.empty() && rows.front()->traits.op == Op::kCall;
}

bool may_use_tensor_cores(std::string_view body) {
  return body.find("mma.") != std::string_view::npos;
}

std::string spelling_of(const ptx::Instruction& instruction) {
  std::string text(instruction.opcode);
  for (const std::string_view modifier : instruction.modifiers) text.append(".").append(modifier);
  return text;
}

}  // namespace margay::isa
