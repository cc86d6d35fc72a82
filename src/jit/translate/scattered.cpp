#include "jit/translate/scattered.h"

#include "jit/translate/extent.h"
#include "jit/translate/linear.h"
#include "jit/translate/windows.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using isa::AtomicOp;
using isa::Kind;
using ptx::Space;

// Gathers take signed offsets of 32 bits, so the rest of a larger allocation is left to the interpreter.
constexpr std::uint64_t kMostRoom = INT32_MAX;

constexpr unsigned kGatheredBytes = 4;  // at least

// The LLVM operation that an integer atomic does, if it is worth having inline.
std::optional<std::string> operation_of(const isa::MemoryForm& memory) {
  if (ptx::is_float(memory.type) || memory.element_bytes < 4 || memory.elements != 1) return std::nullopt;
  if (memory.atomic == AtomicOp::kAdd) return "add";
  if (memory.space != Space::kShared) return std::nullopt;
  const std::string sign = ptx::is_signed(memory.type) ? "s" : "u";
  switch (memory.atomic) {
    case AtomicOp::kAnd:
      return "and";
    case AtomicOp::kOr:
      return "or";
    case AtomicOp::kXor:
      return "xor";
    case AtomicOp::kMin:
      return sign + "min";
    case AtomicOp::kMax:
      return sign + "max";
    default:
      return std::nullopt;
  }
}

class Scattered {
 public:
  explicit Scattered(Emitter& emitter) : emitter_(emitter), ir_(emitter.ir) {}

  void test_addresses() {
    const Value address = emitter_.source(0);
    active_ = emitter_.values.booleans(Values::mask(emitter_.active()));
    range_ = find_tested(emitter_);
    if (range_ == nullptr || range_->offsets.empty()) {
      const bool shares = choose_extent(address.shape);
      const bool indexed =
          address.indexed && memory_.space != Space::kShared && (1U << address.indexed->shift) >= extent_.alignment;
      indexed ? test_indices(*address.indexed)
              : test_each(emitter_.values.chunks(emitter_.values.with_exact_nans(address)));
      range_ = nullptr;
      if (!shares) return;
      const RowId row = row_of(emitter_.instruction().source(0));
      range_ = &emitter_.tested.emplace_back(
          TestedRange{row, extent_.last_instruction, memory_.space, {bytes_}, extent_.begin, extent_.end, offsets_});
    }
    offsets_ = range_->offsets;
    bytes_ = ir_.at(range_->pointers[0], emitter_.instruction().displacement - range_->begin);
  }

  void announce() { announce_offsets(emitter_, offsets_, slot_); }

  void load() {
    if (memory_.elements == 1 && memory_.element_bytes >= 4) return load_words();
    for (unsigned element = 0; element < memory_.elements; ++element) {
      Value result{Shape::varying(memory_.element_bytes == 8)};
      for (std::size_t chunk = 0; chunk < offsets_.size(); ++chunk) result.parts.push_back(gather(chunk, element));
      emitter_.set_result(element, result);
    }
  }

  void store() {
    if (emitter_.target().avx512 && memory_.elements == 1 && memory_.element_bytes >= 4) {
      const Parts data = emitter_.values.chunks(emitter_.values.with_exact_nans(emitter_.source(1)));
      for (std::size_t chunk = 0; chunk < offsets_.size(); ++chunk)
        ir_.scatter(data[chunk], bytes_, offsets_[chunk], active_[chunk]);
      return;
    }
    for (unsigned element = 0; element < memory_.elements; ++element) set_aside(element);
    for_each_lane([&](const ir::Value& lane, const ir::Value& pointer) {
      for (unsigned element = 0; element < memory_.elements; ++element) {
        const ir::Value datum = ir_.resize(ir_.load({cell_}, place_aside(element, lane), 4), element_, false);
        ir_.store(datum, ir_.at(pointer, std::int64_t{element} * memory_.element_bytes), 1);
      }
    });
  }

