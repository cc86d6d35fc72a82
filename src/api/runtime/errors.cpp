// The last error, and errors' names.
#include "api/lists.h"
#include "device/device.h"

namespace margay::api {
namespace {

Status seen(Status status) {
  if (status == Status::kSuccess) return status;
  for (sched::Tool* tool : device::config().tools) tool->on_error_seen(status);
  return status;
}

Status named(Status status) {
  for (sched::Tool* tool : device::config().tools) tool->on_error_named(status);
  return seen(status);
}

Status get_last_error() {
  return seen(std::exchange(device::this_thread().last_error, Status::kSuccess));
}

Status peek_at_last_error() {
  return seen(device::this_thread().last_error);
}

const char* get_error_name(Status status) {
  return error_name(named(status));
}

const char* get_error_string(Status status) {
  return error_string(named(status));
}

}  // namespace

void list_runtime_errors(Table& table) {
  table.add<get_last_error, "cudaGetLastError">();
  table.add<peek_at_last_error, "cudaPeekAtLastError">();
  table.add<get_error_name, "cudaGetErrorName">();
  table.add<get_error_string, "cudaGetErrorString">();
}

}  // namespace margay::api
