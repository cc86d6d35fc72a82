#include "check/suppressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "base/text.h"
#include "check/finding.h"
#include "hostcode/user_code.h"

namespace margay::check {
namespace {

using session::Json;
using Subject = Suppression::Subject;

constexpr std::string_view kVersion = "1";
constexpr std::string_view kBlanks = " \t\r";

// Takes the text up to the first of `separators`, and leaves what follows it.
std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::string_view first = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

// A pattern matches the end of a path, so "./x.cu" and "../x.cu" are "x.cu".
std::string without_relative_steps(std::string_view path) {
  constexpr std::string_view kUp = "../";
  std::string normal = hostcode::normal_path(path);
  while (normal.starts_with(kUp)) normal.erase(0, kUp.size());
  return normal;
}

// "tree::split<int>" from "void tree::split<int>(int*) const", since findings name functions so.
std::string_view without_signature(std::string_view name) {
  if (name.ends_with(" const")) name.remove_suffix(std::string_view(" const").size());
  if (!name.ends_with(')') || name.ends_with("operator()")) return name;
  std::size_t parameters = name.size();
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    if (std::string_view(")>}").find(name[at]) != std::string_view::npos) ++depth;
    if (std::string_view("(<{").find(name[at]) != std::string_view::npos) --depth;
    if (depth != 0) continue;
    if (parameters == name.size()) {
      parameters = at;
    } else if (name[at] == ' ' && at + 1 < parameters) {
      return trimmed(name.substr(at, parameters - at));
    }
  }
  return trimmed(name.substr(0, parameters));
}

void take_line_number(Suppression& suppression) {
  const std::size_t colon = suppression.pattern.rfind(':');
  if (colon == std::string::npos) return;
  const std::string_view digits = std::string_view(suppression.pattern).substr(colon + 1);
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), suppression.line);
  if (error != std::errc() || end != digits.end() || suppression.line == 0) {
    throw Error(fmt::format("'{}' is not a line number", digits));
  }
  suppression.pattern.erase(colon);
}

Suppression parse_entry(std::string_view kind, std::string_view rest) {
  const std::vector<std::string> kinds = kind_names();
  if (kind != "*" && std::ranges::find(kinds, kind) == kinds.end()) {
    throw Error(fmt::format("'{}' is not a kind of finding; did you mean '{}'?", kind, nearest_name(kind, kinds)));
  }
  const std::string subject = lowercase(trimmed(take_until(rest, ":")));
  Suppression suppression{.kind = std::string(kind), .pattern = std::string(trimmed(rest))};
  if (subject == "function" || subject == "kernel") {
    suppression.subject = subject == "function" ? Subject::kFunction : Subject::kKernel;
  } else if (subject == "file") {
    take_line_number(suppression);
    suppression.pattern = without_relative_steps(suppression.pattern);
  } else {
    suppression.pattern.clear();
  }
  if (suppression.pattern.empty()) {
    throw Error("write the kind and then file:NAME, file:NAME:LINE, function:NAME or kernel:NAME");
  }
  return suppression;
}

bool matches_frame(const Suppression& suppression, const Json& frame) {
  if (suppression.subject == Subject::kFunction) return matches_name(suppression.pattern, frame.value("function", ""));
  const std::string file = hostcode::normal_path(frame.value("file", ""));
  const bool named = matches_pattern(suppression.pattern, file) || matches_pattern("*/" + suppression.pattern, file);
  return named && (suppression.line == 0 || frame.value("line", 0U) == suppression.line);
}

std::string entry_for(const Json& finding) {
  const std::string kind = finding.at("kind");
  const Json& locations = finding.at("locations");
  const Json place = locations.empty() ? Json::object() : locations[0];
  const std::string file = place.value("file", "");
  if (!file.empty()) return fmt::format("{} file:{}:{}", kind, base_name(file), place.value("line", 0U));
  const std::string function = place.value("function", "");
  if (function.empty()) return fmt::format("# This {} has no place to know it by: build with -g -lineinfo.", kind);
  return fmt::format("{} function:{}", kind, function);
}

std::string on_one_line(std::string text) {
  std::ranges::replace(text, '\n', '*');
  return text;
}

}  // namespace

bool matches_pattern(std::string_view pattern, std::string_view text) {
  if (pattern.find('*') == std::string_view::npos) return pattern == text;
  const std::string_view first = take_until(pattern, "*");
  if (!text.starts_with(first)) return false;
  text.remove_prefix(first.size());
  while (pattern.find('*') != std::string_view::npos) {
    const std::string_view middle = take_until(pattern, "*");
    const std::size_t found = text.find(middle);
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + middle.size());
  }
  return text.ends_with(pattern);
}

bool matches_name(std::string_view pattern, std::string_view name) {
  if (matches_pattern(pattern, name)) return true;
  pattern = without_signature(pattern);
  for (std::size_t scope_end = 0; scope_end != std::string_view::npos;) {
    const std::string_view bare = name.substr(0, name.find('<'));
    if (matches_pattern(pattern, name) || matches_pattern(pattern, bare)) return true;
    scope_end = bare.find("::");
    if (scope_end != std::string_view::npos) name.remove_prefix(scope_end + 2);
  }
  return false;
}

std::vector<Suppression> parse_suppressions(std::string_view text, std::string_view source) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.find('\0') != std::string_view::npos)
    throw Error(fmt::format("{} is not UTF-8 text: save it as UTF-8", source));
  const std::string_view line_end = text.find('\n') == std::string_view::npos ? "\r" : "\n";
  std::vector<Suppression> suppressions;
  for (unsigned number = 1; !text.empty(); ++number) {
    std::string_view line = take_until(text, line_end);
    // A lambda's name has a '#' in it, but never after a space.
    line = trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    if (line.empty() || line.starts_with('#')) continue;
    std::string origin = fmt::format("{}:{}: {}", source, number, line);
    const std::string word = lowercase(take_until(line, kBlanks));
    try {
      if (word != "version" && word != "version:") {
        suppressions.emplace_back(parse_entry(word, line)).origin = std::move(origin);
      } else if (trimmed(line) != kVersion) {
        throw Error(fmt::format("this margay reads version {}, not '{}': use a newer margay", kVersion, trimmed(line)));
      }
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", source, number, error.what()));
    }
  }
  return suppressions;
}

bool matches(const Suppression& suppression, const Json& finding) {
  if (suppression.kind != "*" && finding.at("kind") != suppression.kind) return false;
  if (suppression.subject == Subject::kKernel) {
    return std::ranges::any_of(finding.at("launch_path"), [&](const Json& step) {
      return matches_name(suppression.pattern, step.value("kernel", ""));
    });
  }
  const auto in_frame = [&](const Json& frame) { return matches_frame(suppression, frame); };
  if (finding.at("locations").empty()) return in_frame(Json::object());
  return std::ranges::any_of(finding.at("locations"), [&](const Json& place) {
    if (place.value("background", false)) return false;
    return in_frame(place) || (place.contains("stack") && std::ranges::any_of(place["stack"], in_frame));
  });
}

std::string suppressions_for(const Json& findings) {
  std::string text;
  for (const Json& finding : findings) {
    text += fmt::format("\n# {}\n{}\n", on_one_line(finding.value("message", "")), on_one_line(entry_for(finding)));
  }
  return text;
}

}  // namespace margay::check
