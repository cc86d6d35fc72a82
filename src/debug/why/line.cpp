#include "debug/why/line.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "debug/why/subject.h"

namespace margay::debug {
namespace {

// A line with more is a sum of many terms, of which the rest are the least suspicious.
constexpr std::size_t kMostInputs = 6;
// Bounds the stack. A longer line, such as an unrolled loop, becomes several links.
constexpr unsigned kLongestPath = 1000;

class LineWalk {
 public:
  explicit LineWalk(const Step& last) : last_(last) {}

  // Depth first and the most suspicious first, so that the first input is the one to follow.
  void visit(const Operand& made, unsigned depth) {
    const Step& step = *made.maker;
    places_.emplace(step.user.instruction, step.instruction);
    if (inputs.empty() && note.empty()) note = remark_on(step, made.subject);
    const bool copies = step.passes_argument || step.instruction->site->operation.op == isa::Op::kMov;
    only_copies = only_copies && copies;
    passes_argument = passes_argument || step.passes_argument;
    if (!made.subject.in_register && !is_private(made.subject)) add_address(step, made.subject, made.subject.name);
    for (const Operand& operand : operands_of(step, made.subject)) {
      if (inputs.size() == kMostInputs) return;
      if (!seen_.emplace(operand.maker, operand.subject.address, operand.subject.thread).second) continue;
      if (depth < kLongestPath && belongs_to_line(operand.maker)) {
        visit(operand, depth + 1);
        continue;
      }
      if (inputs.empty() && made.subject.in_register && !is_private(operand.subject))
        add_address(step, made.subject, operand.subject.name);
      inputs.push_back(operand);
      std::string& name = inputs.back().subject.name;
      if (name.empty() && operand.maker != nullptr && operand.maker->depth > step.depth)
        name = "the result of " + operand.maker->user.activation->place.function;
    }
  }

  std::vector<Operand> inputs;
  std::vector<Operand> addresses;
  std::string note;
  bool only_copies = true;
  bool passes_argument = false;

 private:
  // An instruction that comes again is in an earlier pass of a loop.
  bool belongs_to_line(const Step* step) const {
    if (step == nullptr || places_.contains({step->user.instruction, step->instruction})) return false;
    const SourceLine& own = last_.user.activation->place;
    const SourceLine& other = step->user.activation->place;
    return other.line == 0 || (other.line == own.line && other.file == own.file);
  }

  static std::string remark_on(const Step& step, const Subject& made) {
    if (is_opaque(step, made))
      return fmt::format("Margay does not follow it through {}.", mnemonic_of(*step.instruction));
    const std::optional<std::string> birth = describe_birth(step, made);
    if (!birth) return {};
    const bool is_nan = finiteness_of(made.type, made.bits) == isa::Finiteness::kNan;
    return fmt::format("The {} is made here, by {}.", is_nan ? "NaN" : "infinity", *birth);
  }

  void add_address(const Step& step, const Subject& made, const std::string& name) {
    std::optional<Operand> address = address_operand_of(step, made);
    if (!address) return;
    address->subject.name = "the address of " + name;
    const auto is_listed = [&](const Operand& other) { return other.subject.name == address->subject.name; };
    if (std::ranges::none_of(addresses, is_listed)) addresses.push_back(std::move(*address));
  }

  const Step& last_;
  std::set<std::pair<const program::Instruction*, const program::Instruction*>> places_;
  std::set<std::tuple<const Step*, std::uint64_t, ThreadId>> seen_;
};

}  // namespace

Line line_that_made(const Operand& made) {
  const Step& last = *made.maker;
  const Operand named{as_written(last, made.subject), &last};
  LineWalk walk(last);
  walk.visit(named, 0);

  const SourceLine& place = last.user.activation->place;
  Line line{.link = {.place = {.function = place.function, .file = place.file, .line = place.line},
                     .result = describe(named.subject),
                     .note = walk.note,
                     .is_last = walk.inputs.empty(),
                     .stop = Stop{.tick = last.tick, .thread = made.subject.thread, .frame_number = kUserFrame}},
            .only_passes_on = walk.only_copies && walk.inputs.size() == 1 &&
                              (walk.passes_argument || walk.inputs.front().subject.name == named.subject.name)};
  if (!walk.inputs.empty()) line.next = walk.inputs.front();
  if (walk.inputs.empty() && walk.note.empty())
    line.link.note = "It comes from nothing but constants and thread indices.";
  for (const Operand& input : walk.inputs) line.link.inputs.push_back({describe(input.subject), input.subject});
  for (const Operand& address : walk.addresses)
    line.link.inputs.push_back({address.subject.name, address.subject, true});
  return line;
}

void append(std::vector<Link>& links, Link link) {
  const auto is_same_line = [&](const Link& other) {
    return other.place.line == link.place.line && other.place.file == link.place.file &&
           other.place.function == link.place.function && other.note == link.note;
  };
  const bool has_two = std::ranges::count_if(links, is_same_line) > 1;
  const auto repeat = std::find_if(links.rbegin(), links.rend(), is_same_line).base() - links.begin() - 1;
  links.push_back(std::move(link));
  if (!has_two) return;
  links[repeat + 1].omitted += links[repeat].omitted + 1;
  links.erase(links.begin() + repeat);
}

}  // namespace margay::debug
