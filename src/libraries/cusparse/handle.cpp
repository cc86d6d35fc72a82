// cuSPARSE's handle, versions and statuses.
#include <array>

#include "device/context.h"
#include "libraries/cusparse/descriptors.h"
#include "libraries/version.h"

namespace margay::libraries::cusparse {
namespace {

constexpr Version kVersion = {12, 6, 3};

struct StatusText {
  const char* name;
  const char* meaning;
};

const StatusText& text_of(int status) {
  static constexpr auto kTexts = std::to_array<StatusText>({
      {"CUSPARSE_STATUS_SUCCESS", "success"},
      {"CUSPARSE_STATUS_NOT_INITIALIZED", "initialization error"},
      {"CUSPARSE_STATUS_ALLOC_FAILED", "out of memory"},
      {"CUSPARSE_STATUS_INVALID_VALUE", "invalid value"},
      {"CUSPARSE_STATUS_ARCH_MISMATCH", "architecture mismatch"},
      {"CUSPARSE_STATUS_MAPPING_ERROR", "texture memory mapping error"},
      {"CUSPARSE_STATUS_EXECUTION_FAILED", "kernel launch failure"},
      {"CUSPARSE_STATUS_INTERNAL_ERROR", "internal error"},
      {"CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED", "matrix type not supported"},
      {"CUSPARSE_STATUS_ZERO_PIVOT", "zero pivot"},
      {"CUSPARSE_STATUS_NOT_SUPPORTED", "operation not supported"},
      {"CUSPARSE_STATUS_INSUFFICIENT_RESOURCES", "insufficient resources"},
      {"unrecognized error code", "unrecognized error code"},
  });
  return status >= 0 && status < std::ssize(kTexts) ? kTexts[status] : kTexts.back();
}

const char* status_name(int status) {
  return text_of(status).name;
}

const char* status_meaning(int status) {
  return text_of(status).meaning;
}

int status_for(Status status) {
  if (status == Status::kMemoryAllocation) return static_cast<int>(Code::kAllocFailed);
  const bool misuse = status == Status::kInvalidValue || status == Status::kInvalidResourceHandle;
  return static_cast<int>(misuse ? Code::kInvalidValue : Code::kExecutionFailed);
}

void create_handle(void** handle) {
  device::current_context();
  create_object<Handle>(handle);
}

void get_version(const void* /*handle*/, int* version) {
  need(version) = kVersion.number();
}

void get_property(int property, int* value) {
  require(kVersion.give(property, need(value)), "type names no property");
}

void set_stream(const void* handle, const void* stream) {
  get<Handle>(handle).stream = stream;
}

void get_stream(const void* handle, const void** stream) {
  need(stream) = get<Handle>(handle).stream;
}

void set_pointer_mode(const void* handle, PointerMode mode) {
  require(mode == PointerMode::kHost || mode == PointerMode::kDevice, "mode is not a cusparsePointerMode_t");
  get<Handle>(handle).pointer_mode = mode;
}

void get_pointer_mode(const void* handle, PointerMode* mode) {
  need(mode) = get<Handle>(handle).pointer_mode;
}

void list(Table& table) {
  table.add<create_handle, "cusparseCreate">();
  table.add<destroy_object<Handle>, "cusparseDestroy">();
  table.add<get_version, "cusparseGetVersion">();
  table.add<get_property, "cusparseGetProperty">();
  table.add<status_name, "cusparseGetErrorName">();
  table.add<status_meaning, "cusparseGetErrorString">();
  table.add<set_stream, "cusparseSetStream">();
  table.add<get_stream, "cusparseGetStream">();
  table.add<set_pointer_mode, "cusparseSetPointerMode">();
  table.add<get_pointer_mode, "cusparseGetPointerMode">();
  list_descriptors(table);
  list_products(table);
  list_sparse_product(table);
  list_solves(table);
  list_conversions(table);
}

}  // namespace

const Library& library() {
  static constexpr Library kLibrary = {"cuSPARSE", status_for, status_name, list};
  return kLibrary;
}

}  // namespace margay::libraries::cusparse
