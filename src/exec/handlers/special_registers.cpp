#include "exec/special_registers.h"

#include "base/cpu_level.h"
#include "exec/cluster.h"
#include "exec/handlers/handlers.h"

namespace margay::exec {
namespace {

using program::Instruction;
using program::Special;

// Cooperative groups keep their scratch in the system's part of shared memory, at %reserved_smem_offset_1.
constexpr std::uint64_t kReservedScratchOffset = 64;

std::uint64_t cycles(const Warp& warp) {
  constexpr std::uint64_t kNsPerMs = 1'000'000;
  const isa::Bits128 ns = warp.environment().now_ns();
  return static_cast<std::uint64_t>(ns * warp.launch().card->clock_khz / kNsPerMs);
}

std::uint64_t envreg(const Launch& launch, unsigned number) {
  if (number == 1) return launch.workspace.value() >> 32;
  return number == 2 ? launch.workspace.value() & UINT32_MAX : 0;
}

void read_thread_index(Warp& warp, const Instruction& instruction, LaneMask active) {
  const Dim3 block = warp.launch().shape().block;
  Dim3 thread = warp.thread_index(0);
  const unsigned axis = instruction.target;
  if (thread.x + kWarpSize <= block.x) {
    const std::uint32_t first = thread[axis];
    const std::uint32_t step = axis == 0 ? 1 : 0;
    fill_row(instruction.operands[0], warp.registers(), active, [=](unsigned lane) { return first + (lane * step); });
    return;
  }
  PerLane<std::uint32_t> values;
  for (std::uint32_t& value : values) {
    value = thread[axis];
    if (++thread.x < block.x) continue;
    thread = thread.y + 1 < block.y ? Dim3{0, thread.y + 1, thread.z} : Dim3{0, 0, thread.z + 1};
  }
  fill_row(instruction.operands[0], warp.registers(), active, [&](unsigned lane) { return values[lane]; });
}

After read(Warp& warp, const Instruction& instruction, LaneMask active) {
  const program::SpecialRegister reg{static_cast<Special>(instruction.modes), instruction.target};
  if (reg.special == Special::kTid) {
    read_thread_index(warp, instruction, active);
  } else if (is_of_lane_alone(reg.special)) {
    fill_row(instruction.operands[0], warp.registers(), active,
             [&](unsigned lane) { return read_special(warp, reg, lane); });
  } else {
    if (is_clock(reg.special)) ++warp.activity.clock_reads;
    broadcast(instruction.operands[0], warp.registers(), active, read_special(warp, reg, 0));
  }
  return After::kContinue;
}

}  // namespace

[[gnu::noinline]] std::uint64_t read_special(const Warp& warp, program::SpecialRegister reg, unsigned lane) {
  const Block& block = warp.block();
  const Launch& launch = warp.launch();
  const Cluster& cluster = block.cluster();
  switch (reg.special) {
    case Special::kTid:
      return warp.thread_index(lane)[reg.index];
    case Special::kLaneId:
    case Special::kLanemaskEq:
    case Special::kLanemaskLe:
    case Special::kLanemaskLt:
    case Special::kLanemaskGe:
    case Special::kLanemaskGt:
      return program::value_in_lane(reg.special, lane);
    case Special::kClock:
      return cycles(warp);
    case Special::kClockHi:
      return cycles(warp) >> 32;
    case Special::kGlobalTimer:
      return warp.environment().now_ns();
    case Special::kGlobalTimerHi:
      return warp.environment().now_ns() >> 32;
    case Special::kNtid:
      return launch.shape().block[reg.index];
    case Special::kCtaId:
      return block.index()[reg.index];
    case Special::kNctaId:
      return launch.shape().grid[reg.index];
    case Special::kWarpId:
      return warp.index();
    case Special::kNwarpId:
      return launch.card->threads_per_multiprocessor / kWarpSize;
    case Special::kSmId:
      return block.rank() % launch.card->multiprocessors;
    case Special::kNsmId:
      return launch.card->multiprocessors;
    case Special::kGridId:
      return static_cast<std::uint64_t>(launch.origin->id);
    case Special::kClusterId:
      return cluster.index()[reg.index];
    case Special::kNclusterId:
      return launch.shape().grid[reg.index] / cluster.shape()[reg.index];
    case Special::kClusterCtaId:
      return cluster.shape().position_of(block.rank_in_cluster())[reg.index];
    case Special::kClusterNctaId:
      return cluster.shape()[reg.index];
    case Special::kClusterCtaRank:
      return block.rank_in_cluster();
    case Special::kClusterNctaRank:
      return cluster.size();
    case Special::kIsExplicitCluster:
      return launch.shape().cluster ? isa::kTrue : 0;
    case Special::kEnvreg:
      return envreg(launch, reg.index);
    case Special::kDynamicSmemSize:
      return launch.shape().dynamic_shared;
    case Special::kTotalSmemSize:
      return round_up(launch.kernel().needs.static_shared + launch.shape().dynamic_shared, kSharedGranule);
    case Special::kAggregateSmemSize:
      return launch.card->reserved_shared_per_block + launch.kernel().needs.static_shared +
             launch.shape().dynamic_shared;
    case Special::kReservedSmemOffset:
      return reg.index == 0 ? 0 : kReservedScratchOffset;
    case Special::kReservedSmemEnd:
      return program::SharedLayout::kReservedBytes;
    case Special::kZero:
      break;
  }
  return 0;
}

void add_special_register_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kReadSpecial, ForCpu<read>::best());
}

}  // namespace margay::exec
