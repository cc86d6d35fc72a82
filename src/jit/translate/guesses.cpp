#include "jit/translate/guesses.h"

#include <bit>

#include "exec/generic_address.h"
#include "jit/translate/linear.h"
#include "jit/translate/locals.h"

namespace margay::jit {
namespace {

// A bit for each word of the parameters that the load reads, if it is of one integer or pointer. Arithmetic on reals
// is seldom cheaper for a guess.
std::uint64_t words_of_argument(const Emitter& emitter) {
  const program::Instruction& load = emitter.instruction();
  const isa::MemoryForm& memory = load.memory;
  if (!load.frame_relative || load.source(0).is_register() || is_guarded(load)) return 0;
  if (memory.elements != 1 || memory.bytes() < 4 || ptx::is_float(memory.type)) return 0;
  const std::int64_t most = std::min(emitter.translation.code.parameter_bytes, 4 * ArgumentGuess::kMostWords);
  if (load.displacement < 0 || load.displacement + memory.bytes() > most) return 0;
  return std::uint64_t{lowest_lanes(memory.bytes() / 4)} << (load.displacement / 4);
}

// The lanes' pointers to one variable differ at most in their tags.
Value pointer_to_stack(Emitter& emitter, const ir::Value& first) {
  ir::Builder& ir = emitter.ir;
  const ir::Value base = ir.binary("or", local_window(emitter), ir.binary("and", first, ir::i64(UINT32_MAX)));
  Value pointer =
      with_offsets(emitter, Values::uniform(base), [&](unsigned lane) { return tag_of_lane(emitter, lane); });
  pointer.shape.on_stack = true;
  return pointer;
}

}  // namespace

Value as_guessed(Emitter& emitter, const Value& loaded) {
  const ArgumentGuess& arguments = emitter.translation.plan.arguments;
  const std::uint64_t words = words_of_argument(emitter);
  if (words == 0 || (words & ~arguments.uniform) != 0) return loaded;
  ir::Builder& ir = emitter.ir;
  const bool on_stack = loaded.shape.wide && (arguments.on_stack & std::bit_floor(words)) != 0;
  const ir::Value first = ir.extract(ir.concatenate(loaded.parts), emitter.first_active_lane());
  Value guess = on_stack ? pointer_to_stack(emitter, first) : Values::uniform(first);

  const Value differs =
      emitter.values.map({loaded, guess}, [&](const Parts& x) { return ir.compare("icmp ne", x[0], x[1]); });
  ir::Value holds = ir.compare("icmp eq", ir.binary("and", emitter.values.bits(differs), emitter.lanes), ir::i32(0));
  if (loaded.shape.wide && !on_stack) {
    const ir::Value window = ir.binary("lshr", first, ir::i64(exec::kWindowShift));
    holds = ir.binary("and", holds, ir.compare("icmp ne", window, ir::i64(static_cast<unsigned>(ptx::Space::kLocal))));
  }
  emitter.leave_unless(holds, Exit::Reason::kWrongGuess);
  return guess;
}

}  // namespace margay::jit
