#include "profile/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace margay::profile {
namespace {

// What fits a column of the summary.
constexpr std::size_t kLongestKept = 30;

std::string unqualified(std::string_view name) {
  const std::size_t colons = name.rfind("::");
  return std::string(colons == std::string_view::npos ? name : name.substr(colons + 2));
}

std::string without_arguments(std::string_view name) {
  std::string outside;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '<') ++depth;
    if (depth == 0) outside += letter;
    if (letter == '>') --depth;
  }
  return outside;
}

// The types and values of the template's arguments and of the parameters.
std::vector<std::string> words_of(const std::string& signature) {
  constexpr std::string_view kSeparators = "<>(){},*& ";
  std::vector<std::string> words;
  for (std::size_t start = 0; start < signature.size();) {
    const std::size_t end = std::min(signature.find_first_of(kSeparators, start), signature.size());
    if (end > start) words.push_back(signature.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

struct Namesake {
  KernelProfile* kernel;
  std::vector<std::string> words;
  std::vector<std::string> differences;
};

// Splits them by the first word in which any differ, and each part again, until all stand alone.
void tell_apart(const std::vector<Namesake*>& group, std::size_t position) {
  if (group.size() < 2) return;
  for (;; ++position) {
    std::map<std::string, std::vector<Namesake*>> parts;
    for (Namesake* each : group) parts[position < each->words.size() ? each->words[position] : ""].push_back(each);
    if (parts.size() == 1 && parts.contains("")) return;
    if (parts.size() == 1) continue;
    for (const auto& [word, part] : parts) {
      for (Namesake* each : part) {
        if (!word.empty()) each->differences.push_back(unqualified(word));
      }
      tell_apart(part, position + 1);
    }
    return;
  }
}

}  // namespace

void give_short_names(std::span<KernelProfile> kernels) {
  std::map<std::string, std::vector<Namesake>> namesakes;
  for (KernelProfile& kernel : kernels) {
    const bool is_short = kernel.name.size() <= kLongestKept;
    namesakes[is_short ? kernel.name : unqualified(without_arguments(kernel.name))].push_back(
        {&kernel, words_of(demangle(kernel.symbol))});
  }
  std::map<std::string, unsigned> uses;
  for (auto& [name, members] : namesakes) {
    std::vector<Namesake*> group;
    for (Namesake& member : members) group.push_back(&member);
    tell_apart(group, 0);
    for (const Namesake& member : members) {
      std::string text =
          member.differences.empty() ? name : fmt::format("[{}] {}", joined(member.differences, ", "), name);
      if (const unsigned count = ++uses[text]; count > 1) text = fmt::format("#{} {}", count, text);
      member.kernel->short_name = printable(text);
    }
  }
}

bool is_chosen(std::string_view name, std::span<const std::string> words) {
  return words.empty() ||
         std::ranges::any_of(words, [&](const std::string& word) { return name.find(word) != std::string_view::npos; });
}

}  // namespace margay::profile