  void update(const std::string& operation) {
    const program::Instruction& instruction = emitter_.instruction();
    const bool has_result = instruction.result_count > 0 && emitter_.live_after().has(row_of(instruction.operands[0]));
    set_aside(0);
    ir_.store(ir::i64(0), kChanges, 8);
    // Lanes that add to one global word first add among themselves.
    const bool pools = memory_.space != Space::kShared && emitter_.source(0).shape.is_uniform();
    if (pools) ir_.store(ir::constant({cell_}, 0), kTotal, 8);
    for_each_lane([&](const ir::Value& lane, const ir::Value& pointer) {
      const ir::Value place = place_aside(0, lane);
      const ir::Value operand = ir_.load({cell_}, place, 4);
      ir::Value old;
      ir::Value change = operand;
      if (memory_.space == Space::kShared || pools) {
        const ir::Value& cell = pools ? kTotal : pointer;
        old = ir_.load({cell_}, cell, 1);
        const bool is_extreme = operation.ends_with("min") || operation.ends_with("max");
        const ir::Value updated =
            is_extreme ? ir_.intrinsic(operation, old.type, {old, operand}) : ir_.binary(operation, old, operand);
        ir_.store(updated, cell, 1);
        if (operation != "add") change = ir_.binary("xor", old, updated);
      } else {
        old = ir_.atomic(operation, pointer, operand);
      }
      ir_.store(ir_.binary("or", ir_.load({Scalar::kI64}, kChanges, 8), ir_.cast("zext", change, Scalar::kI64)),
                kChanges, 8);
      if (has_result) ir_.store(old, place, 4);
    });
    emitter_.note(kPolled);
    emitter_.note(ir_.select(emitter_.any(ir_.load({Scalar::kI64}, kChanges, 8)), ir::i32(kSignalled), ir::i32(0)));
    if (pools) add_total();
    if (!has_result) return;
    const Value olds = row_at(place_aside(0, ir::i32(0)));
    emitter_.set_result(0, pools ? add(emitter_, olds, Values::uniform(ir_.load({cell_}, kTotal, 8))) : olds);
  }

 private:
  static inline const ir::Value kChanges{{Scalar::kPointer}, "%changes"};
  static inline const ir::Value kTotal{{Scalar::kPointer}, "%total"};

  // Leaves the word's old value in place of the total.
  void add_total() {
    emitter_.if_any_active([&] {
      const ir::Value word = ir_.at(bytes_, ir_.cast("zext", ir_.extract(offsets_[0], 0), Scalar::kI64));
      ir_.store(ir_.atomic("add", word, ir_.load({cell_}, kTotal, 8)), kTotal, 8);
    });
  }

  // Returns whether later accesses share the test, as those to the fields of a struct do. Observers need each by
  // itself.
  bool choose_extent(const Shape& address) {
    const program::Instruction& access = emitter_.instruction();
    extent_ = {access.displacement, access.displacement + memory_.bytes(), memory_.bytes(), access.kind != Kind::kLoad,
               emitter_.index};
    if (emitter_.target().observed || address.is_linear() || !is_plain_access(access)) return false;
    Extent shared = find_extent(emitter_, address);
    if (shared.last_instruction == emitter_.index || shared.bytes() < kGatheredBytes) return false;
    shared.begin &= -std::int64_t{shared.alignment};
    extent_ = shared;
    return true;
  }

  // A narrow element by itself is gathered as the aligned word that holds it.
  bool gathers_aligned_word() const { return !extent_.writes && extent_.bytes() < kGatheredBytes; }

  // Lanes that stride through an array together are still neighbours after a loop in which they might have parted, and
  // nvcc leaves such a loop before every one that it unrolls.
  void load_words() {
    const ir::Value first = ir_.extract(offsets_[0], 0);
    const ir::Value firsts = ir_.splat(first, width_);
    ir::Value neighbours = ir::constant({Scalar::kBool, width_}, 1);
    for (std::size_t chunk = 0; chunk < offsets_.size(); ++chunk) {
      std::vector<std::int64_t> steps(width_);
      for (unsigned i = 0; i < width_; ++i)
        steps[i] = static_cast<std::int64_t>(((chunk * width_) + i) * memory_.bytes());
      const ir::Value expected = ir_.binary("add", firsts, ir::vector(Scalar::kI32, steps));
      const ir::Value in_place = ir_.binary("and", active_[chunk], ir_.compare("icmp eq", offsets_[chunk], expected));
      neighbours = ir_.binary("and", neighbours, in_place);
    }
    const ir::Value bits = ir_.bitcast(neighbours, {ir::integer_of(width_)});
    const ir::Value source{{Scalar::kPointer}, "%source"};
    ir_.store(ir_.at(bytes_, ir_.cast("zext", first, Scalar::kI64)), source, 8);
    const ir::Label apart = ir_.new_label();
    const ir::Label done = ir_.new_label();
    ir_.branch(ir_.compare("icmp eq", bits, ir::like(bits, UINT64_MAX)), done, apart);
    ir_.place(apart);
    for (unsigned chunk = 0; chunk < offsets_.size(); ++chunk)
      ir_.store(gather(chunk, 0), place_aside(0, ir::i32(chunk * width_)), 4);
    ir_.store(place_aside(0, ir::i32(0)), source, 8);
    ir_.jump(done);
    ir_.place(done);
    emitter_.set_result(0, row_at(ir_.load({Scalar::kPointer}, source, 8)));
  }

