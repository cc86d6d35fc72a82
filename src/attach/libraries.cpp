#include "attach/libraries.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace margay::attach {
namespace {

// Sorted.
constexpr const char* kRuntimeNames[] = {
#include "runtime_names.inc"
};
constexpr const char* kDriverNames[] = {
#include "driver_names.inc"
};

constexpr StandIn kStandIns[] = {
    {"libcudart.so.12", Api::kRuntime12},
    {"libcudart.so.13", Api::kRuntime13},
    {"libcuda.so.1", Api::kDriver},
};

// The files of one library adjoin, the newest last.
constexpr StandIn kLibraryStandIns[] = {
#include "library_files.inc"
};

constexpr ClosedLibrary kClosedLibraries[] = {
    {"libcublas", "cuBLAS", "cublas", {"cublasCreate", "cublasLtCreate", "cublasInit"}},
    {"libcudnn", "cuDNN", "cudnn", {"cudnnCreate"}},
    {"libcudss", "cuDSS", "cudss", {"cudssCreate"}},
    {"libcufft.", "cuFFT", "cufft", {"cufftCreate", "cufftPlan"}},
    {"libcufile", "cuFile", "cuFile", {"cuFileDriverOpen"}, "read or write, and cudaMemcpy"},
    {"libcupti", "CUPTI", "cupti", {"cuptiSubscribe", "cuptiActivityEnable"}, "margay profile"},
    {"libcurand", "cuRAND's host API", "curand", {"curandCreateGenerator"}, "curand_kernel.h"},
    {"libcusolver", "cuSOLVER", "cusolver", {"cusolverDnCreate", "cusolverSpCreate", "cusolverMgCreate"}},
    {"libcusparse", "cuSPARSE", "cusparse", {"cusparseCreate", "cusparseLtInit"}},
    {"libcustatevec", "cuStateVec", "custatevec", {"custatevecCreate"}},
    {"libcutensor", "cuTENSOR", "cutensor", {"cutensorCreate"}},
    {"libnccl", "NCCL", "nccl", {"ncclCommInit", "ncclGetUniqueId"}, "peer copies, or MPI"},
    {"libnpp", "NPP", "npp", {"nppi", "npps"}},
    {"libnvidia-ml", "NVML", "nvml", {}},
    {"libnvinfer", "TensorRT", "createInfer", {"createInfer"}},
    {"libnvjpeg", "nvJPEG", "nvjpeg", {"nvjpegCreate"}},
};

std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

bool contains(image::Bytes bytes, std::string_view text) {
  return !bytes.empty() && memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
}

template <class Table, class Test>
auto find_in(const Table& table, Test test) {
  const auto* found = std::ranges::find_if(table, test);
  return found == std::end(table) ? nullptr : found;
}

}  // namespace

const char* public_name(Api api, std::string_view name) {
  if (!name.starts_with("cu") && !name.starts_with("__cuda")) return nullptr;
  using Names = std::span<const char* const>;
  const Names names = api == Api::kDriver ? Names(kDriverNames) : Names(kRuntimeNames);
  const auto found = std::ranges::lower_bound(names, name, {}, [](const char* each) { return std::string_view(each); });
  return found != names.end() && *found == name ? *found : nullptr;
}

std::optional<Api> static_runtime(const image::ElfFile& file) {
  // No program defines this name, and searching the names at once is much quicker than visiting each symbol.
  constexpr std::string_view kInEveryVersion = "cudaGetExportTable";
  const image::SymbolTable symbols = file.symbols();
  if (!contains(symbols.names, kInEveryVersion)) return std::nullopt;

  bool present = false;
  bool only_in_12 = false;
  bool removed_in_13 = false;
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const image::Symbol symbol = symbols[i];
    if (!symbol.defined()) continue;
    present |= symbol.name == kInEveryVersion;
    only_in_12 |= symbol.name == "cudaGetDeviceProperties_v2";
    removed_in_13 |= symbol.name == "cudaThreadExit";
  }
  // A framework may define the same names, as stubs that load the real runtime.
  if (!present || !has_runtime_strings(file)) return std::nullopt;
  if (only_in_12) return Api::kRuntime12;
  return removed_in_13 ? Api::kOldRuntime : Api::kRuntime13;
}

bool has_runtime_strings(const image::ElfFile& file) {
  const image::Bytes strings = file.section(".rodata");
  return contains(strings, "cuGetExportTable") && contains(strings, "insufficient for CUDA runtime version");
}

const StandIn* find_stand_in(std::string_view path) {
  // Programs also open libcuda.so, libcudart.so and libcudart.so.12.4.127.
  const std::string_view name = file_name(path);
  if (name == "libcuda.so" || name.starts_with("libcuda.so.")) return &kStandIns[2];
  if (name == "libcudart.so") return &kStandIns[1];
  if (const auto* found = find_in(kStandIns, [&](const StandIn& each) { return name.starts_with(each.file); })) {
    return found;
  }
  const StandIn* newest = nullptr;
  for (const StandIn& each : kLibraryStandIns) {
    const bool exact_or_longer = name == each.file || (name.starts_with(each.file) && name[each.file.size()] == '.');
    if (exact_or_longer || name == each.file.substr(0, each.file.rfind('.'))) newest = &each;
  }
  return newest;
}

bool ClosedLibrary::needs_gpu(std::string_view function) const {
  constexpr std::string_view kQueries[] = {"Version",      "GetProperty",     "GetErrorString", "GetErrorName",
                                           "GetLastError", "GetStatusString", "GetStatusName"};
  if (!function.starts_with(prefix)) return false;
  // CUPTI crashes without the driver's private tables, whatever it is asked.
  return prefix == "cupti" ||
         std::ranges::none_of(kQueries, [&](std::string_view query) { return contains(function, query); });
}

const ClosedLibrary* find_closed_library(std::string_view path) {
  return find_in(kClosedLibraries, [&](const ClosedLibrary& each) { return file_name(path).starts_with(each.file); });
}

const ClosedLibrary* find_closed_library_by_entry_point(std::string_view function) {
  const auto opens = [&](std::string_view start) { return !start.empty() && function.starts_with(start); };
  return find_in(kClosedLibraries,
                 [&](const ClosedLibrary& each) { return std::ranges::any_of(each.entry_points, opens); });
}

bool is_old_runtime(std::string_view path) {
  return file_name(path).starts_with("libcudart.so.10") || file_name(path).starts_with("libcudart.so.11");
}

bool is_nvrtc(std::string_view path) {
  return file_name(path).starts_with("libnvrtc.");
}

bool is_nvjitlink(std::string_view path) {
  return file_name(path).starts_with("libnvJitLink.");
}

bool is_nvidia_library(std::string_view path) {
  return find_closed_library(path) != nullptr || file_name(path).starts_with("libcufftw.") || is_nvrtc(path) ||
         is_nvjitlink(path);
}

}  // namespace margay::attach
