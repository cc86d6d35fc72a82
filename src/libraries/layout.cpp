#include "libraries/layout.h"

#include <fmt/core.h>

namespace margay::libraries {
namespace {

std::string named(const Dimension& size) {
  return size.name != nullptr ? fmt::format("{} = {}", size.name, size.value) : std::to_string(size.value);
}

bool is_fixed_at_one(const Dimension& size) {
  return size.name == nullptr && size.value == 1;
}

}  // namespace

Layout Layout::strided(Dimension count, Dimension distance) const {
  Layout layout = *this;
  layout.batches = count;
  layout.stride = distance;
  return layout;
}

Layout Layout::through_pointers(Dimension count) const {
  Layout layout = *this;
  layout.batches = count;
  layout.indirect = true;
  return layout;
}

Layout Layout::triangle(bool lower, bool with_diagonal) const {
  const Size height = rows.value;
  const Size skipped = with_diagonal ? 0 : 1;
  return only([=](Size column) {
    return lower ? std::pair(column + skipped, height) : std::pair(Size{0}, column + 1 - skipped);
  });
}

Layout Layout::only(std::function<std::pair<Size, Size>(Size column)> rows_of_column) const {
  Layout layout = *this;
  layout.part = std::move(rows_of_column);
  return layout;
}

std::string Layout::describe(Type type) const {
  const bool is_vector = is_fixed_at_one(rows);
  std::string text = is_vector ? named(columns) : fmt::format("{} by {}", named(rows), named(columns));
  text += fmt::format(" element{} of type {}", is_vector && columns.value == 1 ? "" : "s", name_of(type));
  if (leading.name != nullptr) text += ", with " + named(leading);
  if (!indirect && !is_fixed_at_one(batches)) text += fmt::format(", {} times with {}", named(batches), named(stride));
  return text;
}

Layout vector_of(Dimension count, Dimension increment) {
  return {.columns = count, .leading = increment};
}

Layout matrix_of(Dimension rows, Dimension columns, Dimension leading) {
  return {.rows = rows, .columns = columns, .leading = leading};
}

}  // namespace margay::libraries
