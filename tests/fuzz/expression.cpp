#include "debug/symbols/declarations.h"
#include "debug/symbols/line_spec.h"
#include "debug/values/format.h"
#include "fuzzer.h"

namespace margay::debug {
namespace {

// Each one-letter name is a variable, and the first page of memory can be read.
class Sample final : public Context {
 public:
  std::optional<Value> find(std::string_view name) override {
    static const std::vector<const Type*> kTypes = {&builtin_type("int"), &builtin_type("float"), &builtin_type("dim3"),
                                                    &pointer_to(builtin_type("char")),
                                                    &array_of(builtin_type("long"), 4)};
    if (name.size() != 1) return std::nullopt;
    return Value{.type = kTypes[static_cast<unsigned char>(name[0]) % kTypes.size()], .address = margay::Address(64)};
  }
  std::string read(margay::Address address, std::uint64_t size) override {
    return address.value() < 4096 ? std::string(size, static_cast<char>(address.value()))
                                  : Context::read(address, size);
  }
  void write(margay::Address /*address*/, std::string_view bytes) override { touch(bytes); }
};

void exercise(std::string_view input) {
  Sample sample;
  margay::Address address(128);
  if (input.starts_with('/')) touch(examine(address, input.substr(1), sample));
  if (input.starts_with('#')) LineSpec::parse(input.substr(1));
  if (input.starts_with('"')) {
    touch(format_message(input, [&](std::string_view text, char letter) {
      return format(evaluate(parse_expression(text), sample), sample, {.letter = letter});
    }));
  }
  // A function's name, and after it the source.
  if (const std::size_t end = input.find('\n'); end != std::string_view::npos)
    touch(declared_in(input.substr(end), {.line = 100, .function = std::string(input.substr(0, end))}, "N"));
  const Expression expression = parse_expression(input);
  touch(describe_in_full(type_of(expression, sample)));
  const Value value = evaluate(expression, sample);
  for (const char letter : {'\0', 'x', 'c', 'd'}) touch(format(value, sample, {.letter = letter}));
}

}  // namespace
}  // namespace margay::debug

void parse(std::string_view input) {
  margay::debug::exercise(input);
}
