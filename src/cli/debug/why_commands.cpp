// `why`, and the commands that act on the chain that it has found.
#include <fmt/core.h>

#include "cli/debug/console.h"

namespace margay::cli {

void Console::show_chain(std::size_t first) {
  for (std::size_t i = first; i < chain_.size(); ++i) {
    const debug::Link& link = chain_[i];
    if (link.omitted > 0) write_(fmt::format("    <{} through these lines again>\n", counted(link.omitted, "link")));
    const debug::Frame& place = link.place;
    std::string where = to_string(debug::SourceLine{place.file, place.line, place.function});
    if (!link.agent.empty()) where += (where.empty() ? "by " : ", by ") + link.agent;
    write_(fmt::format("#{:<2} {}{}{}\n", i + 1, link.result, where.empty() ? "" : ", in ", where));
    if (place.line != 0) write_(source_line(place));
    if (!link.note.empty()) write_(fmt::format("    {}\n", link.note));
    std::string_view last_lead;
    for (char letter = 'a'; const debug::Link::Input& input : link.inputs) {
      const std::string_view lead = input.is_address ? "by" : "from";
      write_(fmt::format("{:>8} {}) {}\n", std::exchange(last_lead, lead) == lead ? "" : lead, letter++, input.text));
    }
  }
  if (chain_.empty()) write_("The search was interrupted.\n");
  if (!chain_.empty() && !chain_.back().is_last)
    write_(fmt::format("The chain goes on. To see more, write: follow {} a\n", chain_.size()));
}

void Console::why(const Call& call) {
  if (call.text.empty() && chain_.empty()) throw Error("Argument required (a variable, or an element).");
  if (!call.text.empty()) chain_ = session_.ask(debug::Verb::kWhy, with_stored_values(call.text)).links;
  show_chain(0);
}

std::size_t Console::link_numbered(std::string_view text) const {
  if (chain_.empty()) throw Error("There is no chain yet. `why EXPR` finds one.");
  if (text.empty()) throw Error("Argument required (the number of a link).");
  const std::int64_t number = number_in(text.substr(text.starts_with('#') ? 1 : 0), 0);
  if (number < 1 || number > std::ssize(chain_)) throw Error(fmt::format("The chain has no link {}.", text));
  return number - 1;
}

void Console::follow(const Call& call) {
  const std::size_t digits = std::min(call.text.find_first_not_of("#0123456789"), call.text.size());
  const std::size_t index = link_numbered(call.text.substr(0, digits));
  const std::string_view letter = trimmed(call.text.substr(digits));
  const std::size_t input = letter.size() == 1 ? letter.front() - 'a' : SIZE_MAX;
  if (input >= chain_[index].inputs.size())
    throw Error(fmt::format("Link {} has no operand \"{}\". Give its letter, as in: follow 2 b", index + 1, letter));
  std::vector<debug::Link> links =
      session_.ask({.verb = debug::Verb::kWhy, .subject = chain_[index].inputs[input].subject}).links;
  chain_.resize(index + 1);
  std::ranges::move(links, std::back_inserter(chain_));
  show_chain(index + 1);
}

void Console::visit(const Call& call) {
  const debug::Link& link = chain_[link_numbered(call.text)];
  if (!link.stop) throw Error("No thread of the device made that link, and only the device's past can be visited.");
  last_stop_.reset();
  report(session_.visit(*link.stop), debug::Motion::kContinue, true);
}

}  // namespace margay::cli
