// A function as its source has it: the line of each instruction, the calls inlined there, and the variables in scope.
// All is worked out on first use, and kept for as long as the process lives.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "debug/symbols/holders.h"
#include "debug/symbols/line_spec.h"
#include "debug/symbols/module_info.h"
#include "program/program.h"

namespace margay::debug {

struct Variable {
  std::string name;
  const dwarf::Entry* entry = nullptr;
  bool is_parameter = false;
};

// A function that is active at an instruction: the one that holds it, or one that was inlined there.
struct Activation {
  SourceLine place;
  bool is_user = false;             // not in a CUDA or system header
  const void* instance = nullptr;   // tells apart the inlined copies of a function
  std::vector<Variable> variables;  // those of the innermost block first
};

// What is known of one instruction.
struct Point {
  std::size_t statement = 0;
  std::vector<Activation> activations;  // innermost first
  // Not in a prologue, nor something that the compiler added, nor the middle of a written instruction.
  bool can_stop = false;
};

class FunctionInfo {
 public:
  struct Match {
    std::uint32_t instruction;
    unsigned activation;
  };

  static FunctionInfo& of(const program::Function& function);
  explicit FunctionInfo(const program::Function& function);

  const program::Function& function() const { return function_; }
  // Null without -G.
  ModuleInfo* module() const { return module_; }
  const dwarf::Entry* entry() const { return entry_; }

  // For when there is none.
  std::string_view how_to_get_variables() const;

  const Point& at(const program::Instruction& instruction);
  // Where a breakpoint there stops.
  std::vector<Match> find(const LineSpec& spec);

  const Holders& holders_of(const dwarf::Entry& variable);
  const program::Code::Register* find_register(std::string_view name) const;
  // A .shared or static variable that the body declares.
  const ptx::Variable* find_inner_variable(std::string_view name) const;

 private:
  bool is_python() const;
  bool is_only_ever_zero(const dwarf::Location& location) const;
  Point describe(const program::Instruction& instruction) const;
  void add_scopes(const dwarf::Entry& scope, std::size_t statement, std::vector<Activation>& outermost_first) const;
  std::vector<Match> find_line(const LineSpec& spec);
  std::vector<Match> find_function(const LineSpec& spec);
  // The instructions that begin a written one, in the order of the text.
  std::vector<const program::Instruction*> in_written_order() const;

  const program::Function& function_;
  const program::Code& code_;
  ControlFlow flow_;
  ModuleInfo* module_ = nullptr;
  const dwarf::Entry* entry_ = nullptr;
  std::size_t prologue_end_ = 0;
  std::unordered_map<const ptx::Instruction*, std::size_t> statements_;
  std::unordered_map<std::string_view, const program::Code::Register*> registers_;
  std::vector<std::unique_ptr<Point>> points_;
  std::map<const dwarf::Entry*, Holders> holders_;
};

// Null for a module without -G. One whose information is malformed gets a remark, and counts as having none.
ModuleInfo* info_of(const ptx::Module& module);

}  // namespace margay::debug
