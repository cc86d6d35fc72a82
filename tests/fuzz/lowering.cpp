// The driver API takes PTX from anywhere, so what parses must also link and lower, or be refused.
#include "fuzzer.h"
#include "program/program.h"
#include "ptx/parser.h"

void parse(std::string_view input) {
  margay::memory::AddressSpace space;
  const margay::program::Program program({margay::ptx::parse_module(std::string(input))}, space, {});
  for (const margay::program::Function& function : program.functions()) {
    if (!function.is_defined()) continue;
    function.code();
    function.kernel();
  }
}
