// What all of cuBLAS's routines share: the handle, the options, and the checks of arguments.
//
// Which wrong arguments are turned down, and with what status, follows cuBLAS 13.1 on an H200 where that differs from
// the manual; tests/libraries has the recordings.
#pragma once

#include "libraries/job.h"
#include "libraries/library.h"

namespace margay::libraries::cublas {

enum class Code : int {
  kNotInitialized = 1,
  kAllocationFailed = 3,
  kInvalidValue = 7,
  kMappingError = 11,
  kExecutionFailed = 13,
  kInternalError = 14,
  kNotSupported = 15,
};

int status_for(Status status);
const char* status_name(int status);
const char* status_string(int status);
// Of the release that the stand-in follows, by libraryPropertyType.
void get_property(int property, int* value);
std::size_t version_number();
std::size_t cudart_version();

enum class Op : int { kNone, kTranspose, kAdjoint };
enum class Fill : int { kLower, kUpper };
enum class Side : int { kLeft, kRight };
enum class Diagonal : int { kNonUnit, kUnit };

// As BLAS takes them.
inline char letter(Op op) {
  return "NTC"[static_cast<int>(op)];
}
inline char letter(Fill fill) {
  return fill == Fill::kLower ? 'L' : 'U';
}
inline char letter(Side side) {
  return side == Side::kLeft ? 'L' : 'R';
}
inline char letter(Diagonal diagonal) {
  return diagonal == Diagonal::kUnit ? 'U' : 'N';
}

struct Handle : device::Object {
  static constexpr std::string_view kNoun = "cuBLAS handle";
  static constexpr Status kBadHandle = Status::kInitializationError;

  void* stream = nullptr;
  int pointer_mode = 0;
  int atomics_mode = 0;
  int math_mode = 0;
  int multiprocessors = 0;
  int emulation_strategy = 0;
};

struct ExtendedHandle : device::Object {
  static constexpr std::string_view kNoun = "cuBLASXt handle";
  static constexpr Status kBadHandle = Status::kInitializationError;

  int block_size = 1024;
};

// A parameter of a call, with the position by which cuBLAS names it when it is wrong: 0 if it then prints nothing.
struct Parameter {
  int position;
  const char* name;
  Size value;

  template <class T>
  Parameter(int at, const char* called, T given) : position(at), name(called), value(static_cast<Size>(given)) {}
  operator Dimension() const { return {name, value}; }
};

[[noreturn]] void reject(const Parameter& parameter, std::string_view rule);
// These return the parameter, for a layout.
Dimension check_option(const Parameter& option, int choices);
Dimension check_size(const Parameter& size);
Dimension check_increment(const Parameter& increment);
// Checks the leading dimension.
Layout check_matrix(Dimension rows, Dimension columns, const Parameter& leading);
// The same for a matrix that has that shape once `op` has been applied.
Layout check_matrix(Op op, Dimension rows, Dimension columns, const Parameter& leading);

// Several Ex routines call fp8 an invalid value, and other types that they lack unsupported.
void reject_fp8(std::initializer_list<Type> types);
// Routines of vectors take BLAS's types, half and bfloat16. `agree` is whether the other types suit the vectors'.
void check_vector_types(Type type, const std::function<bool()>& agree);

inline Layout x_layout(Size n, Size incx) {
  return vector_of({"n", n}, {"incx", incx});
}
inline Layout y_layout(Size n, Size incy) {
  return vector_of({"n", n}, {"incy", incy});
}

// One call with a handle.
class Routine : public Job {
 public:
  explicit Routine(const void* handle);

  Operand scalar(const char* name, Type type, const void* pointer, Size count = 1) {
    return Job::scalar(name, type, pointer, pointer_mode(), count);
  }
  Operand result(const char* name, Type type, void* pointer) {
    return Job::result(name, type, pointer, pointer_mode());
  }
  // An input that is not read if `scale` is zero, and an output that is then only written.
  Operand reads_scaled(Operand scale, const char* name, Type type, const void* pointer, Layout layout);
  Operand updates_scaled(Operand scale, const char* name, Type type, void* pointer, Layout layout);

  PointerMode pointer_mode() const { return static_cast<PointerMode>(handle_->pointer_mode); }
  const Handle& handle() const { return *handle_; }

 private:
  explicit Routine(std::shared_ptr<Handle> handle);

  std::shared_ptr<Handle> handle_;
};

// Whether the call at hand is a _64 form, whose arrays and results of integers are that wide.
Type integer_type();

// Of multiplying and adding so many times.
inline double flops(Type type, double products) {
  return (is_complex(type) ? 8 : 2) * products;
}

void list_helpers(Table& table);
void list_level1(Table& table);
void list_rotations(Table& table);
void list_level2(Table& table);
void list_level3(Table& table);
void list_gemm(Table& table);
void list_extensions(Table& table);
void list_solvers(Table& table);
void list_xt(Table& table);

}  // namespace margay::libraries::cublas
