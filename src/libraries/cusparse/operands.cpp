#include "libraries/cusparse/operands.h"

#include <fmt/core.h>

#include <array>
#include <numeric>

namespace margay::libraries::cusparse {
namespace {

Operand declare(Job& job, Access access, const char* name, Type type, void* pointer, const Layout& layout) {
  if (access == Access::kNone) return {};
  if (access == Access::kRead) return job.reads(name, type, pointer, layout);
  return access == Access::kWrite ? job.writes(name, type, pointer, layout) : job.updates(name, type, pointer, layout);
}

Layout in_batches(const Layout& layout, int batches, Size stride) {
  return batches == 1 ? layout : layout.strided({"batchCount", batches}, {"batchStride", stride});
}

bool is_read(Access access) {
  return access == Access::kRead || access == Access::kUpdate;
}

bool is_written(Access access) {
  return access == Access::kWrite || access == Access::kUpdate;
}

// An array of indices or offsets, counted from zero.
struct Indices {
  Size operator[](Size i) const {
    return (wide ? static_cast<std::int64_t*>(first)[i] : static_cast<std::int32_t*>(first)[i]) - base;
  }
  void set(Size i, Size value) const {
    if (wide) {
      static_cast<std::int64_t*>(first)[i] = value + base;
    } else {
      static_cast<std::int32_t*>(first)[i] = static_cast<std::int32_t>(value + base);
    }
  }

