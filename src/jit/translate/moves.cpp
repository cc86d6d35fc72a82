#include "jit/translate/moves.h"

#include <algorithm>
#include <bit>

namespace margay::jit {
namespace {

using ir::Scalar;
using program::Instruction;

// A piece is read as one vector and permuted if that is at most this many times what its lanes want.
constexpr std::int64_t kSparsest = 4;

bool is_contiguous(const Shape& address, unsigned piece_lanes, unsigned bytes) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    if (lane % piece_lanes != 0 && address.offset(lane) != address.offset(lane - 1) + bytes) return false;
  }
  return true;
}

class Mover {
 public:
  Mover(Emitter& emitter, const Shape& address, const Parts& pointers)
      : emitter_(emitter), ir_(emitter.ir), address_(address), pointers_(pointers) {}

  void load() {
    std::vector<Value> results(memory_.elements);
    const bool flat = emitter_.translation.plan.shapes.by_segments(address_).offsets == nullptr;
    const unsigned segments = address_.is_uniform() ? 1 : emitter_.translation.plan.shapes.segments();
    for (unsigned lane = 0; lane < kWarpSize; lane += flat ? kWarpSize / segments : width_) {
      const Parts elements = flat ? load_lane(lane) : load_piece(lane);
      for (unsigned i = 0; i < results.size(); ++i) {
        results[i].parts.push_back(ir_.resize(elements[i], cell_, ptx::is_signed(memory_.type)));
      }
    }
    for (unsigned i = 0; i < results.size(); ++i) {
      if (!flat) results[i].parts = emitter_.values.joined(std::move(results[i].parts));
      results[i].shape = {.form = flat ? Shape::Form::kLinear : Shape::Form::kVarying,
                          .wide = cell_ == Scalar::kI64,
                          .per_segment = flat && segments > 1};
      emitter_.set_result(i, results[i]);
    }
  }

  void store() {
    if (address_.is_uniform()) return emitter_.if_any_active([&] { store_last_lane(); });
    const bool masks = memory_.elements == 1 && memory_.element_bytes >= 4 && contiguous_;
    if (!masks) emitter_.rows.flush(emitter_.live());
    std::vector<Parts> data;
    data.reserve(memory_.elements);
    for (unsigned i = 0; i < memory_.elements; ++i)
      data.push_back(emitter_.values.pieces(emitter_.values.chunks(datum(i))));

    const ir::Label all = ir_.new_label();
    const ir::Label some = ir_.new_label();
    const ir::Label done = ir_.new_label();
    ir_.expect(ir_.compare("icmp eq", active_, ir::i32(kAllLanes)), all, some);
    ir_.place(all);
    for (unsigned lane = 0; lane < kWarpSize; lane += width_) store_piece(lane, data);
    ir_.jump(done);
    ir_.place(some);
    if (masks) {
      const Parts active = emitter_.values.pieces(emitter_.values.booleans(Values::mask(active_)));
      for (unsigned piece = 0; piece < active.size(); ++piece)
        ir_.masked_store(data[0][piece], at(piece * width_), active[piece]);
    } else {
      emitter_.call_handler_aside();
    }
    ir_.jump(done);
    ir_.place(done);
  }

 private:
  ir::Value at(unsigned lane, std::int64_t further = 0) {
    const ir::Value& pointer = pointers_[lane * pointers_.size() / kWarpSize];
    return ir_.at(pointer, address_.offset(lane) + emitter_.instruction().displacement + further);
  }

  Value datum(unsigned element) { return emitter_.values.with_exact_nans(emitter_.source(1 + element)); }

  Parts load_lane(unsigned lane) {
    Parts elements;
    for (std::int64_t i = 0; i < memory_.elements; ++i)
      elements.push_back(ir_.load({element_}, at(lane, i * memory_.element_bytes), 1));
    return elements;
  }

