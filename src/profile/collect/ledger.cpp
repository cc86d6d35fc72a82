#include "profile/collect/ledger.h"

#include <algorithm>

#include "isa/matrix/warpgroup.h"
#include "profile/collect/instructions.h"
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

// Adds the counts that follow from how often the instruction ran.
Counters completed(Counters counters, const Instruction& instruction) {
  const std::uint64_t runs = counters[kWarpInstructions];
  const bool branches = instruction.kind == isa::Kind::kBranch || instruction.kind == isa::Kind::kLatch;
  if (branches && is_guarded(instruction)) counters[kBranches] = runs;
  if (instruction.kind == isa::Kind::kWarpgroupProduct)
    counters[kWarpgroupOperations] = runs * isa::matrix::WarpgroupProduct::from(instruction.modes).operations();
  if (!is_written(instruction)) counters[kWarpInstructions] = counters[kThreadInstructions] = 0;
  if (instruction.kind == isa::Kind::kBarrier) counters[kBarriers] = counters[kWarpInstructions];
  return counters;
}

}  // namespace

// One function's counts, summed over the workers.
struct Ledger::Totals {
  struct OfInstruction {
    Counters counters;
    std::uint64_t repeats = 0;
    PerBound demand;
    PerRemedy excess;
  };

  void add(const Page& page) {
    const Tally* stretch = nullptr;
    for (std::size_t index = 0; index < instructions.size(); ++index) {
      const Tally& tally = page.tallies[index];
      if (page.costs->steps[index].stretch != kNone) stretch = &tally;
      OfInstruction& sum = instructions[index];
      for (unsigned counter = 0; counter < kCounterCount; ++counter)
        sum.counters[counter] += (counter <= kThreadInstructions ? *stretch : tally).counts[counter].get();
      sum.repeats += tally.repeats.get();
      for (const Bound bound : PerBound::keys()) sum.demand[bound] += tally.demand[bound].get();
      for (const Remedy remedy : PerRemedy::keys()) sum.excess[remedy] += tally.excess[remedy].get();
      const auto runs = static_cast<double>(stretch->counts[kWarpInstructions].get());
      sum.demand.add(page.costs->shares[index].demand, runs);
      sum.excess.add(page.costs->shares[index].excess, runs);
    }
  }

  double cycles(std::size_t first, std::size_t end) const {
    double sum = 0;
    for (std::size_t index = first; index < end; ++index) sum += instructions[index].demand[Bound::kLatency];
    return sum;
  }

  const program::Code* code;
  std::vector<OfInstruction> instructions;
};

Page& Ledger::new_page(const program::Kernel& kernel, const program::Code& code, const card::Card& card) {
  const Lock lock(mutex_);
  const CodeCosts& costs = costs_.try_emplace(&code, code, kernel, card).first->second;
  return pages_.emplace(&kernel, Page{&kernel, &code, &costs, std::vector<Tally>(code.instructions.size())})->second;
}

const Ledger::Source& Ledger::source_of(const Instruction& instruction) {
  const auto [entry, is_new] = sources_.try_emplace(&instruction);
  if (is_new) {
    const auto place_at = [](const program::SourceFrame& frame) {
      return Place{frame.file, frame.line, frame.function};
    };
    entry->second.place = place_at(program::user_frame({&instruction}));
    const std::vector<program::SourceFrame> frames = program::source_frames(instruction);
    if (!frames.empty() && place_at(frames.front()) != entry->second.place)
      entry->second.inlined = place_at(frames.front());
  }
  return entry->second;
}

std::vector<Ledger::Totals> Ledger::totals_of(const program::Kernel& kernel) const {
  std::vector<Totals> functions;
  for (auto [entry, end] = pages_.equal_range(&kernel); entry != end; ++entry) {
    const Page& page = entry->second;
    auto totals = std::ranges::find(functions, page.code, &Totals::code);
    if (totals == functions.end())
      totals = functions.insert(totals, {page.code, std::vector<Totals::OfInstruction>(page.tallies.size())});
    totals->add(page);
  }
  return functions;
}

void Ledger::summarize_loops(const std::vector<Totals>& functions, const card::Card& card, KernelProfile& profile) {
  double all_cycles = 0;
  for (const Totals& totals : functions) all_cycles += totals.cycles(0, totals.instructions.size());
  const auto saves_more = [](const SerialLoop& loop, const std::optional<SerialLoop>& best) {
    return !best || loop.share * (1 - 1 / loop.passes) > best->share * (1 - 1 / best->passes);
  };
  profile.loop = profile.grid_stride_loop = std::nullopt;
  double grid_stride_share = 0;
  for (const Totals& totals : functions) {
    const std::vector<bool> strides = find_grid_stride_loops(*totals.code);
    for (std::size_t number = 0; number < strides.size(); ++number) {
      const program::Loop& loop = totals.code->loops[number];
      const Counters& header = totals.instructions[loop.header].counters;
      const auto passes = static_cast<double>(header[kWarpInstructions]);
      const double entries = passes - static_cast<double>(totals.instructions[loop.latch].repeats);
      if (entries <= 0 || all_cycles == 0) continue;
      const double cycles = totals.cycles(loop.header, loop.latch + 1);
      const Instruction& closing = closing_instruction(*totals.code, loop);
      const bool is_even = totals.instructions[totals.code->index_of(closing)].counters[kDivergentBranches] == 0;
      const SerialLoop found = {source_of(closing).place, cycles / all_cycles, passes / entries,
                                cycles / passes * 1e3 / card.clock_khz, is_even};
      if (saves_more(found, profile.loop) && passes_can_part(*totals.code, loop)) profile.loop = found;
      if (!strides[number]) continue;
      grid_stride_share += found.share;
      if (saves_more(found, profile.grid_stride_loop)) profile.grid_stride_loop = found;
    }
  }
  if (profile.grid_stride_loop) profile.grid_stride_loop->share = std::min(grid_stride_share, 1.0);
}

void Ledger::summarize_lines(const std::vector<Totals>& functions, KernelProfile& profile) {
  std::map<Place, LineProfile> lines;
  std::map<std::pair<Place, Place>, Counters> inlined;
  profile.flops = {};
  for (const Totals& totals : functions) {
    for (const Instruction& instruction : totals.code->instructions) {
      const Totals::OfInstruction& own = totals.instructions[totals.code->index_of(instruction)];
      if (own.counters[kWarpInstructions] == 0 || instruction.site->written == nullptr) continue;
      profile.flops.add(flops_of(instruction), static_cast<double>(own.counters[kThreadInstructions]));
      if (instruction.kind == isa::Kind::kTensorMemory)
        profile.flops[Precision::kTensor] += static_cast<double>(own.counters[kWarpgroupOperations]);
      const Counters counters = completed(own.counters, instruction);
      const Source& source = source_of(instruction);
      LineProfile& line = lines.try_emplace(source.place, LineProfile{source.place}).first->second;
      line.counters += counters;
      line.demand += own.demand;
      line.excess += own.excess;
      if (source.inlined) inlined[{source.place, *source.inlined}] += counters;
    }
  }
  for (const auto& [places, counters] : inlined) lines[places.first].inlined.push_back({places.second, counters});
  profile.lines.clear();
  for (auto& [place, line] : lines) profile.lines.push_back(std::move(line));
}

void Ledger::summarize(const program::Kernel& kernel, const card::Card& card, KernelProfile& profile) {
  const Lock lock(mutex_);
  const std::vector<Totals> functions = totals_of(kernel);
  summarize_lines(functions, profile);
  summarize_loops(functions, card, profile);
}

}  // namespace margay::profile
