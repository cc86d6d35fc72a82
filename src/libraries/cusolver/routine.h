// What cuSOLVER's dense routines share. Each is a job that LAPACK does, and ends by writing `info` on the device.
//
// A routine is written once, with the parameters of its typed form in 64 bits. Its X form checks its types and calls
// that.
#pragma once

#include <initializer_list>

#include "libraries/cpu_blas.h"
#include "libraries/job.h"
#include "libraries/library.h"

namespace margay::libraries::cusolver {

// Numbered as cusolverStatus_t.
enum class Code : int {
  kNotInitialized = 1,
  kAllocFailed = 2,
  kInvalidValue = 3,
  kExecutionFailed = 6,
  kInternalError = 7,
};

struct Handle : device::Object {
  static constexpr std::string_view kNoun = "cuSOLVER handle";

  const void* stream = nullptr;
  // Kept to be read back.
  int deterministic_mode = 1;
  int math_mode = 1;
};

// A column-major matrix, with the manual's names for it and its leading dimension.
struct Matrix {
  const char* name;
  void* pointer;
  Dimension leading;
};

class Routine {
 public:
  // Returns LAPACK's `info` for one matrix of the batch.
  using Body = std::function<int(const Operands& at, Size batch)>;

  Routine(const void* handle, Type type, int* info, Size batches = 1);

  // Turns the call down, and leaves minus the argument's `position` in `info`. The handle does not count.
  void check(bool condition, int position, const char* reason_if_not, Code status = Code::kInvalidValue);
  void check_size(Dimension size, int position);
  void check_leading(Dimension leading, Dimension rows, int position, Code status = Code::kInvalidValue);
  // These give LAPACK's letter for a cublasFillMode_t and a cusolverEigMode_t.
  char triangle(int uplo, int position);
  char vectors(int jobz, int position);

  // Arguments, which in a batch follow each other without gaps.
  Operand reads(const Matrix& matrix, Dimension rows, Dimension columns);
  Operand writes(const Matrix& matrix, Dimension rows, Dimension columns);
  Operand updates(const Matrix& matrix, Dimension rows, Dimension columns);
  Operand writes_values(const char* name, void* pointer, Dimension count);
  Layout layout(const Matrix& matrix, Dimension rows, Dimension columns) const;
  void workspace(void* pointer);

  // For the routines that iterate under the host's control, which fail in a capture with `status`.
  void make_host_wait(Code status = Code::kInternalError);
  void submit(double flops, Body body);

  Job job;

 private:
  const void* stream_;
  Type type_;
  int* info_;
  Size batches_;
};

// The type of an X routine's matrices, which must agree; `real` is that of its eigenvalues or singular values.
Type common_type(std::initializer_list<Type> types);
Type common_type(std::initializer_list<Type> types, Type real);

inline double cube(Size a, Size b, Size c) {
  return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
}

// Margay needs no workspace. It asks for a little, less than the real library ever does, so that `check` sees what
// becomes of it. The queries check nothing else, and differ only in where their results come among their parameters.
inline constexpr int kWorkspaceElements = 16;

template <std::size_t>
using Ignored = std::uint64_t;

template <class Sequence>
struct SizeQuery;
template <std::size_t... Index>
struct SizeQuery<std::index_sequence<Index...>> {
  static void typed(Type /*type*/, const void* handle, Ignored<Index>... /*rest*/, int* lwork) {
    device::lookup<Handle>(handle);
    need(lwork) = kWorkspaceElements;
  }
  static void extended(const void* handle, Ignored<Index>... /*rest*/, std::size_t* on_device, std::size_t* on_host) {
    device::lookup<Handle>(handle);
    need(on_device) = kWorkspaceElements * sizeof(Number);
    need(on_host) = 0;
  }
};
// `Count` parameters that are integers or pointers lie between the handle and the results.
template <std::size_t Count>
using SizeAfter = SizeQuery<std::make_index_sequence<Count>>;

void list_factorizations(Table& table);
void list_eigenvalues(Table& table);
void list_singular_values(Table& table);

}  // namespace margay::libraries::cusolver
