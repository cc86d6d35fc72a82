#include "debug/engine/tensor_listing.h"

#include <fmt/core.h>

#include <map>
#include <sstream>

#include "base/diagnostics.h"
#include "debug/engine/table.h"
#include "exec/block.h"
#include "isa/float_formats.h"

namespace margay::debug {
namespace {

namespace tcgen05 = isa::tcgen05;

// As many columns as fit a terminal.
constexpr unsigned kCellsShown = 8;

using ShowCell = std::string (*)(std::uint32_t bits);

template <const isa::FloatFormat& Format>
std::string show_two_reals(std::uint32_t bits) {
  return fmt::format("{:g},{:g}", Format.value_of(bits), Format.value_of(bits >> 16));
}

const std::map<std::string_view, ShowCell>& cell_formats() {
  static const std::map<std::string_view, ShowCell> kFormats = {
      {"float", [](std::uint32_t bits) { return fmt::format("{}", std::bit_cast<float>(bits)); }},
      {"int", [](std::uint32_t bits) { return std::to_string(static_cast<std::int32_t>(bits)); }},
      {"hex", [](std::uint32_t bits) { return fmt::format("{:#010x}", bits); }},
      {"half", show_two_reals<isa::kHalfFormat>},
      {"bfloat16", show_two_reals<isa::kBfloat16Format>}};
  return kFormats;
}

struct CellChoice {
  tcgen05::Area area;
  ShowCell show = cell_formats().at("float");
};

CellChoice choose_cells(tcgen05::Cell first, std::string_view text) {
  CellChoice choice{{first, kCellsShown, kCellsShown}};
  tcgen05::Area& area = choice.area;
  const std::map<std::string_view, unsigned*> numbers = {
      {"lane", &area.first.lane}, {"column", &area.first.column}, {"lanes", &area.lanes}, {"columns", &area.columns}};
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    if (cell_formats().contains(word)) {
      choice.show = cell_formats().at(word);
    } else if (!numbers.contains(word)) {
      throw Error(fmt::format("\"{}\" is not lane, column, lanes, columns, float, half, bfloat16, int or hex.", word));
    } else if (!(words >> *numbers.at(word))) {
      throw Error(fmt::format("\"{}\" needs a number after it.", word));
    }
  }
  if (area.first.lane >= tcgen05::kLanes || area.first.column >= tcgen05::kColumns)
    throw Error(fmt::format("Tensor memory has {} lanes and {} columns.", tcgen05::kLanes, tcgen05::kColumns));
  area.lanes = std::min(area.lanes, tcgen05::kLanes - area.first.lane);
  area.columns = std::min(area.columns, tcgen05::kColumns - area.first.column);
  return choice;
}

}  // namespace

std::string list_tensor_memory(const Thread& focus, std::string_view words) {
  const exec::TensorMemory& memory = focus.warp->block().tensor_memory;
  if (memory.allocations().empty()) return "The block has no tensor memory allocated.\n";
  const unsigned own_lane = focus.warp->thread_rank(focus.lane) % tcgen05::kLanes;
  const auto [area, show] = choose_cells({own_lane, memory.allocations().front().first_column}, words);

  std::string text;
  for (const exec::TensorMemory::Allocation& allocation : memory.allocations()) {
    text += fmt::format("The block has {}, allocated at {}.\n",
                        exec::name_columns(allocation.first_column, allocation.columns),
                        to_string(program::user_frame(allocation.place)));
  }
  std::vector<std::string> headings = {"Lane"};
  for (unsigned column = area.first.column; column < area.end_column(); ++column)
    headings.push_back(fmt::format("[{}]", column));
  Table table(std::move(headings));
  for (unsigned lane = area.first.lane; lane < area.end_lane(); ++lane) {
    std::vector<std::string> cells = {std::to_string(lane)};
    for (unsigned column = area.first.column; column < area.end_column(); ++column) {
      const bool allocated = memory.allocation_at(column) != nullptr;
      cells.push_back(allocated ? show(memory.cells()[tcgen05::Cell{lane, column}.index()]) : "-");
    }
    table.add(lane == own_lane, std::move(cells));
  }
  return text + table.text();
}

}  // namespace margay::debug
