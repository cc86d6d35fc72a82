// Which registers hold a variable at each statement of a function.
//
// nvcc's location lists follow the order of the text, not the flow of control: read as they stand, they give an `else`
// branch the register that the `if` branch assigned. So the start of each range is taken as an assignment, and
// assignments are followed along the branches. Where paths disagree the value is gone, rather than wrong.
#pragma once

#include <bitset>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "isa/form.h"
#include "ptx/dwarf.h"

namespace margay::debug {

// The statements of a body as a graph.
class ControlFlow {
 public:
  explicit ControlFlow(const ptx::Body& body);

  const ptx::Body& body() const { return body_; }
  // Nothing for a statement that is no instruction, or an unsupported one.
  const std::optional<isa::Form>& form_at(std::size_t statement) const { return forms_[statement]; }
  // The statement of a label, or `otherwise`.
  std::size_t position_of(std::string_view label, std::size_t otherwise) const;
  std::vector<std::size_t> successors(std::size_t statement) const;

 private:
  const ptx::Body& body_;
  std::vector<std::optional<isa::Form>> forms_;
  // Inline assembly may use one name in several scopes.
  std::unordered_map<std::string_view, std::vector<std::size_t>> labels_;
};

class Holders {
 public:
  Holders(const ControlFlow& flow, const std::vector<dwarf::LocationRange>& ranges);

  // Whether the variable has a place, but no path to the statement assigns it.
  bool is_assigned_later(std::size_t statement) const { return !locations_.empty() && !states_[statement].assigned; }
  // Just before the statement.
  std::vector<const dwarf::Location*> at(std::size_t statement) const;

 private:
  // A variable with more locations than this is gone while it is in the later ones.
  static constexpr std::size_t kMostLocations = 256;
  static constexpr std::size_t kNone = SIZE_MAX;

  struct State {
    std::bitset<kMostLocations> holding;
    bool assigned = false;
    bool reached = false;

    bool operator==(const State&) const = default;
    void assign(std::size_t location);
    void meet(const State& other);
  };

  std::size_t index_of(std::string_view register_name) const;
  void execute(const ptx::Instruction& instruction, const isa::Form& form, std::size_t listed, State& state) const;

  std::vector<dwarf::Location> locations_;
  std::vector<State> states_;
};

}  // namespace margay::debug
