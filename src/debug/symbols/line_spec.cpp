#include "debug/symbols/line_spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "base/diagnostics.h"
#include "base/text.h"
#include "debug/symbols/module_info.h"
#include "hostcode/user_code.h"

namespace margay::debug {
namespace {

// Enough to cross a function's signature. Any further, and a line of host code would name the next kernel.
constexpr unsigned kLinesBeforeFunction = 2;

struct Mark {
  unsigned file;
  unsigned line;
  unsigned column;
  bool operator==(const Mark&) const = default;
};

// The .loc directives of a body, which is quicker than parsing it.
std::vector<Mark> marks_in(std::string_view body) {
  constexpr std::string_view kDirective = ".loc";
  std::vector<Mark> marks;
  for (std::size_t at = body.find(kDirective); at != std::string_view::npos; at = body.find(kDirective)) {
    body.remove_prefix(at + kDirective.size());
    std::array<unsigned, 3> numbers = {};
    for (unsigned& number : numbers) {
      body.remove_prefix(std::min(body.find_first_not_of(" \t"), body.size()));
      body.remove_prefix(std::from_chars(body.begin(), body.end(), number).ptr - body.begin());
    }
    if (numbers[1] != 0) marks.push_back({numbers[0], numbers[1], numbers[2]});
  }
  return marks;
}

SourceLine line_of(const ptx::Module& module, const ptx::Function& function, const Mark& mark) {
  const auto file = module.files.find(mark.file);
  return {file != module.files.end() ? hostcode::normal_path(file->second) : "", mark.line, source_name(function.name)};
}

}  // namespace

std::string to_string(const SourceLine& place) {
  return place.file.empty() ? place.function
                            : fmt::format("{} at {}:{}", place.function, base_name(place.file), place.line);
}

LineSpec LineSpec::parse(std::string_view text) {
  LineSpec spec;
  std::string plain(text);
  std::erase_if(plain, [](char c) { return c == '\'' || c == '"'; });
  for (std::size_t colon = plain.find(':'); colon != std::string::npos; colon = plain.find(':', colon + 2)) {
    if (plain.compare(colon, 2, "::") == 0) continue;
    spec.file = hostcode::normal_path(plain.substr(0, colon));
    plain.erase(0, colon + 1);
    break;
  }
  const char* end = plain.data() + plain.size();
  if (std::from_chars(plain.data(), end, spec.line).ptr != end) {
    spec.line = 0;
    spec.function = plain.ends_with("operator()") ? plain : plain.substr(0, plain.rfind('('));
  }
  if (spec.line == 0 && spec.function.empty()) {
    throw Error(fmt::format("\"{}\" is no place in the source. Write FILE:LINE, or the name of a function.", text));
  }
  return spec;
}

bool LineSpec::names_file(std::string_view path) const {
  const std::string normal = hostcode::normal_path(path);
  if (file.empty()) return hostcode::is_user_file(normal);
  return normal == file || normal.ends_with("/" + file);
}

bool LineSpec::names_function(const ptx::Function& candidate) const {
  if (function == kEveryKernel) return candidate.is_kernel;
  return candidate.name == function || name_matches(source_name(candidate.name), function);
}

std::optional<SourceLine> LineSpec::find_line(const ptx::Module& module) const {
  std::set<unsigned> files;
  for (const auto& [number, path] : module.files) {
    if (names_file(path)) files.insert(number);
  }
  if (files.empty()) return std::nullopt;
  std::optional<SourceLine> best;
  for (const ptx::Function& candidate : module.functions) {
    std::vector<Mark> marks = marks_in(candidate.body.value_or(""));
    std::erase_if(marks, [&](const Mark& mark) { return !files.contains(mark.file); });
    for (const Mark& mark : marks) {
      if (mark.line < line || (best && best->line <= mark.line)) continue;
      const bool inside = marks.front().line <= line;
      if (inside || mark.line - line <= kLinesBeforeFunction) best = line_of(module, candidate, mark);
    }
  }
  return best;
}

std::optional<SourceLine> LineSpec::find_function(const ptx::Module& module) const {
  for (const ptx::Function& candidate : module.functions) {
    if (!candidate.body || !names_function(candidate)) continue;
    const std::vector<Mark> marks = marks_in(*candidate.body);
    if (marks.empty()) return SourceLine{.function = source_name(candidate.name)};
    const auto body = std::ranges::find_if(marks, [&](const Mark& mark) { return mark != marks.front(); });
    return line_of(module, candidate, body != marks.end() ? *body : marks.front());
  }
  return std::nullopt;
}

}  // namespace margay::debug
