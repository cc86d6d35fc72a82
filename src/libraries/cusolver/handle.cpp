// cuSOLVER's handles, settings, versions and statuses.
#include "device/context.h"
#include "libraries/cusolver/routine.h"
#include "libraries/version.h"

namespace margay::libraries::cusolver {
namespace {

// Options of algorithms that LAPACK does not use, and the handles of the parts of cuSOLVER that margay lacks.
struct Unused : device::Object {
  static constexpr std::string_view kNoun = "cuSOLVER handle or set of parameters";
};

template <class T>
void create(void** handle) {
  void*& made = need(handle);
  device::current_context();
  made = device::create<T>()->handle();
}

template <class T>
void destroy(const void* handle) {
  if (handle == nullptr) return;
  device::withdraw(*device::lookup<T>(handle));
  if constexpr (std::is_same_v<T, Handle>) wait_as_for_a_free();
}

template <class Value, Value Handle::* Member>
void set(const void* handle, Value value) {
  (*device::lookup<Handle>(handle)).*Member = value;
}

template <class Value, Value Handle::* Member>
void get(const void* handle, Value* value) {
  need(value) = (*device::lookup<Handle>(handle)).*Member;
}

void set_unused(const void* parameters) {
  device::lookup<Unused>(parameters);
}

// LAPACK makes no Jacobi sweeps, and leaves nothing off the diagonal.
template <class Number>
void get_jacobi_progress(const void* /*handle*/, const void* parameters, Number* value) {
  device::lookup<Unused>(parameters);
  need(value) = 0;
}

Version version() {
  return file_version() == 11 ? Version{11, 6, 1} : Version{12, 0, 4};
}

void get_version(int* number) {
  need(number) = version().number();
}

void get_property(int property, int* value) {
  require(version().give(property, need(value)), "type names no property");
}

void list(Table& table) {
  table.add<create<Handle>, "cusolverDnCreate">();
  table.add<destroy<Handle>, "cusolverDnDestroy">();
  table.add<set<const void*, &Handle::stream>, "cusolverDnSetStream">();
  table.add<get<const void*, &Handle::stream>, "cusolverDnGetStream">();
  table.add<set<int, &Handle::deterministic_mode>, "cusolverDnSetDeterministicMode">();
  table.add<get<int, &Handle::deterministic_mode>, "cusolverDnGetDeterministicMode">();
  table.add<set<int, &Handle::math_mode>, "cusolverDnSetMathMode">();
  table.add<get<int, &Handle::math_mode>, "cusolverDnGetMathMode">();
  table.add<create<Unused>, "cusolverDnCreateParams", "cusolverDnCreateSyevjInfo", "cusolverDnCreateGesvdjInfo",
            "cusolverSpCreate", "cusolverRfCreate">();
  table.add<destroy<Unused>, "cusolverDnDestroyParams", "cusolverDnDestroySyevjInfo", "cusolverDnDestroyGesvdjInfo",
            "cusolverSpDestroy", "cusolverRfDestroy">();
  table.add<set_unused, "cusolverDnSetAdvOptions", "cusolverDnXsyevjSetTolerance", "cusolverDnXsyevjSetMaxSweeps",
            "cusolverDnXsyevjSetSortEig", "cusolverDnXgesvdjSetTolerance", "cusolverDnXgesvdjSetMaxSweeps",
            "cusolverDnXgesvdjSetSortEig", "cusolverSpSetStream">();
  table.add<get_jacobi_progress<double>, "cusolverDnXsyevjGetResidual", "cusolverDnXgesvdjGetResidual">();
  table.add<get_jacobi_progress<int>, "cusolverDnXsyevjGetSweeps", "cusolverDnXgesvdjGetSweeps">();
  table.add<get_version, "cusolverGetVersion">();
  table.add<get_property, "cusolverGetProperty">();
  list_factorizations(table);
  list_eigenvalues(table);
  list_singular_values(table);
}

int status_for(Status status) {
  if (status == Status::kMemoryAllocation) return static_cast<int>(Code::kAllocFailed);
  if (status == Status::kInvalidResourceHandle) return static_cast<int>(Code::kNotInitialized);
  return static_cast<int>(status == Status::kInvalidValue ? Code::kInvalidValue : Code::kExecutionFailed);
}

const char* status_name(int status) {
  switch (static_cast<Code>(status)) {
    case Code::kNotInitialized:
      return "CUSOLVER_STATUS_NOT_INITIALIZED";
    case Code::kAllocFailed:
      return "CUSOLVER_STATUS_ALLOC_FAILED";
    case Code::kInvalidValue:
      return "CUSOLVER_STATUS_INVALID_VALUE";
    case Code::kExecutionFailed:
      return "CUSOLVER_STATUS_EXECUTION_FAILED";
    case Code::kInternalError:
      break;
  }
  return "CUSOLVER_STATUS_INTERNAL_ERROR";
}

}  // namespace

const Library& library() {
  static constexpr Library kLibrary = {"cuSOLVER", status_for, status_name, list};
  return kLibrary;
}

}  // namespace margay::libraries::cusolver
