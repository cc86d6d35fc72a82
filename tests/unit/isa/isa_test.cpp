// What the recordings in tests/instructions cannot show: idle lanes, refusals, and instructions that an H100 lacks.
#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "isa/conversion.h"
#include "isa/machine.h"

namespace margay::isa {
namespace {

U64 single(float value) {
  return std::bit_cast<U32>(value);
}

U64 pair(float low, float high) {
  return single(low) | (single(high) << 32);
}

TEST(Lifting, IdleLanesKeepTheirValuesEvenInPlace) {
  constexpr LaneMask kActive = 0x8000f00d;
  for (const char* spelling : {"add.s32", "add.s64", "add.sat.s32", "add.rz.f64"}) {
    Machine machine(spelling, 2);
    machine.write_over_first_source();
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      machine.set(1, lane, lane);
      machine.set(2, lane, 100);
    }
    machine.run(kActive);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      EXPECT_EQ(machine.result(lane), lane + (has_lane(kActive, lane) ? 100 : 0)) << spelling;
    }
  }
}

TEST(Lifting, DirectedRoundingDoesNotOutliveItsInstruction) {
  EXPECT_EQ(evaluate("add.rp.f32", {single(1), single(0x1p-30F)}), single(1) + 1);
  EXPECT_EQ(evaluate("add.f32", {single(1), single(0x1p-30F)}), single(1));
}

TEST(Decoding, RefusesWhatItDoesNotUnderstand) {
  EXPECT_TRUE(decode_text("add.s32", 3));
  EXPECT_FALSE(decode_text("add.s32", 2));
  EXPECT_FALSE(decode_text("add.novel.s32", 3));
  EXPECT_FALSE(decode_text("add.sat.f64", 3));
  EXPECT_FALSE(decode_text("cvt.rs.e4m3x4.f32", 3));  // it needs .satfinite
  EXPECT_FALSE(decode_text("atom.inc.f32", 3));
  EXPECT_FALSE(decode_text("tcgen05.fence::during_thread_sync", 0));
  EXPECT_FALSE(decode_text("mma.sync.aligned.m16n8k256.row.col.f32.f16.f16.f32", 4));
  EXPECT_FALSE(decode_text("mma.sync.aligned.m16n8k4.row.col.s32.s8.s8.s32", 4));
  EXPECT_FALSE(decode_text("wmma.load.a.sync.aligned.col.m8n8k32.s4", 2));
}

TEST(Decoding, TellsHowValuesFlow) {
  EXPECT_EQ(decode_text("cvt.u64.u32", 2)->flow, Flow::kCopy);
  EXPECT_EQ(decode_text("cvt.sat.u8.u32", 2)->flow, Flow::kCompute);
  EXPECT_EQ(decode_text("prmt.b32", 4)->flow, Flow::kBitwise);
  EXPECT_EQ(decode_text("selp.f32", 4)->flow, Flow::kSelect);
  EXPECT_EQ(decode_text("shfl.sync.up.b32", 5)->flow, Flow::kShuffle);
}

TEST(Conversions, SimdFormsAgreeWithTheGeneralOne) {
  using enum Number;
  const std::pair<const char*, Conversion> kCases[] = {
      {"cvt.rn.f16.f32", {kF16, kF32}},
      {"cvt.rn.bf16.f32", {kBf16, kF32}},
      {"cvt.f32.f16", {kF32, kF16}},
      {"cvt.f64.f32", {kF64, kF32}},
      {"cvt.rn.f32.f64", {kF32, kF64}},
      {"cvt.rn.f32.u64", {kF32, kU64}},
      {"cvt.u16.s8", {kU16, kS8}},
      {"cvt.rmi.s32.f32", {kS32, kF32, Rounding::kDown, true}},
      {"cvt.rzi.u64.f32", {kU64, kF32, Rounding::kZero, true}},
      {"cvt.rzi.u32.f64", {kU32, kF64, Rounding::kZero, true}},
      {"cvt.ftz.f32.f32", {.to = kF32, .from = kF32, .ftz = true}},
      {"cvt.ftz.sat.f32.f32", {.to = kF32, .from = kF32, .ftz = true, .sat = true}},
      {"cvt.ftz.f64.f32", {.to = kF64, .from = kF32, .ftz = true}},
      {"cvt.rn.ftz.f32.f64", {.to = kF32, .from = kF64, .ftz = true}},
      {"cvt.rmi.ftz.f32.f32", {kF32, kF32, Rounding::kDown, true, true}},
      {"cvt.rpi.ftz.f32.f32", {kF32, kF32, Rounding::kUp, true, true}},
  };
  std::mt19937_64 random(1);
  for (const auto& [spelling, general] : kCases) {
    Machine machine(spelling, 1);
    for (int round = 0; round < 20000; ++round) {
      const U64 bits = random();
      machine.set(1, 0, bits);
      machine.run();
      const U64 differences = (machine.result(0) ^ general(bits)) & low_bits(width_of(general.to));
      ASSERT_EQ(differences, 0) << spelling << " of " << std::hex << bits;
    }
  }
}

