#include "check/flow/thread_values.h"

#include <algorithm>
#include <span>

#include "exec/buffer.h"
#include "program/special_registers.h"

namespace margay::check::flow {
namespace {

using isa::Operand;
using program::Instruction;

// An index takes a handful of instructions to compute.
constexpr unsigned kLongestDerivation = 32;

// Which of the instruction's results is `row`, or else their count.
unsigned result_number(const Instruction& instruction, const Operand& row) {
  const std::span results(instruction.operands, instruction.result_count);
  return std::ranges::find(results, row.register_offset(), &Operand::register_offset) - results.begin();
}

// The instructions that give the register its value, or none if one is guarded. Rows are shared, so its life counts.
std::vector<const Instruction*> writers_of(const Instruction& reader, const Operand& row) {
  const program::Code& code = code_of(reader);
  const Index index = code.index_of(reader);
  const auto named = std::ranges::find_if(code.registers, [&](const program::Code::Register& each) {
    return each.row.register_offset() == row.register_offset() && each.live_from < index && index <= each.live_to;
  });
  const bool is_temporary = named == code.registers.end();
  std::vector<const Instruction*> writers;
  for (Index at = is_temporary ? index : named->live_to; at-- > (is_temporary ? 0 : named->live_from);) {
    const Instruction& candidate = code.instructions[at];
    if (result_number(candidate, row) == candidate.result_count) continue;
    if (is_guarded(candidate)) return {};
    writers.push_back(&candidate);
    if (is_temporary) break;
  }
  return writers;
}

const Instruction* only_writer(const Instruction& reader, const Operand& row) {
  const std::vector<const Instruction*> writers = writers_of(reader, row);
  return writers.size() == 1 ? writers.front() : nullptr;
}

}  // namespace

std::optional<bool> ThreadValues::predicate(const Instruction& reader, const Operand& row, unsigned lane) {
  const std::optional<Row> values = value(reader, row, 0);
  if (values) return (*values)[lane] != 0;
  // One side may settle a conjunction or a disjunction, as when Triton masks a store with "is not a spare copy".
  const Instruction* const writer = row.is_register() ? only_writer(reader, row) : nullptr;
  if (writer == nullptr || writer >= &reader || writer->site->operation.type != ptx::Type::kPred) return std::nullopt;
  const isa::Op op = writer->site->operation.op;
  if (op != isa::Op::kAnd && op != isa::Op::kOr) return std::nullopt;
  const bool settling = op == isa::Op::kOr;
  for (unsigned side = 0; side < writer->source_count(); ++side) {
    if (predicate(*writer, writer->source(side), lane) == settling) return settling;
  }
  return std::nullopt;
}

std::optional<ThreadValues::Row> ThreadValues::value(const Instruction& reader, const Operand& row, unsigned depth) {
  if (row.lane_bytes() > sizeof(std::uint64_t) || depth == kLongestDerivation) return std::nullopt;
  if (!row.is_register()) {
    Row values;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) values[lane] = row.get(nullptr, lane);
    return values;
  }
  // A compiler may repeat one computation on each of the paths that lead here.
  std::optional<Row> agreed;
  for (const Instruction* const writer : writers_of(reader, row)) {
    const auto [entry, is_new] = known_.try_emplace(writer);
    if (is_new) entry->second = evaluate(*writer, depth + 1);
    if (entry->second.empty()) return std::nullopt;
    const Row& own = entry->second[result_number(*writer, row)];
    if (agreed && *agreed != own) return std::nullopt;
    agreed = own;
  }
  return agreed;
}

ThreadValues::Results ThreadValues::evaluate(const Instruction& instruction, unsigned depth) {
  if (instruction.kind == isa::Kind::kReadSpecial) return read_special(instruction);
  // A shuffle is the usual way to show the compiler that a warp's number is uniform.
  if (instruction.kind != isa::Kind::kCompute && instruction.site->flow != isa::Flow::kShuffle) return {};
  // A vote or activemask without a member mask depends on which lanes happen to be together.
  if (instruction.kind == isa::Kind::kCompute && instruction.site->operation.lanes != isa::LaneUse::kOwnLane) return {};
  std::vector<Operand> rows;
  std::uint32_t bytes = 0;
  for (const Operand& operand : std::span(instruction.operands, instruction.operand_count)) {
    if (operand.lane_bytes() > sizeof(std::uint64_t)) return {};
    rows.push_back(Operand::in_register(bytes, operand.lane_bytes()));
    bytes += operand.lane_bytes() * kWarpSize;
  }
  exec::Buffer scratch;
  scratch.reserve(bytes);
  for (unsigned i = instruction.result_count; i < instruction.operand_count; ++i) {
    const std::optional<Row> source = value(instruction, instruction.operands[i], depth);
    if (!source) return {};
    for (unsigned lane = 0; lane < kWarpSize; ++lane) rows[i].set(scratch.data(), lane, (*source)[lane]);
  }
  instruction.function(scratch.data(), rows.data(), kAllLanes, instruction.modes);
  Results results(instruction.result_count);
  for (unsigned i = 0; i < instruction.result_count; ++i) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) results[i][lane] = rows[i].get(scratch.data(), lane);
  }
  return results;
}

ThreadValues::Results ThreadValues::read_special(const Instruction& instruction) const {
  using program::Special;
  const auto special = static_cast<Special>(instruction.modes);
  const unsigned axis = instruction.target;
  Row values;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    if (special == Special::kTid) {
      values[lane] = block_shape_.position_of((warp_ * kWarpSize) + lane)[axis];
    } else if (special == Special::kNtid) {
      values[lane] = block_shape_[axis];
    } else if (is_of_lane_alone(special)) {
      values[lane] = value_in_lane(special, lane);
    } else {
      return {};
    }
  }
  return {values};
}

}  // namespace margay::check::flow