  Parts load_piece(unsigned first) {
    const std::span offsets = std::span(*address_.offsets).subspan(first, width_);
    const auto [least, most] = std::ranges::minmax(offsets);
    const std::int64_t count = (most - least + memory_.bytes()) / memory_.element_bytes;
    if (count > kSparsest * width_ * memory_.elements) return gather_piece(first);
    if (least == most) {
      Parts elements = load_lane(first);
      for (ir::Value& element : elements) element = ir_.splat(element, width_);
      return elements;
    }
    const ir::Value span = ir_.load({element_, static_cast<unsigned>(count)}, at(first, least - offsets[0]), 1);
    Parts elements;
    for (unsigned i = 0; i < memory_.elements; ++i) {
      std::vector<std::int64_t> indices;
      for (const std::int64_t offset : offsets) indices.push_back(((offset - least) / memory_.element_bytes) + i);
      elements.push_back(ir_.shuffle(span, span, indices));
    }
    return elements;
  }

  Parts gather_piece(unsigned first) {
    Parts elements(memory_.elements, {{element_, width_}, "poison"});
    for (unsigned lane = 0; lane < width_; ++lane) {
      const Parts own = load_lane(first + lane);
      for (unsigned i = 0; i < memory_.elements; ++i) elements[i] = ir_.insert(elements[i], own[i], lane);
    }
    return elements;
  }

  void store_piece(unsigned first, const std::vector<Parts>& data) {
    Parts elements;
    for (const Parts& pieces : data) elements.push_back(ir_.resize(pieces[first / width_], element_, false));
    if (!contiguous_) {
      for (unsigned lane = 0; lane < width_; ++lane) ir_.store(ir_.extract(elements[0], lane), at(first + lane), 1);
      return;
    }
    const ir::Value planes = ir_.concatenate(elements);
    std::vector<std::int64_t> indices;
    indices.reserve(planes.type.width);
    for (unsigned i = 0; i < planes.type.width; ++i)
      indices.push_back((i % memory_.elements * width_) + (i / memory_.elements));
    ir_.store(ir_.shuffle(planes, planes, indices), at(first), 1);
  }

  // Where lanes store to one address the interpreter goes in order, so the last one wins.
  void store_last_lane() {
    const ir::Value leading = ir_.intrinsic("ctlz", {Scalar::kI32}, {active_, ir::constant({Scalar::kBool}, 1)});
    const ir::Value last = ir_.binary("xor", leading, ir::i32(kWarpSize - 1));
    for (unsigned i = 0; i < memory_.elements; ++i) {
      const Value value = datum(i);
      const ir::Value word =
          value.shape.is_uniform() ? value.parts[0] : ir_.extract(ir_.concatenate(emitter_.values.chunks(value)), last);
      ir_.store(ir_.resize(word, element_, false), at(0, std::int64_t{i} * memory_.element_bytes), 1);
    }
  }

  Emitter& emitter_;
  ir::Builder& ir_;
  const Shape& address_;
  const Parts& pointers_;
  const isa::MemoryForm memory_ = emitter_.instruction().memory;
  const unsigned width_ = emitter_.values.piece_lanes();
  const Scalar element_ = ir::integer_of(8 * memory_.element_bytes);
  const Scalar cell_ = memory_.element_bytes == 8 ? Scalar::kI64 : Scalar::kI32;
  const ir::Value active_ = emitter_.active();
  const bool contiguous_ = is_contiguous(address_, width_, memory_.bytes());
};

}  // namespace

bool can_move(const Emitter& emitter, const Shape& address) {
  const Instruction& instruction = emitter.instruction();
  const isa::MemoryForm& memory = instruction.memory;
  if (instruction.kind == isa::Kind::kLoad || address.is_uniform()) return true;
  const bool contiguous = is_contiguous(address, emitter.values.piece_lanes(), memory.bytes());
  // The handler, which takes the stores that cannot be masked, would announce them again.
  if (emitter.target().observed) return contiguous && memory.elements == 1 && memory.element_bytes >= 4;
  return contiguous || memory.elements == 1;
}

void move_regular(Emitter& emitter, const Shape& address, const Parts& pointers) {
  Mover mover(emitter, address, pointers);
  if (emitter.instruction().kind == isa::Kind::kLoad) return mover.load();
  mover.store();
}

}  // namespace margay::jit