  void* first;
  bool wide;
  int base;
};

std::vector<Size> starts_by(const Elements& elements, Size Element::* key, Size count) {
  std::vector<Size> starts(count + 1);
  for (const Element& element : elements) ++starts[element.*key + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

void sort_by(Elements& elements, Size Element::* first, Size Element::* second) {
  std::vector<std::array<Size, 3>> keys;
  for (const Element& element : elements) keys.push_back({element.*first, element.*second, std::ssize(keys)});
  std::ranges::sort(keys);
  const Elements unsorted = elements;
  for (std::size_t i = 0; i < keys.size(); ++i) elements[i] = unsorted[keys[i].back()];
}

}  // namespace

ArrayNames names_of(char matrix, Format format) {
  static constexpr ArrayNames kNames[3][3] = {{{"matA's csrRowOffsets", "matA's csrColInd", "matA's csrValues"},
                                               {"matA's cscColOffsets", "matA's cscRowInd", "matA's cscValues"},
                                               {"matA's cooRowInd", "matA's cooColInd", "matA's cooValues"}},
                                              {{"matB's csrRowOffsets", "matB's csrColInd", "matB's csrValues"},
                                               {"matB's cscColOffsets", "matB's cscRowInd", "matB's cscValues"},
                                               {"matB's cooRowInd", "matB's cooColInd", "matB's cooValues"}},
                                              {{"matC's csrRowOffsets", "matC's csrColInd", "matC's csrValues"},
                                               {"matC's cscColOffsets", "matC's cscRowInd", "matC's cscValues"},
                                               {"matC's cooRowInd", "matC's cooColInd", "matC's cooValues"}}};
  return kNames[matrix - 'A'][static_cast<int>(format) - 1];
}

SparseOperand::SparseOperand(Job& job, ArrayNames names, const Sparse& matrix, Accesses accesses)
    : matrix_(matrix), accesses_(accesses) {
  const Type index = type_of(matrix.index);
  const bool by_column = matrix.format == Format::kCsc;
  const bool compressed = matrix.format != Format::kCoo;
  const Layout entries = in_batches(vector_of({"nnz", matrix.nnz}), matrix.batches, matrix.stride);
  const Layout offsets = vector_of({by_column ? "cols + 1" : "rows + 1", matrix.majors() + 1});
  // A matrix with no entries need have no offsets.
  if (matrix.nnz == 0 && (matrix.major == nullptr || accesses.major == Access::kRead)) accesses_.major = Access::kNone;
  major_ = declare(job, accesses_.major, names.major, index, matrix.major,
                   compressed ? in_batches(offsets, matrix.batches, matrix.major_stride) : entries);
  minor_ = declare(job, accesses.minor, names.minor, index, matrix.minor, entries);
  values_ = declare(job, accesses.values, names.values, matrix.type, matrix.values, entries);

  if (is_read(accesses_.major) && compressed) job.holds_offsets(major_, matrix.base, {"nnz", matrix.nnz});
  if (is_read(accesses_.major) && !compressed) job.holds_indices(major_, matrix.base, {"rows", matrix.rows});
  if (is_read(accesses.minor)) job.holds_indices(minor_, matrix.base, {by_column ? "rows" : "cols", matrix.minors()});
}

Elements SparseOperand::read(const Operands& at, Op op, Size batch) const {
  const bool wide = matrix_.index == IndexType::k64;
  const Indices major = {at.at(major_, batch), wide, matrix_.base};
  const Indices minor = {at.at(minor_, batch), wide, matrix_.base};
  const void* values = at.at(values_, batch);
  const bool swapped = (matrix_.format == Format::kCsc) != (op != Op::kNone);
  Elements elements(matrix_.nnz);
  Size line = 0;
  for (Size i = 0; i < matrix_.nnz; ++i) {
    if (major.first != nullptr && matrix_.format == Format::kCoo) {
      line = major[i];
    } else if (major.first != nullptr) {
      while (line + 1 < matrix_.majors() && major[line + 1] <= i) ++line;
    }
    const Size across = minor.first != nullptr ? minor[i] : 0;
    const Number value = values != nullptr ? load(matrix_.type, values, i) : 0;
    elements[i] = {swapped ? across : line, swapped ? line : across,
                   op == Op::kConjugateTranspose ? std::conj(value) : value};
  }
  return elements;
}

void SparseOperand::write(const Operands& at, const Elements& elements, Size batch) const {
  const bool wide = matrix_.index == IndexType::k64;
  const Indices major = {at.at(major_, batch), wide, matrix_.base};
  const Indices minor = {at.at(minor_, batch), wide, matrix_.base};
  const bool by_column = matrix_.format == Format::kCsc;
  const bool compressed = matrix_.format != Format::kCoo;
  if (compressed && is_written(accesses_.major)) {
    const std::vector<Size> starts =
        starts_by(elements, by_column ? &Element::column : &Element::row, matrix_.majors());
    for (Size i = 0; i < std::ssize(starts); ++i) major.set(i, starts[i]);
  }
  for (Size i = 0; i < std::min(std::ssize(elements), matrix_.nnz); ++i) {
    if (!compressed && is_written(accesses_.major)) major.set(i, elements[i].row);
    if (is_written(accesses_.minor)) minor.set(i, by_column ? elements[i].row : elements[i].column);
    if (is_written(accesses_.values)) store(matrix_.type, at.at(values_, batch), i, elements[i].value);
  }
}

DenseOperand::DenseOperand(Job& job, const char* name, const Dense& matrix, Access access) : matrix_(matrix) {
  Dimension along = {"rows", matrix.rows};
  Dimension across = {"cols", matrix.columns};
  if (matrix.order == Order::kRows) std::swap(along, across);
  const Layout layout =
      matrix.is_vector ? vector_of({"size", matrix.rows}) : matrix_of(along, across, {"ld", matrix.leading});
  values_ = declare(job, access, name, matrix.type, matrix.values, in_batches(layout, matrix.batches, matrix.stride));
}

DenseView DenseOperand::view(const Operands& at, Op op, Size batch) const {
  const bool swapped = (matrix_.order == Order::kRows) != (op != Op::kNone);
  return {matrix_.type, at.at(values_, batch), swapped ? matrix_.leading : 1, swapped ? 1 : matrix_.leading,
          op == Op::kConjugateTranspose};
}

void sort_by_row(Elements& elements) {
  sort_by(elements, &Element::row, &Element::column);
}

void sort_by_column(Elements& elements) {
  sort_by(elements, &Element::column, &Element::row);
}

std::vector<Size> row_starts(const Elements& elements, Size rows) {
  return starts_by(elements, &Element::row, rows);
}

Extent extent_of(Op op, Size rows, Size columns, Type type) {
  require(op >= Op::kNone && op <= Op::kConjugateTranspose, "an operation is not a cusparseOperation_t");
  require(op != Op::kConjugateTranspose || is_complex(type), "a real matrix has no conjugate transpose");
  return op == Op::kNone ? Extent{rows, columns} : Extent{columns, rows};
}

void check_product(Extent left, Extent right, Extent result) {
  if (left.columns == right.rows && left.rows == result.rows && right.columns == result.columns) return;
  fail(Code::kInvalidValue,
       fmt::format("the sizes do not agree: {} by {}, times {} by {}, does not give {} by {}", left.rows, left.columns,
                   right.rows, right.columns, result.rows, result.columns));
}

void check_uniform(std::initializer_list<Type> types) {
  const Type first = *types.begin();
  const bool precise = is_known(first) && (real_of(first) == Type::kFloat || real_of(first) == Type::kDouble);
  if (precise && std::ranges::count(types, first) == std::ssize(types)) return;
  fail(Code::kNotSupported, "the arguments and computeType are not all of one type, in single or double precision");
}

void declare_buffer(Job& job, const char* name, void* buffer) {
  if (buffer != nullptr) job.workspace(name, buffer, {"bufferSize", kBufferBytes});
}

}  // namespace margay::libraries::cusparse
