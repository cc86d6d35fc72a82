#include "libraries/cublas/routine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

namespace margay::libraries::cublas {
namespace {

struct StatusText {
  int status;
  const char* name;
  const char* meaning;
};

constexpr StatusText kStatusTexts[] = {
    {0, "CUBLAS_STATUS_SUCCESS", "success"},
    {1, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
    {3, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
    {7, "CUBLAS_STATUS_INVALID_VALUE", "an unsupported value or parameter was passed to the function"},
    {8, "CUBLAS_STATUS_ARCH_MISMATCH", "the function requires an architectural feature absent from the device"},
    {11, "CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed"},
    {13, "CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU"},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
    {15, "CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"},
    {16, "CUBLAS_STATUS_LICENSE_ERROR", "the license check failed"},
};

StatusText text_of(int status) {
  const auto* found = std::ranges::find(kStatusTexts, status, &StatusText::status);
  return found != std::end(kStatusTexts) ? *found : StatusText{status, "unrecognized status", "unrecognized status"};
}

// The routines that cuBLAS's complaints do not call by their BLAS name. '?' is the letter of the type.
constexpr std::pair<std::string_view, std::string_view> kPrintedNames[] = {
    {"?syr2", "?SYR2  "},
    {"?her2", "?HER2  "},
    {"?spr2", "?SPR2  "},
    {"?hpr2", "?HPR2  "},
    {"Cgemm3m", "CGEMM "},
    {"Zgemm3m", "ZGEMM3M "},
    {"GemmEx", "GEMM_EX "},
    {"GemmBatchedEx", "GEMM_EX "},
    {"GemmStridedBatchedEx", "GEMM_EX "},
    {"?gemmEx", "?GEMM_EX "},
    {"CsyrkEx", "CSYRK "},
    {"Csyrk3mEx", "CSYRK3M "},
    {"CherkEx", "CHERK "},
    {"Cherk3mEx", "CHERK "},
    {"Ssyrkx", "SSYRK "},
    {"Strmm", "STRMM"},
    {"Ctrmm", "CTRMM"},
    {"?tpttr", "?TPTTR "},
    {"?trttp", "?TRTTP "},
    {"?trsmBatched", "?BATCHED TRSM "},
    {"?getrfBatched", "?BATCHED_GETRF "},
    {"?getriBatched", "?BATCHED_GETRI "},
    {"?matinvBatched", "?BATCHED_MATINV "},
};

std::string printed_name(std::string_view call) {
  call.remove_prefix(std::string_view("cublas").size());
  call = call.substr(0, call.find('_'));
  for (const auto& [routine, printed] : kPrintedNames) {
    if (routine == call) return std::string(printed);
    if (routine[0] == '?' && routine.substr(1) == call.substr(1)) return call[0] + std::string(printed.substr(1));
  }
  std::string name(call);
  if (call.find("Batched") == std::string_view::npos) {
    std::ranges::transform(name, name.begin(), [](char each) { return each >= 'a' ? char(each - 'a' + 'A') : each; });
  }
  return fmt::format("{:<6}", name);
}

// The last releases of CUDA 12 and the first of 13.
std::array<int, 3> release() {
  return file_version() == 12 ? std::array{12, 9, 1} : std::array{13, 1, 0};
}

}  // namespace

int status_for(Status status) {
  switch (status) {
    case Status::kInvalidValue:
      return static_cast<int>(Code::kInvalidValue);
    case Status::kInitializationError:
      return static_cast<int>(Code::kNotInitialized);
    case Status::kMemoryAllocation:
      return static_cast<int>(Code::kAllocationFailed);
    case Status::kStreamCaptureUnsupported:
      return static_cast<int>(Code::kInternalError);
    case Status::kInvalidPitchValue:
      return static_cast<int>(Code::kMappingError);
    default:
      return static_cast<int>(Code::kExecutionFailed);
  }
}

const char* status_name(int status) {
  return text_of(status).name;
}

const char* status_string(int status) {
  return text_of(status).meaning;
}

void get_property(int property, int* value) {
  require(property >= 0 && property < 3, "there is no such property");
  need(value) = release()[property];
}

std::size_t version_number() {
  const auto [major, minor, patch] = release();
  return (major * 10000) + (minor * 100) + patch;
}

std::size_t cudart_version() {
  return file_version() == 12 ? 12090 : 13000;
}

void reject(const Parameter& parameter, std::string_view rule) {
  // As the real library does, on the program's standard output.
  if (parameter.position != 0) {
    std::printf(" ** On entry to %s parameter number %d had an illegal value\n",
                printed_name(device::Call::current().name()).c_str(), parameter.position);
  }
  fail(Code::kInvalidValue, fmt::format("{} is {}, and {}", parameter.name, parameter.value, rule));
}

Dimension check_option(const Parameter& option, int choices) {
  if (option.value < 0 || option.value >= choices) reject(option, "is none of the values that it may have");
  return option;
}

Dimension check_size(const Parameter& size) {
  if (size.value < 0) reject(size, "must not be negative");
  return size;
}

Dimension check_increment(const Parameter& increment) {
  if (increment.value == 0) reject(increment, "must not be");
  return increment;
}

Layout check_matrix(Dimension rows, Dimension columns, const Parameter& leading) {
  if (leading.value < std::max<Size>(rows.value, 1)) {
    reject(leading, rows.value < 1 ? "must be at least 1"
                                   : fmt::format("must be at least {} = {}, since matrices are stored by columns",
                                                 rows.name, rows.value));
  }
  return matrix_of(rows, columns, leading);
}

Layout check_matrix(Op op, Dimension rows, Dimension columns, const Parameter& leading) {
  return op == Op::kNone ? check_matrix(rows, columns, leading) : check_matrix(columns, rows, leading);
}

void reject_fp8(std::initializer_list<Type> types) {
  for (const Type type : types) require(type != Type::kE4m3 && type != Type::kE5m2, "only cuBLASLt takes fp8");
}

void check_vector_types(Type type, const std::function<bool()>& agree) {
  constexpr Type kTaken[] = {Type::kFloat,         Type::kDouble, Type::kComplexFloat,
                             Type::kComplexDouble, Type::kHalf,   Type::kBfloat16};
  if (std::ranges::count(kTaken, type) != 0 && agree()) return;
  fail(Code::kNotSupported, "the routine does not take that combination of types");
}

Routine::Routine(const void* handle) : Routine(device::lookup<Handle>(handle)) {}

Routine::Routine(std::shared_ptr<Handle> handle) : Job(handle->stream), handle_(std::move(handle)) {
  allow_trial_run();
}

Operand Routine::reads_scaled(Operand scale, const char* name, Type type, const void* pointer, Layout layout) {
  const Operand operand = reads(name, type, pointer, std::move(layout));
  unread_if_zero(operand, scale);
  return operand;
}

Operand Routine::updates_scaled(Operand scale, const char* name, Type type, void* pointer, Layout layout) {
  const Operand operand = updates(name, type, pointer, std::move(layout));
  unread_if_zero(operand, scale);
  return operand;
}

Type integer_type() {
  return device::Call::current().name().ends_with("_64") ? Type::kInt64 : Type::kInt32;
}

const Library& library() {
  static constexpr Library kLibrary = {"cuBLAS", status_for, status_name, [](Table& table) {
                                         list_helpers(table);
                                         list_level1(table);
                                         list_rotations(table);
                                         list_level2(table);
                                         list_level3(table);
                                         list_gemm(table);
                                         list_extensions(table);
                                         list_solvers(table);
                                         list_xt(table);
                                       }};
  return kLibrary;
}

}  // namespace margay::libraries::cublas
