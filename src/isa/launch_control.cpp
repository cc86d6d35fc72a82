#include "isa/launch_control.h"

#include "isa/asynchronous.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

CancelResponse response_in(std::byte* registers, const Operand& row, unsigned lane) {
  return std::bit_cast<CancelResponse>(row.row<const Bits128>(registers)[lane]);
}

void is_canceled(std::byte* registers, const Operand* operands, LaneMask active, Modes /*modes*/) {
  for (const unsigned lane : Lanes(active)) {
    const bool cancelled = response_in(registers, operands[1], lane).outcome == CancelResponse::Outcome::kCancelled;
    operands[0].set(registers, lane, cancelled ? kTrue : 0);
  }
}

void first_block_along(std::byte* registers, const Operand* operands, LaneMask active, Modes axis) {
  for (const unsigned lane : Lanes(active))
    operands[0].set(registers, lane, response_in(registers, operands[1], lane).first_block[axis]);
}

// The fourth result is unspecified.
void first_block(std::byte* registers, const Operand* operands, LaneMask active, Modes /*modes*/) {
  for (const unsigned lane : Lanes(active)) {
    const CancelResponse response = response_in(registers, operands[4], lane);
    operands[3].set(registers, lane, 0);
    for (unsigned axis = 0; axis < 3; ++axis) operands[axis].set(registers, lane, response.first_block[axis]);
  }
}

// Each result depends on only a part of the response.
Form query_form(Type type, unsigned results, LaneFunction function, Modes modes = 0) {
  return {.roles = {result(type), source(Type::kB128)},
          .rows = results + 1,
          .function = function,
          .modes = modes,
          .flow = Flow::kBitwise};
}

}  // namespace

std::optional<Form> decode_try_cancel(Spelling& spelling) {
  for (const std::string_view modifier : {"try_cancel", "async", "b128"}) {
    if (!spelling.take(modifier)) return std::nullopt;
  }
  if (!spelling.take(kCompletesOnMbarrier)) return std::nullopt;
  const AsyncModes modes{.op = AsyncOp::kCancel, .bulk = true, .multicast = spelling.take("multicast::cluster::all")};
  return Form{.kind = Kind::kAsyncCopy,
              .roles = {address(), address()},
              .modes = std::bit_cast<Modes>(modes),
              .flow = Flow::kCopy,
              .memory = {.space = spelling.take_space().value_or(ptx::Space::kGeneric),
                         .element_bytes = sizeof(CancelResponse)}};
}

std::optional<Form> decode_query_cancel(Spelling& spelling) {
  if (!spelling.take("query_cancel") || !spelling.take("b128")) return std::nullopt;
  if (spelling.take("is_canceled")) {
    if (!spelling.take("pred")) return std::nullopt;
    return query_form(Type::kPred, 1, is_canceled);
  }
  if (!spelling.take("b32")) return std::nullopt;
  const std::optional<Modes> axis =
      spelling.take_one_of<Modes>({{"get_first_ctaid::x", 0}, {"get_first_ctaid::y", 1}, {"get_first_ctaid::z", 2}});
  if (axis) return query_form(Type::kB32, 1, first_block_along, *axis);
  if (!spelling.take("get_first_ctaid") || !spelling.take("v4")) return std::nullopt;
  return query_form(Type::kB32, 4, first_block);
}

bool tests_cancellation(LaneFunction function) {
  return function == is_canceled;
}

}  // namespace margay::isa
