// cuBLASXt's general product, whose matrices may be anywhere and for which the host waits. It is three copies to the
// host, a product there and a copy back, so the checkers see the copies.
#include "device/copy.h"
#include "libraries/cublas/arithmetic.h"

namespace margay::libraries::cublas {
namespace {

device::Copy copy_of(const Matrix& to, const Matrix& from) {
  const std::uint64_t size = size_of(to.type);
  return device::describe_copy({.address = Address::of(to.data), .pitch = to.leading * size},
                               {.address = Address::of(from.data), .pitch = from.leading * size},
                               {to.rows * size, static_cast<std::uint64_t>(to.columns)});
}

Temporary fetched(const Matrix& matrix, bool is_read) {
  Temporary copy(matrix.type, matrix.rows, matrix.columns);
  if (is_read) device::copy_synchronously(copy_of(copy, matrix));
  return copy;
}

void xt_gemm(Type type, void* handle, Op transa, Op transb, Size m, Size n, Size k, const void* alpha, void* a,
             Size lda, void* b, Size ldb, const void* beta, void* c, Size ldc) {
  device::lookup<ExtendedHandle>(handle);
  check_option({0, "transa", transa}, 3);
  check_option({0, "transb", transb}, 3);
  const Dimension rows = check_size({0, "m", m});
  const Dimension columns = check_size({0, "n", n});
  const Dimension depth = check_size({0, "k", k});
  const Matrix left = matrix_at(type, a, check_matrix(transa, rows, depth, {0, "lda", lda}));
  const Matrix right = matrix_at(type, b, check_matrix(transb, depth, columns, {0, "ldb", ldb}));
  const Matrix result = matrix_at(type, c, check_matrix(rows, columns, {0, "ldc", ldc}));
  if (m == 0 || n == 0) return;
  require(alpha != nullptr && beta != nullptr, "alpha or beta is null");
  const Number factor = load(type, alpha);
  const Number kept = load(type, beta);
  const Temporary sum = fetched(result, kept != 0.0);
  multiply(factor, transa, fetched(left, factor != 0.0), transb, fetched(right, factor != 0.0), kept, sum);
  device::copy_synchronously(copy_of(result, sum));
}

void select_devices(void* handle, int count, const int* devices) {
  device::lookup<ExtendedHandle>(handle);
  require(count > 0 && devices != nullptr, "no device is named");
  for (int i = 0; i < count; ++i)
    require(devices[i] >= 0 && devices[i] < device::device_count(), "there is no such device");
}

void set_block_size(void* handle, int size) {
  const std::shared_ptr<ExtendedHandle> object = device::lookup<ExtendedHandle>(handle);
  require(size > 0, "blockDim must be positive");
  object->block_size = size;
}

void get_block_size(void* handle, int* size) {
  need(size) = device::lookup<ExtendedHandle>(handle)->block_size;
}

}  // namespace

void list_xt(Table& table) {
  table.add<select_devices, "cublasXtDeviceSelect">();
  table.add<set_block_size, "cublasXtSetBlockDim">();
  table.add<get_block_size, "cublasXtGetBlockDim">();
  table.add_typed<xt_gemm, "cublasXt?gemm", "SDCZ">();
}

}  // namespace margay::libraries::cublas
