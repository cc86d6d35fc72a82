#include "exec/waits.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace margay::exec {
namespace {

using program::Instruction;

// A screenful.
constexpr std::size_t kMostStandingsShown = 24;

const Instruction* polling_instruction(const program::Code& code, const Instruction& latch) {
  const program::Loop& loop = code.loops[latch.modes];
  const std::span body(&code.instructions[loop.header], &latch);
  auto found = std::ranges::find_if(body, [](const Instruction& instruction) {
    const bool loads = instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kAtomic;
    return instruction.kind == isa::Kind::kMbarrier || (loads && instruction.memory.order != isa::Order::kWeak);
  });
  if (found == body.end()) found = std::ranges::find(body, isa::Kind::kCall, &Instruction::kind);
  return found != body.end() ? &*found : &latch;
}

unsigned threads_not_at_barrier(const Block& block, unsigned number) {
  unsigned absent = 0;
  for (const unsigned index : Lanes(block.live_warps())) {
    if (block.warp(index) == nullptr) {
      absent += std::min(kWarpSize, block.threads() - (index * kWarpSize));
      continue;
    }
    block.warp(index)->for_each_group([&](const Group& group) {
      if (group.wait != Wait::kBarrier || group.token != number) absent += lane_count(group.lanes);
    });
  }
  return absent;
}

std::string describe_allocation_wait(const Warp& warp, const Instruction& instruction) {
  const auto& qualifiers = isa::tcgen05::Qualifiers::from(instruction.modes);
  const Block& block = warp.block();
  const Block& peer = block.cluster().block(block.rank_in_cluster() ^ (qualifiers.pair ? 1 : 0));
  if (qualifiers.pair && block.tensor_memory.request && !peer.tensor_memory.request) {
    return fmt::format("waiting at {} for a warp of the other block of the pair{}", name_of(qualifiers.op),
                       peer.ended() ? ", which has exited" : "");
  }
  return fmt::format("waiting for tensor memory, of which the block holds {} of {} columns",
                     block.tensor_memory.columns_held(), isa::tcgen05::kColumns);
}

}  // namespace

program::CodePlace place_of(const Group& group) {
  const Instruction* instruction = group.wait == Wait::kNone ? group.next : group.waits_at;
  if (is_retried(group.wait) && instruction->kind == isa::Kind::kLatch) {
    instruction = polling_instruction(*group.frame->code, *instruction);
  }
  return group.frame->place_of(*instruction);
}

const MbarrierRecord* awaited_mbarrier(const Warp& warp, const Group& group) {
  if (!is_retried(group.wait)) return nullptr;
  const isa::Kind polls_by = place_of(group).instruction->kind;
  if (polls_by != isa::Kind::kMbarrier && polls_by != isa::Kind::kCall) return nullptr;
  const auto found = std::ranges::find_if(warp.mbarrier_waits,
                                          [&](const MbarrierWait& wait) { return (wait.lanes & group.lanes) != 0; });
  return found != warp.mbarrier_waits.end() ? found->mbarrier : nullptr;
}

std::string describe_wait(Warp& warp, const Group& group) {
  if (const MbarrierRecord* mbarrier = awaited_mbarrier(warp, group)) {
    return fmt::format("waiting for {}, {}", mbarrier->name(), mbarrier->describe_state());
  }
  if (is_retried(group.wait) && group.waits_at->kind == isa::Kind::kTensorAllocation)
    return describe_allocation_wait(warp, *group.waits_at);
  switch (group.wait) {
    case Wait::kWarp:
      return fmt::format("waiting for the other lanes of mask {:#010x}", group.token);
    case Wait::kBarrier:
      if (group.token >= kNamedBarriers) return "waiting at wgmma.commit_group for the other warps of the warpgroup";
      if (const unsigned absent = threads_not_at_barrier(warp.block(), group.token); absent > 0) {
        return fmt::format("waiting at barrier {} for {} of the block", group.token, counted(absent, "thread"));
      }
      return fmt::format("waiting at barrier {} for more threads than the block has", group.token);
    case Wait::kClusterBarrier:
      return "waiting at the cluster's barrier";
    case Wait::kSpin:
      return "spinning until another thread changes memory";
    case Wait::kYield:
      return "polling";
    case Wait::kChildren:
      return "waiting for child grids";
    case Wait::kNone:
      break;
  }
  return "running";
}

std::vector<Standing> survey(std::span<Cluster* const> clusters) {
  std::vector<Standing> standings;
  std::vector<const Block*> last_counted;
  std::map<std::tuple<const program::Kernel*, unsigned, program::CodePlace, std::string>, std::size_t> indices;
  const auto count = [&](Warp& warp, const Group& group) {
    const std::shared_ptr<Origin>& origin = warp.launch().origin;
    Standing standing{.origin = origin,
                      .place = place_of(group),
                      .wait = group.wait,
                      .reason = describe_wait(warp, group),
                      .mbarrier = awaited_mbarrier(warp, group),
                      .first_block = warp.block().index(),
                      .first_thread = warp.thread_index(first_lane(group.lanes))};
    const auto [entry, added] =
        indices.try_emplace({origin->kernel, origin->depth, standing.place, standing.reason}, standings.size());
    if (added) {
      standings.push_back(std::move(standing));
      last_counted.push_back(nullptr);
    }
    standings[entry->second].threads += lane_count(group.lanes);
    if (std::exchange(last_counted[entry->second], &warp.block()) != &warp.block()) ++standings[entry->second].blocks;
  };

  std::vector<Cluster*> ordered(clusters.begin(), clusters.end());
  std::ranges::sort(ordered, {},
                    [](const Cluster* cluster) { return std::pair(cluster->launch().origin->id, cluster->rank()); });
  for (const Cluster* cluster : ordered) {
    for (unsigned rank = 0; rank < cluster->size(); ++rank) {
      const Block& block = cluster->block(rank);
      for (const unsigned index : Lanes(block.live_warps())) {
        if (Warp* warp = block.warp(index)) warp->for_each_group([&](const Group& group) { count(*warp, group); });
      }
    }
  }
  std::ranges::sort(standings, {}, [](const Standing& standing) {
    return std::tuple(!is_retried(standing.wait), standing.origin->id, standing.first_block.x, standing.first_thread.x);
  });
  return standings;
}

std::string describe(std::span<const Standing> standings) {
  std::string text;
  for (const Standing& standing : standings.first(std::min(standings.size(), kMostStandingsShown))) {
    text += fmt::format("  {}: {} in {} of kernel {}: {} (first: {})\n", to_string(program::user_frame(standing.place)),
                        counted(standing.threads, "thread"), counted(standing.blocks, "block"),
                        describe_launch_path(*standing.origin), standing.reason,
                        describe_thread(standing.first_thread, standing.first_block));
  }
  if (standings.size() > kMostStandingsShown) {
    text += fmt::format("  and threads at {}\n", counted(standings.size() - kMostStandingsShown, "other place"));
  }
  return text;
}

}  // namespace margay::exec
