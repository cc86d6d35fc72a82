#include "debug/symbols/holders.h"

#include <algorithm>
#include <set>
#include <span>

#include "isa/decode.h"

namespace margay::debug {
namespace {

using dwarf::Location;

std::span<const ptx::Operand> results_of(const ptx::Instruction& instruction, const isa::Form& form) {
  if (instruction.operands.empty()) return {};
  const ptx::Operand& first = instruction.operands.front();
  if (form.kind == isa::Kind::kCall) return first.elements;
  if (form.roles.front().use != isa::Role::Use::kResult) return {};
  return first.elements.empty() ? std::span(&first, 1) : std::span(first.elements);
}

}  // namespace

ControlFlow::ControlFlow(const ptx::Body& body) : body_(body), forms_(body.statements.size()) {
  for (std::size_t i = 0; i < body.statements.size(); ++i) {
    if (const auto* instruction = std::get_if<ptx::Instruction>(&body.statements[i]))
      forms_[i] = isa::decode(*instruction);
    if (const auto* label = std::get_if<ptx::Label>(&body.statements[i])) labels_[label->name].push_back(i);
    if (const auto* table = std::get_if<ptx::BranchTargets>(&body.statements[i])) labels_[table->name].push_back(i);
  }
}

std::size_t ControlFlow::position_of(std::string_view label, std::size_t otherwise) const {
  const auto found = labels_.find(label);
  return found != labels_.end() ? found->second.front() : otherwise;
}

std::vector<std::size_t> ControlFlow::successors(std::size_t statement) const {
  std::vector<std::size_t> next;
  const auto add = [&](std::string_view label) {
    const auto found = labels_.find(label);
    if (found == labels_.end()) return;
    next.push_back(std::ranges::min(found->second, {},
                                    [&](std::size_t at) { return std::max(at, statement) - std::min(at, statement); }));
  };
  if (const std::optional<isa::Form>& form = forms_[statement]) {
    const auto* instruction = &std::get<ptx::Instruction>(body_.statements[statement]);
    const std::string_view target = instruction->operands.empty() ? "" : instruction->operands.back().name;
    if (form->kind == isa::Kind::kBranch) add(target);
    if (form->kind == isa::Kind::kBranchIndexed) {
      if (const auto* table = std::get_if<ptx::BranchTargets>(&body_.statements[position_of(target, statement)])) {
        std::ranges::for_each(table->labels, add);
      }
    }
    if (isa::jumps(form->kind) && !instruction->guard) return next;
  }
  next.push_back(statement + 1);
  return next;
}

void Holders::State::assign(std::size_t location) {
  assigned = true;
  if (location < kMostLocations && holding[location]) return;  // a copy, made for the paths that meet later
  holding.reset();
  if (location < kMostLocations) holding.set(location);
}

void Holders::State::meet(const State& other) {
  if (other.assigned) holding = assigned ? holding & other.holding : other.holding;
  assigned = assigned || other.assigned;
  reached = true;
}

Holders::Holders(const ControlFlow& flow, const std::vector<dwarf::LocationRange>& ranges)
    : states_(flow.body().statements.size() + 1) {
  const std::vector<ptx::Statement>& statements = flow.body().statements;
  const std::size_t count = statements.size();
  const auto is_instruction = [](const ptx::Statement& each) { return std::holds_alternative<ptx::Instruction>(each); };
  const auto entry = static_cast<std::size_t>(std::ranges::find_if(statements, is_instruction) - statements.begin());

  // What the list says of each statement, and where its ranges begin.
  std::vector<std::size_t> listed(count + 1, kNone);
  std::vector<std::size_t> begins(count + 1, kNone);
  for (const auto& [begin, end, location] : ranges) {
    const bool in_register = location.kind == Location::Kind::kRegister;
    std::size_t index = in_register ? index_of(location.name) : kNone;
    if (index == kNone) {
      index = locations_.size();
      locations_.push_back(location);
    }
    const std::size_t first = flow.position_of(begin, 0);
    for (std::size_t i = first, last = flow.position_of(end, count); i < last; ++i) listed[i] = index;
    // A parameter's range begins before the instruction that loads it.
    if (!in_register || first > entry) begins[first] = index;
  }

  states_[0].reached = true;
  for (std::set<std::size_t> pending = {0}; !pending.empty();) {
    const std::size_t i = pending.extract(pending.begin()).value();
    if (i == count) continue;
    State state = states_[i];
    if (begins[i] != kNone) state.assign(begins[i]);
    if (const std::optional<isa::Form>& form = flow.form_at(i))
      execute(std::get<ptx::Instruction>(statements[i]), *form, listed[i + 1], state);
    for (const std::size_t next : flow.successors(i)) {
      const State before = states_[next];
      states_[next].meet(state);
      if (states_[next] != before) pending.insert(next);
    }
  }
}

std::size_t Holders::index_of(std::string_view register_name) const {
  const auto found = std::ranges::find_if(locations_, [&](const Location& location) {
    return location.kind == Location::Kind::kRegister && location.name == register_name;
  });
  return found != locations_.end() ? static_cast<std::size_t>(found - locations_.begin()) : kNone;
}

void Holders::execute(const ptx::Instruction& instruction, const isa::Form& form, std::size_t listed,
                      State& state) const {
  const std::span<const ptx::Operand> results = results_of(instruction, form);
  const bool copies = form.operation.op == isa::Op::kMov && results.size() == 1 && instruction.operands.size() == 2;
  const std::size_t source = copies ? index_of(instruction.operands[1].name) : kNone;
  for (const ptx::Operand& result : results) {
    const std::size_t written = index_of(result.name);
    if (written >= kMostLocations) continue;
    state.holding[written] = source < kMostLocations && state.holding[source];
    if (written == listed) state.assign(written);
  }
}

std::vector<const Location*> Holders::at(std::size_t statement) const {
  std::vector<const Location*> holding;
  for (std::size_t i = 0; i < std::min(locations_.size(), kMostLocations); ++i) {
    if (states_[statement].holding[i]) holding.push_back(&locations_[i]);
  }
  return holding;
}

}  // namespace margay::debug
