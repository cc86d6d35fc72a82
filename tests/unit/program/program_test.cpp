#include "program/program.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>

#include "base/diagnostics.h"
#include "ptx/parser.h"

namespace margay::program {
namespace {

class ProgramTest : public testing::Test {
 protected:
  const Program& link(const std::vector<std::string>& texts) {
    std::vector<std::shared_ptr<const ptx::Module>> modules;
    modules.reserve(texts.size());
    for (const std::string& text : texts) modules.push_back(ptx::parse_module(".version 9.0 .target sm_90 " + text));
    return program_.emplace(modules, space_, LoadOptions{});
  }

  const Code& lower(const std::string& body) {
    const std::string registers = ".reg .pred %p<4>; .reg .b32 %r<200>; .reg .b64 %rd<4>;";
    return link({".entry k() {" + registers + body + "}"}).find_kernel("k")->function.code();
  }

 private:
  memory::AddressSpace space_;
  std::optional<Program> program_;
};

TEST_F(ProgramTest, AStrongDefinitionBeatsAWeakOneInAnyOrder) {
  const Program& program =
      link({".weak .global .u32 x = 1; .global .u64 p = generic(x);", ".visible .global .u32 x = 2;"});
  const memory::Allocation& x = *program.find_variable("x")->allocation;
  EXPECT_EQ(*x.bytes, std::byte{2});
  Address pointer;
  std::memcpy(&pointer, program.find_variable("p")->allocation->bytes, sizeof pointer);
  EXPECT_EQ(pointer, x.address);
}

TEST_F(ProgramTest, TwoStrongDefinitionsDoNotLink) {
  EXPECT_THROW(link({".visible .global .u32 x;", ".visible .global .u32 x;"}), Error);
}

TEST_F(ProgramTest, AKernelHoldsTheSharedVariablesOfWhatItCalls) {
  const Program& program =
      link({".shared .b8 used[40]; .shared .b8 unused[1000]; .visible .func f() { .reg .b32 r; mov.u32 r, used; }",
            ".extern .func f(); .entry k() { .shared .b8 own[8]; call f; }"});
  EXPECT_EQ(program.find_kernel("k")->needs.static_shared, 48);
}

TEST_F(ProgramTest, AColdBlockAfterRetMovesIntoItsLoop) {
  const Code& code = lower(
      "top: @%p1 bra cold; back: add.u32 %r1, %r1, 1; @%p2 bra top; ret; cold: mul.lo.u32 %r1, %r1, 3; bra back;");
  const auto position = [&](std::string_view opcode) {
    return code.index_of(*std::ranges::find_if(code.instructions, [&](const Instruction& instruction) {
      return instruction.site->written != nullptr && instruction.site->written->opcode == opcode;
    }));
  };
  EXPECT_LT(position("mul"), position("add"));
  EXPECT_LT(position("add"), code.loops.at(0).latch);
  EXPECT_LT(code.loops.at(0).latch, position("ret"));
}

TEST_F(ProgramTest, ALoopPollsOnlyIfItsExitDependsOnAnotherThread) {
  const Code& code = lower(
      "counted: atom.add.u32 %r2, [%rd1], 1; add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 9; @%p1 bra counted;"
      "spin: ld.volatile.u32 %r3, [%rd1]; add.u32 %r4, %r4, 1; setp.eq.u32 %p2, %r3, 0; @%p2 bra spin;");
  EXPECT_FALSE(code.loops.at(0).may_poll);
  EXPECT_TRUE(code.loops.at(1).may_poll);
  EXPECT_THAT(code.loops.at(1).exit_state, testing::IsEmpty());
}

TEST_F(ProgramTest, DeadRegistersShareRows) {
  std::string chain = "mov.u32 %r0, 1;";
  for (int i = 1; i < 200; ++i) chain += "add.u32 %r" + std::to_string(i) + ", %r" + std::to_string(i - 1) + ", 1;";
  EXPECT_EQ(lower(chain).register_bytes, 2 * 4 * kWarpSize);
}

TEST_F(ProgramTest, AnUnknownInstructionDoesNotFailItsFunction) {
  EXPECT_EQ(lower("frobnicate %r1;").instructions.at(0).kind, isa::Kind::kUnsupported);
}

}  // namespace
}  // namespace margay::program
