// cuSPARSE's handle, and the descriptors of its generic API. A descriptor only points to the program's arrays.
#pragma once

#include "libraries/job.h"
#include "libraries/library.h"

namespace margay::libraries::cusparse {

// Numbered as cusparseStatus_t, cusparseOperation_t, cusparseFormat_t, cusparseIndexType_t and cusparseOrder_t.
enum class Code : int {
  kNotInitialized = 1,
  kAllocFailed = 2,
  kInvalidValue = 3,
  kExecutionFailed = 6,
  kMatrixTypeNotSupported = 8,
  kZeroPivot = 9,
  kNotSupported = 10,
};
enum class Op : int { kNone, kTranspose, kConjugateTranspose };
enum class Format : int { kCsr = 1, kCsc = 2, kCoo = 3 };
enum class IndexType : int { k16 = 1, k32 = 2, k64 = 3 };
enum class Order : int { kColumns = 1, kRows = 2 };

struct Handle : device::Object {
  static constexpr std::string_view kNoun = "cuSPARSE handle";

  const void* stream = nullptr;
  PointerMode pointer_mode = PointerMode::kHost;
};

// cusparseMatDescr_t, of the older routines.
struct Description : device::Object {
  static constexpr std::string_view kNoun = "matrix description";

  int matrix_type = 0;
  int fill_mode = 0;
  int diagonal_type = 0;
  int base = 0;
};

struct Sparse {
  Format format = Format::kCsr;
  Size rows = 0;
  Size columns = 0;
  Size nnz = 0;
  void* major = nullptr;  // the offsets, or the rows of COO
  void* minor = nullptr;  // the columns, or the rows of CSC
  void* values = nullptr;
  IndexType index = IndexType::k32;
  int base = 0;
  Type type = Type::kFloat;
  int upper = 0;  // as cusparseFillMode_t
  int unit = 0;   // as cusparseDiagType_t
  int batches = 1;
  Size major_stride = 0;
  Size stride = 0;

  Size majors() const { return format == Format::kCsc ? columns : rows; }
  Size minors() const { return format == Format::kCsc ? rows : columns; }
};

struct Dense {
  Size rows = 0;
  Size columns = 0;
  Size leading = 0;
  void* values = nullptr;
  Type type = Type::kFloat;
  Order order = Order::kColumns;
  int batches = 1;
  Size stride = 0;
  bool is_vector = false;
};

struct SparseMatrix : device::Object, Sparse {
  static constexpr std::string_view kNoun = "sparse matrix descriptor";
};
struct DenseMatrix : device::Object, Dense {
  static constexpr std::string_view kNoun = "dense matrix descriptor";
};
// Each vector is a matrix of one column. A sparse one keeps its indices in `minor`.
struct SparseVector : device::Object, Sparse {
  static constexpr std::string_view kNoun = "sparse vector descriptor";
};
struct DenseVector : device::Object, Dense {
  static constexpr std::string_view kNoun = "dense vector descriptor";
};

template <class T>
T& get(const void* handle) {
  return *device::lookup<T>(handle);
}

template <class T>
void create_object(void** handle) {
  void*& made = need(handle);
  made = device::create<T>()->handle();
}

template <class T>
void destroy_object(const void* handle) {
  if (handle != nullptr) device::withdraw(get<T>(handle));
}

Type type_of(IndexType index);
void check_base(int base);
// Checks the sizes, the base and the types.
Sparse checked(const Sparse& matrix);

void list_descriptors(Table& table);
void list_products(Table& table);
void list_sparse_product(Table& table);
void list_solves(Table& table);
void list_conversions(Table& table);

}  // namespace margay::libraries::cusparse
