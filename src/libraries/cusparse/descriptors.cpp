#include "libraries/cusparse/descriptors.h"

#include <fmt/core.h>

#include <climits>

#include "device/allocations.h"

namespace margay::libraries::cusparse {
namespace {

template <class T, class Contents>
void publish(void** handle, const Contents& contents) {
  create_object<T>(handle);
  static_cast<Contents&>(get<T>(*handle)) = contents;
}

void check_type(Type type) {
  require(is_known(type), "valueType is not a type that cuSPARSE has");
}

template <Format Of>
void create_compressed(void** handle, Size rows, Size columns, Size nnz, void* offsets, void* indices, void* values,
                       IndexType offset_type, IndexType index, int base, Type type) {
  const Sparse matrix = checked({Of, rows, columns, nnz, offsets, indices, values, index, base, type});
  if (type_of(offset_type) != type_of(index)) fail(Code::kNotSupported, "the offsets and the indices differ in type");
  publish<SparseMatrix>(handle, matrix);
}

void create_coo(void** handle, Size rows, Size columns, Size nnz, void* row_indices, void* column_indices, void* values,
                IndexType index, int base, Type type) {
  const Sparse matrix = {Format::kCoo, rows, columns, nnz, row_indices, column_indices, values, index, base, type};
  publish<SparseMatrix>(handle, checked(matrix));
}

SparseMatrix& in_format(const void* handle, Format format) {
  auto& matrix = get<SparseMatrix>(handle);
  require(matrix.format == format, "the matrix has another format");
  return matrix;
}

template <Format Of>
void get_sparse(const void* handle, Size* rows, Size* columns, Size* nnz, void** major, void** minor, void** values,
                IndexType* index, int* base, Type* type) {
  const Sparse& matrix = in_format(handle, Of);
  need(rows) = matrix.rows;
  need(columns) = matrix.columns;
  need(nnz) = matrix.nnz;
  need(major) = matrix.major;
  need(minor) = matrix.minor;
  need(values) = matrix.values;
  need(index) = matrix.index;
  need(base) = matrix.base;
  need(type) = matrix.type;
}

template <Format Of>
void get_compressed(const void* handle, Size* rows, Size* columns, Size* nnz, void** offsets, void** indices,
                    void** values, IndexType* offset_type, IndexType* index, int* base, Type* type) {
  get_sparse<Of>(handle, rows, columns, nnz, offsets, indices, values, index, base, type);
  need(offset_type) = *index;
}

template <Format Of>
void set_pointers(const void* handle, void* major, void* minor, void* values) {
  Sparse& matrix = in_format(handle, Of);
  matrix.major = major;
  matrix.minor = minor;
  matrix.values = values;
}

void get_size(const void* handle, Size* rows, Size* columns, Size* nnz) {
  const Sparse& matrix = get<SparseMatrix>(handle);
  need(rows) = matrix.rows;
  need(columns) = matrix.columns;
  need(nnz) = matrix.nnz;
}

void check_batches(int count, Size stride) {
  require(count >= 1 && stride >= 0, "batchCount is not positive, or a stride is negative");
}

template <Format Of>
void set_sparse_batches(const void* handle, int count, Size major_stride, Size stride) {
  Sparse& matrix = in_format(handle, Of);
  check_batches(count, std::min(major_stride, stride));
  matrix.batches = count;
  matrix.major_stride = major_stride;
  matrix.stride = stride;
}

void set_coo_batches(const void* handle, int count, Size stride) {
  set_sparse_batches<Format::kCoo>(handle, count, stride, stride);
}

int& attribute_of(const void* handle, int attribute, std::size_t size) {
  Sparse& matrix = get<SparseMatrix>(handle);
  require(attribute == 0 || attribute == 1, "attribute is not a cusparseSpMatAttribute_t");
  require(size == sizeof(int), "dataSize is not the size of the attribute");
  return attribute == 0 ? matrix.upper : matrix.unit;
}

void get_attribute(const void* handle, int attribute, int* value, std::size_t size) {
  need(value) = attribute_of(handle, attribute, size);
}

void set_attribute(const void* handle, int attribute, const int* value, std::size_t size) {
  int& kept = attribute_of(handle, attribute, size);
  require(need(value) == 0 || *value == 1, "the attribute has no such value");
  kept = *value;
}

void create_sparse_vector(void** handle, Size size, Size nnz, void* indices, void* values, IndexType index, int base,
                          Type type) {
  publish<SparseVector>(handle, checked({Format::kCsc, size, 1, nnz, nullptr, indices, values, index, base, type}));
}

void get_sparse_vector(const void* handle, Size* size, Size* nnz, void** indices, void** values, IndexType* index,
                       int* base, Type* type) {
  const Sparse& vector = get<SparseVector>(handle);
  need(size) = vector.rows;
  need(nnz) = vector.nnz;
  need(indices) = vector.minor;
  need(values) = vector.values;
  need(index) = vector.index;
  need(base) = vector.base;
  need(type) = vector.type;
}

void create_dense_vector(void** handle, Size size, void* values, Type type) {
  require(size >= 0, "size is negative");
  check_type(type);
  publish<DenseVector>(handle, Dense{.rows = size, .columns = 1, .values = values, .type = type, .is_vector = true});
}

void get_dense_vector(const void* handle, Size* size, void** values, Type* type) {
  const Dense& vector = get<DenseVector>(handle);
  need(size) = vector.rows;
  need(values) = vector.values;
  need(type) = vector.type;
}

void create_dense_matrix(void** handle, Size rows, Size columns, Size leading, void* values, Type type, Order order) {
  require(rows >= 0 && columns >= 0, "rows or cols is negative");
  require(order == Order::kColumns || order == Order::kRows, "order is not a cusparseOrder_t");
  require(leading >= (order == Order::kRows ? columns : rows),
          "ld is less than the length of a row or column in that order");
  check_type(type);
  publish<DenseMatrix>(handle, Dense{rows, columns, leading, values, type, order});
}

void get_dense_matrix(const void* handle, Size* rows, Size* columns, Size* leading, void** values, Type* type,
                      Order* order) {
  const Dense& matrix = get<DenseMatrix>(handle);
  need(rows) = matrix.rows;
  need(columns) = matrix.columns;
  need(leading) = matrix.leading;
  need(values) = matrix.values;
  need(type) = matrix.type;
  need(order) = matrix.order;
}

void set_dense_batches(const void* handle, int count, Size stride) {
  Dense& matrix = get<DenseMatrix>(handle);
  check_batches(count, stride);
  matrix.batches = count;
  matrix.stride = stride;
}

void get_dense_batches(const void* handle, int* count, Size* stride) {
  const Dense& matrix = get<DenseMatrix>(handle);
  need(count) = matrix.batches;
  need(stride) = matrix.stride;
}

template <class T, auto Member>
void get_member(const void* handle, std::remove_cvref_t<decltype(std::declval<T>().*Member)>* value) {
  need(value) = get<T>(handle).*Member;
}

template <class T>
void set_values(const void* handle, void* values) {
  get<T>(handle).values = values;
}

template <int Description::* Member, int Most>
void set_described(const void* handle, int value) {
  require(value >= 0 && value <= Most, "the property has no such value");
  get<Description>(handle).*Member = value;
}

template <int Description::* Member>
int get_described(const void* handle) {
  return get<Description>(handle).*Member;
}

void list_sparse_matrices(Table& table) {
  using enum Format;
  table.add<create_compressed<kCsr>, "cusparseCreateCsr", "cusparseCreateConstCsr">();
  table.add<create_compressed<kCsc>, "cusparseCreateCsc", "cusparseCreateConstCsc">();
  table.add<create_coo, "cusparseCreateCoo", "cusparseCreateConstCoo">();
  table.add<destroy_object<SparseMatrix>, "cusparseDestroySpMat">();
  table.add<get_compressed<kCsr>, "cusparseCsrGet", "cusparseConstCsrGet">();
  table.add<get_compressed<kCsc>, "cusparseCscGet", "cusparseConstCscGet">();
  table.add<get_sparse<kCoo>, "cusparseCooGet", "cusparseConstCooGet">();
  table.add<set_pointers<kCsr>, "cusparseCsrSetPointers">();
  table.add<set_pointers<kCsc>, "cusparseCscSetPointers">();
  table.add<set_pointers<kCoo>, "cusparseCooSetPointers">();
  table.add<set_sparse_batches<kCsr>, "cusparseCsrSetStridedBatch">();
  table.add<set_coo_batches, "cusparseCooSetStridedBatch">();
  table.add<get_size, "cusparseSpMatGetSize">();
  table.add<get_attribute, "cusparseSpMatGetAttribute">();
  table.add<set_attribute, "cusparseSpMatSetAttribute">();
  table.add<get_member<SparseMatrix, &Sparse::format>, "cusparseSpMatGetFormat">();
  table.add<get_member<SparseMatrix, &Sparse::base>, "cusparseSpMatGetIndexBase">();
  table.add<get_member<SparseMatrix, &Sparse::batches>, "cusparseSpMatGetStridedBatch">();
  table.add<get_member<SparseMatrix, &Sparse::values>, "cusparseSpMatGetValues", "cusparseConstSpMatGetValues">();
  table.add<set_values<SparseMatrix>, "cusparseSpMatSetValues">();
}

void list_descriptions(Table& table) {
  table.add<create_object<Description>, "cusparseCreateMatDescr">();
  table.add<destroy_object<Description>, "cusparseDestroyMatDescr">();
  table.add<set_described<&Description::matrix_type, 3>, "cusparseSetMatType">();
  table.add<set_described<&Description::fill_mode, 1>, "cusparseSetMatFillMode">();
  table.add<set_described<&Description::diagonal_type, 1>, "cusparseSetMatDiagType">();
  table.add<set_described<&Description::base, 1>, "cusparseSetMatIndexBase">();
  table.add<get_described<&Description::matrix_type>, "cusparseGetMatType">();
  table.add<get_described<&Description::fill_mode>, "cusparseGetMatFillMode">();
  table.add<get_described<&Description::diagonal_type>, "cusparseGetMatDiagType">();
  table.add<get_described<&Description::base>, "cusparseGetMatIndexBase">();
}

}  // namespace

Type type_of(IndexType index) {
  if (index == IndexType::k16) fail(Code::kNotSupported, "indices of 16 bits are not supported");
  require(index == IndexType::k32 || index == IndexType::k64, "the type of the indices is not a cusparseIndexType_t");
  return index == IndexType::k32 ? Type::kInt32 : Type::kInt64;
}

void check_base(int base) {
  require(base == 0 || base == 1, "idxBase is not a cusparseIndexBase_t");
}

Sparse checked(const Sparse& matrix) {
  require(matrix.rows >= 0 && matrix.columns >= 0 && matrix.nnz >= 0, "a size or nnz is negative");
  if (static_cast<std::uint64_t>(matrix.nnz) > device::size_product(matrix.rows, matrix.columns)) {
    fail(Code::kInvalidValue,
         fmt::format("nnz = {} is more than {} by {} elements", matrix.nnz, matrix.rows, matrix.columns));
  }
  const Size most = type_of(matrix.index) == Type::kInt32 ? INT_MAX : INT64_MAX - 1;
  require(std::max({matrix.rows, matrix.columns, matrix.nnz}) <= most,
          "a size is too large for the type of the indices");
  check_base(matrix.base);
  check_type(matrix.type);
  return matrix;
}

void list_descriptors(Table& table) {
  list_sparse_matrices(table);
  list_descriptions(table);
  table.add<create_sparse_vector, "cusparseCreateSpVec", "cusparseCreateConstSpVec">();
  table.add<destroy_object<SparseVector>, "cusparseDestroySpVec">();
  table.add<get_sparse_vector, "cusparseSpVecGet", "cusparseConstSpVecGet">();
  table.add<get_member<SparseVector, &Sparse::base>, "cusparseSpVecGetIndexBase">();
  table.add<get_member<SparseVector, &Sparse::values>, "cusparseSpVecGetValues", "cusparseConstSpVecGetValues">();
  table.add<set_values<SparseVector>, "cusparseSpVecSetValues">();
  table.add<create_dense_vector, "cusparseCreateDnVec", "cusparseCreateConstDnVec">();
  table.add<destroy_object<DenseVector>, "cusparseDestroyDnVec">();
  table.add<get_dense_vector, "cusparseDnVecGet", "cusparseConstDnVecGet">();
  table.add<get_member<DenseVector, &Dense::values>, "cusparseDnVecGetValues", "cusparseConstDnVecGetValues">();
  table.add<set_values<DenseVector>, "cusparseDnVecSetValues">();
  table.add<create_dense_matrix, "cusparseCreateDnMat", "cusparseCreateConstDnMat">();
  table.add<destroy_object<DenseMatrix>, "cusparseDestroyDnMat">();
  table.add<get_dense_matrix, "cusparseDnMatGet", "cusparseConstDnMatGet">();
  table.add<get_member<DenseMatrix, &Dense::values>, "cusparseDnMatGetValues", "cusparseConstDnMatGetValues">();
  table.add<set_values<DenseMatrix>, "cusparseDnMatSetValues">();
  table.add<set_dense_batches, "cusparseDnMatSetStridedBatch">();
  table.add<get_dense_batches, "cusparseDnMatGetStridedBatch">();
}

}  // namespace margay::libraries::cusparse
