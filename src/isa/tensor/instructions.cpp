#include "isa/tensor/instructions.h"

#include "isa/asynchronous.h"
#include "isa/atomic.h"
#include "isa/families.h"
#include "isa/memory.h"

namespace margay::isa {
namespace {

using ptx::Space;
using ptx::Type;
using tensor::Field;

struct LoadMode {
  TensorMode mode;
  bool loads;
  bool stores;
};

LoadMode take_load_mode(Spelling& spelling) {
  using enum TensorMode;
  constexpr LoadMode kUsual = {kTile, true, true};
  return spelling
      .take_one_of<LoadMode>({{"tile", kUsual},
                              {"tile::gather4", {kFourRows, true, false}},
                              {"tile::scatter4", {kFourRows, false, true}},
                              {"im2col", {kIm2col, true, false}},
                              {"im2col_no_offs", {kIm2col, false, true}},
                              {"im2col::w", {kWide, true, false}},
                              {"im2col::w::128", {kWide128, true, false}}})
      .value_or(kUsual);
}

std::optional<Form> tensor_copy(Spelling& spelling) {
  if (!spelling.take("async") || !spelling.take("bulk") || !spelling.take("tensor")) return std::nullopt;
  const std::optional<U8> rank = spelling.take_one_of<U8>({{"1d", 1}, {"2d", 2}, {"3d", 3}, {"4d", 4}, {"5d", 5}});
  const bool has_policy = spelling.take("L2::cache_hint");
  const LoadMode how = take_load_mode(spelling);
  if (!rank || (how.mode >= TensorMode::kIm2col && rank < 3)) return std::nullopt;
  if (how.mode == TensorMode::kFourRows && rank != 2) return std::nullopt;
  if (spelling.take("prefetch") && spelling.take("L2") && spelling.take("global")) {
    return Form{.kind = Kind::kNothing, .roles = std::vector(spelling.operands().size(), ignored())};
  }
  const std::optional<Space> to = spelling.take_space();
  const std::optional<Space> from = spelling.take_space();
  const bool loads = to == Space::kShared && from == Space::kGlobal && spelling.take(kCompletesOnMbarrier);
  const bool stores = to == Space::kGlobal && from == Space::kShared && spelling.take("bulk_group");
  if (!(loads && how.loads) && !(stores && how.stores)) return std::nullopt;

  AsyncModes modes{.op = AsyncOp::kTensorCopy, .bulk = true, .mode = how.mode, .source_space = *from, .rank = *rank};
  Form form{.kind = Kind::kAsyncCopy,
            .roles = loads ? std::vector{address(), address(Type::kS32), address()}
                           : std::vector{address(Type::kS32), address()},
            .rows = modes.coordinates() + (loads ? 3U : 2U),
            .flow = Flow::kCopy,
            .memory = {.space = *to}};
  if (loads && modes.offsets() != 0) {
    form.roles.push_back(source(Type::kU16));
    form.rows += modes.offsets();
  }
  modes.pair = loads && !spelling.take("cta_group::1") && spelling.take("cta_group::2");
  if (loads && spelling.take("multicast::cluster")) {
    modes.multicast = true;
    form.roles.push_back(source(Type::kU16));
    ++form.rows;
  }
  if (stores && how.mode != TensorMode::kFourRows && spelling.take("reduce")) {
    const std::optional<AtomicOp> op = take_atomic_op(spelling);
    if (!op || op == AtomicOp::kExch || op == AtomicOp::kCas) return std::nullopt;
    modes.reduces = true;
    form.memory.atomic = *op;
    form.flow = Flow::kCompute;
  }
  if (has_policy) form.roles.push_back(ignored());
  form.modes = std::bit_cast<Modes>(modes);
  return form;
}

std::optional<Form> replace_field(Spelling& spelling) {
  if (!spelling.take("replace") || !spelling.take("tile") || !spelling.take("b1024")) return std::nullopt;
  const std::optional<Field> field = spelling.take_one_of<Field>({{"global_address", Field::kAddress},
                                                                  {"rank", Field::kRank},
                                                                  {"box_dim", Field::kBox},
                                                                  {"global_dim", Field::kSize},
                                                                  {"global_stride", Field::kStride},
                                                                  {"element_stride", Field::kStep},
                                                                  {"elemtype", Field::kElement},
                                                                  {"interleave_layout", Field::kInterleave},
                                                                  {"swizzle_mode", Field::kSwizzle},
                                                                  {"swizzle_atomicity", Field::kAtomicity},
                                                                  {"fill_mode", Field::kFill}});
  const Space space = spelling.take_space().value_or(Space::kGeneric);
  const std::optional<Type> type = spelling.take_type();
  if (!field || (type != Type::kB32 && type != Type::kB64)) return std::nullopt;
  // The manual leaves open how far apart the rows of sm_103a's 96-byte swizzle lie.
  constexpr std::uint64_t kSwizzleOf96Bytes = 4;
  if (field == Field::kSwizzle && spelling.operands().size() == 2 && spelling.operands()[1].bits == kSwizzleOf96Bytes)
    return std::nullopt;
  Form form{.kind = Kind::kTensorMap,
            .roles = {address()},
            .modes = std::bit_cast<Modes>(tensor::MapModes{.field = *field}),
            .memory = {.space = space}};
  if (field >= Field::kBox && field <= Field::kStep) form.roles.push_back(source(Type::kU32));
  form.roles.push_back(source(*type));
  return form;
}

std::optional<Form> publish_map(Spelling& spelling) {
  for (const std::string_view modifier :
       {"cp_fenceproxy", "global", "shared::cta", "tensormap::generic", "sync", "aligned"}) {
    if (!spelling.take(modifier)) return std::nullopt;
  }
  take_memory_modifiers(spelling, Order::kRelease);
  return Form{.kind = Kind::kTensorMap,
              .roles = {address(), address(), ignored()},
              .modes = std::bit_cast<Modes>(tensor::MapModes{.publishes = true}),
              .meeting = Meeting::kWarp,
              .memory = {.space = Space::kGlobal}};
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"cp", tensor_copy},
    {"tensormap", replace_field},
    {"tensormap", publish_map},
});

}  // namespace

std::span<const Opcode> tensor_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa
