// Loads and stores of local memory. The lanes' copies of a word lie side by side, so at a uniform address it moves like
// a row. No other worker sees it, so a store may write back what it leaves unchanged.
#include "jit/translate/locals.h"

#include "exec/call_slots.h"
#include "exec/generic_address.h"
#include "jit/translate/guesses.h"
#include "jit/translate/linear.h"
#include "jit/translate/scattered.h"

namespace margay::jit {
namespace {

using ir::Scalar;

constexpr unsigned kWordBytes = 4;
constexpr std::uint32_t kWordIsSet = exec::LocalStates::kSet * 0x01010101U;
// What Context::find_local_range gave last, in this run of the function.
const ir::Value kLocalRange{{Scalar::kPointer}, "%local_range"};

// Whether a generic address is likely to name the same place in each lane's own stack.
bool is_one_place_on_stack(const Emitter& emitter, const Shape& address) {
  if (!address.on_stack || !address.is_linear() || address.per_segment) return false;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    if (address.offset(lane) != tag_of_lane(emitter, lane)) return false;
  }
  return true;
}

class LocalAccess {
 public:
  explicit LocalAccess(Emitter& emitter) : emitter_(emitter), ir_(emitter.ir) {}

  void test_address(const Value& address) {
    const program::Instruction& instruction = emitter_.instruction();
    const std::uint32_t frame_bytes = emitter_.translation.code.frame_bytes;
    const ir::Value frame = emitter_.get(offsetof(Context, local_base), Scalar::kI32);
    Value offset = add(emitter_, address.shape.wide ? narrow(emitter_, address) : address,
                       Values::constant(instruction.displacement, false));
    if (instruction.frame_relative) offset = add(emitter_, offset, Values::uniform(frame));
    offset_ = offset;
    if (memory_.space == ptx::Space::kGeneric) test_window(address);
    const bool surely_aligned = memory_.bytes() <= 8 && instruction.displacement % memory_.bytes() == 0;
    if (surely_aligned && exec::accesses_call_slot(emitter_.translation.code, instruction)) return;

    const ir::Value room = ir_.intrinsic(
        "usub.sat", frame.type, {ir_.binary("add", frame, ir::i32(frame_bytes)), ir::i32(memory_.bytes() - 1)});
    const Value wrong = values_.map({offset, Values::uniform(room)}, [&](const Parts& x) {
      const ir::Value low_bits = ir_.binary("and", x[0], ir::like(x[0], memory_.bytes() - 1));
      return ir_.binary("or", ir_.compare("icmp uge", x[0], x[1]), emitter_.any(low_bits));
    });
    // At a uniform address idle lanes move their words too.
    const ir::Value lanes = offset.shape.is_uniform() ? ir::i32(kAllLanes) : emitter_.active();
    require(ir_.compare("icmp eq", ir_.binary("and", values_.bits(wrong), lanes), ir::i32(0)));
  }

  // In an exact address space an access must lie among the variables of one frame, or among its parameters. Those are
  // mostly the function's own, and else a caller's that it was given a pointer to.
  void test_range() {
    const program::Code& code = emitter_.translation.code;
    const ir::Value frame = emitter_.get(offsetof(Context, local_base), Scalar::kI32);
    const ir::Value own_bytes = ir::i32(code.local_gaps.empty() ? code.variable_bytes : 0);
    const ir::Value is_own = lies_in(ir_.binary("add", frame, ir::i32(code.variables_offset)), own_bytes);
    const ir::Label not_own = ir_.new_label();
    const ir::Label unknown = ir_.new_label();
    const ir::Label done = ir_.new_label();
    ir_.branch(is_own, done, not_own);
    ir_.place(not_own);
    const ir::Value known = ir_.load({Scalar::kI64}, kLocalRange, 8);
    ir_.expect(lies_in(known), done, unknown);
    ir_.place(unknown);
    const ir::Value first = offset_.shape.is_uniform()
                                ? offset_.parts[0]
                                : ir_.extract(ir_.concatenate(values_.chunks(offset_)), emitter_.first_active_lane());
    const ir::Value range =
        ir_.call({Scalar::kI64}, emitter_.get(offsetof(Context, find_local_range), Scalar::kPointer),
                 {emitter_.member(0), first});
    ir_.store(range, kLocalRange, 8);
    require(ir_.compare("icmp ne", range, known));
    ir_.jump(not_own);
    ir_.place(done);
  }

  // A load of bytes that are not set is the interpreter's, and a store sets them. See exec/local_states.h.
  void follow_states() {
    locate(ir_.load({Scalar::kPointer}, emitter_.get(offsetof(Context, local_states), Scalar::kPointer), 8));
    const unsigned words = (memory_.bytes() + kWordBytes - 1) / kWordBytes;
    std::vector<Parts> set_states(words);
    Value changes{Shape::mask()};
    for (unsigned chunk = 0; chunk < active_.size(); ++chunk) {
      ir::Value covered = ir::constant(type_, lowest_lanes(8 * memory_.bytes()));
      if (memory_.bytes() < kWordBytes) covered = ir_.binary("shl", covered, shifts_[chunk]);
      ir::Value all_changes = ir::constant(type_, 0);
      for (unsigned word = 0; word < words; ++word) {
        const ir::Value states = load_word(word, chunk);
        const ir::Value change = ir_.binary("and", ir_.binary("xor", states, ir::like(states, kWordIsSet)), covered);
        set_states[word].push_back(ir_.binary("xor", states, change));
        all_changes = ir_.binary("or", all_changes, change);
      }
      changes.parts.push_back(emitter_.any(all_changes));
    }
    const ir::Value are_set = in_no_active_lane(changes);
    if (emitter_.instruction().kind == isa::Kind::kLoad) return require(are_set);

    const ir::Label set = ir_.new_label();
    const ir::Label done = ir_.new_label();
    ir_.branch(are_set, done, set);
    ir_.place(set);
    emitter_.aside([&] {
      for (unsigned word = 0; word < words; ++word)
        offset_.shape.is_uniform() ? store_row(word, set_states[word]) : scatter(word, set_states[word]);
    });
    ir_.jump(done);
    ir_.place(done);
  }

  void announce() { announce_offsets(emitter_, values_.chunks(offset_), kLocalSlot); }

  void load() {
    locate(emitter_.local_memory);
    std::vector<Value> results(memory_.elements, {Shape::varying(memory_.element_bytes == 8)});
    for (unsigned element = 0; element < memory_.elements; ++element) {
      for (unsigned chunk = 0; chunk < active_.size(); ++chunk)
        results[element].parts.push_back(load_element(element, chunk));
    }
    results[0] = as_guessed(emitter_, results[0]);
    for (unsigned element = 0; element < memory_.elements; ++element) emitter_.set_result(element, results[element]);
  }

  void store() {
    locate(emitter_.local_memory);
    settle_nans();
    std::vector<Parts> data;
    data.reserve(memory_.elements);
    for (unsigned element = 0; element < memory_.elements; ++element)
      data.push_back(values_.chunks(values_.with_exact_nans(emitter_.source(1 + element))));
    for (unsigned word = 0; word * kWordBytes < memory_.bytes(); ++word) {
      Parts chunks;
      for (unsigned chunk = 0; chunk < active_.size(); ++chunk) chunks.push_back(word_of(data, word, chunk));
      offset_.shape.is_uniform() ? store_row(word, chunks) : scatter(word, chunks);
    }
  }

 private:
  // The tests of one access share their way out, which is most of their code.
  void require(const ir::Value& condition) {
    if (out_.empty()) {
      out_ = emitter_.leave_unless(condition);
      return;
    }
    const ir::Label on = ir_.new_label();
    ir_.expect(condition, on, out_);
    ir_.place(on);
  }

  void test_window(const Value& address) {
    const ir::Value sum = ir_.binary("add", address.parts[0], ir::i64(emitter_.instruction().displacement));
    const ir::Value outside = ir_.binary("xor", sum, local_window(emitter_));
    require(ir_.compare("icmp eq", ir_.binary("lshr", outside, ir::i64(exec::kTagShift)), ir::i64(0)));
  }

  // An argument that outlives its call is often passed again, so its NaNs are made exact in its own row.
  void settle_nans() {
    const program::Instruction& store = emitter_.instruction();
    for (unsigned i = 1; store.frame_relative && i < store.source_count(); ++i) {
      const isa::Operand& datum = store.source(i);
      if (emitter_.source(i).shape.nans == Nans::kLoose && emitter_.live_after().has(row_of(datum)))
        emitter_.rows.expose(row_of(datum));
    }
  }

  ir::Value in_no_active_lane(const Value& predicate) {
    return ir_.compare("icmp eq", ir_.binary("and", values_.bits(predicate), emitter_.active()), ir::i32(0));
  }

  ir::Value lies_in(const ir::Value& begin, const ir::Value& size) {
    const ir::Value room = ir_.intrinsic("usub.sat", size.type, {size, ir::i32(memory_.bytes() - 1)});
    if (offset_.shape.is_uniform() && !is_guarded(emitter_.instruction()))
      return ir_.compare("icmp ult", ir_.binary("sub", offset_.parts[0], begin), room);
    return in_no_active_lane(values_.map({offset_, Values::uniform(begin), Values::uniform(room)}, [&](const Parts& x) {
      return ir_.compare("icmp uge", ir_.binary("sub", x[0], x[1]), x[2]);
    }));
  }

  ir::Value lies_in(const ir::Value& range) {
    return lies_in(ir_.cast("trunc", ir_.binary("lshr", range, ir::i64(32)), Scalar::kI32),
                   ir_.cast("trunc", range, Scalar::kI32));
  }

  // As exec::interleaved.
  void locate(const ir::Value& memory) {
    active_ = values_.booleans(Values::mask(emitter_.active()));
    words_ = memory;
    const Value word = apply(emitter_, "and", offset_, Values::constant(~(kWordBytes - 1), false));
    const Value row = apply(emitter_, "mul", word, Values::constant(kWarpSize, false));
    const Value byte = apply(emitter_, "xor", offset_, word);
    if (memory_.bytes() < kWordBytes)
      shifts_ = values_.chunks(apply(emitter_, "mul", byte, Values::constant(8, false)));
    if (offset_.shape.is_uniform()) {
      words_ = ir_.at(words_, ir_.cast("zext", row.parts[0], Scalar::kI64));
      return;
    }
    const Value lanes =
        with_offsets(emitter_, Values::constant(0, false), [](unsigned lane) { return lane * kWordBytes; });
    places_ = values_.chunks(apply(emitter_, "add", row, lanes));
  }

  ir::Value row_at(unsigned word, unsigned chunk = 0) {
    return ir_.at(words_, (std::int64_t{word} * kRowBytes) + (std::int64_t{chunk} * type_.width * kWordBytes));
  }

  ir::Value load_word(unsigned word, unsigned chunk) {
    if (offset_.shape.is_uniform()) return ir_.load(type_, row_at(word, chunk), kWordBytes);
    return ir_.gather(type_, row_at(word), places_[chunk], active_[chunk]);
  }

  ir::Value load_element(unsigned element, unsigned chunk) {
    const unsigned first_byte = element * memory_.element_bytes;
    ir::Value word = load_word(first_byte / kWordBytes, chunk);
    if (memory_.element_bytes == kWordBytes) return word;
    if (memory_.element_bytes > kWordBytes) {
      const ir::Value high = ir_.cast("zext", load_word((first_byte / kWordBytes) + 1, chunk), Scalar::kI64);
      return ir_.binary("or", ir_.binary("shl", high, ir::like(high, 32)), ir_.cast("zext", word, Scalar::kI64));
    }
    if (memory_.bytes() < kWordBytes) word = ir_.binary("lshr", word, shifts_[chunk]);
    const unsigned spare = 32 - (8 * memory_.element_bytes);
    word = ir_.binary("shl", word, ir::like(word, spare - (8 * (first_byte % kWordBytes))));
    return ir_.binary(ptx::is_signed(memory_.type) ? "ashr" : "lshr", word, ir::like(word, spare));
  }

