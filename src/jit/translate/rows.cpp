#include "jit/translate/rows.h"

#include <algorithm>

namespace margay::jit {
namespace {

using Form = Shape::Form;

unsigned bytes_of(ir::Type type) {
  return ir::bits_of(type.scalar) / 8 * type.width;
}
unsigned alignment_of(ir::Type type) {
  return std::min<unsigned>(bytes_of(type), isa::kRowAlignment);
}

}  // namespace

Rows::Rows(ir::Builder& ir, Values& values, const Shapes& shapes, std::vector<Shape> stored, const RowSet& shared,
           ir::Value lanes)
    : ir_(&ir),
      values_(&values),
      segments_(shapes.segments()),
      stored_(std::move(stored)),
      shared_(&shared),
      lanes_(std::move(lanes)) {}

ir::Value Rows::address_of(RowId row) const {
  return ir_->at({{ir::Scalar::kPointer}, "%registers"}, std::int64_t{row} * kRowBytes);
}

Value Rows::load(RowId row) {
  Value value{stored_[row]};
  const Shape& shape = value.shape;
  if (shape.constant) return {shape, {ir::constant({value.cell()}, *shape.constant)}};
  const bool varying = shape.form == Form::kVarying;
  const ir::Type type{value.cell(), varying ? values_->chunk_lanes() : 1};
  const unsigned bases = shape.per_segment ? segments_ : 1;
  const ir::Value address = address_of(row);
  for (std::int64_t part = 0; part < (varying ? values_->chunk_count() : bases); ++part) {
    value.parts.push_back(ir_->load(type, ir_->at(address, part * bytes_of(type)), alignment_of(type)));
  }
  return value;
}

void Rows::store(RowId row, const Value& value) {
  stored_[row] = value.shape;
  if (value.shape.constant) return;
  const ir::Value address = address_of(row);
  std::int64_t offset = 0;
  for (const ir::Value& part : value.shape.form == Form::kMask ? Parts{values_->bits(value)} : value.parts) {
    ir_->store(part, ir_->at(address, offset), alignment_of(part.type));
    offset += bytes_of(part.type);
  }
}

Value Rows::read(RowId row, bool wide) {
  if (!is_defined(row)) return Values::constant(0, wide);
  if (!held_.contains(row)) held_[row] = {.value = load(row), .flushed = true, .for_all_lanes = true};
  return held_[row].value;
}

void Rows::write(RowId row, Value value) {
  held_[row] = {.value = std::move(value)};
}

void Rows::flush(RowId row, Held& held) {
  if (std::exchange(held.flushed, true)) return;
  const bool blends = is_shared(row) && !held.for_all_lanes && stored_[row].form != Form::kUndefined;
  store(row, blends ? values_->select(Values::mask(lanes_), held.value, load(row)) : held.value);
}

void Rows::flush_scalars(const RowSet& live) {
  std::erase_if(held_, [&](const auto& entry) {
    return !live.has(entry.first) && !(is_shared(entry.first) && entry.second.for_all_lanes);
  });
  for (auto& [row, held] : held_) {
    if (!held.value.is_vector() && !is_shared(row)) flush(row, held);
  }
}

void Rows::flush(const RowSet& live) {
  flush_scalars(live);
  for (auto& [row, held] : held_) flush(row, held);
}

void Rows::flush_vectors() {
  for (auto& [row, held] : held_) {
    if (!held.value.indexed) flush(row, held);
  }
}

unsigned Rows::unflushed_vectors(const RowSet& live) const {
  unsigned count = 0;
  for (const auto& [row, held] : held_) {
    if (!held.flushed && live.has(row) && !held.value.indexed) count += held.value.shape.wide ? 2 : 1;
  }
  return count;
}

void Rows::forget_flushed_vectors() {
  std::erase_if(held_, [](const auto& entry) { return entry.second.flushed && entry.second.value.is_vector(); });
}

void Rows::reshape(RowId row, const Shape& shape) {
  const Shape& now = stored_[row];
  if (now.form == Form::kUndefined) {
    // So that what is known of the shape is true of the row.
    if (shape.is_linear()) store(row, values_->convert(Values::constant(0, shape.wide), shape));
    return;
  }
  const bool same_bytes = now.form == shape.form && now.per_segment == shape.per_segment &&
                          now.constant == shape.constant && (now.nans != Nans::kLoose || shape.nans == Nans::kLoose);
  if (!same_bytes) store(row, values_->convert(load(row), shape));
  stored_[row] = shape;
}

void Rows::expose(RowId row) {
  if (!is_defined(row)) return;
  if (const auto found = held_.find(row); found != held_.end()) flush(row, found->second);
  if (stored_[row].is_plain()) return;
  const Value value = load(row);
  store(row,
        values_->convert(value, Shape::varying(value.shape.wide, value.shape.nans == Nans::kLoose ? Nans::kCanonical
                                                                                                  : value.shape.nans)));
  // The packed form goes back at the next flush.
  if (value.is_vector()) {
    held_.erase(row);
  } else {
    held_[row] = {.value = value, .for_all_lanes = true};
  }
}

void Rows::note_written(RowId row, bool wide) {
  held_.erase(row);
  stored_[row] = Shape::varying(wide);
}

}  // namespace margay::jit
