#include "ptx/lexer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"

namespace margay::ptx {
namespace {

// Not <cctype>, which follows the program's locale.
bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
bool is_name_part(char c) {
  return is_letter(c) || is_digit(c) || c == '_' || c == '$';
}
bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r') || c == '\0';
}

}  // namespace

Lexer::Lexer(std::string_view whole, std::string_view part)
    : whole_(whole), position_(part.begin()), end_(part.end()), last_end_(part.begin()), next_{.text = part} {
  advance();
}

Token Lexer::take() {
  const Token token = next_;
  last_end_ = token.text.end();
  advance();
  return token;
}

bool Lexer::on_new_line() const {
  return std::find(last_end_, next_.text.data(), '\n') != next_.text.data();
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail(fmt::format("expected '{}'", text));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) fail(fmt::format("expected {}", what));
  return take().text;
}

std::string_view Lexer::take_braced() {
  if (!at("{")) fail("expected '{'");
  const char* const start = position_;
  for (std::size_t depth = 1; depth > 0;) {
    if (position_ == end_) fail("this '{' is never closed");
    const char c = *position_;
    if (c == '/' && skip_comment()) continue;
    if (c == '"') {
      skip_string();
      continue;
    }
    if (c == '{') ++depth;
    if (c == '}') --depth;
    ++position_;
  }
  last_end_ = position_;
  advance();
  return {start, last_end_ - 1};
}

void Lexer::fail(std::string_view message) const {
  constexpr std::size_t kLongestQuote = 40;
  const auto line = 1 + std::count(whole_.begin(), next_.text.begin(), '\n');
  if (at(Token::Kind::kEnd)) throw Error(fmt::format("PTX line {}: {} at the end of the text", line, message));
  throw Error(fmt::format("PTX line {}: {} at '{}'", line, message, next_.text.substr(0, kLongestQuote)));
}

void Lexer::advance() {
  while (position_ != end_) {
    if (is_space(*position_)) {
      ++position_;
    } else if (!(*position_ == '/' && skip_comment()) && !(*position_ == '#' && skip_line_marker())) {
      break;
    }
  }
  const char* const start = position_;
  Token::Kind kind = Token::Kind::kPunctuation;
  if (position_ == end_) {
    kind = Token::Kind::kEnd;
  } else if (is_digit(*start) || (*start == '.' && at_bare_fraction())) {
    kind = Token::Kind::kNumber;
    skip_number();
  } else if (*start == '"') {
    kind = Token::Kind::kString;
    skip_string();
  } else if (is_name_part(*start) || *start == '%' || *start == '.') {
    kind = *start == '.' ? Token::Kind::kDirective : Token::Kind::kName;
    skip_name();
  } else {
    ++position_;
  }
  next_ = {kind, {start, position_}};
}

bool Lexer::skip_comment() {
  const std::string_view rest(position_, end_);
  if (rest.starts_with("//")) {
    position_ += std::min(rest.find('\n'), rest.size());
    return true;
  }
  if (!rest.starts_with("/*")) return false;
  const std::size_t close = rest.find("*/", 2);
  position_ = close == std::string_view::npos ? end_ : position_ + close + 2;
  return true;
}

// `#line 5 "a.ptx"` or `# 5 "a.ptx"`, which the C preprocessor leaves behind.
bool Lexer::skip_line_marker() {
  const std::string_view text(position_ + 1, end_);
  const std::string_view line = text.substr(0, text.find('\n'));
  const std::size_t word = line.find_first_not_of(" \t");
  if (word == std::string_view::npos || !(is_digit(line[word]) || line.substr(word).starts_with("line"))) return false;
  position_ = line.end();
  return true;
}

// ".5" and ".5e3", but not the modifiers ".2d" and ".32x32b".
bool Lexer::at_bare_fraction() const {
  const char* const after = std::find_if_not(position_ + 1, end_, is_digit);
  if (after == position_ + 1 || (position_ != whole_.begin() && is_name_part(position_[-1]))) return false;
  return after == end_ || !is_name_part(*after) || *after == 'e' || *after == 'E';
}

void Lexer::skip_string() {
  for (++position_; position_ != end_ && *position_ != '"'; ++position_) {
    if (*position_ == '\\' && position_ + 1 != end_) ++position_;
  }
  if (position_ == end_) fail("a string is never closed");
  ++position_;
}

void Lexer::skip_name() {
  const bool modifier = *position_++ == '.';
  while (position_ != end_) {
    if (is_name_part(*position_)) {
      ++position_;
    } else if (modifier && std::string_view(position_, end_).starts_with("::")) {
      position_ += 2;
    } else {
      break;
    }
  }
}

void Lexer::skip_number() {
  const bool decimal = *position_ != '0' || position_ + 1 == end_ || !is_letter(position_[1]);
  for (++position_; position_ != end_; ++position_) {
    const char c = *position_;
    const bool exponent_sign = decimal && (c == '+' || c == '-') && (position_[-1] == 'e' || position_[-1] == 'E');
    if (!is_name_part(c) && c != '.' && !exponent_sign) break;
  }
}

}  // namespace margay::ptx
