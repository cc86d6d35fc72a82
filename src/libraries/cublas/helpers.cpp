// Handles, their settings, and the copies between host and device.
#include "device/copy.h"
#include "libraries/cublas/routine.h"

namespace margay::libraries::cublas {
namespace {

template <class Kind>
void create(void** handle) {
  try {
    device::current_context();
  } catch (device::CallFailure& failed) {
    fail(Code::kNotInitialized, std::move(failed.call.failure.reason));
  }
  need(handle) = device::create<Kind>()->handle();
}

// It frees the handle's device memory, which waits for the device. It succeeds after a fault.
template <class Kind>
void destroy(void* handle) {
  const std::shared_ptr<Kind> object = device::lookup<Kind>(handle);
  device::withdraw(*object);
  device::current_context_despite_fault().wait();
}

void get_version(void* /*handle*/, int* version) {
  need(version) = static_cast<int>(version_number());
}

void set_stream(void* handle, void* stream) {
  device::lookup<Handle>(handle)->stream = stream;
}

void get_stream(void* handle, void** stream) {
  need(stream) = device::lookup<Handle>(handle)->stream;
}

// No routine here needs a workspace.
void set_workspace(void* handle, void* /*workspace*/, std::size_t /*bytes*/) {
  device::lookup<Handle>(handle);
}

template <int Handle::* Setting, int Choices>
void set_mode(void* handle, int mode) {
  const std::shared_ptr<Handle> object = device::lookup<Handle>(handle);
  check_option({0, "the mode", mode}, Choices);
  (*object).*Setting = mode;
}

template <int Handle::* Setting>
void get_mode(void* handle, int* mode) {
  const std::shared_ptr<Handle> object = device::lookup<Handle>(handle);
  need(mode) = (*object).*Setting;
}

void set_multiprocessors(void* handle, int count) {
  constexpr int kMultiprocessorCount = 16;  // a cudaDeviceAttr
  const std::shared_ptr<Handle> object = device::lookup<Handle>(handle);
  const int most = device::current_context().device.attribute(kMultiprocessorCount).value_or(0);
  require(count >= 0 && count <= most, "the device does not have so many multiprocessors");
  object->multiprocessors = count;
}

void configure_logger(int is_on, int /*to_output*/, int /*to_errors*/, const char* /*file*/) {
  if (is_on != 0) unsupported("logging turned on");
}

// Without a stream, the host waits.
void copy_columns(bool to_device, Size rows, Size columns, Size size, const void* from, Size from_leading, void* to,
                  Size to_leading, std::optional<void*> stream) {
  require(size > 0, "elemSize must be positive");
  require(from_leading > 0 && to_leading > 0, "the increments or leading dimensions must be positive");
  if (rows == 0 || columns == 0) return;
  if (columns < 0 || from_leading < rows || to_leading < rows) {
    fail(Code::kMappingError, columns < 0 ? "n is negative" : "a leading dimension is less than the number of rows");
  }
  const auto place = [&](const void* pointer, Size leading, bool on_device) {
    return device::Place{Address::of(pointer), on_device ? device::Side::kDevice : device::Side::kHost,
                         static_cast<std::uint64_t>(leading * size)};
  };
  const bool adjoin = from_leading == rows && to_leading == rows;
  const sched::Extent extent = {static_cast<std::uint64_t>(rows * size * (adjoin ? columns : 1)),
                                static_cast<std::uint64_t>(adjoin ? 1 : columns)};
  try {
    device::Copy copy =
        device::describe_copy(place(to, to_leading, to_device), place(from, from_leading, !to_device), extent);
    if (stream) {
      device::copy_async(*device::stream_of(*stream), std::move(copy));
    } else {
      device::copy_synchronously(std::move(copy));
    }
    device::current_context();
  } catch (device::CallFailure& failed) {
    failed.call.failure.status = Status::kInvalidPitchValue;  // which status_for makes a mapping error
    throw;
  }
}

template <bool ToDevice>
void copy_vector(Size n, Size size, const void* x, Size incx, void* y, Size incy) {
  copy_columns(ToDevice, 1, n, size, x, incx, y, incy, std::nullopt);
}

template <bool ToDevice>
void copy_vector_async(Size n, Size size, const void* x, Size incx, void* y, Size incy, void* stream) {
  copy_columns(ToDevice, 1, n, size, x, incx, y, incy, stream);
}

template <bool ToDevice>
void copy_matrix(Size rows, Size columns, Size size, const void* a, Size lda, void* b, Size ldb) {
  copy_columns(ToDevice, check_size({0, "rows", rows}).value, check_size({0, "cols", columns}).value, size, a, lda, b,
               ldb, std::nullopt);
}

template <bool ToDevice>
void copy_matrix_async(Size rows, Size columns, Size size, const void* a, Size lda, void* b, Size ldb, void* stream) {
  copy_columns(ToDevice, check_size({0, "rows", rows}).value, check_size({0, "cols", columns}).value, size, a, lda, b,
               ldb, stream);
}

}  // namespace

void list_helpers(Table& table) {
  table.add<create<Handle>, "cublasCreate_v2">();
  table.add<destroy<Handle>, "cublasDestroy_v2">();
  table.add<create<ExtendedHandle>, "cublasXtCreate">();
  table.add<destroy<ExtendedHandle>, "cublasXtDestroy">();
  table.add<get_version, "cublasGetVersion_v2">();
  table.add<get_property, "cublasGetProperty">();
  table.add<cudart_version, "cublasGetCudartVersion">();
  table.add<status_name, "cublasGetStatusName">();
  table.add<status_string, "cublasGetStatusString">();
  table.add<configure_logger, "cublasLoggerConfigure">();
  table.add<set_stream, "cublasSetStream_v2">();
  table.add<get_stream, "cublasGetStream_v2">();
  table.add<set_workspace, "cublasSetWorkspace_v2">();
  table.add<set_mode<&Handle::pointer_mode, 2>, "cublasSetPointerMode_v2">();
  table.add<get_mode<&Handle::pointer_mode>, "cublasGetPointerMode_v2">();
  table.add<set_mode<&Handle::atomics_mode, 2>, "cublasSetAtomicsMode">();
  table.add<get_mode<&Handle::atomics_mode>, "cublasGetAtomicsMode">();
  table.add<set_mode<&Handle::math_mode, 32>, "cublasSetMathMode">();
  table.add<get_mode<&Handle::math_mode>, "cublasGetMathMode">();
  table.add<set_mode<&Handle::emulation_strategy, 3>, "cublasSetEmulationStrategy">();
  table.add<get_mode<&Handle::emulation_strategy>, "cublasGetEmulationStrategy">();
  table.add<set_multiprocessors, "cublasSetSmCountTarget">();
  table.add<get_mode<&Handle::multiprocessors>, "cublasGetSmCountTarget">();
  table.add_sized<copy_vector<true>, "cublasSetVector">();
  table.add_sized<copy_vector<false>, "cublasGetVector">();
  table.add_sized<copy_vector_async<true>, "cublasSetVectorAsync">();
  table.add_sized<copy_vector_async<false>, "cublasGetVectorAsync">();
  table.add_sized<copy_matrix<true>, "cublasSetMatrix">();
  table.add_sized<copy_matrix<false>, "cublasGetMatrix">();
  table.add_sized<copy_matrix_async<true>, "cublasSetMatrixAsync">();
  table.add_sized<copy_matrix_async<false>, "cublasGetMatrixAsync">();
}

}  // namespace margay::libraries::cublas
