// Splits PTX into tokens, one ahead of the parser.
#pragma once

#include <cstdint>
#include <string_view>

namespace margay::ptx {

struct Token {
  enum class Kind : std::uint8_t { kEnd, kName, kDirective, kNumber, kString, kPunctuation };
  Kind kind = Kind::kEnd;
  std::string_view text;  // a directive or modifier keeps its dot, and a string its quotes
};

class Lexer {
 public:
  // Reads `part`, which lies inside `whole`; errors count lines from the start of `whole`.
  Lexer(std::string_view whole, std::string_view part);

  const Token& peek() const { return next_; }
  bool at(Token::Kind kind) const { return next_.kind == kind; }
  bool at(std::string_view text) const { return next_.text == text; }
  // Whether the next token follows the last with no space between.
  bool adjacent() const { return next_.text.data() == last_end_; }
  bool on_new_line() const;
  // The text from the next token on.
  std::string_view rest() const { return {next_.text.data(), end_}; }
  // Where the last token that was taken ends.
  const char* last_end() const { return last_end_; }

  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);

  // With "{" next: skips to its partner without making tokens, and gives the text between them.
  std::string_view take_braced();

  [[noreturn]] void fail(std::string_view message) const;

 private:
  void advance();
  bool skip_comment();
  bool skip_line_marker();
  bool at_bare_fraction() const;
  void skip_string();
  void skip_name();
  void skip_number();

  std::string_view whole_;
  const char* position_;
  const char* end_;
  const char* last_end_;
  Token next_;
};

}  // namespace margay::ptx
