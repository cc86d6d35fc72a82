#include "profile/collect/ledger.h"

#include <algorithm>
#include <numeric>

#include "isa/matrix/warpgroup.h"
#include "profile/collect/loops.h"
#include "program/source.h"

namespace margay::profile {
namespace {

using program::Instruction;

// The branch that closes a loop has the line of its `for`.
const Instruction& closing_instruction(const program::Code& code, const program::Loop& loop) {
  std::uint32_t index = loop.latch;
  while (index > loop.header && !is_written(code.instructions[index])) --index;
  return code.instructions[index];
}

}  // namespace

// One function's counts, summed over the workers.
struct Ledger::Totals {
  const program::Code* code;
  const CodeCosts* costs;
  std::vector<Counters> counters;
  std::vector<double> cycles;
  std::vector<std::uint64_t> repeats;
};

Page& Ledger::new_page(const program::Kernel& kernel, const program::Code& code, const card::Card& card) {
  const Lock lock(mutex_);
  const CodeCosts& costs = costs_.try_emplace(&code, code, &code == &kernel.function.code(), card).first->second;
  return pages_.emplace(&kernel, Page{&kernel, &code, &costs, std::vector<Tally>(code.instructions.size())})->second;
}

const Place& Ledger::place_of(const Instruction& instruction) {
  const auto [entry, is_new] = places_.try_emplace(&instruction);
  if (is_new) {
    const program::SourceFrame frame = program::user_frame({&instruction});
    entry->second = {frame.file, frame.line, frame.function};
  }
  return entry->second;
}

std::vector<Ledger::Totals> Ledger::totals_of(const program::Kernel& kernel) const {
  std::vector<Totals> functions;
  for (auto [entry, end] = pages_.equal_range(&kernel); entry != end; ++entry) {
    const Page& page = entry->second;
    const std::size_t size = page.tallies.size();
    auto totals = std::ranges::find(functions, page.code, &Totals::code);
    if (totals == functions.end())
      totals = functions.insert(totals, {page.code, page.costs, std::vector<Counters>(size), std::vector<double>(size),
                                         std::vector<std::uint64_t>(size)});
    const Tally* counted = nullptr;
    for (std::size_t index = 0; index < size; ++index) {
      const Tally& tally = page.tallies[index];
      const MeterEntry& step = page.costs->steps[index];
      if (step.counted) counted = &tally;
      for (unsigned counter = 0; counter < kCounterCount; ++counter) {
        totals->counters[index][counter] += (counter <= kThreadInstructions ? *counted : tally).counts[counter].get();
      }
      totals->repeats[index] += tally.repeats.get();
      totals->cycles[index] += (double{step.cycles} * tally.counts[kWarpInstructions].get()) + tally.wait_cycles.get();
    }
  }
  return functions;
}

std::optional<SerialLoop> Ledger::serial_loop(const std::vector<Totals>& functions, const card::Card& card) {
  double all_cycles = 0;
  for (const Totals& totals : functions) all_cycles += std::reduce(totals.cycles.begin(), totals.cycles.end());
  std::optional<SerialLoop> best;
  const auto saving = [](const SerialLoop& loop) { return loop.share * (1 - 1 / loop.passes); };
  for (const Totals& totals : functions) {
    for (const program::Loop& loop : totals.code->loops) {
      const double passes = totals.counters[loop.header][kWarpInstructions];
      const double entries = passes - totals.repeats[loop.latch];
      if (entries <= 0) continue;
      const double cycles = std::reduce(&totals.cycles[loop.header], &totals.cycles[loop.latch] + 1);
      const SerialLoop found = {place_of(closing_instruction(*totals.code, loop)), cycles / all_cycles,
                                passes / entries, cycles / passes * 1e3 / card.clock_khz};
      if ((!best || saving(found) > saving(*best)) && passes_can_part(*totals.code, loop)) best = found;
    }
  }
  return best;
}

void Ledger::summarize(const program::Kernel& kernel, const card::Card& card, KernelProfile& profile) {
  const Lock lock(mutex_);
  const std::vector<Totals> functions = totals_of(kernel);
  std::map<Place, Counters> lines;
  for (const Totals& totals : functions) {
    for (const Instruction& instruction : totals.code->instructions) {
      Counters counters = totals.counters[totals.code->index_of(instruction)];
      if (counters[kWarpInstructions] == 0 || instruction.site->written == nullptr) continue;
      if (instruction.kind == isa::Kind::kWarpgroupProduct) {
        counters[kWarpgroupOperations] =
            counters[kWarpInstructions] * isa::matrix::WarpgroupProduct::from(instruction.modes).operations();
      }
      if (!is_written(instruction)) counters[kWarpInstructions] = counters[kThreadInstructions] = 0;
      if (instruction.kind == isa::Kind::kBarrier) counters[kBarriers] = counters[kWarpInstructions];
      lines[place_of(instruction)] += counters;
    }
  }
  profile.lines.clear();
  for (const auto& [place, counters] : lines) profile.lines.push_back({place, counters});
  profile.loop = serial_loop(functions, card);
}

}  // namespace margay::profile
