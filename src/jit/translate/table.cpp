#include "jit/translate/table.h"

#include <fmt/format.h>

namespace margay::jit {
namespace {

// What AVX-512 permutes in one instruction: 16 lanes, each from two vectors of 16 words.
constexpr unsigned kPermutedLanes = 16;
constexpr unsigned kPermutedWords = 32;
// Past this, a gather is faster.
constexpr std::size_t kLongestPermutedTable = 128;

// One half of each word of `table`, which `indices` have been masked for.
ir::Value permute(ir::Builder& ir, std::span<const std::uint64_t> table, unsigned shift, const ir::Value& indices) {
  const std::size_t half = table.size() / 2;
  if (table.size() > kPermutedWords) {
    const ir::Value lower = permute(ir, table.first(half), shift, indices);
    const ir::Value upper = permute(ir, table.subspan(half), shift, indices);
    const ir::Value bit = ir.binary("and", indices, ir::like(indices, half));
    return ir.select(ir.compare("icmp eq", bit, ir::like(bit, 0)), lower, upper);
  }
  std::vector<std::int64_t> halves;
  for (const std::uint64_t word : table) halves.push_back(static_cast<std::int64_t>(word >> shift));
  return ir.call(indices.type, {{ir::Scalar::kPointer}, "@llvm.x86.avx512.vpermi2var.d.512"},
                 {ir::vector(ir::Scalar::kI32, std::span(halves).first(half)), indices,
                  ir::vector(ir::Scalar::kI32, std::span(halves).subspan(half))});
}

ir::Value look_up_in_registers(ir::Builder& ir, std::span<const std::uint64_t> table, const ir::Value& indices) {
  const ir::Value narrow = ir.cast("trunc", indices, ir::Scalar::kI32);
  const auto half_at = [&](unsigned shift) {
    const ir::Value half = permute(ir, table, shift, narrow);
    return ir.binary("shl", ir.cast("zext", half, ir::Scalar::kI64), ir::like(indices, shift));
  };
  const ir::Value lower = half_at(0);
  return ir.binary("or", lower, half_at(32));
}

ir::Value look_up_in_memory(ir::Builder& ir, const std::string& table, const ir::Value& indices) {
  const ir::Value words{{ir::Scalar::kPointer}, table};
  const ir::Value offsets = ir.binary("shl", indices, ir::like(indices, 3));
  if (indices.type.width == 1) return ir.load(indices.type, ir.at(words, offsets), 8);
  return ir.gather(indices.type, words, offsets, ir::constant(indices.type.with(ir::Scalar::kBool), 1));
}

}  // namespace

std::string define_lookup(Emitter& emitter, std::span<const std::uint64_t> table, unsigned width) {
  ir::Builder& ir = emitter.ir;
  const std::string key = fmt::format("table {}", fmt::ptr(table.data()));
  const bool permutes = emitter.target().avx512 && width == kPermutedLanes && table.size() >= kPermutedWords &&
                        table.size() <= kLongestPermutedTable;
  const ir::Type type{ir::Scalar::kI64, width};
  return ir.define_function(fmt::format("{} {}", key, width), type, {{type, "%index"}}, [&] {
    // An index from a branch that is not taken may be poison.
    const ir::Value indices = ir.binary("and", ir.freeze({type, "%index"}), ir::constant(type, table.size() - 1));
    if (permutes) return look_up_in_registers(ir, table, indices);
    return look_up_in_memory(ir, ir.define_constant(key, table), indices);
  });
}

}  // namespace margay::jit
