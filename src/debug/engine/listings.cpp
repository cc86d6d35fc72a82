#include "debug/engine/listings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include "base/diagnostics.h"
#include "base/text.h"
#include "debug/engine/table.h"
#include "exec/waits.h"
#include "isa/matrix/warpgroup.h"

namespace margay::debug {
namespace {

constexpr std::size_t kMostThreadsForEditors = 64;

std::uint64_t grid_of(const exec::Block& block) {
  return static_cast<std::uint64_t>(block.launch().origin->id);
}
std::string kernel_of(const exec::Origin& origin) {
  return source_name(origin.kernel->function.name());
}
std::string place_of(const Thread& thread) {
  return to_string(thread.levels()[thread.user_level()].activation->place);
}

std::string state_of(const Scene& scene, const Thread& thread) {
  std::string state;
  thread.warp->for_each_group([&](const exec::Group& group) {
    if (!has_lane(group.lanes, thread.lane)) return;
    state = thread.warp == scene.warp && &group == &scene.warp->running() ? "running" : "ready";
    if (group.wait != exec::Wait::kNone) state = exec::describe_wait(*thread.warp, group);
  });
  return state;
}

std::string launcher_of(const exec::Origin& origin) {
  if (!origin.ancestor) return "the host";
  const bool tail = origin.stream == exec::StreamKind::kTail;
  return fmt::format("{} at {}{}", exec::describe_thread(origin.parent_thread, origin.parent_block),
                     program::to_string(program::user_frame(origin.launched_at)), tail ? " (tail launch)" : "");
}

std::string state_of(const Device::LiveGrid& grid, std::size_t resident_blocks) {
  if (grid.state == Device::State::kAwaitingChildren) return "waiting for its children";
  if (resident_blocks > 0) return "running " + counted(resident_blocks, "block");
  if (grid.state == Device::State::kStarted) return "ready";
  return grid.origin->stream == exec::StreamKind::kTail ? "waiting for its parent to end" : "waiting for its stream";
}

// The words of a focus command.
struct Choice {
  std::optional<std::uint64_t> grid;
  std::optional<Dim3> block;
  std::optional<Dim3> thread;
  std::optional<std::uint32_t> warp;
  std::optional<std::uint32_t> lane;
};

Choice parse_choice(std::string_view text) {
  constexpr std::array<std::string_view, 6> kCoordinates = {"grid", "kernel", "block", "thread", "warp", "lane"};
  std::string spaced(text);
  std::ranges::replace_if(spaced, [](char c) { return c == '(' || c == ')' || c == ','; }, ' ');
  std::istringstream words(spaced);
  Choice choice;
  for (std::string word; words >> word;) {
    std::array<std::uint32_t, 3> numbers = {};
    unsigned count = 0;
    while (count < numbers.size() && words >> numbers.at(count)) ++count;
    words.clear();
    if (std::ranges::count(kCoordinates, word) == 0)
      throw Error(fmt::format("\"{}\" is not grid, block, thread, warp or lane.", word));
    if (count == 0) continue;
    const Dim3 position = {numbers[0], numbers[1], numbers[2]};
    if (word == "grid" || word == "kernel") {
      choice.grid = position.x;
    } else if (word == "block" || word == "thread") {
      (word == "block" ? choice.block : choice.thread) = position;
    } else {
      (word == "warp" ? choice.warp : choice.lane) = position.x;
    }
  }
  return choice;
}

std::string list_mbarriers(const exec::Block& block) {
  const std::vector<const exec::MbarrierRecord*> mbarriers = block.cluster().mbarriers.of(block);
  if (mbarriers.empty()) return "The block has no mbarrier.\n";
  Table table({"Mbarrier", "Phase", "Arrivals owed", "Bytes owed", "Set up at"});
  for (const exec::MbarrierRecord* mbarrier : mbarriers) {
    const isa::Mbarrier state = mbarrier->state();
    table.add(false, {exec::name_shared_place(block, mbarrier->offset, sizeof state), std::to_string(mbarrier->phase),
                      fmt::format("{} of {}", +state.pending, +state.expected), std::to_string(state.bytes),
                      to_string(program::user_frame(mbarrier->set_up_by.place))});
  }
  return table.text();
}

std::string list_in_flight(const exec::Block& block) {
  Table table({"Warp", "In flight", "Ends with", "Issued at"});
  bool any = false;
  const auto add = [&](unsigned warp, std::string what, std::string end, program::CodePlace place) {
    table.add(false, {std::to_string(warp), std::move(what), std::move(end), to_string(program::user_frame(place))});
    any = true;
  };
  if (const exec::AsyncCopies* copies = block.cluster().async_copies.get()) {
    for (const auto& [copy, mbarrier] : copies->in_flight()) {
      if (copy->block != &block) continue;
      add(copy->warp,
          "a copy of " + counted(std::uint64_t{copy->bytes} * (copy->tensor ? 1 : lane_count(copy->lanes)), "byte"),
          mbarrier != nullptr ? mbarrier->name() : "its group", copy->place);
    }
  }
  for (const unsigned index : Lanes(block.live_warps())) {
    const exec::Warp* warp = block.warp(index);
    if (warp == nullptr) continue;
    for (const auto& [place, group] : warp->in_flight.products) {
      const auto& product = isa::matrix::WarpgroupProduct::from(place.instruction->modes);
      const std::uint32_t committed = warp->in_flight.committed;
      add(index, fmt::format("a product m64n{}k{}", product.n, product.k()),
          group == committed ? "a commit and a wait" : fmt::format("wait_group {}", committed - group - 1), place);
    }
  }
  if (const std::optional<program::CodePlace>& place = block.tensor_memory.uncommitted) {
    table.add(false, {"", std::string(name_of(isa::tcgen05::Qualifiers::from(place->instruction->modes).op)),
                      "a commit and a wait", to_string(program::user_frame(*place))});
    any = true;
  }
  return any ? table.text() : "No copy or product is in flight.\n";
}

}  // namespace

std::string describe_focus(const Thread& thread) {
  const exec::Warp& warp = *thread.warp;
  return fmt::format("grid {} ({}), block {}, thread {}", thread.id().grid, kernel_of(*warp.launch().origin),
                     margay::to_string(warp.block().index()), margay::to_string(warp.thread_index(thread.lane)));
}

std::string list_grids(const Scene& scene, const std::optional<Thread>& focus) {
  const std::vector<Device::LiveGrid> grids = scene.device.grids();
  if (grids.empty()) return "No grids are alive.\n";
  std::map<std::uint64_t, std::size_t> resident;
  for (const exec::Block* block : scene.blocks()) ++resident[grid_of(*block)];
  std::set<const exec::Origin*> alive;
  std::map<const exec::Origin*, std::vector<const Device::LiveGrid*>> children;
  for (const Device::LiveGrid& grid : grids) {
    const exec::Origin* parent = grid.origin->ancestor.get();
    while (parent != nullptr && !alive.contains(parent)) parent = parent->ancestor.get();
    children[parent].push_back(&grid);
    alive.insert(grid.origin.get());
  }

  Table table({"Grid", "Kernel", "Blocks", "Threads", "State", "Launched by"});
  const std::function<void(const exec::Origin*, std::size_t)> add_children = [&](const exec::Origin* parent,
                                                                                 std::size_t depth) {
    for (const Device::LiveGrid* grid : children[parent]) {
      const exec::Origin& origin = *grid->origin;
      const auto id = static_cast<std::uint64_t>(origin.id);
      table.add(
          focus && focus->id().grid == id,
          {std::to_string(id), std::string(2 * depth, ' ') + kernel_of(origin), margay::to_string(origin.shape.grid),
           margay::to_string(origin.shape.block), state_of(*grid, resident[id]), launcher_of(origin)});
      add_children(&origin, depth + 1);
    }
  };
  add_children(nullptr, 0);
  return table.text();
}

std::string list_blocks(const Scene& scene, const std::optional<Thread>& focus) {
  Table table({"Grid", "Kernel", "Block", "Warps", "First thread is", "In"});
  for (const exec::Block* block : scene.blocks()) {
    const std::optional<Thread> first = scene.first_in(*block);
    table.add(focus && &focus->warp->block() == block,
              {std::to_string(grid_of(*block)), kernel_of(*block->launch().origin), margay::to_string(block->index()),
               std::to_string(lane_count(block->live_warps())), first ? state_of(scene, *first) : "not started",
               first ? place_of(*first) : ""});
  }
  return table.text();
}

std::string list_warps(const Scene& scene, const Thread& focus) {
  const exec::Block& block = focus.warp->block();
  Table table({"Warp", "Lanes", "First thread", "State", "In"});
  for (unsigned index = 0; index < block.warp_count(); ++index) {
    exec::Warp* warp = block.warp(index);
    if (warp == nullptr) {
      const Dim3 first = block.launch().shape().block.position_of(std::uint64_t{index} * kWarpSize);
      table.add(false, {std::to_string(index), "", margay::to_string(first),
                        has_lane(block.live_warps(), index) ? "not started" : "exited"});
      continue;
    }
    warp->for_each_group([&](const exec::Group& group) {
      const std::optional<Thread> first = scene.thread_in(*warp, first_lane(group.lanes));
      if (!first) return;
      table.add(warp == focus.warp && has_lane(group.lanes, focus.lane),
                {std::to_string(index), fmt::format("{:#010x}", group.lanes),
                 margay::to_string(warp->thread_index(first->lane)), state_of(scene, *first), place_of(*first)});
    });
  }
  return table.text();
}

std::string list_lanes(const Scene& scene, const Thread& focus) {
  exec::Warp& warp = *focus.warp;
  Table table({"Lane", "Thread", "State", "In"});
  for (unsigned lane = 0; lane < kWarpSize && warp.thread_rank(lane) < warp.block().threads(); ++lane) {
    const std::optional<Thread> thread = scene.thread_in(warp, lane);
    table.add(lane == focus.lane, {std::to_string(lane), margay::to_string(warp.thread_index(lane)),
                                   thread ? state_of(scene, *thread) : "exited", thread ? place_of(*thread) : ""});
  }
  return table.text();
}

std::string list_pipelines(const Thread& focus) {
  return list_mbarriers(focus.warp->block()) + list_in_flight(focus.warp->block());
}

std::string describe_device(const Thread& focus) {
  exec::Launch& launch = focus.warp->launch();
  Table table({"Device", "Name", "Type"});
  table.add(true, {std::to_string(sched::Grid::of(launch).gpu().ordinal), launch.card->name,
                   fmt::format("sm_{}", launch.card->capability)});
  return table.text();
}

std::vector<Item> list_threads(const Scene& scene, const std::optional<Thread>& focus) {
  std::vector<Item> items;
  const auto add = [&](exec::Warp& warp, unsigned lane) {
    const std::optional<Thread> thread =
        items.size() < kMostThreadsForEditors ? scene.thread_in(warp, lane) : std::nullopt;
    if (thread) items.push_back({.name = describe_focus(*thread), .thread = thread->id()});
  };
  if (!focus) return items;
  for (const unsigned lane : Lanes(focus->warp->live())) add(*focus->warp, lane);
  for (const exec::Block* block : scene.blocks()) {
    for (const unsigned index : Lanes(block->live_warps())) {
      exec::Warp* warp = block->warp(index);
      if (warp != nullptr && warp != focus->warp && warp->live() != 0) add(*warp, first_lane(warp->live()));
    }
  }
  return items;
}

Thread choose_thread(const Scene& scene, const std::optional<Thread>& focus, std::string_view words) {
  const Choice choice = parse_choice(words);
  if (!focus) throw Error("No thread of the device is in focus.");
  const std::uint64_t grid = choice.grid.value_or(focus->id().grid);
  const exec::Block* block = nullptr;
  for (const exec::Block* each : scene.blocks()) {
    if (grid_of(*each) != grid || (choice.block && each->index() != *choice.block) || !scene.first_in(*each)) continue;
    if (block == nullptr || each == &focus->warp->block()) block = each;
  }
  if (block == nullptr) {
    const auto has_cancelled = [&](const exec::Block* each) {
      return grid_of(*each) == grid && sched::Grid::of(each->launch()).cancelled_clusters != 0;
    };
    if (std::ranges::any_of(scene.blocks(), has_cancelled)) {
      throw Error(
          "No such block is running: it has ended, not started, or been cancelled by a block that took its work. "
          "`info blocks` lists those that are.");
    }
    throw Error(
        "No such block is running: it has ended, or not started. `info blocks` lists those that are, and a breakpoint "
        "with a condition stops in any other.");
  }

  const Dim3 shape = block->launch().shape().block;
  const std::uint32_t own = focus->id().thread;
  std::uint64_t rank =
      (std::uint64_t{choice.warp.value_or(own / kWarpSize)} * kWarpSize) + choice.lane.value_or(own % kWarpSize);
  if (choice.thread) rank = shape.rank_of(*choice.thread);
  const bool exists = rank < block->threads() && choice.lane.value_or(0) < kWarpSize &&
                      (!choice.thread || shape.position_of(rank) == *choice.thread);
  std::optional<Thread> thread =
      exists ? scene.find({grid, block->rank(), static_cast<std::uint32_t>(rank)}) : std::nullopt;
  if (!thread && !choice.thread && !choice.warp && !choice.lane) thread = scene.first_in(*block);
  if (thread) return *thread;
  if (!exists) throw Error(fmt::format("There is no such thread: the block has {}.", margay::to_string(shape)));
  const auto index = static_cast<unsigned>(rank / kWarpSize);
  const bool to_come = block->warp(index) == nullptr && has_lane(block->live_warps(), index);
  throw Error(to_come ? "That thread has not started. A breakpoint with a condition can stop in it."
                      : "That thread has exited.");
}

std::string describe_instruction(const program::Code& code, const program::Instruction& instruction) {
  std::istringstream words(std::string(instruction.site->written != nullptr ? instruction.site->written->text : ""));
  std::string text = fmt::format("<+{}>:\t", code.index_of(instruction));
  for (std::string word; words >> word;) text += (text.ends_with('\t') ? "" : " ") + word;
  return text;
}

std::string disassemble(const Level& level, std::string_view letters) {
  const program::Code& code = *level.frame->code;
  const bool with_lines = letters.find_first_of("sm") != std::string_view::npos;
  std::string text = fmt::format("Dump of PTX code for function {}:\n", source_name(level.frame->function->name()));
  std::string last_place;
  for (const program::Instruction& instruction : code.instructions) {
    if (!instruction.site->first_of_written) continue;
    const std::string place = to_string(level.info->at(instruction).activations.front().place);
    if (with_lines && place != last_place) text += place + "\n";
    last_place = place;
    const bool here = instruction.site->written == level.instruction->site->written;
    text += (here ? "=> " : "   ") + describe_instruction(code, instruction) + "\n";
  }
  return text + "End of PTX dump.\n";
}

}  // namespace margay::debug