  Value row_at(const ir::Value& pointer) {
    Value row{Shape::varying(cell_ == Scalar::kI64)};
    for (std::int64_t lane = 0; lane < kWarpSize; lane += width_)
      row.parts.push_back(ir_.load({cell_, width_}, ir_.at(pointer, lane * ir::bits_of(cell_) / 8), 1));
    return row;
  }

  void test_each(const Parts& addresses) {
    const Window window = window_for(emitter_, extent_.writes, [&] {
      return ir_.extract(ir_.concatenate(addresses), emitter_.first_active_lane());
    });
    const std::uint64_t bytes = gathers_aligned_word() ? kGatheredBytes : extent_.bytes();
    const ir::Value room =
        ir_.intrinsic("umin", {Scalar::kI64}, {room_for(emitter_, window, bytes), ir::i64(kMostRoom)});
    const ir::Value limit = ir_.splat(ir_.cast("trunc", room, Scalar::kI32), width_);
    const Scalar cell = memory_.space == Space::kShared ? Scalar::kI32 : Scalar::kI64;
    const ir::Value origin =
        ir_.splat(ir_.resize(ir_.binary("sub", window.address, ir::i64(extent_.begin)), cell, false), width_);

    ir::Value any_wrong = ir::constant({Scalar::kBool, width_}, 0);
    for (std::size_t chunk = 0; chunk < addresses.size(); ++chunk) {
      const ir::Value whole = ir_.binary("sub", ir_.resize(addresses[chunk], cell, false), origin);
      const ir::Value offset = offsets_.emplace_back(ir_.resize(whole, Scalar::kI32, false));
      ir::Value stray_bits = ir_.binary("and", offset, ir::like(offset, 0x80000000 | (extent_.alignment - 1)));
      if (cell == Scalar::kI64) {
        stray_bits = ir_.binary("or", stray_bits,
                                ir_.cast("trunc", ir_.binary("lshr", whole, ir::like(whole, 32)), Scalar::kI32));
      }
      const ir::Value start = gathers_aligned_word() ? ir_.binary("and", offset, ir::like(offset, 0 - bytes)) : offset;
      const ir::Value right = ir_.binary("and", ir_.compare("icmp slt", start, limit),
                                         ir_.compare("icmp eq", stray_bits, ir::like(offset, 0)));
      any_wrong =
          ir_.binary("or", any_wrong, ir_.binary("and", active_[chunk], ir_.binary("xor", right, ir::like(right, 1))));
    }
    leave_if(window, any_wrong, ir_.binary("and", window.address, ir::i64(extent_.alignment - 1)));
  }

