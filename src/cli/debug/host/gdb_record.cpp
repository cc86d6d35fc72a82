#include "cli/debug/host/gdb_record.h"

#include <fmt/core.h>

#include <charconv>

#include "base/diagnostics.h"

namespace margay::cli {
namespace {

using session::Json;

// gdb nests a few levels. This bounds the stack.
constexpr unsigned kDeepestValue = 64;

class RecordParser {
 public:
  explicit RecordParser(std::string_view text) : rest_(text) {}

  bool accept(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string name() { return std::string(take(rest_.find_first_of("=,"))); }

  std::string string() {
    if (!accept('"')) fail();
    std::string text;
    while (!accept('"')) text += accept('\\') ? escaped() : character();
    return text;
  }

  // Old versions list a breakpoint's locations as tuples with no name.
  void add_field(Json& tuple, unsigned depth) {
    const std::string key = starts_value() ? "" : name();
    accept('=');
    tuple[key] = value(depth + 1);
  }

 private:
  [[noreturn]] void fail() const { throw Error(fmt::format("gdb's answer cannot be read, near `{:.40}'.", rest_)); }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool starts_value() const { return rest_.find_first_of("\"{[") == 0; }

  char character() {
    if (rest_.empty()) fail();
    return take(1).front();
  }

  char escaped() {
    const std::string_view digits = rest_.substr(0, 3);
    unsigned code = 0;
    if (!take(std::from_chars(digits.begin(), digits.end(), code, 8).ptr - digits.begin()).empty())
      return static_cast<char>(code);
    const char letter = character();
    const std::size_t index = std::string_view("ntre").find(letter);
    return index != std::string_view::npos ? "\n\t\r\033"[index] : letter;
  }

  Json value(unsigned depth) {
    if (depth > kDeepestValue) fail();
    if (accept('{')) {
      Json tuple = Json::object();
      for (; !accept('}'); accept(',')) add_field(tuple, depth);
      return tuple;
    }
    if (!accept('[')) return string();
    Json list = Json::array();
    for (; !accept(']'); accept(',')) {
      if (!starts_value()) name();
      accept('=');
      list.push_back(value(depth + 1));
    }
    return list;
  }

  std::string_view rest_;
};

}  // namespace

GdbRecord GdbRecord::parse(std::string_view line) {
  if (line.find_first_of("^*~&") != 0) return {};
  GdbRecord record{.kind = line.front()};
  RecordParser parser(line.substr(1));
  record.text = record.kind == '~' || record.kind == '&' ? parser.string() : parser.name();
  while (parser.accept(',')) parser.add_field(record.fields, 0);
  return record;
}

std::string gdb_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c == '\n' || c == '\r' ? ' ' : c;
  }
  return quoted + '"';
}

}  // namespace margay::cli
