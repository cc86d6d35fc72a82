// From an instruction's spelling to its Form. Each family has one file and one table of opcodes.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "isa/form.h"
#include "ptx/syntax.h"

namespace margay::isa {

// A decoder takes the modifiers that it understands, in any order. One left over makes the instruction unsupported,
// so none is ever ignored by accident.
class Spelling {
 public:
  explicit Spelling(const ptx::Instruction& instruction) : instruction_(instruction), left_(instruction.modifiers) {}

  bool take(std::string_view modifier);
  // Takes every modifier that begins with `prefix`, such as "L2::".
  bool take_prefixed(std::string_view prefix);
  // The first of those left that names a type, or a state space.
  std::optional<ptx::Type> take_type();
  std::optional<ptx::Space> take_space();

  // The value paired with the first modifier left that is among the choices.
  template <class T>
  std::optional<T> take_one_of(std::initializer_list<std::pair<std::string_view, T>> choices) {
    for (const std::string_view modifier : left_) {
      for (const auto& [name, value] : choices) {
        if (name == modifier && take(name)) return value;
      }
    }
    return std::nullopt;
  }

  std::string_view opcode() const { return instruction_.opcode; }
  std::span<const ptx::Operand> operands() const { return instruction_.operands; }
  std::span<const std::string_view> left() const { return left_; }

 private:
  const ptx::Instruction& instruction_;
  std::vector<std::string_view> left_;
};

struct Opcode {
  std::string_view name;
  // Gives nothing for a spelling that is not its own; another row of the same name may then take it.
  std::optional<Form> (*decode)(Spelling&);
  Traits traits = {};
};

struct Family {
  std::string_view name;  // a heading of the coverage page
  std::span<const Opcode> opcodes;
};

std::span<const Family> families();

// Nothing if margay does not support this spelling.
std::optional<Form> decode(const ptx::Instruction& instruction);

// The form of an instruction that lowering makes up, from its op, types and modifiers and how many operands it has.
Form form_of(const Operation& operation, std::size_t operands);

// These serve where decoding all of a function would cost too much.
bool is_call(const ptx::Instruction& instruction);
bool may_use_tensor_cores(std::string_view body);

// The opcode with its modifiers, to show.
std::string spelling_of(const ptx::Instruction& instruction);

}  // namespace margay::isa