  // The window becomes a range of indices, once for the warp.
  void test_indices(const Indexed& address) {
    ir::Value base = ir_.binary("add", address.base, ir::i64(extent_.begin));
    const Window window = window_for(emitter_, extent_.writes, [&] { return base; });
    ir::Value room = gathers_aligned_word() ? ir_.binary("and", window.length, ir::i64(~std::uint64_t{3}))
                                            : room_for(emitter_, window, extent_.bytes());
    room = ir_.intrinsic("umin", room.type, {room, ir::i64(kMostRoom)});

    const ir::Value to_window = ir_.binary("sub", window.address, base);
    const auto first_index_from = [&](const ir::Value& distance) {
      return ir_.binary("ashr", ir_.binary("add", distance, ir::i64((1U << address.shift) - 1)),
                        ir::i64(address.shift));
    };
    const std::int64_t least = address.is_signed ? INT32_MIN : 0;
    const ir::Value begin = ir_.intrinsic("smax", room.type, {first_index_from(to_window), ir::i64(least)});
    const ir::Value end = ir_.intrinsic(
        "smin", room.type, {first_index_from(ir_.binary("add", to_window, room)), ir::i64(least + UINT32_MAX)});
    const ir::Value count = ir_.intrinsic("smax", room.type, {ir_.binary("sub", end, begin), ir::i64(0)});

    const auto in_lanes = [&](const ir::Value& scalar) {
      return ir_.splat(ir_.cast("trunc", scalar, Scalar::kI32), width_);
    };
    const ir::Value begins = in_lanes(begin);
    const ir::Value counts = in_lanes(count);
    const ir::Value origins = in_lanes(to_window);
    ir::Value any_wrong = ir::constant({Scalar::kBool, width_}, 0);
    for (std::size_t chunk = 0; chunk < address.indices.size(); ++chunk) {
      const ir::Value& index = address.indices[chunk];
      offsets_.push_back(ir_.binary("sub", ir_.binary("shl", index, ir::like(index, address.shift)), origins));
      const ir::Value outside = ir_.compare("icmp uge", ir_.binary("sub", index, begins), counts);
      any_wrong = ir_.binary("or", any_wrong, ir_.binary("and", active_[chunk], outside));
    }
    // From a base that is 2^60 or more away no index reaches the window, and the sums above may have overflowed.
    const ir::Value too_far = ir_.binary("lshr", ir_.binary("add", to_window, ir::i64(1LL << 60)), ir::i64(61));
    leave_if(window, any_wrong, ir_.binary("or", too_far, ir_.binary("and", base, ir::i64(extent_.alignment - 1))));
  }

  void leave_if(const Window& window, const ir::Value& wrong_lanes, const ir::Value& wrong_bits) {
    const ir::Value lanes = ir_.cast("zext", ir_.bitcast(wrong_lanes, {ir::integer_of(width_)}), Scalar::kI64);
    leave_unless_inside(emitter_, window, ir_.compare("icmp eq", ir_.binary("or", lanes, wrong_bits), ir::i64(0)));
    bytes_ = window.bytes;
    slot_ = window.slot.value_or(0);
  }

  ir::Value gather(std::size_t chunk, unsigned element) {
    const std::int64_t further = std::int64_t{element} * memory_.element_bytes;
    if (memory_.element_bytes >= kGatheredBytes)
      return ir_.gather({cell_, width_}, ir_.at(bytes_, further), offsets_[chunk], active_[chunk]);
    const auto [word, inside] = range_ != nullptr ? shared_word(chunk, further) : aligned_word(chunk, further);
    const ir::Value spare = ir::like(word, 32 - (8 * memory_.element_bytes));
    const ir::Value raised =
        ir_.binary("shl", word, ir_.binary("sub", spare, ir_.binary("shl", inside, ir::like(inside, 3))));
    return ir_.binary(ptx::is_signed(memory_.type) ? "ashr" : "lshr", raised, spare);
  }

  // These give a word that holds a narrow element, and the byte of it at which that begins.
  std::pair<ir::Value, ir::Value> aligned_word(std::size_t chunk, std::int64_t further) {
    const ir::Value offset = ir_.binary("add", offsets_[chunk], ir::like(offsets_[chunk], further));
    const ir::Value inside = ir_.binary("and", offset, ir::like(offset, 3));
    return {ir_.gather({cell_, width_}, bytes_, ir_.binary("xor", offset, inside), active_[chunk]), inside};
  }

  std::pair<ir::Value, ir::Value> shared_word(std::size_t chunk, std::int64_t further) {
    const std::int64_t place = emitter_.instruction().displacement + further - range_->begin;
    const std::int64_t start = std::min(place - (place % kGatheredBytes), range_->end - range_->begin - kGatheredBytes);
    Parts& words = range_->words[start];
    if (words.size() == chunk)
      words.push_back(ir_.gather({cell_, width_}, ir_.at(range_->pointers[0], start), offsets_[chunk], active_[chunk]));
    return {words[chunk], ir::like(words[chunk], place - start)};
  }

  // The staging area holds the offsets, and then the data, element by element.
  ir::Value place_aside(unsigned element, const ir::Value& lane) {
    const unsigned cell_bytes = ir::bits_of(cell_) / 8;
    const ir::Value row =
        emitter_.member(offsetof(Context, staging) + kRowBytes + (std::size_t{element} * kWarpSize * cell_bytes));
    return ir_.at(row, ir_.binary("mul", ir_.cast("zext", lane, Scalar::kI64), ir::i64(cell_bytes)));
  }

