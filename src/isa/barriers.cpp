#include "isa/barriers.h"

#include <algorithm>
#include <array>

#include "isa/families.h"

namespace margay::isa {
namespace {

using ptx::Type;

std::optional<Form> block_barrier(Spelling& spelling) {
  spelling.take("cta");
  BarrierModes modes{.aligned = spelling.take("aligned") || spelling.opcode() == "bar"};
  const std::optional<BarrierOp> op =
      spelling.take("red")
          ? spelling.take_one_of<BarrierOp>(
                {{"popc", BarrierOp::kPopc}, {"and", BarrierOp::kAnd}, {"or", BarrierOp::kOr}})
          : spelling.take_one_of<BarrierOp>({{"sync", BarrierOp::kSync}, {"arrive", BarrierOp::kArrive}});
  if (!op) return std::nullopt;
  modes.op = *op;
  modes.counted = spelling.operands().size() == (modes.reduces() ? 4 : 2);

  Form form{.kind = Kind::kBarrier, .modes = std::bit_cast<Modes>(modes)};
  if (modes.reduces()) {
    const Type type = op == BarrierOp::kPopc ? Type::kU32 : Type::kPred;
    if (spelling.take_type() != type) return std::nullopt;
    form.roles.push_back(result(type));
  }
  form.roles.push_back(source(Type::kU32));
  if (modes.counted) form.roles.push_back(source(Type::kU32));
  if (modes.reduces()) form.roles.push_back(source(Type::kPred));
  return form;
}

std::optional<Form> cluster_barrier(Spelling& spelling) {
  const auto op = spelling.take_one_of<BarrierOp>({{"arrive", BarrierOp::kArrive}, {"wait", BarrierOp::kWait}});
  if (!spelling.take("cluster") || !op) return std::nullopt;
  spelling.take(op == BarrierOp::kArrive ? "release" : "acquire");
  const BarrierModes modes{.op = *op, .aligned = spelling.take("aligned"), .relaxed = spelling.take("relaxed")};
  return Form{.kind = Kind::kClusterBarrier,
              .modes = std::bit_cast<Modes>(modes),
              .hardware = Hardware::kClusters,
              .capability = 90};
}

// Meeting is all that bar.warp.sync does, and exec sees to that for every collective.
void meet(std::byte* /*registers*/, const Operand* /*operands*/, LaneMask /*active*/, Modes /*modes*/) {}

std::optional<Form> warp_barrier(Spelling& spelling) {
  if (!spelling.take("warp") || !spelling.take("sync")) return std::nullopt;
  return Form{.kind = Kind::kCollective,
              .roles = {source(Type::kB32)},
              .function = meet,
              .memory = {.order = Order::kAcqRel, .scope = Scope::kCta}};
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"bar", block_barrier},
    {"bar", warp_barrier, {Op::kWarpBarrier}},
    {"barrier", block_barrier},
    {"barrier", cluster_barrier},
});

}  // namespace

std::span<const Opcode> barrier_opcodes() {
  return kOpcodes;
}

unsigned barriers_needed(const ptx::Instruction& instruction) {
  constexpr unsigned kBarriersPerBlock = 16;
  if (instruction.opcode != "bar" && instruction.opcode != "barrier") return 0;
  const auto has = [&](std::string_view modifier) { return std::ranges::count(instruction.modifiers, modifier) != 0; };
  const std::size_t index = has("red") ? 1 : 0;
  if (has("warp") || has("cluster") || index >= instruction.operands.size()) return 0;
  const ptx::Operand& number = instruction.operands[index];
  return number.kind == ptx::Operand::Kind::kInteger ? (number.bits % kBarriersPerBlock) + 1 : kBarriersPerBlock;
}

}  // namespace margay::isa