  // What a store leaves in one word.
  ir::Value word_of(const std::vector<Parts>& data, unsigned word, unsigned chunk) {
    const unsigned size = memory_.element_bytes;
    if (size >= kWordBytes) {
      const ir::Value& datum = data[word * kWordBytes / size][chunk];
      const ir::Value lowered =
          ir_.binary("lshr", datum, ir::like(datum, std::uint64_t{8} * (word * kWordBytes % size)));
      return ir_.resize(lowered, Scalar::kI32, false);
    }
    const unsigned bytes = std::min(memory_.bytes(), kWordBytes);
    ir::Value bits = ir::constant(type_, 0);
    for (unsigned byte = 0; byte < bytes; byte += size) {
      const ir::Value datum = ir_.resize(data[((word * kWordBytes) + byte) / size][chunk], Scalar::kI32, false);
      const ir::Value field = ir_.binary("and", datum, ir::like(datum, lowest_lanes(8 * size)));
      bits = ir_.binary("or", bits, ir_.binary("shl", field, ir::like(field, std::uint64_t{8} * byte)));
    }
    if (bytes == kWordBytes) return bits;
    const ir::Value stored = ir_.binary("shl", ir::like(bits, lowest_lanes(8 * bytes)), shifts_[chunk]);
    const ir::Value kept =
        ir_.binary("and", load_word(0, chunk), ir_.binary("xor", stored, ir::like(bits, UINT32_MAX)));
    return ir_.binary("or", kept, ir_.binary("shl", bits, shifts_[chunk]));
  }

  void store_row(unsigned word, const Parts& chunks) {
    for (unsigned chunk = 0; chunk < chunks.size(); ++chunk) {
      if (emitter_.target().avx512) {
        ir_.masked_store(chunks[chunk], row_at(word, chunk), active_[chunk]);
      } else {
        ir_.store(ir_.select(active_[chunk], chunks[chunk], load_word(word, chunk)), row_at(word, chunk), kWordBytes);
      }
    }
  }

  void scatter(unsigned word, const Parts& chunks) {
    if (emitter_.target().avx512) {
      for (unsigned chunk = 0; chunk < chunks.size(); ++chunk)
        ir_.scatter(chunks[chunk], row_at(word), places_[chunk], active_[chunk]);
      return;
    }
    const ir::Value staged = emitter_.member(offsetof(Context, staging) + kRowBytes);
    for (unsigned chunk = 0; chunk < chunks.size(); ++chunk)
      ir_.store(chunks[chunk], ir_.at(staged, std::int64_t{chunk} * type_.width * kWordBytes), kWordBytes);
    for_each_lane(emitter_, row_at(word), places_, [&](const ir::Value& lane, const ir::Value& pointer) {
      const ir::Value place = ir_.at(staged, ir_.binary("mul", lane, ir::i32(kWordBytes)));
      ir_.store(ir_.load({Scalar::kI32}, place, kWordBytes), pointer, kWordBytes);
    });
  }

  Emitter& emitter_;
  ir::Builder& ir_;
  Values& values_ = emitter_.values;
  const isa::MemoryForm memory_ = emitter_.instruction().memory;
  const ir::Type type_{Scalar::kI32, values_.chunk_lanes()};
  Value offset_;
  ir::Label out_;
  Parts active_;
  ir::Value words_;
  Parts places_;  // from `words_`, unless the offset is uniform
  Parts shifts_;  // of the first byte in its word
};

}  // namespace

ir::Value local_window(Emitter& emitter) {
  if (emitter.target().tagged) return emitter.get(offsetof(Context, local_window), Scalar::kI64);
  return ir::i64(exec::window_of(ptx::Space::kLocal, 0));
}

std::int64_t tag_of_lane(const Emitter& emitter, std::uint64_t lane) {
  return emitter.target().tagged ? static_cast<std::int64_t>(lane << exec::kTagShift) : 0;
}

bool translate_local(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  const isa::MemoryForm& memory = instruction.memory;
  if (instruction.kind == isa::Kind::kAtomic || memory.order != isa::Order::kWeak || memory.element_bytes > 8)
    return false;
  const Value address = emitter.source(0);
  const bool generic = memory.space == ptx::Space::kGeneric && is_one_place_on_stack(emitter, address.shape);
  if (memory.space != ptx::Space::kLocal && !generic) return false;
  const bool is_call_slot = exec::accesses_call_slot(emitter.translation.code, instruction);
  if (emitter.target().observed && is_call_slot) {
    const ir::Value watched = emitter.get(offsetof(Context, call_slots_are_watched), Scalar::kI8);
    emitter.leave_unless(emitter.ir.compare("icmp eq", watched, ir::like(watched, 0)));
  }
  LocalAccess access(emitter);
  access.test_address(address);
  if (emitter.target().tagged && !is_call_slot) access.test_range();
  if (emitter.target().observed && !is_call_slot)
    emitter.target().keeps_local_states ? access.follow_states() : access.announce();
  instruction.kind == isa::Kind::kLoad ? access.load() : access.store();
  return true;
}

}  // namespace margay::jit
