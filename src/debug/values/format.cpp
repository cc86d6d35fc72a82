#include "debug/values/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/diagnostics.h"

namespace margay::debug {
namespace {

using Kind = Type::Kind;

// gdb's defaults.
constexpr std::uint64_t kMostElements = 200;
constexpr std::uint64_t kFewestRepeats = 10;
constexpr unsigned kDeepest = 20;
// Bound the work that one command can ask for.
constexpr std::uint64_t kMostVisits = 1 << 17;
constexpr std::uint64_t kMostExamined = 1 << 16;

std::string escaped(char c, char quote) {
  if (c == '\n') return "\\n";
  if (c == '\t') return "\\t";
  if (c == quote || c == '\\') return {'\\', c};
  return c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<std::uint8_t>(c));
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text.substr(0, kMostElements)) result += escaped(c, '"');
  return result + (text.size() > kMostElements ? "\"..." : "\"");
}

std::string read_string(Address address, Context& context) {
  std::string text;
  while (text.size() <= kMostElements) {
    const char c = context.read(address + text.size(), 1).front();
    if (c == '\0') break;
    text += c;
  }
  return text;
}

std::string format_wide_integer(std::string bytes) {
  std::ranges::reverse(bytes);
  std::string text = "0x";
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<std::uint8_t>(byte));
  return text;
}

class Formatter {
 public:
  Formatter(Context& context, Style style) : context_(context), style_(style) {}

  std::string format(const Value& value, unsigned depth) {
    if (!value.missing.empty()) return fmt::format("<{}>", value.missing);
    ++visits_;
    try {
      const Kind kind = value.type->kind;
      if (kind != Kind::kStruct && kind != Kind::kArray) return scalar(value, depth);
      if (is_real(*value.type)) return small_real(value);
      if (style_.scalars_only) return "...";
      if (depth >= kDeepest || visits_ > kMostVisits) return "{...}";
      return kind == Kind::kStruct ? structure(value, depth) : array(value, depth);
    } catch (const Error& error) {
      return fmt::format("<error: {}>", error.what());
    }
  }

 private:
  std::string small_real(const Value& value) {
    if (style_.letter == 'x' || style_.letter == 'z' || style_.letter == 't') {
      const Type& bits = builtin_type(fmt::format("uint{}_t", 8 * value.type->size));
      return scalar({.type = &bits, .bytes = bytes_of(value, context_)}, 0);
    }
    return fmt::format("{:.5g}", real_of(value, context_));
  }

  std::string scalar(const Value& value, unsigned depth) {
    const Type& type = *value.type;
    if (type.kind == Kind::kVoid) return "void";
    if (type.size > sizeof(std::uint64_t)) return format_wide_integer(bytes_of(value, context_));
    if (type.kind == Kind::kFloat && (style_.letter == 0 || style_.letter == 'f' || style_.letter == 's')) {
      return fmt::format("{:.{}g}", real_of(value, context_), type.size == 4 ? 9 : 17);
    }
    const std::uint64_t bits = integer_of(value, context_);
    if (type.kind == Kind::kReference && depth < kDeepest) {
      return fmt::format("@{:#x}: {}", bits, format(referent(value, context_), depth + 1));
    }
    if (style_.letter != 0 && style_.letter != 's') return integer(bits, type, style_.letter);
    if (type.kind == Kind::kPointer) return pointer(type, Address(bits), depth);
    if (type.kind == Kind::kBool && bits <= 1) return bits == 1 ? "true" : "false";
    for (const auto& [name, number] : type.enumerators) {
      if (static_cast<std::uint64_t>(number) == bits) return name;
    }
    return integer(bits, type, type.is_character() ? 'c' : 'f');
  }

  static std::string integer(std::uint64_t bits, const Type& type, char letter) {
    const std::uint64_t unused = 64 - (8 * std::max<std::uint64_t>(type.size, 1));
    const std::uint64_t plain = bits << unused >> unused;
    switch (letter) {
      case 'x':
      case 'a':
        return fmt::format("{:#x}", plain);
      case 'z':
        return fmt::format("0x{:0{}x}", plain, 2 * type.size);
      case 'o':
        return fmt::format("{:#o}", plain);
      case 't':
        return fmt::format("{:b}", plain);
      case 'u':
        return std::to_string(plain);
      case 'd':
        return std::to_string(static_cast<std::int64_t>(bits << unused) >> unused);
      case 'c':
        return fmt::format("{} '{}'", integer(bits, type, 'f'), escaped(static_cast<char>(bits), '\''));
      default:
        return integer(bits, type, type.is_signed ? 'd' : 'u');
    }
  }