TEST(Conversions, EightBitFormsAgreeWithTheGeneralOne) {
  for (const auto& [name, number] : {std::pair("e4m3x2", Number::kE4m3), std::pair("e5m2x2", Number::kE5m2)}) {
    const std::string narrowing = std::string("cvt.rn.satfinite.") + name + ".f32";
    const Conversion narrow{.to = number, .from = Number::kF32, .satfinite = true};
    Machine machine(narrowing, 2);
    // Every tie, and its neighbours.
    for (U32 upper = 0; upper <= 0xffff; ++upper) {
      for (const U32 bits : {(upper << 16) - 1, upper << 16, (upper << 16) + 1}) {
        machine.set(1, 0, bits);
        machine.set(2, 0, ~bits);
        machine.run();
        ASSERT_EQ(machine.result(0), (narrow(bits) << 8) | narrow(~bits)) << name << " of " << std::hex << bits;
      }
    }
    const std::string widening = std::string("cvt.rn.f16x2.") + name;
    const Conversion widen{.to = Number::kF16, .from = number};
    for (U32 byte = 0; byte <= 0xff; ++byte)
      ASSERT_EQ(evaluate(widening, {(byte << 8) | (255 - byte)}), (widen(byte) << 16) | widen(255 - byte)) << byte;
  }
}

TEST(Approximations, TanhIsWithinALastPlace) {
  Machine machine("tanh.approx.f32", 1);
  for (U64 bits = 0; bits <= 0x7f800000; bits += 0x7f80) {
    machine.set(1, 0, bits | 0x80000000);
    machine.run();
    const auto exact = static_cast<float>(std::tanh(-double{std::bit_cast<float>(static_cast<U32>(bits))}));
    ASSERT_LE(std::abs(static_cast<S64>(machine.result(0) - single(exact))), 1) << std::hex << bits;
  }
}

TEST(NewerTargets, FourAndSixBitFloats) {
  EXPECT_EQ(evaluate("cvt.rn.satfinite.e2m1x2.f32", {single(-100), single(2.5)}), 0xf4);
  EXPECT_EQ(evaluate("cvt.rn.satfinite.relu.e2m1x2.f32", {single(-1), single(0.75)}), 0x02);
  EXPECT_EQ(evaluate("cvt.rn.f16x2.e2m1x2", {0xf1}), 0xc6003800);
  EXPECT_EQ(evaluate("cvt.rn.satfinite.e2m3x2.f32", {single(7.5), single(-0.125)}), 0x1f21);
  EXPECT_EQ(evaluate("cvt.rn.satfinite.e3m2x2.f32", {single(1), 0x7fc00000}), 0x0c1f);
  EXPECT_EQ(evaluate("cvt.rn.f16x2.e3m2x2", {0x1f0c}), 0x4f003c00);
}

TEST(NewerTargets, AsynchronousReleasesAreOrdinaryOnes) {
  EXPECT_EQ(decode_text("st.async.release.gpu.global.u32", 2)->kind, Kind::kStore);
  EXPECT_EQ(decode_text("red.async.release.sys.global.add.u64", 2)->kind, Kind::kAtomic);
}

TEST(NewerTargets, ScaleFactors) {
  EXPECT_EQ(evaluate("cvt.rz.ue8m0x2.f32", {single(3), single(0.5)}), 0x807e);
  EXPECT_EQ(evaluate("cvt.rp.ue8m0x2.f32", {single(3), single(0x1.8p127F)}), 0x81ff);
  EXPECT_EQ(evaluate("cvt.rp.satfinite.ue8m0x2.f32", {single(0), single(0x1.8p127F)}), 0x00fe);
  EXPECT_EQ(evaluate("cvt.rn.bf16x2.ue8m0x2", {0x80ff}), 0x40007fff);
}

TEST(NewerTargets, PairsTriplesAndMixedPrecision) {
  EXPECT_EQ(evaluate("fma.rn.f32x2", {pair(2, 3), pair(4, 5), pair(1, -1)}), pair(9, 14));
  EXPECT_EQ(evaluate("add.rm.ftz.f32x2", {pair(1, 0x1p-130F), pair(-0x1p-30F, 0)}), pair(0x1.fffffep-1F, 0));
  EXPECT_EQ(evaluate("min.f32", {single(3), 0x7fc00000, single(-2)}), single(-2));
  EXPECT_EQ(evaluate("max.abs.f32", {single(3), single(1), single(-4)}), single(4));
  EXPECT_EQ(evaluate("fma.rn.f32.f16", {0x4000, 0x4200, single(0.25)}), single(6.25));
  EXPECT_EQ(evaluate("sub.sat.f32.bf16", {0x4080, single(1)}), single(1));
}

}  // namespace
}  // namespace margay::isa
