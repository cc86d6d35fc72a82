#include "ptx/parser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "base/diagnostics.h"
#include "ptx/operands.h"

namespace margay::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::shared_ptr<const Module> parse(const std::string& text) {
  return parse_module(".version 9.0\n.target sm_90a, debug\n.address_size 64\n" + text);
}

TEST(Parser, ReadsTheHeaderAndEscapedPaths) {
  const auto module = parse(R"(.file 2 "/caf\303\251/a.cu", 1, 2)");
  EXPECT_EQ(module->version, 90);
  EXPECT_EQ(module->target, 90);
  EXPECT_TRUE(module->debug);
  EXPECT_EQ(module->files.at(2), "/café/a.cu");
}

TEST(Parser, AllOfAnAsmStatementIsAtItsOwnLine) {
  const auto module = parse(R"(.entry k() {
    // begin inline asm
    .loc 1 16 19
    mov.u32 r, 0;
    .loc 1 17 19
    ld.u32 r, [p];
    // end inline asm
    .loc 1 17 19
    ret; })");
  const Body body = parse_body(*module, module->functions.front());
  std::vector<std::uint32_t> lines;
  lines.reserve(body.statements.size());
  for (const Statement& each : body.statements)
    lines.push_back(body.locations[*std::get<Instruction>(each).location].line);
  EXPECT_THAT(lines, ElementsAre(16, 16, 17));
}

TEST(Parser, AnUnknownDirectiveFailsOnlyItsFunction) {
  const auto module = parse(R"(
    .entry before() .novel 3, (4, 5) .maxntid 64 { ret; }
    .entry inside() { mov.u32 r, 1;
      .fresh 1 2
      ret; }
    .entry parameter(.param .texref t) { ret; }
    .entry plain() { ret; })");
  EXPECT_NO_THROW(validate(*module));
  std::vector<std::string_view> first;
  for (const Function& function : module->functions) {
    first.push_back(std::get<Instruction>(parse_body(*module, function).statements.at(0)).opcode);
  }
  EXPECT_THAT(first, ElementsAre(".novel", ".fresh", ".texref", "ret"));
  EXPECT_EQ(module->functions.at(0).max_threads, Dim3{64});
}

TEST(Parser, ValidationNamesWhatIsNotDeclared) {
  const auto module = parse(".entry k() { .reg .b32 r<2>; mov.u32 r1, %later; mov.u32 r0, s1; }");
  EXPECT_THAT([&] { validate(*module); }, ThrowsMessage<Error>(HasSubstr("line 4: 's1' is not declared")));
}

TEST(Parser, PlacesNestedInitialisers) {
  const auto module = parse(".visible .global .u64 t[2][3] = {{1}, {generic(t)+8, (1 << 4) - 2}};");
  const Variable& table = module->variables.at(0);
  EXPECT_EQ(table.size(), 48);
  ASSERT_EQ(table.initializer.size(), 3);
  EXPECT_EQ(table.initializer[1].index, 3);
  EXPECT_EQ(table.initializer[1].value.name, "t");
  EXPECT_EQ(table.initializer[1].value.bits, 8);
  EXPECT_EQ(table.initializer[2].value.bits, 14);
}

TEST(Parser, ReadsAnInstructionThatItHasNeverHeardOf) {
  const auto module = parse(".entry k() { @!%p1 frob.L2::128B.f32 {%f1, _}, %r1|%p2, [%rd1+-4], -1.5; /* } */ }");
  const Body body = parse_body(*module, module->functions.at(0));
  const auto& instruction = std::get<Instruction>(body.statements.at(0));
  EXPECT_EQ(instruction.opcode, "frob");
  EXPECT_THAT(instruction.modifiers, ElementsAre("L2::128B", "f32"));
  EXPECT_TRUE(instruction.guard.value_or(Operand{}).inverted);
  EXPECT_EQ(instruction.operands.at(0).elements.at(1).kind, Operand::Kind::kSink);
  EXPECT_EQ(instruction.operands.at(1).kind, Operand::Kind::kPair);
  EXPECT_EQ(instruction.operands.at(2).elements.at(0).bits, -std::uint64_t{4});
  EXPECT_EQ(literal_bits(instruction.operands.at(3), Type::kF32), 0xbfc00000);
}

TEST(Parser, NamesTheLineOfAMistake) {
  EXPECT_THAT([] { parse("\n.global .u32 a[2] = {1, 2, 3};"); }, ThrowsMessage<Error>(HasSubstr("PTX line 5")));
  EXPECT_THAT([] { parse(".entry k() {"); }, ThrowsMessage<Error>(HasSubstr("never closed")));
  EXPECT_THAT([] { parse(".global .u32 a = " + std::string(100000, '(')); },
              ThrowsMessage<Error>(HasSubstr("too deeply")));
}

}  // namespace
}  // namespace margay::ptx