  std::string pointer(const Type& type, Address address, unsigned depth) {
    std::string text = fmt::format("{:#x}", address.value());
    if (type.target->is_character() && type.target->is_signed && address) {
      try {
        return text + " " + in_quotes(read_string(address, context_));
      } catch (const Error& error) {
        return fmt::format("{} <error: {}>", text, error.what());
      }
    }
    return depth == 0 && style_.names_pointer_type ? fmt::format("({}) {}", type.name, text) : text;
  }

  std::string structure(const Value& value, unsigned depth) {
    std::string text;
    for (const Member& member : value.type->members()) {
      if (!text.empty()) text += ", ";
      if (member.is_base) text += "<" + member.type->name + "> = ";
      if (!member.name.empty()) text += member.name + " = ";
      text += format(member_of(value, member, context_), depth + 1);
    }
    return "{" + (text.empty() ? "<No data fields>" : text) + "}";
  }

  std::string array(const Value& value, unsigned depth) {
    const Type& type = *value.type;
    if (type.count == 0 && value.address) return fmt::format("{:#x}", value.address->value());
    if (type.target->is_character() && (style_.letter == 0 || style_.letter == 's')) {
      Value start = value;
      start.type = &array_of(*type.target, std::min(type.count, kMostElements + 1));
      const std::string bytes = bytes_of(start, context_);
      return in_quotes(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
    }
    std::string text;
    std::uint64_t index = 0;
    for (std::uint64_t shown = 0; index < type.count && shown < kMostElements && visits_ <= kMostVisits;) {
      const std::string element = format(element_of(value, index), depth + 1);
      std::uint64_t repeats = 1;
      while (index + repeats < type.count && visits_ <= kMostVisits &&
             format(element_of(value, index + repeats), depth + 1) == element) {
        ++repeats;
      }
      text += (index == 0 ? "" : ", ") + element;
      if (repeats > kFewestRepeats) {
        text += fmt::format(" <repeats {} times>", repeats);
      } else {
        for (std::uint64_t i = 1; i < repeats; ++i) text += ", " + element;
      }
      index += repeats;
      shown += std::min(repeats, kFewestRepeats);
    }
    return "{" + text + (index < type.count ? "...}" : "}");
  }

  Context& context_;
  Style style_;
  std::uint64_t visits_ = 0;
};

struct Layout {
  std::uint64_t count = 1;
  unsigned size = 4;
  char letter = 'x';
};

Layout parse_layout(std::string_view letters) {
  Layout layout;
  letters.remove_prefix(std::from_chars(letters.begin(), letters.end(), layout.count).ptr - letters.begin());
  if (letters.find('c') != std::string_view::npos) layout.size = 1;
  if (letters.find('a') != std::string_view::npos) layout.size = 8;
  for (const char letter : letters) {
    if (const std::size_t power = std::string_view("bhwg").find(letter); power != std::string_view::npos) {
      layout.size = 1U << power;
    } else if (std::string_view("xduotfcsaz").find(letter) != std::string_view::npos) {
      layout.letter = letter;
    } else {
      throw Error(fmt::format("Undefined output format \"{}\".", letter));
    }
  }
  if (layout.count > kMostExamined) throw Error(fmt::format("x shows at most {} items at once.", kMostExamined));
  return layout;
}

}  // namespace

std::string format(const Value& value, Context& context, Style style) {
  return Formatter(context, style).format(value, 0);
}

std::string examine(Address& address, std::string_view letters, Context& context) {
  const auto [count, size, letter] = parse_layout(letters);
  const Type& type = letter == 'f' && size >= 4 ? builtin_type(size == 4 ? "float" : "double")
                                                : builtin_type(fmt::format("int{}_t", size * 8));
  const std::uint64_t per_line = letter == 's' ? 1 : std::min(16 / size, 8U);
  std::string text;
  for (std::uint64_t i = 0; i < count; ++i) {
    if (i % per_line == 0) text += fmt::format("{}{:#x}:", i == 0 ? "" : "\n", address.value());
    try {
      const std::string bytes = letter == 's' ? read_string(address, context) : context.read(address, size);
      text += "\t" + (letter == 's' ? in_quotes(bytes)
                                    : format({.type = &type, .bytes = bytes}, context, {letter == 'x' ? 'z' : letter}));
      address = address + bytes.size() + (letter == 's' ? 1 : 0);
    } catch (const Error& error) {
      return text + "\t" + error.what() + "\n";
    }
  }
  return text + "\n";
}

}  // namespace margay::debug