  void set_aside(unsigned element) {
    const Parts data = emitter_.values.chunks(emitter_.values.with_exact_nans(emitter_.source(1 + element)));
    for (unsigned lane = 0; lane < kWarpSize; lane += width_)
      ir_.store(data[lane / width_], place_aside(element, ir::i32(lane)), 4);
  }

  void for_each_lane(const LaneVisitor& visit) { jit::for_each_lane(emitter_, bytes_, offsets_, visit); }

  Emitter& emitter_;
  ir::Builder& ir_;
  const isa::MemoryForm memory_ = emitter_.instruction().memory;
  const unsigned width_ = emitter_.values.chunk_lanes();
  const Scalar element_ = ir::integer_of(8 * memory_.element_bytes);
  const Scalar cell_ = memory_.element_bytes == 8 ? Scalar::kI64 : Scalar::kI32;
  Extent extent_{};
  TestedRange* range_ = nullptr;  // if the test is shared
  Parts active_;
  Parts offsets_;
  ir::Value bytes_;
  std::uint32_t slot_ = 0;
};

// Beside what observers take, the handler adds little, and is far quicker than leaving where the lanes reach several
// objects. Only in an exact address space does lowering say where pointers come from.
bool stays_in_one_object(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  const Space space = instruction.memory.space;
  if (space == Space::kShared) return true;
  const bool has_root = instruction.site->provenance.root != program::Provenance::Root::kUnknown;
  return space != Space::kGeneric && (has_root || !emitter.target().tagged || emitter.source(0).indexed);
}

}  // namespace

void for_each_lane(Emitter& emitter, const ir::Value& bytes, const Parts& offsets, const LaneVisitor& visit) {
  ir::Builder& ir = emitter.ir;
  const ir::Value lanes_left{{Scalar::kPointer}, "%lanes_left"};
  const ir::Value staged = emitter.member(offsetof(Context, staging));
  for (std::size_t chunk = 0; chunk < offsets.size(); ++chunk)
    ir.store(offsets[chunk], ir.at(staged, ir::i64(chunk * kRowBytes / offsets.size())), 4);
  ir.store(emitter.active(), lanes_left, 4);
  emitter.if_any_active([&] {
    const ir::Label again = ir.new_label();
    const ir::Label done = ir.new_label();
    ir.jump(again);
    ir.place(again);
    const ir::Value left = ir.load({Scalar::kI32}, lanes_left, 4);
    const ir::Value lane = ir.intrinsic("cttz", left.type, {left, ir::constant({Scalar::kBool}, 1)});
    const ir::Value place = ir.at(staged, ir.binary("shl", ir.cast("zext", lane, Scalar::kI64), ir::i64(2)));
    visit(lane, ir.at(bytes, ir.cast("zext", ir.load({Scalar::kI32}, place, 4), Scalar::kI64)));
    const ir::Value rest = ir.binary("and", left, ir.binary("sub", left, ir::i32(1)));
    ir.store(rest, lanes_left, 4);
    ir.branch(emitter.any(rest), again, done);
    ir.place(done);
  });
}

void announce_offsets(Emitter& emitter, const Parts& offsets, std::uint32_t slot) {
  ir::Builder& ir = emitter.ir;
  if (emitter.instruction().kind != Kind::kLoad) emitter.expose_stored_values();
  for (std::size_t chunk = 0; chunk < offsets.size(); ++chunk)
    ir.store(offsets[chunk], emitter.member(offsetof(Context, offsets) + (chunk * kRowBytes / offsets.size())), 4);
  const ir::Value announced =
      ir.call({Scalar::kI8}, emitter.get(offsetof(Context, announce_scattered), Scalar::kPointer),
              {emitter.member(0), ir::i32(emitter.index), emitter.active(), ir::i32(slot)});
  if (emitter.instruction().memory.space == Space::kShared) emitter.leave_unless(emitter.any(announced));
}

bool translate_scattered(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  const std::optional<std::string> operation = operation_of(instruction.memory);
  if (instruction.kind == Kind::kAtomic && !operation) return false;
  if (emitter.target().observed && !stays_in_one_object(emitter)) return false;
  Scattered access(emitter);
  access.test_addresses();
  if (emitter.target().observed) access.announce();
  if (instruction.kind == Kind::kLoad) access.load();
  if (instruction.kind == Kind::kStore) access.store();
  if (instruction.kind == Kind::kAtomic) access.update(*operation);
  return true;
}

}  // namespace margay::jit
