#include "debug/engine/breakpoints.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "debug/values/format.h"

namespace margay::debug {

Condition::Condition(const Breakpoint& breakpoint) {
  if (!breakpoint.condition.empty()) expression_ = parse_expression(breakpoint.condition);
}

bool Condition::holds(Scope& scope, Hit& hit) const {
  try {
    return !expression_ || is_true(evaluate(*expression_, scope), scope);
  } catch (const Error& error) {
    hit.note = fmt::format("Error in testing condition for breakpoint {}:\n{}", hit.number, error.what());
    return true;
  }
}

void Breakpoints::set(const std::vector<Breakpoint>& all) {
  const auto same = [](const Breakpoint& a, const Breakpoint& b) {
    return a.number == b.number && a.condition == b.condition;
  };
  if (std::ranges::equal(all, given_, same)) return;
  given_ = all;
  places_.clear();
  by_function_.clear();
  function_ = nullptr;
  for (const Breakpoint& each : all) {
    if (each.kind == Breakpoint::Kind::kCode)
      places_.push_back({each.number, LineSpec::parse(each.subject), Condition(each), each.message});
  }
}

const Breakpoints::Marks& Breakpoints::marks_of(const program::Function& function) {
  if (std::exchange(function_, &function) == &function) return *marks_;
  const auto [found, added] = by_function_.try_emplace(&function);
  Marks& marks = found->second;
  marks_ = &marks;
  if (!added) return marks;
  for (const Place& place : places_) {
    for (const auto& [index, level] : FunctionInfo::of(function).find(place.spec)) {
      marks.resize(function.code().instructions.size());
      marks[index].push_back({&place, level});
    }
  }
  return marks;
}

std::string Breakpoints::messages(exec::Warp& warp, const program::Instruction& instruction) const {
  std::string text;
  for (const auto& [place, level] : (*marks_)[warp.frame().code->index_of(instruction)]) {
    for (const unsigned lane : Lanes(place->message.empty() ? 0 : warp.running().lanes)) {
      const Thread thread = Thread::running(warp, instruction, lane);
      Scope scope(device_, thread, thread.levels()[level]);
      Hit verdict{.number = place->number};
      if (!place->condition.holds(scope, verdict)) continue;
      if (!verdict.note.empty()) return text + verdict.note + "\n";
      try {
        text += format_message(place->message, [&](std::string_view expression, char letter) {
          return format(evaluate(parse_expression(expression), scope), scope, {.letter = letter});
        });
      } catch (const Error& error) {
        return fmt::format("{}Error in dprintf {}: {}\n", text, place->number, error.what());
      }
    }
  }
  return text;
}

void Breakpoints::check(exec::Warp& warp, const program::Instruction& instruction, LaneMask lanes, Tick tick,
                        std::vector<Hit>& hits) const {
  const std::vector<Level> levels = Thread::running(warp, instruction, 0).levels();
  for (const auto& [place, level] : (*marks_)[warp.frame().code->index_of(instruction)]) {
    if (!place->message.empty()) continue;
    Hit hit{.number = place->number, .tick = tick, .frame = level};
    for (const unsigned lane : Lanes(lanes)) {
      Scope scope(device_, Thread::running(warp, instruction, lane), levels[level]);
      if (!place->condition.holds(scope, hit)) continue;
      hit.thread = id_of(warp, lane);
      hits.push_back(std::move(hit));
      break;
    }
  }
}

}  // namespace margay::debug
