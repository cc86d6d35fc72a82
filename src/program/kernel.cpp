#include "program/kernel.h"

#include <algorithm>
#include <unordered_set>

#include "isa/tcgen05/instructions.h"
#include "program/lowering/scopes.h"
#include "program/references.h"

namespace margay::program {
namespace {

// In an exact address space, unreachable bytes lie between shared arrays, so that an overrun lands in none of them.
constexpr std::uint32_t kSmallestSharedGap = 1024;
constexpr std::uint32_t kLargestSharedGap = 4096;
// A shared address keeps its top byte for the block's rank in the cluster.
constexpr std::uint32_t kSharedWindow = 1 << 23;
// ptxas needs a few registers beyond those that are live in the PTX, and never gives fewer than this.
constexpr unsigned kSpareRegisters = 4;
constexpr unsigned kFewestRegisters = 16;
constexpr unsigned kMostRegisters = 255;
constexpr unsigned kRegisterFile = 65536;

unsigned cdp_version_of(const Function& function) {
  const std::string_view name = function.name();
  if (function.is_defined() || name.starts_with("cudaCG") || name.starts_with("cudaGraph")) return 0;
  if (name.starts_with("__cudaCDP2")) return 2;
  return name.starts_with("cuda") || name.starts_with("__cudaDeviceSynchronize") ? 1 : 0;
}

unsigned estimate_registers(const Function& function) {
  const ptx::Function& syntax = function.syntax();
  std::uint64_t most = syntax.max_registers != 0 ? syntax.max_registers : kMostRegisters;
  if (const std::optional<Dim3> block = syntax.max_threads ? syntax.max_threads : syntax.required_block) {
    const std::uint64_t threads = round_up(block->volume(), kWarpSize) * std::max(syntax.min_blocks, 1U);
    most = std::min(most, kRegisterFile / std::max<std::uint64_t>(threads, 1) / 8 * 8);
  }
  const unsigned wanted = std::max(kFewestRegisters, function.code().live_registers + kSpareRegisters);
  return static_cast<unsigned>(std::min<std::uint64_t>(wanted, most));
}

// Gives the bytes that the static variables take on a card.
std::uint32_t lay_out(SharedLayout& layout, const std::vector<const SharedVariable*>& variables, bool with_gaps) {
  std::uint64_t on_card = 0;
  std::uint64_t end = SharedLayout::kReservedBytes + (with_gaps ? kLargestSharedGap : 0);
  std::uint32_t dynamic_alignment = 16;
  for (const SharedVariable* variable : variables) {
    if (variable->dynamic) {
      dynamic_alignment = std::max(dynamic_alignment, variable->alignment);
      continue;
    }
    on_card = round_up(on_card, variable->alignment) + variable->size;
    end = std::min<std::uint64_t>(round_up(end, variable->alignment), kSharedWindow);
    layout.placements.push_back({variable, static_cast<std::uint32_t>(end)});
    // A multiple of 1 KiB, which leaves every variable in the bank, and at the place in a swizzle, that it would have.
    end += variable->size +
           (with_gaps ? round_up(std::clamp(variable->size, kSmallestSharedGap, kLargestSharedGap), 1024) : 0);
  }
  layout.dynamic_offset =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(round_up(end, dynamic_alignment), kSharedWindow));
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(on_card, kSharedWindow));
}

}  // namespace

std::uint32_t SharedLayout::offset_of(const SharedVariable& variable) const {
  const auto placement = std::ranges::find(placements, &variable, &Placement::variable);
  return placement != placements.end() ? placement->offset : dynamic_offset;
}

Kernel::Kernel(const Function& entry)
    : function(entry), parameters(lowering::lay_out_kernel_parameters(entry.syntax())), reachable{&entry} {
  if (!parameters.empty()) parameter_bytes = parameters.back().offset + parameters.back().size;
  const Program& program = entry.unit().program();

  std::unordered_set<const void*> seen = {&entry};
  std::vector<const SharedVariable*> shared_variables;
  const auto add_new = [&](const auto& found, auto& list) {
    std::ranges::copy_if(found, std::back_inserter(list), [&](const void* item) { return seen.insert(item).second; });
  };
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is walked
  for (std::size_t i = 0; i < reachable.size(); ++i) {
    needs.cdp_version = std::max(needs.cdp_version, cdp_version_of(*reachable[i]));
    const References references = find_references(*reachable[i]);
    if (reachable[i]->is_defined() && isa::tcgen05::may_use_block_pairs(*reachable[i]->syntax().body))
      shared.names_block = true;
    add_new(references.called, reachable);
    needs.barriers = std::max(needs.barriers, references.barriers);
    add_new(references.shared, shared_variables);
    if (references.calls_indirectly) add_new(program.address_taken(), reachable);
  }

  const ptx::Function& syntax = entry.syntax();
  const auto& resources_of = program.options().resources_of;
  const std::optional<ThreadResources> built = resources_of ? resources_of(entry.name()) : std::nullopt;
  needs.registers = built ? built->registers : estimate_registers(entry);
  needs.registers_estimated = !built;
  needs.static_shared = lay_out(shared, shared_variables, program.space().exact());
  needs.local_bytes = built ? built->local_bytes : entry.code().bytes_on_gpu();
  needs.constant_bytes = program.constant_bytes();
  needs.ptx_target = entry.unit().module().target;
  needs.max_threads = syntax.max_threads ? static_cast<unsigned>(syntax.max_threads->volume()) : 0;
  needs.required_block = syntax.required_block;
  needs.required_cluster = syntax.required_cluster;
  needs.explicit_cluster = syntax.explicit_cluster;
  needs.blocks_are_clusters = syntax.blocks_are_clusters;
  needs.max_cluster_blocks = syntax.max_cluster_blocks;
  needs.parameter_bytes = parameter_bytes;
}

}  // namespace margay::program
